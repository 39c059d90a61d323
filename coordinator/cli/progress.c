#include "coordinator/cli/progress.h"

#include <string.h>

#include "coordinator/report/terminal.h"
#include "coordinator/report/verdict.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"
#include "schema/base/text.h"

#define BAR_INTERVAL_MS 100
#define LINE_INTERVAL_MS 30000
#define ESTIMATE_AFTER_MS 1000 /* a rate over less time than this says little */
#define RESTS_FOR_A_COUNT 20   /* the pause after counting failures, over the time that it took */
#define MS_PER_S 1000
#define MIN_BAR_CELLS 10
#define MAX_BAR_CELLS 30
#define TEXT_COLUMNS 60 /* kept for the figures, so that the bar holds still as they change */
#define ERASE_LINE "\r\033[K"

struct progress {
    struct client *client;
    bool live, drawn;
    int64_t line_ms; /* when a line was last printed */
    /* The rate is taken from the first sight of work done, so it leaves out queueing. */
    int64_t first_ms, first_done;
    GHashTable *reasons; /* those already printed */
    /* Of the failures when they were last counted, which reads them all. */
    int64_t counted, excused, recount_ms;
};

struct progress *progress_new(struct client *client)
{
    struct progress *progress = g_new0(struct progress, 1);
    progress->client = client;
    progress->live = terminal_is_live(stderr);
    progress->line_ms = clock_steady_ms();
    progress->reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return progress;
}

void progress_free(struct progress *progress)
{
    progress_erase(progress);
    g_hash_table_destroy(progress->reasons);
    g_free(progress);
}

int64_t progress_interval_ms(const struct progress *progress)
{
    return progress->live ? BAR_INTERVAL_MS : HEARTBEAT_MS;
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}

static void append_estimate(const struct progress *progress, const struct run_progress *run,
                            int64_t now_ms, GString *text)
{
    int64_t elapsed_ms = now_ms - progress->first_ms;
    int64_t done_since = run->done - progress->first_done;
    if (done_since <= 0 || elapsed_ms < ESTIMATE_AFTER_MS)
        return;
    int64_t left_s = 1 + (run->jobs - run->done) * elapsed_ms / done_since / MS_PER_S;
    g_autofree char *left = text_from_duration_ms(left_s * MS_PER_S);
    g_string_append_printf(text, ", about %s left", left);
}

static void append_activity(const struct run_progress *run, GString *text)
{
    g_autofree char *activity = text_printable(run->activity);
    g_string_append_printf(text, ", %s", activity);
}

static bool may_excuse_failures(struct source *source, int64_t run)
{
    SCOPED(query_close)
    struct query *row = QUERY(source,
                              "SELECT id FROM runs WHERE id = ?1 "
                              "AND (baseline IS NOT NULL OR json_array_length(matrix, '$.known'))",
                              INT_CELL(run));
    return query_next(row);
}

/* A history that cannot be read now excuses nothing, and is no reason to end the wait. */
static void count_failures(struct progress *progress, const struct run_progress *run,
                           int64_t now_ms)
{
    struct error ignored;
    struct source *source = client_source(progress->client, &ignored);
    struct verdict verdict = {.new_failures = run->failed};
    if (source && may_excuse_failures(source, run->run))
        verdict_of_progress(source, run, &verdict, NULL, &ignored);
    progress->excused = verdict.known_failures + verdict.old_failures;
    progress->counted = verdict.new_failures + progress->excused;
    progress->recount_ms = now_ms + RESTS_FOR_A_COUNT * (clock_steady_ms() - now_ms);
}

static void append_failures(const struct progress *progress, GString *text)
{
    if (progress->counted > progress->excused)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " failed",
                               progress->counted - progress->excused);
    if (progress->excused > 0)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " known or old", progress->excused);
}

static char *describe(const struct progress *progress, const struct run_progress *run,
                      int64_t now_ms)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " jobs", run->done, run->jobs);
    append_failures(progress, text);
    if (run->leased == 0 && (run->done == 0 || run->n_blocked > 0))
        g_string_append(text, ", waiting for a device");
    else if (!text_empty(run->activity))
        append_activity(run, text);
    else
        append_estimate(progress, run, now_ms, text);
    return g_string_free(text, false);
}

static void draw_bar(const struct run_progress *run, const char *text)
{
    /* A line that reached the last column could wrap, and then not be erased. */
    int columns = terminal_columns(stderr) - 1;
    int cells = MIN(columns - TEXT_COLUMNS - (int)strlen("[] "), MAX_BAR_CELLS);
    g_autoptr(GString) line = g_string_new(NULL);
    if (cells >= MIN_BAR_CELLS) {
        int64_t filled = run->done * cells / MAX(run->jobs, 1);
        g_string_append_c(line, '[');
        for (int cell = 0; cell < cells; cell++)
            g_string_append_c(line, cell < filled ? '#' : '-');
        g_string_append(line, "] ");
    }
    g_string_append(line, text);
    fprintf(stderr, ERASE_LINE "%.*s", columns, line->str);
}

void progress_update(struct progress *progress, const struct run_progress *run)
{
    for (size_t i = 0; i < run->n_blocked; i++) {
        if (!g_hash_table_add(progress->reasons, g_strdup(run->blocked[i])))
            continue;
        progress_erase(progress);
        log_note("waiting: %s", run->blocked[i]);
    }

    int64_t now_ms = clock_steady_ms();
    if (progress->first_done == 0) {
        progress->first_ms = now_ms;
        progress->first_done = run->done;
    }
    if (!progress->live && now_ms - progress->line_ms < LINE_INTERVAL_MS)
        return;
    if (run->failed > progress->counted && now_ms >= progress->recount_ms)
        count_failures(progress, run, now_ms);
    g_autofree char *text = describe(progress, run, now_ms);
    if (progress->live) {
        draw_bar(run, text);
        progress->drawn = true;
    } else {
        log_note("%s", text);
        progress->line_ms = now_ms;
    }
}
