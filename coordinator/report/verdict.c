#include "coordinator/report/verdict.h"

#include <string.h>

#include "schema/base/text.h"

static const char *const words[] = {
    [EXIT_PASSED] = "passed", [EXIT_FAILED] = "failed", [EXIT_INCOMPLETE] = "incomplete"};

const char *verdict_word(enum exit_status status)
{
    return words[status];
}

enum exit_status verdict_status(const char *word)
{
    int index = text_find(word, words, G_N_ELEMENTS(words));
    return index < 0 ? EXIT_INCOMPLETE : (enum exit_status)index;
}

struct verdict verdict_of_summary(const struct summary *summary)
{
    const struct job_counts *total = &summary->total;
    int64_t worse = summary->baseline ? summary->baseline->regressions : total->failed;
    return (struct verdict){summary_exit_status(summary), total->failed, total->known, total->old,
                            worse + summary->against[SPEED_SLOWER]};
}

/* A run that cannot be read, as when it was just pruned, must not cost a list its other runs. It is
 * then incomplete, and none of its `failures` is excused. */
static int work_out(struct source *source, int64_t run, int64_t failures, struct verdict *verdict,
                    GHashTable *old, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct summary summary;
    *verdict = (struct verdict){.status = EXIT_INCOMPLETE, .new_failures = failures};
    if (summary_load(source, run, arena, &summary, err) < 0)
        return err->kind == ERR_INPUT ? 0 : -1;
    *verdict = verdict_of_summary(&summary);
    if (old)
        old_failures_add(old, summary.baseline);
    return 0;
}

int verdict_of_row(struct source *source, struct query *row, struct verdict *verdict,
                   struct error *err)
{
    const char *stored = query_text(row, "verdict");
    *verdict = (struct verdict){verdict_status(stored), query_int(row, "new_failures"),
                                query_int(row, "known_failures"), query_int(row, "old_failures"),
                                query_int(row, "regressions")};
    if (*stored || strcmp(query_text(row, "state"), run_state_names[RUN_QUEUED]) == 0)
        return 0;
    return work_out(source, query_int(row, "id"), query_int(row, "failures"), verdict, NULL, err);
}

int verdict_of_progress(struct source *source, const struct run_progress *run,
                        struct verdict *verdict, GHashTable *old, struct error *err)
{
    *verdict = (struct verdict){.status = EXIT_INCOMPLETE};
    return run->failed > 0 ? work_out(source, run->run, run->failed, verdict, old, err) : 0;
}
