/* A perf run's times, each beside the one that it took turns with. */
#include "coordinator/report/timing_report.h"
#include "coordinator/web/sections.h"

#define TIMES_SHOWN 200
#define TIMES_LINKED_IN_FILE 20 /* each brings its case's whole history into the report */

static void write_result(struct page *page, int64_t result, bool is_linked)
{
    if (is_linked)
        page_result_link(page, result);
    else
        MARKUP(page->out, "r%" PRId64, result);
}

static void write_job(struct page *page, const struct timed_job *job, bool is_linked)
{
    static const enum mark marks[SPEEDS] = {[SPEED_UNDECIDED] = MARK_NONE,
                                            [SPEED_SAME] = MARK_NONE,
                                            [SPEED_SLOWER] = MARK_WARNING,
                                            [SPEED_FASTER] = MARK_GOOD};
    struct arena *arena = page->arena;
    MARKUP(page->out, "<tr><td>");
    write_result(page, job->result, is_linked);
    MARKUP(page->out, "</td><td><code>%s</code></td>", page_case(page, job->case_key));
    page_place_cell(page, job->device, job->stack, job->variables);
    MARKUP(page->out, "<td class=\"number\">%s</td><td class=\"tight faint\">%s to %s</td><td>",
           time_text(job->time_us, arena), time_text(job->low_us, arena),
           time_text(job->high_us, arena));
    if (job->rival || job->timing.disturbed)
        page_badge(page, job->timing.disturbed ? MARK_WARNING : marks[job->ratio.speed],
                   timing_verdict(job, arena));
    if (job->rival) {
        MARKUP(page->out, " %s against ", ratio_text(job->ratio, arena));
        write_result(page, job->rival->result, is_linked);
    }
    MARKUP(page->out, "</td></tr>\n");
}

int section_times(struct page *page, struct error *err)
{
    struct timed_run timed;
    if (timed_run_load(page->source, page->id, page->arena, &timed, err) < 0)
        return -1;
    MARKUP(page->out, "<h2>Times <small>%s</small></h2>", timing_counts(&timed, page->arena));
    page_open_table(page, "result|case|on|>median|interval|in turns with its rival");
    size_t shown = 0;
    for (size_t i = 0; i < timed.n_jobs && shown < TIMES_SHOWN; i++) {
        if (timed.n_jobs > TIMES_SHOWN && !timed_run_highlights(&timed, &timed.jobs[i]))
            continue;
        write_job(page, &timed.jobs[i], !page->binder || shown < TIMES_LINKED_IN_FILE);
        shown++;
    }
    page_close_table(page);
    if (shown < timed.n_jobs)
        MARKUP(page->out, "<p>%zu more times: <code>gpufarm show %s%" PRId64 " --all</code></p>",
               timed.n_jobs - shown, page->id_prefix, page->id);
    return 0;
}
