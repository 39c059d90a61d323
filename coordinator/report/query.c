#include "coordinator/report/query.h"

#include <math.h>
#include <string.h>

#include "coordinator/store/reader.h"

#define PAGE_ROWS 2000 /* of up to 8 KiB each, in one message */
/* The farm answers queries in turn, so one may first wait for another that uses its whole time. */
#define ANSWER_TIMEOUT_MS (2 * REMOTE_QUERY_MS + 5000)

/* Has one of the two. */
struct source {
    struct reader *reader;
    struct link *link;
};

struct query {
    struct source *source;
    struct arena *arena;
    struct query_request *request;
    const char *page_key;
    const char *const *columns;
    size_t n_columns;
    const struct cell *row;
    size_t next_column; /* where the search for a name starts */

    struct cursor *cursor; /* of a file */

    struct arena *page_arena; /* of the farm */
    const struct query_reply *page;
    size_t next_cell;

    bool ended, failed;
    struct error error;
};

struct source *source_open_file(const char *path, struct error *err)
{
    struct reader *reader = reader_open(path, err);
    if (!reader)
        return NULL;
    struct source *source = g_new0(struct source, 1);
    source->reader = reader;
    return source;
}

struct source *source_open_link(struct link *link)
{
    struct source *source = g_new0(struct source, 1);
    source->link = link;
    return source;
}

void source_close(struct source *source)
{
    if (source->reader)
        reader_close(source->reader);
    g_free(source);
}

void source_interrupt(struct source *source)
{
    reader_interrupt(source->reader);
}

bool source_is_current(const struct source *source)
{
    return !source->reader || reader_is_current(source->reader);
}

static int open_cursor(struct query *query)
{
    struct query_request request = *query->request;
    if (query->page_key)
        request.sql = arena_printf(query->arena, "SELECT * FROM (%s) ORDER BY %s", request.sql,
                                   query->page_key);
    query->cursor = cursor_open(query->source->reader, &request, &query->error);
    if (!query->cursor)
        return -1;
    query->columns = cursor_columns(query->cursor, &query->n_columns);
    return 0;
}

/* Fetches the rows whose key is above `after`; all of them, for a query that has no key. */
static int fetch_page(struct query *query, int64_t after)
{
    arena_clear(query->page_arena);
    query->row = NULL;
    query->n_columns = 0;
    struct query_request request = *query->request;
    if (query->page_key)
        request.sql =
            arena_printf(query->page_arena,
                         "SELECT * FROM (%s) WHERE %s > %" G_GINT64_FORMAT " ORDER BY %s LIMIT %d",
                         request.sql, query->page_key, after, query->page_key, PAGE_ROWS);
    const void *reply = NULL;
    if (link_call(query->source->link, MSG_QUERY, &request, ANSWER_TIMEOUT_MS, query->page_arena,
                  &reply, &query->error) < 0)
        return -1;

    query->page = reply;
    query->next_cell = 0;
    query->columns = query->page->columns;
    query->n_columns = query->page->n_columns;
    if (query->n_columns == 0 || query->page->n_cells % query->n_columns != 0)
        return fail(&query->error, ERR_HOST, "the farm's answer is not a table");
    return 0;
}

struct query *query_open(struct source *source, const struct query_request *request,
                         const char *page_key)
{
    struct query *query = g_new0(struct query, 1);
    query->source = source;
    query->arena = arena_new();
    query->page_arena = arena_new();
    query->request = record_copy(&query_request_type, request, query->arena);
    query->page_key = page_key ? arena_text(query->arena, page_key) : NULL;
    query->failed = (source->reader ? open_cursor(query) : fetch_page(query, -INT64_MAX)) < 0;
    return query;
}

void query_close(struct query *query)
{
    if (query->cursor)
        cursor_close(query->cursor);
    arena_free(query->arena);
    arena_free(query->page_arena);
    g_free(query);
}

/* Returns as cursor_next does. */
static int next_of_page(struct query *query)
{
    bool may_have_more = query->page_key && query->page->n_cells == PAGE_ROWS * query->n_columns;
    if (query->next_cell == query->page->n_cells && may_have_more) {
        int64_t last_key = query_int(query, query->page_key);
        if (query->failed || fetch_page(query, last_key) < 0)
            return -1;
    }
    if (query->next_cell == query->page->n_cells)
        return 0;
    query->row = &query->page->cells[query->next_cell];
    query->next_cell += query->n_columns;
    return 1;
}

bool query_next(struct query *query)
{
    if (query->failed || query->ended)
        return false;
    int rc = query->cursor ? cursor_next(query->cursor, &query->row, &query->error)
                           : next_of_page(query);
    query->failed = rc < 0;
    query->ended = rc == 0;
    if (rc <= 0)
        query->row = NULL;
    return rc > 0;
}

int query_check(const struct query *query, struct error *err)
{
    if (!query->failed)
        return 0;
    *err = query->error;
    return -1;
}

int query_expect(struct query *query, struct error *err, const char *missing_format, ...)
{
    if (query_next(query))
        return 0;
    if (query_check(query, err) < 0)
        return -1;
    va_list arguments;
    va_start(arguments, missing_format);
    g_autofree char *text = g_strdup_vprintf(missing_format, arguments);
    va_end(arguments);
    return fail(err, ERR_INPUT, "%s", text);
}

struct cell query_cell(struct query *query, const char *column)
{
    for (size_t tries = 0; query->row && tries < query->n_columns; tries++) {
        size_t at = query->next_column < query->n_columns ? query->next_column : 0;
        query->next_column = at + 1;
        if (*query->columns[at] == *column && strcmp(query->columns[at], column) == 0)
            return query->row[at];
    }
    if (!query->failed)
        error_set(&query->error, ERR_HOST, "the history's answer has no value for \"%s\"", column);
    query->failed = true;
    return NULL_CELL;
}

int64_t query_int(struct query *query, const char *column)
{
    struct cell cell = query_cell(query, column);
    return cell.kind == CELL_INT ? cell.integer : 0;
}

double query_real(struct query *query, const char *column)
{
    struct cell cell = query_cell(query, column);
    if (cell.kind == CELL_INT)
        return (double)cell.integer;
    return cell.kind == CELL_REAL ? cell.real : NAN;
}

const char *query_text(struct query *query, const char *column)
{
    struct cell cell = query_cell(query, column);
    return cell.kind == CELL_TEXT ? cell.text : "";
}

const char *query_keep(struct query *query, const char *column, struct arena *arena)
{
    return arena_text(arena, query_text(query, column));
}

char *ids_json(const int64_t *ids, size_t count)
{
    GString *text = g_string_new("[");
    for (size_t i = 0; i < count; i++) {
        char item[sizeof ",-9223372036854775808"];
        g_snprintf(item, sizeof item, ",%" G_GINT64_FORMAT, ids[i]);
        g_string_append(text, item + (i == 0));
    }
    return g_string_free(g_string_append_c(text, ']'), false);
}

int query_print(struct query *query, FILE *out, enum row_format format, struct error *err)
{
    /* A query that fails before its first row prints nothing, not even a heading. */
    bool has_row = query_next(query);
    if (query_check(query, err) < 0)
        return -1;
    const char **columns = ARENA_NEW(query->arena, const char *, query->n_columns);
    for (size_t i = 0; i < query->n_columns; i++)
        columns[i] = arena_text(query->arena, query->columns[i]);

    struct printer *printer = printer_new(out, format, columns, query->n_columns);
    for (; has_row; has_row = query_next(query))
        printer_row(printer, query->row);
    printer_finish(printer);
    return query_check(query, err);
}
