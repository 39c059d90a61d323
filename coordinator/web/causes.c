/* A run's failures, grouped by the factor that explains them. */
#include "coordinator/analysis/blame.h"
#include "coordinator/web/page.h"

#define GROUPS_SHOWN 100
#define MOST_RESULTS_READ 20000 /* which keeps the page quick in a long history */

static void write_causes(struct page *page, const struct blamed *group)
{
    if (group->finding == FINDING_UNEXPLAINED)
        MARKUP(page->out, "No one factor, nor any two, tells its failures from its passes.");
    if (group->finding == FINDING_NEVER_PASSED)
        MARKUP(page->out, "Unknown: there are no passes, or too few, to compare with.");
    for (size_t i = 0; i < group->causes.n_items; i++) {
        g_autoptr(GString) failing = g_string_new(NULL);
        g_autoptr(GString) passing = g_string_new(NULL);
        cause_describe(&group->causes.items[i], false, failing);
        cause_describe(&group->causes.items[i], true, passing);
        MARKUP(page->out, "<p>%s<b>%s</b></p><p class=\"faint\">passes with %s</p>",
               i > 0 ? "or " : "", failing->str, passing->str);
    }
}

static void write_group(struct page *page, const struct blamed *group)
{
    const struct evidence *evidence = &group->evidence;
    MARKUP(page->out, "<tr><td>");
    write_causes(page, group);
    MARKUP(page->out, "</td><td>%s%s</td>", group->is_intermittent ? "intermittent " : "",
           status_names[group->status]);
    page_count_cell(page, group->new_failures, MARK_BAD);
    page_count_cell(page, group->failures - group->new_failures, MARK_KNOWN);
    MARKUP(page->out, "<td class=\"number\">%zu of %zu</td><td>", evidence->failing.n_items,
           evidence->failing.n_items + evidence->passing.n_items);
    page_result_link(page, group->result);
    MARKUP(page->out, " <code>%s</code><p class=\"faint\">%s</p></td></tr>\n",
           page_case(page, group->case_key), group->reason);
}

int render_causes(struct page *page, struct error *err)
{
    SCOPED(query_close)
    struct query *run =
        QUERY(page->source, "SELECT id FROM runs WHERE id = ?1", INT_CELL(page->id));
    struct blame blame;
    if (query_expect(run, err, "this history has no run %" PRId64, page->id) < 0 ||
        blame_load(page->source, page->id, MOST_RESULTS_READ, page->arena, &blame, err) < 0)
        return -1;
    page_open_heading(page, "Failures by cause");
    MARKUP(page->out, "</h1><p class=\"faint\">The failures of ");
    page_link(page, PAGE_RUN, page->id, arena_printf(page->arena, "run %" PRId64, page->id));
    MARKUP(page->out, ", set against every environment in which their cases have "
                      "run. A cause is the simplest account of those, not a proof.</p>");
    if (blame.cases_weighed < blame.cases)
        MARKUP(
            page->out,
            "<p>Only %s of the %s failing cases are counted here: a sample, with at least one "
            "for each way and set of places in which they fail. The command below weighs all.</p>",
            page_count(page, blame.cases_weighed), page_count(page, blame.cases));
    page_open_table(page, "cause|status|>new failures|>known or old|>failing environments|such as");
    for (size_t i = 0; i < MIN(blame.n_groups, GROUPS_SHOWN); i++)
        write_group(page, blame.groups[i]);
    page_close_table(page);
    if (blame.n_groups > GROUPS_SHOWN)
        MARKUP(page->out, "<p>%zu more groups are not shown.</p>", blame.n_groups - GROUPS_SHOWN);
    MARKUP(page->out, "<p>For every group, with the jobs that would tell causes apart:</p>");
    page_command(page, arena_printf(page->arena, "gpufarm blame %s%" PRId64 " --all",
                                    page->id_prefix, page->id));
    return 0;
}
