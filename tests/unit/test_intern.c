/* What the history stores compactly comes out of the views as it went in. */
#include "tests/support/check.h"

#include "coordinator/store/intern.h"

#define INTEGERS 12 /* more than a case's row has columns for */

static const char *const words[] = {"default"};

static int open_store(void **state)
{
    struct error err;
    *state = store_open(":memory:", false, &err);
    return *state ? 0 : -1;
}

static int close_store(void **state)
{
    store_close(*state);
    return 0;
}

static struct op_spec wide_op(struct arena *arena)
{
    struct op_spec op = {.name = "wide", .n_params = INTEGERS + 1};
    struct param *params = ARENA_NEW(arena, struct param, op.n_params);
    for (int i = 0; i < INTEGERS; i++)
        params[i] = (struct param){arena_printf(arena, "i%d", i), PARAM_INT, PARAM_WORDS(words)};
    params[INTEGERS] = (struct param){"note", PARAM_TEXT, .fallback.text = ""};
    op.params = params;
    return op;
}

static void assert_params_survive(struct store *store, const struct test_case *test)
{
    SCOPED(case_interner_free) struct case_interner *cases = case_interner_new(store);
    int64_t id = intern_case(cases, test);
    assert_int_equal(intern_case(cases, test), id);
    int64_t environment = intern_environment(store, "host", &(struct environment){0});
    int64_t result = db_write(store,
                              "INSERT INTO result (run, job, target, test_case, environment, "
                              "status, flaky, finished_ms) VALUES (1, ?1, 1, ?1, ?2, 'pass', 0, 0)",
                              ARGS(INT_CELL(id), INT_CELL(environment)));
    g_autoptr(GString) expected = g_string_new(NULL);
    case_params_json(test, expected);
    SCOPED(db_done)
    struct rows *row =
        db_select(store, "SELECT params FROM results WHERE id = ?", ARGS(INT_CELL(result)));
    assert_true(db_next(row));
    assert_string_equal(db_text(row, 0), expected->str);
}

static void every_parameter_comes_back(void **state)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct op_spec op = wide_op(arena);
    struct test_case test = {.op = &op};
    case_fill_defaults(&test, 0);
    assert_params_survive(*state, &test);
    test.values[INTEGERS].text = "100%d \"sure\" %";
    for (int i = INTEGERS - 1; i >= 0; i--) {
        test.values[i].i = i % 2 ? INT64_MAX - i : -1 - i;
        assert_params_survive(*state, &test);
    }
    test.values[1].i = INT_WORD(0);
    assert_params_survive(*state, &test);
}

static void cases_that_differ_in_numbers_share_their_text(void **state)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct op_spec op = wide_op(arena);
    struct test_case test = {.op = &op};
    case_fill_defaults(&test, 0);
    for (test.values[0].i = 1; test.values[0].i < 5; test.values[0].i++)
        assert_params_survive(*state, &test);
    assert_int_equal(db_select_int(*state, "SELECT count(*) FROM phrase", NO_ARGS), 1);
}

static void an_id_does_not_outlive_a_rollback(void **state)
{
    struct store *store = *state;
    struct error err;
    intern_phrase(store, "first");
    db_write(store, "INSERT INTO phrase (text) VALUES ('first')", NO_ARGS);
    assert_fails_with(store_commit(store, &err), err, "UNIQUE");
    int64_t second = intern_phrase(store, "second").integer;
    assert_int_not_equal(intern_phrase(store, "first").integer, second);
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_parameter_comes_back),
        STORE_TEST(cases_that_differ_in_numbers_share_their_text),
        STORE_TEST(an_id_does_not_outlive_a_rollback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
