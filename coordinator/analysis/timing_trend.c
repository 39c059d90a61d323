#include "coordinator/analysis/timing_trend.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SERIES_RUNS 100 /* the newest */
#define SHOWN_HASH_DIGITS 12

/* A run's first time in a series. */
struct reading {
    int64_t result, run, finished_ms;
    double time_us;
};

struct series {
    const char *case_key;
    enum backend backend;
    struct reading *readings; /* oldest first */
    size_t n_readings;
};

struct finder {
    struct source *source;
    struct environments *environments;
    struct arena *arena;
    struct trends *trends;
    struct series *series;
    size_t n_series;
};

/* One case's readings on one card, with one stack's name and one set of variables. */
struct track {
    const struct env_record *env;
    GArray *readings;
};

static void track_free(void *item)
{
    struct track *track = item;
    g_array_unref(track->readings);
    g_free(track);
}

static bool share_series(const struct env_record *a, const struct env_record *b)
{
    return a == b || (g_strcmp0(a->environment.device.uuid, b->environment.device.uuid) == 0 &&
                      g_strcmp0(a->environment.stack, b->environment.stack) == 0 &&
                      strcmp(a->variables, b->variables) == 0);
}

static struct track *find_track(GPtrArray *tracks, const struct env_record *env)
{
    for (guint i = 0; i < tracks->len; i++) {
        struct track *track = tracks->pdata[i];
        if (share_series(track->env, env))
            return track;
    }
    struct track *track = g_new(struct track, 1);
    *track = (struct track){env, g_array_new(FALSE, FALSE, sizeof(struct reading))};
    g_ptr_array_add(tracks, track);
    return track;
}

static int compare_readings(const void *left, const void *right)
{
    const struct reading *a = left, *b = right;
    if (a->finished_ms != b->finished_ms)
        return a->finished_ms < b->finished_ms ? -1 : 1;
    return (a->run > b->run) - (a->run < b->run);
}

static void add_series(struct finder *finder, const char *case_key, const struct track *track)
{
    GArray *readings = track->readings;
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    guint kept = 0;
    for (guint i = 0; i < readings->len; i++) {
        struct reading reading = g_array_index(readings, struct reading, i);
        if (g_hash_table_add(runs, GSIZE_TO_POINTER(reading.run)))
            g_array_index(readings, struct reading, kept++) = reading;
    }
    if (kept < 2 * LEAST_LEVEL_RUNS) {
        finder->trends->too_short++;
        return;
    }
    g_array_sort(g_array_set_size(readings, kept), compare_readings);
    size_t count = MIN(kept, SERIES_RUNS);
    const struct reading *newest = &g_array_index(readings, struct reading, kept - count);
    struct series series = {case_key, track->env->environment.device.backend,
                            arena_copy(finder->arena, newest, count, sizeof *newest), count};
    ARENA_APPEND(finder->arena, finder, series, series);
}

/* All that it asks for is in the index of timed results. */
static int read_case(struct finder *finder, int64_t case_id, const char *case_key,
                     struct error *err)
{
    static const char sql[] = "SELECT id, run, finished_ms, time_us, environment FROM result "
                              "WHERE test_case = ?1 AND time_us > 0 AND NOT disturbed"
                              "  AND (SELECT kind FROM run WHERE id = result.run) = 'submitted'";
    g_autoptr(GPtrArray) tracks = g_ptr_array_new_with_free_func(track_free);
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(finder->source, "id", sql, INT_CELL(case_id));
    while (query_next(rows)) {
        struct reading reading = {query_int(rows, "id"), query_int(rows, "run"),
                                  query_int(rows, "finished_ms"), query_real(rows, "time_us")};
        const struct env_record *env =
            environments_get(finder->environments, query_int(rows, "environment"), err);
        if (!env)
            return -1;
        g_array_append_val(find_track(tracks, env)->readings, reading);
    }
    for (guint i = 0; i < tracks->len; i++)
        add_series(finder, case_key, tracks->pdata[i]);
    return query_check(rows, err);
}

static int list_series(struct finder *finder, const char *pattern, struct error *err)
{
    static const char sql[] =
        "SELECT id, key FROM test_case AS c WHERE key GLOB ?1"
        "  AND EXISTS (SELECT 1 FROM result WHERE test_case = c.id AND time_us IS NOT NULL)";
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(finder->source, "id", sql, TEXT_CELL(pattern));
    while (query_next(rows))
        if (read_case(finder, query_int(rows, "id"), query_keep(rows, "key", finder->arena), err) <
            0)
            return -1;
    return query_check(rows, err);
}

static void add_cause(GString *text, const char *name, const char *before, const char *after)
{
    g_string_append_printf(text, "%s%s %s -> %s", text->len ? ", " : "", name, before, after);
}

static const char *describe_causes(const struct trend *trend, struct arena *arena)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const struct env_record *after = trend->after.env;
    bool previous_differs = false;
    for (size_t i = 0; i < after->n_factors; i++) {
        const struct factor *factor = &after->factors[i];
        const char *old = env_factor(trend->before.env, factor->name);
        bool differs = strcmp(old, factor->value) != 0;
        if (differs && !(factor->kind == FACTOR_BUILD && previous_differs))
            add_cause(text, factor->name, old, factor->value);
        previous_differs = differs;
    }
    const char *old_code = trend->before.code_hash, *new_code = trend->after.code_hash;
    if (strcmp(old_code, new_code) != 0)
        add_cause(text, "code", arena_printf(arena, "%.*s", SHOWN_HASH_DIGITS, old_code),
                  arena_printf(arena, "%.*s", SHOWN_HASH_DIGITS, new_code));
    return arena_text(arena, text->str);
}

static int read_point(const struct finder *finder, struct reading reading,
                      struct trend_point *point, struct error *err)
{
    SCOPED(query_close)
    struct query *row = QUERY(
        finder->source, "SELECT finished_at, code_hash, environment FROM results WHERE id = ?1",
        INT_CELL(reading.result));
    if (query_expect(row, err, "result r%" PRId64 " was just removed", reading.result) < 0)
        return -1;
    *point = (struct trend_point){
        reading.result, reading.run, query_keep(row, "finished_at", finder->arena),
        query_keep(row, "code_hash", finder->arena),
        environments_get(finder->environments, query_int(row, "environment"), err)};
    return point->env ? 0 : -1;
}

static int search_series(struct finder *finder, const struct series *series, struct error *err)
{
    double values[SERIES_RUNS];
    for (size_t i = 0; i < series->n_readings; i++)
        values[i] = log(series->readings[i].time_us);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change_point));
    struct ratio_rules rules = {series->backend, (int64_t)finder->n_series};
    find_change_points(values, series->n_readings, rules, changes);
    for (guint i = 0; i < changes->len; i++) {
        struct trend trend = {.case_key = series->case_key,
                              .change = g_array_index(changes, struct change_point, i)};
        if (read_point(finder, series->readings[trend.change.at - 1], &trend.before, err) < 0 ||
            read_point(finder, series->readings[trend.change.at], &trend.after, err) < 0)
            return -1;
        trend.causes = describe_causes(&trend, finder->arena);
        ARENA_APPEND(finder->arena, finder->trends, items, trend);
    }
    return 0;
}

int trends_find(struct source *source, const char *pattern, struct arena *arena,
                struct trends *trends, struct error *err)
{
    *trends = (struct trends){0};
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    struct finder finder = {source, environments, arena, trends, NULL, 0};
    if (list_series(&finder, pattern, err) < 0)
        return -1;
    trends->searched = (int64_t)finder.n_series;
    for (size_t i = 0; i < finder.n_series; i++)
        if (search_series(&finder, &finder.series[i], err) < 0)
            return -1;
    return 0;
}
