#include "coordinator/store/reader.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <string.h>

#include "coordinator/store/failure.h"
#include "coordinator/store/migrate.h"
#include "schema/base/clock.h"

#define BUSY_TIMEOUT_MS 10000
#define STEPS_BETWEEN_CHECKS 1000
#define REMOTE_SQL_BYTES (256 << 10)
#define REMOTE_LIKE_BYTES 256
#define REMOTE_COLUMNS 256
#define CELL_WIRE_BYTES 9 /* a number, or a text's length, in MessagePack */
#define MOST_IDLE_STATEMENTS 64
#define FRAME_WIRE_BYTES 1024

struct reader {
    sqlite3 *db;
    GHashTable *idle; /* statements by their SQL; preparing one costs more than a short query */
    bool is_current, is_remote;
    int64_t deadline_ms;
    atomic_bool interrupted;
};

struct cursor {
    struct reader *reader;
    sqlite3_stmt *statement;
    struct arena *arena;     /* the columns and the row */
    struct arena *row_arena; /* text made for the current row */
    const char **columns;
    size_t n_columns;
    struct cell *row;
};

static bool is_named(const char *name, const char *wanted)
{
    return name && g_ascii_strcasecmp(name, wanted) == 0;
}

/* Hides the allow-list, and the sessions with which one agent could pass for another. A run's
 * session reads as NULL, because the `runs` view looks at it. */
static int authorize_remote_read(const char *table, const char *column)
{
    if (is_named(table, "admission") || is_named(table, "lease"))
        return SQLITE_DENY;
    return is_named(table, "run") && is_named(column, "session") ? SQLITE_IGNORE : SQLITE_OK;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     G_GNUC_UNUSED const char *database, G_GNUC_UNUSED const char *view)
{
    const struct reader *reader = context;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
        return SQLITE_OK;
    case SQLITE_READ:
        return reader->is_remote ? authorize_remote_read(first, second) : SQLITE_OK;
    case SQLITE_PRAGMA: /* the one that lists a view's columns */
        return is_named(first, "table_info") ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_FUNCTION:
        /* Both can make SQLite run code that is not SQL. */
        return is_named(second, "load_extension") || is_named(second, "fts3_tokenizer")
                   ? SQLITE_DENY
                   : SQLITE_OK;
    default:
        return SQLITE_DENY;
    }
}

static int must_stop(void *context)
{
    const struct reader *reader = context;
    return reader->interrupted || clock_steady_ms() > reader->deadline_ms;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

struct reader *reader_open(const char *path, struct error *err)
{
    /* A table-valued function declares its table on first use, which the authorizer would deny. */
    static const char setup[] = "PRAGMA query_only = ON; PRAGMA cache_size = -4096;"
                                "SELECT 1 FROM json_each('[]'), json_tree('[]')";
    SCOPED(reader_close) struct reader *reader = g_new0(struct reader, 1);
    reader->deadline_ms = INT64_MAX;
    reader->idle = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    if (sqlite3_open_v2(path, &reader->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) !=
            SQLITE_OK ||
        sqlite3_busy_timeout(reader->db, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        sqlite3_exec(reader->db, setup, NULL, NULL, NULL) != SQLITE_OK) {
        error_from_sqlite(reader->db, err);
        error_add_prefix(err, "%s", path);
        return NULL;
    }
    struct error unused; /* a coordinator, asked to mend it, will say what is wrong */
    reader->is_current = layout_is_current(reader->db, &history_layout, &unused) > 0;
    sqlite3_limit(reader->db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(reader->db, authorize, reader);
    sqlite3_progress_handler(reader->db, STEPS_BETWEEN_CHECKS, must_stop, reader);
    return g_steal_pointer(&reader);
}

void reader_close(struct reader *reader)
{
    g_hash_table_unref(reader->idle);
    sqlite3_close(reader->db);
    g_free(reader);
}

bool reader_is_current(const struct reader *reader)
{
    return reader->is_current;
}

void reader_interrupt(struct reader *reader)
{
    reader->interrupted = true;
}

static int fail_query(const struct reader *reader, struct error *err)
{
    const char *cause = sqlite3_errmsg(reader->db);
    switch (sqlite3_errcode(reader->db)) {
    case SQLITE_INTERRUPT:
        if (reader->interrupted)
            return fail(err, ERR_UNREACHABLE, "the coordinator is stopping");
        return fail(err, ERR_REFUSED,
                    "the query ran past the farm's time limit; narrow it with WHERE, or run it on "
                    "the coordinator's host");
    case SQLITE_TOOBIG:
        return fail(err, ERR_REFUSED, "the query, or a value that it makes, is too long");
    case SQLITE_AUTH:
    case SQLITE_READONLY:
        return fail(err, ERR_INPUT, "SQL: %s; a query can only SELECT from the history", cause);
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
    case SQLITE_SCHEMA:
        return fail(err, ERR_INPUT, "SQL: %s", cause);
    default:
        error_from_sqlite(reader->db, err);
        return error_prefix(err, "reading the history");
    }
}

static int prepare_only_statement(struct reader *reader, const char *sql, sqlite3_stmt **statement,
                                  struct error *err)
{
    const char *rest = NULL;
    if (sqlite3_prepare_v2(reader->db, sql, -1, statement, &rest) != SQLITE_OK)
        return fail_query(reader, err);
    if (!*statement)
        return fail(err, ERR_INPUT, "SQL: the query is empty");
    /* VACUUM does not ask the authorizer until it runs. */
    if (!sqlite3_stmt_readonly(*statement))
        return fail(err, ERR_INPUT, "SQL: a query can only SELECT from the history");

    sqlite3_stmt *second = NULL;
    bool has_more = sqlite3_prepare_v2(reader->db, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    return has_more ? fail(err, ERR_INPUT, "SQL: give one statement at a time") : 0;
}

static int bind_cell(sqlite3_stmt *statement, int position, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_INT:
        return sqlite3_bind_int64(statement, position, cell->integer);
    case CELL_REAL:
        return sqlite3_bind_double(statement, position, cell->real);
    case CELL_TEXT:
        return sqlite3_bind_text(statement, position, g_strdup(cell->text), -1, g_free);
    default:
        return sqlite3_bind_null(statement, position);
    }
}

static int bind_arguments(struct cursor *cursor, const struct query_request *request,
                          struct error *err)
{
    size_t wanted = (size_t)sqlite3_bind_parameter_count(cursor->statement);
    if (wanted != request->n_arguments)
        return fail(err, ERR_INPUT,
                    "SQL: the query has %zu placeholders, and %zu values were given", wanted,
                    request->n_arguments);
    for (size_t i = 0; i < wanted; i++)
        if (bind_cell(cursor->statement, (int)i + 1, &request->arguments[i]) != SQLITE_OK)
            return fail_query(cursor->reader, err);
    return 0;
}

struct cursor *cursor_open(struct reader *reader, const struct query_request *request,
                           struct error *err)
{
    SCOPED(cursor_close) struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->reader = reader;
    cursor->arena = arena_new();
    cursor->row_arena = arena_new();
    g_autofree void *sql = NULL;
    g_hash_table_steal_extended(reader->idle, request->sql, &sql, (void **)&cursor->statement);
    if ((!cursor->statement &&
         prepare_only_statement(reader, request->sql, &cursor->statement, err) < 0) ||
        bind_arguments(cursor, request, err) < 0)
        return NULL;

    cursor->n_columns = (size_t)sqlite3_column_count(cursor->statement);
    cursor->columns = ARENA_NEW(cursor->arena, const char *, cursor->n_columns);
    cursor->row = ARENA_NEW(cursor->arena, struct cell, cursor->n_columns);
    for (size_t i = 0; i < cursor->n_columns; i++)
        cursor->columns[i] =
            arena_text(cursor->arena, sqlite3_column_name(cursor->statement, (int)i));
    return g_steal_pointer(&cursor);
}

static void keep_statement(struct reader *reader, sqlite3_stmt *statement)
{
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    if (g_hash_table_size(reader->idle) == MOST_IDLE_STATEMENTS)
        g_hash_table_remove_all(reader->idle);
    g_hash_table_replace(reader->idle, g_strdup(sqlite3_sql(statement)), statement);
}

void cursor_close(struct cursor *cursor)
{
    if (cursor->n_columns > 0)
        keep_statement(cursor->reader, cursor->statement);
    else /* it was refused */
        sqlite3_finalize(cursor->statement);
    arena_free(cursor->arena);
    arena_free(cursor->row_arena);
    g_free(cursor);
}

const char *const *cursor_columns(const struct cursor *cursor, size_t *n_columns)
{
    *n_columns = cursor->n_columns;
    return cursor->columns;
}

static const char *blob_as_hex(sqlite3_value *value, struct arena *arena)
{
    const unsigned char *bytes = sqlite3_value_blob(value);
    size_t size = (size_t)sqlite3_value_bytes(value);
    char *text = ARENA_NEW(arena, char, 2 * size + 1);
    for (size_t i = 0; i < size; i++)
        g_snprintf(text + 2 * i, sizeof "ff", "%02x", bytes[i]);
    return text;
}

/* A column's value is "unprotected", which is safe because one thread uses a reader at a time. */
static struct cell read_cell(struct cursor *cursor, int column)
{
    sqlite3_value *value = sqlite3_column_value(cursor->statement, column);
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        return INT_CELL(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
        return REAL_CELL(sqlite3_value_double(value));
    case SQLITE_TEXT:
        return TEXT_CELL((const char *)sqlite3_value_text(value));
    case SQLITE_BLOB:
        return TEXT_CELL(blob_as_hex(value, cursor->row_arena));
    default:
        return NULL_CELL;
    }
}

int cursor_next(struct cursor *cursor, const struct cell **row, struct error *err)
{
    int rc = sqlite3_step(cursor->statement);
    if (rc == SQLITE_DONE)
        return 0;
    if (rc != SQLITE_ROW)
        return fail_query(cursor->reader, err);
    arena_clear(cursor->row_arena);
    for (size_t i = 0; i < cursor->n_columns; i++)
        cursor->row[i] = read_cell(cursor, (int)i);
    *row = cursor->row;
    return 1;
}

static void apply_remote_limits(struct reader *reader, int64_t limit_ms)
{
    reader->is_remote = true;
    g_hash_table_remove_all(reader->idle); /* they were authorized under other rules */
    reader->deadline_ms = clock_steady_ms() + limit_ms;
    sqlite3_limit(reader->db, SQLITE_LIMIT_LENGTH, REMOTE_VALUE_BYTES);
    sqlite3_limit(reader->db, SQLITE_LIMIT_SQL_LENGTH, REMOTE_SQL_BYTES);
    sqlite3_limit(reader->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, REMOTE_LIKE_BYTES);
    sqlite3_limit(reader->db, SQLITE_LIMIT_COLUMN, REMOTE_COLUMNS);
}

/* Returns the most bytes that the row can take on the wire. */
static size_t append_row(struct query_reply *reply, const struct cell *row, struct arena *arena)
{
    size_t wire_bytes = reply->n_columns * CELL_WIRE_BYTES;
    for (size_t i = 0; i < reply->n_columns; i++) {
        struct cell cell = row[i];
        if (cell.kind == CELL_TEXT) {
            wire_bytes += strlen(cell.text);
            cell.text = arena_text(arena, cell.text);
        }
        ARENA_APPEND(arena, reply, cells, cell);
    }
    return wire_bytes;
}

int reader_answer(struct reader *reader, const struct query_request *request, int64_t limit_ms,
                  struct arena *arena, struct query_reply *reply, struct error *err)
{
    apply_remote_limits(reader, limit_ms);
    SCOPED(cursor_close) struct cursor *cursor = cursor_open(reader, request, err);
    if (!cursor)
        return -1;

    *reply = (struct query_reply){0};
    size_t wire_bytes = FRAME_WIRE_BYTES;
    for (size_t i = 0; i < cursor->n_columns; i++) {
        wire_bytes += CELL_WIRE_BYTES + strlen(cursor->columns[i]);
        ARENA_APPEND(arena, reply, columns, arena_text(arena, cursor->columns[i]));
    }
    while (wire_bytes <= MAX_MESSAGE_BYTES) {
        const struct cell *row = NULL;
        int rc = cursor_next(cursor, &row, err);
        if (rc <= 0)
            return rc;
        wire_bytes += append_row(reply, row, arena);
    }
    return fail(err, ERR_REFUSED,
                "the answer is larger than the %d MiB that the farm sends; add a LIMIT, aggregate "
                "it, or run the query on the coordinator's host",
                MAX_MESSAGE_BYTES >> 20);
}
