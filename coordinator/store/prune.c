#include "coordinator/store/prune.h"

#include "coordinator/store/db.h"

#define RESULTS_IN_A_STEP 1024

static int64_t next_run(struct store *store, int64_t before_ms)
{
    return db_select_int(store,
                         "SELECT id FROM run WHERE finished_ms <= ? OR state = 'pruning' LIMIT 1",
                         ARGS(INT_CELL(before_ms)));
}

/* Removes the run's first results, and returns how many they were. */
static int64_t remove_results(struct store *store, int64_t run)
{
    int64_t last_job = db_select_int(
        store, "SELECT max(job) FROM (SELECT job FROM result WHERE run = ? ORDER BY job LIMIT ?)",
        ARGS(INT_CELL(run), INT_CELL(RESULTS_IN_A_STEP)));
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

struct chore_reply store_prune_step(struct store *store, int64_t before_ms)
{
    int64_t id = next_run(store, before_ms);
    if (!id)
        return (struct chore_reply){.done = true};
    struct arguments run = ARGS(INT_CELL(id));
    struct chore_reply step = {.results = remove_results(store, id)};
    if (step.results == RESULTS_IN_A_STEP) {
        db_write(store, "UPDATE run SET state = 'pruning' WHERE id = ?", run);
        return step;
    }
    db_write(store, "DELETE FROM tally WHERE run = ?", run);
    db_write(store, "DELETE FROM verdict WHERE run = ?", run);
    db_write(store, "DELETE FROM probe WHERE run = ?", run);
    db_write(store, "DELETE FROM target WHERE run = ?", run);
    db_write(store, "DELETE FROM run WHERE id = ?", run);
    step.runs = 1;
    return step;
}
