#include "coordinator/analysis/timing_trend.h"

#include <math.h>
#include <string.h>

#define SERIES_RUNS 100 /* the newest */
#define SHOWN_HASH_DIGITS 12

struct series {
    int64_t case_id;
    const char *case_key, *card, *stack, *variables;
};

struct finder {
    struct source *source;
    struct environments *environments;
    struct arena *arena;
    struct trends *trends;
    struct series *series;
    size_t n_series;
};

static int list_series(struct finder *finder, const char *pattern, struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(
        finder->source, "first",
        "SELECT min(r.id) AS first, c.id AS case_id, key AS case_key, device_uuid, stack,"
        "  variables AS env, count(DISTINCT run) AS length FROM test_case AS c"
        "  CROSS JOIN result AS r ON test_case = c.id"
        "  CROSS JOIN environment AS e ON e.id = environment "
        "WHERE time_us IS NOT NULL AND NOT disturbed AND key GLOB ?1"
        "  AND +run IN (SELECT id FROM run WHERE kind = 'submitted') "
        "GROUP BY c.id, device_uuid, stack, variables",
        TEXT_CELL(pattern));
    struct arena *arena = finder->arena;
    while (query_next(rows)) {
        if (query_int(rows, "length") < 2 * (int64_t)LEAST_LEVEL_RUNS) {
            finder->trends->too_short++;
            continue;
        }
        struct series series = {query_int(rows, "case_id"), query_keep(rows, "case_key", arena),
                                query_keep(rows, "device_uuid", arena),
                                query_keep(rows, "stack", arena), query_keep(rows, "env", arena)};
        ARENA_APPEND(arena, finder, series, series);
    }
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

/* Returns how many points it read, oldest first. */
static int read_series(const struct finder *finder, const struct series *series,
                       struct trend_point *points, double *values, struct arena *arena,
                       struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY(
        finder->source,
        "SELECT r.id, r.run, finished_at, code_hash, environment, time_us FROM ("
        "  SELECT min(r.id) AS id, finished_ms FROM result AS r"
        "  WHERE test_case = ?1 AND time_us > 0 AND NOT disturbed AND +environment IN ("
        "    SELECT id FROM environment WHERE device_uuid = ?2 AND stack = ?3 AND variables = ?4)"
        "    AND (SELECT kind FROM run WHERE id = r.run) = 'submitted'"
        "  GROUP BY run ORDER BY finished_ms DESC, run DESC LIMIT ?5"
        ") AS newest CROSS JOIN results AS r ON r.id = newest.id ORDER BY finished_ms, r.run",
        INT_CELL(series->case_id), TEXT_CELL(series->card), TEXT_CELL(series->stack),
        TEXT_CELL(series->variables), INT_CELL(SERIES_RUNS));
    int count = 0;
    for (; count < SERIES_RUNS && query_next(rows); count++) {
        values[count] = log(query_real(rows, "time_us"));
        points[count] = (struct trend_point){
            query_int(rows, "id"), query_int(rows, "run"), query_keep(rows, "finished_at", arena),
            query_keep(rows, "code_hash", arena),
            environments_get(finder->environments, query_int(rows, "environment"), err)};
        if (!points[count].env)
            return -1;
    }
    return query_check(rows, err) < 0 ? -1 : count;
}

static int search_series(struct finder *finder, const struct series *series, struct error *err)
{
    struct trend_point points[SERIES_RUNS];
    double values[SERIES_RUNS];
    int count = read_series(finder, series, points, values, finder->arena, err);
    if (count <= 0)
        return count;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change_point));
    struct ratio_rules rules = {points[0].env->environment.device.backend,
                                (int64_t)finder->n_series};
    find_change_points(values, (size_t)count, rules, changes);
    for (guint i = 0; i < changes->len; i++) {
        struct change_point change = g_array_index(changes, struct change_point, i);
        struct trend trend = {series->case_key, change, points[change.at - 1], points[change.at],
                              NULL};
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
