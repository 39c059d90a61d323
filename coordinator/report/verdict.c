#include "coordinator/report/verdict.h"

#include "schema/base/text.h"

static const char *const words[] = {
    [EXIT_PASSED] = "passed", [EXIT_FAILED] = "failed", [EXIT_INCOMPLETE] = "incomplete"};

const char *verdict_word(enum exit_status status)
{
    return words[status];
}

struct verdict verdict_of_summary(const struct summary *summary)
{
    const struct job_counts *total = &summary->total;
    int64_t worse = summary->baseline ? summary->baseline->regressions : total->failed;
    return (struct verdict){summary_exit_status(summary), total->failed, total->known, total->old,
                            worse + summary->against[SPEED_SLOWER]};
}

int verdict_of_row(struct source *source, struct query *row, struct verdict *verdict,
                   struct error *err)
{
    int stored = text_find(query_text(row, "verdict"), words, G_N_ELEMENTS(words));
    if (stored >= 0) {
        *verdict = (struct verdict){(enum exit_status)stored, query_int(row, "new_failures"),
                                    query_int(row, "known_failures"),
                                    query_int(row, "old_failures"), query_int(row, "regressions")};
        return 0;
    }
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct summary summary;
    if (summary_load(source, query_int(row, "id"), arena, &summary, err) < 0)
        return -1;
    *verdict = verdict_of_summary(&summary);
    return 0;
}
