#include "coordinator/analysis/compare_match.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/report/groups.h"

#define CASES_IN_A_QUERY 2000 /* up to here, looking each case up beats reading a whole run */
/* 2^32 over the golden ratio. Cases' ids lie close together, and so do settings' addresses. */
#define HASH_SPREAD 0x9e3779b9U

/* What two results must share to be matched. */
struct job_key {
    int64_t case_id;
    const char *mode, *setting; /* both interned, so that their addresses can be compared */
};

struct outcomes {
    const struct outcome **items;
    size_t n_items;
};

enum { BEFORE, AFTER, SIDES };

/* Each side's results for one key, all from its newest run that has any. */
struct slot {
    struct job_key key;
    struct outcomes sides[SIDES];
};

struct matcher {
    struct source *source;
    struct arena *arena;
    struct contrast *contrast;
    struct environments *environments;
    GHashTable *settings; /* an env_record's */
    GHashTable *by_key;
    GPtrArray *slots;
};

static guint key_hash(gconstpointer item)
{
    const struct job_key *key = item;
    return g_int64_hash(&key->case_id) + g_direct_hash(key->setting) * HASH_SPREAD;
}

static gboolean key_equal(gconstpointer left, gconstpointer right)
{
    const struct job_key *a = left, *b = right;
    return a->case_id == b->case_id && a->mode == b->mode && a->setting == b->setting;
}

static bool is_axis(const struct contrast *contrast, enum side_key key)
{
    return g_strcmp0(contrast->before.values[key], contrast->after.values[key]) != 0;
}

/* Each back end has variables of its own, so between the CPU and a card they all differ. */
static bool crosses_back_ends(const struct contrast *contrast)
{
    const char *cpu = backend_names[BACKEND_CPU];
    return (g_strcmp0(contrast->before.values[SIDE_DEVICE], cpu) == 0) !=
           (g_strcmp0(contrast->after.values[SIDE_DEVICE], cpu) == 0);
}

static bool variable_is_axis(const struct contrast *contrast, const char *name)
{
    const struct side *a = &contrast->before, *b = &contrast->after;
    return crosses_back_ends(contrast) ||
           g_strcmp0(pairs_find(a->variables, a->n_variables, name),
                     pairs_find(b->variables, b->n_variables, name)) != 0;
}

/* The device model, stack and variables, without the axes that are being compared. */
static const char *setting_of(struct matcher *matcher, const struct env_record *record)
{
    const char *known = g_hash_table_lookup(matcher->settings, record);
    if (known)
        return known;
    const struct contrast *contrast = matcher->contrast;
    const struct environment *environment = &record->environment;
    g_autofree struct pair *kept = g_new(struct pair, environment->n_variables + 1);
    size_t n_kept = 0;
    for (size_t i = 0; i < environment->n_variables; i++)
        if (!variable_is_axis(contrast, environment->variables[i].name))
            kept[n_kept++] = environment->variables[i];
    g_autofree char *variables = pairs_to_json(kept, n_kept);
    g_autofree char *setting =
        g_strjoin("\n", is_axis(contrast, SIDE_DEVICE) ? "" : environment->device.model,
                  is_axis(contrast, SIDE_STACK) ? "" : environment->stack, variables, NULL);
    known = g_intern_string(setting);
    g_hash_table_insert(matcher->settings, (void *)record, (void *)known);
    return known;
}

static const struct outcome *read_outcome(struct query *row, int64_t run,
                                          const struct env_record *env, struct arena *arena)
{
    struct outcome *outcome = ARENA_NEW(arena, struct outcome, 1);
    *outcome = (struct outcome){
        .id = query_int(row, "id"),
        .run = run,
        .case_id = query_int(row, "case_id"),
        .case_key = query_keep(row, "case_key", arena),
        .reason = query_keep(row, "reason", arena),
        .digest = query_keep(row, "digest", arena),
        .status = status_from_name(query_text(row, "status")),
        .known = query_int(row, "known"),
        .score = query_real(row, "score"),
        .time_us = query_real(row, "time_us"),
        .disturbed = query_int(row, "disturbed"),
        .env = env,
    };
    return outcome;
}

static bool holds_result(const struct outcomes *outcomes, int64_t id)
{
    for (size_t i = 0; i < outcomes->n_items; i++)
        if (outcomes->items[i]->id == id)
            return true;
    return false;
}

/* Or none at all. */
static bool has_only_disturbed(const struct outcomes *outcomes)
{
    for (size_t i = 0; i < outcomes->n_items; i++)
        if (!outcomes->items[i]->disturbed)
            return false;
    return true;
}

static int add_row(struct matcher *matcher, int side, const struct side_run *run, struct query *row,
                   struct error *err)
{
    const struct env_record *env =
        environments_get(matcher->environments, query_int(row, "environment"), err);
    if (!env)
        return -1;
    struct job_key key = {query_int(row, "case_id"), run->mode, setting_of(matcher, env)};
    struct slot *slot = g_hash_table_lookup(matcher->by_key, &key);
    if (!slot && side == BEFORE && matcher->contrast->is_baseline)
        return 0;
    /* A result would always agree with itself, so an older one stands. */
    if (slot && side == BEFORE && holds_result(&slot->sides[AFTER], query_int(row, "id"))) {
        matcher->contrast->sides_overlap = true;
        return 0;
    }
    if (!slot) {
        slot = ARENA_NEW(matcher->arena, struct slot, 1);
        slot->key = key;
        g_hash_table_insert(matcher->by_key, &slot->key, slot);
        g_ptr_array_add(matcher->slots, slot);
    }
    struct outcomes *outcomes = &slot->sides[side];
    /* Otherwise a slowdown that came on a disturbed night would never be reported. */
    bool has_sound_time = query_real(row, "time_us") > 0 && !query_int(row, "disturbed");
    if (side == BEFORE && has_sound_time && has_only_disturbed(outcomes))
        outcomes->n_items = 0;
    if (outcomes->n_items == 0 || outcomes->items[0]->run == run->id)
        ARENA_APPEND(matcher->arena, outcomes, items,
                     read_outcome(row, run->id, env, matcher->arena));
    return 0;
}

/* Each list is of ids, with commas between them, or NULL for no condition. */
static char *results_sql(int side, const char *environments, const char *cases)
{
    GString *sql =
        g_string_new("SELECT job, id, case_id, environment, case_key, status, reason,"
                     " digest, known, score, time_us, disturbed FROM results WHERE run = ?1");
    if (side == BEFORE) /* an error says nothing, so an older result stands */
        g_string_append(sql, " AND +status <> 'error'");
    if (environments)
        g_string_append_printf(sql, " AND +environment IN (%s)", environments);
    if (cases)
        g_string_append_printf(sql, " AND case_id IN (%s)", cases);
    return g_string_free(sql, false);
}

static int read_run(struct matcher *matcher, int side, struct side_run run, const char *sql,
                    const char *page_key, struct error *err)
{
    run.mode = g_intern_string(run.mode);
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(matcher->source, page_key, sql, INT_CELL(run.id));
    while (query_next(rows))
        if (add_row(matcher, side, &run, rows, err) < 0)
            return -1;
    return query_check(rows, err);
}

static void append_id(GString *ids, int64_t id)
{
    g_string_append_printf(ids, "%s%" PRId64, ids->len > 0 ? "," : "", id);
}

static int list_environments(struct matcher *matcher, const struct side *side, GString *ids,
                             struct error *err)
{
    struct env_list all;
    if (environments_all(matcher->environments, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.n_items; i++)
        if (side_takes(side, all.items[i]))
            append_id(ids, all.items[i]->id);
    return 0;
}

/* Returns how many there are, but stops when there are too many for a query. */
static size_t list_unmatched_cases(const struct matcher *matcher, GString *ids)
{
    size_t count = 0;
    g_string_truncate(ids, 0);
    for (guint i = 0; i < matcher->slots->len && count <= CASES_IN_A_QUERY; i++) {
        const struct slot *slot = matcher->slots->pdata[i];
        if (!has_only_disturbed(&slot->sides[BEFORE]))
            continue;
        append_id(ids, slot->key.case_id);
        count++;
    }
    return count;
}

static int read_side(struct matcher *matcher, int which, const struct side *side,
                     struct side_runs *runs, struct error *err)
{
    g_autoptr(GString) environments = g_string_new(NULL);
    g_autoptr(GString) cases = g_string_new(NULL);
    bool narrows = side_narrows_environments(side);
    if (side_find_runs(matcher->source, side, matcher->arena, runs, err) < 0 ||
        (narrows && list_environments(matcher, side, environments, err) < 0))
        return -1;
    bool only_unmatched = which == BEFORE && matcher->contrast->is_baseline;
    for (size_t i = 0; i < runs->n_items; i++) {
        size_t wanted = only_unmatched ? list_unmatched_cases(matcher, cases) : SIZE_MAX;
        if (wanted == 0)
            break;
        bool by_case = wanted <= CASES_IN_A_QUERY;
        g_autofree char *sql =
            results_sql(which, narrows ? environments->str : NULL, by_case ? cases->str : NULL);
        /* Pages in the order of jobs would make SQLite read the whole run. */
        if (read_run(matcher, which, runs->items[i], sql, by_case ? "id" : "job", err) < 0)
            return -1;
    }
    return 0;
}

static int shared_factors(const struct env_record *a, const struct env_record *b)
{
    int count = 0;
    for (size_t i = 0; i < a->n_factors; i++)
        count += strcmp(a->factors[i].value, env_factor(b, a->factors[i].name)) == 0;
    return count;
}

/* Among equally near ones a pass is chosen, so that it never hides a new failure. */
static const struct outcome *nearest(const struct outcomes *candidates, const struct outcome *to)
{
    if (candidates->n_items == 1)
        return candidates->items[0];
    const struct outcome *best = NULL;
    int most = -1;
    for (size_t i = 0; i < candidates->n_items; i++) {
        const struct outcome *candidate = candidates->items[i];
        int shared = shared_factors(to->env, candidate->env);
        if (shared > most || (shared == most && candidate->status == STATUS_PASS)) {
            best = candidate;
            most = shared;
        }
    }
    return best;
}

static void add_matches(struct contrast *contrast, const struct slot *slot, struct arena *arena)
{
    const struct outcomes *before = &slot->sides[BEFORE], *after = &slot->sides[AFTER];
    for (size_t i = 0; i < after->n_items; i++) {
        struct match match = {.before = nearest(before, after->items[i]), .after = after->items[i]};
        ARENA_APPEND(arena, contrast, matches, match);
    }
    for (size_t i = 0; after->n_items == 0 && i < before->n_items; i++)
        ARENA_APPEND(arena, contrast, matches, (struct match){.before = before->items[i]});
}

int matches_load(struct source *source, struct arena *arena, struct contrast *contrast,
                 struct error *err)
{
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    g_autoptr(GHashTable) settings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_key = g_hash_table_new(key_hash, key_equal);
    g_autoptr(GPtrArray) slots = g_ptr_array_new();
    struct matcher matcher = {source, arena, contrast, environments, settings, by_key, slots};
    struct side_runs before, after;
    if (read_side(&matcher, AFTER, &contrast->after, &after, err) < 0 ||
        read_side(&matcher, BEFORE, &contrast->before, &before, err) < 0)
        return -1;
    contrast->n_runs_before = before.n_items;
    contrast->after_unfinished =
        side_names_run(&contrast->after) && after.n_items > 0 && !after.items[0].is_finished;
    for (guint i = 0; i < slots->len; i++)
        add_matches(contrast, slots->pdata[i], arena);
    return 0;
}
