#include "coordinator/analysis/compare_side.h"

#include <string.h>

#include "schema/base/text.h"
#include "schema/stack/selector.h"
#include "schema/stack/spec.h"
#include "schema/stack/version.h"

#define LABEL_PREFIX "label:"
#define VARIABLE_PREFIX "env:"
/* A `+` starts a selector only before KEY=, so `stack=cuda@12.1+cusolver@11.4.2` is one. */
#define SELECTOR_START "\\+(?=[^+]*=)"

static const char *const key_names[] = {
    [SIDE_STACK] = "stack",   [SIDE_DEVICE] = "device",
    [SIDE_DRIVER] = "driver", [SIDE_HOST] = "host",
    [SIDE_NAME] = "name",     [SIDE_BY] = "by",
    [SIDE_UUID] = "run",      [SIDE_KEYS] = LABEL_PREFIX "KEY", /* these two are only suggested */
    VARIABLE_PREFIX "NAME",
};

static const char *after_prefix(const char *key, const char *prefix)
{
    size_t length = strlen(prefix);
    return g_ascii_strncasecmp(key, prefix, length) == 0 && key[length] ? key + length : NULL;
}

static int set_value(struct side *side, struct pair term, struct error *err)
{
    int key = text_find(term.name, key_names, SIDE_KEYS);
    if (key < 0)
        return fail_unknown(err, "unknown selector", term.name, key_names, G_N_ELEMENTS(key_names));
    if (side->values[key])
        return fail(err, ERR_INPUT, "%s= is given twice", key_names[key]);
    if (!*term.value)
        return fail(err, ERR_INPUT, "%s= needs a value", key_names[key]);
    if (key == SIDE_DRIVER && !version_is_valid(term.value))
        return fail(err, ERR_INPUT, "a driver is written like 550 or 550.54.15");
    side->values[key] = term.value;
    return key == SIDE_DEVICE ? selector_check(term.value, err) : 0;
}

static int add_selector(struct side *side, const char *text, struct arena *arena, struct error *err)
{
    const char *equals = strchr(text, '=');
    struct pair term = {arena_textn(arena, text, (size_t)(equals - text)),
                        arena_text(arena, equals + 1)};
    struct pair label = {after_prefix(term.name, LABEL_PREFIX), term.value};
    struct pair variable = {after_prefix(term.name, VARIABLE_PREFIX), term.value};
    if (label.name && pairs_find(side->labels, side->n_labels, label.name))
        return fail(err, ERR_INPUT, "%s= is given twice", term.name);
    if (label.name)
        ARENA_APPEND(arena, side, labels, label);
    else if (variable.name)
        ARENA_APPEND(arena, side, variables, variable);
    else
        return set_value(side, term, err);
    return 0;
}

int side_parse(const char *text, struct arena *arena, struct side *side, struct error *err)
{
    if (!*text || !g_utf8_validate(text, -1, NULL))
        return fail(err, ERR_INPUT, "give a run, such as 12, or a selector, such as stack=NAME");
    text = arena_text(arena, text);
    *side = (struct side){.text = text, .selectors = text};
    g_auto(GStrv) terms = g_regex_split_simple(SELECTOR_START, text, 0, 0);
    char **term = terms;
    if (!strchr(*term, '=')) {
        side->run_word = arena_text(arena, *term++);
        side->selectors += strlen(side->run_word) + (*term ? strlen("+") : 0);
    }
    for (; *term; term++)
        if (add_selector(side, *term, arena, err) < 0)
            return error_prefix(err, "\"%s\"", text);
    return 0;
}

bool side_names_run(const struct side *side)
{
    return side->run || side->values[SIDE_UUID];
}

bool side_narrows_environments(const struct side *side)
{
    const char *const *values = side->values;
    return values[SIDE_STACK] || values[SIDE_DEVICE] || values[SIDE_DRIVER] || values[SIDE_HOST] ||
           side->n_variables > 0;
}

bool side_tells_cards_apart(const struct side *side)
{
    const char *device = side->values[SIDE_DEVICE];
    return side->values[SIDE_HOST] || (device && strchr(device, '='));
}

bool side_takes(const struct side *side, const struct env_record *record)
{
    const struct environment *environment = &record->environment;
    for (size_t i = 0; i < side->n_variables; i++) {
        const char *value =
            pairs_find(environment->variables, environment->n_variables, side->variables[i].name);
        if (strcmp(value ? value : "", side->variables[i].value) != 0)
            return false;
    }
    const char *stack = side->values[SIDE_STACK], *device = side->values[SIDE_DEVICE];
    const char *driver = side->values[SIDE_DRIVER], *host = side->values[SIDE_HOST];
    return (!stack || spec_matches(stack, environment->stack)) &&
           (!device || selector_matches(device, record->host, &environment->device)) &&
           (!driver || version_starts_with(environment->device.driver, driver)) &&
           (!host || g_ascii_strcasecmp(host, record->host) == 0);
}

static struct cell text_or_null(const char *text)
{
    return text ? TEXT_CELL(text) : NULL_CELL;
}

int side_find_runs(struct source *source, const struct side *side, struct arena *arena,
                   struct side_runs *runs, struct error *err)
{
    static const char conditions[] =
        "(?2 IS NULL OR uuid = ?2) AND (?3 IS NULL OR name = ?3)"
        "  AND (?4 IS NULL OR submitted_by = ?4) AND (?5 = 0 OR finished_ms <= ?5)"
        "  AND iif(?6, state = 'finished', state <> 'importing' AND state <> 'pruning')"
        "  AND id <> ?7 AND (?8 = '{}' OR ?8 = labels OR NOT EXISTS (SELECT 1 FROM json_each(?8) "
        "AS wanted"
        "    WHERE NOT EXISTS (SELECT 1 FROM json_each(labels)"
        "      WHERE key = wanted.key AND value = wanted.value)))";
    g_autofree char *sql = g_strdup_printf(
        "SELECT id, mode, state, coverage FROM run LEFT JOIN verdict ON verdict.run = id "
        "WHERE %s AND %s ORDER BY submitted_ms DESC, id DESC",
        side->run ? "id = ?1" : "(kind = 'submitted' OR ?2 IS NOT NULL)", conditions);
    g_autofree char *labels = pairs_to_json(side->labels, side->n_labels);
    SCOPED(query_close)
    struct query *rows =
        QUERY(source, sql, INT_CELL(side->run), text_or_null(side->values[SIDE_UUID]),
              text_or_null(side->values[SIDE_NAME]), text_or_null(side->values[SIDE_BY]),
              INT_CELL(side->finished_by_ms), INT_CELL(side->finished_only),
              INT_CELL(side->except_run), TEXT_CELL(labels));
    *runs = (struct side_runs){0};
    while (query_next(rows)) {
        bool is_perf = strcmp(query_text(rows, "mode"), mode_names[MODE_PERF]) == 0;
        struct side_run run = {query_int(rows, "id"), is_perf ? MODE_PERF : MODE_ACCURACY,
                               strcmp(query_text(rows, "state"), "finished") == 0,
                               query_int(rows, "coverage")};
        ARENA_APPEND(arena, runs, items, run);
    }
    return query_check(rows, err);
}
