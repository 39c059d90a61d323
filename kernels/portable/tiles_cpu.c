/* The reference product's tiles on the CPU. A tile is computed in small blocks whose sums stay in
 * vector registers, while its two panels stay in the cache. */
#include <string.h>

#include "kernels/portable/tiles.h"

#define LANES PANEL_ALIGNMENT /* rows of a block: one vector of doubles */
#define BLOCK_COLS 4

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t lane_bits __attribute__((vector_size(sizeof(lanes))));

/* The fields of struct dot, for a block. */
struct block_sums {
    lanes high[BLOCK_COLS], low[BLOCK_COLS];
    lanes total[BLOCK_COLS], squares[BLOCK_COLS], peak[BLOCK_COLS];
};

/* These are constants wherever they are used, so that each kernel gets loops of its own. */
struct variant {
    bool wide, sizes, is_float;
};

static inline void load_lines(const struct panels *panels, int64_t index, bool is_float,
                              lanes *lines)
{
    if (is_float) {
        const float *x = (const float *)panels->data + index;
        *lines = (lanes){x[0], x[1], x[2], x[3]};
    } else {
        memcpy(lines, (const double *)panels->data + index, sizeof *lines);
    }
}

/* sum += a * b, rounded once. */
static inline void add_fused(lanes *sum, const lanes *a, const lanes *b)
{
    lanes fused;
    for (int i = 0; i < LANES; i++)
        fused[i] = __builtin_fma((*a)[i], (*b)[i], (*sum)[i]);
    *sum = fused;
}

/* As wide_add_product. */
static inline void add_wide(lanes *high, lanes *low, const lanes *a, const lanes *b)
{
    lanes product = *a * *b, product_error = -product, sum = *high + product;
    lanes absorbed = sum - *high;
    add_fused(&product_error, a, b);
    *low += product_error + ((*high - (sum - absorbed)) + (product - absorbed));
    *high = sum;
}

static inline void add_term(struct block_sums *sums, const lanes *left, const lanes *right,
                            struct variant variant)
{
#pragma GCC unroll 4
    for (int j = 0; j < BLOCK_COLS; j++) {
        lanes factor = {(*right)[j], (*right)[j], (*right)[j], (*right)[j]};
        if (variant.wide)
            add_wide(&sums->high[j], &sums->low[j], left, &factor);
        else
            add_fused(&sums->high[j], left, &factor);
        if (variant.sizes) {
            lanes term = *left * factor;
            sums->total[j] += (lanes)((lane_bits)term & INT64_MAX);
            add_fused(&sums->squares[j], &term, &term);
        }
    }
}

static inline void note_peaks(struct block_sums *sums)
{
#pragma GCC unroll 4
    for (int j = 0; j < BLOCK_COLS; j++) {
        lane_bits size = (lane_bits)sums->high[j] & INT64_MAX,
                  is_peak = (lanes)size > sums->peak[j];
        sums->peak[j] = (lanes)((size & is_peak) | ((lane_bits)sums->peak[j] & ~is_peak));
    }
}

static inline void sum_terms(const struct multiplication *multiplication, struct place first,
                             struct variant variant, struct block_sums *result)
{
    const struct panels left = multiplication->left, right = multiplication->right;
    int64_t left_start = panels_line_start(&left, first.row, first.batch);
    int64_t right_start = panels_line_start(&right, first.col, first.batch);
    struct block_sums sums = {0};
    for (int64_t start = 0; start < left.terms; start += PEAK_INTERVAL) {
        for (int64_t term = start; term < int_min(start + PEAK_INTERVAL, left.terms); term++) {
            lanes a, b;
            load_lines(&left, left_start + term * left.width, variant.is_float, &a);
            load_lines(&right, right_start + term * right.width, variant.is_float, &b);
            add_term(&sums, &a, &b, variant);
        }
        if (variant.sizes)
            note_peaks(&sums);
    }
    *result = sums;
}

#define DEFINE_SUM(name, wide, sizes) \
    VECTORISED static void name(const struct multiplication *multiplication, struct place first, \
                                struct block_sums *sums) \
    { \
        if (multiplication->left.is_float) \
            sum_terms(multiplication, first, (struct variant){wide, sizes, true}, sums); \
        else \
            sum_terms(multiplication, first, (struct variant){wide, sizes, false}, sums); \
    }

DEFINE_SUM(sum_double, false, false)
DEFINE_SUM(sum_double_with_sizes, false, true)
DEFINE_SUM(sum_wide_with_sizes, true, true)

typedef void block_summer(const struct multiplication *, struct place first, struct block_sums *);

/* One run of a tile kernel, which either stores or checks. */
struct tiling {
    const struct multiplication *multiplication;
    block_summer *sum;
    int64_t tile_rows, tile_cols;
    const struct store_tiles_args *store;
    const struct check_tiles_args *check;
};

static struct dot block_dot(const struct block_sums *sums, int i, int j)
{
    return (struct dot){sums->high[j][i], sums->low[j][i], sums->total[j][i], sums->squares[j][i],
                        sums->peak[j][i]};
}

VECTORISED static void run_block(const struct tiling *tiling, struct place first,
                                 struct tally *tally)
{
    const struct multiplication *multiplication = tiling->multiplication;
    int parts = multiplication->parts;
    struct block_sums sums;
    tiling->sum(multiplication, first, &sums);
    for (int j = 0; j < int_min(BLOCK_COLS, multiplication->right.lines - first.col); j++) {
        for (int i = 0; i < int_min(LANES, multiplication->left.lines - first.row); i += parts) {
            struct place at = {(first.row + i) / parts, first.col + j, first.batch};
            struct dot re = block_dot(&sums, i, j);
            struct dot im = parts == 2 ? block_dot(&sums, i + 1, j) : (struct dot){0};
            if (tiling->check)
                product_check(tiling->check, at, &re, &im, tally);
            else
                product_store(tiling->store, at, &re, &im);
        }
    }
}

static void run_tile(const struct tiling *tiling, struct place tile, struct tally *tally)
{
    const struct multiplication *multiplication = tiling->multiplication;
    int64_t end_row = int_min((tile.row + 1) * tiling->tile_rows, multiplication->left.lines);
    int64_t end_col = int_min((tile.col + 1) * tiling->tile_cols, multiplication->right.lines);
    for (int64_t row = tile.row * tiling->tile_rows; row < end_row; row += LANES)
        for (int64_t col = tile.col * tiling->tile_cols; col < end_col; col += BLOCK_COLS)
            run_block(tiling, place_of(row, col, tile.batch), tally);
}

static void store_tiles(const struct store_tiles_args *args, block_summer *sum, int64_t rows,
                        int64_t cols, struct extent tiles, struct tally *tally)
{
    struct tiling tiling = {&args->multiplication, sum, rows, cols, .store = args};
    for (int64_t i = 0; i < extent_volume(tiles); i++, tally->visited++)
        run_tile(&tiling, extent_place(tiles, i), tally);
}

/* One thread stands for all the workers. */
static void check_tiles(const struct check_tiles_args *args, block_summer *sum, int64_t rows,
                        int64_t cols, struct extent workers, struct tally *tally)
{
    struct tiling tiling = {&args->multiplication, sum, rows, cols, .check = args};
    for (int64_t i = 0; i < choice_count(&args->choice); i++)
        run_tile(&tiling, choice_tile(&args->choice, i), tally);
    tally->visited += (uint64_t)extent_volume(workers);
}

#define TILE_KERNEL(action, precision, sum, rows, cols) \
    static void action##_##precision(const void *args, struct extent extent, struct tally *tally) \
    { \
        action(args, sum, rows, cols, extent, tally); \
    } \
    const struct kernel kernel_##action##_##precision = { \
        #action "_" #precision, sizeof(struct action##_args), 1, action##_##precision};

/* Floats are for cards with slow doubles. A CPU has no need of them. */
TILE_KERNEL(store_tiles, float, sum_double, FLOAT_TILE_ROWS, FLOAT_TILE_COLS)
TILE_KERNEL(store_tiles, coarse, sum_double, FLOAT_TILE_ROWS, FLOAT_TILE_COLS)
TILE_KERNEL(store_tiles, double, sum_double, STORED_TILE_ROWS, TILE_COLS)
TILE_KERNEL(check_tiles, double, sum_double_with_sizes, CHECKED_TILE_ROWS, TILE_COLS)
TILE_KERNEL(check_tiles, wide, sum_wide_with_sizes, CHECKED_TILE_ROWS, TILE_COLS)
