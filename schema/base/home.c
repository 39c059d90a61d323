#include "schema/base/home.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "schema/base/file.h"
#include "schema/base/text.h"

static bool is_network_file_system(unsigned long type)
{
    static const unsigned long network_types[] = {
        0x6969,     /* NFS */
        0xff534d42, /* CIFS */
        0xfe534d42, /* SMB2 */
        0x0bd00bd0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00c36400, /* Ceph */
        0x5346414f, /* AFS */
        0x6b414653, /* kAFS */
        0x01021997, /* 9P */
        0xaad7aaea, /* PanFS */
        0x65735546, /* FUSE, such as sshfs and GlusterFS */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(network_types); i++)
        if (type == network_types[i])
            return true;
    return false;
}

/* The claim is a symbolic link to the host's name, since making one is atomic even on NFS. */
static int claim_for_this_host(const struct home *home, struct error *err)
{
    g_autofree char *claim = home_path(home, "host");
    if (symlink(g_get_host_name(), claim) == 0)
        return 0;
    int cause = errno;
    g_autofree char *owner = g_file_read_link(claim, NULL);
    if (!owner)
        return fail(err, ERR_HOST, "%s: %s", claim, g_strerror(cause));
    if (strcmp(owner, g_get_host_name()) != 0)
        return fail(err, ERR_INPUT,
                    "%s is on a network file system and belongs to the host %s; unset GPUFARM_HOME "
                    "or give each host its own (if that host is gone for good, remove %s)",
                    home->path, owner, claim);
    return 0;
}

static int prepare(struct home *home, struct error *err)
{
    struct statfs file_system;
    if (g_mkdir_with_parents(home->path, 0755) < 0 || statfs(home->path, &file_system) < 0)
        return fail(err, ERR_HOST, "cannot use %s as gpufarm's home: %s; set GPUFARM_HOME",
                    home->path, g_strerror(errno));
    home->on_network = is_network_file_system((uint32_t)file_system.f_type);
    if (home->on_network && claim_for_this_host(home, err) < 0)
        return -1;
    g_autofree char *run = home_folder(home, "run", err);
    if (!run)
        return -1;
    home->run_fd = open(run, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (home->run_fd < 0)
        return fail(err, ERR_HOST, "%s: %s; run as the home's owner, or set GPUFARM_HOME", run,
                    g_strerror(errno));
    return 0;
}

struct home *home_open_at(const char *path, struct error *err)
{
    struct home *home = g_new(struct home, 1);
    *home = (struct home){.path = g_canonicalize_filename(path, NULL), .run_fd = -1};
    if (prepare(home, err) < 0)
        g_clear_pointer(&home, home_close);
    return home;
}

char *home_locate(void)
{
    const char *chosen = g_getenv("GPUFARM_HOME");
    SCOPED(arena_free) struct arena *arena = arena_new();
    if (!text_empty(chosen)) /* a quoted value, or a service's, has had no shell to expand it */
        return g_strdup(path_with_home(chosen, arena));
    return g_build_filename(g_get_user_data_dir(), "gpufarm", g_get_host_name(), NULL);
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool home_is_at(const char *path)
{
    return holds(path, "run") && (holds(path, "keys") || holds(path, "history.db"));
}

struct home *home_open(struct error *err)
{
    g_autofree char *path = home_locate();
    return home_open_at(path, err);
}

void home_close(struct home *home)
{
    if (!home)
        return;
    if (home->run_fd >= 0)
        close(home->run_fd);
    g_free(home->path);
    g_free(home);
}

char *home_path(const struct home *home, const char *name)
{
    return g_build_filename(home->path, name, NULL);
}

char *home_folder(const struct home *home, const char *name, struct error *err)
{
    g_autofree char *path = home_path(home, name);
    if (g_mkdir_with_parents(path, 0700) < 0) {
        error_set(err, ERR_HOST, "cannot create %s: %s", path, g_strerror(errno));
        return NULL;
    }
    return g_steal_pointer(&path);
}

int home_lock(const struct home *home, const char *name, struct error *err)
{
    g_autofree char *file = g_strconcat(name, ".lock", NULL);
    int fd = openat(home->run_fd, file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (cause == EWOULDBLOCK)
        return fail(err, ERR_REFUSED, "another %s is running in %s", name, home->path);
    return fail(err, ERR_HOST, "cannot lock %s/run/%s: %s; mend that, or set GPUFARM_HOME",
                home->path, file, g_strerror(cause));
}

/* Through the folder's descriptor, since a socket's path may have only 107 bytes. */
char *home_socket_address(const struct home *home)
{
    return g_strdup_printf("ipc:///proc/self/fd/%d/coordinator.sock", home->run_fd);
}
