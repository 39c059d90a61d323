#include "kernels/ops/reference.h"

#include "kernels/portable/screen.h"

/* A product of fewer multiplications than this gets the full reference everywhere. */
#define LEAST_SCREENED_WORK 0x1p27
#define SAMPLED_TILES 32
#define SUSPECT_WORKERS 256 /* enough to fill a GPU, and few enough to cost nothing when idle */
#define LEAST_SCREENED_TILES (4 * SAMPLED_TILES)

static struct panels pack(struct trial *trial, struct tensor factor, bool is_left, int parts,
                          bool is_float)
{
    factor = is_left ? factor : tensor_transposed(factor);
    struct extent extent = factor.extent;
    int64_t lines = is_left ? extent.rows * parts : extent.rows;
    struct meter range = trial_meter(trial);
    struct panels panels = {
        .is_float = is_float,
        .lines = lines,
        .terms = extent.cols * parts,
        .width = MIN(divide_up(lines, PANEL_ALIGNMENT) * PANEL_ALIGNMENT, PANEL_LINES),
        .count = divide_up(lines, PANEL_LINES),
        .range = range.on_device,
    };
    struct extent packed = extent_of(panels.width * panels.terms, panels.count, extent.batch);
    panels.data = trial_scratch(trial, is_float ? DTYPE_F32 : DTYPE_F64, packed).data;

    struct pack_args args = {factor, panels, is_left, parts == 2, factor.row_step == 1};
    int64_t runs = divide_up(panels.terms, PACKED_RUN);
    struct extent places = args.runs_across_lines
                               ? extent_of(panels.width * panels.count, runs, extent.batch)
                               : extent_of(panels.width * runs, panels.count, extent.batch);
    bool is_full = factor.structure == STRUCTURE_FULL && parts == dtype_parts(factor.dtype) &&
                   is_float == dtype_fits_float(factor.dtype);
    if (is_full)
        args.factor = tensor_real_parts(factor);
    trial_reduce(trial, is_full ? &kernel_pack_full : &kernel_pack, &args, places, range);
    return panels;
}

static struct multiplication pack_factors(struct trial *trial, const struct product *product)
{
    enum dtype left = product->left.dtype, right = product->right.dtype;
    int parts = MAX(dtype_parts(left), dtype_parts(right));
    bool is_float = dtype_fits_float(left) && dtype_fits_float(right);
    struct multiplication multiplication = {.product = *product, .parts = parts};
    multiplication.left = pack(trial, product->left, true, parts, is_float);
    multiplication.right = pack(trial, product->right, false, parts, is_float);
    return multiplication;
}

static struct extent tiles_of(const struct multiplication *multiplication, int64_t tile_rows,
                              int64_t tile_cols)
{
    return extent_of(divide_up(multiplication->left.lines, tile_rows),
                     divide_up(multiplication->right.lines, tile_cols),
                     multiplication->product.left.extent.batch);
}

/* The dtype with these parts whose parts are floats, or else doubles. */
static enum dtype dtype_with(int parts, bool is_float)
{
    if (parts == 2)
        return is_float ? DTYPE_C64 : DTYPE_C128;
    return is_float ? DTYPE_F32 : DTYPE_F64;
}

static struct tensor store_product(struct trial *trial, const struct multiplication *multiplication,
                                   const struct kernel *kernel)
{
    const struct product *product = &multiplication->product;
    struct extent extent = product->left.extent;
    extent.cols = product->right.extent.cols;
    bool in_floats = kernel == &kernel_store_tiles_float || kernel == &kernel_store_tiles_coarse;
    struct tensor result =
        trial_scratch(trial, dtype_with(multiplication->parts, in_floats), extent);
    trial_run(trial, kernel, &(struct store_tiles_args){*multiplication, result},
              in_floats ? tiles_of(multiplication, FLOAT_TILE_ROWS, FLOAT_TILE_COLS)
                        : tiles_of(multiplication, STORED_TILE_ROWS, TILE_COLS));
    return result;
}

struct tensor trial_product(struct trial *trial, struct product product)
{
    struct multiplication multiplication = pack_factors(trial, &product);
    return store_product(trial, &multiplication, &kernel_store_tiles_double);
}

/* How many columns one projection may cover before the output's own rounding could hide an error
 * of 5% of a typical element; 0 if the product is to get the full reference. */
static int64_t screened_group_cols(const struct trial *trial, const struct product_claim *claim,
                                   struct extent tiles)
{
    struct extent extent = claim->got.extent;
    extent.cols = MAX(extent.cols, TILE_COLS); /* a thinner tile takes a GPU nearly as long */
    double work = (double)extent_volume(extent) * claim->product.left.extent.cols;
    bool is_linear = claim->product.activation == ACTIVATION_NONE;
    /* The screen has one threshold, under which a whole row or matrix of small elements could be
     * wrong. */
    if (trial->has_own_data || trial->has_graded_data)
        return 0;
    if (work < LEAST_SCREENED_WORK || extent_volume(tiles) < LEAST_SCREENED_TILES || !is_linear ||
        dtype_is_fp8(claim->got.dtype) || trial->verdict.limit_override > 0)
        return 0;
    bool is_noisy = claim->got.dtype == DTYPE_BF16 || claim->arithmetic.accumulator == DTYPE_F16 ||
                    claim->arithmetic.splits > 0;
    return is_noisy ? NARROW_GROUP_COLS : TILE_COLS;
}

static struct tensor project(struct trial *trial, struct tensor matrix,
                             struct projection projection, enum dtype dtype, bool is_coarse)
{
    struct extent extent = matrix.extent;
    extent.cols = divide_up(extent.cols, projection.group_cols);
    struct tensor sums = trial_scratch(trial, dtype, extent);
    trial_run(trial, &kernel_project, &(struct project_args){matrix, sums, projection, is_coarse},
              extent);
    return sums;
}

/* The cheapest product whose own rounding is small beside the output's. */
static const struct kernel *screening_kernel(const struct multiplication *full, enum dtype out)
{
    if (!full->left.is_float || dtype_is_integer(out))
        return &kernel_store_tiles_double;
    bool is_coarse = out == DTYPE_BF16 && formats[full->product.left.dtype].digits <= COARSE_DIGITS;
    return is_coarse ? &kernel_store_tiles_coarse : &kernel_store_tiles_float;
}

/* The error of that product, over the size of its sums. */
static double screening_noise(const struct kernel *kernel, int64_t terms)
{
    double unit = dtype_unit(kernel == &kernel_store_tiles_double ? DTYPE_F64 : DTYPE_F32);
    double noise = unit * real_sqrt((double)terms);
    if (kernel == &kernel_store_tiles_coarse)
        noise +=
            ROUNDING_RMS * power_of_two(-COARSE_DIGITS) + ACCUMULATOR_DRIFT * unit * (double)terms;
    return noise;
}

/* The sums of the result's groups of columns, from those of the product's other matrices. */
static struct tensor wanted_sums(struct trial *trial, const struct multiplication *full,
                                 struct projection projection, const struct kernel *kernel)
{
    struct product product = full->product;
    bool is_float = full->left.is_float;
    struct tensor right =
        project(trial, product.right, projection, dtype_with(full->parts, is_float),
                kernel == &kernel_store_tiles_coarse);
    struct multiplication narrow = {product_of(product.left, right), full->left,
                                    pack(trial, right, false, full->parts, is_float), full->parts};
    struct tensor sums = store_product(trial, &narrow, kernel);
    bool has_addend = !number_is_zero(product.beta);
    if (has_addend)
        product.addend = project(trial, product.addend, projection, sums.dtype, false);
    if (product.bias.data)
        product.bias = project(trial, product.bias, projection, sums.dtype, false);
    if (has_addend || product.bias.data || product.alpha.re != 1 || product.alpha.im != 0)
        trial_run(trial, &kernel_complete_sums, &(struct complete_sums_args){sums, product},
                  sums.extent);
    return sums;
}

/* Lists the tiles in which some group of columns is off. The samples are already in the meter. */
static const uint64_t *screen(struct trial *trial, const struct check_tiles_args *samples,
                              int64_t group_cols, struct meter meter)
{
    const struct multiplication *multiplication = &samples->multiplication;
    struct tensor got = samples->comparison.got;
    const struct kernel *kernel = screening_kernel(multiplication, got.dtype);
    struct calibrate_args calibration = {meter.on_device, group_cols,
                                         screening_noise(kernel, multiplication->left.terms)};
    trial_reduce(trial, &kernel_calibrate, &calibration, extent_of(1, 1, 1), meter);

    /* Two columns of 64-bit zeros, each with room for every tile and a count. */
    struct extent words = extent_of(extent_volume(samples->choice.tiles) + 1, 2, 1);
    struct tensor lists = trial_scratch(trial, DTYPE_F64, words);
    trial_set(trial, lists, number_of(0, 0));
    struct projection projection = {group_cols, trial_key(trial, "projection")};
    struct screen_args args = {
        .got = got,
        .wanted_sums = wanted_sums(trial, multiplication, projection, kernel),
        .projection = projection,
        .calibrated = meter.on_device,
        .samples = samples->choice,
        .is_listed = lists.data,
        .suspects = tensor_block(lists, place_of(0, 1, 0), words).data,
    };
    trial_reduce(trial, &kernel_screen, &args, args.wanted_sums.extent, meter);
    return args.suspects;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* A step with no factor in common with the tiles' rows, so that samples spread over the rows. */
static int64_t sample_step(struct extent tiles)
{
    int64_t step = extent_volume(tiles) / SAMPLED_TILES;
    while (greatest_common_divisor(step, tiles.rows) != 1)
        step++;
    return step;
}

void trial_check_product(struct trial *trial, const struct product_claim *claim)
{
    struct check check = trial_compare(trial, claim->name, claim->got);
    struct check_tiles_args args = {
        .multiplication = pack_factors(trial, &claim->product),
        .arithmetic = claim->arithmetic,
        .comparison = check.comparison,
        .excused = claim->excused,
    };
    const struct kernel *kernel = claim->arithmetic.accumulator == DTYPE_F64
                                      ? &kernel_check_tiles_wide
                                      : &kernel_check_tiles_double;
    struct extent tiles = tiles_of(&args.multiplication, CHECKED_TILE_ROWS, TILE_COLS);
    if (extent_volume(tiles) == 0)
        return;
    int64_t group_cols = screened_group_cols(trial, claim, tiles);
    args.choice = (struct tile_choice){tiles, .step = group_cols ? sample_step(tiles) : 1};
    trial_reduce(trial, kernel, &args, extent_of(choice_count(&args.choice), 1, 1), check.meter);
    if (group_cols == 0)
        return;
    args.choice.list = screen(trial, &args, group_cols, check.meter);
    trial_reduce(trial, kernel, &args, extent_of(SUSPECT_WORKERS, 1, 1), check.meter);
}

struct case_cost product_cost(enum dtype dtype, struct extent result, int64_t terms)
{
    const double flops_per_element = 100; /* to make, compare and hash it */
    double parts = dtype_parts(dtype), batch = (double)result.batch;
    double elements = (double)result.rows * result.cols * batch;
    double packed =
        (result.rows * parts + result.cols + 2 * PANEL_ALIGNMENT) * terms * parts * batch;
    double product_flops = 2 * elements * terms * parts * parts;
    double bytes = packed * (dtype_fits_float(dtype) ? sizeof(float) : sizeof(double)) + elements;
    return (struct case_cost){2 * product_flops + flops_per_element * (elements + packed), bytes,
                              bytes};
}
