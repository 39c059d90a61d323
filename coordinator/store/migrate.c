#include "coordinator/store/migrate.h"

#include <stdbool.h>

#include "coordinator/store/failure.h"

#define APPLICATION_ID 0x67707566 /* "gpuf" */

static const char migration_1[] = {
#include "schema/sql/001_history.sql.inc"
};
static const char views_sql[] = {
#include "schema/sql/views.sql.inc"
};

/* A released migration never changes: a change to the tables is a new file, added here. */
static const char *const migrations[] = {migration_1};

const struct layout history_layout = {migrations, G_N_ELEMENTS(migrations), views_sql};

static int execute(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail_sqlite(db, err);
}

/* The one value that `sql` gives, with NULL as ""; free it with g_free. */
static char *select_text(sqlite3 *db, const char *sql, struct error *err)
{
    sqlite3_stmt *statement = NULL;
    char *text = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        text = g_strconcat("", sqlite3_column_text(statement, 0), NULL);
    else
        error_from_sqlite(db, err);
    sqlite3_finalize(statement);
    return text;
}

static int select_int(sqlite3 *db, const char *sql, int64_t *value, struct error *err)
{
    g_autofree char *text = select_text(db, sql, err);
    if (!text)
        return -1;
    *value = g_ascii_strtoll(text, NULL, 10);
    return 0;
}

int layout_version(sqlite3 *db, const struct layout *layout, struct error *err)
{
    int64_t application, version, tables;
    if (select_int(db, "PRAGMA application_id", &application, err) < 0 ||
        select_int(db, "PRAGMA user_version", &version, err) < 0 ||
        select_int(db, "SELECT count(*) FROM sqlite_schema", &tables, err) < 0)
        return -1;
    if (version < 0 || (application != APPLICATION_ID && (tables > 0 || version > 0)))
        return fail(err, ERR_INPUT, "this database is not a gpufarm history");
    if (version > layout->n_migrations)
        return fail(err, ERR_REFUSED,
                    "a newer gpufarm wrote this history (its format is version %d, and this "
                    "release knows %d); upgrade gpufarm",
                    (int)version, layout->n_migrations);
    return (int)version;
}

/* The views go first and come back last, so that a migration never has to think of them. */
static int upgrade(sqlite3 *db, const struct layout *layout, int version, const char *views_hash,
                   struct error *err)
{
    g_autofree char *drop_views =
        select_text(db,
                    "SELECT group_concat(printf('DROP VIEW \"%w\";', name), '') "
                    "FROM sqlite_schema WHERE type = 'view'",
                    err);
    if (!drop_views || execute(db, drop_views, err) < 0)
        return -1;
    for (int next = version; next < layout->n_migrations; next++) {
        if (execute(db, layout->migrations[next], err) < 0)
            return error_prefix(err, "cannot migrate to version %d", next + 1);
    }
    g_autofree char *stamp =
        g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d; "
                        "REPLACE INTO setting (name, value) VALUES ('views', '%s'); COMMIT",
                        APPLICATION_ID, layout->n_migrations, views_hash);
    return execute(db, layout->views, err) < 0 ? -1 : execute(db, stamp, err);
}

static char *views_hash_of(const struct layout *layout)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, layout->views, -1);
}

int layout_is_current(sqlite3 *db, const struct layout *layout, struct error *err)
{
    int version = layout_version(db, layout, err);
    if (version < layout->n_migrations)
        return MIN(version, 0);
    g_autofree char *hash = views_hash_of(layout);
    g_autofree char *stored =
        select_text(db, "SELECT max(value) FROM setting WHERE name = 'views'", err);
    return stored ? strcmp(stored, hash) == 0 : -1;
}

int layout_apply(sqlite3 *db, const struct layout *layout, struct error *err)
{
    int is_current = layout_is_current(db, layout, err);
    if (is_current != 0)
        return MIN(is_current, 0);
    int version = layout_version(db, layout, err);
    if (version < 0)
        return -1;
    g_autofree char *hash = views_hash_of(layout);
    if (execute(db, "BEGIN IMMEDIATE", err) == 0 && upgrade(db, layout, version, hash, err) == 0)
        return 0;
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}
