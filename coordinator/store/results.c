#include "coordinator/store/results.h"

#include <math.h>

#include "coordinator/store/intern.h"
#include "schema/base/text.h"
#include "schema/timing/statistics.h"

/* What one call's results share. */
struct writer {
    struct store *store;
    const struct accepted *accepted;
    struct case_interner *cases;
    int64_t environment, wall_ms;
};

static void add_output(struct store *store, int64_t result, size_t position,
                       const struct output *output, double result_score)
{
    bool is_worst = output->score == result_score;
    db_write(store,
             "INSERT INTO output (result, position, name, max_abs, mean_abs, rmse, max_rel, "
             "mean_rel, rel_l2, max_ulp, nonfinite, expected_rmse, score, is_worst) "
             "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
             ARGS(INT_CELL(result), INT_CELL(position), TEXT_CELL(output->name),
                  REAL_CELL(output->max_abs), REAL_CELL(output->mean_abs), REAL_CELL(output->rmse),
                  REAL_CELL(output->max_rel), REAL_CELL(output->mean_rel),
                  REAL_CELL(output->rel_l2), REAL_CELL(output->max_ulp),
                  INT_CELL(output->nonfinite), REAL_CELL(output->expected_rmse),
                  is_worst ? NULL_CELL : REAL_CELL(output->score), INT_CELL(is_worst)));
}

static void add_timing(struct store *store, int64_t result, const struct timing *timing)
{
    if (timing->n_samples_us == 0 || timing->n_samples_us > MAX_ROUNDS)
        return;
    struct interval interval = median_interval(timing->samples_us, timing->n_samples_us);
    g_autofree char *record = record_to_json(&timing_type, timing);
    db_write(store,
             "UPDATE result SET time_us = ?, time_low_us = ?, time_high_us = ?, disturbed = ?, "
             "timing = ? WHERE id = ?",
             ARGS(REAL_CELL(median(timing->samples_us, timing->n_samples_us)),
                  REAL_CELL(interval.low), REAL_CELL(interval.high), INT_CELL(timing->disturbed),
                  TEXT_CELL(record), INT_CELL(result)));
}

static void add_result(const struct writer *writer, const struct result *result)
{
    const struct accepted *accepted = writer->accepted;
    /* A NULL score would let a failure slip through `score > 1`. */
    bool unmeasurable = status_is_failure(result->status) && isnan(result->score);
    struct test_case test;
    run_plan_case(accepted->run, result->job, &test);
    int64_t test_case = intern_case(writer->cases, &test);
    const char *reason = result->reason ? result->reason : "";
    int64_t known_entry =
        known_match(grid_known(accepted->run->grid), &test, accepted->host, accepted->environment,
                    status_is_failure(result->status) ? reason : NULL);
    const struct matrix *matrix = accepted->run->matrix;
    const struct code *code = code_of_case(matrix->codes, matrix->n_codes, &test);
    struct cell method = intern_phrase(writer->store, result->method);
    int64_t id = db_write(
        writer->store,
        "INSERT INTO result (run, job, target, test_case, environment, status, flaky, score, "
        "digest, method, finished_ms, limit_override, reason, known, known_entry, code_hash) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, substr(?, 1, " G_STRINGIFY(
            MAX_REASON_CHARACTERS) "), ?, nullif(?, 0), ?)",
        ARGS(INT_CELL(accepted->run->id), INT_CELL(result->job), INT_CELL(accepted->target->id),
             INT_CELL(test_case), INT_CELL(writer->environment),
             TEXT_CELL(status_names[result->status]), INT_CELL(result->flaky),
             REAL_CELL(unmeasurable ? INFINITY : result->score),
             result->has_digest ? INT_CELL(result->digest) : NULL_CELL, method,
             INT_CELL(writer->wall_ms), REAL_CELL(result->limit_override),
             optional_text_cell(result->reason),
             INT_CELL(known_entry && status_is_failure(result->status)), INT_CELL(known_entry),
             intern_phrase(writer->store, code ? code->hash : NULL)));
    if (!text_empty(result->detail) && strlen(result->detail) <= MAX_DETAIL_BYTES)
        db_write(writer->store,
                 "INSERT INTO detail (result, json) SELECT ?1, ?2 WHERE json_valid(?2)",
                 ARGS(INT_CELL(id), TEXT_CELL(result->detail)));
    for (size_t i = 0; i < result->n_outputs; i++)
        add_output(writer->store, id, i, &result->outputs[i], result->score);
    if (result->n_timing > 0 && result->status == STATUS_PASS)
        add_timing(writer->store, id, result->timing);
}

void store_add_results(struct store *store, const struct accepted *accepted, int64_t wall_ms)
{
    SCOPED(case_interner_free) struct case_interner *cases = case_interner_new(store);
    struct writer writer = {
        .store = store,
        .accepted = accepted,
        .cases = cases,
        .environment = intern_environment(store, accepted->host, accepted->environment),
        .wall_ms = wall_ms,
    };
    int64_t counts[STATUSES] = {0};
    for (size_t i = 0; i < accepted->n_results; i++) {
        add_result(&writer, accepted->results[i]);
        counts[accepted->results[i]->status]++;
    }
    db_write(store,
             "UPDATE target SET passed = passed + ?, failed = failed + ?, crashed = crashed + ?, "
             "timed_out = timed_out + ?, unsupported = unsupported + ?, errors = errors + ? "
             "WHERE id = ?",
             ARGS(INT_CELL(counts[STATUS_PASS]), INT_CELL(counts[STATUS_FAIL]),
                  INT_CELL(counts[STATUS_CRASH]), INT_CELL(counts[STATUS_TIMEOUT]),
                  INT_CELL(counts[STATUS_UNSUPPORTED]), INT_CELL(counts[STATUS_ERROR]),
                  INT_CELL(accepted->target->id)));
}
