#include "coordinator/analysis/blame.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/analysis/blame_kinds.h"
#include "coordinator/analysis/compare_baseline.h"
#include "coordinator/report/groups.h"
#include "coordinator/report/reason.h"

#define STRETCHES_IN_A_QUERY 4
#define LONGEST_STRETCH 16
#define CASES_IN_A_QUERY (STRETCHES_IN_A_QUERY * LONGEST_STRETCH)
#define LEAST_STRETCHES 8 /* within the limit on results */
/* Passes that an intermittent fault would give more often than this are not evidence. */
#define MOST_LUCK 0.01
/* ?1 is the run to blame, or 0. */
#define IS_BLAMED_SQL "iif(?1, run = ?1, run IN (SELECT id FROM run WHERE kind = 'submitted'))"

const char *const finding_names[FINDINGS] = {"explained", "confounded", "unexplained",
                                             "never_passed"};

/* One case's results with one status in one environment. */
struct sighting {
    const struct env_record *env;
    enum status status;
    const char *way; /* interned, and equal for failures that are alike */
    int64_t count, flaky, first_id, last_id;
    int64_t blamed, blamed_id; /* how many are among the failures to blame, and the last of them */
    int64_t blamed_new;
};

struct case_history {
    int64_t id;
    const char *key;
    struct sighting *sightings;
    size_t n_sightings;
};

struct inquiry {
    struct source *source;
    int64_t run;
    int64_t results_left;
    struct arena *arena;
    struct blame *blame;
    struct environments *environments;
    GHashTable *by_evidence, *by_cause; /* groups */
    GHashTable *weighed;                /* cases */
    GHashTable *old;                    /* failures of the run that are not yet stored as old */
};

static const struct sighting *passes_in(const struct case_history *history,
                                        const struct env_record *env)
{
    for (size_t i = 0; i < history->n_sightings; i++)
        if (history->sightings[i].env == env && history->sightings[i].status == STATUS_PASS)
            return &history->sightings[i];
    return NULL;
}

static bool fails_in(const struct case_history *history, const struct env_record *env)
{
    for (size_t i = 0; i < history->n_sightings; i++)
        if (history->sightings[i].env == env && history->sightings[i].status != STATUS_PASS)
            return true;
    return false;
}

/* Where a fault has set in for good, as in a card that broke, earlier passes are not tries. */
static int64_t count_tries(const struct case_history *history, const struct sighting *failing)
{
    const struct sighting *passing = passes_in(history, failing->env);
    bool has_set_in = !passing || (failing->count > 1 && passing->last_id < failing->first_id);
    return failing->count + failing->flaky + (has_set_in ? 0 : passing->count);
}

/* Passes on the other back end are left out: there every factor differs. */
static void weigh_case(const struct case_history *history, const struct sighting *like,
                       struct blamed *found, struct arena *arena)
{
    int64_t failures = 0, tries = 0;
    for (size_t i = 0; i < history->n_sightings; i++) {
        const struct sighting *sighting = &history->sightings[i];
        if (sighting->way != like->way)
            continue;
        ARENA_APPEND(arena, &found->evidence.failing, items, sighting->env);
        failures += sighting->count;
        tries += count_tries(history, sighting);
        found->failures += sighting->blamed;
        found->new_failures += sighting->blamed_new;
        found->result = MAX(found->result, sighting->blamed_id);
    }
    found->is_intermittent = tries > failures;
    double passing_share = 1 - (double)failures / (double)tries;
    for (size_t i = 0; i < history->n_sightings; i++) {
        const struct sighting *sighting = &history->sightings[i];
        const struct env_record *env = sighting->env;
        if (env->environment.device.backend == like->env->environment.device.backend &&
            !fails_in(history, env) && pow(passing_share, (double)sighting->count) <= MOST_LUCK)
            ARENA_APPEND(arena, &found->evidence.passing, items, env);
    }
}

static size_t breadth(const struct evidence *evidence)
{
    return evidence->failing.n_items + evidence->passing.n_items;
}

static void append_ids(GString *key, const struct env_list *records)
{
    for (size_t i = 0; i < records->n_items; i++)
        g_string_append_printf(key, " %" PRId64, records->items[i]->id);
    g_string_append_c(key, '\n');
}

static enum blame_finding finding_of(const struct blamed *found)
{
    if (found->evidence.passing.n_items == 0)
        return FINDING_NEVER_PASSED;
    if (found->causes.n_items == 0)
        return FINDING_UNEXPLAINED;
    return found->causes.n_items == 1 ? FINDING_EXPLAINED : FINDING_CONFOUNDED;
}

/* Finds the case's causes, and returns the group that has them, which may be new and empty. */
static struct blamed *group_by_cause(struct inquiry *inquiry, struct blamed *found, const char *way)
{
    found->causes = causes_find(&found->evidence, inquiry->arena);
    found->finding = finding_of(found);
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%s %s %d", found->evidence.op, way, found->finding);
    for (size_t i = 0; i < found->causes.n_items; i++)
        cause_describe(&found->causes.items[i], false, g_string_append_c(key, '\n'));
    struct blamed *group = g_hash_table_lookup(inquiry->by_cause, key->str);
    if (!group) {
        group = ARENA_NEW(inquiry->arena, struct blamed, 1);
        g_hash_table_insert(inquiry->by_cause, arena_text(inquiry->arena, key->str), group);
        ARENA_APPEND(inquiry->arena, inquiry->blame, groups, group);
    }
    return group;
}

static void blame_case(struct inquiry *inquiry, const struct case_history *history,
                       const struct sighting *like)
{
    struct arena *arena = inquiry->arena;
    struct blamed found = {.status = like->status};
    found.evidence.op = arena_textn(arena, history->key, strcspn(history->key, " "));
    weigh_case(history, like, &found, arena);
    if (found.failures == 0)
        return;

    /* Most cases have the very evidence of an earlier one, whose causes are then theirs. */
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%s %s", found.evidence.op, like->way);
    append_ids(key, &found.evidence.failing);
    append_ids(key, &found.evidence.passing);
    struct blamed *group = g_hash_table_lookup(inquiry->by_evidence, key->str);
    if (!group) {
        group = group_by_cause(inquiry, &found, like->way);
        g_hash_table_insert(inquiry->by_evidence, arena_text(arena, key->str), group);
    }
    found.cases = ++group->cases;
    found.failures = group->failures += found.failures;
    found.new_failures = group->new_failures += found.new_failures;
    found.is_intermittent = group->is_intermittent |= found.is_intermittent;
    if (breadth(&found.evidence) > breadth(&group->evidence))
        *group = found;
}

static void blame_each_way(struct inquiry *inquiry, const struct case_history *history)
{
    for (size_t i = 0; i < history->n_sightings; i++) {
        const struct sighting *sighting = &history->sightings[i];
        bool is_first = sighting->status != STATUS_PASS;
        for (size_t j = 0; j < i && is_first; j++)
            is_first = history->sightings[j].way != sighting->way;
        if (is_first)
            blame_case(inquiry, history, sighting);
    }
}

static int add_sighting(struct inquiry *inquiry, struct case_history *history, struct query *row,
                        struct arena *scratch, struct error *err)
{
    struct sighting sighting = {
        .env = environments_get(inquiry->environments, query_int(row, "environment"), err),
        .status = status_from_name(query_text(row, "status")),
        .count = query_int(row, "count"),
        .flaky = query_int(row, "flaky"),
        .first_id = query_int(row, "first_id"),
        .last_id = query_int(row, "last_id"),
        .blamed = query_int(row, "blamed"),
        .blamed_id = query_int(row, "blamed_id"),
        .blamed_new = query_int(row, "blamed_new"),
    };
    if (!sighting.env)
        return -1;
    if (g_hash_table_contains(inquiry->old, GSIZE_TO_POINTER(sighting.blamed_id)))
        sighting.blamed_new = 0;
    g_autoptr(GString) way = g_string_new(status_names[sighting.status]);
    g_string_append(way, backend_names[sighting.env->environment.device.backend]);
    reason_blank_numbers(query_text(row, "reason"), way);
    sighting.way = g_intern_string(way->str);
    inquiry->results_left -= sighting.count;
    ARENA_APPEND(scratch, history, sightings, sighting);
    return 0;
}

static int blame_cases(struct inquiry *inquiry, const int64_t *ids, size_t count, struct error *err)
{
    static const char sql[] =
        "SELECT test_case AS case_id, (SELECT key FROM test_case WHERE id = test_case) AS case_key,"
        "  environment, status, count(*) AS count, sum(flaky) AS flaky, min(id) AS first_id,"
        "  max(id) AS last_id, sum(" IS_BLAMED_SQL ") AS blamed,"
        "  max(id * " IS_BLAMED_SQL ") AS blamed_id, sum(iif(status <> 'pass' AND " IS_BLAMED_SQL
        ","
        "    NOT known AND id NOT IN old_failure, 0)) AS blamed_new, min(reason) AS reason "
        /* By id, so that each page of the file is read once. */
        "FROM result AS r WHERE id IN (SELECT id FROM result"
        "  WHERE test_case IN (SELECT value FROM json_each(?2)))"
        /* Of a user's code, only the build that failed last says anything about where it fails. */
        "  AND (code_hash IS NULL OR code_hash = (SELECT code_hash FROM result"
        "    WHERE test_case = r.test_case AND status IN ('fail', 'crash', 'timeout')"
        "    AND " IS_BLAMED_SQL " ORDER BY id DESC LIMIT 1))"
        "  AND +status <> 'error' AND +status <> 'unsupported'"
        "  AND +run NOT IN (SELECT id FROM run WHERE kind = 'shrink' AND id <> ?1) "
        "GROUP BY test_case, environment, status ORDER BY test_case, environment, status";
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(inquiry->weighed, GSIZE_TO_POINTER(ids[i]));
    SCOPED(arena_free) struct arena *scratch = arena_new();
    g_autofree char *list = ids_json(ids, count);
    SCOPED(query_close)
    struct query *rows = QUERY(inquiry->source, sql, INT_CELL(inquiry->run), TEXT_CELL(list));
    struct case_history history = {.key = ""};
    while (query_next(rows)) {
        if (query_int(rows, "case_id") != history.id) {
            blame_each_way(inquiry, &history);
            history = (struct case_history){.id = query_int(rows, "case_id"),
                                            .key = query_keep(rows, "case_key", scratch)};
        }
        if (add_sighting(inquiry, &history, rows, scratch, err) < 0)
            return -1;
    }
    blame_each_way(inquiry, &history);
    return query_check(rows, err);
}

static int list_cases(const struct inquiry *inquiry, GArray *cases, struct error *err)
{
    g_autofree char *sql =
        g_strconcat("SELECT DISTINCT test_case FROM result WHERE status <> 'pass' "
                    "AND status IN ('fail', 'crash', 'timeout') AND ",
                    inquiry->run ? "run = ?1" : IS_BLAMED_SQL, " ORDER BY +test_case", NULL);
    SCOPED(query_close)
    struct query *rows = QUERY(inquiry->source, sql, INT_CELL(inquiry->run));
    while (query_next(rows))
        g_array_append_vals(cases, &(int64_t){query_int(rows, "test_case")}, 1);
    return query_check(rows, err);
}

/* So many cases like this one that their results are a small share of what may be read. */
static guint stretch_length(const struct inquiry *inquiry, int64_t case_id)
{
    SCOPED(query_close)
    struct query *row =
        QUERY(inquiry->source, "SELECT count(*) AS results FROM result WHERE test_case = ?1",
              INT_CELL(case_id));
    int64_t results = query_next(row) ? query_int(row, "results") : 0;
    int64_t length = inquiry->results_left / LEAST_STRETCHES / MAX(results, 1);
    return (guint)CLAMP(length, 1, LONGEST_STRETCH);
}

/* One new failure among many old ones is what matters most, and what a sample would miss. */
static int blame_missed_cases(struct inquiry *inquiry, struct error *err)
{
    g_autoptr(GArray) cases = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (blame_missed_kinds(inquiry->source, inquiry->run, inquiry->old, inquiry->weighed, cases,
                           err) < 0)
        return -1;
    for (guint i = 0; i < cases->len; i += CASES_IN_A_QUERY)
        if (blame_cases(inquiry, &g_array_index(cases, int64_t, i),
                        MIN(cases->len - i, CASES_IN_A_QUERY), err) < 0)
            return -1;
    return 0;
}

/* A query takes a few stretches of neighbouring cases, whose results share pages of the file. The
 * stretches are far apart, so that any first queries stand for all the cases. */
static int blame_all_cases(struct inquiry *inquiry, struct error *err)
{
    g_autoptr(GArray) cases = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (list_cases(inquiry, cases, err) < 0)
        return -1;
    inquiry->blame->cases = cases->len;
    guint length = cases->len > 0 ? stretch_length(inquiry, g_array_index(cases, int64_t, 0)) : 1;
    guint parts =
        (cases->len + STRETCHES_IN_A_QUERY * length - 1) / (STRETCHES_IN_A_QUERY * length);
    for (guint part = 0; part < parts && inquiry->results_left > 0; part++) {
        int64_t ids[CASES_IN_A_QUERY];
        size_t count = 0;
        for (guint first = part * length; first < cases->len; first += parts * length)
            for (guint i = first; i < MIN(first + length, cases->len); i++)
                ids[count++] = g_array_index(cases, int64_t, i);
        if (blame_cases(inquiry, ids, count, err) < 0)
            return -1;
    }
    return g_hash_table_size(inquiry->weighed) < cases->len ? blame_missed_cases(inquiry, err) : 0;
}

/* A run that is live, or has just ended, has no stored verdict yet. */
static GHashTable *find_unstored_old(struct source *source, int64_t run, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(query_close)
    struct query *unjudged =
        QUERY(source, "SELECT id FROM runs WHERE id = ?1 AND verdict IS NULL", INT_CELL(run));
    const struct contrast *baseline = NULL;
    if (query_next(unjudged) && baseline_load(source, run, NULL, arena, &baseline, err) < 0)
        return NULL;
    return query_check(unjudged, err) < 0 ? NULL : old_failures(baseline);
}

static int finish_group(struct inquiry *inquiry, struct blamed *group, const struct env_list *fleet,
                        struct error *err)
{
    SCOPED(query_close)
    struct query *row = QUERY(inquiry->source,
                              "SELECT case_key, reason, private FROM results AS r "
                              "JOIN runs ON runs.id = r.run WHERE r.id = ?1",
                              INT_CELL(group->result));
    if (query_expect(row, err, "result r%" PRId64 " is gone", group->result) < 0)
        return -1;
    group->case_key = query_keep(row, "case_key", inquiry->arena);
    group->reason = query_keep(row, "reason", inquiry->arena);
    group->ran_on_farm = !query_int(row, "private");
    if (group->finding == FINDING_CONFOUNDED)
        group->separation =
            causes_separate(&group->causes, &group->evidence, fleet, inquiry->arena);
    return 0;
}

static int compare_groups(const void *left, const void *right)
{
    const struct blamed *a = *(struct blamed *const *)left, *b = *(struct blamed *const *)right;
    if ((a->new_failures > 0) != (b->new_failures > 0))
        return a->new_failures > 0 ? -1 : 1;
    if (a->cases != b->cases)
        return a->cases > b->cases ? -1 : 1;
    return (a->result < b->result) - (a->result > b->result);
}

int blame_load(struct source *source, int64_t run, int64_t most_results, struct arena *arena,
               struct blame *blame, struct error *err)
{
    *blame = (struct blame){0};
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    g_autoptr(GHashTable) by_evidence = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_cause = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) weighed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) old = find_unstored_old(source, run, err);
    struct inquiry inquiry = {source,       run,         most_results, arena,   blame,
                              environments, by_evidence, by_cause,     weighed, old};
    struct env_list fleet;
    if (!old || environments_all(environments, &fleet, err) < 0 ||
        blame_all_cases(&inquiry, err) < 0)
        return -1;
    blame->cases_weighed = g_hash_table_size(weighed);
    for (size_t i = 0; i < blame->n_groups; i++)
        if (finish_group(&inquiry, blame->groups[i], &fleet, err) < 0)
            return -1;
    if (blame->n_groups > 1)
        qsort(blame->groups, blame->n_groups, sizeof *blame->groups, compare_groups);
    return 0;
}
