/* A quantized matrix times vectors, after GPTQ's kernels.
 *
 * A block has LANES neighbouring outputs, whose words are neighbours in memory, and SLICES threads
 * for each, which take the chunks of the sum in turn. With atomics a block takes one chunk for each
 * slice, and adds its part to y; without, it takes them all. */
#include "kernels/shipped/device.h"

#define LANES 32
#define SLICES (THREADS / LANES)
#define WORD_BITS 32
#define MOST_BITS 8     /* of a weight */
#define CHUNK WORD_BITS /* terms, whose weights fill a whole number of words */
#define PART (SLICES * CHUNK)

struct qmatvec_args {
    const unsigned *a;
    const int *zeros;
    const void *scales, *x;
    void *y;
    enum element scale_type, x_type, y_type;
    index_t outputs, vectors;
    int terms, bits, group;
    int run;   /* terms that are summed in f16 before they join the sum; 0 for f32 throughout */
    int parts; /* blocks that add to each output; 0 without atomics */
};

struct running_sum {
    float sum;
    unsigned short run_sum;
    int run_terms;
};

DEVICE void end_run(struct running_sum *running)
{
    running->sum += f16_to_float(running->run_sum);
    running->run_sum = 0;
    running->run_terms = 0;
}

DEVICE void add_term(struct running_sum *running, int run, float weight, float x)
{
    if (run == 0) {
        running->sum += weight * x;
        return;
    }
    running->run_sum = f16_fma(f16_from_float(weight), f16_from_float(x), running->run_sum);
    if (++running->run_terms == run)
        end_run(running);
}

DEVICE void add_chunk(const struct qmatvec_args *args, index_t output, index_t vector, int first,
                      struct running_sum *running)
{
    const int end = (int)index_min(args->terms, (index_t)first + CHUNK);
    index_t word = (index_t)first / CHUNK * args->bits;
    unsigned long long unread = 0;
    int unread_bits = 0;
    for (int term = first; term < end;) {
        index_t group = term / args->group, shared = group * args->outputs + output;
        float scale = element_load(args->scale_type, args->scales, shared);
        int zero = args->zeros[shared];
        for (index_t stop = index_min(end, (group + 1) * args->group); term < stop; term++) {
            if (unread_bits < args->bits) {
                unread |= (unsigned long long)args->a[word++ * args->outputs + output]
                          << unread_bits;
                unread_bits += WORD_BITS;
            }
            int level = (int)(unread & ((1U << args->bits) - 1));
            unread >>= args->bits;
            unread_bits -= args->bits;
            add_term(running, args->run, scale * (float)(level - zero),
                     element_load(args->x_type, args->x, vector * args->terms + term));
        }
    }
}

/* With `bits` a constant, every level is at a known place, and all the loads go out together. */
DEVICE float weigh_chunk(const unsigned *first_word, index_t word_step, int bits, float scale,
                         int zero, const float x[CHUNK])
{
    unsigned words[MOST_BITS + 1] = {0};
    UNROLLED
    for (int i = 0; i < bits; i++)
        words[i] = first_word[i * word_step];
    float sum = 0;
    UNROLLED
    for (int i = 0; i < CHUNK; i++) {
        const int word = i * bits / WORD_BITS, shift = i * bits % WORD_BITS;
        unsigned long long both = (unsigned long long)words[word + 1] << WORD_BITS | words[word];
        sum += scale * (float)((int)(both >> shift & ((1U << bits) - 1)) - zero) * x[i];
    }
    return sum;
}

DEVICE void load_chunk(enum element type, const void *data, index_t first, float x[CHUNK])
{
    UNROLLED
    for (int i = 0; i < CHUNK; i++)
        x[i] = element_load(type, data, first + i);
}

/* The usual chunk is whole, lies in one group, and is summed in f32. */
DEVICE bool chunk_is_usual(const struct qmatvec_args *args, int first)
{
    bool usual_bits = args->bits <= 4 || args->bits == MOST_BITS;
    return usual_bits && args->run == 0 && args->terms - first >= CHUNK &&
           args->group - first % args->group >= CHUNK;
}

DEVICE float sum_usual_chunk(const struct qmatvec_args *args, index_t output, index_t vector,
                             int first)
{
    const index_t step = args->outputs, shared = first / args->group * step + output;
    const index_t first_x = vector * args->terms + first;
    const unsigned *words = args->a + (index_t)first / CHUNK * args->bits * step + output;
    const int zero = args->zeros[shared];
    const float scale = element_load(args->scale_type, args->scales, shared);
    float x[CHUNK];
    if (args->x_type == ELEMENT_F32)
        load_chunk(ELEMENT_F32, args->x, first_x, x);
    else if (args->x_type == ELEMENT_F16)
        load_chunk(ELEMENT_F16, args->x, first_x, x);
    else
        load_chunk(ELEMENT_BF16, args->x, first_x, x);
    switch (args->bits) {
    case 2:
        return weigh_chunk(words, step, 2, scale, zero, x);
    case 3:
        return weigh_chunk(words, step, 3, scale, zero, x);
    case 4:
        return weigh_chunk(words, step, 4, scale, zero, x);
    default:
        return weigh_chunk(words, step, MOST_BITS, scale, zero, x);
    }
}

struct share {
    index_t output, vector;
    index_t first, end; /* of the block's terms */
};

/* The parts of one output are neighbouring blocks, and so run at the same time. */
DEVICE struct share share_of(const struct qmatvec_args *args, index_t block, int thread)
{
    index_t parts = args->parts ? args->parts : 1, across = (args->outputs + LANES - 1) / LANES;
    index_t first = block % parts * PART;
    struct share share = {block / parts % across * LANES + thread % LANES, block / parts / across,
                          first, args->parts ? index_min(first + PART, args->terms) : args->terms};
    return share;
}

DEVICE float sum_slice(const struct qmatvec_args *args, struct share share, int slice)
{
    struct running_sum running = {0, 0, 0};
    if (share.output >= args->outputs)
        return 0;
    for (index_t first = share.first + slice * CHUNK; first < share.end; first += PART) {
        if (chunk_is_usual(args, (int)first))
            running.sum += sum_usual_chunk(args, share.output, share.vector, (int)first);
        else
            add_chunk(args, share.output, share.vector, (int)first, &running);
    }
    end_run(&running);
    return running.sum;
}

DEVICE void join_slices(const struct qmatvec_args *args, struct share share, const float *sums,
                        int thread)
{
    if (thread >= LANES || share.output >= args->outputs)
        return;
    float sum = 0;
    for (int slice = 0; slice < SLICES; slice++)
        sum += sums[slice * LANES + thread];
    index_t index = share.vector * args->outputs + share.output;
    if (args->parts)
        element_add(args->y_type, args->y, index, sum);
    else
        element_store(args->y_type, args->y, index, sum);
}

DEVICE void qmatvec_sum_block(const struct qmatvec_args *args, index_t block)
{
    SHARED float sums[THREADS];
    STEP(sums[thread] = sum_slice(args, share_of(args, block, thread), thread / LANES));
    STEP(join_slices(args, share_of(args, block, thread), sums, thread));
}
KERNEL(qmatvec_sum, struct qmatvec_args)

DEVICE void clear_output(const struct qmatvec_args *args, index_t index)
{
    if (index < args->outputs * args->vectors)
        element_store(args->y_type, args->y, index, 0);
}

DEVICE void qmatvec_clear_block(const struct qmatvec_args *args, index_t block)
{
    STEP(clear_output(args, block * THREADS + thread));
}
KERNEL(qmatvec_clear, struct qmatvec_args)
