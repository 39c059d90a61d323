/* The products of attention's reference on the CPU. A tile's factors stay in the cache, and the
 * sums of a strip of its columns in vector registers. */
#pragma once

#include <string.h>

#include "kernels/portable/attention_pairs.h"

#define STAGE 64 /* terms, after which the size of a partial sum is noted */
#define STRIP 16
#define FOR_STRIP(col) _Pragma("GCC unroll 2") for (int col = 0; col < STRIP; col++)

/* Dot products. */

struct dots {
    working value[ATTENTION_TILE][ATTENTION_TILE];
    float squares[ATTENTION_TILE][ATTENTION_TILE];
};

/* Some terms of a tile's columns, and zeros past its last column. */
struct factors {
    working value[STAGE][ATTENTION_TILE];
    float square[STAGE][ATTENTION_TILE];
};

static inline void set_factor(struct factors *factors, int term, int col, float x)
{
    factors->value[term][col] = x;
    factors->square[term][col] = x * x + LEAST_FLOAT;
}

static inline int tile_length(int64_t first, int length)
{
    return (int)int_min(length - first, ATTENTION_TILE);
}

static inline void add_dots(working *restrict values, float *restrict squares, const float *left,
                            const struct factors *right, int first_col, int terms)
{
    working value[STRIP];
    float square[STRIP];
    memcpy(value, values, sizeof value);
    memcpy(square, squares, sizeof square);
    for (int term = 0; term < terms; term++) {
        working x = left[term];
        float x_squared = left[term] * left[term] + LEAST_FLOAT;
        FOR_STRIP (col)
            value[col] += x * right->value[term][first_col + col];
        FOR_STRIP (col)
            square[col] += x_squared * right->square[term][first_col + col];
    }
    memcpy(values, value, sizeof value);
    memcpy(squares, square, sizeof square);
}

/* Of the rows of two inputs, for the tile of pairs at `corner`. */
static inline void multiply_rows(const struct attention_pass *pass, enum attention_input left,
                                 enum attention_input right, struct place corner, struct dots *dots)
{
    const int lines = tile_length(corner.row, pass->queries), pitch = pass->width_pitch;
    const int keys = tile_length(corner.col, pass->keys),
              cols = (int)divide_up(keys, STRIP) * STRIP;
    const float *a = token_row(pass, left, (int)corner.row, corner.batch);
    const float *b = token_row(pass, right, (int)corner.col, corner.batch);
    memset(dots->value, 0, (size_t)lines * sizeof dots->value[0]);
    memset(dots->squares, 0, (size_t)lines * sizeof dots->squares[0]);
    for (int first = 0; first < pass->width; first += STAGE) {
        const int terms = (int)int_min(pass->width - first, STAGE);
        struct factors factors;
        for (int col = 0; col < cols; col++)
            for (int term = 0; term < terms; term++)
                set_factor(&factors, term, col, col < keys ? b[col * pitch + first + term] : 0);
        for (int line = 0; line < lines; line++)
            for (int col = 0; col < cols; col += STRIP)
                add_dots(&dots->value[line][col], &dots->squares[line][col],
                         &a[line * pitch + first], &factors, col, terms);
    }
}

static inline struct row_dot dot_at(const struct dots *dots, int line, int col)
{
    return (struct row_dot){dots->value[line][col], dots->squares[line][col]};
}

static inline void store_pair(const struct attention_pass *pass, int64_t index, struct pair pair)
{
    ((working *)pass->values)[index] = pair.value;
    pass->errors[index] = pair.errors;
}

static inline struct pair load_pair(const struct attention_pass *pass, int64_t index)
{
    return (struct pair){((const working *)pass->values)[index], pass->errors[index]};
}

static inline struct place tile_corner(struct place tile)
{
    return place_of(tile.col * ATTENTION_TILE, tile.row * ATTENTION_TILE, tile.batch);
}

static inline bool mask_allows_any(const struct attention_scores_args *args, struct place corner)
{
    for (int line = 0; line < ATTENTION_TILE; line++) {
        struct mask_row row = mask_row_of(args, (int)corner.row + line, corner.batch);
        for (int col = 0; col < tile_length(corner.col, row.end); col++)
            if (mask_allows(&args->mask, row, (int)corner.col + col))
                return true;
    }
    return false;
}

VECTORISED static void scores_tile(const struct attention_scores_args *args, struct place tile)
{
    const struct attention_pass *pass = &args->pass;
    const struct attention_model model = *pass->model;
    const struct place corner = tile_corner(tile);
    if (!(*tile_is_live(pass, corner) = mask_allows_any(args, corner)))
        return;
    struct dots dots;
    multiply_rows(pass, OF_Q, OF_K, corner, &dots);
    for (int line = 0; line < tile_length(corner.row, pass->queries); line++) {
        struct mask_row row = mask_row_of(args, (int)corner.row + line, corner.batch);
        int64_t first = pair_index(pass, corner) + (int64_t)line * pass->key_pitch;
        for (int col = 0; col < tile_length(corner.col, pass->key_pitch); col++) {
            int key = (int)corner.col + col;
            struct pair score = {MASKED_SCORE, 0};
            if (mask_allows(&args->mask, row, key))
                score =
                    score_of(&model, dot_at(&dots, line, col), mask_bias(&args->mask, row, key));
            store_pair(pass, first + col, score);
        }
    }
}

VECTORISED static void gradient_tile(const struct attention_gradient_args *args, struct place tile)
{
    const struct attention_pass *pass = &args->pass;
    const struct attention_model model = *pass->model;
    const struct place corner = tile_corner(tile);
    if (!*tile_is_live(pass, corner))
        return;
    struct dots dots;
    multiply_rows(pass, OF_DO, OF_V, corner, &dots);
    for (int line = 0; line < tile_length(corner.row, pass->queries); line++) {
        struct query_mean mean = pass->means[corner.batch * pass->queries + corner.row + line];
        int64_t first = pair_index(pass, corner) + (int64_t)line * pass->key_pitch;
        for (int col = 0; col < tile_length(corner.col, pass->keys); col++) {
            struct pair p = load_pair(pass, first + col);
            if (p.errors != 0)
                store_pair(pass, first + col,
                           gradient_of(&model, mean, p, dot_at(&dots, line, col)));
        }
    }
}

/* Weighted sums. */

/* The fields of struct weighted_sum. */
struct strip_sums {
    working value[STRIP];
    float variance[STRIP], aligned[STRIP], reach[STRIP], total[STRIP], squares[STRIP];
};

/* The terms of one line and stage that are not masked. */
struct seen_weights {
    int count;
    int term[STAGE];
    struct pair weight[STAGE];
};

struct weighted_factors {
    struct factors wide;
    float narrow[STAGE][ATTENTION_TILE];
};

static inline void add_weighted(struct strip_sums *restrict kept, const struct seen_weights *seen,
                                const struct weighted_factors *factors, int first_col)
{
    struct strip_sums sums = *kept;
    for (int i = 0; i < seen->count; i++) {
        const struct pair weight = seen->weight[i];
        const working *x = &factors->wide.value[seen->term[i]][first_col];
        const float *narrow_x = &factors->narrow[seen->term[i]][first_col];
        const float *square = &factors->wide.square[seen->term[i]][first_col];
        const float size = __builtin_fabsf((float)weight.value);
        FOR_STRIP (col)
            sums.value[col] += weight.value * x[col];
        FOR_STRIP (col) {
            sums.variance[col] += errors_first(weight.errors) * square[col];
            sums.aligned[col] += errors_second(weight.errors) * narrow_x[col];
            if (IS_WIDE) {
                sums.total[col] += size * __builtin_fabsf(narrow_x[col]);
                sums.squares[col] += squared(size) * square[col];
            }
        }
    }
    FOR_STRIP (col) {
        float size = __builtin_fabsf((float)sums.value[col]);
        sums.reach[col] = size > sums.reach[col] ? size : sums.reach[col];
    }
    *kept = sums;
}

static inline void stage_factors(const struct attention_pass *pass, const struct sum_tile *tile,
                                 int first, int terms, struct weighted_factors *factors)
{
    const int cols = tile_length(tile->first_col, pass->width);
    for (int term = 0; term < terms; term++) {
        const float *x = tile->factors + (int64_t)(first + term) * pass->width_pitch;
        for (int col = 0; col < divide_up(cols, STRIP) * STRIP; col++) {
            factors->narrow[term][col] = col < cols ? x[col] : 0;
            set_factor(&factors->wide, term, col, factors->narrow[term][col]);
        }
    }
}

/* Reads the pairs in the order in which they lie in memory. */
static inline void find_seen(const struct attention_pass *pass, const struct sum_tile *tile,
                             int first, int terms, struct seen_weights seen[ATTENTION_TILE])
{
    const int64_t corner = pair_index(pass, sum_tile_pair(tile, first));
    const int rows = tile->transposed ? terms : tile->lines;
    const int cols = tile->transposed ? tile->lines : terms;
    for (int line = 0; line < tile->lines; line++)
        seen[line].count = 0;
    for (int row = 0; row < rows; row++) {
        for (int col = 0; col < cols; col++) {
            struct seen_weights *of_line = &seen[tile->transposed ? col : row];
            struct pair weight = load_pair(pass, corner + (int64_t)row * pass->key_pitch + col);
            if (weight.errors == 0)
                continue;
            of_line->term[of_line->count] = tile->transposed ? row : col;
            of_line->weight[of_line->count++] = weight;
        }
    }
}

VECTORISED static void sums_tile(const struct attention_sums_args *args, struct place at)
{
    const struct attention_pass *pass = &args->pass;
    const struct sum_tile tile = sum_tile_at(args, at);
    if (tile.lines == 0)
        return;
    const int cols = tile_length(tile.first_col, pass->width);
    struct strip_sums sums[ATTENTION_TILE][ATTENTION_TILE / STRIP];
    int counts[ATTENTION_TILE] = {0};
    memset(sums, 0, (size_t)tile.lines * sizeof sums[0]);
    for (int first = next_live_term(pass, &tile, 0); first < tile.terms;
         first = next_live_term(pass, &tile, first + STAGE)) {
        const int terms = (int)int_min(tile.terms - first, STAGE);
        struct weighted_factors factors;
        stage_factors(pass, &tile, first, terms, &factors);
        struct seen_weights seen[ATTENTION_TILE];
        find_seen(pass, &tile, first, terms, seen);
        for (int line = 0; line < tile.lines; line++) {
            counts[line] += seen[line].count;
            for (int col = 0; col < cols; col += STRIP)
                add_weighted(&sums[line][col / STRIP], &seen[line], &factors, col);
        }
    }
    for (int line = 0; line < tile.lines; line++) {
        for (int col = 0; col < cols; col++) {
            const struct strip_sums *strip = &sums[line][col / STRIP];
            const int i = col % STRIP;
            tile.results[line * pass->width + col] = (struct weighted_sum){
                strip->value[i], strip->variance[i], strip->aligned[i], strip->reach[i],
                strip->total[i], strip->squares[i],  counts[line]};
        }
    }
}

#define ATTENTION_TILE_KERNEL(step, type) \
    static void step##_tiles(const void *args, struct extent tiles, struct tally *tally) \
    { \
        (void)tally; \
        for (int64_t i = 0; i < extent_volume(tiles); i++) \
            step##_tile(args, extent_place(tiles, i)); \
    } \
    static const struct kernel kernel_attention_##step##_##type = { \
        "attention_" #step "_" #type, sizeof(struct attention_##step##_args), 1, step##_tiles};
