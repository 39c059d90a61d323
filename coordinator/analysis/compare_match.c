#include "coordinator/analysis/compare_match.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "coordinator/report/groups.h"

/* 2^32 over the golden ratio. Cases' ids lie close together, and so do settings' addresses. */
#define HASH_SPREAD 0x9e3779b9U

/* What two results must share to be matched. */
struct job_key {
    int64_t case_id;
    enum mode mode;
    const char *setting; /* interned, so that addresses can be compared */
};

/* A link in a list of results, in the order in which they were read. */
struct entry {
    struct outcome outcome;
    struct entry *next;
};

enum { BEFORE, AFTER, SIDES };

/* Each side's results for one key, all from its newest run that has any. */
struct slot {
    struct job_key key; /* first, so that a slot can be looked up by it */
    struct entry *sides[SIDES];
    struct slot *next;
};

/* An environment, and the part of it that goes into a key. */
struct seat {
    const struct env_record *env;
    const char *setting;
};

struct matcher {
    struct source *source;
    struct arena *arena;
    struct contrast *contrast;
    struct environments *environments;
    GHashTable *seats; /* by an environment's id */
    GHashTable *by_key;
    struct slot *slots, **slots_end;
    struct slot *expected; /* runs of one matrix have their jobs in one order */
    bool wants_older;      /* the run just read has a result that an older one should replace */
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
static const char *setting_of(const struct contrast *contrast, const struct env_record *record)
{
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
    return g_intern_string(setting);
}

static const struct seat *find_seat(struct matcher *matcher, int64_t environment, struct error *err)
{
    struct seat *seat = g_hash_table_lookup(matcher->seats, GSIZE_TO_POINTER(environment));
    if (seat)
        return seat;
    const struct env_record *env = environments_get(matcher->environments, environment, err);
    if (!env)
        return NULL;
    seat = ARENA_NEW(matcher->arena, struct seat, 1);
    *seat = (struct seat){env, setting_of(matcher->contrast, env)};
    g_hash_table_insert(matcher->seats, GSIZE_TO_POINTER(environment), seat);
    return seat;
}

static struct slot *find_slot(struct matcher *matcher, struct job_key key, bool may_add)
{
    struct slot *slot = matcher->expected;
    if (!slot || !key_equal(&slot->key, &key))
        slot = g_hash_table_lookup(matcher->by_key, &key);
    if (!slot && may_add) {
        slot = ARENA_NEW(matcher->arena, struct slot, 1);
        slot->key = key;
        g_hash_table_add(matcher->by_key, slot);
        *matcher->slots_end = slot;
        matcher->slots_end = &slot->next;
    }
    if (slot)
        matcher->expected = slot->next;
    return slot;
}

static bool is_wide(const struct matcher *matcher, const struct side_run *run)
{
    return matcher->contrast->is_listed || run->mode != MODE_ACCURACY;
}

static bool is_to_be_grouped(const struct matcher *matcher, int side)
{
    return matcher->contrast->is_baseline && side == AFTER;
}

/* Each list is of ids, with commas between them, or NULL for no condition. The time goes with the
 * number of columns, and the view's joins would double it. */
static char *results_sql(const struct matcher *matcher, int side, const struct side_run *run,
                         const char *environments, const char *cases)
{
    GString *sql = g_string_new(NULL);
    g_string_printf(sql,
                    "SELECT job, environment, test_case, id, status, digest, known, reason%s%s "
                    "FROM result WHERE run = ?1",
                    is_wide(matcher, run) ? ", score, time_us, disturbed" : "",
                    is_to_be_grouped(matcher, side) ? GROUPING_COLUMNS_SQL : "");
    if (side == BEFORE) /* an error says nothing, so an older result stands */
        g_string_append(sql, " AND +status <> 'error'");
    if (environments)
        g_string_append_printf(sql, " AND +environment IN (%s)", environments);
    if (cases)
        g_string_append_printf(sql, " AND test_case IN (%s)", cases);
    return g_string_free(sql, false);
}

/* Its reason is good until the next row. */
static void read_outcome(struct query *row, bool wide, struct outcome *outcome)
{
    outcome->id = query_int(row, "id");
    outcome->status = status_from_name(query_text(row, "status"));
    struct cell digest = query_cell(row, "digest");
    outcome->has_digest = digest.kind == CELL_INT;
    outcome->digest = outcome->has_digest ? digest.integer : 0;
    outcome->known = query_int(row, "known");
    outcome->reason = query_text(row, "reason");
    outcome->score = wide ? query_real(row, "score") : NAN;
    outcome->time_us = wide ? query_real(row, "time_us") : NAN;
    outcome->disturbed = wide && query_int(row, "disturbed");
}

static void append_outcome(struct entry **list, const struct outcome *outcome, struct arena *arena)
{
    while (*list)
        list = &(*list)->next;
    *list = ARENA_NEW(arena, struct entry, 1);
    (*list)->outcome = *outcome;
    (*list)->outcome.reason = *outcome->reason ? arena_text(arena, outcome->reason) : "";
}

static bool holds_result(const struct entry *list, int64_t id)
{
    while (list && list->outcome.id != id)
        list = list->next;
    return list != NULL;
}

/* Or none at all. */
static bool has_only_disturbed(const struct entry *list)
{
    while (list && list->outcome.disturbed)
        list = list->next;
    return list == NULL;
}

static int add_row(struct matcher *matcher, int side, const struct side_run *run, struct query *row,
                   struct error *err)
{
    const struct seat *seat = find_seat(matcher, query_int(row, "environment"), err);
    if (!seat)
        return -1;
    struct job_key key = {query_int(row, "test_case"), run->mode, seat->setting};
    struct slot *slot = find_slot(matcher, key, side == AFTER || !matcher->contrast->is_baseline);
    if (!slot)
        return 0;
    struct outcome outcome = {.run = run->id, .case_id = key.case_id, .env = seat->env};
    read_outcome(row, is_wide(matcher, run), &outcome);
    if (is_to_be_grouped(matcher, side) && outcome.status != STATUS_PASS)
        read_grouping_columns(row, &outcome);
    /* A result would always agree with itself, so an older one stands. */
    if (side == BEFORE && holds_result(slot->sides[AFTER], outcome.id)) {
        matcher->contrast->sides_overlap = true;
        matcher->wants_older = true;
        return 0;
    }
    struct entry **list = &slot->sides[side];
    /* Otherwise a slowdown that came on a disturbed night would never be reported. */
    if (side == BEFORE && outcome.time_us > 0 && !outcome.disturbed && has_only_disturbed(*list))
        *list = NULL;
    if (!*list || (*list)->outcome.run == run->id)
        append_outcome(list, &outcome, matcher->arena);
    matcher->wants_older |= side == BEFORE && has_only_disturbed(*list);
    return 0;
}

static int read_run(struct matcher *matcher, int side, const struct side_run *run, const char *sql,
                    const char *page_key, struct error *err)
{
    matcher->expected = matcher->slots;
    matcher->wants_older = false;
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(matcher->source, page_key, sql, INT_CELL(run->id));
    while (query_next(rows))
        if (add_row(matcher, side, run, rows, err) < 0)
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
    for (struct slot *slot = matcher->slots; slot && count <= IDS_IN_A_QUERY; slot = slot->next) {
        if (!has_only_disturbed(slot->sides[BEFORE]))
            continue;
        append_id(ids, slot->key.case_id);
        count++;
    }
    return count;
}

/* Equal for runs in which the side has the same keys; 0 if that is not known. */
static void *coverage_of(const struct side *side, const struct side_run *run)
{
    bool is_known = run->coverage != 0 && !side_tells_cards_apart(side);
    return GSIZE_TO_POINTER(is_known ? (uint64_t)run->coverage + run->mode : 0);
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
    /* Nightly runs repeat each other's jobs, and an older one then has nothing to add. */
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < runs->n_items; i++) {
        const struct side_run *run = &runs->items[i];
        void *coverage = coverage_of(side, run);
        if (g_hash_table_contains(covered, coverage))
            continue;
        size_t wanted = only_unmatched ? list_unmatched_cases(matcher, cases) : SIZE_MAX;
        if (wanted == 0)
            break;
        bool by_case = wanted <= IDS_IN_A_QUERY; /* then looking each up beats reading the run */
        g_autofree char *sql = results_sql(matcher, which, run, narrows ? environments->str : NULL,
                                           by_case ? cases->str : NULL);
        /* Pages in the order of jobs would make SQLite read the whole run. */
        if (read_run(matcher, which, run, sql, by_case ? "id" : "job", err) < 0)
            return -1;
        if (coverage && !matcher->wants_older)
            g_hash_table_add(covered, coverage);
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
static const struct outcome *nearest(const struct entry *candidates, const struct outcome *to)
{
    if (candidates && !candidates->next)
        return &candidates->outcome;
    const struct outcome *best = NULL;
    int most = -1;
    for (const struct entry *entry = candidates; entry; entry = entry->next) {
        int shared = shared_factors(to->env, entry->outcome.env);
        if (shared > most || (shared == most && entry->outcome.status == STATUS_PASS)) {
            best = &entry->outcome;
            most = shared;
        }
    }
    return best;
}

/* Each of these results makes a match. */
static const struct entry *leading_side(const struct slot *slot)
{
    return slot->sides[AFTER] ? slot->sides[AFTER] : slot->sides[BEFORE];
}

static void make_matches(const struct slot *slots, struct contrast *contrast, struct arena *arena)
{
    for (const struct slot *slot = slots; slot; slot = slot->next)
        for (const struct entry *entry = leading_side(slot); entry; entry = entry->next)
            contrast->n_matches++;
    struct match *match = contrast->matches = ARENA_NEW(arena, struct match, contrast->n_matches);
    for (const struct slot *slot = slots; slot; slot = slot->next) {
        for (const struct entry *entry = leading_side(slot); entry; entry = entry->next, match++) {
            match->after = slot->sides[AFTER] ? &entry->outcome : NULL;
            match->before =
                match->after ? nearest(slot->sides[BEFORE], match->after) : &entry->outcome;
        }
    }
}

int matches_load(struct source *source, struct arena *arena, struct contrast *contrast,
                 struct error *err)
{
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    g_autoptr(GHashTable) seats = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_key = g_hash_table_new(key_hash, key_equal);
    struct matcher matcher = {source, arena, contrast, environments, seats, .by_key = by_key};
    matcher.slots_end = &matcher.slots;
    struct side_runs before, after;
    if (read_side(&matcher, AFTER, &contrast->after, &after, err) < 0 ||
        read_side(&matcher, BEFORE, &contrast->before, &before, err) < 0)
        return -1;
    contrast->n_runs_before = before.n_items;
    contrast->after_unfinished =
        side_names_run(&contrast->after) && after.n_items > 0 && !after.items[0].is_finished;
    make_matches(matcher.slots, contrast, arena);
    return 0;
}
