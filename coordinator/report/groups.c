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

static void watch_param(struct group *group, const char *name, struct arena *arena)
{
    for (size_t i = 0; i < group->n_params; i++)
        if (g_ascii_strcasecmp(group->params[i].name, name) == 0)
            return;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    struct param_spread spread = {.name = arena_text(arena, lower), .is_numeric = true};
    ARENA_APPEND(arena, group, params, spread);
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

/* A case's parameters are dear to read, and it is often in many groups, so they are read once. */
struct sample {
    int64_t case_id;
    const struct group *group;  /* any of its groups, since they all watch the same parameters */
    struct param_value *values; /* NULL if it was pruned meanwhile */
};

struct member {
    struct group *group;
    const struct sample *sample;
};

struct sorter {
    struct arena *arena;
    const struct matrix *matrix;
    struct groups *groups;
    GHashTable *old;
    GHashTable *by_likeness;
    GHashTable *sample_of_case;
    GPtrArray *samples;
    GArray *members;
    GString *text;
};

static void read_values(struct sample *sample, const json_t *defaults, const char *changes_json,
                        struct arena *arena)
{
    const struct group *group = sample->group;
    json_auto_t *changes = json_loads(changes_json, 0, NULL);
    sample->values = ARENA_NEW(arena, struct param_value, group->n_params);
    for (size_t i = 0; i < group->n_params; i++) {
        const json_t *changed = json_object_get(changes, group->params[i].name);
        g_autofree char *text =
            value_text(changed ? changed : json_object_get(defaults, group->params[i].name));
        char *end = NULL;
        double number = g_ascii_strtod(text, &end);
        sample->values[i] = (struct param_value){arena_text(arena, text), *end ? NAN : number};
    }
}

static void release_json(void *value)
{
    json_decref(value);
}

static int read_samples(struct source *source, struct sample *const *samples, size_t count,
                        struct arena *arena, struct error *err)
{
    int64_t cases[IDS_IN_A_QUERY];
    for (size_t i = 0; i < count; i++)
        cases[i] = samples[i]->case_id;
    g_autofree char *ids = ids_json(cases, count);
    g_autoptr(GHashTable) parsed =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_json);
    SCOPED(query_close)
    struct query *rows =
        QUERY(source,
              "SELECT list.key AS position, defaults, changes "
              "FROM json_each(?1) AS list CROSS JOIN cases AS c ON c.id = list.value",
              TEXT_CELL(ids));
    while (query_next(rows)) {
        size_t position = (size_t)query_int(rows, "position");
        const char *text = query_text(rows, "defaults");
        json_t *defaults = g_hash_table_lookup(parsed, text);
        if (!defaults) {
            defaults = json_loads(text, 0, NULL);
            g_hash_table_insert(parsed, g_strdup(text), defaults);
        }
        if (position < count)
            read_values(samples[position], defaults, query_text(rows, "changes"), arena);
    }
    return query_check(rows, err);
}

static int find_spreads(struct source *source, const struct sorter *sorter, struct error *err)
{
    const GPtrArray *samples = sorter->samples;
    for (guint i = 0; i < samples->len; i += IDS_IN_A_QUERY)
        if (read_samples(source, (struct sample *const *)samples->pdata + i,
                         MIN(samples->len - i, IDS_IN_A_QUERY), sorter->arena, err) < 0)
            return -1;
    for (guint i = 0; i < sorter->members->len; i++) {
        struct member member = g_array_index(sorter->members, struct member, i);
        for (size_t p = 0; member.sample->values && p < member.group->n_params; p++)
            spread_add(&member.group->params[p], member.sample->values[p]);
    }
    return 0;
}

static struct group *group_new(struct query *row, const struct matrix *matrix, struct arena *arena)
{
    struct group *group = ARENA_NEW(arena, struct group, 1);
    group->target = query_int(row, "target");
    group->op = query_keep(row, "op", arena);
    group->status = status_from_name(query_text(row, "status"));
    group->known_entry = query_int(row, "known_entry");
    group->result = query_int(row, "id");
    group->case_key = query_keep(row, "case_key", arena);
    group->reason = query_keep(row, "reason", arena);
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        const struct block *block = &matrix->blocks[b];
        for (size_t s = 0; g_ascii_strcasecmp(block->op, group->op) == 0 && s < block->n_settings;
             s++)
            watch_param(group, block->settings[s].key, arena);
    }
    return group;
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
        char *end = NULL;
        g_ascii_strtod(next, &end);
        uncopied = next = end[-1] == '.' ? end - 1 : end; /* that is a full stop */
    }
    g_string_append(out, uncopied);
}

/* What the results of a group share. */
struct likeness {
    int64_t target, known_entry;
    enum status status;
    bool is_old;
    const char *text; /* the operation, and the reason without its numbers */
};

static guint likeness_hash(gconstpointer item)
{
    const struct likeness *likeness = item;
    return g_str_hash(likeness->text) + (guint)hash_mix((uint64_t)likeness->target);
}

static gboolean likeness_equal(gconstpointer left, gconstpointer right)
{
    const struct likeness *a = left, *b = right;
    return a->target == b->target && a->known_entry == b->known_entry && a->status == b->status &&
           a->is_old == b->is_old && strcmp(a->text, b->text) == 0;
}

static struct group *find_group(struct sorter *sorter, struct query *row)
{
    struct likeness likeness = {0};
    likeness.is_old = g_hash_table_contains(sorter->old, &(int64_t){query_int(row, "id")});
    likeness.target = query_int(row, "target");
    likeness.known_entry = query_int(row, "known_entry");
    likeness.status = status_from_name(query_text(row, "status"));
    g_string_append_c(g_string_assign(sorter->text, query_text(row, "op")), ' ');
    reason_blank_numbers(query_text(row, "reason"), sorter->text);
    likeness.text = sorter->text->str;
    struct group *group = g_hash_table_lookup(sorter->by_likeness, &likeness);
    if (group)
        return group;
    struct arena *arena = sorter->arena;
    group = group_new(row, sorter->matrix, arena);
    group->is_old = likeness.is_old;
    likeness.text = arena_text(arena, likeness.text);
    g_hash_table_insert(sorter->by_likeness, arena_copy(arena, &likeness, 1, sizeof likeness),
                        group);
    ARENA_APPEND(arena, sorter->groups, items, group);
    return group;
}

static void add_result(struct sorter *sorter, struct query *row)
{
    struct group *group = find_group(sorter, row);
    group->count++;
    group->flaky += query_int(row, "flaky");
    void *test = GSIZE_TO_POINTER(query_int(row, "case_id"));
    struct sample *sample = g_hash_table_lookup(sorter->sample_of_case, test);
    if (!sample) {
        sample = ARENA_NEW(sorter->arena, struct sample, 1);
        *sample = (struct sample){.case_id = query_int(row, "case_id"), .group = group};
        g_hash_table_insert(sorter->sample_of_case, test, sample);
        g_ptr_array_add(sorter->samples, sample);
    }
    g_array_append_vals(sorter->members, &(struct member){group, sample}, 1);
}

GHashTable *old_failures(const struct contrast *baseline)
{
    GHashTable *ids = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; baseline && i < baseline->n_matches; i++) {
        const struct match *match = &baseline->matches[i];
        if (match_is_old_failure(match))
            g_hash_table_add(ids, (void *)&match->after->id);
    }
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
    struct sorter sorter = {arena,          matrix,  groups,  old, by_likeness,
                            sample_of_case, samples, members, text};
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(
        source, "job",
        "SELECT id, target, known * known_entry AS known_entry, status, op, reason,"
        "  flaky, case_id, case_key, job FROM results WHERE run = ?1 AND status <> 'pass'",
        INT_CELL(run));
    while (query_next(rows))
        add_result(&sorter, rows);
    if (groups->n_items > 1)
        qsort(groups->items, groups->n_items, sizeof(struct group *), compare_groups);
    return query_check(rows, err) < 0 ? -1 : find_spreads(source, &sorter, err);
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
