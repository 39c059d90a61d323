#include "coordinator/store/transfer_check.h"

#include "coordinator/store/db.h"
#include "schema/stack/host.h"

#define COUNTS "jobs, left_out, passed, failed, crashed, timed_out, unsupported, errors"

struct transfer_marks transfer_marks_take(struct store *store)
{
    return (struct transfer_marks){
        .run = db_select_int(store, "SELECT max(id) FROM run", NO_ARGS),
        .result = db_select_int(store, "SELECT max(id) FROM result", NO_ARGS),
        .test_case = db_select_int(store, "SELECT max(id) FROM test_case", NO_ARGS),
        .environment = db_select_int(store, "SELECT max(id) FROM environment", NO_ARGS),
    };
}

/* `query` ends with the column that is to be past the mark. */
static int read_back(struct store *store, const char *what, const char *query, int64_t mark,
                     struct error *err)
{
    g_autofree char *sql = g_strdup_printf("%s > %" G_GINT64_FORMAT, query, mark);
    sqlite3 *db = db_connection(store);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        return fail(err, ERR_INPUT, "one of its %s is damaged: %s", what, sqlite3_errmsg(db));
    return 0;
}

static int check_environments(struct store *store, int64_t mark, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(db_done)
    struct rows *rows =
        db_select(store, "SELECT description FROM environment WHERE id > ?", ARGS(INT_CELL(mark)));
    for (struct environment environment; db_next(rows);)
        if (record_from_json(&environment_type, db_text(rows, 0), arena, &environment, err) < 0)
            return error_prefix(err, "one of its environments is damaged");
    return 0;
}

static int check_counts(struct store *store, int64_t mark, struct error *err)
{
    if (db_select_int(store,
                      "SELECT count(*) FROM target WHERE run > ? "
                      "AND (min(" COUNTS ") < 0 OR max(" COUNTS ") > ?)",
                      ARGS(INT_CELL(mark), INT_CELL(INT32_MAX))))
        return fail(err, ERR_INPUT, "one of its runs has a count of jobs that cannot be");
    return 0;
}

/* Of `results`, only the columns that take JSON apart are read, and `params` once for each case. */
int transfer_check(struct store *store, struct transfer_marks marks, struct error *err)
{
    if (check_counts(store, marks.run, err) < 0 ||
        read_back(store, "runs", "SELECT * FROM runs WHERE id", marks.run, err) < 0 ||
        read_back(store, "cases", "SELECT json_patch(defaults, changes) FROM cases WHERE id",
                  marks.test_case, err) < 0 ||
        read_back(store, "results",
                  "SELECT known_reason FROM results WHERE known_entry NOTNULL AND id", marks.result,
                  err) < 0 ||
        read_back(store, "timings", "SELECT * FROM timings WHERE result", marks.result, err) < 0)
        return -1;
    return check_environments(store, marks.environment, err);
}
