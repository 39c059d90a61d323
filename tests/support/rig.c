#include "tests/support/rig.h"

#include "tests/support/check.h"

static struct rig_run *run_of(const struct rig *rig, int64_t id)
{
    return g_ptr_array_index(rig->runs, id - 1);
}

static void ignore_host(G_GNUC_UNUSED void *rig, G_GNUC_UNUSED const struct host_record *host)
{
}

static void ignore_lease(G_GNUC_UNUSED void *rig, G_GNUC_UNUSED int64_t lease)
{
}

static void ignore_release(G_GNUC_UNUSED void *rig, G_GNUC_UNUSED const struct lease_record *record)
{
}

static bool never_stopped(G_GNUC_UNUSED void *rig, G_GNUC_UNUSED const char *session)
{
    return false;
}

static void ignore_news(G_GNUC_UNUSED void *rig, G_GNUC_UNUSED const char *news)
{
}

static void lease_granted(void *context, G_GNUC_UNUSED const struct lease_record *record,
                          const struct lease *lease, const void *ticket)
{
    struct rig *rig = context;
    struct rig_agent *agent = *(struct rig_agent *const *)ticket;
    assert_true(lease->n_jobs > 0);
    g_ptr_array_add(agent->leases, record_copy(&lease_type, lease, rig->arena));
}

static void results_accepted(void *context, const struct accepted *accepted)
{
    struct rig *rig = context;
    for (size_t i = 0; i < accepted->n_results; i++) {
        const struct result *result = accepted->results[i];
        struct rig_result *kept = ARENA_NEW(rig->arena, struct rig_result, 1);
        *kept = (struct rig_result){result->status, g_intern_string(accepted->host),
                                    g_intern_string(result->reason)};
        assert_true(g_hash_table_insert(run_of(rig, accepted->run->id)->results,
                                        GSIZE_TO_POINTER(result->job), kept));
    }
}

/* Here a target has its run's id. */
static void target_blocked(void *context, const struct target_plan *target, const char *reason)
{
    run_of(context, target->id)->blocked = g_intern_string(reason);
}

static void run_changed(void *context, const struct run_plan *run)
{
    assert_true(run_of(context, run->id)->state < RUN_FINISHED);
    run_of(context, run->id)->state = run->state;
}

static void run_stuck(void *context, const struct run_plan *run)
{
    run_of(context, run->id)->stuck_ms = run->stuck_ms;
}

struct rig *rig_new(void)
{
    struct rig *rig = g_new0(struct rig, 1);
    const struct sched_effects effects = {
        .context = rig,
        .host_changed = ignore_host,
        .host_retired = ignore_host,
        .lease_granted = lease_granted,
        .lease_released = ignore_release,
        .lease_forgotten = ignore_lease,
        .results_accepted = results_accepted,
        .target_blocked = target_blocked,
        .run_changed = run_changed,
        .run_stuck = run_stuck,
        .noted = ignore_news,
        .session_is_stopped = never_stopped,
    };
    rig->arena = arena_new();
    rig->sched = sched_new(&effects, 1, rig->now_ms);
    rig->agents = g_ptr_array_new();
    rig->runs = g_ptr_array_new();
    return rig;
}

void rig_free(struct rig *rig)
{
    for (guint i = 0; i < rig->agents->len; i++)
        g_ptr_array_unref(((struct rig_agent *)g_ptr_array_index(rig->agents, i))->leases);
    for (guint i = 0; i < rig->runs->len; i++)
        g_hash_table_unref(((struct rig_run *)g_ptr_array_index(rig->runs, i))->results);
    g_ptr_array_unref(rig->agents);
    g_ptr_array_unref(rig->runs);
    sched_free(rig->sched);
    arena_free(rig->arena);
    g_free(rig);
}

static const char *owner_of(const struct rig_agent *agent)
{
    return agent->tenure == TENURE_PRIVATE ? "" : agent->host.name;
}

static void say_hello(struct rig *rig, const struct rig_agent *agent)
{
    struct hello_request hello = {.session = agent->session, .host = agent->host};
    struct error err;
    assert_succeeds(
        sched_hello(rig->sched, &hello, owner_of(agent), agent->tenure, rig->now_ms, &err), err);
}

void rig_restart_agent(struct rig *rig, struct rig_agent *agent)
{
    agent->session = arena_printf(rig->arena, "session-%d", ++rig->sessions);
    agent->speaking = true;
    g_ptr_array_set_size(agent->leases, 0);
    say_hello(rig, agent);
}

struct rig_agent *rig_add_agent(struct rig *rig, struct host host, enum tenure tenure)
{
    struct rig_agent *agent = ARENA_NEW(rig->arena, struct rig_agent, 1);
    *agent = (struct rig_agent){.host = host, .tenure = tenure, .leases = g_ptr_array_new()};
    g_ptr_array_add(rig->agents, agent);
    rig_restart_agent(rig, agent);
    return agent;
}

void rig_leave(struct rig *rig, struct rig_agent *agent)
{
    sched_goodbye(rig->sched, agent->session, owner_of(agent));
    agent->speaking = false;
    g_ptr_array_set_size(agent->leases, 0);
}

/* The agent keeps leases that it is told to drop, as one does whose results are on their way. */
static void beat(struct rig *rig, const struct rig_agent *agent)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct heartbeat_request request = {
        .session = agent->session, .devices = agent->states, .n_devices = agent->n_states};
    for (guint i = 0; i < agent->leases->len; i++)
        ARENA_APPEND(arena, &request, leases,
                     ((struct lease *)g_ptr_array_index(agent->leases, i))->id);
    struct heartbeat_reply reply;
    sched_heartbeat(rig->sched, &request, owner_of(agent), rig->now_ms, arena, &reply);
    if (!reply.session_known)
        say_hello(rig, agent);
}

void rig_pass(struct rig *rig, int64_t ms)
{
    for (int64_t end_ms = rig->now_ms + ms; rig->now_ms < end_ms;) {
        rig->now_ms = MIN(rig->now_ms + HEARTBEAT_MS, end_ms);
        for (guint i = 0; i < rig->agents->len; i++) {
            const struct rig_agent *agent = g_ptr_array_index(rig->agents, i);
            if (agent->speaking)
                beat(rig, agent);
        }
        sched_tick(rig->sched, rig->now_ms);
        while (sched_dispatch(rig->sched, rig->now_ms))
            continue;
    }
}

struct rig_run *rig_try_submit(struct rig *rig, const struct matrix *matrix, const char *user,
                               const char *session, struct error *err)
{
    SCOPED(run_plan_free) struct run_plan *plan = run_plan_new(matrix, &toy_catalog, err);
    g_autoptr(GPtrArray) hosts = sched_hosts(rig->sched, session);
    if (!plan || run_plan_targets(plan, (const struct host **)hosts->pdata, hosts->len, err) < 0 ||
        run_plan_select(plan, err) < 0)
        return NULL;
    struct rig_run *run = ARENA_NEW(rig->arena, struct rig_run, 1);
    g_ptr_array_add(rig->runs, run);
    *run = (struct rig_run){
        .id = rig->runs->len,
        .jobs = run_plan_jobs(plan),
        .results = g_hash_table_new(NULL, NULL),
        .blocked = "",
    };
    plan->id = run->id;
    plan->uuid = arena_printf(plan->arena, "run-%u", rig->runs->len);
    plan->submitted_by = user;
    plan->session = session;
    for (size_t i = 0; i < plan->n_targets; i++) {
        plan->targets[i].id = run->id;
        ARENA_APPEND(
            rig->arena, run, targets,
            *(struct target_plan *)record_copy(&target_plan_type, &plan->targets[i], rig->arena));
    }
    sched_add_run(rig->sched, g_steal_pointer(&plan), 0, rig->now_ms);
    return run;
}

struct rig_run *rig_submit(struct rig *rig, const char *line)
{
    struct matrix matrix = toy_matrix(rig->arena, line);
    struct error err;
    struct rig_run *run = rig_try_submit(rig, &matrix, "ann", "", &err);
    check_that(run, "%s\n", err.text);
    return run;
}

const struct lease *rig_pull(struct rig *rig, struct rig_agent *agent, size_t device)
{
    struct pull_request pull = {agent->session, agent->host.devices[device].uuid};
    struct error err;
    guint held = agent->leases->len;
    assert_succeeds(sched_pull(rig->sched, &pull, owner_of(agent),
                               (struct bytes){&agent, sizeof agent}, rig->now_ms, &err),
                    err);
    sched_dispatch(rig->sched, rig->now_ms);
    return agent->leases->len > held ? g_ptr_array_index(agent->leases, held) : NULL;
}

void rig_report(struct rig *rig, struct rig_agent *agent, const struct lease *lease,
                enum status status)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct results_request report = toy_report(arena, lease, &agent->host, status);
    struct error err;
    assert_succeeds(sched_report(rig->sched, &report, owner_of(agent), rig->now_ms, &err), err);
    g_ptr_array_remove(agent->leases, (struct lease *)lease);
}

int64_t rig_work(struct rig *rig, struct rig_agent *agent, size_t device, enum status status)
{
    int64_t jobs = 0;
    while (agent->leases->len > 0 || rig_pull(rig, agent, device)) {
        const struct lease *lease = g_ptr_array_index(agent->leases, 0);
        jobs += (int64_t)lease->n_jobs;
        rig_report(rig, agent, lease, status);
    }
    return jobs;
}

int64_t rig_count(const struct rig_run *run, enum status status)
{
    int64_t count = 0;
    GHashTableIter results;
    g_hash_table_iter_init(&results, run->results);
    for (void *result; g_hash_table_iter_next(&results, NULL, &result);)
        count += ((const struct rig_result *)result)->status == status;
    return count;
}
