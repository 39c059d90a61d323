#include "coordinator/store/transfer_check.h"

#include "coordinator/store/db.h"
#include "schema/stack/host.h"

#define COUNTS "jobs, left_out, passed, failed, crashed, timed_out, unsupported, errors"

struct transfer_marks transfer_marks_take(struct store *store)
{
    return (struct transfer_marks){
        .run = db_select_int(store, "SELECT max(id) FROM run", NO_ARGS),
        .result = db_select_int(store, "SELECT max(id) FROM result", NO_ARGS),
        .environment = db_select_int(store, "SELECT max(id) FROM environment", NO_ARGS),
    };
}

static int check_view(struct store *store, const char *view, const char *id, int64_t mark,
                      struct error *err)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT * FROM %s WHERE %s > %" G_GINT64_FORMAT, view, id, mark);
    sqlite3 *db = db_connection(store);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        return fail(err, ERR_INPUT, "one of its %s is damaged: %s", view, sqlite3_errmsg(db));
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

int transfer_check(struct store *store, struct transfer_marks marks, struct error *err)
{
    if (check_counts(store, marks.run, err) < 0 ||
        check_view(store, "runs", "id", marks.run, err) < 0 ||
        check_view(store, "results", "id", marks.result, err) < 0 ||
        check_view(store, "timings", "result", marks.result, err) < 0)
        return -1;
    return check_environments(store, marks.environment, err);
}
