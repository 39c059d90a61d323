#include "agent/daemon/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/child.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/stack/variables.h"

#define OUTPUT_TAIL_BYTES 2000
#define PIPE_BYTES (64 << 10)

struct process {
    pid_t pid; /* also its process group */
    struct channel *channel;
    int channel_fd;
    struct runner_progress *progress;
    int output_fd; /* -1 after its end */
    GString *output;
    int lifeline[2];
    bool is_keeper; /* of a runner of users' code; see agent/runner/keep.h */
    bool killed, ended;
    int64_t killed_ms;
    int wait_status;
};

/* The child's ends, which the daemon closes once the child has them. */
struct child_fds {
    int channel, progress, output;
};

static void prepare_child(void *unused)
{
    child_die_with_parent(unused);
    setsid();
    /* A limit of 1, unlike 0, also keeps the core from a handler such as apport. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
}

/* Any other variable of the daemon's may be a secret. */
static bool reaches_confined_code(const char *name)
{
    static const char *const harmless[] = {
        "PATH", "LD_LIBRARY_PATH", "LANG",   "LC_*",      "TZ",
        "USER", "LOGNAME",         "TMPDIR", "CUDA_HOME", "*SAN_OPTIONS"};
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        if (g_pattern_match_simple(harmless[i], name))
            return true;
    return variable_matters(name);
}

static char **inherited_variables(const struct runner_setup *setup)
{
    char **variables = g_environ_unsetenv(g_get_environ(), "GPUFARM_CREDENTIAL");
    if (setup->n_code == 0)
        return variables;
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name && setup->rules.confined; name++)
        if (!reaches_confined_code(*name))
            variables = g_environ_unsetenv(variables, *name);
    return g_environ_setenv(variables, "GPUFARM_HOME", setup->rules.home, TRUE);
}

static char **environment_for(const struct runner_setup *setup)
{
    char **variables = inherited_variables(setup);
    for (size_t i = 0; i < setup->n_variables; i++)
        variables =
            g_environ_setenv(variables, setup->variables[i].name, setup->variables[i].value, TRUE);
    /* The child cannot touch another card, and CUDA starts faster with one. */
    if (setup->device.backend == BACKEND_CUDA)
        variables = g_environ_setenv(variables, "CUDA_VISIBLE_DEVICES", setup->device.uuid, TRUE);
    return variables;
}

static int make_fds(struct process *process, struct child_fds *child, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, ERR_HOST, "cannot make a runner's socket: %s", g_strerror(errno));
    process->channel_fd = pair[0];
    process->channel = channel_new(pair[0]);
    child->channel = pair[1];
    if (pipe2(pair, O_CLOEXEC) < 0)
        return fail(err, ERR_HOST, "cannot make a runner's pipe: %s", g_strerror(errno));
    process->output_fd = pair[0];
    child->output = pair[1];
    fcntl(process->channel_fd, F_SETFL, O_NONBLOCK);
    fcntl(process->output_fd, F_SETFL, O_NONBLOCK);

    child->progress = memfd_create("gpufarm-progress", MFD_CLOEXEC);
    if (child->progress < 0 || ftruncate(child->progress, sizeof *process->progress) < 0)
        return fail(err, ERR_HOST, "cannot share memory with a runner: %s", g_strerror(errno));
    process->progress = progress_map(child->progress, err);
    return process->progress ? 0 : -1;
}

static int spawn(struct process *process, const char *command, const struct runner_setup *setup,
                 const struct child_fds *child, struct error *err)
{
    g_autofree char *program = program_path(PROGRAM_RUNNER);
    g_auto(GStrv) variables = environment_for(setup);
    const char *argv[] = {program, process->is_keeper ? "keep" : command, NULL};
    const int sources[] = {child->channel, child->progress};
    const int targets[] = {RUNNER_CHANNEL_FD, RUNNER_PROGRESS_FD};
    GError *cause = NULL;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, argv, (const char *const *)variables, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
            NULL, -1, child->output, child->output, sources, targets, G_N_ELEMENTS(sources),
            &process->pid, NULL, NULL, NULL, &cause))
        return fail_glib(err, ERR_HOST, cause);
    return 0;
}

/* A runner dies with the daemon, but what it has started would not. The daemon holds both ends of
 * this socket, and when either closes, the kernel sends the other's signal to the runner's group.
 * A keeper needs none, since it clears up by itself. */
static int tie_lifeline(struct process *process, struct error *err)
{
    if (process->is_keeper)
        return 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, process->lifeline) < 0)
        return fail(err, ERR_HOST, "cannot make a runner's socket: %s", g_strerror(errno));
    for (size_t i = 0; i < G_N_ELEMENTS(process->lifeline); i++) {
        fcntl(process->lifeline[i], F_SETOWN, -process->pid);
        fcntl(process->lifeline[i], F_SETSIG, SIGKILL);
        fcntl(process->lifeline[i], F_SETFL, O_ASYNC);
    }
    return 0;
}

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

struct process *process_start(const char *command, const struct runner_setup *setup,
                              struct error *err)
{
    struct process *process = g_new(struct process, 1);
    *process = (struct process){.output_fd = -1,
                                .lifeline = {-1, -1},
                                .output = g_string_new(""),
                                .is_keeper = setup->n_code > 0};
    struct child_fds child = {-1, -1, -1};
    if (make_fds(process, &child, err) < 0 || spawn(process, command, setup, &child, err) < 0 ||
        tie_lifeline(process, err) < 0)
        g_clear_pointer(&process, process_free);
    else
        channel_send(process->channel, RUNNER_SETUP, setup);
    close_if_open(&child.channel);
    close_if_open(&child.progress);
    close_if_open(&child.output);
    return process;
}

void process_free(struct process *process)
{
    process_kill(process);
    g_clear_pointer(&process->channel, channel_free);
    g_clear_pointer(&process->progress, progress_unmap);
    close_if_open(&process->output_fd);
    close_if_open(&process->lifeline[0]);
    close_if_open(&process->lifeline[1]);
    g_string_free(process->output, TRUE);
    g_free(process);
}

/* A keeper must run to act on SIGTERM. It is continued only if it is suspended: SIGCONT would also
 * discard the SIGSTOP of a tracer, such as LeakSanitizer at exit, which would then wait for ever.
 */
static void continue_dying_keeper(const struct process *process)
{
    if (process->is_keeper && process->killed && process_is_suspended(process))
        kill(process->pid, SIGCONT);
}

void process_kill(struct process *process)
{
    if (process->killed || process->pid <= 0)
        return;
    if (process->is_keeper)
        kill(process->pid, SIGTERM);
    else
        kill(-process->pid, SIGKILL);
    process->killed = true;
    process->killed_ms = clock_steady_ms();
    continue_dying_keeper(process);
}

/* One read at a time, so that a library which prints without end cannot hold the loop. */
static void read_output(struct process *process)
{
    char buffer[PIPE_BYTES];
    ssize_t got = process->output_fd < 0 ? -1 : read(process->output_fd, buffer, sizeof buffer);
    if (got == 0)
        close_if_open(&process->output_fd);
    text_keep_tail(process->output, buffer, (size_t)MAX(got, 0), OUTPUT_TAIL_BYTES);
}

/* Leaves the child to be waited for, so that its id is not given to another process yet. */
static bool is_in_state(const struct process *process, int state)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, state | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

void process_poll(struct process *process)
{
    if (process->ended)
        return;
    continue_dying_keeper(process);
    bool exited = is_in_state(process, WEXITED);
    channel_flush(process->channel);
    while (channel_read(process->channel))
        continue;
    read_output(process);
    /* A process that is already exiting keeps its own status; this is for what it has started. */
    if (exited || channel_is_closed(process->channel))
        process_kill(process);
    if (exited && process->is_keeper) /* in case it was killed before it could clear up */
        kill(-process->pid, SIGKILL);
    if (exited)
        process->ended = waitpid(process->pid, &process->wait_status, 0) == process->pid;
}

void process_wake(const struct process *process, struct wakeup *wakeup)
{
    if (process->ended)
        return;
    if (process->killed) {
        /* No descriptor tells of its end on every kernel, so look often at first, then less. */
        wakeup_within(wakeup, 1 + process_dying_ms(process) / 8);
        return;
    }
    wakeup_on_fd(wakeup, process->channel_fd, channel_has_unsent(process->channel));
    if (process->output_fd >= 0)
        wakeup_on_fd(wakeup, process->output_fd, false);
}

struct channel *process_channel(const struct process *process)
{
    return process->channel;
}

struct runner_progress *process_progress(const struct process *process)
{
    return process->progress;
}

int process_id(const struct process *process)
{
    return process->pid;
}

const char *process_output(const struct process *process)
{
    return process->output->str;
}

void process_forget_output(struct process *process)
{
    g_string_truncate(process->output, 0);
}

bool process_has_ended(const struct process *process)
{
    return process->ended;
}

int process_wait_status(const struct process *process)
{
    return process->wait_status;
}

bool process_is_suspended(const struct process *process)
{
    return !process->ended && is_in_state(process, WSTOPPED);
}

int64_t process_dying_ms(const struct process *process)
{
    return process->killed && !process->ended ? clock_steady_ms() - process->killed_ms : -1;
}
