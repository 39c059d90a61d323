/* What attention's reference does with one pair of tokens, and where it keeps the pairs. The file
 * that includes this first defines `working`, the type of the values. */
#pragma once

#include "kernels/portable/attention_noise.h"

#define IS_WIDE (sizeof(working) == sizeof(double))
#define MASKED_SCORE ((working)-REAL_INFINITY)

/* The errors of a score are its variances from the operands and from arithmetic. Those of a weight
 * are its variance, and the part of its noise that may have one sign throughout a sum; they are 0
 * only where it is masked. */
struct pair {
    working value;
    uint32_t errors;
};

/* Of two rows, in their units. */
struct row_dot {
    working value;
    float squares; /* of its terms */
};

/* In these, `at` is (query, key, matrix of the pass). */

PORTABLE int64_t pair_index(const struct attention_pass *pass, struct place at)
{
    return (at.batch * pass->queries + at.row) * pass->key_pitch + at.col;
}

PORTABLE uint8_t *tile_is_live(const struct attention_pass *pass, struct place at)
{
    int64_t down = at.batch * attention_tiles(pass->queries) + (uint32_t)at.row / ATTENTION_TILE;
    return &pass->live[down * attention_tiles(pass->keys) + (uint32_t)at.col / ATTENTION_TILE];
}

PORTABLE const float *token_row(const struct attention_pass *pass, enum attention_input input,
                                int token, int64_t matrix)
{
    int tokens = input == OF_K || input == OF_V ? pass->keys : pass->queries;
    return pass->inputs[input] +
           ((pass->first_matrix + matrix) * tokens + token) * pass->width_pitch;
}

/* Scores. */

/* One query's row of the mask. Of the keys from `first` to before `end` it sees all, or with a
 * sparse mask those whose block is kept. */
struct mask_row {
    int first, end;
    int64_t in_table;
};

PORTABLE struct mask_row mask_row_of(const struct attention_scores_args *args, int query,
                                     int64_t matrix)
{
    const struct attention_pass *pass = &args->pass;
    const struct attention_mask *mask = &args->mask;
    struct mask_row row = {0, query < pass->queries ? pass->keys : 0, 0};
    if (mask->kind == MASK_CAUSAL)
        row.end = (int)int_min(row.end, (int64_t)query + 1 + pass->keys - pass->queries);
    if (mask->kind == MASK_DENSE || mask->kind == MASK_CAUSAL)
        return row;
    int64_t head = (pass->first_matrix + matrix) % mask->table.extent.batch;
    int block = query / mask->side;
    if (mask->kind == MASK_WINDOW) {
        row.first = block * mask->side;
        row.end = (int)int_min(row.end, (int64_t)row.first + mask->side);
    }
    row.in_table = tensor_offset(
        &mask->table, place_of(mask->kind == MASK_WINDOW ? query - row.first : block, 0, head));
    return row;
}

PORTABLE bool mask_allows(const struct attention_mask *mask, struct mask_row row, int key)
{
    if (key < row.first || key >= row.end)
        return false;
    return mask->kind != MASK_SPARSE ||
           ((const int8_t *)mask->table.data)[row.in_table + key / mask->side];
}

/* For a pair that the mask allows. */
PORTABLE float mask_bias(const struct attention_mask *mask, struct mask_row row, int key)
{
    const float *bias = (const float *)mask->table.data;
    return mask->kind == MASK_WINDOW ? bias[row.in_table + key - row.first] : 0;
}

PORTABLE struct pair score_of(const struct attention_model *model, struct row_dot dot, float bias)
{
    float factor = (float)model->score_factor;
    working scaled = dot.value * (working)model->score_factor, score = scaled + bias;
    struct dot_variances of_dot =
        dot_variances(model, (float)scaled, dot.squares * factor * factor);
    float of_exponent = F32_VARIANCE * EXPONENT_ROUNDINGS * squared((float)score);
    struct pair pair = {score, errors_pack(of_dot.operand, of_dot.additions + of_exponent)};
    return pair;
}

/* The gradient of the scores. */

/* dS = P (dP - D), for a pair that is not masked. */
PORTABLE struct pair gradient_of(const struct attention_model *model, struct query_mean mean,
                                 struct pair weight, struct row_dot dp)
{
    working excess = (dp.value - (working)mean.value) * (working)model->gradient_factor;
    working ds = weight.value * excess;
    float p = (float)weight.value, factor = (float)model->gradient_factor;
    float excess_variance =
        dot_variances(model, (float)dp.value, dp.squares).additions * factor * factor +
        mean.variance;
    float variance = errors_first(weight.errors) * squared((float)excess) +
                     p * (p * excess_variance) + model->operand_variance * squared((float)ds) +
                     model->least_gradient_variance;
    struct pair pair = {
        ds, errors_pack(variance, model->sharp ? p * mean.noise : rough_root(variance))};
    return pair;
}

/* The weighted sums. */

/* A tile of an output. Its lines are queries and its terms keys, or the reverse if transposed. */
struct sum_tile {
    bool transposed;
    int64_t matrix;
    int first_line, first_col;
    int lines; /* of the tile; none if the other output is the longer one */
    int terms;
    /* These two start at the tile's first column, and the results at its first line. */
    const float *factors;
    struct weighted_sum *results;
};

PORTABLE struct sum_tile sum_tile_at(const struct attention_sums_args *args, struct place at)
{
    const struct attention_pass *pass = &args->pass;
    const int across = attention_tiles(pass->width);
    struct sum_tile tile;
    tile.transposed = at.row >= across;
    tile.matrix = at.col;
    tile.terms = tile.transposed ? pass->queries : pass->keys;
    /* With a causal mask the last queries and the first keys have the most terms, and go first. */
    int lines = tile.transposed ? pass->keys : pass->queries, down = attention_tiles(lines);
    tile.first_line = (int)(tile.transposed ? at.batch : down - 1 - at.batch) * ATTENTION_TILE;
    tile.first_col = (int)at.row % across * ATTENTION_TILE;
    tile.lines = at.batch < down ? (int)int_min(lines - tile.first_line, ATTENTION_TILE) : 0;
    tile.factors = token_row(pass, args->factors[tile.transposed], 0, tile.matrix) + tile.first_col;
    tile.results = args->results[tile.transposed];
    if (tile.lines > 0)
        tile.results +=
            ((pass->first_matrix + tile.matrix) * lines + tile.first_line) * pass->width +
            tile.first_col;
    return tile;
}

/* The pair of the tile's first line and a term. */
PORTABLE struct place sum_tile_pair(const struct sum_tile *tile, int term)
{
    return tile->transposed ? place_of(term, tile->first_line, tile->matrix)
                            : place_of(tile->first_line, term, tile->matrix);
}

/* The first term of a live tile from `term` on, or one past the end. */
PORTABLE int next_live_term(const struct attention_pass *pass, const struct sum_tile *tile,
                            int term)
{
    while (term < tile->terms && !*tile_is_live(pass, sum_tile_pair(tile, term)))
        term = (term / ATTENTION_TILE + 1) * ATTENTION_TILE;
    return term;
}
