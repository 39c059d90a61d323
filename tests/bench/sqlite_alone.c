/* The floor of storing results: one run's rows, straight into a history's tables, with the
 * coordinator's settings and none of its work. It prints the results a second.
 *
 *     sqlite_alone HISTORY RESULTS
 *
 * The rows are made up, so give it only a scratch history. */
#include <stdio.h>

#include "coordinator/store/db.h"

#define RESULTS_PER_COMMIT 256

static void add_result(struct store *store, int64_t run, int64_t job)
{
    struct cell metric = REAL_CELL(g_random_double());
    int64_t digest = (int64_t)g_random_int() * G_MAXINT32;
    int64_t result = db_write(
        store,
        "INSERT INTO result (run, job, target, test_case, environment, status, flaky, score, "
        "digest, method, finished_ms) VALUES (?1, ?2, ?1, ?2 + 1, 1, 'pass', 0, ?3, ?4, 1, ?5)",
        ARGS(INT_CELL(run), INT_CELL(job), metric, INT_CELL(digest), INT_CELL(g_get_real_time())));
    db_write(store,
             "INSERT INTO output (result, position, name, max_abs, mean_abs, rmse, max_rel, "
             "mean_rel, rel_l2, max_ulp, nonfinite, expected_rmse, is_worst) "
             "VALUES (?1, 0, 'c', ?2, ?2, ?2, ?2, ?2, ?2, ?2, 0, ?2, 1)",
             ARGS(INT_CELL(result), metric));
}

static int measure(const char *path, int64_t results, struct error *err)
{
    SCOPED(store_close) struct store *store = store_open(path, true, err);
    if (!store)
        return -1;
    int64_t run = db_write(store,
                           "INSERT INTO run (uuid, name, kind, mode, state, priority, labels, "
                           "submitted_by, submitted_ms, finished_ms, session, matrix) VALUES "
                           "(hex(randomblob(16)), 'alone', 'submitted', 'accuracy', 'cancelled', "
                           "0, '{}', '', 0, 0, '', '{}')",
                           NO_ARGS);
    int64_t start_us = g_get_monotonic_time();
    for (int64_t job = 0; job < results; job++) {
        add_result(store, run, job);
        bool commits = (job + 1) % RESULTS_PER_COMMIT == 0 || job + 1 == results;
        if (commits && store_commit(store, err) < 0)
            return -1;
        store_checkpoint_if_due(store);
    }
    double elapsed_s = (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
    printf("%.0f\n", (double)results / elapsed_s);
    return 0;
}

int main(int argc, char **argv)
{
    struct error err;
    int rc = argc == 3 ? measure(argv[1], g_ascii_strtoll(argv[2], NULL, 10), &err)
                       : fail(&err, ERR_INPUT, "usage: sqlite_alone HISTORY RESULTS");
    if (rc < 0)
        fprintf(stderr, "%s\n", err.text);
    return rc < 0;
}
