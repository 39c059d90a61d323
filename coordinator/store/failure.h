/* SQLite's errors, as ours. */
#pragma once

#include <sqlite3.h>

#include "schema/base/error.h"

/* The connection's last error, with the cure if it has one. Another program's lock is an
 * ERR_UNREACHABLE, since it passes by itself; all else is an ERR_HOST. */
void error_from_sqlite(sqlite3 *db, struct error *err);
#define fail_sqlite(...) (error_from_sqlite(__VA_ARGS__), -1)
