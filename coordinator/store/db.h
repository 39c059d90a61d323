/* Statements, for the store's own files. `sql` is a literal: its address finds its prepared form.
 */
#pragma once

#include <sqlite3.h>

#include "coordinator/store/store.h"

/* Values for ?1, ?2 and so on. They are not copied, and a NULL text is SQL's NULL. */
struct arguments {
    const struct cell *cells;
    size_t count;
};

#define ARGS(...) \
    ((struct arguments){(const struct cell[]){__VA_ARGS__}, \
                        sizeof((const struct cell[]){__VA_ARGS__}) / sizeof(struct cell)})
#define NO_ARGS ((struct arguments){0})

/* NULL if the text is empty. */
static inline struct cell optional_text_cell(const char *text)
{
    return text && *text ? TEXT_CELL(text) : NULL_CELL;
}

/* Returns the id of the row that an INSERT made. */
int64_t db_write(struct store *store, const char *sql, struct arguments arguments);
/* `blob` follows the other arguments. */
void db_write_blob(struct store *store, const char *sql, struct arguments arguments,
                   struct bytes blob);
sqlite3 *db_connection(const struct store *store);
/* A store over a connection that is open already, and that it then owns. */
struct store *db_adopt(sqlite3 *db, const char *path);

/* A SELECT in progress; hold it in a SCOPED(db_done) variable. A failure ends its rows early and
 * spoils the transaction. */
struct rows {
    struct store *store;
    sqlite3_stmt *statement;
};

struct rows *db_select(struct store *store, const char *sql, struct arguments arguments);
bool db_next(struct rows *rows);
void db_done(struct rows *rows);
DEFINE_SCOPED(struct rows, db_done)

int64_t db_int(const struct rows *rows, int column);
/* NULL reads as NaN. */
double db_real(const struct rows *rows, int column);
/* These two are good until the next row; NULL reads as empty. */
const char *db_text(const struct rows *rows, int column);
struct bytes db_blob(const struct rows *rows, int column);
/* The first column of the first row; 0 if there is none. */
int64_t db_select_int(struct store *store, const char *sql, struct arguments arguments);

/* A cache for the ids of rows that are never removed; 0 if it lacks the name. A rollback empties
 * it. */
int64_t db_recall(const struct store *store, struct bytes name);
void db_remember(struct store *store, struct bytes name, int64_t id);
