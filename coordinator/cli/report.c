/* `gpufarm report`: a run as files for browsers, CI servers and pull requests. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/cli/commands.h"
#include "coordinator/cli/ids.h"
#include "coordinator/report/junit.h"
#include "coordinator/report/markdown.h"
#include "coordinator/store/store.h"
#include "coordinator/web/site.h"
#include "schema/base/destination.h"
#include "schema/base/log.h"

enum report_kind { REPORT_HTML, REPORT_JUNIT, REPORT_MARKDOWN, REPORT_KINDS };

static const struct command_option report_options[REPORT_KINDS + 1] = {
    [REPORT_HTML] = {"html", "FILE", "the dashboard's pages for this run, in one file"},
    [REPORT_JUNIT] = {"junit", "FILE", "JUnit XML, with a test for each result"},
    [REPORT_MARKDOWN] = {"markdown", "FILE", "a summary for a pull request"},
};

static const char *const report_endings[] = {".html", ".htm", ".xml", ".md"};
static const char *const report_openings[] = {"<!DOCTYPE html>", "<?xml ", "### gpufarm: "};

/* /dev/stdout may lead to a file that the shell is appending to. */
static bool is_standard_output(const char *path)
{
    struct stat named, output;
    return strcmp(path, "-") == 0 ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
            S_ISREG(named.st_mode) && named.st_dev == output.st_dev &&
            named.st_ino == output.st_ino);
}

/* Only what is named as a report is, or begins as one does, is replaced. A history, a key or a
 * matrix is neither. */
static bool may_hold_report(const char *place)
{
    g_autofree char *name = g_ascii_strdown(place, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(report_endings); i++)
        if (g_str_has_suffix(name, report_endings[i]))
            return true;
    if (!g_file_test(place, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autoptr(GMappedFile) file = g_mapped_file_new(place, FALSE, NULL);
    if (!file)
        return false;
    size_t size = g_mapped_file_get_length(file);
    for (size_t i = 0; i < G_N_ELEMENTS(report_openings); i++) {
        size_t length = strlen(report_openings[i]);
        if (size >= length &&
            memcmp(g_mapped_file_get_contents(file), report_openings[i], length) == 0)
            return true;
    }
    return size == 0;
}

static int check_path(const char *path, GHashTable *taken, struct error *err)
{
    bool is_printed = is_standard_output(path);
    char *place = is_printed ? g_strdup("-") : destination_resolve(path);
    if (!g_hash_table_add(taken, place))
        return fail(err, ERR_INPUT, "two reports would be written to %s", path);
    if (is_printed)
        return 0;
    if (destination_check(path, err) < 0)
        return -1;
    if (g_str_has_suffix(place, "/" HISTORY_FILE) || !may_hold_report(place))
        return fail(err, ERR_INPUT, "%s is not a report, so it is not replaced; give another name",
                    path);
    return 0;
}

static int check_paths(const struct invocation *call, struct error *err)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        const char *path = option_text(call, report_options[kind].name);
        if (path && check_path(path, taken, err) < 0)
            return -1;
    }
    if (g_hash_table_size(taken) == 0)
        return fail(err, ERR_INPUT, "name a report: --html, --junit or --markdown, with its FILE");
    return 0;
}

static int save(const char *path, const char *text, struct error *err)
{
    if (!is_standard_output(path))
        return destination_write(path, (struct bytes){text, strlen(text)}, err);
    fputs(text, stdout);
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
    .details = "A FILE of - is the standard output. An existing file is replaced only if it is a "
               "report, or is named like one. It exits 0 whatever the run's verdict.",
    .examples = "gpufarm report last --html report.html --junit results.xml\n"
                "gpufarm report 12 --markdown - >> \"$GITHUB_STEP_SUMMARY\"",
    .min_words = 1,
    .max_words = 1,
    .options = {report_options, local_options},
    .run = report,
};
