#include "coordinator/store/db.h"

#include <math.h>

#include "coordinator/store/failure.h"
#include "coordinator/store/migrate.h"

#define BUSY_TIMEOUT_MS 5000
#define CHECKPOINT_PAGES 2048 /* 8 MiB, which holds nobody up for long */
#define LONG_WAL_PAGES 32768
#define PROBE_BYTES (1 << 20)
#define REMEMBERED_BYTES (16 << 20)

/* The cache holds the hot end of the indices; the log is cut back after a reader has stretched it.
 */
#define SETTINGS \
    "PRAGMA synchronous = FULL; PRAGMA cache_size = -49152; PRAGMA journal_size_limit = 67108864"

struct store {
    sqlite3 *db;
    char *path;
    GHashTable *statements;
    GHashTable *remembered; /* ids, by GBytes */
    size_t remembered_bytes;
    int wal_pages;
    bool checkpoint_is_due;
    bool spoiled;
    struct error cause;
};

sqlite3 *db_connection(const struct store *store)
{
    return store->db;
}

static void spoil_from_sqlite(struct store *store)
{
    if (!store->spoiled) {
        error_from_sqlite(store->db, &store->cause);
        error_add_prefix(&store->cause, "%s", store->path);
    }
    store->spoiled = true;
}

static void execute(struct store *store, const char *sql)
{
    if (!store->spoiled && sqlite3_exec(store->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        spoil_from_sqlite(store);
}

/* This takes the place of SQLite's own checkpoints, which would delay a commit's replies. */
static int after_wal_commit(void *context, G_GNUC_UNUSED sqlite3 *db,
                            G_GNUC_UNUSED const char *name, int pages)
{
    struct store *store = context;
    store->wal_pages = pages;
    store->checkpoint_is_due = pages >= CHECKPOINT_PAGES;
    return SQLITE_OK;
}

void store_checkpoint_if_due(struct store *store)
{
    if (store->checkpoint_is_due)
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    store->checkpoint_is_due = false;
}

bool store_wal_is_long(const struct store *store)
{
    return store->wal_pages >= LONG_WAL_PAGES;
}

void store_trim_wal(struct store *store)
{
    sqlite3_busy_timeout(store->db, 0);
    if (sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) ==
        SQLITE_OK)
        store->wal_pages = 0;
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static int set_up(struct store *store, bool use_wal, struct error *err)
{
    /* SQLite's count of its memory takes a lock for each allocation, and nothing reads it. Only a
     * process's first use of SQLite can turn it off; later this does nothing. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(store->path, &store->db, flags, NULL) != SQLITE_OK)
        return fail(err, ERR_HOST, "%s: %s", store->path, sqlite3_errmsg(store->db));
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* Before anything is changed in a file that may not be ours. */
    if (layout_version(store->db, &history_layout, err) < 0)
        return error_prefix(err, "%s", store->path);
    execute(store, use_wal ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode = DELETE");
    execute(store, SETTINGS);
    /* Someone who may only read the home can open the history only while its log files exist. */
    int keep_wal_files = 1;
    sqlite3_file_control(store->db, NULL, SQLITE_FCNTL_PERSIST_WAL, &keep_wal_files);
    sqlite3_wal_hook(store->db, after_wal_commit, store);
    if (store_commit(store, err) < 0)
        return -1;
    if (layout_apply(store->db, &history_layout, err) < 0)
        return error_prefix(err, "%s", store->path);
    return 0;
}

struct store *db_adopt(sqlite3 *db, const char *path)
{
    struct store *store = g_new0(struct store, 1);
    store->db = db;
    store->path = g_strdup(path);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    store->remembered =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    return store;
}

struct store *store_open(const char *path, bool use_wal, struct error *err)
{
    SCOPED(store_close) struct store *store = db_adopt(NULL, path);
    return set_up(store, use_wal, err) < 0 ? NULL : g_steal_pointer(&store);
}

void store_close(struct store *store)
{
    g_hash_table_unref(store->statements);
    g_hash_table_unref(store->remembered);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}

static void forget_ids(struct store *store)
{
    g_hash_table_remove_all(store->remembered);
    store->remembered_bytes = 0;
}

int64_t db_recall(const struct store *store, struct bytes name)
{
    g_autoptr(GBytes) key = g_bytes_new_static(name.data, name.size);
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(store->remembered, key));
}

void db_remember(struct store *store, struct bytes name, int64_t id)
{
    if (store->remembered_bytes > REMEMBERED_BYTES)
        forget_ids(store);
    store->remembered_bytes += name.size;
    g_hash_table_insert(store->remembered, g_bytes_new(name.data, name.size), GSIZE_TO_POINTER(id));
}

static bool in_transaction(const struct store *store)
{
    return !sqlite3_get_autocommit(store->db);
}

bool store_is_settled(const struct store *store)
{
    return !in_transaction(store) && !store->spoiled;
}

int store_commit(struct store *store, struct error *err)
{
    if (in_transaction(store))
        execute(store, "COMMIT");
    if (!store->spoiled)
        return 0;
    if (in_transaction(store))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    forget_ids(store);
    store->spoiled = false;
    *err = store->cause;
    return -1;
}

int store_probe(struct store *store, struct error *err)
{
    store_trim_wal(store);
    db_write(store, "REPLACE INTO setting (name, value) VALUES ('probe', zeroblob(?))",
             ARGS(INT_CELL(PROBE_BYTES)));
    if (store_commit(store, err) < 0)
        return -1;
    db_write(store, "DELETE FROM setting WHERE name = 'probe'", NO_ARGS);
    return store_commit(store, err);
}

static void bind_cell(sqlite3_stmt *statement, int index, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
        sqlite3_bind_null(statement, index);
        break;
    case CELL_INT:
        sqlite3_bind_int64(statement, index, cell->integer);
        break;
    case CELL_REAL: /* SQLite makes NULL of NaN */
        sqlite3_bind_double(statement, index, cell->real);
        break;
    case CELL_TEXT:
        sqlite3_bind_text(statement, index, cell->text, -1, SQLITE_STATIC);
        break;
    }
}

static sqlite3_stmt *prepare(struct store *store, const char *sql, struct arguments arguments)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    if (!statement) {
        if (sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) !=
            SQLITE_OK) {
            spoil_from_sqlite(store);
            return NULL;
        }
        g_hash_table_insert(store->statements, (char *)sql, statement);
    }
    for (size_t i = 0; i < arguments.count; i++)
        bind_cell(statement, (int)i + 1, &arguments.cells[i]);
    return statement;
}

static int64_t db_write_prepared(struct store *store, sqlite3_stmt *statement)
{
    if (!in_transaction(store))
        execute(store, "BEGIN IMMEDIATE");
    if (!store->spoiled && sqlite3_step(statement) != SQLITE_DONE)
        spoil_from_sqlite(store);
    sqlite3_reset(statement);
    return sqlite3_last_insert_rowid(store->db);
}

int64_t db_write(struct store *store, const char *sql, struct arguments arguments)
{
    return db_write_prepared(store, prepare(store, sql, arguments));
}

void db_write_blob(struct store *store, const char *sql, struct arguments arguments,
                   struct bytes blob)
{
    sqlite3_stmt *statement = prepare(store, sql, arguments);
    if (statement)
        sqlite3_bind_blob64(statement, (int)arguments.count + 1, blob.data, blob.size,
                            SQLITE_STATIC);
    db_write_prepared(store, statement);
}

struct rows *db_select(struct store *store, const char *sql, struct arguments arguments)
{
    struct rows *rows = g_new(struct rows, 1);
    *rows = (struct rows){store, prepare(store, sql, arguments)};
    return rows;
}

bool db_next(struct rows *rows)
{
    int rc = rows->statement ? sqlite3_step(rows->statement) : SQLITE_DONE;
    if (rc != SQLITE_ROW && rc != SQLITE_DONE)
        spoil_from_sqlite(rows->store);
    return rc == SQLITE_ROW;
}

void db_done(struct rows *rows)
{
    sqlite3_reset(rows->statement);
    g_free(rows);
}

int64_t db_int(const struct rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

double db_real(const struct rows *rows, int column)
{
    bool is_null = sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
    return is_null ? NAN : sqlite3_column_double(rows->statement, column);
}

const char *db_text(const struct rows *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows->statement, column);
    return text ? text : "";
}

struct bytes db_blob(const struct rows *rows, int column)
{
    const void *data = sqlite3_column_blob(rows->statement, column);
    return (struct bytes){data, (size_t)sqlite3_column_bytes(rows->statement, column)};
}

int64_t db_select_int(struct store *store, const char *sql, struct arguments arguments)
{
    SCOPED(db_done) struct rows *rows = db_select(store, sql, arguments);
    return db_next(rows) ? db_int(rows, 0) : 0;
}
