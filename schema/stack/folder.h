/* A folder with all that it holds. No link is followed, and `pattern` is for files' names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void folder_remove(const char *path);
int64_t folder_size(const char *path, const char *pattern);
void folder_sync(const char *path, const char *pattern);

/* Removes the files that lie directly in the folder, those modified longest ago first, until they
 * take at most `budget_bytes` of the disk. The names in the set `kept`, which may be NULL, stay.
 * Returns whether the rest fits. */
bool folder_trim(const char *path, int64_t budget_bytes, GHashTable *kept);
