/* The products of attention's reference on the GPU. A block has one tile, and a `Multiplier` adds
 * each stage of its terms. */
#pragma once

#include "kernels/portable/attention_staging.cuh"

/* Dot products. */

/* Of the rows of two inputs, for the tile of pairs at `corner`. */
template <typename Multiplier>
PORTABLE dot_patch multiply_rows(const struct attention_pass &pass, enum attention_input left,
                                 enum attention_input right, struct place corner)
{
    GPU_SHARED dot_staging stagings[2];
    const float *a = token_row(&pass, left, (int)corner.row, corner.batch);
    const float *b = token_row(&pass, right, (int)corner.col, corner.batch);
    const int lines = pass.queries - (int)corner.row, cols = pass.keys - (int)corner.col;
    const int pitch = pass.width_pitch, stages = (pitch - 1) / dot_staging::terms + 1;
    const auto fetch = [&](int stage) __attribute__((always_inline))
    {
        const int first = stage * dot_staging::terms;
        stagings[stage & 1].left.fill(a + first, pitch, lines, pitch - first);
        stagings[stage & 1].right.fill(b + first, pitch, cols, pitch - first);
        end_copies();
    };
    dot_patch dots = {};
    fetch(0);
#pragma nounroll
    for (int stage = 0; stage < stages; stage++) {
        wait_for_copies<0>();
        if (stage + 1 < stages)
            fetch(stage + 1);
        if (warp_first_line() < lines && warp_first_col() < cols)
            Multiplier::add(dots, stagings[stage & 1]);
    }
    return dots;
}

/* Where two neighbouring elements of a thread's patch of pairs are kept. */
struct pair_slots {
    bool exist;
    neighbours<working, 2> *values;
    neighbours<uint32_t, 2> *errors;

    METHOD
    pair_slots(const struct attention_pass &pass, struct place corner, int element)
    {
        const int query = (int)corner.row + patch_line(line_of(element));
        const int key = (int)corner.col + patch_col(0), further = patch_col(element) - patch_col(0);
        const int64_t index = pair_index(&pass, place_of(query, key, corner.batch));
        exist = query < pass.queries && key + further < pass.key_pitch;
        values = (neighbours<working, 2> *)((working *)pass.values + index + further);
        errors = (neighbours<uint32_t, 2> *)(pass.errors + index + further);
    }

    METHOD void store(const struct pair pairs[2]) const
    {
        if (!exist)
            return;
        *values = {pairs[0].value, pairs[1].value};
        *errors = {pairs[0].errors, pairs[1].errors};
    }
};

PORTABLE struct place tile_corner(struct place tile)
{
    return place_of(tile.col * ATTENTION_TILE, tile.row * ATTENTION_TILE, tile.batch);
}

template <typename Multiplier>
PORTABLE void scores_tile(const struct attention_scores_args args, struct place tile)
{
    const struct attention_pass &pass = args.pass;
    const struct place corner = tile_corner(tile);
    const int first_key = (int)corner.col;
    struct mask_row rows[patch_lines];
    UNROLLED
    for (int line = 0; line < patch_lines; line++)
        rows[line] = mask_row_of(&args, (int)corner.row + patch_line(line), corner.batch);
    unsigned allowed = 0;
    UNROLLED
    for (int i = 0; i < patch_size; i++)
        allowed |= mask_allows(&args.mask, rows[line_of(i)], first_key + patch_col(i)) << i;
    const bool live = __nvvm_bar0_or(allowed != 0);
    if (thread_index() == 0)
        *tile_is_live(&pass, corner) = live;
    if (!live)
        return;

    const dot_patch dots = multiply_rows<Multiplier>(pass, OF_Q, OF_K, corner);
    const struct attention_model model = *pass.model;
    UNROLLED
    for (int first = 0; first < patch_size; first += 2) {
        struct pair scores[2];
        UNROLLED
        for (int i = first; i < first + 2; i++) {
            scores[i - first] = {MASKED_SCORE, 0};
            if (allowed >> i & 1)
                scores[i - first] =
                    score_of(&model, {dots.value[i], dots.squares[i]},
                             mask_bias(&args.mask, rows[line_of(i)], first_key + patch_col(i)));
        }
        pair_slots(pass, corner, first).store(scores);
    }
}

template <typename Multiplier>
PORTABLE void gradient_tile(const struct attention_gradient_args args, struct place tile)
{
    const struct attention_pass &pass = args.pass;
    const struct place corner = tile_corner(tile);
    if (!*tile_is_live(&pass, corner))
        return;
    const dot_patch dots = multiply_rows<Multiplier>(pass, OF_DO, OF_V, corner);

    /* A thread asks for all that it needs before it looks at any, and so waits only once. */
    neighbours<working, 2> values[patch_size / 2] = {};
    neighbours<uint32_t, 2> errors[patch_size / 2] = {};
    UNROLLED
    for (int first = 0; first < patch_size; first += 2) {
        const pair_slots slots(pass, corner, first);
        if (slots.exist) {
            values[first / 2] = *slots.values;
            errors[first / 2] = *slots.errors;
        }
    }
    struct query_mean means[patch_lines];
    UNROLLED
    for (int line = 0; line < patch_lines; line++)
        means[line] = pass.means[corner.batch * pass.queries +
                                 int_min(corner.row + patch_line(line), pass.queries - 1)];
    const struct attention_model model = *pass.model;

    UNROLLED
    for (int first = 0; first < patch_size; first += 2) {
        struct pair weights[2];
        UNROLLED
        for (int i = first; i < first + 2; i++) {
            struct pair &weight = weights[i - first];
            weight = {values[i / 2][i % 2], errors[i / 2][i % 2]};
            if (weight.errors != 0)
                weight = gradient_of(&model, means[line_of(i)], weight,
                                     {dots.value[i], dots.squares[i]});
        }
        pair_slots(pass, corner, first).store(weights);
    }
}

/* Weighted sums. */

/* As many as the least shared memory of a block holds. */
constexpr int sum_buffers = IS_WIDE ? 2 : 3;

/* Starts to fetch the stage at `*term`, if there is one, and moves on to the next that is live. */
template <typename Staging>
PORTABLE bool fetch_stage(const struct attention_pass &pass, const struct sum_tile &tile, int *term,
                          Staging &staging)
{
    const bool exists = *term < tile.terms;
    if (exists) {
        const struct place corner = sum_tile_pair(&tile, *term);
        const int64_t first = pair_index(&pass, corner);
        const int rows = pass.queries - (int)corner.row, cols = pass.key_pitch - (int)corner.col;
        staging.values.fill((const working *)pass.values + first, pass.key_pitch, rows, cols);
        staging.errors.fill(pass.errors + first, pass.key_pitch, rows, cols);
        staging.factors.fill(tile.factors + (int64_t)*term * pass.width_pitch, pass.width_pitch,
                             tile.terms - *term, pass.width_pitch - tile.first_col);
        *term += staging.terms;
        if (*term % ATTENTION_TILE == 0)
            *term = next_live_term(&pass, &tile, *term);
    }
    end_copies();
    return exists;
}

/* Each thread of a group counts some of its lines' terms that are not masked. */
template <typename Staging>
PORTABLE void note_stage(sum_patch &sums, int counts[patch_lines], const Staging &staging)
{
    UNROLLED
    for (int line = 0; line < patch_lines; line++) {
        UNROLLED
        for (int first = 0; first < staging.terms; first += group_threads)
            counts[line] += staging.errors(patch_line(line), first + lane_in_group()) != 0;
    }
    UNROLLED
    for (int i = 0; i < patch_size; i++)
        sums.reach[i] = __builtin_fmaxf(sums.reach[i], __builtin_fabsf((float)sums.value[i]));
}

template <typename Multiplier, bool TRANSPOSED>
PORTABLE void add_stages(const struct attention_pass pass, struct sum_tile tile,
                         sum_staging<TRANSPOSED> stagings[sum_buffers], sum_patch &sums,
                         int counts[patch_lines])
{
    tile.transposed = TRANSPOSED;
    const bool nonfinite = pass.model->nonfinite;
    const bool has_work =
        warp_first_line() < tile.lines && tile.first_col + warp_first_col() < pass.width;
    int term = next_live_term(&pass, &tile, 0), waiting = 0;
#pragma nounroll
    for (int buffer = 0; buffer < sum_buffers - 1; buffer++)
        waiting += fetch_stage(pass, tile, &term, stagings[buffer]);
#pragma nounroll
    for (int buffer = 0, spare = sum_buffers - 1; waiting > 0; waiting--) {
        wait_for_copies<sum_buffers - 2>();
        waiting += fetch_stage(pass, tile, &term, stagings[spare]);
        if (has_work) {
            Multiplier::add(sums, stagings[buffer], nonfinite);
            note_stage(sums, counts, stagings[buffer]);
        }
        spare = buffer;
        buffer = buffer + 1 < sum_buffers ? buffer + 1 : 0;
    }
}

PORTABLE void store_sum(struct weighted_sum *to, struct weighted_sum sum)
{
    using words = neighbours<uint32_t, sizeof sum / sizeof(uint32_t)>;
    const words all = __builtin_bit_cast(words, sum);
    auto *halves = (decltype(+all.lo) *)to;
    halves[0] = all.lo;
    halves[1] = all.hi;
}

template <typename Multiplier>
PORTABLE void sums_tile(const struct attention_sums_args &args, struct place at)
{
    GPU_SHARED union {
        sum_staging<false> plain[sum_buffers];
        sum_staging<true> transposed[sum_buffers];
    } staging;
    const struct sum_tile tile = sum_tile_at(&args, at);
    if (tile.lines == 0)
        return;
    sum_patch sums = {};
    int counts[patch_lines] = {};
    if (tile.transposed)
        add_stages<Multiplier>(args.pass, tile, staging.transposed, sums, counts);
    else
        add_stages<Multiplier>(args.pass, tile, staging.plain, sums, counts);

    UNROLLED
    for (int line = 0; line < patch_lines; line++) {
        UNROLLED
        for (int distance = 1; distance < group_threads; distance *= 2)
            counts[line] +=
                __nvvm_shfl_sync_bfly_i32(whole_warp, counts[line], distance, warp_threads - 1);
    }
    const int width = args.pass.width;
    UNROLLED
    for (int i = 0; i < patch_size; i++) {
        const int line = patch_line(line_of(i)), col = patch_col(i);
        if (line < tile.lines && tile.first_col + col < width)
            store_sum(&tile.results[line * width + col],
                      {sums.value[i], sums.variance[i], sums.aligned[i], sums.reach[i],
                       sums.total[i], sums.squares[i], counts[line_of(i)]});
    }
}

#define ATTENTION_TILE_KERNEL(step, type, multiplier, blocks) \
    GPU_ENTRY(blocks) void attention_##step##_##type(const struct device_task *tasks, int n_tasks) \
    { \
        int64_t block; \
        const struct device_task task = task_of_block(tasks, n_tasks, &block); \
        const auto &args = *(const struct attention_##step##_args *)task.args; \
        step##_tile<multiplier>(args, extent_place(task.extent, block)); \
    }

#define ATTENTION_TILE_KERNELS(type, multiplier) \
    ATTENTION_TILE_KERNEL(scores, type, multiplier, 2) \
    ATTENTION_TILE_KERNEL(gradient, type, multiplier, 2) \
    ATTENTION_TILE_KERNEL(sums, type, multiplier, IS_WIDE ? 1 : 2)
