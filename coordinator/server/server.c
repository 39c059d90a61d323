#include "coordinator/server/coordinator.h"

#include <errno.h>

#include "schema/base/clock.h"
#include "schema/base/log.h"
#include "schema/wire/transfer.h"

#define TICK_MS 50
#define GROUP_MS 20 /* how long requests are gathered for one commit, if they keep coming */
#define BACKLOG_CHECKS_PER_MS 4 /* each is a system call */
#define PROBE_EVERY_MS 1000
#define TRANSIENT_START_MS 5000 /* how long a transient coordinator waits for its first request */
#define TRANSIENT_LINGER_MS 300 /* and for the next command of a script */

enum { POLL_STOP, POLL_WORKERS, POLL_LOCAL, POLL_PORTER = POLL_LOCAL + DOOR_POLL_ITEMS, POLL_TCP };
#define POLL_ITEMS (POLL_TCP + DOOR_POLL_ITEMS)

/* When each of the loop's duties is next due. */
struct timers {
    int64_t tick_ms, dispatch_ms, backlogs_ms, probe_ms, idle_ms;
};

static bool take_from(struct coordinator *coordinator, struct door *door)
{
    struct delivery delivery;
    if (!door || !door_receive(door, &delivery))
        return false;
    requests_take(coordinator, &delivery);
    zmq_msg_close(&delivery.frame);
    return true;
}

/* Says whether there were any. */
static bool take_requests(struct coordinator *coordinator)
{
    bool any = false, is_behind = false;
    while (!is_behind) {
        bool local = take_from(coordinator, coordinator->local);
        if (!take_from(coordinator, coordinator->tcp) && !local)
            break;
        any = true;
        is_behind = clock_steady_ms() - coordinator->now_ms >= GROUP_MS;
    }
    sched_set_behind(coordinator->sched, is_behind);
    return any;
}

/* The scheduler has run ahead of a history that could not be written, so it is made anew from what
 * was stored, as after a crash. Nobody has been told anything else. */
static int stop_work(struct coordinator *coordinator, const struct error *cause, struct error *err)
{
    coordinator->fault = *cause;
    g_free(coordinator->problem);
    coordinator->problem = g_strdup_printf(
        "the coordinator cannot store anything (%s); work goes on by itself once it can",
        cause->text);
    log_line("%s", coordinator->problem);
    struct error refusal;
    journal_check_writable(coordinator, &refusal);
    outbox_send(coordinator, &refusal);
    return journal_restore(coordinator, err);
}

static int try_resuming_work(struct coordinator *coordinator, struct error *err)
{
    if (store_probe(coordinator->store, &coordinator->fault) < 0)
        return 0;
    g_clear_pointer(&coordinator->problem, g_free);
    log_line("the history can be written again");
    return journal_restore(coordinator, err); /* afresh, so that the pause counts against nobody */
}

static void limit_backlogs(struct coordinator *coordinator, struct timers *timers)
{
    if (!coordinator->tcp || coordinator->now_ms < timers->backlogs_ms)
        return;
    if (door_limit_backlogs(coordinator->tcp) > 0)
        log_line("closed a connection that had sent too much at once");
    int64_t peers = (int64_t)door_count_peers(coordinator->tcp);
    timers->backlogs_ms = coordinator->now_ms + peers / BACKLOG_CHECKS_PER_MS;
}

static void advance(struct coordinator *coordinator, struct timers *timers)
{
    if (coordinator->now_ms >= timers->tick_ms) {
        timers->tick_ms = coordinator->now_ms + TICK_MS;
        limit_backlogs(coordinator, timers);
        if (!coordinator->problem)
            sched_tick(coordinator->sched, coordinator->now_ms);
    }
    submissions_resume(coordinator);
    bisections_advance(coordinator);
    bool has_more = sched_dispatch(coordinator->sched, coordinator->now_ms);
    timers->dispatch_ms = has_more ? coordinator->now_ms : timers->tick_ms;
    watches_answer(coordinator);
}

static int commit(struct coordinator *coordinator, struct timers *timers, struct error *err)
{
    struct error cause;
    if (store_commit(coordinator->store, &cause) < 0) {
        timers->probe_ms = coordinator->now_ms + PROBE_EVERY_MS;
        return stop_work(coordinator, &cause, err);
    }
    blobs_prune_if_due(coordinator);
    outbox_send(coordinator, NULL);
    store_checkpoint_if_due(coordinator->store);
    queries_start(coordinator);
    verdicts_start(coordinator);
    if (!coordinator->problem || coordinator->now_ms < timers->probe_ms)
        return 0;
    timers->probe_ms = coordinator->now_ms + PROBE_EVERY_MS;
    return try_resuming_work(coordinator, err);
}

/* An agent that serves the home's farm is no reason to stay: it waits for the real coordinator. */
static bool is_idle(struct coordinator *coordinator, struct timers *timers, bool had_requests)
{
    struct sched_census census = sched_census(coordinator->sched);
    size_t peers = door_count_peers(coordinator->local);
    bool needed =
        peers > census.serving_agents || (census.private_runs > 0 && !coordinator->problem);
    if (needed || (had_requests && census.serving_agents == 0))
        timers->idle_ms = coordinator->now_ms + TRANSIENT_LINGER_MS;
    return coordinator->now_ms >= timers->idle_ms && !coordinator->sitting;
}

static int serve(struct coordinator *coordinator, struct error *err)
{
    zmq_pollitem_t items[POLL_ITEMS] = {
        [POLL_STOP] = {.fd = coordinator->options->stop_fd, .events = ZMQ_POLLIN},
        [POLL_WORKERS] = {.fd = workers_fd(coordinator->workers), .events = ZMQ_POLLIN},
        [POLL_PORTER] = {.socket = coordinator->porter, .events = ZMQ_POLLIN},
    };
    door_poll_items(coordinator->local, &items[POLL_LOCAL]);
    if (coordinator->tcp)
        door_poll_items(coordinator->tcp, &items[POLL_TCP]);
    struct timers timers = {.idle_ms = clock_steady_ms() + TRANSIENT_START_MS};
    while (!items[POLL_STOP].revents) {
        long wait_ms = MAX(timers.dispatch_ms - clock_steady_ms(), 0);
        if (zmq_poll(items, coordinator->tcp ? POLL_ITEMS : POLL_PORTER, wait_ms) < 0 &&
            errno != EINTR)
            return fail(err, ERR_HOST, "cannot wait for requests: %s", zmq_strerror(errno));
        coordinator->now_ms = clock_steady_ms();
        door_count_peers(coordinator->local);
        if (coordinator->tcp) {
            door_count_peers(coordinator->tcp);
            porter_answer(coordinator->porter, coordinator->store);
        }
        if (items[POLL_WORKERS].revents)
            workers_finish(coordinator->workers, coordinator);
        bool had_requests = take_requests(coordinator);
        advance(coordinator, &timers);
        if (commit(coordinator, &timers, err) < 0)
            return -1;
        if (coordinator->options->transient && is_idle(coordinator, &timers, had_requests))
            break;
    }
    return 0;
}

static int listen_on_tcp(struct coordinator *coordinator, struct address *bound, struct error *err)
{
    const struct server_options *options = coordinator->options;
    struct arena *arena = coordinator->arena;
    struct address advertised;
    if (address_parse(options->listen, arena, bound, err) < 0)
        return error_prefix(err, "--listen");
    advertised = *bound;
    if (options->advertise && address_parse(options->advertise, arena, &advertised, err) < 0)
        return error_prefix(err, "--advertise");
    if (address_resolve(bound, arena, err) < 0 ||
        key_pair_of_farm(coordinator->home, &coordinator->keys, err) < 0)
        return -1;
    coordinator->porter = porter_open(coordinator->context, err);
    if (!coordinator->porter)
        return -1;
    coordinator->tcp =
        door_open_tcp(coordinator->context, bound, coordinator->keys.secret_key, err);
    if (!coordinator->tcp)
        return -1;
    if (address_is_wildcard(advertised))
        advertised.host = g_get_host_name();
    if (advertised.port == 0)
        advertised.port = bound->port;
    coordinator->advertised = address_text(advertised, arena);
    return 0;
}

/* The home's socket opens last, since commands take it to mean that all is ready. */
static int start(struct coordinator *coordinator, struct error *err)
{
    const struct home *home = coordinator->home;
    struct address bound = {0};
    if (coordinator->options->listen && listen_on_tcp(coordinator, &bound, err) < 0)
        return -1;
    coordinator->store = store_open(coordinator->history_path, !home->on_network, err);
    if (!coordinator->store || journal_restore(coordinator, err) < 0)
        return -1;
    coordinator->workers = workers_new(err);
    if (!coordinator->workers)
        return -1;
    g_autofree char *endpoint = home_socket_address(home);
    coordinator->local = door_open_local(coordinator->context, endpoint, err);
    if (!coordinator->local)
        return -1;
    if (coordinator->tcp)
        log_line("listening on %s; tokens carry %s; the history is %s",
                 address_text(bound, coordinator->arena), coordinator->advertised,
                 coordinator->history_path);
    return 0;
}

static void stop(struct coordinator *coordinator)
{
    g_clear_pointer(&coordinator->local, door_close);
    g_clear_pointer(&coordinator->tcp, door_close);
    queries_interrupt(coordinator);
    verdicts_interrupt(coordinator);
    g_clear_pointer(&coordinator->workers, workers_free);
    verdicts_close(coordinator);
    g_ptr_array_unref(coordinator->queries);
    intake_free(coordinator->intake);
    g_ptr_array_unref(coordinator->submissions);
    g_array_unref(coordinator->watches);
    g_ptr_array_unref(coordinator->outbox);
    g_clear_pointer(&coordinator->porter, zmq_close);
    zmq_ctx_term(coordinator->context);
    g_clear_pointer(&coordinator->sched, sched_free);
    g_clear_pointer(&coordinator->store, store_close);
    g_free(coordinator->problem);
}

int server_run(const struct home *home, const struct catalog *catalog,
               const struct server_options *options, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    g_autofree char *history_path = home_path(home, HISTORY_FILE);
    struct coordinator coordinator = {
        .home = home,
        .catalog = catalog,
        .options = options,
        .arena = arena,
        .history_path = history_path,
        .now_ms = clock_steady_ms(),
        .context = zmq_ctx_new(),
        .outbox = outbox_new(),
        .watches = watches_new(),
        .submissions = submissions_new(),
        .queries = queries_new(),
        .intake = intake_new(home),
    };
    int rc = start(&coordinator, err) < 0 ? -1 : serve(&coordinator, err);
    stop(&coordinator);
    return rc;
}
