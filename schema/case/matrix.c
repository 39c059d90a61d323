/* A matrix's records and its options. */
#include "schema/case/matrix.h"

#include <string.h>

#include "schema/base/text.h"
#include "schema/stack/selector.h"
#include "schema/stack/variables.h"

#define MAX_LABELS 64
#define MAX_TEXT_BYTES 1024 /* of a name, a label or a variable's value */

const char *const mode_names[MODES] = {"accuracy", "perf"};
ENUM_TYPE(mode);

extern const struct type setting_type, block_type, known_failure_type;

RECORD_TYPE(setting, FIELD(setting, key), LIST(setting, values), FIELD(setting, place));

RECORD_TYPE(pattern, LIST_OF(pattern, settings, setting));

RECORD_TYPE(block, FIELD(block, op), FIELD(block, place), LIST_OF(block, settings, setting),
            LIST_OF(block, excludes, pattern), FIELD(block, from_suite));

RECORD_TYPE(known_failure, FIELD_OF(known_failure, covers, pattern), FIELD(known_failure, reason),
            FIELD(known_failure, place));

RECORD_TYPE(matrix, FIELD(matrix, name), FIELD(matrix, description), LIST_OF(matrix, blocks, block),
            LIST_OF(matrix, codes, code), LIST(matrix, with), LIST_OF(matrix, excludes, pattern),
            LIST(matrix, devices), LIST(matrix, stacks), LIST_OF(matrix, variables, setting),
            LIST(matrix, labels), FIELD_OF(matrix, mode, mode), LIST(matrix, turns),
            FIELD(matrix, timeout_ms), FIELD(matrix, deadline_ms),
            LIST_OF(matrix, known, known_failure), FIELD(matrix, priority),
            FIELD(matrix, baseline));

struct setting *settings_find(struct setting *settings, size_t count, const char *key)
{
    for (size_t s = 0; s < count; s++)
        if (g_ascii_strcasecmp(settings[s].key, key) == 0)
            return &settings[s];
    return NULL;
}

int setting_add_list(struct setting *setting, const char *list, struct arena *arena,
                     struct error *err)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    if (!*items)
        return fail(err, ERR_INPUT, "%s has no value", setting->key);
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            return fail(err, ERR_INPUT, "%s has an empty value in \"%.200s\"", setting->key, list);
        ARENA_APPEND(arena, setting, values, arena_text(arena, *item));
    }
    return 0;
}

static int check_text(const char *what, const char *text, struct error *err)
{
    if (text && strlen(text) > MAX_TEXT_BYTES)
        return fail(err, ERR_INPUT, "%s is longer than %d bytes", what, MAX_TEXT_BYTES);
    if (text && !g_utf8_validate(text, -1, NULL))
        return fail(err, ERR_INPUT, "%s is not valid UTF-8", what);
    return 0;
}

static int check_variable(const struct setting *variable, struct error *err)
{
    if (variable_check_name(variable->key, err) < 0)
        return -1;
    if (!variable->n_values)
        return fail(err, ERR_INPUT, "%s has no value", variable->key);
    for (size_t v = 0; v < variable->n_values; v++)
        if (check_text(variable->key, variable->values[v], err) < 0)
            return -1;
    return 0;
}

int matrix_check_options(const struct matrix *matrix, struct error *err)
{
    if (check_text("the baseline", matrix->baseline, err) < 0)
        return -1;
    for (size_t i = 0; i < matrix->n_devices; i++)
        if (selector_check(matrix->devices[i], err) < 0)
            return -1;
    for (size_t i = 0; i < matrix->n_variables; i++)
        if (check_variable(&matrix->variables[i], err) < 0)
            return -1;
    if (matrix->n_labels > MAX_LABELS)
        return fail(err, ERR_INPUT, "a run may have %d labels", MAX_LABELS);
    for (size_t i = 0; i < matrix->n_labels; i++)
        if (check_text("a label's name", matrix->labels[i].name, err) < 0 ||
            check_text("a label's value", matrix->labels[i].value, err) < 0)
            return -1;
    if (MIN(matrix->timeout_ms, matrix->deadline_ms) < 0 ||
        MAX(matrix->timeout_ms, matrix->deadline_ms) > LONGEST_DURATION_MS)
        return fail(err, ERR_INPUT, "a timeout or a deadline is out of range");
    if (matrix->priority < -MAX_PRIORITY || matrix->priority > MAX_PRIORITY)
        return fail(err, ERR_INPUT, "a priority is from -%d to %d", MAX_PRIORITY, MAX_PRIORITY);
    return check_text("the run's name", matrix->name, err);
}

static int set_list(const char ***items, size_t *count, const char *option,
                    const char *const *values, struct arena *arena, struct error *err)
{
    struct setting list = {.key = option};
    for (; *values; values++)
        if (setting_add_list(&list, *values, arena, err) < 0)
            return -1;
    *items = list.values;
    *count = list.n_values;
    return 0;
}

static int split_pair(const char *option, const char *text, struct arena *arena, struct pair *pair,
                      struct error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return fail(err, ERR_INPUT, "%s takes NAME=VALUE, not \"%.200s\"", option, text);
    *pair = (struct pair){arena_textn(arena, text, (size_t)(equals - text)),
                          arena_text(arena, equals + 1)};
    return 0;
}

static int set_variable(struct matrix *matrix, const char *text, struct arena *arena,
                        struct error *err)
{
    struct pair pair;
    if (split_pair("env", text, arena, &pair, err) < 0)
        return -1;
    struct setting variable = {.key = pair.name, .place = ""};
    if (setting_add_list(&variable, pair.value, arena, err) < 0)
        return -1;
    struct setting *slot = settings_find(matrix->variables, matrix->n_variables, pair.name);
    if (slot)
        *slot = variable;
    else
        matrix->variables = arena_join(arena, matrix->variables, matrix->n_variables++, &variable,
                                       1, sizeof variable);
    return 0;
}

static int set_label(struct matrix *matrix, const char *text, struct arena *arena,
                     struct error *err)
{
    struct pair label;
    if (split_pair("label", text, arena, &label, err) < 0)
        return -1;
    size_t at = 0;
    while (at < matrix->n_labels && strcmp(matrix->labels[at].name, label.name) != 0)
        at++;
    if (at < matrix->n_labels)
        matrix->labels[at] = label;
    else
        matrix->labels =
            arena_join(arena, matrix->labels, matrix->n_labels++, &label, 1, sizeof label);
    return 0;
}

static int set_duration(int64_t *ms, const char *option, const char *text, struct error *err)
{
    if (text_to_duration_ms(text, ms, err) < 0)
        return error_prefix(err, "%s", option);
    return *ms ? 0 : fail(err, ERR_INPUT, "%s must be more than 0", option);
}

static int set_one(struct matrix *matrix, const char *option, const char *value,
                   struct arena *arena, struct error *err)
{
    if (strcmp(option, "env") == 0)
        return set_variable(matrix, value, arena, err);
    if (strcmp(option, "label") == 0)
        return set_label(matrix, value, arena, err);
    if (strcmp(option, "timeout") == 0)
        return set_duration(&matrix->timeout_ms, option, value, err);
    if (strcmp(option, "deadline") == 0)
        return set_duration(&matrix->deadline_ms, option, value, err);
    if (strcmp(option, "priority") == 0)
        return text_to_int(value, &matrix->priority, err) < 0 ? error_prefix(err, "%s", option) : 0;
    if (strcmp(option, "name") == 0) {
        matrix->name = arena_text(arena, value);
        return 0;
    }
    g_assert(strcmp(option, "mode") == 0);
    int mode = text_find(value, mode_names, MODES);
    if (mode < 0)
        return fail_unknown(err, "there is no mode", value, mode_names, MODES);
    matrix->mode = (enum mode)mode;
    return 0;
}

int matrix_set_option(struct matrix *matrix, const char *option, const char *const *values,
                      struct arena *arena, struct error *err)
{
    if (*values && strcmp(option, "turns") == 0)
        return set_list(&matrix->turns, &matrix->n_turns, option, values, arena, err);
    bool is_device = strcmp(option, "device") == 0;
    if (*values && (is_device || strcmp(option, "stack") == 0)) {
        if (set_list(is_device ? &matrix->devices : &matrix->stacks,
                     is_device ? &matrix->n_devices : &matrix->n_stacks, option, values, arena,
                     err) < 0)
            return -1;
        return matrix_check_options(matrix, err);
    }
    for (; *values; values++)
        if (set_one(matrix, option, *values, arena, err) < 0 ||
            matrix_check_options(matrix, err) < 0)
            return -1;
    return 0;
}

bool matrix_is_python(const struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->n_codes; i++)
        if (matrix->codes[i].kind != CODE_PYTHON)
            return false;
    return matrix->n_codes > 0;
}
