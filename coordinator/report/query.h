/* The one way in which commands and reports read a history, whether it is here or on the farm.
 *
 *     SCOPED(query_close) struct query *rows =
 *         QUERY(source, "SELECT op FROM results WHERE run = ?1", INT_CELL(run));
 *     while (query_next(rows))
 *         puts(query_text(rows, "op"));
 *     return query_check(rows, err);
 *
 * A query keeps its first error, and has no more rows after it. */
#pragma once

#include "schema/base/rows.h"
#include "schema/wire/link.h"

struct source;

/* A database on this host, whose rows are streamed without limits. */
struct source *source_open_file(const char *path, struct error *err);
/* The farm's history, where an answer must fit in one message. `link` must outlive the source. */
struct source *source_open_link(struct link *link);
void source_close(struct source *source);
DEFINE_SCOPED(struct source, source_close)

/* Stops a file's running query and all later ones. Any thread may call it. */
void source_interrupt(struct source *source);
/* False for a file whose tables or views a coordinator has yet to make or upgrade. */
bool source_is_current(const struct source *source);

struct query;

/* Never NULL. The request is copied. `page_key` is NULL for an answer that is known to be short.
 * Otherwise it names an integer column that is unique in the answer: rows then come in its order,
 * from the farm a page at a time, and the SQL has no ORDER BY or LIMIT of its own. */
struct query *query_open(struct source *source, const struct query_request *request,
                         const char *page_key);
void query_close(struct query *query);
DEFINE_SCOPED(struct query, query_close)

/* The cells that follow the SQL are the values of ?1, ?2 and so on; there is at least one. */
#define QUERY(source, sql, ...) QUERY_PAGED(source, NULL, sql, __VA_ARGS__)
#define QUERY_PAGED(source, page_key, sql, ...) \
    query_open(source, \
               &(struct query_request){sql, (struct cell[]){__VA_ARGS__}, \
                                       G_N_ELEMENTS(((struct cell[]){__VA_ARGS__}))}, \
               page_key)

/* Moves to the next row; false at the end, and after an error. */
bool query_next(struct query *query);
int query_check(const struct query *query, struct error *err);
/* Moves to the next row, or fails: with the query's error, else with an ERR_INPUT of this text. */
int query_expect(struct query *query, struct error *err, const char *missing_format, ...)
    G_GNUC_PRINTF(3, 4);

/* The current row, by column name. SQL's NULL reads as 0, NaN and "". Text is good until the next
 * row. A name that is not a column is the query's error. Reading them in order is fastest. */
struct cell query_cell(struct query *query, const char *column);
int64_t query_int(struct query *query, const char *column);
double query_real(struct query *query, const char *column);
const char *query_text(struct query *query, const char *column);
/* A copy of the text, in `arena`. */
const char *query_keep(struct query *query, const char *column, struct arena *arena);

/* The most ids to give one query, so that its answer fits in a message. */
#define IDS_IN_A_QUERY 2000
/* As a JSON array, for `IN (SELECT value FROM json_each(?1))`. Free with g_free. */
char *ids_json(const int64_t *ids, size_t count);

/* Prints all the rows that are left. */
int query_print(struct query *query, FILE *out, enum row_format format, struct error *err);
