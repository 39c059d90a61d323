#include "coordinator/web/metrics.h"

#include <inttypes.h>

#include "coordinator/report/standing.h"
#include "coordinator/report/verdict.h"
#include "coordinator/web/observer.h"
#include "schema/base/text.h"

#define NAMES_SHOWN 50 /* of the newest runs; each name is a series */

/* All are gauges, because pruning lowers even the counts of results. */
static void declare(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP gpufarm_%s %s\n# TYPE gpufarm_%s gauge\n", name, help,
                           name);
}

static void add_sample(GString *out, const char *name, const struct pair *labels, size_t n_labels,
                       int64_t value)
{
    g_string_append_printf(out, "gpufarm_%s", name);
    for (size_t i = 0; i < n_labels; i++) {
        g_autofree char *printable = text_printable(labels[i].value);
        g_autoptr(GString) text = g_string_new(printable);
        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_append_printf(out, "%c%s=\"%s\"", i == 0 ? '{' : ',', labels[i].name, text->str);
    }
    g_string_append_printf(out, "%s %" PRId64 "\n", n_labels > 0 ? "}" : "", value);
}

static void add_single(GString *out, const char *name, const char *help, int64_t value)
{
    declare(out, name, help);
    add_sample(out, name, NULL, 0, value);
}

static void write_queue(GString *out, const struct status_reply *status)
{
    int64_t waiting = 0, leased = 0, blocked = 0;
    for (size_t i = 0; i < status->n_runs; i++) {
        const struct run_progress *run = &status->runs[i];
        waiting += MAX(run->jobs - run->done - run->leased, 0);
        leased += run->leased;
        blocked += run->n_blocked > 0;
    }
    add_single(out, "writable", "0 while the history cannot be written.",
               text_empty(status->problem));
    add_single(out, "runs_live", "Runs that have not ended.", (int64_t)status->n_runs);
    add_single(out, "runs_blocked", "Live runs with jobs that no device can start.", blocked);
    add_single(out, "jobs_waiting", "Jobs in the queue.", waiting);
    add_single(out, "jobs_leased", "Jobs that agents hold.", leased);
}

static void write_fleet(GString *out, const struct status_reply *status)
{
    declare(out, "agent_online", "Whether an enrolled host's agent is online.");
    for (size_t i = 0; i < status->n_agents; i++)
        add_sample(out, "agent_online", &(struct pair){"host", status->agents[i].host.name}, 1,
                   status->agents[i].online);
    declare(out, "device_state", "1 for the state that a device is in.");
    for (size_t i = 0; i < status->n_agents; i++) {
        const struct agent_state *agent = &status->agents[i];
        for (size_t d = 0; d < agent->host.n_devices; d++) {
            const struct device *device = &agent->host.devices[d];
            const struct pair labels[] = {{"host", agent->host.name},
                                          {"device", device->model},
                                          {"uuid", device->uuid},
                                          {"state", device_standing(agent, device).name}};
            add_sample(out, "device_state", labels, G_N_ELEMENTS(labels), 1);
        }
    }
}

#define STATUS_SUMS_SQL \
    "sum(passed) AS pass, sum(failed) AS fail, sum(crashed) AS crash, sum(timed_out) AS timeout," \
    "  sum(unsupported) AS unsupported, sum(errors) AS error "

/* A sample for each status, from a row with STATUS_SUMS_SQL and the column `label`. */
static void add_statuses(GString *out, const char *name, const char *label, struct query *row)
{
    for (enum status status = 0; status < STATUSES; status++) {
        const struct pair labels[] = {{label, query_text(row, label)},
                                      {"status", status_names[status]}};
        add_sample(out, name, labels, G_N_ELEMENTS(labels), query_int(row, status_names[status]));
    }
}

static int write_results(GString *out, struct source *source, struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY(source,
                               "SELECT label AS device, " STATUS_SUMS_SQL
                               "FROM runs JOIN targets ON run = runs.id WHERE kind = ?1 GROUP BY 1",
                               TEXT_CELL("submitted"));
    declare(out, "results", "The submitted runs' results in the history.");
    while (query_next(rows))
        add_statuses(out, "results", "device", rows);
    return query_check(rows, err);
}

/* The samples of one metric must stand together, so each has its own text. */
enum {
    LAST_RESULTS,
    LAST_FAILURES,
    LAST_REGRESSIONS,
    LAST_EXIT_STATUS,
    LAST_FINISHED,
    LAST_METRICS
};

static const struct pair last_metrics[LAST_METRICS] = {
    [LAST_RESULTS] = {"last_run_results", "The results of the newest ended run of a name."},
    [LAST_FAILURES] = {"last_run_failures",
                       "Its failures: new, known, or old since its baseline has them."},
    [LAST_REGRESSIONS] = {"last_run_regressions",
                          "Its new failures, lost support, drift and slower times."},
    [LAST_EXIT_STATUS] = {"last_run_exit_status",
                          "0 if it passed, 1 if it failed, 3 if it is incomplete."},
    [LAST_FINISHED] = {"last_run_finished_seconds", "When it ended."},
};

static void add_last_run(GString *const *texts, struct query *row, const struct verdict *verdict)
{
    const struct pair name = {"name", query_text(row, "name")};
    add_statuses(texts[LAST_RESULTS], last_metrics[LAST_RESULTS].name, "name", row);
    const char *const ages[] = {"new", "known", "old"};
    const int64_t failures[] = {verdict->new_failures, verdict->known_failures,
                                verdict->old_failures};
    for (size_t i = 0; i < G_N_ELEMENTS(ages); i++) {
        const struct pair labels[] = {name, {"kind", ages[i]}};
        add_sample(texts[LAST_FAILURES], last_metrics[LAST_FAILURES].name, labels,
                   G_N_ELEMENTS(labels), failures[i]);
    }
    const int64_t values[LAST_METRICS] = {[LAST_REGRESSIONS] = verdict->regressions,
                                          [LAST_EXIT_STATUS] = verdict->status,
                                          [LAST_FINISHED] = query_int(row, "finished_s")};
    for (int metric = LAST_REGRESSIONS; metric < LAST_METRICS; metric++)
        add_sample(texts[metric], last_metrics[metric].name, &name, 1, values[metric]);
}

/* A run that expired or was blocked counts, or its name would go on showing an older pass. */
static int write_last_runs(GString *out, struct source *source, struct error *err)
{
    SCOPED(query_close)
    struct query *rows = QUERY(
        source,
        "SELECT r.*, CAST(strftime('%s', finished_at) AS INTEGER) AS finished_s, " STATUS_SUMS_SQL
        "FROM (SELECT " VERDICT_COLUMNS_SQL ", name, finished_at FROM runs WHERE id IN ("
        "  SELECT max(id) FROM runs WHERE kind = 'submitted'"
        "  AND state IN ('finished', 'expired', 'blocked') GROUP BY name ORDER BY 1 DESC LIMIT ?1)"
        ") AS r JOIN targets ON run = r.id GROUP BY r.id",
        INT_CELL(NAMES_SHOWN));
    GString *texts[LAST_METRICS];
    for (int metric = 0; metric < LAST_METRICS; metric++) {
        texts[metric] = g_string_new(NULL);
        declare(texts[metric], last_metrics[metric].name, last_metrics[metric].value);
    }
    int rc = 0;
    while (rc == 0 && query_next(rows)) {
        struct verdict verdict;
        rc = verdict_of_row(source, rows, &verdict, err);
        add_last_run(texts, rows, &verdict);
    }
    for (int metric = 0; metric < LAST_METRICS; metric++) {
        g_string_append(out, texts[metric]->str);
        g_string_free(texts[metric], TRUE);
    }
    return rc < 0 ? -1 : query_check(rows, err);
}

int metrics_write(GString *out, const struct home *home, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(observer_close) struct observer *observer = observer_open(home, err);
    const struct status_reply *status = observer ? observer_status(observer, arena, err) : NULL;
    if (!status)
        return -1;
    write_queue(out, status);
    write_fleet(out, status);
    if (write_results(out, observer->source, err) < 0)
        return -1;
    return write_last_runs(out, observer->source, err);
}
