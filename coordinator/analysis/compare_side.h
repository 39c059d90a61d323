/* One side of a comparison: a run, selectors, or a run narrowed by selectors, joined by `+`. */
#pragma once

#include "coordinator/analysis/environments.h"

enum side_key {
    SIDE_STACK,
    SIDE_DEVICE,
    SIDE_DRIVER,
    SIDE_HOST,
    SIDE_NAME, /* the run's */
    SIDE_BY,   /* its submitter */
    SIDE_UUID, /* the run's, which an import does not change: run=UUID */
    SIDE_KEYS
};

struct side {
    const char *text;      /* as it was typed */
    const char *run_word;  /* what stands before the selectors, such as 12 or `last`; or NULL */
    const char *selectors; /* the rest of the text; may be empty */
    int64_t run;           /* what `run_word` means, which the caller finds out; or 0 */
    const char *values[SIDE_KEYS]; /* NULL for a key that is not named */
    struct pair *labels, *variables;
    size_t n_labels, n_variables;

    bool finished_only;
    int64_t except_run;     /* or 0 */
    int64_t finished_by_ms; /* only runs that had ended by this time; or 0 */
};

int side_parse(const char *text, struct arena *arena, struct side *side, struct error *err);
bool side_names_run(const struct side *side);
/* Whether it leaves out some environments, and whether it takes this one. */
bool side_narrows_environments(const struct side *side);
bool side_takes(const struct side *side, const struct env_record *record);
/* Whether it may take only some of the environments that have one `place`. */
bool side_tells_cards_apart(const struct side *side);

struct side_run {
    int64_t id;
    enum mode mode;
    bool is_finished;
    int64_t coverage; /* as in struct tallies; 0 until the run has a stored verdict */
};

struct side_runs {
    struct side_run *items;
    size_t n_items;
};

/* Newest first. A run that was not submitted, such as a bisection's probe, must be named. */
int side_find_runs(struct source *source, const struct side *side, struct arena *arena,
                   struct side_runs *runs, struct error *err);
