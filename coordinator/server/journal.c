/* Between the scheduler and the history: its effects are stored, and it is restored from them. */
#include "coordinator/server/coordinator.h"

#include <inttypes.h>

#include "coordinator/store/bisections.h"
#include "coordinator/store/results.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"
#include "schema/base/presence.h"

static struct store *store_of(void *context)
{
    return ((struct coordinator *)context)->store;
}

static void host_changed(void *context, const struct host_record *host)
{
    struct host_record stored = *host;
    stored.seen_ms += clock_wall_ms() - clock_steady_ms();
    store_put_host(store_of(context), &stored);
}

/* Its key goes too, or its agent would enrol it again with its next hello. */
static void host_retired(void *context, const struct host_record *host)
{
    store_remove_host(store_of(context), host->host.name);
    store_revoke_members(store_of(context), host->owner);
}

static void lease_granted(void *context, const struct lease_record *record,
                          const struct lease *lease, const void *ticket)
{
    store_add_lease(store_of(context), record);
    reply(context, ticket, lease);
}

static void lease_released(void *context, const struct lease_record *record)
{
    store_release_lease(store_of(context), record);
}

static void lease_forgotten(void *context, int64_t lease)
{
    store_forget_lease(store_of(context), lease);
}

static void results_accepted(void *context, const struct accepted *accepted)
{
    store_add_results(store_of(context), accepted, clock_wall_ms());
}

static void target_blocked(void *context, const struct target_plan *target, const char *reason)
{
    store_set_blocked(store_of(context), target->id, reason);
}

static void run_stuck(void *context, const struct run_plan *run)
{
    store_set_stuck(store_of(context), run);
}

static void noted(void *context, const char *news)
{
    if (!((const struct coordinator *)context)->options->transient)
        log_line("%s", news);
}

static void run_changed(void *context, const struct run_plan *run)
{
    store_set_run_state(store_of(context), run->id, run->state, clock_wall_ms());
    if (strcmp(run->kind, RUN_KIND_BISECT) == 0) {
        ((struct coordinator *)context)->bisections_due = true;
        return;
    }
    if (run->state >= RUN_FINISHED && strcmp(run->kind, RUN_KIND_SUBMITTED) == 0)
        g_array_append_val(((struct coordinator *)context)->unjudged, run->id);
    g_autofree char *news =
        g_strdup_printf("run %" PRId64 " (%s, by %s): %s", run->id, run->matrix->name,
                        run->submitted_by, run_state_names[run->state]);
    noted(context, news);
}

static bool session_is_stopped(void *context, const char *session)
{
    return presence_is_held(((const struct coordinator *)context)->home, session);
}

static void restore_hosts(struct coordinator *coordinator, struct arena *arena)
{
    size_t count;
    struct host_record *hosts = store_hosts(coordinator->store, arena, &count);
    for (size_t i = 0; i < count; i++) {
        hosts[i].seen_ms -= clock_wall_ms() - clock_steady_ms();
        sched_restore_host(coordinator->sched, &hosts[i]);
    }
}

static void restore_run(struct coordinator *coordinator, int64_t id)
{
    struct error err;
    struct run_plan *plan = store_load_run(coordinator->store, id, coordinator->catalog, &err);
    if (plan) {
        int64_t age_ms = MAX(clock_wall_ms() - plan->submitted_ms, 0);
        sched_add_run(coordinator->sched, plan, age_ms, coordinator->now_ms);
        return;
    }
    log_line("run %" PRId64 " is cancelled, since it cannot be resumed: %s", id, err.text);
    store_set_run_state(coordinator->store, id, RUN_CANCELLED, clock_wall_ms());
    verdicts_find_missing(coordinator);
}

int journal_restore(struct coordinator *coordinator, struct error *err)
{
    const struct sched_effects effects = {
        .context = coordinator,
        .host_changed = host_changed,
        .host_retired = host_retired,
        .lease_granted = lease_granted,
        .lease_released = lease_released,
        .lease_forgotten = lease_forgotten,
        .results_accepted = results_accepted,
        .target_blocked = target_blocked,
        .run_changed = run_changed,
        .run_stuck = run_stuck,
        .noted = noted,
        .session_is_stopped = session_is_stopped,
    };
    struct store *store = coordinator->store;
    verdicts_find_missing(coordinator);
    g_clear_pointer(&coordinator->sched, sched_free);
    coordinator->sched = sched_new(&effects, store_next_lease(store), coordinator->now_ms);
    SCOPED(arena_free) struct arena *arena = arena_new();
    restore_hosts(coordinator, arena);
    g_autoptr(GArray) runs = store_live_runs(store);
    for (guint i = 0; i < runs->len; i++)
        restore_run(coordinator, g_array_index(runs, int64_t, i));
    size_t n_leases;
    const struct lease_record *leases = store_leases(store, arena, &n_leases);
    for (size_t i = 0; i < n_leases; i++)
        sched_restore_lease(coordinator->sched, &leases[i], coordinator->now_ms);
    coordinator->bisections_due = true;
    return store_commit(store, err);
}

int journal_check_writable(const struct coordinator *coordinator, struct error *err)
{
    return coordinator->problem ? fail(err, ERR_UNREACHABLE, "%s", coordinator->problem) : 0;
}

int journal_check_private(const struct coordinator *coordinator, struct error *err)
{
    if (!coordinator->problem || coordinator->fault.kind == ERR_UNREACHABLE)
        return 0;
    return fail(err, ERR_HOST,
                "nothing more can be stored (%s); results so far are kept. Make room or mend that, "
                "or set GPUFARM_HOME to another place, and try again",
                coordinator->fault.text);
}
