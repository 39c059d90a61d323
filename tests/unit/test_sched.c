/* Leases, results, errors, losses and turns, on a clock of the test's own. */
#include "tests/support/check.h"

#include "tests/support/rig.h"

#define CPU 0
#define MINUTE_MS 60000

static struct rig_agent *add_host(struct rig *rig, const char *name)
{
    return rig_add_agent(rig, toy_host(rig->arena, name, NULL, 0, ""), TENURE_ENROLLED);
}

static struct rig_run *submit_as(struct rig *rig, const char *user, const char *session,
                                 const char *line)
{
    struct matrix matrix = toy_matrix(rig->arena, line);
    struct error err;
    struct rig_run *run = rig_try_submit(rig, &matrix, user, session, &err);
    check_that(run, "%s\n", err.text);
    return run;
}

static void leases_are_sized_by_time(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    struct rig_run *run = rig_submit(rig, "work n=1..5000");
    const struct lease *first = rig_pull(rig, agent, CPU);
    assert_int_equal(first->n_jobs, 16);
    assert_string_equal(first->jobs[1].case_key, "work n=2");
    rig_report(rig, agent, first, STATUS_PASS);
    assert_int_equal(rig_pull(rig, agent, CPU)->n_jobs, 2048);
    sched_cancel(rig->sched, run->id);
    assert_int_equal(run->state, RUN_CANCELLED);

    rig_submit(rig, "work n=1..100 flops=1000000000000");
    assert_int_equal(rig_pull(rig, agent, CPU)->n_jobs, 1);
}

static void a_large_fleet_leases_no_more_than_can_be_stored(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agents[128];
    for (size_t i = 0; i < G_N_ELEMENTS(agents); i++)
        agents[i] = add_host(rig, arena_printf(rig->arena, "host%zu", i));
    rig_submit(rig, "work n=1..1000000");
    rig_report(rig, agents[0], rig_pull(rig, agents[0], CPU), STATUS_PASS);
    for (size_t i = 0; i < 32; i++)
        assert_int_equal(rig_pull(rig, agents[i], CPU)->n_jobs, 2048);

    sched_set_behind(rig->sched, true);
    assert_null(rig_pull(rig, agents[32], CPU));
    rig_report(rig, agents[0], g_ptr_array_index(agents[0]->leases, 0), STATUS_PASS);
    assert_null(rig_pull(rig, agents[0], CPU));
    assert_int_equal(agents[32]->leases->len, 1);

    /* Those that hold long leases may hang, and must not keep the others idle. */
    sched_set_behind(rig->sched, false);
    assert_int_equal(rig_pull(rig, agents[0], CPU)->n_jobs, 512);
}

static void the_first_result_of_any_holder_stands(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *sleeper = add_host(rig, "a");
    struct rig_run *run = rig_submit(rig, "work n=1..20");
    const struct lease *old = rig_pull(rig, sleeper, CPU);
    sleeper->speaking = false;
    struct rig_agent *other = add_host(rig, "b");
    rig_pass(rig, SESSION_TIMEOUT_MS);
    const struct lease *again = rig_pull(rig, other, CPU);
    assert_int_equal(again->jobs[0].index, old->jobs[0].index);

    rig_report(rig, sleeper, old, STATUS_ERROR);
    assert_int_equal(g_hash_table_size(run->results), 0);
    rig_report(rig, sleeper, old, STATUS_FAIL);
    rig_report(rig, sleeper, old, STATUS_FAIL);
    rig_work(rig, other, CPU, STATUS_PASS);
    assert_int_equal(rig_count(run, STATUS_FAIL), old->n_jobs);
    assert_int_equal(rig_count(run, STATUS_PASS), 20 - old->n_jobs);
    assert_int_equal(run->state, RUN_FINISHED);
}

static void agents_report_only_on_their_own_leases(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    struct rig_run *run = rig_submit(rig, "work n=1..100");
    struct results_request report =
        toy_report(rig->arena, rig_pull(rig, agent, CPU), &agent->host, STATUS_PASS);
    struct error err;
    assert_fails_with(sched_report(rig->sched, &report, "b", 0, &err), err, "never this agent's");
    report.results[1].job = 99;
    assert_fails_with(sched_report(rig->sched, &report, "a", 0, &err), err, "job 99 is not in");
    report.lease++;
    assert_fails_with(sched_report(rig->sched, &report, "a", 0, &err), err, "there is no lease");
    assert_int_equal(g_hash_table_size(run->results), 0);

    struct hello_request hello = {.session = agent->session, .host = agent->host};
    assert_fails_with(sched_hello(rig->sched, &hello, "b", TENURE_PASSING, 0, &err), err,
                      "of its own");
    hello.session = "another";
    assert_fails_with(sched_hello(rig->sched, &hello, "b", TENURE_PASSING, 0, &err), err,
                      "another credential");
}

static void a_lease_that_never_arrived_goes_back(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    rig_submit(rig, "work n=1..3");
    assert_non_null(rig_pull(rig, agent, CPU));
    g_ptr_array_set_size(agent->leases, 0);
    rig_pass(rig, HEARTBEAT_MS);
    assert_int_equal(rig_work(rig, agent, CPU, STATUS_PASS), 0);
    rig_pass(rig, 3 * HEARTBEAT_MS);
    assert_int_equal(rig_work(rig, agent, CPU, STATUS_PASS), 3);
}

static void the_only_candidates_errors_stand(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    struct rig_run *run = rig_submit(rig, "work n=1..500");
    assert_int_equal(rig_work(rig, agent, CPU, STATUS_ERROR), 500);
    assert_int_equal(rig_count(run, STATUS_ERROR), 500);
}

static void a_broken_host_cannot_drain_the_queue(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *broken = add_host(rig, "broken"), *healthy = add_host(rig, "healthy");
    rig_leave(rig, healthy);
    struct rig_run *run = rig_submit(rig, "work n=1..500");
    assert_int_equal(rig_work(rig, broken, CPU, STATUS_ERROR), 16);
    rig_pass(rig, MINUTE_MS);
    assert_int_equal(rig_work(rig, broken, CPU, STATUS_ERROR), 1);
    assert_contains(run->blocked, "broken: suspended for its errors (it went wrong)");
    struct status_reply status;
    sched_status(rig->sched, 0, rig->arena, &status);
    assert_int_equal(status.agents[0].devices[0].availability, AVAILABILITY_SUSPENDED);

    rig_restart_agent(rig, healthy);
    assert_int_equal(rig_work(rig, healthy, CPU, STATUS_PASS), 500);
    assert_int_equal(rig_count(run, STATUS_PASS), 500);
}

static void errors_that_hosts_share_stand_and_suspend_nobody(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *a = add_host(rig, "a"), *b = add_host(rig, "b");
    rig_leave(rig, add_host(rig, "absent"));
    struct rig_run *run = rig_submit(rig, "work n=1..500");
    int64_t tries = 0;
    for (int turn = 0; turn < 100; turn++)
        tries += rig_work(rig, turn % 2 ? a : b, CPU, STATUS_ERROR);
    assert_int_equal(rig_count(run, STATUS_ERROR), 500);
    assert_int_equal(tries, 2 * 500);
}

static void a_job_that_takes_hosts_down_is_charged_alone(G_GNUC_UNUSED void **state)
{
    const int64_t killer = 7;
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    struct rig_run *run = rig_submit(rig, "work n=1..100");
    int deaths = 0;
    while (agent->leases->len > 0 || rig_pull(rig, agent, CPU)) {
        rig_pull(rig, agent, CPU); /* an agent fetches ahead */
        const struct lease *lease = g_ptr_array_index(agent->leases, 0);
        if (killer >= lease->jobs[0].index && killer <= lease->jobs[lease->n_jobs - 1].index) {
            deaths++;
            rig_restart_agent(rig, agent);
        } else {
            rig_report(rig, agent, lease, STATUS_PASS);
        }
    }
    rig_pass(rig, 1);
    assert_int_equal(deaths, 5);
    assert_int_equal(rig_count(run, STATUS_PASS), 99);
    const struct rig_result *result = g_hash_table_lookup(run->results, GSIZE_TO_POINTER(killer));
    assert_contains(result->reason, "taking hosts down");
    assert_int_equal(run->state, RUN_FINISHED);
}

static void a_job_that_breaks_cards_does_not_quarantine_the_fleet(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agents[8];
    for (size_t i = 0; i < G_N_ELEMENTS(agents); i++)
        agents[i] = add_host(rig, arena_printf(rig->arena, "node%zu", i));
    struct rig_run *run = rig_submit(rig, "work");
    size_t broken = 0;
    while (broken < G_N_ELEMENTS(agents) && rig_pull(rig, agents[broken], CPU)) {
        struct rig_agent *agent = agents[broken++];
        agent->states = ARENA_NEW(rig->arena, struct device_state, 1);
        *agent->states =
            (struct device_state){agent->host.devices[CPU].uuid, AVAILABILITY_QUARANTINED, "Xid"};
        agent->n_states = 1;
        g_ptr_array_set_size(agent->leases, 0);
        rig_pass(rig, 4 * HEARTBEAT_MS);
    }
    assert_int_equal(broken, 5);
    assert_int_equal(rig_count(run, STATUS_ERROR), 1);
}

static void a_host_that_keeps_dying_charges_no_job(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *dying = add_host(rig, "dying"), *healthy = add_host(rig, "healthy");
    struct rig_run *run = rig_submit(rig, "work n=1..100");
    for (int deaths = 0; deaths < 100; deaths++) {
        rig_pull(rig, dying, CPU);
        rig_restart_agent(rig, dying);
    }
    rig_work(rig, healthy, CPU, STATUS_PASS);
    assert_int_equal(rig_count(run, STATUS_PASS), 100);
}

static void a_busy_device_does_not_starve_a_job_that_must_run_alone(G_GNUC_UNUSED void **state)
{
    const size_t card = 1;
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct host host =
        toy_host(rig->arena, "a", &(struct toy_card){"T4", "sm_75", "580"}, 1, "13.0");
    struct rig_agent *agent = rig_add_agent(rig, host, TENURE_ENROLLED);
    rig_submit(rig, "work");
    for (int deaths = 0; deaths < 2; deaths++) {
        assert_non_null(rig_pull(rig, agent, card));
        rig_restart_agent(rig, agent);
    }
    rig_submit(rig, "work n=1..1000000 --device cpu");
    const struct lease *sweep = rig_pull(rig, agent, CPU);
    assert_null(rig_pull(rig, agent, card));
    assert_null(rig_pull(rig, agent, CPU));
    rig_report(rig, agent, sweep, STATUS_PASS);
    rig_pass(rig, 1);
    assert_int_equal(agent->leases->len, 1);
    assert_string_equal(((struct lease *)g_ptr_array_index(agent->leases, 0))->device, "GPU-a-0");
}

static void turns_go_by_priority_then_submitter_then_run(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    submit_as(rig, "ann", "", "work n=1..1000000");
    submit_as(rig, "ann", "", "work n=1..1000000");
    submit_as(rig, "bob", "", "work n=1..1000000");
    submit_as(rig, "cy", "", "work n=1..1000000 --priority -1");
    submit_as(rig, "dee", "", "work n=1..2 --priority 1");
    char order[8] = "";
    for (size_t i = 0; i + 1 < sizeof order; i++) {
        const struct lease *lease = rig_pull(rig, agent, CPU);
        order[i] = lease->run[strlen("run-")];
        rig_report(rig, agent, lease, STATUS_PASS);
    }
    assert_string_equal(order, "5132313");
}

static void a_drained_host_waits_for_its_resume(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "node");
    struct error err;
    assert_fails_with(sched_drain(rig->sched, "nods", &err), err, "did you mean \"node\"");
    assert_succeeds(sched_drain(rig->sched, "node", &err), err);
    struct rig_run *run = rig_submit(rig, "work");
    rig_restart_agent(rig, agent);
    assert_null(rig_pull(rig, agent, CPU));
    rig_pass(rig, 1);
    assert_contains(run->blocked, "node: drained");
    assert_succeeds(sched_resume(rig->sched, "node", 1, &err), err);
    assert_int_equal(rig_work(rig, agent, CPU, STATUS_PASS), 1);
}

static void stuck_runs_end_and_delayed_runs_wait(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *agent = add_host(rig, "a");
    agent->states = &(struct device_state){"cpu-a", AVAILABILITY_BUSY, "process 12 is on it"};
    agent->n_states = 1;
    struct rig_run *delayed = rig_submit(rig, "work");
    struct rig_run *stuck = rig_submit(rig, "work --device T4");
    struct rig_run *patient = rig_submit(rig, "work --device T4 --deadline 2h");
    rig_pass(rig, BLOCKED_LIMIT_MS - 1);
    assert_int_equal(stuck->state, RUN_QUEUED);
    assert_int_equal(stuck->stuck_ms, BLOCKED_LIMIT_MS - MINUTE_MS);
    rig_pass(rig, 1);
    assert_int_equal(stuck->state, RUN_BLOCKED);
    assert_int_equal(patient->state, RUN_QUEUED);
    rig_pass(rig, BLOCKED_LIMIT_MS);
    assert_int_equal(patient->state, RUN_EXPIRED);
    assert_int_equal(delayed->state, RUN_QUEUED);
    assert_contains(delayed->blocked, "busy (process 12 is on it)");
}

static void every_run_of_a_long_queue_meets_its_deadline(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    add_host(rig, "a");
    struct rig_run *runs[600];
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        runs[i] = rig_submit(rig, i % 2 ? "work --deadline 2s" : "work");
    rig_pass(rig, 10000);
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        assert_int_equal(runs[i]->state, i % 2 ? RUN_EXPIRED : RUN_QUEUED);
}

static void a_private_run_has_only_its_own_agent(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct rig_agent *enrolled = add_host(rig, "a");
    struct rig_agent *own = rig_add_agent(rig, enrolled->host, TENURE_PRIVATE);
    struct rig_run *run = submit_as(rig, "ann", own->session, "work n=1..3 --device cpu,T4");
    assert_null(rig_pull(rig, enrolled, CPU));
    rig_submit(rig, "work n=1..50");
    assert_int_equal(rig_work(rig, own, CPU, STATUS_PASS), 3);
    rig_pass(rig, 1);
    assert_int_equal(run->state, RUN_BLOCKED);
    assert_contains(run->blocked, "this host has cpu");

    run = submit_as(rig, "ann", own->session, "work");
    rig_leave(rig, own);
    assert_int_equal(run->state, RUN_CANCELLED);
}

static void cluster_jobs_on_one_node_do_not_evict_each_other(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    struct host node = toy_host(rig->arena, "node", NULL, 0, "");
    struct rig_agent *first = rig_add_agent(rig, node, TENURE_PASSING);
    struct rig_agent *second = rig_add_agent(rig, node, TENURE_PASSING);
    rig_submit(rig, "work n=1..100");
    assert_int_not_equal(rig_pull(rig, first, CPU)->jobs[0].index,
                         rig_pull(rig, second, CPU)->jobs[0].index);
    sched_expel(rig->sched, "node");
    struct status_reply status;
    sched_status(rig->sched, 0, rig->arena, &status);
    assert_int_equal(status.n_agents, 0);
    assert_int_equal(status.runs[0].leased, 0);
}

static void the_coordinators_own_stall_expires_nobody(G_GNUC_UNUSED void **state)
{
    SCOPED(rig_free) struct rig *rig = rig_new();
    add_host(rig, "a");
    sched_tick(rig->sched, 10 * SESSION_TIMEOUT_MS);
    assert_int_equal(sched_census(rig->sched).serving_agents, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leases_are_sized_by_time),
        cmocka_unit_test(a_large_fleet_leases_no_more_than_can_be_stored),
        cmocka_unit_test(the_first_result_of_any_holder_stands),
        cmocka_unit_test(agents_report_only_on_their_own_leases),
        cmocka_unit_test(a_lease_that_never_arrived_goes_back),
        cmocka_unit_test(the_only_candidates_errors_stand),
        cmocka_unit_test(a_broken_host_cannot_drain_the_queue),
        cmocka_unit_test(errors_that_hosts_share_stand_and_suspend_nobody),
        cmocka_unit_test(a_job_that_takes_hosts_down_is_charged_alone),
        cmocka_unit_test(a_job_that_breaks_cards_does_not_quarantine_the_fleet),
        cmocka_unit_test(a_host_that_keeps_dying_charges_no_job),
        cmocka_unit_test(a_busy_device_does_not_starve_a_job_that_must_run_alone),
        cmocka_unit_test(turns_go_by_priority_then_submitter_then_run),
        cmocka_unit_test(a_drained_host_waits_for_its_resume),
        cmocka_unit_test(stuck_runs_end_and_delayed_runs_wait),
        cmocka_unit_test(every_run_of_a_long_queue_meets_its_deadline),
        cmocka_unit_test(a_private_run_has_only_its_own_agent),
        cmocka_unit_test(cluster_jobs_on_one_node_do_not_evict_each_other),
        cmocka_unit_test(the_coordinators_own_stall_expires_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
