#include "coordinator/store/prune.h"

#include "coordinator/store/db.h"

#define RESULTS_IN_A_STEP 2048
/* Runs of one matrix lie side by side in the index of cases. When they go together, a page of it is
 * written once for all of them, and not once for each. */
#define RUNS_IN_A_STEP 32

static size_t next_runs(struct store *store, int64_t before_ms, int64_t runs[RUNS_IN_A_STEP])
{
    SCOPED(db_done)
    struct rows *rows = db_select(
        store, "SELECT id FROM run WHERE finished_ms <= ? OR state = 'pruning' ORDER BY id LIMIT ?",
        ARGS(INT_CELL(before_ms), INT_CELL(RUNS_IN_A_STEP)));
    size_t count = 0;
    while (db_next(rows))
        runs[count++] = db_int(rows, 0);
    return count;
}

/* Removes the run's first results, and returns how many they were. */
static int64_t remove_results(struct store *store, int64_t run, int64_t most)
{
    int64_t last_job = db_select_int(
        store, "SELECT max(job) FROM (SELECT job FROM result WHERE run = ? ORDER BY job LIMIT ?)",
        ARGS(INT_CELL(run), INT_CELL(most)));
    struct arguments jobs = ARGS(INT_CELL(run), INT_CELL(last_job));
    int64_t count =
        db_select_int(store, "SELECT count(*) FROM result WHERE run = ? AND job <= ?", jobs);
    db_write(
        store,
        "DELETE FROM output WHERE result IN (SELECT id FROM result WHERE run = ? AND job <= ?)",
        jobs);
    db_write(
        store,
        "DELETE FROM detail WHERE result IN (SELECT id FROM result WHERE run = ? AND job <= ?)",
        jobs);
    db_write(store,
             "DELETE FROM old_failure "
             "WHERE result IN (SELECT id FROM result WHERE run = ? AND job <= ?)",
             jobs);
    db_write(store,
             "DELETE FROM test_case "
             "WHERE id IN (SELECT test_case FROM result WHERE run = ?1 AND job <= ?2) "
             "AND NOT EXISTS (SELECT 1 FROM result WHERE test_case = test_case.id "
             "AND NOT (run = ?1 AND job <= ?2))",
             jobs);
    db_write(store, "DELETE FROM result WHERE run = ? AND job <= ?", jobs);
    return count;
}

static void remove_run(struct store *store, int64_t id)
{
    struct arguments run = ARGS(INT_CELL(id));
    db_write(store, "DELETE FROM tally WHERE run = ?", run);
    db_write(store, "DELETE FROM verdict WHERE run = ?", run);
    db_write(store, "DELETE FROM probe WHERE run = ?", run);
    db_write(store, "DELETE FROM target WHERE run = ?", run);
    db_write(store, "DELETE FROM run WHERE id = ?", run);
}

struct chore_reply store_prune_step(struct store *store, int64_t before_ms)
{
    int64_t runs[RUNS_IN_A_STEP];
    size_t n_runs = next_runs(store, before_ms, runs);
    struct chore_reply step = {.done = n_runs == 0};
    for (size_t i = 0; i < n_runs; i++) {
        int64_t most = RESULTS_IN_A_STEP / (int64_t)n_runs;
        int64_t removed = remove_results(store, runs[i], most);
        step.results += removed;
        if (removed < most) {
            remove_run(store, runs[i]);
            step.runs++;
        } else {
            db_write(store, "UPDATE run SET state = 'pruning' WHERE id = ? AND state <> 'pruning'",
                     ARGS(INT_CELL(runs[i])));
        }
    }
    return step;
}
