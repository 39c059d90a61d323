/* What the server's own files share. */
#pragma once

#include "coordinator/server/door.h"
#include "coordinator/server/porter.h"
#include "coordinator/server/server.h"
#include "coordinator/server/workers.h"
#include "coordinator/store/runs.h"
#include "schema/wire/message.h"

struct coordinator {
    const struct home *home;
    const struct catalog *catalog;
    const struct server_options *options;
    struct arena *arena; /* lasts as long as the coordinator */
    const char *history_path;
    struct store *store;
    struct sched *sched;
    struct workers *workers;
    struct intake *intake;
    int64_t now_ms; /* steady; the same for all of one turn of the loop */

    void *context, *porter;
    struct door *local, *tcp;
    struct key_pair keys;
    const char *advertised; /* NULL without TCP */

    GPtrArray *outbox;       /* replies that wait for the commit */
    GArray *watches;         /* held until their run ends or their time is up */
    GPtrArray *submissions;  /* waiting for their agent, or being selected */
    GPtrArray *queries;      /* running or waiting, oldest first */
    GArray *unjudged;        /* the ids of ended runs that wait for a verdict; the last is next */
    struct sitting *sitting; /* those that are being judged, or NULL */
    int64_t next_wal_trim_ms;
    int64_t blobs_due_before_ms; /* what a prune asked for that has removed its runs; or 0 */
    bool bisections_due;         /* a probe has ended since they were last looked at */

    char *problem;      /* why nothing can be stored, or NULL */
    struct error fault; /* the failure behind it */
};

/* Who asked, and where the answer goes. It is plain data, so a held request keeps a copy. */
struct caller {
    struct route route;
    enum message_kind kind;
    int64_t id;
    char name[MAX_NAME_LENGTH + 1]; /* in the credential; empty for the home's owner */
};

struct call {
    struct caller caller;
    const struct admission *admission; /* NULL for the home's owner */
    const void *body;
    struct arena *arena; /* lasts for the call */
};

/* A handler replies, or keeps the caller to reply later, or fails. */
typedef int handler(struct coordinator *coordinator, const struct call *call, struct error *err);

/* requests.c */
void requests_take(struct coordinator *coordinator, struct delivery *delivery);
/* The name that a caller's runs are submitted under. */
const char *caller_name(const struct caller *caller);

/* outbox.c. No reply leaves before the commit, since it may speak of what that stores. */
GPtrArray *outbox_new(void);
/* Returns 0, for `return reply(...)`. */
int reply(struct coordinator *coordinator, const struct caller *caller, const void *body);
void reply_failure(struct coordinator *coordinator, const struct caller *caller,
                   const struct error *err);
/* With a `failure`, that is sent in place of every reply. */
void outbox_send(struct coordinator *coordinator, const struct error *failure);
/* Sends the replies from position `first` on, if there is nothing for them to wait for. */
void outbox_send_early(struct coordinator *coordinator, guint first);

/* journal.c */
/* Makes the scheduler anew from the history. */
int journal_restore(struct coordinator *coordinator, struct error *err);
/* Fails with ERR_UNREACHABLE while nothing can be stored. */
int journal_check_writable(const struct coordinator *coordinator, struct error *err);
/* A farm's run waits for its owner to mend the disk. Nobody comes for a private one, so this fails
 * with ERR_HOST, which ends its command, unless the trouble passes by itself. */
int journal_check_private(const struct coordinator *coordinator, struct error *err);

/* enrolment.c */
handler handle_invite, handle_revoke, handle_join;

/* agents.c */
handler handle_hello, handle_heartbeat, handle_pull, handle_results, handle_goodbye;

/* submit.c */
handler handle_submit;
GPtrArray *submissions_new(void);
/* Goes on with those that wait for a private agent. */
void submissions_resume(struct coordinator *coordinator);

/* blobs.c */
handler handle_blob_put, handle_blob_get;
/* A run is stored only after all the data that it names. */
int blobs_check_present(const struct coordinator *coordinator, const struct matrix *matrix,
                        struct error *err);
/* Stores and queues a selected plan, which it takes over. Returns the run's id. */
int64_t submissions_add_run(struct coordinator *coordinator, struct run_plan *plan);

/* bisections.c */
handler handle_bisect;
/* Starts a bisection, or goes on with an unfinished one that is the same. Returns its id, or 0
 * while agents are listing the releases: then call it again later. */
int64_t bisections_start(struct coordinator *coordinator, const struct bisect_request *request,
                         const char *submitted_by, struct error *err);
/* Call it after anything that may have ended a run, and before the commit. */
void bisections_advance(struct coordinator *coordinator);

/* watch.c */
handler handle_watch, handle_cancel, handle_status;
GArray *watches_new(void);
void watches_answer(struct coordinator *coordinator);

/* queries.c */
handler handle_query;
GPtrArray *queries_new(void);
/* Call it between transactions. */
void queries_start(struct coordinator *coordinator);
void queries_interrupt(struct coordinator *coordinator);

/* verdicts.c */
void verdicts_find_missing(struct coordinator *coordinator);
/* Call it between transactions. */
void verdicts_start(struct coordinator *coordinator);
void verdicts_interrupt(struct coordinator *coordinator);
/* Call it once the workers have ended. */
void verdicts_close(struct coordinator *coordinator);

/* upkeep.c */
handler handle_drain, handle_resume, handle_retire, handle_prune, handle_import;
/* Call it between transactions. */
void blobs_prune_if_due(struct coordinator *coordinator);
