#include "agent/daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/daemon/fetcher.h"
#include "agent/daemon/session.h"
#include "agent/daemon/worker.h"
#include "agent/runner/mapped.h"
#include "schema/base/clock.h"

#define LEAVING_MS 3000 /* well inside the time that Slurm and systemd give after SIGTERM */

struct daemon {
    struct agent agent;
    const struct daemon_options *options;
    int signal_fd;
    struct session *session;
    GPtrArray *workers; /* one for each device that was ever usable */
    struct arena *turn_arena;
    int64_t worked_ms; /* when a lease was last in hand */
    bool survey_failing;
};

static void free_worker(void *worker)
{
    worker_free(worker);
}

static struct worker *find_worker(const struct daemon *daemon, const char *device)
{
    for (size_t i = 0; i < daemon->workers->len; i++)
        if (strcmp(worker_device(daemon->workers->pdata[i]), device) == 0)
            return daemon->workers->pdata[i];
    return NULL;
}

static void take_host(struct daemon *daemon, const struct host *host)
{
    for (size_t i = 0; i < daemon->workers->len; i++)
        worker_note_host(daemon->workers->pdata[i]);
    for (size_t i = 0; i < host->n_devices; i++) {
        const struct device *device = &host->devices[i];
        if (!*device->problem && !find_worker(daemon, device->uuid))
            g_ptr_array_add(daemon->workers, worker_new(&daemon->agent, device));
    }
    session_note_host(daemon->session, host);
}

/* Once the agent is at work, a failed inventory only holds its results until the next one. */
static int follow_survey(struct daemon *daemon, int64_t now_ms, struct error *err)
{
    int got = survey_poll(daemon->agent.survey, now_ms, err);
    const struct host *host = survey_host(daemon->agent.survey);
    if (got == 0)
        return 0;
    if (!host)
        return -1;
    if (got < 0 && !daemon->survey_failing)
        log_line("cannot look at this host's devices and stacks: %s", err->text);
    daemon->survey_failing = got < 0;
    if (got > 0)
        take_host(daemon, host);
    return 0;
}

static void take_heartbeat(struct daemon *daemon, const struct heartbeat_reply *reply)
{
    for (size_t i = 0; i < daemon->workers->len; i++)
        worker_note_heartbeat(daemon->workers->pdata[i], reply);
    for (size_t i = 0; i < reply->n_to_list; i++)
        fetcher_list(daemon->agent.fetcher, reply->to_list[i]);
}

static int hear_coordinator(struct daemon *daemon, int64_t now_ms, struct error *err)
{
    struct message reply;
    int got = 0;
    while ((got = session_receive(daemon->session, now_ms, daemon->turn_arena, &reply, err)) > 0) {
        if (reply.kind == MSG_PULL) {
            const struct lease *lease = reply.body;
            struct worker *worker = find_worker(daemon, lease->device);
            if (worker)
                worker_accept(worker, lease);
            daemon->worked_ms = now_ms;
        } else {
            take_heartbeat(daemon, reply.body);
        }
    }
    return got;
}

/* Returns whether a worker has news for the coordinator. */
static bool step_workers(struct daemon *daemon, int64_t now_ms)
{
    bool has_news = false;
    for (size_t i = 0; i < daemon->workers->len; i++) {
        if (!worker_is_idle(daemon->workers->pdata[i]))
            daemon->worked_ms = now_ms;
        has_news |= worker_step(daemon->workers->pdata[i], now_ms);
    }
    return has_news;
}

/* The heartbeat goes first, so that the coordinator knows a device's state when it pulls. */
static void report_and_pull(struct daemon *daemon, bool has_news, int64_t now_ms)
{
    if (has_news || session_heartbeat_is_due(daemon->session, now_ms)) {
        struct heartbeat_request heartbeat = {.activity = fetcher_activity(daemon->agent.fetcher)};
        for (size_t i = 0; i < daemon->workers->len; i++)
            worker_report(daemon->workers->pdata[i], daemon->turn_arena, &heartbeat);
        session_heartbeat(daemon->session, &heartbeat, daemon->turn_arena, now_ms);
    }
    for (size_t i = 0; i < daemon->workers->len; i++) {
        const struct worker *worker = daemon->workers->pdata[i];
        session_pull(daemon->session, worker_device(worker), worker_wants_lease(worker), now_ms);
    }
}

/* A private agent fetches nothing, and does not know what the home's daemon is using. */
static void trim_blobs(struct daemon *daemon, int64_t now_ms)
{
    const struct agent *agent = &daemon->agent;
    if (agent->is_private || !supply_trim_is_due(agent->supply, now_ms))
        return;
    g_autoptr(GHashTable) in_use = blob_set_new();
    for (size_t i = 0; i < daemon->workers->len; i++)
        worker_list_blobs(daemon->workers->pdata[i], in_use);
    supply_trim(agent->supply, agent->config->file_budget_bytes, in_use, now_ms);
}

static int take_turn(struct daemon *daemon, int64_t now_ms, struct error *err)
{
    arena_clear(daemon->turn_arena);
    if (follow_survey(daemon, now_ms, err) < 0 || hear_coordinator(daemon, now_ms, err) < 0)
        return -1;
    fetcher_poll(daemon->agent.fetcher, now_ms);
    spool_poll(daemon->agent.spool, now_ms);
    bool has_news = step_workers(daemon, now_ms);
    trim_blobs(daemon, now_ms);
    if (session_step(daemon->session, now_ms, err) < 0)
        return -1;
    if (session_is_joined(daemon->session))
        report_and_pull(daemon, has_news, now_ms);
    return 0;
}

static void sleep_until_needed(const struct daemon *daemon, struct wakeup *wakeup)
{
    wakeup_on_fd(wakeup, daemon->signal_fd, false);
    survey_wake(daemon->agent.survey, wakeup);
    fetcher_wake(daemon->agent.fetcher, wakeup);
    session_wake(daemon->session, wakeup);
    for (size_t i = 0; i < daemon->workers->len; i++)
        worker_wake(daemon->workers->pdata[i], wakeup);
    wakeup_wait(wakeup);
}

static bool was_signalled(const struct daemon *daemon)
{
    struct signalfd_siginfo info;
    if (read(daemon->signal_fd, &info, sizeof info) <= 0)
        return false;
    agent_log(&daemon->agent, "leaving: %s", g_strsignal((int)info.ssi_signo));
    return true;
}

static bool has_idled_enough(struct daemon *daemon, int64_t now_ms)
{
    if (!survey_host(daemon->agent.survey))
        daemon->worked_ms = now_ms;
    return daemon->options->exit_when_idle &&
           now_ms - daemon->worked_ms >= daemon->agent.config->idle_time_ms;
}

static int serve(struct daemon *daemon, struct error *err)
{
    SCOPED(wakeup_free) struct wakeup *wakeup = wakeup_new();
    while (!was_signalled(daemon)) {
        int64_t now_ms = clock_steady_ms();
        if (take_turn(daemon, now_ms, err) < 0)
            return -1;
        if (has_idled_enough(daemon, now_ms)) {
            if (!session_is_joined(daemon->session))
                return fail(err, ERR_UNREACHABLE, "leaving, since the coordinator does not answer");
            agent_log(&daemon->agent, "leaving: there is no work");
            break;
        }
        sleep_until_needed(daemon, wakeup);
    }
    g_ptr_array_set_size(daemon->workers, 0);
    session_leave(daemon->session, daemon->agent.is_private ? 0 : LEAVING_MS);
    return 0;
}

static int open_and_serve(struct daemon *daemon, struct error *err)
{
    struct agent *agent = &daemon->agent;
    SCOPED(survey_free) struct survey *survey = survey_new(agent->home, agent->config);
    SCOPED(spool_close)
    struct spool *spool = spool_open(agent->is_private ? NULL : agent->home, err);
    if (!spool)
        return -1;
    SCOPED(link_close) struct link *link = link_open(agent->home, daemon->options->credential, err);
    if (!link)
        return -1;
    g_autofree char *id =
        agent->is_private ? g_strdup(daemon->options->private_session) : g_uuid_string_random();
    SCOPED(session_free) struct session *session = session_new(agent, link, id);
    SCOPED(arena_free) struct arena *turn_arena = arena_new();
    g_autoptr(GPtrArray) workers = g_ptr_array_new_with_free_func(free_worker);
    SCOPED(supply_free) struct supply *supply = supply_new(agent->home, spool);
    agent->supply = supply;
    SCOPED(fetcher_free) struct fetcher *fetcher = fetcher_new(agent);
    agent->fetcher = fetcher;
    agent->survey = survey;
    agent->spool = spool;
    daemon->session = session;
    daemon->turn_arena = turn_arena;
    daemon->workers = workers;
    return serve(daemon, err);
}

/* Threads inherit the mask, so these signals reach the loop and nothing else. */
static int catch_signals(struct error *err)
{
    sigset_t leaving;
    sigemptyset(&leaving);
    sigaddset(&leaving, SIGTERM);
    sigaddset(&leaving, SIGINT);
    /* A closed log and a limit on file sizes are errors of one write, and not the agent's end. */
    sigset_t blocked = leaving;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    /* If it were inherited as ignored, no runner's exit status could be had. */
    signal(SIGCHLD, SIG_DFL);
    int fd = signalfd(-1, &leaving, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? fail(err, ERR_HOST, "cannot catch signals: %s", g_strerror(errno)) : fd;
}

int daemon_run(const struct home *home, const struct config *config,
               const struct daemon_options *options, struct error *err)
{
    g_autofree char *cache_folder = home_path(home, CACHE_FOLDER);
    struct daemon daemon = {
        .agent = {.home = home,
                  .config = config,
                  .is_private = options->private_session != NULL,
                  .cache_folder = cache_folder,
                  .code_rules = {.home = home->path,
                                 .confined = !config->trusts_code,
                                 .readable = config->readable.items,
                                 .n_readable = config->readable.n_items}},
        .options = options,
        .signal_fd = catch_signals(err),
        .worked_ms = clock_steady_ms(),
    };
    if (daemon.signal_fd < 0)
        return -1;
    int rc = open_and_serve(&daemon, err);
    close(daemon.signal_fd);
    return rc;
}
