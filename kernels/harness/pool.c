#include "kernels/harness/pool.h"

#include "kernels/portable/random.h"

#define PIECE_ALIGNMENT 256
#define LEAST_CHUNK_BYTES ((size_t)64 << 20)

#define GAPS 8
#define GAP_STEP_BYTES 4096
#define GAPPED_PIECE_BYTES (16 << 10) /* the least */
/* The first gap moves all the pieces over many times their size, and the others move them apart. */
#define KEPT_BYTES_OVER_FIRST_GAP 8
#define KEPT_BYTES_OVER_GAP 256
#define KEPT_BYTES_OVER_PIECES 16

struct chunk {
    char *memory;
    size_t size, used;
};

struct pool {
    struct engine *engine;
    GArray *chunks;
    uint64_t seed;
    int gaps_left;
};

struct pool *pool_new(struct engine *engine)
{
    struct pool *pool = g_new(struct pool, 1);
    *pool =
        (struct pool){.engine = engine, .chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk))};
    return pool;
}

/* Gives idle chunks back to the device, but for the first `kept_bytes` of them. */
static void release_idle(struct pool *pool, size_t kept_bytes)
{
    for (guint i = 0; i < pool->chunks->len;) {
        struct chunk chunk = g_array_index(pool->chunks, struct chunk, i);
        if (chunk.used == 0 && chunk.size > kept_bytes) {
            pool->engine->functions->release(pool->engine, chunk.memory, chunk.size);
            g_array_remove_index(pool->chunks, i);
        } else {
            kept_bytes -= MIN(chunk.size, kept_bytes);
            i++;
        }
    }
}

static struct chunk *add_chunk(struct pool *pool, size_t bytes)
{
    struct engine *engine = pool->engine;
    struct chunk chunk = {.size = MAX(bytes, LEAST_CHUNK_BYTES)};
    chunk.memory = engine->functions->allocate(engine, chunk.size);
    if (!chunk.memory) {
        release_idle(pool, 0);
        chunk.size = bytes;
        chunk.memory = engine->functions->allocate(engine, chunk.size);
    }
    if (!chunk.memory)
        return NULL;
    g_array_append_val(pool->chunks, chunk);
    return &g_array_index(pool->chunks, struct chunk, pool->chunks->len - 1);
}

/* The chunk with the least room that is enough, so that large chunks stay free for large pieces. */
static struct chunk *best_fit(struct pool *pool, size_t bytes)
{
    struct chunk *best = NULL;
    for (guint i = 0; i < pool->chunks->len; i++) {
        struct chunk *chunk = &g_array_index(pool->chunks, struct chunk, i);
        size_t room = chunk->size - chunk->used;
        if (room >= bytes && (!best || room < best->size - best->used))
            best = chunk;
    }
    return best;
}

static struct chunk *largest_fit(struct pool *pool, size_t bytes)
{
    struct chunk *largest = NULL;
    for (guint i = 0; i < pool->chunks->len; i++) {
        struct chunk *chunk = &g_array_index(pool->chunks, struct chunk, i);
        if (chunk->size - chunk->used >= bytes && (!largest || chunk->size > largest->size))
            largest = chunk;
    }
    return largest;
}

/* Returns a chunk in which the piece comes after a gap, or NULL if there is no room for that. The
 * chunk is chosen for the largest gap, so that the same chunks serve every seed. */
static struct chunk *leave_gap(struct pool *pool, size_t bytes)
{
    size_t kept = pool->engine->kept_bytes;
    bool is_first = pool->gaps_left == GAPS;
    size_t most = kept / (is_first ? KEPT_BYTES_OVER_FIRST_GAP : KEPT_BYTES_OVER_GAP);
    /* Most cases ask for the same room, so that they share one chunk. */
    size_t room = most + (is_first ? MAX(bytes, kept / KEPT_BYTES_OVER_PIECES) : bytes);
    struct chunk *chunk = largest_fit(pool, room);
    if (!chunk)
        chunk = add_chunk(pool, room);
    uint64_t steps = random_bits(pool->seed, pool->gaps_left--) % (most / GAP_STEP_BYTES + 1);
    if (chunk)
        chunk->used += steps * GAP_STEP_BYTES;
    return chunk;
}

void pool_scatter(struct pool *pool, uint64_t seed)
{
    pool->seed = seed;
    pool->gaps_left = GAPS;
}

void *pool_take(struct pool *pool, size_t bytes)
{
    bytes = (MAX(bytes, 1) + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    bool is_gapped = pool->gaps_left > 0 && bytes >= GAPPED_PIECE_BYTES;
    struct chunk *chunk = is_gapped ? leave_gap(pool, bytes) : NULL;
    if (!chunk)
        chunk = best_fit(pool, bytes);
    if (!chunk)
        chunk = add_chunk(pool, bytes);
    if (!chunk)
        return NULL;
    chunk->used += bytes;
    return chunk->memory + chunk->used - bytes;
}

static int used_first(const void *a, const void *b)
{
    return (((const struct chunk *)b)->used > 0) - (((const struct chunk *)a)->used > 0);
}

/* Chunks that were just used are kept first, since the next cases are likely to be alike. */
static void empty_chunks(struct pool *pool, size_t kept_bytes)
{
    g_array_sort(pool->chunks, used_first);
    for (guint i = 0; i < pool->chunks->len; i++)
        g_array_index(pool->chunks, struct chunk, i).used = 0;
    release_idle(pool, kept_bytes);
}

void pool_reset(struct pool *pool)
{
    pool->gaps_left = 0;
    empty_chunks(pool, pool->engine->kept_bytes);
}

void pool_free(struct pool *pool)
{
    empty_chunks(pool, 0);
    g_array_unref(pool->chunks);
    g_free(pool);
}
