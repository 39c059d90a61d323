/* Fused attention, after FlashAttention-2: no matrix of scores is ever stored.
 *
 * A block owns some tokens' rows of an output, and walks over the tiles of the other side's tokens.
 * A head that is wider than SPANS tiles takes several blocks, which each compute the scores again.
 * Sums are in f32. P and dS are rounded to the inputs' type before their products, as tensor cores
 * need them. */
#include "kernels/shipped/tile.h"

/* A GPU's code is compiled for one type, so that no branch stands between its loads. */
#ifdef ONLY_TYPE
#define TYPE_OF(args) ONLY_TYPE
#else
#define TYPE_OF(args) ((args)->type)
#endif

#define LOG2_E 1.4426950408889634F
#define SPANS 2 /* tiles across an output, that one block owns */
#define FOR_SPAN(span) UNROLLED for (int span = 0; span < SPANS; span++)

struct attention_args {
    enum element type;
    void *q, *k, *v, *d_o, *bias;
    const signed char *blocks;
    void *o, *dq, *dk, *dv;
    float *log_sum; /* of each query: log2 of the softmax's denominator */
    float *mean_dp; /* of each query: do . o, which is the mean of dP under P */
    index_t matrices;
    int queries, keys, width, heads;
    bool causal;
    int window, block; /* 0 unless the mask has them */
    float scale;
};

/* The tile of the scores that a block is at, and the columns of the output that it owns. */
struct position {
    index_t matrix;
    int query, key, col;
};

struct staging {
    union {
        struct {
            struct tile left, right;
        } factors;
        float biases[TILE][TILE + 1]; /* padded, to spread a column over the banks */
    } tiles;
    float partial[ROW_PARTS][TILE]; /* of a reduction along each row */
};

/* A thread's part of the block's output. */
struct patches {
    struct patch span[SPANS];
};

DEVICE int tiles_in(int length)
{
    return (length + TILE - 1) / TILE;
}

DEVICE int tile_length(int first, int length)
{
    return (int)index_min(length - first, TILE);
}

DEVICE int blocks_across(const struct attention_args *args)
{
    return (tiles_in(args->width) + SPANS - 1) / SPANS;
}

DEVICE index_t blocks_for(const struct attention_args *args, int tokens)
{
    return args->matrices * blocks_across(args) * tiles_in(tokens);
}

/* With a causal mask the last queries and the first keys have the most work, and so go first. */
DEVICE struct position position_of(const struct attention_args *args, index_t block, bool by_keys)
{
    int across = blocks_across(args), rank = (int)(block / across / args->matrices);
    struct position at = {block / across % args->matrices,
                          by_keys ? 0 : (tiles_in(args->queries) - 1 - rank) * TILE,
                          by_keys ? rank * TILE : 0, (int)(block % across) * SPANS * TILE};
    return at;
}

DEVICE struct corner corner_at(const struct attention_args *args, void *data, index_t matrix,
                               int token, int tokens, int col)
{
    struct corner corner = {
        data,        TYPE_OF(args),  (matrix * tokens + token) * args->width + col,
        args->width, tokens - token, args->width - col};
    return corner;
}

DEVICE struct corner query_corner(const struct attention_args *args, void *data, struct position at)
{
    return corner_at(args, data, at.matrix, at.query, args->queries, at.col);
}

DEVICE struct corner key_corner(const struct attention_args *args, void *data, struct position at)
{
    return corner_at(args, data, at.matrix, at.key, args->keys, at.col);
}

DEVICE struct corner further_right(struct corner corner, int tiles)
{
    corner.first += tiles * TILE;
    corner.cols -= tiles * TILE;
    return corner;
}

DEVICE void patches_clear(struct patches *patches)
{
    FOR_SPAN (span)
        patch_clear(&patches->span[span]);
}

DEVICE void patches_store(struct corner to, const struct patches *patches, int thread)
{
    FOR_SPAN (span)
        patch_store(further_right(to, span), &patches->span[span], thread);
}

DEVICE bool block_is_kept(const struct attention_args *args, int head, int row, int col)
{
    index_t rows = (args->queries - 1) / args->block + 1, cols = (args->keys - 1) / args->block + 1;
    return args->blocks[(head * rows + row) * cols + col] != 0;
}

/* Which of a tile's pairs the mask allows. SOME may be all of them, if they have biases. */
enum coverage { NONE, SOME, ALL };

DEVICE enum coverage blocks_coverage(const struct attention_args *args, struct position at,
                                     int last_query, int last_key)
{
    bool any = false, all = true;
    ROLLED
    for (int row = at.query / args->block; row <= last_query / args->block; row++) {
        ROLLED
        for (int col = at.key / args->block; col <= last_key / args->block; col++) {
            bool kept = block_is_kept(args, (int)(at.matrix % args->heads), row, col);
            any |= kept;
            all &= kept;
            if (any && !all)
                return SOME;
        }
    }
    return all ? ALL : NONE;
}

DEVICE enum coverage tile_coverage(const struct attention_args *args, struct position at)
{
    const int rows = tile_length(at.query, args->queries), cols = tile_length(at.key, args->keys);
    const int last_query = at.query + rows - 1, last_key = at.key + cols - 1;
    enum coverage coverage = ALL;
    if (args->window) {
        bool apart = last_query / args->window < at.key / args->window ||
                     last_key / args->window < at.query / args->window;
        coverage = apart ? NONE : SOME;
    } else if (args->block) {
        coverage = blocks_coverage(args, at, last_query, last_key);
    } else if (args->causal && last_key - args->keys > at.query - args->queries) {
        coverage = at.key - args->keys > last_query - args->queries ? NONE : SOME;
    }
    return coverage == ALL && (rows < TILE || cols < TILE) ? SOME : coverage;
}

/* Minus infinity where the pair is masked. */
DEVICE float bias_of(const struct attention_args *args, int head, int query, int key)
{
    const int window = args->window, block = args->block;
    if (query >= args->queries || key >= args->keys ||
        (args->causal && key - args->keys > query - args->queries) ||
        (window && query / window != key / window) ||
        (block && !block_is_kept(args, head, query / block, key / block)))
        return -INFINITY;
    if (!window)
        return 0;
    return element_load(TYPE_OF(args), args->bias,
                        ((index_t)head * window + query % window) * window + key % window);
}

/* With `by_keys`, the tile's rows are keys. */
DEVICE void stage_biases(const struct attention_args *args, struct position at, bool by_keys,
                         struct staging *staging, int thread)
{
    const int head = (int)(at.matrix % args->heads), col = thread % TILE;
    ROLLED
    for (int row = thread / TILE; row < TILE; row += THREADS / TILE)
        staging->tiles.biases[row][col] =
            bias_of(args, head, at.query + (by_keys ? col : row), at.key + (by_keys ? row : col));
}

/* These two turn q . k into scores in base 2. */

DEVICE void apply_biases(struct patch *dots, const struct staging *staging, float scale, int thread)
{
    FOR_PATCH (i, j) {
        float bias = staging->tiles.biases[patch_row(thread, i)][patch_col(thread, j)];
        dots->at[i][j] = bias == -INFINITY ? bias : (dots->at[i][j] * scale + bias) * LOG2_E;
    }
}

DEVICE void apply_scale(struct patch *dots, float scale)
{
    FOR_PATCH (i, j)
        dots->at[i][j] = dots->at[i][j] * scale * LOG2_E;
}

/* Each thread's patch of a b^T, over the whole width of the head. */
DEVICE void multiply_rows(struct staging *staging, struct patch *dots, struct corner a,
                          struct corner b)
{
    struct tile *left = &staging->tiles.factors.left, *right = &staging->tiles.factors.right;
    PRIVATE_STEP(patch_clear(OWN(dots)));
    ROLLED
    for (; a.cols > 0; a = further_right(a, 1), b = further_right(b, 1)) {
        STEP(tile_load(left, a, TERMS_ALONG_ROWS, thread),
             tile_load(right, b, TERMS_ALONG_ROWS, thread), tiles_wait());
        STEP(tile_multiply(OWN(dots), left, right, TERMS_ALONG_ROWS, tile_length(0, a.cols),
                           thread));
    }
}

/* Adds weights * values to each thread's part of the sums. */
DEVICE void add_weighted(struct staging *staging, struct patches *sums, const struct patch *weights,
                         struct corner values)
{
    struct tile *left = &staging->tiles.factors.left, *right = &staging->tiles.factors.right;
    PRIVATE_STEP(tile_put(left, OWN(weights), values.type, thread));
    FOR_SPAN (span) {
        if (span > 0 && span * TILE >= values.cols)
            break;
        STEP(tile_load(right, further_right(values, span), TERMS_DOWN_COLUMNS, thread),
             tiles_wait());
        STEP(tile_multiply(&OWN(sums)->span[span], left, right, TERMS_DOWN_COLUMNS,
                           tile_length(0, values.rows), thread));
    }
}

DEVICE struct position at_first_col(struct position at)
{
    at.col = 0;
    return at;
}

DEVICE void compute_scores(const struct attention_args *args, struct position at, bool by_keys,
                           enum coverage coverage, struct staging *staging, struct patch *scores)
{
    struct corner q = query_corner(args, args->q, at_first_col(at));
    struct corner k = key_corner(args, args->k, at_first_col(at));
    multiply_rows(staging, scores, by_keys ? k : q, by_keys ? q : k);
    if (coverage == ALL) {
        PRIVATE_STEP(apply_scale(OWN(scores), args->scale));
        return;
    }
    STEP(stage_biases(args, at, by_keys, staging, thread));
    STEP(apply_biases(OWN(scores), staging, args->scale, thread));
}

/* The forward pass. */

/* The online softmax of a thread's rows. `sum` is only over its own columns. */
struct softmax {
    float max[PATCH_ROWS], sum[PATCH_ROWS];
};

DEVICE void softmax_start(struct softmax *softmax)
{
    UNROLLED
    for (int i = 0; i < PATCH_ROWS; i++) {
        softmax->max[i] = -INFINITY;
        softmax->sum[i] = 0;
    }
}

DEVICE void share_maxima(const struct patch *scores, struct staging *staging, int thread)
{
    UNROLLED
    for (int i = 0; i < PATCH_ROWS; i++) {
        float max = -INFINITY;
        UNROLLED
        for (int j = 0; j < PATCH_COLS; j++)
            max = fmaxf(max, scores->at[i][j]);
        staging->partial[row_part(thread)][patch_row(thread, i)] = max;
    }
}

/* Turns scores into weights, and rescales what was summed under an older maximum. */
DEVICE void softmax_advance(struct softmax *softmax, const struct staging *staging,
                            struct patch *scores, struct patches *o, int thread)
{
    UNROLLED
    for (int i = 0; i < PATCH_ROWS; i++) {
        float max = softmax->max[i];
        for (int part = 0; part < ROW_PARTS; part++)
            max = fmaxf(max, staging->partial[part][patch_row(thread, i)]);
        float shift = max == -INFINITY ? 0 : max;
        float shrink = exp2f(softmax->max[i] - shift);
        softmax->max[i] = max;
        softmax->sum[i] *= shrink;
        UNROLLED
        for (int j = 0; j < PATCH_COLS; j++) {
            scores->at[i][j] = exp2f(scores->at[i][j] - shift);
            softmax->sum[i] += scores->at[i][j];
            FOR_SPAN (span)
                o->span[span].at[i][j] *= shrink;
        }
    }
}

DEVICE void share_sums(const struct softmax *softmax, struct staging *staging, int thread)
{
    UNROLLED
    for (int i = 0; i < PATCH_ROWS; i++)
        staging->partial[row_part(thread)][patch_row(thread, i)] = softmax->sum[i];
}

/* A query that sees no key gets zeros. */
DEVICE void softmax_finish(const struct attention_args *args, struct position at,
                           const struct softmax *softmax, const struct staging *staging,
                           struct patches *o, int thread)
{
    UNROLLED
    for (int i = 0; i < PATCH_ROWS; i++) {
        int row = patch_row(thread, i);
        float sum = 0;
        for (int part = 0; part < ROW_PARTS; part++)
            sum += staging->partial[part][row];
        float share = sum == 0 ? 0 : 1 / sum;
        UNROLLED
        for (int j = 0; j < PATCH_COLS; j++)
            FOR_SPAN (span)
                o->span[span].at[i][j] *= share;
        if (at.col == 0 && row_part(thread) == 0 && at.query + row < args->queries)
            args->log_sum[at.matrix * args->queries + at.query + row] =
                softmax->max[i] + log2f(sum);
    }
    patches_store(query_corner(args, args->o, at), o, thread);
}

DEVICE void attention_forward_block(const struct attention_args *args, index_t block)
{
    SHARED struct staging staging;
    PER_THREAD(struct patch, scores);
    PER_THREAD(struct patches, o);
    PER_THREAD(struct softmax, softmax);
    struct position at = position_of(args, block, false);
    STEP(patches_clear(OWN(o)), softmax_start(OWN(softmax)));
    for (; at.key < args->keys; at.key += TILE) {
        const enum coverage coverage = tile_coverage(args, at);
        if (coverage == NONE)
            continue;
        compute_scores(args, at, false, coverage, &staging, scores);
        STEP(share_maxima(OWN(scores), &staging, thread));
        PRIVATE_STEP(softmax_advance(OWN(softmax), &staging, OWN(scores), OWN(o), thread));
        add_weighted(&staging, o, scores, key_corner(args, args->v, at));
    }
    STEP(share_sums(OWN(softmax), &staging, thread));
    STEP(softmax_finish(args, at, OWN(softmax), &staging, OWN(o), thread));
}
KERNEL(attention_forward, struct attention_args)

/* The backward pass. */

#define MEAN_PARTS 16 /* threads that share a query's do . o */
#define MEAN_ROWS (THREADS / MEAN_PARTS)

DEVICE float part_of_mean_dp(const struct attention_args *args, index_t block, int thread)
{
    const index_t query = block * MEAN_ROWS + thread / MEAN_PARTS;
    const index_t end = index_min(query + 1, args->matrices * args->queries) * args->width;
    float sum = 0;
    for (index_t at = query * args->width + thread % MEAN_PARTS; at < end; at += MEAN_PARTS)
        sum +=
            element_load(TYPE_OF(args), args->d_o, at) * element_load(TYPE_OF(args), args->o, at);
    return sum;
}

DEVICE void join_mean_dp(const struct attention_args *args, index_t block, const float *parts,
                         int thread)
{
    const index_t query = block * MEAN_ROWS + thread;
    if (thread >= MEAN_ROWS || query >= args->matrices * args->queries)
        return;
    float sum = 0;
    for (int part = 0; part < MEAN_PARTS; part++)
        sum += parts[thread * MEAN_PARTS + part];
    args->mean_dp[query] = sum;
}

DEVICE void attention_means_block(const struct attention_args *args, index_t block)
{
    SHARED float parts[THREADS];
    STEP(parts[thread] = part_of_mean_dp(args, block, thread));
    STEP(join_mean_dp(args, block, parts, thread));
}
KERNEL(attention_means, struct attention_args)

/* Turns scores into P, and dP into scale * dS. */
DEVICE void differentiate(const struct attention_args *args, struct position at, bool by_keys,
                          struct patch *p, struct patch *ds, int thread)
{
    const float *log_sum = args->log_sum + at.matrix * args->queries;
    const float *mean_dp = args->mean_dp + at.matrix * args->queries;
    FOR_PATCH (i, j) {
        int query = at.query + (by_keys ? patch_col(thread, j) : patch_row(thread, i));
        int own = query < args->queries ? query : at.query;
        bool masked = p->at[i][j] == -INFINITY;
        float weight = exp2f(p->at[i][j] - log_sum[own]);
        float gradient = args->scale * weight * (ds->at[i][j] - mean_dp[own]);
        p->at[i][j] = masked ? 0 : weight;
        ds->at[i][j] = masked ? 0 : gradient;
    }
}

/* Returns false if the tile is masked. */
DEVICE bool recompute(const struct attention_args *args, struct position at, bool by_keys,
                      struct staging *staging, struct patch *p, struct patch *ds)
{
    const enum coverage coverage = tile_coverage(args, at);
    if (coverage == NONE)
        return false;
    struct corner d_o = query_corner(args, args->d_o, at_first_col(at));
    struct corner v = key_corner(args, args->v, at_first_col(at));
    compute_scores(args, at, by_keys, coverage, staging, p);
    multiply_rows(staging, ds, by_keys ? v : d_o, by_keys ? d_o : v);
    PRIVATE_STEP(differentiate(args, at, by_keys, OWN(p), OWN(ds), thread));
    return true;
}

DEVICE void sum_dq(const struct attention_args *args, struct position at, struct staging *staging)
{
    PER_THREAD(struct patch, p);
    PER_THREAD(struct patch, ds);
    PER_THREAD(struct patches, dq);
    PRIVATE_STEP(patches_clear(OWN(dq)));
    for (; at.key < args->keys; at.key += TILE)
        if (recompute(args, at, false, staging, p, ds))
            add_weighted(staging, dq, ds, key_corner(args, args->k, at));
    PRIVATE_STEP(patches_store(query_corner(args, args->dq, at), OWN(dq), thread));
}

DEVICE void sum_dk_and_dv(const struct attention_args *args, struct position at,
                          struct staging *staging)
{
    PER_THREAD(struct patch, p);
    PER_THREAD(struct patch, ds);
    PER_THREAD(struct patches, dk);
    PER_THREAD(struct patches, dv);
    PRIVATE_STEP(patches_clear(OWN(dk)), patches_clear(OWN(dv)));
    for (; at.query < args->queries; at.query += TILE) {
        if (!recompute(args, at, true, staging, p, ds))
            continue;
        add_weighted(staging, dv, p, query_corner(args, args->d_o, at));
        add_weighted(staging, dk, ds, query_corner(args, args->q, at));
    }
    PRIVATE_STEP(patches_store(key_corner(args, args->dk, at), OWN(dk), thread),
                 patches_store(key_corner(args, args->dv, at), OWN(dv), thread));
}

/* The blocks of the keys come first, and then those of the queries. */
DEVICE void attention_backward_block(const struct attention_args *args, index_t block)
{
    SHARED struct staging staging;
    const index_t of_keys = blocks_for(args, args->keys);
    if (block < of_keys)
        sum_dk_and_dv(args, position_of(args, block, true), &staging);
    else
        sum_dq(args, position_of(args, block - of_keys, false), &staging);
}
KERNEL(attention_backward, struct attention_args)
