/* What the scheduler's own files share.
 *
 * Each job without a result is in exactly one place: its run's `fresh` set, one of its target's
 * `returned` batches, or one held grant that has not `settled` it. A job that gets its result from
 * a past holder stays in its batch or grant, and is skipped when it is next met. */
#pragma once

#include "coordinator/sched/sched.h"

#define ACTIVITY_SIZE 96
#define MAX_ERROR_HOSTS 4 /* an error stands once this many hosts have given it */

/* One loss is nearly always a reboot or a cable. After two, a batch's jobs run one at a time with
 * nothing beside them on the host, and only losses from then on are held against a job. */
#define LOSSES_TO_ISOLATE 2
#define LOSSES_TO_GIVE_UP (LOSSES_TO_ISOLATE + 3)

struct sched {
    struct sched_effects effects;
    GPtrArray *runs;      /* oldest first */
    GPtrArray *agents;    /* in the order in which they came */
    GHashTable *sessions; /* by UUID */
    GHashTable *grants;   /* by id, past ones too */
    GHashTable *shares;   /* by submitter */
    GQueue parked;        /* slots with a pull, longest waiting first */
    int64_t next_lease;
    int64_t leased_jobs; /* the sizes of all held leases */
    bool is_behind;
    int64_t epoch; /* advances when a parked pull that found nothing might now find work */
    int64_t fleet_changes;
    int64_t ticked_ms;
    guint unreviewed; /* how many of the oldest runs the ticks have yet to come to */
};

/* One life of an agent process. */
struct session {
    char *uuid, *owner;
    struct agent *agent; /* NULL until it says hello, for one that was restored */
    int64_t heard_ms;
    GPtrArray *grants;        /* those that it holds */
    bool running_dry;         /* it gets no lease until it holds none, and then one to run alone */
    bool must_list[BACKENDS]; /* a submission waits for its releases */
    char activity[ACTIVITY_SIZE];
};

struct agent {
    struct arena *arena; /* holds `record.host` */
    struct host_record record;
    char *owner;
    enum tenure tenure;
    struct session *session; /* NULL while it is offline */
    char *superseded;        /* the session that the present one took over from */
    GPtrArray *slots;
};

/* One device of an agent. */
struct slot {
    struct agent *agent;
    const struct device *device;
    enum availability availability; /* as the agent reports it */
    char *reason;
    GHashTable *streaks; /* by stack */
    GPtrArray *targets;  /* those that it can run, in the order of their runs */
    GBytes *ticket;      /* of its parked pull */
    GList parked_link;
    int64_t tried_epoch;
    bool waits_for_room; /* its pull is parked although there is work for it */
};

/* A device's errors on one stack since its last other result. */
struct streak {
    int64_t errors;
    int64_t probe_ms; /* when it may try one job again */
    char *reason;
};

/* How much of the farm a submitter or a run is using. */
struct share {
    int64_t held;       /* leases */
    int64_t last_lease; /* its id */
};

/* A case's place among those that it is timed in turns with. */
struct rival_link {
    int64_t first, next; /* indices of cases; the last has no next, which is -1 */
};

struct run {
    struct run_plan *plan;
    struct target *targets; /* in the plan's order */
    struct jobset *fresh;   /* jobs that were never leased */
    int64_t open;
    int64_t submitted_ms;
    int64_t moving_ms; /* when it last had a result, or a job that was not stuck */
    struct share share, *submitter;
    GHashTable *grants;        /* a set, with past ones */
    struct rival_link *rivals; /* for each case, from a perf run's first lease on */
};

struct target {
    struct run *run;
    struct target_plan *plan;
    int64_t cursor, end; /* its fresh jobs lie in [cursor, end) */
    int64_t open, fresh;
    GQueue returned;   /* batches */
    GPtrArray *slots;  /* those that can run it, online or not */
    double pace;       /* measured time over estimated time; 0 until it is known */
    double job_us;     /* measured, on the lease last reported */
    char *blocked;     /* NULL if it is not */
    bool stuck;        /* blocked, and not by something that passes by itself */
    int64_t explained; /* the value of fleet_changes when `blocked` was written */
};

/* What has gone wrong for some jobs so far. */
struct troubles {
    int64_t losses;
    const char *lost_host;                    /* of the last loss; interned */
    const char *error_hosts[MAX_ERROR_HOSTS]; /* interned */
    size_t n_error_hosts;
};

/* Jobs that came back to the queue together. */
struct batch {
    GArray *jobs; /* int64_t, descending, so that they leave from the end */
    struct troubles troubles;
};

/* The scheduler's side of a lease. */
struct grant {
    struct arena *arena; /* holds `record` and `settled` */
    struct lease_record record;
    struct target *target;   /* of its first job; only a perf lease has others */
    struct session *session; /* NULL once it is not held */
    struct troubles troubles;
    bool *settled; /* for each job: this holder has reported it */
    int64_t remaining;
    int64_t granted_ms;
    double estimate_us;
    double reported, reported_us;
};

#define EFFECT(sched, name, ...) (sched)->effects.name((sched)->effects.context, __VA_ARGS__)
#define AT(array, index) g_ptr_array_index(array, index)

/* sched.c */
void sched_note(const struct sched *sched, const char *format, ...) G_GNUC_PRINTF(2, 3);
struct run *run_find(const struct sched *sched, int64_t id);
/* Frees the run. */
void run_end(struct sched *sched, struct run *run, enum run_state state);
struct target *run_target_of(const struct run *run, int64_t job);
/* Whether the job had no result until now. */
bool run_close_job(struct run *run, int64_t job);
/* Queues each with its own target; `jobs` are ascending. */
void run_return_jobs(struct sched *sched, struct run *run, const GArray *jobs,
                     const struct troubles *troubles);
/* Drops the jobs at the batch's end that have a result, and says whether any job is left. */
bool batch_trim(struct batch *batch, const struct run *run);
void batch_free(void *batch);
/* About how many jobs are queued; exact when it is 0. It frees the batches that are spent. */
int64_t target_waiting(struct target *target);

/* fleet.c */
void agent_free(void *data);
struct agent *agent_find_enrolled(const struct sched *sched, const char *name);
/* Whether this owner may speak for such a host. */
int agent_check_host(const struct sched *sched, const struct host *host, const char *owner,
                     enum tenure tenure, struct error *err);
/* The new agent must be described before anything else happens. */
struct agent *agent_add(struct sched *sched, const char *owner, enum tenure tenure);
void agent_describe(struct sched *sched, struct agent *agent, const struct host *host);
void agent_store(const struct sched *sched, const struct agent *agent);
void agent_remove(struct sched *sched, struct agent *agent);
struct slot *agent_slot(const struct agent *agent, const char *uuid);
void slot_unpark(struct sched *sched, struct slot *slot);

/* session.c */
/* Finds the session, or makes one that waits for its hello. */
struct session *session_expect(struct sched *sched, const char *uuid, const char *owner,
                               int64_t now_ms);
/* `lost` says that the agent vanished, which its jobs may have caused. */
void session_close(struct sched *sched, struct session *session, bool lost);
void session_free(void *data);
/* The last `excused_ms` do not count as silence. */
void sessions_expire(struct sched *sched, int64_t excused_ms, int64_t now_ms);

/* match.c */
/* Whether the agent works for runs with this session, which is empty for the farm's. */
bool agent_serves(const struct agent *agent, const char *session);
bool slot_can_run(const struct slot *slot, const struct run_plan *run,
                  const struct target_plan *target);
/* Online, not drained, and available. */
bool slot_is_ready(const struct slot *slot);
/* Why no slot can start the target, or NULL; `slots` are those that can run it. */
char *match_explain(const struct sched *sched, const struct run_plan *run,
                    const struct target_plan *target, const GPtrArray *slots, bool *stuck);

/* releases.c */
/* Adds the back ends whose releases the session's agent should list. */
void releases_ask(const struct sched *sched, struct session *session, struct arena *arena,
                  struct heartbeat_reply *reply);

/* rivals.c */
/* False if another device could time the perf target in turns with more of its run's others. */
bool rivals_suit(const struct slot *slot, const struct target *target);
/* Gives the lease `leader`, which is out of the queue, and the queued jobs that go with it. */
void rivals_fill_lease(struct lease *lease, const struct slot *slot, struct run *run,
                       int64_t leader, int64_t allowance, struct arena *arena);

/* standing.c */
void streak_free(void *streak);
bool streak_is_long(const struct streak *streak);
/* Adds the slot's long streaks to the record. */
void standing_save(const struct slot *slot, struct host_record *record, struct arena *arena);
void standing_restore(const struct agent *agent, const struct suspension *suspension,
                      int64_t now_ms);
/* Counts a report's results for or against the device. */
void standing_update(const struct sched *sched, struct slot *slot, const struct grant *grant,
                     const struct result *const *results, size_t n_results, int64_t now_ms);
/* The streak for which the slot is kept off the stack, or NULL. `slots` could run it instead. */
struct streak *standing_suspension(const struct slot *slot, const char *stack,
                                   const GPtrArray *slots);
/* How many jobs with these troubles the slot may take: 0, 1 or INT64_MAX. */
int64_t standing_allowance(const struct slot *slot, const struct target *target,
                           const struct troubles *troubles, int64_t now_ms);
void standing_leased(struct slot *slot, const struct target *target, int64_t now_ms);
/* Adds the grant's host to `troubles`, and says whether its errors stand or go round again. */
bool standing_errors_stand(const struct sched *sched, const struct slot *slot,
                           const struct grant *grant, struct troubles *troubles);

/* grant.c */
/* Copies the record. `session` is NULL for a past lease. */
struct grant *grant_add(struct sched *sched, struct target *target,
                        const struct lease_record *record, struct session *session, int64_t now_ms);
struct grant *grant_find(const struct sched *sched, int64_t id);
/* Takes it from its holder, and returns its jobs to the queue. `lost` says that its host vanished
 * or its device broke, which its jobs may have caused. */
void grant_release(struct sched *sched, struct grant *grant, bool lost);
/* Forgets it if it has no job left; says whether it is still there. */
bool grant_refresh(struct sched *sched, struct grant *grant);
void grant_remove(struct sched *sched, struct grant *grant);
