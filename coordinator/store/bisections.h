/* Bisections, and the runs that they have asked for. */
#pragma once

#include "coordinator/analysis/bisection.h"
#include "coordinator/store/store.h"

/* The bisection must have its submitter, request and plan. 0 if none like it is unfinished. */
int64_t store_find_bisection(struct store *store, const struct bisection *bisection);
int64_t store_add_bisection(struct store *store, const struct bisection *bisection);
int store_load_bisection(struct store *store, int64_t id, struct arena *arena,
                         struct bisection *bisection, struct error *err);
/* The ids (int64_t) of those that are running. */
GArray *store_running_bisections(struct store *store);

/* Starts the next round, whose probes are added after it. */
void store_continue_bisection(struct store *store, const struct bisection *bisection,
                              const struct bisection_answer *so_far);
void store_add_probe(struct store *store, int64_t bisection, const struct order *order,
                     int64_t run);
void store_finish_bisection(struct store *store, const struct bisection_answer *answer,
                            int64_t wall_ms);
/* It keeps what it has found, and can be resumed. */
void store_stop_bisection(struct store *store, int64_t id, const char *reason);
/* Forgets the probes that checked nothing, so that their releases are tried again, and those of
 * named stacks, whose results count again as history if the files are still the same. Timed probes
 * stay, since they share one yardstick. */
void store_drop_doubtful_probes(struct store *store, int64_t bisection);

struct round_probe {
    int64_t run;
    enum run_state state;
    const char *session;
    const char *blocked; /* why no device could start it; or empty */
    struct seat seat;
    bool is_scout;
};

struct round {
    struct round_probe *probes;
    size_t n_probes;
};

/* The bisection's latest round. */
struct round store_round(struct store *store, int64_t bisection, struct arena *arena);

/* Fails with ERR_INPUT if there is no such result. */
int store_bisection_origin(struct store *store, int64_t result, struct arena *arena,
                           struct bisection_origin *origin, struct error *err);
/* A bisection_scene's `recall`, with the store as its context. */
struct evidence store_recall(void *store, const struct bisection *bisection, const char *stack,
                             const struct seat *seat, struct arena *arena);

/* In a search by time, the first stack that had a time. Every later probe takes turns with it, as
 * its run's second target. NULL while there is none. */
const char *store_yardstick(struct store *store, int64_t bisection, struct arena *arena);
