/* Migrations, on layouts of this test's own, and the history's journal. */
#include "tests/support/check.h"

#include <glib/gstdio.h>

#include "coordinator/store/db.h"
#include "coordinator/store/migrate.h"
#include "tests/support/scratch.h"

static const char *const steps[] = {
    "CREATE TABLE setting (name PRIMARY KEY, value); CREATE TABLE t (a); INSERT INTO t VALUES (7)",
    "ALTER TABLE t RENAME COLUMN a TO b",
    "UPDATE t SET b = 0; UPDATE no_such_table SET b = 0",
};
static const struct layout first = {steps, 1, "CREATE VIEW v AS SELECT a AS x FROM t"};
static const struct layout second = {steps, 2, "CREATE VIEW v AS SELECT b AS x FROM t"};
static const struct layout new_views = {steps, 2, "CREATE VIEW v AS SELECT b + 1 AS x FROM t"};
static const struct layout faulty = {steps, 3, ""};

static int64_t value_of(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return value;
}

static void a_history_moves_forward_whole_or_not_at_all(G_GNUC_UNUSED void **state)
{
    sqlite3 *db = NULL;
    sqlite3_open(":memory:", &db);
    struct error err;
    assert_succeeds(layout_apply(db, &first, &err), err);
    assert_fails_with(layout_apply(db, &faulty, &err), err, "cannot migrate to version 3");
    assert_int_equal(value_of(db, "SELECT a + x FROM t, v"), 14);
    assert_int_equal(layout_version(db, &faulty, &err), 1);

    assert_succeeds(layout_apply(db, &second, &err), err);
    assert_int_equal(value_of(db, "SELECT x FROM v"), 7);
    assert_succeeds(layout_apply(db, &new_views, &err), err);
    assert_int_equal(value_of(db, "SELECT x FROM v"), 8);
    int changes = sqlite3_total_changes(db);
    assert_succeeds(layout_apply(db, &new_views, &err), err);
    assert_int_equal(sqlite3_total_changes(db), changes);
    assert_fails_with(layout_apply(db, &first, &err), err, "a newer gpufarm wrote this history");
    sqlite3_close(db);
}

static void another_programs_database_is_left_alone(G_GNUC_UNUSED void **state)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, HISTORY_FILE, NULL);
    sqlite3 *db = NULL;
    sqlite3_open(path, &db);
    sqlite3_exec(db, "CREATE TABLE recipes (name)", NULL, NULL, NULL);
    struct error err;
    assert_null(store_open(path, true, &err));
    assert_contains(err.text, "not a gpufarm history");
    assert_int_equal(value_of(db, "SELECT count(*) FROM sqlite_schema"), 1);
    assert_true(value_of(db, "SELECT journal_mode = 'delete' FROM pragma_journal_mode"));
    sqlite3_close(db);
    scratch_remove(folder);
}

static void wal_is_used_only_where_it_is_allowed(G_GNUC_UNUSED void **state)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, HISTORY_FILE, NULL);
    for (int use_wal = 1; use_wal >= 0; use_wal--) {
        struct error err;
        SCOPED(store_close) struct store *store = store_open(path, use_wal, &err);
        check_that(store, "%s\n", err.text);
        sqlite3 *db = db_connection(store);
        assert_int_equal(value_of(db, "SELECT journal_mode = 'wal' FROM pragma_journal_mode"),
                         use_wal);
        assert_int_equal(value_of(db, "PRAGMA synchronous"), 2);
    }
    scratch_remove(folder);
}

static void a_log_that_a_reader_stretched_is_cut_back(G_GNUC_UNUSED void **state)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, HISTORY_FILE, NULL);
    struct error err;
    struct store *store = store_open(path, true, &err);
    check_that(store, "%s\n", err.text);
    sqlite3 *reader = NULL;
    sqlite3_open(path, &reader);
    sqlite3_exec(reader, "BEGIN; SELECT count(*) FROM runs", NULL, NULL, NULL);
    for (int64_t i = 0; !store_wal_is_long(store); i++) {
        assert_true(i < 100);
        db_write(store, "INSERT INTO setting VALUES (?, zeroblob(16e6))", ARGS(INT_CELL(i)));
        assert_succeeds(store_commit(store, &err), err);
    }
    store_trim_wal(store);
    assert_true(store_wal_is_long(store));
    sqlite3_close(reader);
    store_trim_wal(store);
    assert_false(store_wal_is_long(store));
    store_close(store);
    scratch_remove(folder);
}

static void the_log_is_reused_after_a_checkpoint(G_GNUC_UNUSED void **state)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, HISTORY_FILE, NULL);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    struct error err;
    struct store *store = store_open(path, true, &err);
    check_that(store, "%s\n", err.text);
    for (int64_t i = 0; i < 3; i++) {
        db_write(store, "INSERT INTO setting VALUES (?, zeroblob(9e6))", ARGS(INT_CELL(i)));
        assert_false(store_is_settled(store));
        assert_succeeds(store_commit(store, &err), err);
        assert_true(store_is_settled(store));
        store_checkpoint_if_due(store);
    }
    GStatBuf status;
    assert_int_equal(g_stat(log, &status), 0);
    assert_in_range(status.st_size, 9000000, 10000000);
    store_close(store);
    scratch_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_history_moves_forward_whole_or_not_at_all),
        cmocka_unit_test(another_programs_database_is_left_alone),
        cmocka_unit_test(wal_is_used_only_where_it_is_allowed),
        cmocka_unit_test(a_log_that_a_reader_stretched_is_cut_back),
        cmocka_unit_test(the_log_is_reused_after_a_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
