/* Exports. SQLite refuses most changes to a file's bytes before our code sees them, so an input
 * damages one value of a real export: its first byte picks a column, and the rest is the value. */
#include <sqlite3.h>
#include <string.h>

#include "coordinator/analysis/environments.h"
#include "coordinator/report/summary.h"
#include "coordinator/store/backup.h"
#include "coordinator/store/db.h"
#include "coordinator/store/transfer.h"
#include "schema/base/file.h"
#include "schema/stack/folder.h"
#include "tests/fuzz/fuzz.h"

#define MOST_EXPORT_BYTES (1 << 20)
#define MOST_STEPS 100
#define COLUMNS_SQL \
    "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c " \
    "WHERE t.type = 'table' ORDER BY 1, 2"

/* A copy of the export that tests/fuzz/make-export left beside this program. */
static struct store *copy_export(struct arena *arena, const char **path)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    struct bytes contents;
    struct error err;
    if (file_read(arena_printf(arena, "%s-export.db", program), MOST_EXPORT_BYTES, arena, &contents,
                  &err) < 0)
        g_error("%s", err.text);
    *path = fuzz_scratch_file("export.db", contents, arena);
    sqlite3 *db = NULL;
    sqlite3_open(*path, &db);
    sqlite3_exec(db, "PRAGMA synchronous = OFF; PRAGMA ignore_check_constraints = ON", NULL, NULL,
                 NULL);
    return db_adopt(db, *path);
}

static sqlite3_stmt *prepare(struct store *export, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db_connection(export), sql, -1, &statement, NULL);
    return statement;
}

static void add_values(struct corpus *corpus)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    const char *path = NULL;
    SCOPED(store_close) struct store *export = copy_export(arena, &path);
    SCOPED(db_done) struct rows *columns = db_select(export, COLUMNS_SQL, NO_ARGS);
    for (int i = 0; db_next(columns); i++) {
        g_assert_cmpint(i, <=, UCHAR_MAX);
        sqlite3_stmt *first =
            prepare(export, arena_printf(arena, "SELECT \"%s\" FROM %s LIMIT 1",
                                         db_text(columns, 1), db_text(columns, 0)));
        g_autoptr(GString) seed = g_string_append_c(g_string_new(NULL), (char)i);
        if (sqlite3_step(first) == SQLITE_ROW) {
            const char *value = sqlite3_column_blob(first, 0);
            g_string_append_len(seed, value ? value : "", sqlite3_column_bytes(first, 0));
            corpus_add(corpus, seed->str, seed->len);
        }
        sqlite3_finalize(first);
    }
}

/* It changes the first row, and those like it. An empty value is NULL, where that is allowed. */
static int damage(struct store *export, struct bytes input, struct arena *arena, struct error *err)
{
    const unsigned char *bytes = input.data;
    const char *table = NULL, *column = NULL;
    struct rows *columns =
        db_select(export, COLUMNS_SQL " LIMIT 1 OFFSET ?", ARGS(INT_CELL(*bytes)));
    if (input.size > 0 && db_next(columns)) {
        table = arena_text(arena, db_text(columns, 0));
        column = arena_printf(arena, "\"%s\"", db_text(columns, 1));
    }
    db_done(columns);
    if (!table)
        return fail(err, ERR_INPUT, "no such column");
    sqlite3_stmt *update = prepare(
        export,
        arena_printf(arena,
                     "UPDATE OR IGNORE %s SET %s = iif(typeof(%s) = 'blob', "
                     "CAST(?1 AS BLOB), nullif(?1, '')) WHERE %s IS (SELECT %s FROM %s LIMIT 1)",
                     table, column, column, column, column, table));
    sqlite3_bind_text(update, 1, (const char *)bytes + 1, (int)input.size - 1, SQLITE_STATIC);
    sqlite3_step(update);
    return sqlite3_finalize(update) == SQLITE_OK ? 0 : fail(err, ERR_INPUT, "no value of its type");
}

static int import(const char *path, const struct home *home, struct store *history,
                  struct error *err)
{
    SCOPED(transfer_close) struct transfer *transfer = transfer_open(path, err);
    if (!transfer || import_blobs(home, path, err) < 0)
        return -1;
    struct chore_reply step = {0};
    for (int steps = 0; !step.done; steps++) {
        g_assert_cmpint(steps, <, MOST_STEPS);
        if (transfer_step(transfer, history, NULL, &step, err) < 0)
            return -1;
    }
    return 0;
}

/* What was let in may make its own run's report fail, but must not stop a query of all runs. */
static void read_history(const char *path, struct arena *arena)
{
    struct error err;
    SCOPED(source_close) struct source *source = source_open_file(path, &err);
    SCOPED(query_close)
    struct query *views =
        QUERY(source, "SELECT name FROM sqlite_master WHERE type = ?1", TEXT_CELL("view"));
    while (query_next(views)) {
        const char *sql = arena_printf(arena, "SELECT * FROM %s", query_text(views, "name"));
        SCOPED(query_close)
        struct query *rows = query_open(source, &(struct query_request){.sql = sql}, NULL);
        while (query_next(rows))
            continue;
        if (query_check(rows, &err) < 0)
            g_error("%s: %s", sql, err.text);
    }
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    struct env_list all;
    if (environments_all(environments, &all, &err) < 0)
        g_error("%s", err.text);
    struct summary summary;
    summary_load(source, 1, arena, &summary, &err);
}

static int check_export(struct bytes input, struct arena *arena, struct error *err)
{
    const char *path = NULL;
    SCOPED(store_close) struct store *export = copy_export(arena, &path);
    if (damage(export, input, arena, err) < 0)
        return -1;
    const struct home home = {.path = (char *)fuzz_scratch_path("home", arena)};
    const char *history_path = fuzz_scratch_file(HISTORY_FILE, (struct bytes){"", 0}, arena);
    SCOPED(store_close) struct store *history = store_open(history_path, false, err);
    g_assert_nonnull(history);
    int rc = import(path, &home, history, err);
    /* A damaged export must not cost the farm's other writes, which share its commit. */
    struct error lost;
    if (store_commit(history, &lost) < 0)
        g_error("%s", lost.text);
    read_history(history_path, arena);
    folder_remove(home.path);
    return rc;
}

const struct fuzz_target fuzz_export = {
    .name = "export", .add_seeds = add_values, .check = check_export, .cost = 100};
