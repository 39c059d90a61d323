/* `gpufarm report`: a run as files for browsers, CI servers and pull requests. */
#include <errno.h>
#include <string.h>

#include "coordinator/cli/commands.h"
#include "coordinator/cli/ids.h"
#include "coordinator/report/junit.h"
#include "coordinator/report/markdown.h"
#include "coordinator/web/site.h"
#include "schema/base/log.h"

enum report_kind { REPORT_HTML, REPORT_JUNIT, REPORT_MARKDOWN, REPORT_KINDS };

static const struct command_option report_options[REPORT_KINDS + 1] = {
    [REPORT_HTML] = {"html", "FILE", "the dashboard's pages for this run, in one file"},
    [REPORT_JUNIT] = {"junit", "FILE", "JUnit XML, with a test for each result"},
    [REPORT_MARKDOWN] = {"markdown", "FILE", "a summary for a pull request"},
};

static int check_paths(const struct invocation *call, struct error *err)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        const char *path = option_text(call, report_options[kind].name);
        if (path && !g_hash_table_add(paths, (void *)path))
            return fail(err, ERR_INPUT, "two reports would be written to %s", path);
    }
    if (g_hash_table_size(paths) == 0)
        return fail(err, ERR_INPUT, "name a report: --html, --junit or --markdown, with its FILE");
    return 0;
}

/* In place, so that the path may be a pipe, or a file that a CI runner has made. */
static int save(const char *path, const char *text, struct error *err)
{
    if (strcmp(path, "-") == 0) {
        fputs(text, stdout);
        return 0;
    }
    FILE *file = fopen(path, "we");
    if (!file)
        return fail(err, ERR_INPUT, "%s: %s", path, g_strerror(errno));
    bool is_written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !is_written)
        return fail(err, ERR_HOST, "%s: %s", path, g_strerror(errno));
    return 0;
}

static int write_report(struct client *client, const struct summary *summary, enum report_kind kind,
                        const char *path, struct error *err)
{
    const char *prefix = client_id_prefix(client);
    if (kind == REPORT_MARKDOWN) {
        g_autoptr(GString) text = g_string_new(NULL);
        int rc = markdown_write(text, client->source, summary, prefix, err);
        return rc < 0 ? -1 : save(path, text->str, err);
    }
    SCOPED(markup_free) struct markup *out = markup_new();
    int rc = kind == REPORT_HTML ? site_write_report(out, client->source, summary, prefix, err)
                                 : junit_write(out, client->source, summary, prefix, err);
    return rc < 0 ? -1 : save(path, markup_text(out), err);
}

static int report(const struct invocation *call, struct error *err)
{
    if (check_paths(call, err) < 0)
        return -1;
    int64_t run = 0;
    SCOPED(client_close) struct client *client = client_open_run(call, call->words[0], &run, err);
    struct source *source = client ? client_source(client, err) : NULL;
    struct summary summary;
    if (!source || summary_load(source, run, client->arena, &summary, err) < 0)
        return -1;
    if (summary.state < RUN_FINISHED)
        log_note("the run has not ended, so this is how it stands now");
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        const char *path = option_text(call, report_options[kind].name);
        if (path && write_report(client, &summary, kind, path, err) < 0)
            return -1;
    }
    return EXIT_PASSED;
}

const struct command command_report = {
    .name = "report",
    .usage = "RUN",
    .summary = "Write a run as HTML, JUnit XML or Markdown",
    .details = "A FILE of - is the standard output. It exits 0 whatever the run's verdict.",
    .examples = "gpufarm report last --html report.html --junit results.xml\n"
                "gpufarm report 12 --markdown - >> \"$GITHUB_STEP_SUMMARY\"",
    .min_words = 1,
    .max_words = 1,
    .options = {report_options, local_options},
    .run = report,
};
