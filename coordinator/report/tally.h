/* A run's results, counted by environment, operation and status. */
#pragma once

#include "coordinator/report/query.h"

struct tally {
    int64_t environment;
    const char *op;
    enum status status;
    bool is_excused; /* they are known failures, or the run's baseline has them too */
    int64_t count, first_result;
};

struct tallies {
    struct tally **items;
    size_t n_items;
    /* Equal for two runs that have the same cases on the same device models, drivers, stacks and
     * variables, and errors for the same ones. */
    int64_t coverage;
};

struct tally_rules {
    GHashTable *old; /* from old_failures, for a run that has no stored verdict; or NULL */
    /* Returns 1 if the result counts, 0 if not, or -1. NULL counts all. */
    int (*counts)(void *context, int64_t environment, int64_t case_id, enum status status,
                  struct error *err);
    void *context;
};

/* Reads every result. */
int tallies_count(struct source *source, int64_t run, const struct tally_rules *rules,
                  struct arena *arena, struct tallies *tallies, struct error *err);
/* Those that were stored with the run's verdict, without their coverage; none, if it has none. */
int tallies_recall(struct source *source, int64_t run, struct arena *arena, struct tallies *tallies,
                   struct error *err);
