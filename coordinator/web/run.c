/* One run: its verdict, its grid and its groups of failures. */
#include "coordinator/report/capture.h"
#include "coordinator/report/summary.h"
#include "coordinator/web/sections.h"

#define GROUPS_SHOWN 40 /* of each urgency */

static int write_heading(struct page *page, const struct summary *summary, struct error *err)
{
    SCOPED(query_close)
    struct query *row =
        QUERY(page->source,
              "SELECT submitted_by, submitted_at, labels, mode, baseline, (SELECT max(id) FROM runs"
              "  WHERE id < r.id AND name = r.name AND kind = r.kind) AS previous "
              "FROM runs AS r WHERE id = ?1",
              INT_CELL(page->id));
    if (query_expect(row, err, "run %" PRId64 " was just removed", page->id) < 0)
        return -1;
    page_open_heading(page, "Run %" PRId64 ": %s", page->id, summary->name);
    MARKUP(page->out, "</h1><p class=\"faint\">%s, by %s, %s", query_text(row, "mode"),
           query_text(row, "submitted_by"), page_date(page, query_text(row, "submitted_at")));
    page_labels(page, query_text(row, "labels"));
    int64_t previous = query_int(row, "previous");
    if (previous && !page->binder)
        MARKUP(page->out,
               " · <a href=\"./compare?a=%" PRId64 "&amp;b=%" PRId64 "\">compare with run %" PRId64
               "</a>",
               previous, page->id, previous);
    const struct job_counts *total = &summary->total;
    if (total->failed + total->known + total->old > 0) {
        MARKUP(page->out, " · ");
        page_link(page, PAGE_CAUSES, page->id, "failures by cause");
    }
    MARKUP(page->out, "</p>");
    page->is_live = summary->state < RUN_FINISHED;
    if (page->is_live)
        MARKUP(page->out,
               "<p><progress max=\"%" PRId64 "\" value=\"%" PRId64
               "\"></progress> %s of %s jobs</p>",
               total->jobs, total->jobs - total->not_run,
               page_count(page, total->jobs - total->not_run), page_count(page, total->jobs));
    page_verdict(page, summary_exit_status(summary),
                 capture_verdict(summary, page->id_prefix, page->arena));
    return 0;
}

static void write_group(struct page *page, const struct summary *summary, const struct group *group)
{
    const char *status = status_names[group->status];
    MARKUP(page->out, "<tr><td>");
    const char *age = group->known_entry ? "known " : "";
    page_badge(page, status_mark(status, group->known_entry || group->is_old),
               arena_printf(page->arena, "%s%s", group->is_old ? "old " : age, status));
    MARKUP(page->out, "</td>");
    page_count_cell(page, group->count, MARK_NONE);

    g_autoptr(GString) shared = g_string_new(NULL);
    g_autoptr(GString) differing = g_string_new(NULL);
    group_describe(group, shared, differing);
    MARKUP(page->out, "<td><code><b>%s</b> %s <mark>%s</mark></code><p class=\"faint\">%s</p>",
           group->op, page_case(page, shared->str), page_case(page, differing->str), group->reason);
    const struct known_failure *known = summary_known(summary, group->known_entry);
    if (known)
        MARKUP(page->out, "<p>Known: %s</p>", known->reason);
    if (group->flaky > 0)
        MARKUP(page->out, "<p>%" PRId64 " did not fail when tried again</p>", group->flaky);
    MARKUP(page->out, "</td><td>%s</td><td>",
           target_title(summary_target(summary, group->target), page->arena));
    page_result_link(page, group->result);
    MARKUP(page->out, "</td></tr>\n");
}

static void write_groups(struct page *page, const struct summary *summary, enum urgency urgency)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->groups.n_items; i++) {
        const struct group *group = summary->groups.items[i];
        if (group_urgency(group) != urgency)
            continue;
        if (count == 0) {
            MARKUP(page->out, "<h2>%s</h2>", urgency_titles[urgency]);
            page_open_table(page, "status|>cases|what they share, and how they differ|on|first");
        }
        if (count++ < GROUPS_SHOWN)
            write_group(page, summary, group);
    }
    if (count > 0)
        page_close_table(page);
    if (count > GROUPS_SHOWN)
        MARKUP(page->out, "<p>%zu more groups: <code>gpufarm show %s%" PRId64 " --all</code></p>",
               count - GROUPS_SHOWN, page->id_prefix, page->id);
}

static void write_targets(struct page *page, const struct summary *summary)
{
    MARKUP(page->out, "<h2>What was checked</h2>");
    page_open_table(page, "device and stack|>passed|>new "
                          "failures|>known|>old|>unsupported|>errors|>not run|>left out");
    for (size_t i = 0; i < summary->n_targets; i++) {
        const struct job_counts *counts = &summary->targets[i].counts;
        MARKUP(page->out, "<tr><td>%s</td>", target_title(&summary->targets[i], page->arena));
        page_count_cell(page, counts->passed, MARK_NONE);
        page_count_cell(page, counts->failed, MARK_BAD);
        page_count_cell(page, counts->known, MARK_KNOWN);
        page_count_cell(page, counts->old, MARK_KNOWN);
        page_count_cell(page, counts->unsupported, MARK_NONE);
        page_count_cell(page, counts->errors, MARK_WARNING);
        page_count_cell(page, counts->not_run, MARK_WARNING);
        page_count_cell(page, counts->left_out, MARK_NONE);
        MARKUP(page->out, "</tr>\n");
    }
    page_close_table(page);
}

static int write_run(struct page *page, const struct summary *summary, struct error *err)
{
    if (write_heading(page, summary, err) < 0)
        return -1;
    g_autoptr(GHashTable) old = old_failures(summary->baseline);
    if (section_grid(page, &page->id, 1, old, err) < 0)
        return -1;
    write_groups(page, summary, URGENCY_NEW_FAILURE);
    if (section_bisections(page, NOTES_OF_FAILURES, page->id, err) < 0)
        return -1;
    write_groups(page, summary, URGENCY_ERROR);
    if (summary->baseline) {
        MARKUP(page->out, "<h2>Against the baseline <small>%s</small></h2>",
               summary->baseline->before.text);
        section_changes(page, summary->baseline);
    }
    write_groups(page, summary, URGENCY_KNOWN_FAILURE);
    if (summary->matrix.mode == MODE_PERF && section_times(page, err) < 0)
        return -1;
    write_targets(page, summary);
    write_groups(page, summary, URGENCY_UNSUPPORTED);
    return 0;
}

int render_run(struct page *page, struct error *err)
{
    if (page->summary)
        return write_run(page, page->summary, err);
    struct summary summary;
    if (summary_load(page->source, page->id, page->arena, &summary, err) < 0)
        return -1;
    return write_run(page, &summary, err);
}
