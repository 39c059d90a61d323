#include "coordinator/web/news.h"

#include <inttypes.h>
#include <string.h>

#include "coordinator/report/bisection_notes.h"
#include "coordinator/report/capture.h"
#include "coordinator/report/compare_report.h"
#include "coordinator/report/standing.h"
#include "coordinator/report/summary.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"

#define ITEMS_TOLD 4 /* of each kind */
#define LINE_CHARACTERS 300
#define SETTLE_MS 200 /* after which nothing more is stamped with a moment */

/* What users and libraries wrote can neither start a line nor crowd out the lines after it. */
G_GNUC_PRINTF(2, 3) static void tell(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *whole = text_printable(raw);
    glong length = g_utf8_strlen(whole, -1);
    g_autofree char *line = g_utf8_substring(whole, 0, MIN(length, LINE_CHARACTERS));
    g_string_append_printf(text, "%s%s\n", line, length > LINE_CHARACTERS ? "..." : "");
}

static void tell_verdict(const struct summary *summary, GString *text, struct arena *arena)
{
    g_auto(GStrv) lines = g_strsplit(capture_verdict(summary, "", arena), "\n", -1);
    size_t n_gaps = g_strv_length(lines) - 1;
    tell(text, "%s", lines[n_gaps]);
    for (size_t i = 0; i < MIN(n_gaps, ITEMS_TOLD); i++)
        tell(text, "%s", lines[i]);
}

static void tell_groups(const struct summary *summary, enum urgency urgency, GString *text,
                        struct arena *arena)
{
    for (size_t i = 0, told = 0; i < summary->groups.n_items && told < ITEMS_TOLD; i++) {
        const struct group *group = summary->groups.items[i];
        if (group_urgency(group) != urgency)
            continue;
        tell(text, "%s: %" PRId64 " %s on %s (r%" PRId64 "): %s", status_names[group->status],
             group->count, group->op, target_title(summary_target(summary, group->target), arena),
             group->result, group->reason);
        told++;
    }
}

static void tell_setbacks(const struct contrast *baseline, GString *text, struct arena *arena)
{
    for (size_t i = 0, told = 0; i < baseline->n_groups && told < ITEMS_TOLD; i++) {
        const struct match *match = baseline->groups[i].first;
        if (!match_is_setback(match))
            continue;
        const struct environment *environment = &match->after->env->environment;
        tell(text, "%s on %s, stack %s (r%" PRId64 "): %s", match->case_key,
             environment->device.model, environment->stack, match->after->id,
             match_sentence(match, arena));
        told++;
    }
}

/* A run that checked too little is told too, or silence would pass for success. */
static int tell_run(struct source *source, int64_t run, GString *text, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct summary summary;
    if (summary_load(source, run, arena, &summary, err) < 0)
        return -1;
    enum exit_status status = summary_exit_status(&summary);
    if (status == EXIT_PASSED || (status == EXIT_INCOMPLETE && summary.state == RUN_CANCELLED))
        return 0;
    tell_verdict(&summary, text, arena);
    tell_groups(&summary, URGENCY_NEW_FAILURE, text, arena);
    if (summary.baseline)
        tell_setbacks(summary.baseline, text, arena);
    tell_groups(&summary, URGENCY_ERROR, text, arena);
    for (size_t i = 0; i < MIN(summary.matrix.n_labels, ITEMS_TOLD); i++)
        tell(text, "label %s=%s", summary.matrix.labels[i].name, summary.matrix.labels[i].value);
    tell(text, "gpufarm show %" PRId64, run);
    return 0;
}

#define NEWSWORTHY_RUNS_SQL "FROM run WHERE kind = 'submitted' AND coalesce(session, '') = ''"

static int tell_runs(struct source *source, int64_t moment_ms, GString *text, struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY(source, "SELECT id " NEWSWORTHY_RUNS_SQL " AND finished_ms = ?1",
                               INT_CELL(moment_ms));
    while (query_next(rows))
        if (tell_run(source, query_int(rows, "id"), text, err) < 0)
            return -1;
    return query_check(rows, err);
}

static int tell_bisections(struct source *source, int64_t moment_ms, GString *text,
                           struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct bisection_notes notes;
    if (bisection_notes_load(source, NOTES_OF_MOMENT, moment_ms, arena, &notes, err) < 0)
        return -1;
    for (size_t i = 0; i < notes.n_items; i++) {
        tell(text, "BISECTED: %s", notes.items[i].headline);
        tell(text, "%s on %s", notes.items[i].case_key, notes.items[i].device);
        tell(text, "gpufarm bisect b%" PRId64, notes.items[i].id);
    }
    return 0;
}

int news_of_history(struct source *source, int64_t *moment_ms, GString *text, struct error *err)
{
    SCOPED(query_close)
    struct query *row =
        QUERY(source,
              "SELECT min(finished_ms) AS next FROM (SELECT finished_ms FROM bisection"
              "  UNION ALL SELECT finished_ms " NEWSWORTHY_RUNS_SQL ") "
              "WHERE finished_ms > ?1 AND finished_ms < ?2",
              INT_CELL(*moment_ms), INT_CELL(clock_wall_ms() - SETTLE_MS));
    int64_t next_ms = query_next(row) ? query_int(row, "next") : 0;
    if (!next_ms)
        return query_check(row, err);
    if (tell_runs(source, next_ms, text, err) < 0 ||
        tell_bisections(source, next_ms, text, err) < 0)
        return -1;
    *moment_ms = next_ms;
    return 0;
}

void news_of_fleet(const struct status_reply *status, GHashTable *told, GString *text)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    const char *quarantined = availability_names[AVAILABILITY_QUARANTINED];
    for (size_t i = 0; i < status->n_agents; i++) {
        const struct agent_state *agent = &status->agents[i];
        for (size_t d = 0; agent->online && d < agent->host.n_devices; d++) {
            const struct device *device = &agent->host.devices[d];
            if (strcmp(device_standing(agent, device).name, quarantined) != 0)
                g_hash_table_remove(told, device->uuid);
            else if (g_hash_table_add(told, g_strdup(device->uuid)))
                tell(text, "QUARANTINED: %s (%s)", standing_sentence(agent, device, arena),
                     device->uuid);
        }
    }
}
