#include "coordinator/store/failure.h"

#include "coordinator/store/store.h"

static bool is_history_of_home(sqlite3 *db)
{
    const char *path = sqlite3_db_filename(db, "main");
    return path && g_str_has_suffix(path, "/" HISTORY_FILE);
}

void error_from_sqlite(sqlite3 *db, struct error *err)
{
    const char *cause = sqlite3_errmsg(db);
    int code = sqlite3_errcode(db);
    if ((code == SQLITE_CORRUPT || code == SQLITE_NOTADB) && is_history_of_home(db))
        error_set(err, ERR_HOST,
                  "%s; `gpufarm export` may still save some runs. Then stop the coordinator, "
                  "move " HISTORY_FILE "* aside, and start afresh or put a backup in its place",
                  cause);
    else if (code == SQLITE_IOERR && sqlite3_system_errno(db) != 0)
        error_set(err, ERR_HOST, "%s (%s)", cause, g_strerror(sqlite3_system_errno(db)));
    else
        error_set(err, code == SQLITE_BUSY ? ERR_UNREACHABLE : ERR_HOST, "%s", cause);
}
