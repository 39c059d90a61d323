#include "coordinator/store/transfer.h"

#include "coordinator/store/db.h"
#include "coordinator/store/failure.h"
#include "coordinator/store/migrate.h"
#include "coordinator/store/transfer_bisections.h"
#include "coordinator/store/transfer_check.h"
#include "schema/base/text.h"
#include "schema/wire/transfer.h"

#define RESULTS_IN_A_STEP 1024
#define RUNS_IN_A_STEP 128
#define BUSY_TIMEOUT_MS 5000
#define MAX_PARTS 2
#define MAX_REFERENCES 6

struct transfer {
    sqlite3 *db;
    struct store *store; /* owns `db` */
    char *path;
};

enum table_id {
    RUN,
    TARGET,
    OPERATION,
    PHRASE,
    CASE,
    ENVIRONMENT,
    LIBRARY,
    RESULT,
    OUTPUT,
    DETAIL,
    TABLES
};

struct reference {
    const char *column;
    enum table_id table;
};

/* How rows hang together. Their other columns are copied whatever they are. */
static const struct table {
    const char *name;
    /* The columns that name a row in any history; "" if it is always new; NULL if it has no id. */
    const char *identity;
    struct reference references[MAX_REFERENCES];
    enum table_id
        parts[MAX_PARTS]; /* whose rows come with each of its own, by their first reference */
} tables[TABLES] = {
    [RUN] = {"run", "uuid", .parts = {TARGET}},
    [TARGET] = {"target", "run position", {{"run", RUN}}},
    [OPERATION] = {"operation", "name defaults"},
    [PHRASE] = {"phrase", "text"},
    [CASE] = {"test_case", "key", {{"operation", OPERATION}, {"changes", PHRASE}}},
    [ENVIRONMENT] = {"environment", "fingerprint", .parts = {LIBRARY}},
    [LIBRARY] = {"library", NULL, {{"environment", ENVIRONMENT}}},
    [RESULT] = {"result",
                "",
                {{"run", RUN},
                 {"target", TARGET},
                 {"test_case", CASE},
                 {"environment", ENVIRONMENT},
                 {"method", PHRASE},
                 {"code_hash", PHRASE}},
                .parts = {OUTPUT, DETAIL}},
    [OUTPUT] = {"output", NULL, {{"result", RESULT}}},
    [DETAIL] = {"detail", NULL, {{"result", RESULT}}},
};

/* One table's statements. Each reads or binds the source's id, then the other columns in order. */
struct copier {
    sqlite3_stmt *read_one, *read_parts; /* from the source */
    const char *read;                    /* how any such statement begins, up to its WHERE */
    sqlite3_stmt *find, *insert;         /* in the destination */
    GHashTable *ids;                     /* the source's to the destination's */
    enum table_id *referred;             /* for each column; TABLES if it is no reference */
    bool *identifies;                    /* for each column: `find` takes it */
};

struct copy {
    sqlite3 *from, *to;
    struct arena *arena;
    struct copier copiers[TABLES];
    struct error *err;
};

static int prepare(sqlite3 *db, const char *sql, sqlite3_stmt **statement, struct error *err)
{
    return sqlite3_prepare_v2(db, sql, -1, statement, NULL) == SQLITE_OK ? 0 : fail_sqlite(db, err);
}

static void finalize(sqlite3_stmt *statement)
{
    sqlite3_finalize(statement);
}

DEFINE_SCOPED(sqlite3_stmt, finalize)

/* Returns 1 with a row, or 0 at the end. */
static int step_row(sqlite3_stmt *statement, struct error *err)
{
    int rc = sqlite3_step(statement);
    if (rc != SQLITE_ROW && rc != SQLITE_DONE)
        return fail_sqlite(sqlite3_db_handle(statement), err);
    return rc == SQLITE_ROW;
}

static int check_source(struct transfer *transfer, struct error *err)
{
    if (!g_file_test(transfer->path, G_FILE_TEST_IS_REGULAR))
        return fail(err, ERR_INPUT, "there is no such file");
    if (sqlite3_open_v2(transfer->path, &transfer->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail_sqlite(transfer->db, err);
    sqlite3_busy_timeout(transfer->db, BUSY_TIMEOUT_MS);
    sqlite3_db_config(transfer->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    int version = layout_version(transfer->db, &history_layout, err);
    if (version == 0)
        return fail(err, ERR_INPUT, "the file is empty");
    if (version > 0 && version < history_layout.n_migrations)
        return fail(err, ERR_INPUT, "an older gpufarm wrote it; export it again with this release");
    return MIN(version, 0);
}

struct transfer *transfer_open(const char *path, struct error *err)
{
    SCOPED(transfer_close) struct transfer *transfer = g_new0(struct transfer, 1);
    transfer->path = g_strdup(path);
    int rc = check_source(transfer, err);
    transfer->store = db_adopt(transfer->db, path);
    if (rc == 0)
        return g_steal_pointer(&transfer);
    err->kind = ERR_INPUT;
    error_add_prefix(err, "%s", path);
    return NULL;
}

void transfer_close(struct transfer *transfer)
{
    store_close(transfer->store);
    g_free(transfer->path);
    g_free(transfer);
}

int transfer_backup(struct transfer *transfer, const char *path, struct error *err)
{
    SCOPED(finalize) sqlite3_stmt *vacuum = NULL;
    if (prepare(transfer->db, "VACUUM INTO ?", &vacuum, err) < 0)
        return -1;
    sqlite3_bind_text(vacuum, 1, path, -1, SQLITE_STATIC);
    return step_row(vacuum, err) < 0 ? error_prefix(err, "%s", path) : 0;
}

int transfer_blobs(struct transfer *transfer, const struct home *home, struct error *err)
{
    /* A plain history or a backup can be imported too, and has no such table. */
    if (sqlite3_table_column_metadata(transfer->db, NULL, "exported_blob", NULL, NULL, NULL, NULL,
                                      NULL, NULL) != SQLITE_OK)
        return 0;
    SCOPED(finalize) sqlite3_stmt *chunks = NULL;
    if (prepare(transfer->db,
                "SELECT ifnull(sha256, ''), start, size, data FROM exported_blob ORDER BY sha256, "
                "start",
                &chunks, err) < 0)
        return -1;
    SCOPED(intake_free) struct intake *intake = intake_new(home);
    int more;
    while ((more = step_row(chunks, err)) > 0) {
        struct blob_chunk chunk = {
            .sha256 = (const char *)sqlite3_column_text(chunks, 0),
            .offset = sqlite3_column_int64(chunks, 1),
            .size = sqlite3_column_int64(chunks, 2),
            .data.data = sqlite3_column_blob(chunks, 3),
        };
        chunk.data.size = (size_t)sqlite3_column_bytes(chunks, 3);
        struct blob_receipt receipt;
        if (intake_add(intake, &chunk, &receipt, err) < 0)
            return -1;
    }
    return more;
}

void chore_add_step(struct chore_reply *total, const struct chore_reply *step)
{
    total->runs += step->runs;
    total->results += step->results;
    total->done = step->done;
}

static enum table_id referred_by(const struct table *table, const char *column)
{
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        if (g_strcmp0(table->references[i].column, column) == 0)
            return table->references[i].table;
    }
    return TABLES;
}

static int prepare_copier(struct copy *copy, enum table_id id)
{
    const struct table *table = &tables[id];
    struct copier *copier = &copy->copiers[id];
    struct arena *arena = copy->arena;
    SCOPED(finalize) sqlite3_stmt *all = NULL;
    if (prepare(copy->to, arena_printf(arena, "SELECT * FROM %s", table->name), &all, copy->err) <
        0)
        return -1;
    g_auto(GStrv) identity = g_strsplit(table->identity ? table->identity : "", " ", -1);
    const char *columns = "", *values = "", *match = "true";
    copier->referred = ARENA_NEW(arena, enum table_id, sqlite3_column_count(all) + 1);
    copier->identifies = ARENA_NEW(arena, bool, sqlite3_column_count(all) + 1);
    for (int i = 0, n = 1; i < sqlite3_column_count(all); i++) {
        const char *column = sqlite3_column_name(all, i);
        if (strcmp(column, "id") == 0)
            continue;
        columns = arena_printf(arena, "%s%s%s", columns, n > 1 ? ", " : "", column);
        values = arena_printf(arena, "%s%s?%d", values, n > 1 ? ", " : "", n);
        copier->referred[n] = referred_by(table, column);
        copier->identifies[n] = g_strv_contains((const char *const *)identity, column);
        if (copier->identifies[n])
            match = arena_printf(arena, "%s AND %s = ?%d", match, column, n);
        n++;
    }
    copier->ids = g_hash_table_new(NULL, NULL);
    const char *read = arena_printf(arena, "SELECT %s, %s FROM %s WHERE",
                                    table->identity ? "id" : "0", columns, table->name);
    copier->read = read;
    const char *owner = table->references[0].column;
    const char *insert =
        arena_printf(arena, "INSERT INTO %s (%s) VALUES (%s)", table->name, columns, values);
    const char *find = arena_printf(arena, "SELECT id FROM %s WHERE %s", table->name, match);
    if (owner && prepare(copy->from, arena_printf(arena, "%s %s = ?", read, owner),
                         &copier->read_parts, copy->err) < 0)
        return -1;
    if (!text_empty(table->identity) && (prepare(copy->from, arena_printf(arena, "%s id = ?", read),
                                                 &copier->read_one, copy->err) < 0 ||
                                         prepare(copy->to, find, &copier->find, copy->err) < 0))
        return -1;
    return prepare(copy->to, insert, &copier->insert, copy->err);
}

static int64_t copy_by_id(struct copy *copy, enum table_id table, int64_t source_id);
static int64_t copy_row(struct copy *copy, enum table_id table, sqlite3_stmt *row);

/* `id` stands for the value, unless it is 0. */
static void bind_column(sqlite3_stmt *statement, int column, sqlite3_value *value, int64_t id)
{
    if (id)
        sqlite3_bind_int64(statement, column, id);
    else
        sqlite3_bind_value(statement, column, value);
}

/* Binds the row to the table's `find` and `insert`, copying first what it refers to. */
static int bind_row(struct copy *copy, enum table_id table, sqlite3_stmt *row)
{
    const struct copier *copier = &copy->copiers[table];
    for (int column = 1, end = sqlite3_column_count(row); column < end; column++) {
        int64_t id = 0;
        if (copier->referred[column] != TABLES && sqlite3_column_type(row, column) != SQLITE_NULL)
            id = copy_by_id(copy, copier->referred[column], sqlite3_column_int64(row, column));
        if (id < 0)
            return -1;
        sqlite3_value *value = sqlite3_column_value(row, column);
        bind_column(copier->insert, column, value, id);
        if (copier->identifies[column])
            bind_column(copier->find, column, value, id);
    }
    return 0;
}

static int copy_parts(struct copy *copy, enum table_id table, int64_t owner_id)
{
    sqlite3_stmt *rows = copy->copiers[table].read_parts;
    sqlite3_bind_int64(rows, 1, owner_id);
    int more;
    while ((more = step_row(rows, copy->err)) > 0) {
        if (copy_row(copy, table, rows) < 0)
            return -1;
    }
    sqlite3_reset(rows);
    return more;
}

/* Returns the row's id in the destination, which may have had it already. */
static int64_t copy_row(struct copy *copy, enum table_id table, sqlite3_stmt *row)
{
    struct copier *copier = &copy->copiers[table];
    int64_t source_id = sqlite3_column_int64(row, 0);
    if (bind_row(copy, table, row) < 0)
        return -1;
    int found = copier->find ? step_row(copier->find, copy->err) : 0;
    if (found < 0 || (!found && step_row(copier->insert, copy->err) < 0))
        return -1;
    int64_t id =
        found ? sqlite3_column_int64(copier->find, 0) : sqlite3_last_insert_rowid(copy->to);
    sqlite3_reset(copier->find);
    sqlite3_reset(copier->insert);
    g_hash_table_insert(copier->ids, GSIZE_TO_POINTER(source_id), GSIZE_TO_POINTER(id));
    const enum table_id *parts = tables[table].parts;
    for (size_t i = 0; !found && i < MAX_PARTS && parts[i]; i++)
        if (copy_parts(copy, parts[i], source_id) < 0)
            return -1;
    return id;
}

static int64_t copy_by_id(struct copy *copy, enum table_id table, int64_t source_id)
{
    struct copier *copier = &copy->copiers[table];
    int64_t id =
        (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(copier->ids, GSIZE_TO_POINTER(source_id)));
    if (id)
        return id;
    sqlite3_reset(copier->read_one);
    sqlite3_bind_int64(copier->read_one, 1, source_id);
    int found = step_row(copier->read_one, copy->err);
    if (found == 0)
        return fail(copy->err, ERR_INPUT, "a row of %s is missing", tables[table].name);
    return found < 0 ? -1 : copy_row(copy, table, copier->read_one);
}

/* Goes on after the last job that the destination has. */
static int copy_run_part(struct copy *copy, struct store *to, int64_t source_run, const char *state,
                         struct chore_reply *step)
{
    int64_t run = copy_by_id(copy, RUN, source_run);
    const char *sql = arena_printf(copy->arena, "%s run = ? AND job >= ? ORDER BY job",
                                   copy->copiers[RESULT].read);
    SCOPED(finalize) sqlite3_stmt *results = NULL;
    if (run < 0 || prepare(copy->from, sql, &results, copy->err) < 0)
        return -1;
    sqlite3_bind_int64(results, 1, source_run);
    sqlite3_bind_int64(
        results, 2,
        db_select_int(to, "SELECT max(job) + 1 FROM result WHERE run = ?", ARGS(INT_CELL(run))));
    int more;
    while ((more = step_row(results, copy->err)) > 0 && step->results < RESULTS_IN_A_STEP) {
        if (copy_row(copy, RESULT, results) < 0)
            return -1;
        step->results++;
    }
    if (more < 0)
        return -1;
    step->runs += !more;
    db_write(to, "UPDATE run SET state = ? WHERE id = ?",
             ARGS(TEXT_CELL(more ? "importing" : state), INT_CELL(run)));
    return 0;
}

static bool is_wanted(const GArray *only, int64_t run)
{
    for (guint i = 0; only && i < only->len; i++) {
        if (g_array_index(only, int64_t, i) == run)
            return true;
    }
    return !only;
}

static int copy_next_part(struct copy *copy, struct store *to, const GArray *only,
                          struct chore_reply *step)
{
    for (enum table_id table = 0; table < TABLES; table++) {
        if (prepare_copier(copy, table) < 0)
            return -1;
    }
    SCOPED(finalize) sqlite3_stmt *runs = NULL;
    if (prepare(copy->from, "SELECT id, uuid, state FROM run WHERE finished_ms NOTNULL ORDER BY id",
                &runs, copy->err) < 0)
        return -1;
    int more;
    while ((more = step_row(runs, copy->err)) > 0) {
        int64_t run = sqlite3_column_int64(runs, 0);
        const char *uuid = (const char *)sqlite3_column_text(runs, 1);
        const char *state = (const char *)sqlite3_column_text(runs, 2);
        bool is_whole =
            uuid && state && text_find(state, run_state_names, RUN_STATES) >= RUN_FINISHED;
        if (!is_whole || !is_wanted(only, run) ||
            db_select_int(to, "SELECT id FROM run WHERE uuid = ? AND state <> 'importing'",
                          ARGS(TEXT_CELL(uuid))))
            continue;
        if (copy_run_part(copy, to, run, state, step) < 0)
            return -1;
        if (step->results >= RESULTS_IN_A_STEP || step->runs >= RUNS_IN_A_STEP)
            return 0;
    }
    step->done = true;
    return more;
}

int transfer_step(struct transfer *transfer, struct store *to, const GArray *only,
                  struct chore_reply *step, struct error *err)
{
    *step = (struct chore_reply){0};
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct copy copy = {.from = transfer->db, .to = db_connection(to), .arena = arena, .err = err};
    struct transfer_marks marks = transfer_marks_take(to);
    /* A damaged file must not cost the other writes of the transaction. */
    db_write(to, "SAVEPOINT transfer", NO_ARGS);
    int rc = sqlite3_get_autocommit(copy.to) ? fail_sqlite(copy.to, err)
                                             : copy_next_part(&copy, to, only, step);
    if (rc == 0)
        rc = transfer_check(to, marks, err);
    if (rc == 0 && step->done)
        rc = transfer_bisections(transfer->store, to, !only, err);
    for (enum table_id table = 0; table < TABLES; table++) {
        struct copier *copier = &copy.copiers[table];
        sqlite3_finalize(copier->read_one);
        sqlite3_finalize(copier->read_parts);
        sqlite3_finalize(copier->find);
        sqlite3_finalize(copier->insert);
        g_clear_pointer(&copier->ids, g_hash_table_unref);
    }
    if (rc < 0)
        db_write(to, "ROLLBACK TO transfer", NO_ARGS);
    db_write(to, "RELEASE transfer", NO_ARGS);
    return rc < 0 ? error_prefix(err, "copying from %s", transfer->path) : 0;
}
