#include "coordinator/report/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/report/reason.h"
#include "kernels/portable/random.h"
#include "schema/base/text.h"

const char *const urgency_titles[URGENCIES] = {
    [URGENCY_UNSUPPORTED] = "Unsupported",
    [URGENCY_KNOWN_FAILURE] = "Known and old failures",
    [URGENCY_ERROR] = "Errors of the farm or a host",
    [URGENCY_NEW_FAILURE] = "New failures",
};

enum status status_from_name(const char *name)
{
    int index = text_find(name, status_names, STATUSES);
    return index < 0 ? STATUS_ERROR : (enum status)index;
}

/* As a matrix would give it. */
static char *value_text(const json_t *value)
{
    char digits[REAL_TEXT_SIZE];
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return g_strdup(text_from_real(json_real_value(value), digits));
    return g_strdup(json_is_string(value) ? json_string_value(value) : "none");
}

struct param_value {
    const char *text;
    double number; /* NaN if the text is none */
};

static void spread_add(struct param_spread *spread, struct param_value value)
{
    spread->is_numeric = spread->is_numeric && !isnan(value.number);
    spread->min = spread->n_values == 0 ? value.number : MIN(spread->min, value.number);
    spread->max = spread->n_values == 0 ? value.number : MAX(spread->max, value.number);
    for (size_t i = 0; i < spread->n_values && !spread->has_more; i++)
        if (strcmp(spread->values[i], value.text) == 0)
            return;
    if (spread->n_values == VALUES_LISTED)
        spread->has_more = true;
    else
        spread->values[spread->n_values++] = value.text;
}

struct operation {
    const char *name;
    json_t *defaults;
    struct param_spread *params; /* those that the matrix names for it, with no values */
    size_t n_params;
};

/* A case's parameters are dear to read, and it is often in many groups, so they are read once. */
struct sample {
    int64_t case_id;
    const struct operation *operation; /* NULL if it was pruned meanwhile */
    const char *key;
    struct param_value *values; /* one for each of its operation's `params` */
};

/* A result that did not pass. */
struct member {
    const struct outcome *outcome;
    const struct sample *sample;
    bool is_old;
};

struct sorter {
    struct source *source;
    struct arena *arena;
    const struct matrix *matrix;
    GHashTable *sample_of_case;
    GHashTable *operations; /* by id */
    GPtrArray *samples;
    GArray *members;
};

static void watch_param(struct operation *operation, const char *name, struct arena *arena)
{
    for (size_t i = 0; i < operation->n_params; i++)
        if (g_ascii_strcasecmp(operation->params[i].name, name) == 0)
            return;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    struct param_spread spread = {.name = arena_text(arena, lower), .is_numeric = true};
    ARENA_APPEND(arena, operation, params, spread);
}

static void operation_clear(void *item)
{
    struct operation *operation = item;
    json_decref(operation->defaults);
}

static const struct operation *find_operation(const struct sorter *sorter, int64_t id,
                                              struct error *err)
{
    struct operation *operation = g_hash_table_lookup(sorter->operations, GSIZE_TO_POINTER(id));
    if (operation)
        return operation;
    SCOPED(query_close)
    struct query *row =
        QUERY(sorter->source, "SELECT name, defaults FROM operation WHERE id = ?1", INT_CELL(id));
    if (query_expect(row, err, "a case has no operation") < 0)
        return NULL;
    operation = ARENA_NEW(sorter->arena, struct operation, 1);
    operation->name = query_keep(row, "name", sorter->arena);
    operation->defaults = json_loads(query_text(row, "defaults"), 0, NULL);
    for (size_t b = 0; b < sorter->matrix->n_blocks; b++) {
        const struct block *block = &sorter->matrix->blocks[b];
        bool is_its_block = g_ascii_strcasecmp(block->op, operation->name) == 0;
        for (size_t s = 0; is_its_block && s < block->n_settings; s++)
            watch_param(operation, block->settings[s].key, sorter->arena);
    }
    g_hash_table_insert(sorter->operations, GSIZE_TO_POINTER(id), operation);
    return operation;
}

static void read_sample(struct sample *sample, struct query *row, struct arena *arena)
{
    const struct operation *operation = sample->operation;
    sample->key = query_keep(row, "case_key", arena);
    json_auto_t *changes = json_loads(query_text(row, "changes"), 0, NULL);
    sample->values = ARENA_NEW(arena, struct param_value, operation->n_params);
    for (size_t i = 0; i < operation->n_params; i++) {
        const char *name = operation->params[i].name;
        const json_t *changed = json_object_get(changes, name);
        g_autofree char *text =
            value_text(changed ? changed : json_object_get(operation->defaults, name));
        char *end = NULL;
        double number = g_ascii_strtod(text, &end);
        sample->values[i] = (struct param_value){arena_text(arena, text), *end ? NAN : number};
    }
}

static int read_samples(const struct sorter *sorter, struct sample *const *samples, size_t count,
                        struct error *err)
{
    int64_t cases[IDS_IN_A_QUERY];
    for (size_t i = 0; i < count; i++)
        cases[i] = samples[i]->case_id;
    g_autofree char *ids = ids_json(cases, count);
    SCOPED(query_close)
    struct query *rows =
        QUERY(sorter->source,
              "SELECT list.key AS position, operation, case_key, c.changes "
              "FROM json_each(?1) AS list CROSS JOIN cases AS c ON c.id = list.value"
              "  CROSS JOIN test_case AS t ON t.id = c.id",
              TEXT_CELL(ids));
    while (query_next(rows)) {
        size_t position = (size_t)query_int(rows, "position");
        if (position >= count)
            continue;
        samples[position]->operation = find_operation(sorter, query_int(rows, "operation"), err);
        if (!samples[position]->operation)
            return -1;
        read_sample(samples[position], rows, sorter->arena);
    }
    return query_check(rows, err);
}

static void add_member(struct sorter *sorter, const struct outcome *outcome, bool is_old)
{
    void *test = GSIZE_TO_POINTER(outcome->case_id);
    struct sample *sample = g_hash_table_lookup(sorter->sample_of_case, test);
    if (!sample) {
        sample = ARENA_NEW(sorter->arena, struct sample, 1);
        sample->case_id = outcome->case_id;
        g_hash_table_insert(sorter->sample_of_case, test, sample);
        g_ptr_array_add(sorter->samples, sample);
    }
    g_array_append_vals(sorter->members, &(struct member){outcome, sample, is_old}, 1);
}

/* Reading them again would also find a live run's newest failures, and take the old ones for new.
 */
static void take_members(struct sorter *sorter, const struct contrast *baseline)
{
    for (size_t i = 0; i < baseline->n_matches; i++) {
        const struct match *match = &baseline->matches[i];
        if (match->after->status != STATUS_PASS)
            add_member(sorter, match->after, match_is_old_failure(match));
    }
}

static int read_members(struct sorter *sorter, int64_t run, struct error *err)
{
    static const char sql[] = "SELECT job, id, test_case, status, reason" GROUPING_COLUMNS_SQL
                              " FROM result WHERE run = ?1 AND status <> 'pass'";
    SCOPED(query_close) struct query *rows = QUERY_PAGED(sorter->source, "job", sql, INT_CELL(run));
    while (query_next(rows)) {
        struct outcome *outcome = ARENA_NEW(sorter->arena, struct outcome, 1);
        outcome->id = query_int(rows, "id");
        outcome->case_id = query_int(rows, "test_case");
        outcome->status = status_from_name(query_text(rows, "status"));
        outcome->reason = query_keep(rows, "reason", sorter->arena);
        read_grouping_columns(rows, outcome);
        add_member(sorter, outcome, false);
    }
    return query_check(rows, err);
}

void read_grouping_columns(struct query *row, struct outcome *outcome)
{
    outcome->target = query_int(row, "target");
    outcome->known_entry = (int)query_int(row, "known_entry");
    outcome->flaky = query_int(row, "flaky");
}

/* What the results of a group share. */
struct likeness {
    const struct operation *operation;
    int64_t target, known_entry;
    enum status status;
    bool is_old;
    const char *reason; /* without its numbers */
};

static guint likeness_hash(gconstpointer item)
{
    const struct likeness *likeness = item;
    return g_str_hash(likeness->reason) + g_direct_hash(likeness->operation) +
           (guint)hash_mix((uint64_t)likeness->target);
}

static gboolean likeness_equal(gconstpointer left, gconstpointer right)
{
    const struct likeness *a = left, *b = right;
    return a->operation == b->operation && a->target == b->target &&
           a->known_entry == b->known_entry && a->status == b->status && a->is_old == b->is_old &&
           strcmp(a->reason, b->reason) == 0;
}

static struct group *group_new(const struct member *first, struct arena *arena)
{
    const struct operation *operation = first->sample->operation;
    const struct outcome *outcome = first->outcome;
    struct group *group = ARENA_NEW(arena, struct group, 1);
    *group = (struct group){
        .target = outcome->target,
        .op = operation->name,
        .status = outcome->status,
        .known_entry = outcome->known_entry,
        .is_old = first->is_old,
        .result = outcome->id,
        .case_key = first->sample->key,
        .reason = outcome->reason,
        .params = arena_copy(arena, operation->params, operation->n_params, sizeof *group->params),
        .n_params = operation->n_params,
    };
    return group;
}

static struct likeness likeness_of(const struct member *member, GString *text)
{
    const struct outcome *outcome = member->outcome;
    reason_blank_numbers(outcome->reason, g_string_truncate(text, 0));
    return (struct likeness){member->sample->operation, outcome->target, outcome->known_entry,
                             outcome->status,           member->is_old,  text->str};
}

static void gather_groups(const GArray *members, struct groups *groups, struct arena *arena)
{
    g_autoptr(GHashTable) by_likeness = g_hash_table_new(likeness_hash, likeness_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = &g_array_index(members, struct member, i);
        if (!member->sample->operation)
            continue;
        struct likeness likeness = likeness_of(member, text);
        struct group *group = g_hash_table_lookup(by_likeness, &likeness);
        if (!group) {
            group = group_new(member, arena);
            likeness.reason = arena_text(arena, likeness.reason);
            g_hash_table_insert(by_likeness, arena_copy(arena, &likeness, 1, sizeof likeness),
                                group);
            ARENA_APPEND(arena, groups, items, group);
        }
        group->count++;
        group->flaky += member->outcome->flaky;
        for (size_t p = 0; p < group->n_params; p++)
            spread_add(&group->params[p], member->sample->values[p]);
    }
}

void old_failures_add(GHashTable *ids, const struct contrast *baseline)
{
    for (size_t i = 0; baseline && i < baseline->n_matches; i++) {
        const struct match *match = &baseline->matches[i];
        if (match_is_old_failure(match))
            g_hash_table_add(ids, GSIZE_TO_POINTER(match->after->id));
    }
}

GHashTable *old_failures(const struct contrast *baseline)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    old_failures_add(ids, baseline);
    return ids;
}

enum urgency group_urgency(const struct group *group)
{
    if (status_is_failure(group->status))
        return group->known_entry || group->is_old ? URGENCY_KNOWN_FAILURE : URGENCY_NEW_FAILURE;
    return group->status == STATUS_UNSUPPORTED ? URGENCY_UNSUPPORTED : URGENCY_ERROR;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left;
    const struct group *b = *(struct group *const *)right;
    if (group_urgency(a) != group_urgency(b))
        return (int)group_urgency(b) - (int)group_urgency(a);
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return strcmp(a->case_key, b->case_key);
}

int groups_load(struct source *source, int64_t run, const struct matrix *matrix,
                const struct contrast *baseline, struct arena *arena, struct groups *groups,
                struct error *err)
{
    *groups = (struct groups){0};
    g_autoptr(GHashTable) sample_of_case = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) operations = g_hash_table_new_full(NULL, NULL, NULL, operation_clear);
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    struct sorter sorter = {source, arena, matrix, sample_of_case, operations, samples, members};
    if (baseline)
        take_members(&sorter, baseline);
    else if (read_members(&sorter, run, err) < 0)
        return -1;
    for (guint i = 0; i < samples->len; i += IDS_IN_A_QUERY)
        if (read_samples(&sorter, (struct sample *const *)samples->pdata + i,
                         MIN(samples->len - i, IDS_IN_A_QUERY), err) < 0)
            return -1;
    gather_groups(members, groups, arena);
    if (groups->n_items > 1)
        qsort(groups->items, groups->n_items, sizeof(struct group *), compare_groups);
    return 0;
}

static void append_spread(const struct param_spread *spread, GString *out)
{
    g_string_append_printf(out, "%s%s=", out->len > 0 ? " " : "", spread->name);
    for (size_t i = 0; i < spread->n_values; i++)
        g_string_append_printf(out, "%s%s", i > 0 ? "," : "", spread->values[i]);
    if (spread->has_more)
        g_string_append(out, ",...");
    if (spread->has_more && spread->is_numeric)
        g_string_append_printf(out, " (from %.15g to %.15g)", spread->min, spread->max);
}

void group_describe(const struct group *group, GString *shared, GString *differing)
{
    for (size_t i = 0; i < group->n_params; i++) {
        const struct param_spread *spread = &group->params[i];
        append_spread(spread, spread->n_values > 1 ? differing : shared);
    }
}
