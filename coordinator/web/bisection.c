/* One bisection, and lists of them. */
#include "coordinator/report/bisection_report.h"
#include "coordinator/report/capture.h"
#include "coordinator/web/sections.h"

static void write_notes(struct page *page, const struct bisection_notes *notes)
{
    page_open_table(page, "answer|case|device|started");
    for (size_t i = 0; i < notes->n_items; i++) {
        const struct bisection_note *note = &notes->items[i];
        MARKUP(page->out, "<tr><td>");
        page_link(page, PAGE_BISECTION, note->id,
                  arena_printf(page->arena, "b%" PRId64 " %s", note->id, note->headline));
        MARKUP(page->out,
               "</td><td><code>%s</code></td><td>%s</td><td class=\"tight\">%s</td></tr>\n",
               page_case(page, note->case_key), note->device, page_date(page, note->submitted_at));
    }
    page_close_table(page);
}

int section_bisections(struct page *page, enum notes_of of, int64_t key, struct error *err)
{
    struct bisection_notes notes;
    if (bisection_notes_load(page->source, of, key, page->arena, &notes, err) < 0)
        return -1;
    if (notes.n_items > 0) {
        MARKUP(page->out, "<h2>Bisections</h2>");
        write_notes(page, &notes);
    }
    return 0;
}

int render_bisections(struct page *page, struct error *err)
{
    struct bisection_notes notes;
    if (bisection_notes_load(page->source, NOTES_UP_TO, page->id ? page->id : INT64_MAX,
                             page->arena, &notes, err) < 0)
        return -1;
    page_open_heading(page, "Bisections");
    MARKUP(page->out, "</h1>");
    if (notes.n_items == 0) {
        MARKUP(page->out, "<p>There are none yet. This finds the release behind a failure:</p>");
        page_command(page, "gpufarm bisect RESULT");
        return 0;
    }
    write_notes(page, &notes);
    if (notes.n_items == MOST_NOTES)
        page_link(page, PAGE_BISECTIONS, notes.items[MOST_NOTES - 1].id, "Older bisections");
    return 0;
}

static enum mark finding_mark(const struct finding *found)
{
    return found->runs == 0 ? MARK_NONE : status_mark(found->status, false);
}

static void write_strip(struct page *page, const struct bisection_answer *answer)
{
    MARKUP(page->out, "<ol class=\"strip\">");
    for (size_t i = 0; i < answer->n_releases; i++) {
        const struct finding *found = &answer->releases[i];
        MARKUP(page->out, "<li><span class=\"%s\">%s</span><small>%s</small> %s</li>",
               mark_classes[finding_mark(found)], found->status, answer->over, found->release);
    }
    MARKUP(page->out, "</ol>");
}

static void write_finding(struct page *page, const struct finding *found)
{
    MARKUP(page->out, "<tr><td>%s</td><td>%s</td><td>",
           *found->release ? found->release : "swapped", found->stack);
    page_badge(page, finding_mark(found), found->status);
    MARKUP(page->out, "</td>");
    page_count_cell(page, found->runs, MARK_NONE);
    page_count_cell(page, found->failures, MARK_BAD);
    page_real_cell(page, found->score);
    MARKUP(page->out, "<td>");
    if (found->result)
        page_result_link(page, found->result);
    MARKUP(page->out, "</td><td class=\"faint\">%s</td></tr>\n", found->reason);
}

static void write_findings(struct page *page, const struct bisection_answer *answer)
{
    MARKUP(page->out, "<h2>What ran</h2>");
    page_open_table(page, "release|stack|status|>runs|>failures|>score|result|reason");
    for (size_t i = 0; i < answer->n_releases; i++)
        if (strcmp(answer->releases[i].status, FINDING_UNTESTED) != 0)
            write_finding(page, &answer->releases[i]);
    for (size_t i = 0; i < answer->n_changes; i++)
        for (size_t s = 0; s < answer->changes[i].n_swaps; s++)
            write_finding(page, &answer->changes[i].swaps[s]);
    page_close_table(page);
}

int render_bisection(struct page *page, struct error *err)
{
    SCOPED(query_close)
    struct query *row = QUERY(page->source,
                              "SELECT state, answer, submitted_by, submitted_at,"
                              "  (SELECT id FROM test_case WHERE key = case_key) AS case_id "
                              "FROM bisections WHERE id = ?1",
                              INT_CELL(page->id));
    struct bisection_answer answer;
    struct bisection_notes notes;
    if (query_expect(row, err, "this history has no bisection b%" PRId64, page->id) < 0 ||
        record_from_json(&bisection_answer_type, query_text(row, "answer"), page->arena, &answer,
                         err) < 0 ||
        bisection_notes_load(page->source, NOTES_OF_ID, page->id, page->arena, &notes, err) < 0)
        return -1;
    page->is_live = strcmp(query_text(row, "state"), "running") == 0;
    page_open_heading(page, "Bisection b%" PRId64, page->id);
    MARKUP(page->out, "</h1><p><code>%s</code></p><p class=\"faint\">over %s, on %s, by %s, %s",
           answer.case_key, answer.over, answer.device, query_text(row, "submitted_by"),
           page_date(page, query_text(row, "submitted_at")));
    if (query_int(row, "case_id")) {
        MARKUP(page->out, " · ");
        page_link(page, PAGE_CASE, query_int(row, "case_id"), "this case's history");
    }
    MARKUP(page->out, "</p>");
    if (notes.n_items > 0)
        page_verdict(page, bisection_exit_status(&answer), notes.items[0].headline);
    write_strip(page, &answer);
    write_findings(page, &answer);

    struct capture capture;
    bisection_print_outcome(capture_start(&capture), &answer, page->id_prefix);
    MARKUP(page->out, "<h2>The answer, with its limits</h2><pre>%s</pre>",
           capture_finish(&capture, page->arena));
    return 0;
}
