#include "schema/case/case.h"

#include <math.h>
#include <string.h>

#include "schema/base/json.h"
#include "schema/base/text.h"

#define MAX_KEY_BYTES 4096

const struct op_spec *catalog_op(const struct catalog *catalog, const char *name, struct error *err)
{
    for (size_t i = 0; i < catalog->n_ops; i++)
        if (g_ascii_strcasecmp(catalog->ops[i]->name, name) == 0)
            return catalog->ops[i];
    g_autofree const char **names = g_new(const char *, catalog->n_ops);
    for (size_t i = 0; i < catalog->n_ops; i++)
        names[i] = catalog->ops[i]->name;
    error_set_unknown(err, "there is no operation", name, names, catalog->n_ops);
    return NULL;
}

const struct suite *catalog_suite(const struct catalog *catalog, const char *name,
                                  struct error *err)
{
    g_autofree const char **names = g_new(const char *, catalog->n_suites);
    for (size_t i = 0; i < catalog->n_suites; i++)
        names[i] = catalog->suites[i].name;
    int found = text_find(name, names, catalog->n_suites);
    if (found >= 0)
        return &catalog->suites[found];
    error_set_unknown(err, "there is no suite", name, names, catalog->n_suites);
    return NULL;
}

int op_param_index(const struct op_spec *op, const char *name, struct error *err)
{
    const char *names[MAX_PARAMS];
    for (size_t p = 0; p < op->n_params; p++) {
        names[p] = op->params[p].name;
        if (names[p][0] == name[0] && strcmp(names[p], name) == 0)
            return (int)p;
    }
    int found = text_find(name, names, op->n_params);
    if (found >= 0 || !err)
        return found;
    g_autofree char *what = g_strconcat(op->name, " has no parameter", NULL);
    return fail_unknown(err, what, name, names, op->n_params);
}

static struct value default_value(const struct test_case *test, size_t p)
{
    const struct param *param = &test->op->params[p];
    return param->derive ? (struct value){.i = param->derive(test)} : param->fallback;
}

void case_fill_defaults(struct test_case *test, uint64_t given)
{
    for (size_t p = 0; p < test->op->n_params; p++)
        if (!(given >> p & 1))
            test->values[p] = default_value(test, p);
}

int case_validate(const struct test_case *test, struct error *err)
{
    return test->op->validate ? test->op->validate(test, err) : 0;
}

struct case_cost case_cost(const struct test_case *test)
{
    return test->op->cost ? test->op->cost(test) : (struct case_cost){0};
}

void case_key(const struct test_case *test, GString *out)
{
    const struct param *params = test->op->params;
    size_t sorted[MAX_PARAMS];
    size_t count = 0;
    for (size_t p = 0; p < test->op->n_params; p++) {
        struct value usual = default_value(test, p);
        if (!params[p].in_every_key && param_equal(&params[p], &test->values[p], &usual))
            continue;
        size_t at = count++;
        for (; at && strcmp(params[sorted[at - 1]].name, params[p].name) > 0; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = p;
    }
    g_string_append(out, test->op->name);
    for (size_t i = 0; i < count; i++) {
        g_string_append_c(out, ' ');
        g_string_append(out, params[sorted[i]].name);
        g_string_append_c(out, '=');
        param_format(&params[sorted[i]], &test->values[sorted[i]], out);
    }
}

int case_parse(const struct catalog *catalog, const char *key, struct arena *arena,
               struct test_case *test, struct error *err)
{
    char words[MAX_KEY_BYTES];
    if (g_strlcpy(words, key, sizeof words) >= sizeof words)
        return fail(err, ERR_INPUT, "a case's key may have %d bytes", MAX_KEY_BYTES - 1);
    char *rest = words;
    test->op = catalog_op(catalog, strsep(&rest, " "), err);
    if (!test->op)
        return -1;
    uint64_t given = 0;
    while (rest) {
        char *value = strsep(&rest, " ");
        int p = op_param_index(test->op, strsep(&value, "="), err);
        if (p < 0 ||
            param_parse(&test->op->params[p], value ? value : "", arena, &test->values[p], err) < 0)
            return -1;
        given |= UINT64_C(1) << p;
    }
    case_fill_defaults(test, given);
    return case_validate(test, err);
}

bool case_key_next_blob(const char **key, char sha256[SHA256_TEXT_SIZE])
{
    static const char mark[] = "=@";
    for (const char *found = strstr(*key, mark); found; found = strstr(*key, mark)) {
        *key = found + strlen(mark);
        g_strlcpy(sha256, *key, SHA256_TEXT_SIZE);
        if (sha256_is_valid(sha256))
            return true;
    }
    return false;
}

void case_value_json(const struct param *param, const struct value *value, GString *out)
{
    if (param->type == PARAM_TEXT) {
        json_append_text(out, value->text);
    } else if (param->type == PARAM_FILE && !value->text) {
        g_string_append(out, "null");
    } else { /* the other spellings need no escapes */
        bool is_number = !value->text && !param_word(param, value) && isfinite(value->re) &&
                         value->im == 0 && !signbit(value->im);
        g_string_append(out, is_number ? "" : "\"");
        param_format(param, value, out);
        g_string_append(out, is_number ? "" : "\"");
    }
}

void case_params_json(const struct test_case *test, GString *out)
{
    g_string_append_c(out, '{');
    for (size_t p = 0; p < test->op->n_params; p++) {
        g_string_append(out, p ? ",\"" : "\"");
        g_string_append(out, test->op->params[p].name);
        g_string_append(out, "\":");
        case_value_json(&test->op->params[p], &test->values[p], out);
    }
    g_string_append_c(out, '}');
}
