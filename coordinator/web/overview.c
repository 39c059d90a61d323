/* The front page, and the list of runs. */
#include <string.h>

#include "coordinator/report/verdict.h"
#include "coordinator/web/sections.h"

#define RUNS_ON_FRONT_PAGE 8
#define RUNS_IN_LIST 50
/* The front page's grid reads the newest run, and older ones while they fit in these. */
#define GRID_RUNS 50
#define GRID_RESULTS 100000

#define FAILURE_HEADINGS ">new failures|>known|>old"

static void write_failures(struct page *page, const struct verdict *verdict)
{
    page_count_cell(page, verdict->new_failures, MARK_BAD);
    page_count_cell(page, verdict->known_failures, MARK_KNOWN);
    page_count_cell(page, verdict->old_failures, MARK_KNOWN);
}

static int write_progress(struct page *page, const struct run_progress *run, GHashTable *old,
                          struct error *err)
{
    struct verdict verdict;
    if (verdict_of_progress(page->source, run, &verdict, old, err) < 0)
        return -1;
    MARKUP(page->out, "<tr><td class=\"name\">");
    page_link(page, PAGE_RUN, run->run,
              arena_printf(page->arena, "%" PRId64 " %s", run->run, run->name));
    MARKUP(page->out,
           "</td><td>%s</td><td>%s</td><td class=\"tight\"><progress max=\"%" PRId64
           "\" value=\"%" PRId64 "\"></progress> %s of %s</td>",
           run->submitted_by, run_state_names[run->state], run->jobs, run->done,
           page_count(page, run->done), page_count(page, run->jobs));
    write_failures(page, &verdict);
    page_cell(page, run->n_blocked > 0 ? run->blocked[0] : run->activity);
    MARKUP(page->out, "</tr>\n");
    return 0;
}

/* The history has no old failures of runs in progress, so they are added to `old`. */
static int write_queue(struct page *page, GHashTable *old, struct error *err)
{
    const struct status_reply *status = page->status;
    if (status->n_runs == 0)
        return 0;
    MARKUP(page->out, "<h2>In progress</h2>");
    page_open_table(page, "run|by|state|jobs|" FAILURE_HEADINGS "|waiting for");
    for (size_t i = 0; i < MIN(status->n_runs, RUNS_IN_LIST); i++)
        if (write_progress(page, &status->runs[i], old, err) < 0)
            return -1;
    page_close_table(page);
    if (status->n_runs > RUNS_IN_LIST)
        MARKUP(page->out, "<p>%zu more: <code>gpufarm status</code></p>",
               status->n_runs - RUNS_IN_LIST);
    return 0;
}

static int write_recent_grid(struct page *page, GHashTable *old, struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY(page->source,
                               "SELECT id, done FROM runs WHERE kind = 'submitted' AND done > 0 "
                               "ORDER BY id DESC LIMIT ?1",
                               INT_CELL(GRID_RUNS));
    int64_t runs[GRID_RUNS], results = 0;
    size_t count = 0;
    while (count < GRID_RUNS && query_next(rows)) {
        results += query_int(rows, "done");
        if (count > 0 && results > GRID_RESULTS)
            break;
        runs[count++] = query_int(rows, "id");
    }
    MARKUP(page->out, "<h2>Operations by device and release");
    if (count > 0)
        MARKUP(page->out, " <small>each case's newest result, from run %" PRId64 " on</small>",
               runs[count - 1]);
    MARKUP(page->out, "</h2>");
    return query_check(rows, err) < 0 ? -1 : section_grid(page, runs, count, old, err);
}

static void write_verdict(struct page *page, struct query *row, const struct verdict *verdict)
{
    const char *state = query_text(row, "state");
    MARKUP(page->out, "<td class=\"tight\">");
    if (!*query_text(row, "finished_at")) {
        MARKUP(page->out, "%s</td>", state);
        return;
    }
    page_badge(page, exit_status_mark(verdict->status), verdict_word(verdict->status));
    if (strcmp(state, run_state_names[RUN_FINISHED]) != 0)
        MARKUP(page->out, " <small>%s</small>", state);
    if (verdict->regressions > verdict->new_failures)
        MARKUP(page->out, " <small>%s worse</small>",
               page_count(page, verdict->regressions - verdict->new_failures));
    MARKUP(page->out, "</td>");
}

static int write_run(struct page *page, struct query *row, struct error *err)
{
    struct verdict verdict;
    if (verdict_of_row(page->source, row, &verdict, err) < 0)
        return -1;
    int64_t id = query_int(row, "id");
    MARKUP(page->out, "<tr><td>");
    page_link(page, PAGE_RUN, id,
              arena_printf(page->arena, "%" PRId64 " %s", id, query_text(row, "name")));
    page_labels(page, query_text(row, "labels"));
    MARKUP(page->out, "</td>");
    write_verdict(page, row, &verdict);
    page_count_cell(page, query_int(row, "passed"), MARK_NONE);
    write_failures(page, &verdict);
    page_count_cell(page, query_int(row, "unsupported"), MARK_NONE);
    page_count_cell(page, query_int(row, "errors"), MARK_WARNING);
    page_count_cell(page, query_int(row, "not_run"), MARK_WARNING);
    MARKUP(page->out, "<td class=\"tight\">%s <small>by %s</small></td></tr>\n",
           page_date(page, query_text(row, "submitted_at")), query_text(row, "submitted_by"));
    return 0;
}

/* The front page has the runs that have not ended in a table of their own. */
static int write_runs(struct page *page, int64_t newest, int most, struct error *err)
{
    SCOPED(query_close)
    struct query *rows =
        QUERY(page->source,
              "SELECT r.*, sum(passed) AS passed, sum(unsupported) AS unsupported,"
              "  sum(t.jobs - t.done) AS not_run, sum(errors) AS errors "
              "FROM (SELECT " VERDICT_COLUMNS_SQL ", name, labels, submitted_by, submitted_at,"
              "  finished_at FROM runs WHERE kind = 'submitted' AND id <= ?1"
              "  AND (?3 OR finished_at IS NOT NULL) ORDER BY id DESC LIMIT ?2 + 1) AS r "
              "LEFT JOIN targets AS t ON t.run = r.id GROUP BY r.id ORDER BY r.id DESC",
              INT_CELL(newest), INT_CELL(most), INT_CELL(page->kind == PAGE_RUNS));
    bool has_row = query_next(rows);
    if (!has_row) {
        MARKUP(page->out, "<p>There are none yet. This starts one:</p>");
        page_command(page, "gpufarm submit smoke");
        return query_check(rows, err);
    }
    page_open_table(page, "run|verdict|>passed|" FAILURE_HEADINGS
                          "|>unsupported|>errors|>not run|submitted");
    for (int count = 0; count < most && has_row; count++, has_row = query_next(rows))
        if (write_run(page, rows, err) < 0)
            return -1;
    page_close_table(page);
    if (has_row)
        page_link(page, PAGE_RUNS, query_int(rows, "id"), "Older runs");
    return query_check(rows, err);
}

int render_overview(struct page *page, struct error *err)
{
    page->title = "Overview";
    page->is_live = page->status->n_runs > 0;
    section_fleet(page);
    g_autoptr(GHashTable) old = g_hash_table_new(NULL, NULL);
    if (write_queue(page, old, err) < 0 || write_recent_grid(page, old, err) < 0)
        return -1;
    MARKUP(page->out, "<h2>Ended runs</h2>");
    return write_runs(page, INT64_MAX, RUNS_ON_FRONT_PAGE, err);
}

int render_runs(struct page *page, struct error *err)
{
    page_open_heading(page, "Runs");
    MARKUP(page->out, "</h1>");
    return write_runs(page, page->id ? page->id : INT64_MAX, RUNS_IN_LIST, err);
}
