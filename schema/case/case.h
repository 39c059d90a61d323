/* A case is an operation with a value for each of its parameters. */
#pragma once

#include "schema/base/blob.h"
#include "schema/case/param.h"

#define MAX_PARAMS 48

/* Rough sizes, for sizing leases and for leaving out of a suite what a device cannot hold. */
struct case_cost {
    double flops;   /* of the call and its check together */
    double bytes;   /* of memory that is written or read, the check's included */
    double spanned; /* bytes with the gaps that leading dimensions leave, which a GPU allocates */
};

/* What the farm needs to know of an operation, without its code. */
struct op_spec {
    const char *name;
    const char *summary;
    const struct param *params;
    size_t n_params;
    /* Refuses values that contradict each other, such as lda < m. What some library cannot do is
     * not refused here: that is an `unsupported` result. Either function may be NULL. */
    int (*validate)(const struct test_case *test, struct error *err);
    struct case_cost (*cost)(const struct test_case *test);
};

struct suite {
    const char *name;
    const char *yaml;
};

/* What can be run. */
struct catalog {
    const struct op_spec *const *ops;
    size_t n_ops;
    const struct suite *suites;
    size_t n_suites;
};

struct test_case {
    const struct op_spec *op;
    struct value values[MAX_PARAMS]; /* in the order of op->params */
};

/* All three ignore letter case, and suggest a near name when they fail. op_param_index takes a
 * NULL `err` from a caller that only asks whether the parameter exists. */
const struct op_spec *catalog_op(const struct catalog *catalog, const char *name,
                                 struct error *err);
const struct suite *catalog_suite(const struct catalog *catalog, const char *name,
                                  struct error *err);
int op_param_index(const struct op_spec *op, const char *name, struct error *err);

/* Gives its default to each parameter whose bit is not in `given`. */
void case_fill_defaults(struct test_case *test, uint64_t given);
int case_validate(const struct test_case *test, struct error *err);
struct case_cost case_cost(const struct test_case *test);

/* Appends the key: the operation, then `name=value` for each parameter that is not at its default,
 * sorted by name. Equal cases have equal keys, and a key's words are a matrix of that one case. */
void case_key(const struct test_case *test, GString *out);
/* Reads a key, and validates the case. */
int case_parse(const struct catalog *catalog, const char *key, struct arena *arena,
               struct test_case *test, struct error *err);
/* Finds the next blob that a key names, and moves `*key` past it. It needs no catalog. */
bool case_key_next_blob(const char **key, char sha256[SHA256_TEXT_SIZE]);
/* Appends a JSON object of every parameter. Whole and finite real values are numbers. */
void case_params_json(const struct test_case *test, GString *out);
/* Appends one value of such an object. */
void case_value_json(const struct param *param, const struct value *value, GString *out);
