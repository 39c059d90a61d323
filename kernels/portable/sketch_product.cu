/* The product of a sketch and a matrix, on a GPU. A warp has a chunk of a strip of columns, and
 * each of its threads sums one column. They read the rows together, a few at a time, in the order
 * in which memory holds them. */
#define BLOCKS_FOR_ONE_LOOP 2
#include "kernels/portable/sketch_product.h"

static_assert(STRIP_COLS == warp_threads);

/* What a warp holds of one column at a time. */
constexpr int staged_column_bytes = 64;

template <typename Real, enum dtype DTYPE>
struct stage {
    using real = Real; static constexpr enum dtype dtype = DTYPE;
    static constexpr int parts = DTYPE == DTYPE_C64 || DTYPE == DTYPE_C128 ? 2 : 1;
    static constexpr int rows = staged_column_bytes / (parts * sizeof(Real));
    static constexpr int sketch_doubles = staged_column_bytes / sizeof(float) * PROBES;

    alignas(16) double sketch[sketch_doubles];
    double sizes[rows];
    Real factor[parts][rows][warp_threads + 1]; /* the padding spreads a column over the banks */
};

/* The part of the factor that is staged. */
struct tile {
    struct place first;
    int rows, cols;
    int diagonal; /* row - col of the elements on the factor's diagonal, which may be far outside */
};

PORTABLE int lane_index()
{
    return thread_index() % warp_threads;
}

/* The tile's elements on one side of the diagonal. All are loaded before the first is stored. */
template <typename Stage>
PORTABLE void stage_side(Stage &stage, const struct tensor &side, struct tile tile, bool is_below)
{
    using real = typename Stage::real;
    bool runs_down = side.row_step == 1;
    int row = runs_down ? lane_index() % Stage::rows : 0, row_step = !runs_down;
    int col = runs_down ? lane_index() / Stage::rows : lane_index();
    int col_step = runs_down ? warp_threads / Stage::rows : 0;
    auto is_on_side = [&](int i) {
        int below = row - col + i * (row_step - col_step) - tile.diagonal;
        return is_below ? below > 0 : below < 0;
    };
    struct place first = {tile.first.row + row, tile.first.col + col, tile.first.batch};
    const real *element = (const real *)side.data + tensor_offset(&side, first) * Stage::parts;
    int64_t step = tensor_offset(&side, place_of(row_step, col_step, 0)) * Stage::parts;
    real loaded[Stage::rows][Stage::parts];
#pragma unroll
    for (int i = 0; i < Stage::rows; i++, element += step) {
        bool exists = (side.data != NULL) & is_on_side(i) & (row + i * row_step < tile.rows) &
                      (col + i * col_step < tile.cols);
#pragma unroll
        for (int part = 0; part < Stage::parts; part++)
            loaded[i][part] = exists ? element[part] : 0;
    }
#pragma unroll
    for (int i = 0; i < Stage::rows; i++) {
#pragma unroll
        for (int part = 0; part < Stage::parts; part++)
            if (is_on_side(i))
                stage.factor[part][row + i * row_step][col + i * col_step] =
                    part == 1 && side.conjugated ? -loaded[i][part] : loaded[i][part];
    }
}

template <typename Stage>
PORTABLE void stage_factor(Stage &stage, const struct tensor &factor, struct tile tile)
{
    bool has_above = 1 - tile.cols<tile.diagonal, has_below = tile.rows - 1> tile.diagonal;
#pragma nounroll
    for (int is_below = !has_above; is_below <= has_below; is_below++)
        stage_side(stage, side_of(factor, is_below), tile, is_below);
    int col = lane_index(), row = col + tile.diagonal;
    if (row < 0 || row >= tile.rows || col >= tile.cols)
        return;
    int64_t index = tile.first.col + col;
    struct number z = tensor_get(&factor, place_of(index, index, tile.first.batch));
    stage.factor[0][row][col] = z.re;
    if (Stage::parts == 2)
        stage.factor[Stage::parts - 1][row][col] = z.im;
}

/* The sketch's loads are under way while the factor is staged. */
template <typename Stage>
PORTABLE void stage_tile(Stage &stage, const struct sketch &from, const struct tensor &factor,
                         struct tile tile)
{
    constexpr int per_thread = Stage::sketch_doubles / warp_threads;
    struct place first = {0, tile.first.row, tile.first.batch};
    const double *x = sketch_address(&from, first, Stage::dtype) + lane_index();
    int doubles = tile.rows * sketch_planes(Stage::dtype) * PROBES;
    double loaded[per_thread];
#pragma unroll
    for (int i = 0; i < per_thread; i++)
        loaded[i] = i * warp_threads + lane_index() < doubles ? x[i * warp_threads] : 0;
    double size = lane_index() < tile.rows ? sketch_size(&from, first)[lane_index()] : 0;
    stage_factor(stage, factor, tile);
#pragma unroll
    for (int i = 0; i < per_thread; i++)
        stage.sketch[i * warp_threads + lane_index()] = loaded[i];
    if (lane_index() < Stage::rows)
        stage.sizes[lane_index()] = size;
}

template <typename Stage>
PORTABLE void multiply_chunk(const struct sketch_product_args *args, struct place at, Stage &stage)
{
    constexpr enum dtype dtype = Stage::dtype;
    constexpr int64_t far = 2 * warp_threads;
    struct tensor factor = args->factor;
    factor.dtype = dtype;
    struct strip strip = strip_of(args, place_of(at.row - lane_index(), at.col, at.batch));
    struct column_sums sums;
    sums_begin(&sums, args, at, dtype);
#pragma nounroll
    for (struct place first = strip.first; first.row < strip.end_row; first.row += Stage::rows) {
        struct tile tile = {first, (int)int_min(strip.end_row - first.row, Stage::rows), strip.cols,
                            (int)int_max(int_min(first.col - first.row, far), -far)};
        stage_tile(stage, args->from, factor, tile);
        __nvvm_bar_warp_sync(whole_warp);
#pragma unroll 2
        for (int row = 0; row < tile.rows; row++) {
            struct number z = {stage.factor[0][row][lane_index()],
                               stage.factor[Stage::parts - 1][row][lane_index()]};
            sums_add(&sums, &stage.sketch[row * sketch_planes(dtype) * PROBES], stage.sizes[row], z,
                     dtype);
        }
        __nvvm_bar_warp_sync(whole_warp);
    }
    sums_store(&sums, args, at, dtype);
}

PORTABLE void sketch_product_at(const struct sketch_product_args *args, struct place at,
                                struct tally *)
{
    GPU_SHARED union {
        stage<float, DTYPE_F32> f32;
        stage<double, DTYPE_F64> f64;
        stage<float, DTYPE_C64> c64;
        stage<double, DTYPE_C128> c128;
    } rooms[BLOCK_THREADS / warp_threads];
    auto &room = rooms[thread_index() / warp_threads];
    if (args->to.dtype == DTYPE_F32)
        multiply_chunk(args, at, room.f32);
    else if (args->to.dtype == DTYPE_F64)
        multiply_chunk(args, at, room.f64);
    else if (args->to.dtype == DTYPE_C64)
        multiply_chunk(args, at, room.c64);
    else
        multiply_chunk(args, at, room.c128);
}
PORTABLE_KERNEL(sketch_product, KERNEL_HEAVY)
