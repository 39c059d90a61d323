/* The folder that holds one host's state: $GPUFARM_HOME, or $XDG_DATA_HOME/gpufarm/HOSTNAME. */
#pragma once

#include <stdbool.h>

#include "schema/base/arena.h"
#include "schema/base/error.h"

/* In a home: what can be worked out or fetched again. */
#define CACHE_FOLDER "cache"

struct home {
    char *path;      /* absolute */
    bool on_network; /* NFS or the like, where SQLite must not use WAL */
    int run_fd;      /* the private folder run/, for sockets and locks */
};

/* Where this process's home is, or would be; free it with g_free. */
char *home_locate(void);
/* Whether the folder is some gpufarm's home. */
bool home_is_at(const char *path);

/* Creates the home if need be. A home on a network file system belongs to the first host that
 * opens it, and is refused to any other, so that two hosts never share keys, spools or sockets. */
struct home *home_open(struct error *err);
struct home *home_open_at(const char *path, struct error *err);
void home_close(struct home *home);
DEFINE_SCOPED(struct home, home_close)

/* Both are freed with g_free. home_folder creates the folder, readable by its owner alone. */
char *home_path(const struct home *home, const char *name);
char *home_folder(const struct home *home, const char *name, struct error *err);

/* Takes the lock `name` without waiting, and returns a descriptor that holds it until it is
 * closed. Fails with ERR_REFUSED when another process holds it. */
int home_lock(const struct home *home, const char *name, struct error *err);

/* The ZeroMQ address of this home's coordinator; good in this process, while the home is open. */
char *home_socket_address(const struct home *home);
