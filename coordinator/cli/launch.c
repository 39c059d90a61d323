#include "coordinator/cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/child.h"
#include "schema/base/clock.h"
#include "schema/stack/files.h"
#include "schema/wire/link.h"

#define POLL_US 500
#define RETRY_US 20000          /* while another coordinator, starting or leaving, has the lock */
#define START_TIMEOUT_MS 120000 /* a first start after an upgrade may migrate the history */
#define MOST_LOG_BYTES (1 << 20)
#define AGENT_STOP_GRACE_MS 5000

static void leave_session(G_GNUC_UNUSED void *unused)
{
    setsid();
}

static void leave_process_group(void *unused)
{
    setpgid(0, 0);
    child_die_with_parent(unused);
}

/* The child reads nothing, and writes only to `log_fd`. */
static int spawn(const char *const *argv, GSpawnChildSetupFunc setup, int log_fd, pid_t *pid,
                 struct error *err)
{
    GError *cause = NULL;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDIN_FROM_DEV_NULL, setup, NULL,
            -1, log_fd, log_fd, NULL, NULL, 0, pid, NULL, NULL, NULL, &cause))
        return fail_glib(err, ERR_HOST, cause);
    return 0;
}

static int spawn_coordinator(const char *log_path, pid_t *pid, struct error *err)
{
    int log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (log_fd < 0)
        return fail(err, ERR_HOST, "%s: %s", log_path, strerror(errno));
    g_autofree char *program = program_path(PROGRAM_CLI);
    const char *const argv[] = {program, "serve", "--transient", NULL};
    int rc = spawn(argv, leave_session, log_fd, pid, err);
    close(log_fd);
    return rc;
}

static int fail_with_last_line(const char *log_path, off_t size_before, int wait_status,
                               struct error *err)
{
    g_autofree char *log = NULL;
    g_autofree char *end = child_describe_end(wait_status);
    if (file_size(log_path) == size_before || !g_file_get_contents(log_path, &log, NULL, NULL))
        return fail(
            err, ERR_HOST,
            "the coordinator did not start (%s), and wrote nothing to %s; is that disk full?", end,
            log_path);
    const char *newline = strrchr(g_strchomp(log), '\n');
    return fail(err, ERR_HOST, "the coordinator did not start (%s); %s ends with: %s", end,
                log_path, newline ? newline + 1 : log);
}

static void set_aside_if_long(const char *log_path)
{
    g_autofree char *aside = g_strconcat(log_path, ".1", NULL);
    if (file_size(log_path) > MOST_LOG_BYTES)
        rename(log_path, aside);
}

int coordinator_start(const struct home *home, struct error *err)
{
    g_autofree char *log_path = home_path(home, "serve.log");
    int64_t deadline_ms = clock_steady_ms() + START_TIMEOUT_MS;
    set_aside_if_long(log_path);
    off_t log_size = file_size(log_path);
    pid_t pid = 0;
    while (!link_home_is_served(home)) {
        if (clock_steady_ms() > deadline_ms)
            return fail(err, ERR_UNREACHABLE, "the coordinator did not start in time; see %s",
                        log_path);
        if (!pid && spawn_coordinator(log_path, &pid, err) < 0)
            return -1;
        g_usleep(POLL_US);

        int wait_status = 0;
        if (waitpid(pid, &wait_status, WNOHANG) != pid)
            continue;
        if (wait_status != 0)
            return fail_with_last_line(log_path, log_size, wait_status, err);
        pid = 0;
        g_usleep(RETRY_US);
    }
    return 0;
}

int agent_start(const char *session, pid_t *agent, struct error *err)
{
    g_autofree char *program = program_path(PROGRAM_AGENT);
    const char *const argv[] = {program, "--private", session, NULL};
    /* GLib closes in the child the descriptor that it is given, even if that is standard error. */
    int log_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int rc = spawn(argv, leave_process_group, log_fd, agent, err);
    if (log_fd >= 0)
        close(log_fd);
    return rc;
}

int agent_check(pid_t *agent, struct error *err)
{
    int wait_status = 0;
    if (waitpid(*agent, &wait_status, WNOHANG) != *agent)
        return 0;
    *agent = 0;
    g_autofree char *end = child_describe_end(wait_status);
    return fail(err, ERR_HOST, "this command's agent ended with %s; try `gpufarm doctor`", end);
}

void agent_stop(pid_t agent)
{
    kill(agent, SIGTERM);
    int64_t deadline_ms = clock_steady_ms() + AGENT_STOP_GRACE_MS;
    while (waitpid(agent, NULL, WNOHANG) == 0) {
        if (clock_steady_ms() > deadline_ms)
            kill(agent, SIGKILL);
        g_usleep(POLL_US);
    }
}
