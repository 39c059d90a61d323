/* Files that a user names for a command to write. A slip in such a name must cost nothing. */
#pragma once

#include "schema/base/record.h"

/* The absolute path that `path` leads to through any links, whether or not a file is there yet.
 * Free it with g_free. */
char *destination_resolve(const char *path);

/* Refuses a place where any file would do harm: SQLite takes a neighbour with such a name for a
 * database's log, and a home takes what is in its folder of keys for a key. */
int destination_check(const char *path, struct error *err);
/* The same, and nothing may be there yet, not even the log of an earlier database. */
int destination_check_new(const char *path, struct error *err);

/* Writes the file, or leaves it as it was. A file that is replaced keeps its permissions and the
 * links that lead to it. A pipe, a device or an empty file is written in place, since it has
 * nothing to lose, and its maker may hold it open. */
int destination_write(const char *path, struct bytes contents, struct error *err);
