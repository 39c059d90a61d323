#include "coordinator/report/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    const struct operation *operation;
    const char *key;            /* empty if it was pruned meanwhile */
    struct param_value *values; /* one for each of its operation's `params`, or then NULL */
};

struct member {
    struct group *group;
    const struct sample *sample;
};

struct sorter {
    struct source *source;
    struct arena *arena;
    const struct matrix *matrix;
    struct groups *groups;
    GHashTable *old;
    GHashTable *by_likeness;
    GHashTable *sample_of_case;
    GHashTable *operations; /* by id */
    GPtrArray *samples;
    GArray *members;
    GString *text;
    void *last_likeness, *last_group; /* neighbouring jobs mostly end alike */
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

static const struct operation *find_operation(struct sorter *sorter, int64_t id, struct error *err)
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
              "SELECT list.key AS position, case_key, changes "
              "FROM json_each(?1) AS list CROSS JOIN cases AS c ON c.id = list.value",
              TEXT_CELL(ids));
    while (query_next(rows)) {
        size_t position = (size_t)query_int(rows, "position");
        if (position < count)
            read_sample(samples[position], rows, sorter->arena);
    }
    return query_check(rows, err);
}

/* Gives each group its first case's key, and the spreads of its parameters. */
static int describe_groups(const struct sorter *sorter, struct error *err)
{
    const GPtrArray *samples = sorter->samples;
    for (guint i = 0; i < samples->len; i += IDS_IN_A_QUERY)
        if (read_samples(sorter, (struct sample *const *)samples->pdata + i,
                         MIN(samples->len - i, IDS_IN_A_QUERY), err) < 0)
            return -1;
    for (guint i = 0; i < sorter->members->len; i++) {
        struct member member = g_array_index(sorter->members, struct member, i);
        if (!member.group->case_key)
            member.group->case_key = member.sample->key;
        for (size_t p = 0; member.sample->values && p < member.group->n_params; p++)
            spread_add(&member.group->params[p], member.sample->values[p]);
    }
    return 0;
}

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

static bool is_nonfinite(const char *word, size_t length)
{
    return length == strlen("nan") && (g_ascii_strncasecmp(word, "nan", length) == 0 ||
                                       g_ascii_strncasecmp(word, "inf", length) == 0);
}

static const char *number_end(const char *number)
{
    const char *after_digits = number;
    while (g_ascii_isdigit(*after_digits))
        after_digits++;
    if (*after_digits == ' ') /* most are counts, for which strtod is slow */
        return after_digits;
    char *end = NULL;
    g_ascii_strtod(number, &end);
    return end[-1] == '.' ? end - 1 : end; /* that is a full stop */
}

void reason_blank_numbers(const char *reason, GString *out)
{
    const char *uncopied = reason;
    for (const char *next = reason; *next;) {
        size_t letters = 0;
        while (g_ascii_isalpha(next[letters]))
            letters++;
        if (!g_ascii_isdigit(*next) &&
            !(is_nonfinite(next, letters) && !is_word_character(next[letters]))) {
            next += MAX(letters, 1);
            continue;
        }
        bool has_sign = next > uncopied && (next[-1] == '-' || next[-1] == '+');
        g_string_append_c(g_string_append_len(out, uncopied, next - has_sign - uncopied), '#');
        uncopied = next = number_end(next);
    }
    g_string_append(out, uncopied);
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

static void add_group(struct sorter *sorter, struct likeness likeness, struct query *row)
{
    struct arena *arena = sorter->arena;
    const struct operation *operation = likeness.operation;
    struct group *group = ARENA_NEW(arena, struct group, 1);
    *group = (struct group){
        .target = likeness.target,
        .op = operation->name,
        .status = likeness.status,
        .known_entry = likeness.known_entry,
        .is_old = likeness.is_old,
        .result = query_int(row, "id"),
        .reason = query_keep(row, "reason", arena),
        .params = arena_copy(arena, operation->params, operation->n_params, sizeof *group->params),
        .n_params = operation->n_params,
    };
    likeness.reason = arena_text(arena, likeness.reason);
    g_hash_table_insert(sorter->by_likeness, arena_copy(arena, &likeness, 1, sizeof likeness),
                        group);
    ARENA_APPEND(arena, sorter->groups, items, group);
}

static struct group *find_group(struct sorter *sorter, const struct operation *operation,
                                struct query *row)
{
    struct likeness likeness = {.operation = operation};
    likeness.is_old = g_hash_table_contains(sorter->old, GSIZE_TO_POINTER(query_int(row, "id")));
    likeness.target = query_int(row, "target");
    likeness.known_entry = query_int(row, "known_entry");
    likeness.status = status_from_name(query_text(row, "status"));
    reason_blank_numbers(query_text(row, "reason"), g_string_truncate(sorter->text, 0));
    likeness.reason = sorter->text->str;
    if (!sorter->last_likeness || !likeness_equal(&likeness, sorter->last_likeness)) {
        if (!g_hash_table_contains(sorter->by_likeness, &likeness))
            add_group(sorter, likeness, row);
        g_hash_table_lookup_extended(sorter->by_likeness, &likeness, &sorter->last_likeness,
                                     &sorter->last_group);
    }
    return sorter->last_group;
}

static const struct sample *find_sample(struct sorter *sorter, struct query *row, struct error *err)
{
    int64_t case_id = query_int(row, "test_case");
    struct sample *sample = g_hash_table_lookup(sorter->sample_of_case, GSIZE_TO_POINTER(case_id));
    if (sample)
        return sample;
    sample = ARENA_NEW(sorter->arena, struct sample, 1);
    *sample = (struct sample){case_id, find_operation(sorter, query_int(row, "operation"), err), "",
                              NULL};
    g_hash_table_insert(sorter->sample_of_case, GSIZE_TO_POINTER(case_id), sample);
    g_ptr_array_add(sorter->samples, sample);
    return sample->operation ? sample : NULL;
}

static int sort_results(struct sorter *sorter, int64_t run, struct error *err)
{
    static const char sql[] =
        "SELECT test_case, r.id, target, known * known_entry AS known_entry, status, reason, flaky,"
        "  operation, job FROM result AS r CROSS JOIN test_case AS c ON c.id = test_case "
        "WHERE run = ?1 AND status <> 'pass'";
    SCOPED(query_close) struct query *rows = QUERY_PAGED(sorter->source, "job", sql, INT_CELL(run));
    while (query_next(rows)) {
        const struct sample *sample = find_sample(sorter, rows, err);
        if (!sample)
            return -1;
        struct group *group = find_group(sorter, sample->operation, rows);
        group->count++;
        group->flaky += query_int(rows, "flaky");
        g_array_append_vals(sorter->members, &(struct member){group, sample}, 1);
    }
    return query_check(rows, err);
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
    g_autoptr(GHashTable) old = old_failures(baseline);
    g_autoptr(GHashTable) by_likeness = g_hash_table_new(likeness_hash, likeness_equal);
    g_autoptr(GHashTable) sample_of_case = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHashTable) operations = g_hash_table_new_full(NULL, NULL, NULL, operation_clear);
    struct sorter sorter = {source,         arena,      matrix,  groups,  old,         by_likeness,
                            sample_of_case, operations, samples, members, .text = text};
    if (sort_results(&sorter, run, err) < 0 || describe_groups(&sorter, err) < 0)
        return -1;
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
