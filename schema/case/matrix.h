/* A matrix as it was written: the form in which it is submitted and stored. grid.h expands it. */
#pragma once

#include "schema/case/code.h"

#define MAX_BLOCKS 100000 /* in one matrix; each choice from a list of mappings makes one */

#define MAX_PRIORITY 100 /* and the lowest is its negative */

enum mode { MODE_ACCURACY, MODE_PERF, MODES };

/* A key with its values, each of which is one value or a range. */
struct setting {
    const char *key;
    const char **values;
    size_t n_values;
    const char *place; /* "nightly.yaml:7", for messages; empty on the command line */
};

/* Matches a job when every setting does. Keys are parameters, `op`, `device` and `stack`. */
struct pattern {
    struct setting *settings;
    size_t n_settings;
};

/* Every combination of its settings' values is a case. */
struct block {
    const char *op;
    const char *place;
    struct setting *settings;
    size_t n_settings;
    struct pattern *excludes;
    size_t n_excludes;
    bool from_suite; /* cases that are invalid or too large for a device are left out */
};

/* See known.h. */
struct known_failure {
    struct pattern covers;
    const char *reason;
    const char *place;
};

struct matrix {
    const char *name;
    const char *description;
    struct block *blocks;
    size_t n_blocks;
    struct code *codes; /* the users' own, which its cases name */
    size_t n_codes;
    const char **with; /* paths to send with each code; only the submitter's copy has them */
    size_t n_with;
    struct pattern *excludes;
    size_t n_excludes;
    const char **devices; /* selectors; none means the default */
    size_t n_devices;
    const char **stacks; /* specs; none means `system` */
    size_t n_stacks;
    struct setting *variables; /* axes over the environment */
    size_t n_variables;
    struct pair *labels;
    size_t n_labels;
    enum mode mode;
    const char **turns; /* parameters whose values are timed in turns, besides impl and algo */
    size_t n_turns;
    int64_t timeout_ms;  /* for one job; 0 means the default */
    int64_t deadline_ms; /* for the run, from its submission; 0 means none */
    struct known_failure *known;
    size_t n_known;
    int64_t priority;     /* a run with a higher one is served first */
    const char *baseline; /* what its failures are new against; see compare_baseline.h; or empty */
};

extern const char *const mode_names[MODES];
extern const struct type mode_type, pattern_type, matrix_type;

/* The setting with that key, in any letter case, or NULL. */
struct setting *settings_find(struct setting *settings, size_t count, const char *key);
/* Appends the values of a list with commas. Fails if one is empty. */
int setting_add_list(struct setting *setting, const char *list, struct arena *arena,
                     struct error *err);

/* Whether it has code, and all of that is Python. */
bool matrix_is_python(const struct matrix *matrix);

/* Checks the options. Those that a peer sends have not been through matrix_set_option. */
int matrix_check_options(const struct matrix *matrix, struct error *err);

/* Reads a suite's name, a YAML file's path, or an operation with key=value words. Words after a
 * suite or a file are refused. Everything is allocated in `arena`. */
int matrix_from_words(struct matrix *matrix, char *const *words, size_t n_words,
                      const struct catalog *catalog, struct arena *arena, struct error *err);
int matrix_from_suite(struct matrix *matrix, const struct suite *suite,
                      const struct catalog *catalog, struct arena *arena, struct error *err);
/* `source` is the text's path: messages name it, and an operand's file is relative to it. */
int matrix_from_yaml(struct matrix *matrix, struct bytes yaml, const char *source,
                     const struct catalog *catalog, struct arena *arena, struct error *err);

/* Applies the values, ending in NULL, of the option `device`, `stack`, `turns`, `env`, `label`,
 * `name`, `mode`, `priority`, `timeout` or `deadline`. Variables and labels replace those of the
 * same name; the others replace what a file said. With no values, nothing changes. */
int matrix_set_option(struct matrix *matrix, const char *option, const char *const *values,
                      struct arena *arena, struct error *err);
