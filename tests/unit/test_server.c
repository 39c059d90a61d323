/* What the coordinator stores, and that it loses none of it. */
#include "tests/support/check.h"

#include <math.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "coordinator/store/backup.h"
#include "coordinator/store/transfer.h"
#include "schema/base/blob.h"
#include "schema/base/clock.h"
#include "tests/support/served.h"

#define CARD 1
#define POLL_US 10000

struct node {
    struct served *farm;
    struct host host;
    struct link *link;
};

static void say_hello(const struct node *node)
{
    served_call(node->farm, node->link, MSG_HELLO,
                &(struct hello_request){.session = "s", .host = node->host});
}

static struct node add_node(struct served *farm)
{
    static const struct toy_card t4 = {"T4", "sm_75", "580.65.06"};
    struct node node = {.farm = farm, .host = toy_host(farm->arena, "node", &t4, 1, "12.4.10")};
    node.link = served_enrol(farm, ROLE_AGENT, "node", &node.host);
    say_hello(&node);
    return node;
}

/* Pulls a lease, and prepares its report. */
static struct results_request pull(const struct node *node, enum status status)
{
    struct pull_request request = {"s", node->host.devices[CARD].uuid};
    const struct lease *lease = served_call(node->farm, node->link, MSG_PULL, &request);
    return toy_report(node->farm->arena, lease, &node->host, status);
}

static const struct run_progress *watch(struct served *farm, int64_t run)
{
    return served_call(farm, farm->owner, MSG_WATCH, &(struct watch_request){.run = run});
}

static void finish(const struct node *node, int64_t run)
{
    while (watch(node->farm, run)->state < RUN_FINISHED) {
        struct results_request report = pull(node, STATUS_PASS);
        struct output output = {.name = "c", .rmse = 0.5};
        for (size_t i = 0; i < report.n_results; i++) {
            report.results[i].outputs = &output;
            report.results[i].n_outputs = 1;
            report.results[i].method = "complete";
        }
        served_call(node->farm, node->link, MSG_RESULTS, &report);
    }
}

#define assert_value(farm, sql, expected) assert_string_equal(served_value(farm, sql), expected)

static void the_views_show_what_was_reported(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    served_submit(farm, farm->owner, "work n=1,7 --label branch=main");
    struct results_request report = pull(&node, STATUS_PASS);
    report.results[0].detail = "not JSON";
    struct result *failure = &report.results[1];
    *failure = result_unmeasured(failure->job, STATUS_FAIL, "c is NaN");
    failure->outputs =
        &(struct output){.name = "c", .rmse = NAN, .nonfinite = 3, .score = INFINITY};
    failure->n_outputs = 1;
    failure->has_digest = true;
    failure->digest = -2;
    served_call(farm, node.link, MSG_RESULTS, &report);
    served_call(farm, node.link, MSG_RESULTS, &report);

    assert_value(farm, "SELECT printf('%s %d %d', state, jobs, done) FROM runs", "finished 2 2");
    assert_value(farm, "SELECT json_extract(labels, '$.branch') FROM runs", "main");
    assert_value(farm, "SELECT printf('%d %d %s', passed, failed, versions) FROM targets",
                 "1 1 cublas 12.4.10");
    assert_value(farm,
                 "SELECT group_concat(json_extract(params, '$.n') || '/' || json_extract(params, "
                 "'$.flops')) FROM results",
                 "1/0,7/0");
    assert_value(
        farm,
        "SELECT printf('%s|%s|%s|%s|%s|%s|%s', op, case_key, host, device, cublas, digest, score) "
        "FROM results WHERE status = 'fail'",
        "work|work n=7|node|T4|12.4.10|fffffffffffffffe|Inf");
    assert_value(farm, "SELECT coalesce(score, digest, reason, detail) FROM results WHERE id = 1",
                 "NULL");
    assert_value(farm, "SELECT printf('%d %s %d', result, quote(rmse), nonfinite) FROM outputs",
                 "2 NULL 3");
    assert_value(farm, "SELECT count(*) FROM libraries WHERE name = 'cublas'", "2");
    assert_value(
        farm, "SELECT abs(strftime('%s', finished_at) - strftime('%s')) < 600 FROM results", "1");
}

static void a_repeated_submission_makes_one_run(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct submit_request request = {
        .uuid = "u", .matrix = toy_matrix(farm->arena, "work n=1..5"), .dry_run = true};
    const struct submit_reply *reply = served_call(farm, farm->owner, MSG_SUBMIT, &request);
    assert_int_equal(reply->run, 0);
    request.dry_run = false;
    for (int i = 0; i < 2; i++) {
        reply = served_call(farm, farm->owner, MSG_SUBMIT, &request);
        assert_int_equal(reply->run, 1);
        assert_int_equal(reply->targets[0].jobs, 5);
        assert_contains(reply->targets[0].blocked, "the farm has no host");
        served_restart(farm);
    }
    assert_value(farm, "SELECT count(*) FROM runs", "1");
}

static void a_restart_keeps_runs_and_leases(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    int64_t run = served_submit(farm, farm->owner, "work n=1..3000");
    struct results_request done = pull(&node, STATUS_FAIL), under_way = pull(&node, STATUS_CRASH);
    served_call(farm, node.link, MSG_RESULTS, &done);
    served_restart(farm);

    const struct run_progress *progress = watch(farm, run);
    assert_int_equal(progress->failed, done.n_results);
    assert_int_equal(progress->leased, under_way.n_results);
    const struct heartbeat_reply *beat =
        served_call(farm, node.link, MSG_HEARTBEAT, &(struct heartbeat_request){.session = "s"});
    assert_false(beat->session_known);
    say_hello(&node);
    struct results_request next = pull(&node, STATUS_PASS);
    assert_true(next.lease > under_way.lease);
    assert_int_equal(next.results[0].job, done.n_results + under_way.n_results);
    served_call(farm, node.link, MSG_RESULTS, &done);
    served_call(farm, node.link, MSG_RESULTS, &under_way);
    served_call(farm, node.link, MSG_RESULTS, &next);
    finish(&node, run);
    assert_value(farm, "SELECT count(*) || ' ' || count(DISTINCT case_key) FROM results",
                 "3000 3000");
    assert_int_equal(watch(farm, run)->failed, done.n_results + under_way.n_results);
}

static void a_restart_keeps_the_count_of_a_jobs_lost_hosts(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    int64_t run = served_submit(farm, farm->owner, "work");
    for (int deaths = 0; deaths < 5; deaths++) {
        pull(&node, STATUS_PASS);
        served_call(farm, node.link, MSG_HELLO,
                    &(struct hello_request){.session = "reborn", .host = node.host});
        served_restart(farm);
        say_hello(&node);
    }
    assert_int_equal(watch(farm, run)->state, RUN_FINISHED);
    assert_contains(served_value(farm, "SELECT reason FROM results"), "taking hosts down");
}

static size_t count_suspended(struct served *farm)
{
    const struct status_reply *status = served_call(farm, farm->owner, MSG_STATUS, NULL);
    return status->agents[0].n_devices;
}

static void a_restart_keeps_a_suspension_until_a_result_ends_it(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    served_submit(farm, farm->owner, "work n=1..1000");
    struct results_request report = pull(&node, STATUS_ERROR);
    served_call(farm, node.link, MSG_RESULTS, &report);
    served_restart(farm);
    say_hello(&node);
    assert_int_equal(count_suspended(farm), 1);

    report = pull(&node, STATUS_PASS);
    served_call(farm, node.link, MSG_RESULTS, &report);
    served_restart(farm);
    say_hello(&node);
    assert_int_equal(count_suspended(farm), 0);
}

static void results_of_a_cancelled_run_are_refused_for_good(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    struct run_request run = {served_submit(farm, farm->owner, "work")};
    struct results_request report = pull(&node, STATUS_PASS);
    served_call(farm, farm->owner, MSG_CANCEL, &run);
    struct error err;
    assert_fails_with(
        link_call(node.link, MSG_RESULTS, &report, PATIENCE_MS, farm->arena, NULL, &err), err,
        "ended as cancelled");
    assert_int_equal(err.kind, ERR_REFUSED);
    assert_value(farm, "SELECT count(*) FROM results", "0");
}

static const char *problem_of(struct served *farm)
{
    return ((const struct status_reply *)served_call(farm, farm->owner, MSG_STATUS, NULL))->problem;
}

static void a_full_disk_acknowledges_nothing_and_recovers(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    int64_t run = served_submit(farm, farm->owner, "work n=1..10");
    struct results_request report = pull(&node, STATUS_PASS);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    struct error err = {0};
    int rc = link_call(node.link, MSG_RESULTS, &report, PATIENCE_MS, farm->arena, NULL, &err);
    const char *problem = problem_of(farm);
    const struct run_progress *progress = watch(farm, run);
    setrlimit(RLIMIT_FSIZE, &usual); /* before any assertion, whose message may go to a file */
    assert_fails_with(rc, err, "cannot store anything");
    assert_int_equal(err.kind, ERR_UNREACHABLE);
    assert_contains(problem, "history.db");
    assert_int_equal(progress->state, RUN_RUNNING);
    assert_int_equal(progress->done, 0);

    for (int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS; *problem_of(farm);
         g_usleep(POLL_US))
        assert_true(clock_steady_ms() < deadline_ms);
    served_call(farm, node.link, MSG_RESULTS, &report);
    assert_int_equal(watch(farm, run)->state, RUN_FINISHED);
    assert_value(farm, "SELECT count(*) FROM results", "10");
}

/* From another connection, so that the coordinator learns of it only at its next commit. */
static void stretch_wal(const char *history)
{
    sqlite3 *db = NULL;
    sqlite3_open(history, &db);
    assert_int_equal(sqlite3_exec(db,
                                  "PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF; "
                                  "INSERT INTO setting VALUES ('ballast', zeroblob(14e7))",
                                  NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(db);
}

static void queries_wait_while_a_long_log_is_cut_back(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    g_autofree char *history = home_path(farm->home, HISTORY_FILE);
    stretch_wal(history);
    const struct query_request slow = {
        .sql = "WITH RECURSIVE n(i) AS (SELECT count(*) FROM runs UNION ALL "
               "SELECT i + 1 FROM n WHERE i < 3e6) SELECT max(i) FROM n"};
    struct link *reader = served_link(farm, NULL);
    struct error err;
    assert_succeeds(link_send(reader, &(struct message){MSG_QUERY, 1, &slow}, &err), err);
    served_call(farm, reader, MSG_PING, NULL);
    served_invite(farm, (struct invite_request){.role = ROLE_USER, .name = "ann"});

    assert_value(farm, "SELECT count(*) FROM runs", "0");
    struct stat wal;
    assert_int_equal(stat(arena_printf(farm->arena, "%s-wal", history), &wal), 0);
    assert_int_equal(wal.st_size, 0);
}

static struct chore_reply do_chore(struct served *farm, enum message_kind kind, const void *request)
{
    struct chore_reply total = {0};
    while (!total.done)
        chore_add_step(&total, served_call(farm, farm->owner, kind, request));
    return total;
}

static void pruning_spares_newer_and_live_runs(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *farm = served_new();
    struct node node = add_node(farm);
    finish(&node, served_submit(farm, farm->owner, "work n=1..5000"));
    finish(&node, served_submit(farm, farm->owner, "work n=2..1025"));
    finish(&node, served_submit(farm, farm->owner, "work n=4"));
    struct prune_request request = {clock_wall_ms()};
    while (clock_wall_ms() <= request.before_ms)
        g_usleep(POLL_US);
    finish(&node, served_submit(farm, farm->owner, "work n=1..3"));
    served_submit(farm, farm->owner, "work --device P100");

    struct chore_reply total = do_chore(farm, MSG_PRUNE, &request);
    assert_int_equal(total.runs, 3);
    assert_int_equal(total.results, 5000 + 1024 + 1);
    assert_value(farm, "SELECT group_concat(case_key) FROM results", "work,work n=2,work n=3");
    assert_value(farm, "SELECT (SELECT count(*) FROM outputs) + count(*) FROM test_case", "6");
    do_chore(farm, MSG_PRUNE, &(struct prune_request){INT64_MAX});
    assert_value(farm, "SELECT group_concat(id) FROM runs", "5");
}

static void an_export_is_imported_once(G_GNUC_UNUSED void **state)
{
    SCOPED(served_free) struct served *island = served_new();
    SCOPED(served_free) struct served *farm = served_new();
    struct node far = add_node(island), near = add_node(farm);
    finish(&near, served_submit(farm, farm->owner, "work n=2990..3005"));
    char sha256[SHA256_TEXT_SIZE];
    struct error err;
    assert_succeeds(blob_put(island->home, (struct bytes){"data", 4}, sha256, &err), err);
    finish(&far, served_submit(island, island->owner,
                               arena_printf(farm->arena, "work n=1..3000 --label a=@%s", sha256)));
    served_submit(island, island->owner, "work --device P100");

    struct import_request request = {arena_printf(farm->arena, "%s/export.db", farm->folder)};
    struct chore_reply total;
    assert_succeeds(export_home(island->home, NULL, request.path, &total, &err), err);
    assert_int_equal(total.runs, 1);
    assert_fails_with(export_home(island->home, NULL, request.path, &total, &err), err, "exists");
    assert_succeeds(import_blobs(farm->home, request.path, &err), err);
    assert_true(blob_exists(farm->home, sha256));

    const struct chore_reply *step = served_call(farm, farm->owner, MSG_IMPORT, &request);
    assert_value(farm, "SELECT state FROM runs WHERE id = 2", "importing");
    served_restart(farm);
    assert_int_equal(step->results + do_chore(farm, MSG_IMPORT, &request).results, 3000);
    assert_int_equal(do_chore(farm, MSG_IMPORT, &request).results, 0);
    const char *summary =
        "SELECT printf('%d %d %d %s %s %s', count(*), sum(json_extract(params, '$.n')), sum(rmse), "
        "max(method), "
        "max(version), max(r.finished_at)) FROM results AS r JOIN outputs AS o ON o.result = r.id "
        "JOIN libraries AS l ON l.result = r.id JOIN targets AS t ON t.id = r.target "
        "WHERE t.jobs = 3000";
    assert_contains(served_value(farm, summary), "3000 4501500 1500 complete 12.4.10");
    assert_value(farm, summary, served_value(island, summary));
    assert_value(farm, "SELECT state || ' ' || done FROM runs WHERE id = 2", "finished 3000");
    assert_value(farm, "SELECT count(DISTINCT case_id) FROM results", "3005");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_views_show_what_was_reported),
        cmocka_unit_test(a_repeated_submission_makes_one_run),
        cmocka_unit_test(a_restart_keeps_runs_and_leases),
        cmocka_unit_test(a_restart_keeps_the_count_of_a_jobs_lost_hosts),
        cmocka_unit_test(a_restart_keeps_a_suspension_until_a_result_ends_it),
        cmocka_unit_test(results_of_a_cancelled_run_are_refused_for_good),
        cmocka_unit_test(a_full_disk_acknowledges_nothing_and_recovers),
        cmocka_unit_test(queries_wait_while_a_long_log_is_cut_back),
        cmocka_unit_test(pruning_spares_newer_and_live_runs),
        cmocka_unit_test(an_export_is_imported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
