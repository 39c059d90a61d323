#include "coordinator/analysis/timing_compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "schema/timing/series.h"

#define NOISE_RUNS 60 /* the newest so many show a case's noise on a card */

struct judge {
    struct source *source;
    GHashTable *shared_runs; /* that both sides select, from the first to the last */
    int64_t first_shared, last_shared;
    GHashTable *noises; /* by case, run and card, since every stack asks for the same */
    int64_t comparisons;
};

static bool is_timed(const struct match *match)
{
    return match->before && match->after && match->before->time_us > 0 && match->after->time_us > 0;
}

static struct ratio_rules rules_for(const struct judge *judge, const struct match *match)
{
    return (struct ratio_rules){match->after->env->environment.device.backend, judge->comparisons};
}

static int find_shared_runs(struct judge *judge, const struct contrast *contrast,
                            struct arena *arena, struct error *err)
{
    struct side_runs before, after;
    if (side_find_runs(judge->source, &contrast->before, arena, &before, err) < 0 ||
        side_find_runs(judge->source, &contrast->after, arena, &after, err) < 0)
        return -1;
    g_autoptr(GHashTable) earlier = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < before.n_items; i++)
        g_hash_table_add(earlier, &before.items[i].id);
    for (size_t i = 0; i < after.n_items; i++) {
        struct side_run *run = &after.items[i];
        if (!g_hash_table_contains(earlier, &run->id))
            continue;
        g_hash_table_add(judge->shared_runs, &run->id);
        judge->first_shared = MIN(judge->first_shared, run->id);
        judge->last_shared = MAX(judge->last_shared, run->id);
    }
    return 0;
}

/* Looks for the newest run, of those that both sides select, in which the match's environments and
 * code took turns. The + keeps SQLite from searching the whole range of runs for each `b`. */
static int judge_paired(const struct judge *judge, struct match *match, struct error *err)
{
    static const char sql[] =
        "SELECT a.run, a.timing AS earlier, b.timing AS later, a.time_us AS before_us,"
        "  b.time_us AS after_us "
        "FROM result AS a CROSS JOIN result AS b ON b.test_case = a.test_case AND b.run = +a.run "
        "WHERE a.test_case = ?1 AND a.run BETWEEN ?2 AND ?3 AND a.id <> b.id"
        "  AND a.time_us IS NOT NULL AND b.time_us IS NOT NULL AND NOT a.disturbed"
        "  AND (a.environment, a.code_hash) IS (SELECT environment, code_hash FROM result WHERE id "
        "= ?4)"
        "  AND (b.environment, b.code_hash) IS (SELECT environment, code_hash FROM result WHERE id "
        "= ?5)"
        "  AND json_extract(a.timing, '$.turns') = json_extract(b.timing, '$.turns') "
        "ORDER BY a.run DESC LIMIT " G_STRINGIFY(NOISE_RUNS);
    if (judge->last_shared == 0 ||
        (match->before->env == match->after->env && match->before->run != match->after->run))
        return 0;
    SCOPED(query_close)
    struct query *rows = QUERY(judge->source, sql, INT_CELL(match->after->case_id),
                               INT_CELL(judge->first_shared), INT_CELL(judge->last_shared),
                               INT_CELL(match->before->id), INT_CELL(match->after->id));
    while (!match->is_paired && query_next(rows)) {
        if (!g_hash_table_contains(judge->shared_runs, &(int64_t){query_int(rows, "run")}))
            continue;
        SCOPED(arena_free) struct arena *arena = arena_new();
        struct timing before, after;
        if (record_from_json(&timing_type, query_text(rows, "earlier"), arena, &before, err) < 0 ||
            record_from_json(&timing_type, query_text(rows, "later"), arena, &after, err) < 0)
            return -1;
        match->ratio = ratio_paired(&before, &after, rules_for(judge, match));
        match->before_us = query_real(rows, "before_us");
        match->after_us = query_real(rows, "after_us");
        match->is_paired = true;
    }
    return query_check(rows, err);
}

/* A run's best time in one environment, with one build of any user's code. */
struct past_time {
    int64_t run, environment, code;
    double time_us;
};

static bool share_series(const struct past_time *a, const struct past_time *b)
{
    return a->environment == b->environment && a->code == b->code;
}

/* Newest first. Returns how many there are. */
static int read_past_times(struct source *source, const struct outcome *outcome,
                           struct past_time times[NOISE_RUNS], struct error *err)
{
    static const char sql[] =
        "SELECT run, environment, code_hash, time_us FROM result"
        "  CROSS JOIN environment AS e ON e.id = environment "
        "WHERE test_case = ?1 AND time_us IS NOT NULL AND NOT disturbed AND run <> ?2"
        "  AND device_uuid = ?3 "
        "ORDER BY run DESC, environment DESC, code_hash DESC LIMIT " G_STRINGIFY(NOISE_RUNS);
    SCOPED(query_close)
    struct query *rows = QUERY(source, sql, INT_CELL(outcome->case_id), INT_CELL(outcome->run),
                               TEXT_CELL(outcome->env->environment.device.uuid));
    int count = 0;
    while (count < NOISE_RUNS && query_next(rows)) {
        struct past_time time = {query_int(rows, "run"), query_int(rows, "environment"),
                                 query_int(rows, "code_hash"), query_real(rows, "time_us")};
        if (count > 0 && times[count - 1].run == time.run && share_series(&times[count - 1], &time))
            times[count - 1].time_us = MIN(times[count - 1].time_us, time.time_us);
        else
            times[count++] = time;
    }
    return query_check(rows, err) < 0 ? -1 : count;
}

/* The result under judgement is no part of its own yardstick. Cards differ by more than runs on one
 * card do, so no history speaks for two. */
static int find_noise(const struct judge *judge, const struct match *match, struct noise *noise,
                      struct error *err)
{
    const struct device *device = &match->after->env->environment.device;
    if (strcmp(device->uuid, match->before->env->environment.device.uuid) != 0) {
        *noise = noise_from_steps((double[1]){0}, 0, device->backend);
        return 0;
    }
    g_autofree char *key = g_strdup_printf("%" PRId64 " %" PRId64 " %s", match->after->case_id,
                                           match->after->run, device->uuid);
    const struct noise *known = g_hash_table_lookup(judge->noises, key);
    if (known) {
        *noise = *known;
        return 0;
    }
    struct past_time times[NOISE_RUNS];
    int count = read_past_times(judge->source, match->after, times, err);
    double steps[NOISE_RUNS];
    size_t n_steps = 0;
    for (int later = 0; later < count; later++) {
        int earlier = later + 1;
        while (earlier < count && !share_series(&times[later], &times[earlier]))
            earlier++;
        if (earlier < count && times[earlier].time_us > 0)
            steps[n_steps++] = log(times[later].time_us / times[earlier].time_us);
    }
    *noise = noise_from_steps(steps, n_steps, device->backend);
    g_hash_table_insert(judge->noises, g_steal_pointer(&key), g_memdup2(noise, sizeof *noise));
    return count < 0 ? -1 : 0;
}

static int judge_unpaired(const struct judge *judge, struct match *match, struct error *err)
{
    struct noise noise;
    if (find_noise(judge, match, &noise, err) < 0)
        return -1;
    match->before_us = match->before->time_us;
    match->after_us = match->after->time_us;
    match->ratio =
        ratio_unpaired(log(match->before_us), log(match->after_us), noise, rules_for(judge, match));
    match->is_disturbed = match->before->disturbed || match->after->disturbed;
    if (match->is_disturbed)
        match->ratio.speed = SPEED_UNDECIDED;
    return 0;
}

static void apply_verdict(struct match *match)
{
    static const enum change changes[SPEEDS] = {[SPEED_UNDECIDED] = CHANGE_UNDECIDED,
                                                [SPEED_SLOWER] = CHANGE_SLOWER,
                                                [SPEED_FASTER] = CHANGE_FASTER};
    if (match->change != CHANGE_DRIFT && match->ratio.speed != SPEED_SAME)
        match->change = changes[match->ratio.speed];
}

static void count_verdict(struct contrast *contrast, const struct match *match)
{
    contrast->speeds[match->ratio.speed]++;
    contrast->disturbed += match->is_disturbed;
    if (match->ratio.speed == SPEED_SAME)
        contrast->resolution = MAX(contrast->resolution, ratio_resolution(match->ratio));
}

int contrast_judge_times(struct source *source, struct arena *arena, struct contrast *contrast,
                         struct error *err)
{
    g_autoptr(GHashTable) shared_runs = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) noises = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct judge judge = {source, shared_runs, .first_shared = INT64_MAX, .noises = noises};
    for (size_t i = 0; i < contrast->n_matches; i++)
        judge.comparisons += is_timed(&contrast->matches[i]);
    if (judge.comparisons == 0)
        return 0;
    if (find_shared_runs(&judge, contrast, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < contrast->n_matches; i++) {
        struct match *match = &contrast->matches[i];
        if (!is_timed(match))
            continue;
        if (judge_paired(&judge, match, err) < 0 ||
            (!match->is_paired && judge_unpaired(&judge, match, err) < 0))
            return -1;
        apply_verdict(match);
        count_verdict(contrast, match);
    }
    return 0;
}
