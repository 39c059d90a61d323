#include "kernels/ops/solver/householder.h"

/* Panels follow one another, and V^H V takes half a panel's width in products for each element of
 * V. The root of their count keeps both costs small. */
static int64_t panel_cols_for(int64_t count)
{
    int64_t least_strips = count > PROBES ? 2 : 1;
    return PROBES * MAX((int64_t)real_sqrt((double)count) / PROBES, least_strips);
}

static struct sketch panel_grams(struct trial *trial, const struct reflectors *reflectors)
{
    struct extent extent = reflectors->vectors.extent;
    struct sketch model = {.batch = extent.batch, .dtype = reflectors->vectors.dtype};
    int64_t length = reflectors->count * (reflectors->panel_cols / PROBES);
    int64_t chunks = sketch_chunks(extent.rows, length * extent.batch);
    struct panel_grams_args args = {sketch_like(trial, model, chunks * length), *reflectors,
                                    divide_up(extent.rows, chunks)};
    trial_run(trial, &kernel_panel_grams, &args, extent_of(length, chunks, extent.batch));
    return sketch_gathered(trial, args.grams, length);
}

struct householder householder_of(struct trial *trial, struct tensor vectors, struct tensor tau)
{
    int64_t count = vectors.extent.cols, batch = vectors.extent.batch;
    struct panel_triangles_args args = {.reflectors = {vectors, tau, count, panel_cols_for(count)}};
    args.grams = panel_grams(trial, &args.reflectors);
    args.triangles = sketch_like(trial, args.grams, args.grams.length);
    args.defects = measure_new(trial, count, batch);
    trial_run(trial, &kernel_panel_triangles, &args, extent_of(count, 1, batch));
    return (struct householder){args.reflectors, args.triangles, args.defects};
}

/* x += (x V) (-T) V^H, for each panel V. */
void householder_apply(struct trial *trial, const struct householder *q, struct sketch sketch)
{
    const struct reflectors *reflectors = &q->reflectors;
    struct panel_amounts_args args = {.amounts = sketch_like(trial, sketch, reflectors->panel_cols),
                                      .triangles = q->triangles,
                                      .reflectors = *reflectors};
    for (; args.first < reflectors->count; args.first += reflectors->panel_cols) {
        struct sketch rest = sketch_from_column(sketch, args.first);
        int64_t cols = MIN(reflectors->panel_cols, reflectors->count - args.first);
        struct tensor panel = tensor_block(reflectors->vectors, place_of(args.first, args.first, 0),
                                           extent_of(rest.length, cols, sketch.batch));
        args.dots = sketch_times(trial, rest, panel);
        trial_run(trial, &kernel_panel_amounts, &args, extent_of(PROBES, cols, sketch.batch));
        sketch_add_times(trial, rest, args.amounts, tensor_adjoint(panel));
    }
}
