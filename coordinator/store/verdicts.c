#include "coordinator/store/verdicts.h"

#include "coordinator/store/db.h"

/* A smaller run is counted in a few milliseconds, and its tallies could outweigh its results. */
#define LEAST_TALLIED_RESULTS 5000

#define UNJUDGED_SQL \
    "SELECT id FROM run WHERE kind = 'submitted' AND finished_ms IS NOT NULL " \
    "AND state NOT IN ('importing', 'pruning') AND id NOT IN (SELECT run FROM verdict) "

GArray *store_unjudged_runs(struct store *store)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    SCOPED(db_done) struct rows *rows = db_select(store, UNJUDGED_SQL "ORDER BY id", NO_ARGS);
    while (db_next(rows))
        g_array_append_vals(ids, &(int64_t){db_int(rows, 0)}, 1);
    return ids;
}

static void add_tallies(struct store *store, int64_t run, const struct tallies *tallies)
{
    int64_t results = 0;
    for (size_t i = 0; i < tallies->n_items; i++)
        results += tallies->items[i]->count;
    for (size_t i = 0; results >= LEAST_TALLIED_RESULTS && i < tallies->n_items; i++) {
        const struct tally *tally = tallies->items[i];
        db_write(store,
                 "INSERT INTO tally (run, first_result, environment, op, status, is_excused, count)"
                 " VALUES (?, ?, ?, ?, ?, ?, ?)",
                 ARGS(INT_CELL(run), INT_CELL(tally->first_result), INT_CELL(tally->environment),
                      TEXT_CELL(tally->op), TEXT_CELL(status_names[tally->status]),
                      INT_CELL(tally->is_excused), INT_CELL(tally->count)));
    }
}

void store_add_judgement(struct store *store, const struct judgement *judgement)
{
    const struct verdict *verdict = &judgement->verdict;
    if (!db_select_int(store, UNJUDGED_SQL "AND id = ?", ARGS(INT_CELL(judgement->run))))
        return;
    db_write(store,
             "INSERT INTO verdict (run, word, new_failures, known_failures, old_failures, "
             "regressions, coverage) VALUES (?, ?, ?, ?, ?, ?, ?)",
             ARGS(INT_CELL(judgement->run), TEXT_CELL(verdict_word(verdict->status)),
                  INT_CELL(verdict->new_failures), INT_CELL(verdict->known_failures),
                  INT_CELL(verdict->old_failures), INT_CELL(verdict->regressions),
                  INT_CELL(judgement->tallies.coverage)));
    for (size_t i = 0; i < judgement->n_old_failures; i++)
        db_write(store, "INSERT INTO old_failure (result) VALUES (?)",
                 ARGS(INT_CELL(judgement->old_failures[i])));
    add_tallies(store, judgement->run, &judgement->tallies);
}
