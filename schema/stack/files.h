/* Looking at this host's files, for the agent and the runner alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/base/home.h"

/* Replaces a file under CACHE_FOLDER atomically, and removes the oldest beside it once they take
 * too much room. A cache that cannot be written only costs time. */
void cache_write(const char *path, const char *text);

/* Text that changes when the file or folder does: its inode, size and time of modification, or the
 * hash of a file in /proc, where those mean nothing. Free it with g_free. */
char *file_stamp(const char *path);

/* 0 if it does not exist. */
int64_t file_size(const char *path);

/* The paths that match a glob pattern under `folder`, which is taken literally, in order. */
GStrv folder_glob(const char *folder, const char *pattern);
/* With links resolved, in `arena`; `path` itself if it does not exist. */
const char *path_resolved(const char *path, struct arena *arena);

/* Whether this machine holds an NVIDIA card, whatever the state of its driver. */
bool nvidia_hardware_present(void);
