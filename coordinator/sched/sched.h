/* The scheduler: which device runs which job, and which result stands.
 *
 * It knows no socket, no SQL and no clock. Each change takes the time (`now_ms`, of a steady clock)
 * and reports what must be stored or sent through `struct sched_effects`. All that it needs after a
 * restart is in those effects, so its owner may throw it away and rebuild it at any moment. */
#pragma once

#include "coordinator/sched/plan.h"

#define SESSION_TIMEOUT_MS 15000 /* of silence, after which an agent's leases are lost */
#define BLOCKED_LIMIT_MS 3600000 /* for a run without a deadline whose jobs nobody can start */
#define DEFAULT_JOB_TIMEOUT_MS 300000
#define MAX_NAME_LENGTH 64 /* of a host or a credential */
#define MAX_HOST_DEVICES 256
#define MAX_HOST_STACKS 1024

struct suspension {
    const char *device, *stack, *reason;
};

struct host_record {
    struct host host;
    const char *owner; /* the name in its credential; empty for the coordinator's own home */
    bool drained;
    int64_t resumed_ms;             /* wall time */
    int64_t seen_ms;                /* on the scheduler's clock */
    struct suspension *suspensions; /* only on its way to and from the history */
    size_t n_suspensions;
};

struct lease_record {
    int64_t id, run;
    const char *host, *owner, *session, *device;
    bool held;           /* if not, its jobs went back to the queue, and late results still count */
    int64_t losses;      /* how often its jobs have been on a host that vanished */
    const int64_t *jobs; /* ascending */
    size_t n_jobs;
};

/* Results that stand, each the only one of its job. */
struct accepted {
    const struct run_plan *run;
    const struct target_plan *target;
    const char *host;
    const struct environment *environment;
    const struct result **results;
    size_t n_results;
};

/* No effect may call the scheduler. */
struct sched_effects {
    void *context;
    void (*host_changed)(void *context, const struct host_record *host);
    void (*host_retired)(void *context, const struct host_record *host);
    /* `ticket` is the pull's. */
    void (*lease_granted)(void *context, const struct lease_record *record,
                          const struct lease *lease, const void *ticket);
    void (*lease_released)(void *context, const struct lease_record *record);
    void (*lease_forgotten)(void *context, int64_t lease);
    void (*results_accepted)(void *context, const struct accepted *accepted);
    /* `reason` is empty once the target is no longer blocked. */
    void (*target_blocked)(void *context, const struct target_plan *target, const char *reason);
    /* For run->state. After a final state the run, with its leases, is gone. */
    void (*run_changed)(void *context, const struct run_plan *run);
    void (*run_stuck)(void *context, const struct run_plan *run); /* for run->stuck_ms */
    void (*noted)(void *context, const char *news);
    /* Asked of a silent session: whether its command is known to be alive, though stopped. */
    bool (*session_is_stopped)(void *context, const char *session);
};

struct sched;

struct sched *sched_new(const struct sched_effects *effects, int64_t next_lease, int64_t now_ms);
void sched_free(struct sched *sched);
DEFINE_SCOPED(struct sched, sched_free)

/* Expires sessions and deadlines, and finds what is blocked. Call it several times a second. */
void sched_tick(struct sched *sched, int64_t now_ms);
/* Answers the pulls for which there is now work. Call it after each batch of changes. It does a
 * few milliseconds' worth, and returns true if it should be called again soon. */
bool sched_dispatch(struct sched *sched, int64_t now_ms);
/* Says whether requests are waiting to be read. Quick jobs are then leased no faster than their
 * results are taken. */
void sched_set_behind(struct sched *sched, bool is_behind);

/* Hosts */

void sched_restore_host(struct sched *sched, const struct host_record *record);
/* Makes a host known before its agent first starts. */
int sched_enrol(struct sched *sched, const struct host *host, const char *owner, int64_t now_ms,
                struct error *err);
/* A drained host finishes its leases and gets no more. */
int sched_drain(struct sched *sched, const char *host, struct error *err);
/* Ends a drain and any suspension, and tells the agent to lift its quarantines. */
int sched_resume(struct sched *sched, const char *host, int64_t wall_ms, struct error *err);
/* Forgets a host; its jobs go back to the queue. */
int sched_retire(struct sched *sched, const char *host, struct error *err);
/* Forgets every host and session of a credential. */
void sched_expel(struct sched *sched, const char *owner);

/* Agents. `owner` is who sent the request; a session answers only to the owner that opened it. */

enum tenure {
    TENURE_ENROLLED, /* one for each host name, known even while it is offline */
    TENURE_PASSING,  /* a cluster job or a CI runner, forgotten when its session ends */
    TENURE_PRIVATE,  /* passing, and only for the runs that name its session */
};

int sched_hello(struct sched *sched, const struct hello_request *hello, const char *owner,
                enum tenure tenure, int64_t now_ms, struct error *err);
void sched_heartbeat(struct sched *sched, const struct heartbeat_request *beat, const char *owner,
                     int64_t now_ms, struct arena *arena, struct heartbeat_reply *reply);
/* Parks the pull, with a copy of `ticket`, until sched_dispatch has work for it. */
int sched_pull(struct sched *sched, const struct pull_request *pull, const char *owner,
               struct bytes ticket, int64_t now_ms, struct error *err);
/* Fails only with ERR_REFUSED, and then has changed nothing. */
int sched_report(struct sched *sched, const struct results_request *report, const char *owner,
                 int64_t now_ms, struct error *err);
void sched_goodbye(struct sched *sched, const char *session, const char *owner);

/* Runs */

/* The hosts (const struct host *) that a run with this session, which may be empty, can use. NULL
 * while a private agent has not said hello. They are good until the next change. */
GPtrArray *sched_hosts(const struct sched *sched, const char *session);
/* Whether those hosts know enough to resolve the spec. If not, their agents are told to ask their
 * sources, and the caller asks again later. */
bool sched_knows_releases(struct sched *sched, const char *session, const char *text);
/* Says in each target's summary why it could not start now. */
void sched_preview(const struct sched *sched, struct run_plan *plan);
/* Takes over a selected plan, new or restored, that was submitted `age_ms` ago. */
void sched_add_run(struct sched *sched, struct run_plan *plan, int64_t age_ms, int64_t now_ms);
/* After its run, newest first, and before any dispatch. */
void sched_restore_lease(struct sched *sched, const struct lease_record *record, int64_t now_ms);
/* The plan of a run that has not ended, or NULL. */
const struct run_plan *sched_run(const struct sched *sched, int64_t run);
void sched_cancel(struct sched *sched, int64_t run);

/* Reports. They point into the scheduler, and are good until its next change. */

/* False if the run has ended or never was. */
bool sched_progress(const struct sched *sched, int64_t run, struct arena *arena,
                    struct run_progress *progress);
/* `wall_offset_ms` turns the scheduler's time into wall time. */
void sched_status(const struct sched *sched, int64_t wall_offset_ms, struct arena *arena,
                  struct status_reply *status);

struct sched_census {
    size_t private_runs;
    size_t serving_agents; /* those that are online and not private */
};

struct sched_census sched_census(const struct sched *sched);
