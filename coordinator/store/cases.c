#include "coordinator/store/intern.h"

#include "schema/base/text.h"

#define CASE_NUMBERS 10 /* the columns n0 to n9 */

struct case_interner {
    struct store *store;
    GString *key, *json, *value;
    struct test_case defaults; /* of the last new case's operation */
    int64_t operation;
};

struct cell intern_phrase(struct store *store, const char *text)
{
    if (text_empty(text))
        return NULL_CELL;
    struct bytes name = {text, strlen(text)};
    int64_t id = db_recall(store, name);
    if (id)
        return INT_CELL(id);
    struct arguments row = ARGS(TEXT_CELL(text));
    id = db_select_int(store, "SELECT id FROM phrase WHERE text = ?", row);
    if (!id)
        id = db_write(store, "INSERT INTO phrase (text) VALUES (?)", row);
    db_remember(store, name, id);
    return INT_CELL(id);
}

struct case_interner *case_interner_new(struct store *store)
{
    struct case_interner *interner = g_new0(struct case_interner, 1);
    interner->store = store;
    interner->key = g_string_new(NULL);
    interner->json = g_string_new(NULL);
    interner->value = g_string_new(NULL);
    return interner;
}

void case_interner_free(struct case_interner *interner)
{
    g_string_free(interner->key, TRUE);
    g_string_free(interner->json, TRUE);
    g_string_free(interner->value, TRUE);
    g_free(interner);
}

static void intern_operation(struct case_interner *interner, const struct op_spec *op)
{
    if (interner->defaults.op == op)
        return;
    interner->defaults.op = op;
    case_fill_defaults(&interner->defaults, 0);
    case_params_json(&interner->defaults, g_string_truncate(interner->json, 0));
    struct arguments row = ARGS(TEXT_CELL(op->name), TEXT_CELL(interner->json->str));
    interner->operation = db_select_int(
        interner->store, "SELECT id FROM operation WHERE name = ? AND defaults = ?", row);
    if (!interner->operation)
        interner->operation =
            db_write(interner->store, "INSERT INTO operation (name, defaults) VALUES (?, ?)", row);
}

/* The format of a JSON object of the parameters that differ from the defaults, such as
 * {"dtype":"f16","n":%d}. The first integers go to `numbers`, and any others stay in the text. */
static const char *format_changes(struct case_interner *interner, const struct test_case *test,
                                  struct cell numbers[CASE_NUMBERS])
{
    GString *format = g_string_assign(interner->json, "{");
    size_t n_numbers = 0;
    for (size_t i = 0; i < test->op->n_params; i++) {
        const struct param *param = &test->op->params[i];
        const struct value *value = &test->values[i];
        if (param_equal(param, value, &interner->defaults.values[i]))
            continue;
        g_string_append(format, format->len > 1 ? ",\"" : "\"");
        g_string_append(g_string_append(format, param->name), "\":");
        if (param->type == PARAM_INT && !param_word(param, value) && n_numbers < CASE_NUMBERS) {
            numbers[n_numbers++] = INT_CELL(value->i);
            g_string_append(format, "%d");
        } else {
            case_value_json(param, value, g_string_truncate(interner->value, 0));
            g_string_replace(interner->value, "%", "%%", 0);
            g_string_append(format, interner->value->str);
        }
    }
    while (n_numbers < CASE_NUMBERS)
        numbers[n_numbers++] = NULL_CELL;
    return g_string_append_c(format, '}')->str;
}

int64_t intern_case(struct case_interner *interner, const struct test_case *test)
{
    struct store *store = interner->store;
    case_key(test, g_string_truncate(interner->key, 0));
    struct cell key = TEXT_CELL(interner->key->str);
    int64_t id = db_select_int(store, "SELECT id FROM test_case WHERE key = ?", ARGS(key));
    if (id)
        return id;
    intern_operation(interner, test->op);
    struct cell n[CASE_NUMBERS];
    struct cell changes = intern_phrase(store, format_changes(interner, test, n));
    return db_write(store,
                    "INSERT INTO test_case (operation, key, changes, n0, n1, n2, n3, n4, n5, n6, "
                    "n7, n8, n9) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    ARGS(INT_CELL(interner->operation), key, changes, n[0], n[1], n[2], n[3], n[4],
                         n[5], n[6], n[7], n[8], n[9]));
}
