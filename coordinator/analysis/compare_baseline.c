#include "coordinator/analysis/compare_baseline.h"

#include <inttypes.h>
#include <string.h>

#include "schema/base/text.h"

/* A run is named by its UUID, since its id means another run after an import. */
const char *baseline_to_store(struct source *source, const struct side *baseline,
                              struct arena *arena, struct error *err)
{
    if (!baseline->run)
        return baseline->text;
    SCOPED(query_close)
    struct query *row =
        QUERY(source, "SELECT uuid, state FROM runs WHERE id = ?1", INT_CELL(baseline->run));
    if (query_expect(row, err, "this history has no run %" PRId64, baseline->run) < 0)
        return NULL;
    if (strcmp(query_text(row, "state"), "finished") != 0) {
        error_set(err, ERR_INPUT, "a baseline must be a finished run, and run %s is %s",
                  baseline->run_word, query_text(row, "state"));
        return NULL;
    }
    return arena_printf(arena, "run=%s%s%s", query_text(row, "uuid"),
                        *baseline->selectors ? "+" : "", baseline->selectors);
}

/* People know a run by its id. One that was pruned keeps its UUID, and matches nothing. */
static int name_by_id(struct source *source, struct side *side, struct arena *arena,
                      struct error *err)
{
    struct side_runs runs;
    if (side_find_runs(source, side, arena, &runs, err) < 0)
        return -1;
    const char *selectors = strchr(side->text, '+');
    if (runs.n_items > 0)
        side->text =
            arena_printf(arena, "%" PRId64 "%s", runs.items[0].id, selectors ? selectors : "");
    return 0;
}

int baseline_load(struct source *source, int64_t run, const struct side *baseline,
                  struct arena *arena, const struct contrast **contrast, struct error *err)
{
    *contrast = NULL;
    SCOPED(query_close)
    struct query *row = QUERY(source,
                              "SELECT baseline, runs.submitted_by, finished_ms FROM runs JOIN run "
                              "USING (id) WHERE id = ?1",
                              INT_CELL(run));
    if (query_expect(row, err, "this history has no run %" PRId64, run) < 0)
        return -1;
    const char *stored = query_text(row, "baseline");
    if (!baseline && text_empty(stored))
        return 0;

    struct contrast *made = ARENA_NEW(arena, struct contrast, 1);
    *made = (struct contrast){.after = {.run = run}, .is_baseline = true};
    struct side *before = &made->before;
    if (baseline)
        *before = *baseline;
    else if (side_parse(stored, arena, before, err) < 0)
        return error_prefix(err, "the baseline of run %" PRId64, run);
    if (!baseline && g_str_has_prefix(stored, "run=") && name_by_id(source, before, arena, err) < 0)
        return -1;
    if (!baseline)
        before->finished_by_ms = query_int(row, "finished_ms");
    if (!side_names_run(before) && !before->values[SIDE_BY])
        before->values[SIDE_BY] = query_keep(row, "submitted_by", arena);
    before->finished_only = true;
    before->except_run = run;
    *contrast = made;
    return contrast_load(source, arena, made, err);
}
