#include "coordinator/report/blame_report.h"

#include <inttypes.h>

#include "coordinator/report/terminal.h"

#define GROUPS_SHOWN 20

/* The commands that would tell more, ending in NULL. */
static char **next_commands(const struct blamed *group, const char *id_prefix)
{
    g_autoptr(GStrvBuilder) commands = g_strv_builder_new();
    for (size_t i = 0; i < group->separation.n_jobs; i++) {
        const struct separating_job *job = &group->separation.jobs[i];
        g_autofree char *options = place_options(job->device, job->stack, job->variables);
        g_autofree char *command = case_command(group->ran_on_farm, group->case_key, options);
        g_strv_builder_add(commands, command);
    }
    bool blames_library = group->finding == FINDING_EXPLAINED &&
                          group->causes.items[0].conditions[0].kind == FACTOR_LIBRARY;
    if (blames_library || group->separation.needs_swap || group->finding == FINDING_NEVER_PASSED) {
        g_autofree char *command =
            g_strdup_printf("gpufarm bisect %sr%" PRId64, id_prefix, group->result);
        g_strv_builder_add(commands, command);
    }
    return g_strv_builder_end(commands);
}

static void print_causes(FILE *out, const struct blamed *group)
{
    for (size_t i = 0; i < group->causes.n_items; i++) {
        g_autoptr(GString) line = g_string_new(NULL);
        cause_describe(&group->causes.items[i], false, line);
        cause_describe(&group->causes.items[i], true, g_string_append(line, "; passes with "));
        const char *name = group->finding == FINDING_EXPLAINED ? "cause" : "either";
        print_field(out, i == 0 ? name : "or", line->str);
    }
    if (group->finding == FINDING_UNEXPLAINED)
        print_field(out, "cause",
                    "unknown: no one factor, nor any two, tells failures from passes");
    if (group->finding == FINDING_NEVER_PASSED)
        print_field(out, "cause",
                    group->is_intermittent
                        ? "unknown: it has not passed often enough anywhere to rule out luck"
                        : "unknown: it has passed nowhere on this back end");
}

static void print_group(const struct text_report *report, const struct blamed *group)
{
    FILE *out = report->out;
    const struct evidence *evidence = &group->evidence;
    print_line(out, group->finding == FINDING_EXPLAINED ? TONE_BAD : TONE_WARNING,
               "%s%s: %" PRId64 " %s %s, %s", group->is_intermittent ? "intermittent " : "",
               status_names[group->status], group->cases, evidence->op,
               group->cases == 1 ? "case" : "cases",
               group->finding == FINDING_NEVER_PASSED ? "unexplained"
                                                      : finding_names[group->finding]);
    print_line(out, TONE_PLAIN, "  %-8s %s (%sr%" PRId64 ")",
               group->cases == 1 ? "case" : "such as", group->case_key, report->id_prefix,
               group->result);
    print_field(out, "reason", group->reason);
    if (group->new_failures < group->failures)
        print_line(out, TONE_PLAIN,
                   "  new      %" PRId64 " of %" PRId64 " failures; the rest are known or old",
                   group->new_failures, group->failures);
    print_line(out, TONE_PLAIN, "  seen     failing in %zu of %zu environments",
               evidence->failing.n_items, evidence->failing.n_items + evidence->passing.n_items);
    print_causes(out, group);
    g_auto(GStrv) commands = next_commands(group, report->id_prefix);
    for (char **command = commands; *command; command++)
        print_field(out, group->finding == FINDING_CONFOUNDED ? "separate" : "next", *command);
    if (group->finding == FINDING_CONFOUNDED && !group->separation.is_complete)
        print_field(out, "note", "some of these go together on every device in the history");
    fputc('\n', out);
}

static void print_row(struct printer *printer, const struct blamed *group, const char *id_prefix)
{
    g_autoptr(GString) factors = g_string_new(NULL);
    g_autoptr(GString) failing = g_string_new(NULL);
    g_autoptr(GString) passing = g_string_new(NULL);
    for (size_t i = 0; i < group->causes.n_items; i++) {
        const char *separator = i > 0 ? "; " : "";
        cause_name(&group->causes.items[i], g_string_append(factors, separator));
        cause_describe(&group->causes.items[i], false, g_string_append(failing, separator));
        cause_describe(&group->causes.items[i], true, g_string_append(passing, separator));
    }
    g_auto(GStrv) commands = next_commands(group, id_prefix);
    g_autofree char *lines = g_strjoinv("\n", commands);
    g_autofree char *result = g_strdup_printf("%sr%" PRId64, id_prefix, group->result);
    printer_row(printer,
                (struct cell[]){TEXT_CELL(group->evidence.op),
                                TEXT_CELL(status_names[group->status]), INT_CELL(group->cases),
                                INT_CELL(group->failures), INT_CELL(group->is_intermittent),
                                TEXT_CELL(finding_names[group->finding]), TEXT_CELL(factors->str),
                                TEXT_CELL(failing->str), TEXT_CELL(passing->str), TEXT_CELL(lines),
                                TEXT_CELL(result), TEXT_CELL(group->case_key),
                                TEXT_CELL(group->reason), INT_CELL(group->new_failures)});
}

void blame_report(const struct text_report *report, const struct blame *blame,
                  enum row_format format)
{
    static const char *const columns[] = {
        "op",      "status",   "cases",      "failures",     "intermittent",
        "finding", "factors",  "fails_with", "passes_with",  "commands",
        "result",  "case_key", "reason",     "new_failures",
    };
    if (format != FORMAT_TABLE) {
        struct printer *printer = printer_new(report->out, format, columns, G_N_ELEMENTS(columns));
        for (size_t i = 0; i < blame->n_groups; i++)
            print_row(printer, blame->groups[i], report->id_prefix);
        printer_finish(printer);
        return;
    }
    size_t shown = report->all_groups ? blame->n_groups : MIN(blame->n_groups, GROUPS_SHOWN);
    size_t explained = 0;
    for (size_t i = 0; i < blame->n_groups; i++) {
        explained += blame->groups[i]->finding == FINDING_EXPLAINED;
        if (i < shown)
            print_group(report, blame->groups[i]);
    }
    if (blame->n_groups == 0)
        print_line(report->out, TONE_PLAIN, "there are no failures to blame");
    else
        print_line(report->out, TONE_PLAIN, "groups of failures: %zu, of which %zu explained%s",
                   blame->n_groups, explained,
                   shown < blame->n_groups ? "; --all shows the rest" : "");
}
