"""What the coordinator stores about an ended run, and the lists and comparisons that rest on it."""

import os
import pty
import re
import subprocess

from support.histories import History, Place
from support.paths import GPUFARM
from support.waiting import wait_for
from support.web import Dashboard

T4 = Place()


def night(*statuses, place=T4):
    return [(f"gemm n={n}", place, status) for n, status in enumerate(statuses)]


def judge(farm):
    """A coordinator looks for runs without a verdict when it starts."""
    farm.server.stop()
    farm.serve("--http", "0")
    wait_until_judged(farm)
    return Dashboard(farm)


def wait_until_judged(home):
    unjudged = "SELECT count(*) FROM runs WHERE verdict IS NULL"
    wait_for(lambda: home.value(unjudged) == 0, "every run's verdict")


def add_nights(farm):
    """In the second, one failure is old, one known and one new, and one case has lost support."""
    history = History(farm)
    history.add_run(night("fail", "pass", "pass", "pass", "pass"))
    history.add_run(night("fail", "fail", "fail", "unsupported", "pass"))
    with history.db as db:
        db.execute("""UPDATE run SET matrix = '{"baseline": "name=made-up"}' WHERE id = 2""")
        db.execute("UPDATE result SET known = 1, known_entry = 1 WHERE run = 2 AND job = 1")


def assert_lists_tell_failures_apart(farm, dashboard):
    listed = farm.rows("status --all")[1]
    assert [listed[key] for key in ("verdict", "failed", "known", "old")] == ["failed", 1, 1, 1]
    row = re.search(r'href="\./run-2".*', dashboard.page("/runs"))[0]
    assert re.findall(r'number (bad|known)">(\d+)', row) == [("bad", "1"), *[("known", "1")] * 2]
    assert {
        'gpufarm_last_run_exit_status{name="made-up"} 1',
        'gpufarm_last_run_regressions{name="made-up"} 2',
        'gpufarm_last_run_failures{name="made-up",kind="new"} 1',
        'gpufarm_last_run_failures{name="made-up",kind="old"} 1',
    } <= set(dashboard.page("/metrics").splitlines())
    (group,) = farm.rows("blame 2")
    assert (group["failures"], group["new_failures"]) == (3, 1)


def test_known_and_old_failures_are_apart_from_new_ones_everywhere(lab):
    farm = lab.farm("--http", "0")
    add_nights(farm)
    assert farm.value("SELECT verdict FROM runs WHERE id = 2") is None
    assert_lists_tell_failures_apart(farm, Dashboard(farm))

    dashboard = judge(farm)
    assert_lists_tell_failures_apart(farm, dashboard)
    old = farm.value("SELECT id FROM results WHERE old")
    assert old == farm.value("SELECT id FROM results WHERE run = 2 AND job = 0")
    assert "old fail" in dashboard.page(f"/result-{old}")
    assert "baseline too" in farm.gpufarm(f"explain r{old}").stdout
    assert 'title="1 failed, 2 known or old, 1 passed, 1 unsupported"' in dashboard.page("/")


def test_a_run_in_progress_has_its_old_failures_apart(lab):
    farm = lab.farm("--http", "0")
    failing = "gemm n=8 limit=1e-12 --label branch=main --device cpu"
    farm.add_agent("lab1")
    farm.gpufarm(f"submit {failing} seed=1 --wait", status=1)
    farm.gpufarm(f"submit {failing},T4 seed=1,2 --baseline label:branch=main")
    wait_for(lambda: farm.value("SELECT done FROM runs WHERE id = 2") == 2, "the CPU's results")
    assert 'title="1 failed, 1 known or old"' in Dashboard(farm).page("/")

    reader, writer = pty.openpty()
    waiter = subprocess.Popen([GPUFARM, "wait", "2"], env=farm.env, stdout=writer, stderr=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as terminal:
        shown = b""
        while b"waiting for a device" not in shown:
            shown += terminal.read(1)
        farm.gpufarm("cancel 2")
        assert waiter.wait() == 1
    assert b"2/4 jobs, 1 failed, 1 known or old" in shown


def test_a_verdict_outlasts_its_baseline(lab):
    farm = lab.farm()
    history = History(farm)
    history.add_run(night("fail", "pass"))
    history.add_run(night("fail", "pass", "pass")[2:])
    history.add_run(night("fail", "pass", "pass"))
    history.add_run(night("pass", "unsupported", "pass")[1:])
    with history.db as db:
        db.execute("""UPDATE run SET matrix = '{"baseline": "name=made-up"}' WHERE id > 2""")
        db.execute("UPDATE run SET name = 'later' WHERE id > 2")
        db.execute("UPDATE run SET finished_ms = 1 << 50 WHERE id > 1")
    judge(farm)
    assert "lost or gained" not in farm.gpufarm("wait 3").stdout
    farm.gpufarm("prune --older-than 1d")
    assert "lost or gained" in farm.gpufarm("wait 3").stdout
    assert "lost or gained" in farm.gpufarm("wait 4", status=1).stdout
    farm.gpufarm("wait 3 --baseline 2", status=1)


def test_a_sample_of_causes_keeps_every_kind_of_failure(lab):
    """Among many cases that fail everywhere, one each fails in its own place, way and operation."""
    farm = lab.farm("--http", "0")
    places = [Place(cublas=f"12.{minor}.0") for minor in range(20)]
    results = [(f"gemm n={n}", place, "fail") for n in range(1200) for place in places]
    for job in range(len(places)):
        results[job - 20] = ("gemm n=1199", places[job], "fail" if job == 3 else "pass")
        results[job - 40] = ("gemm n=1198", places[job], "crash")
        results[job - 60] = ("gemv n=1197", places[job], "fail")
    History(farm).add_run(results)
    page = Dashboard(farm).page("/causes-1")
    assert re.search(r"Only [\d,]+ of the 1,200 failing cases", page)
    assert len(farm.rows("blame 1")) == page.count("<tr><td") == 4
    assert "<b>cublas 12.3.0</b>" in page


def test_a_run_that_cannot_be_judged_is_incomplete_and_spoils_no_list(lab):
    farm = lab.farm("--http", "0")
    history = History(farm)
    history.add_run(night("fail", "pass"))
    with history.db as db:
        db.execute("""UPDATE run SET matrix = '{"baseline": "colour=red"}'""")
    (listed,) = farm.rows("status --all")
    assert (listed["verdict"], listed["failed"]) == ("incomplete", 1)
    assert 'exit_status{name="made-up"} 3' in Dashboard(farm).page("/metrics")


def test_an_import_is_judged_anew_and_a_prune_leaves_nothing(lab):
    farm, other = lab.farm(), lab.farm(name="other")
    add_nights(farm)
    farm.gpufarm("export runs.db")
    other.gpufarm("import runs.db")
    wait_until_judged(other)
    assert other.value("SELECT old_failures FROM runs WHERE id = 2") == 1
    other.gpufarm("prune --older-than 1d")
    assert other.value("SELECT (SELECT count(*) FROM verdict) + count(*) FROM old_failure") == 0


def test_a_run_is_judged_when_it_ends(lab):
    farm = lab.farm()
    farm.gpufarm("submit gemm n=8 --device T4 --deadline 10ms --wait", status=3)
    wait_until_judged(farm)
    assert farm.value("SELECT verdict FROM runs") == "incomplete"


def test_a_large_run_has_the_same_grid_from_its_stored_tallies(lab):
    farm = lab.farm("--http", "0")
    statuses = ["pass"] * 2497 + ["fail", "crash", "error"]
    History(farm).add_run(night(*statuses) + night(*statuses[::-1], place=Place(cublas="12.6.4")))
    counted = Dashboard(farm).page("/run-1")
    assert counted.count('title="2 failed, 1 in error, 2497 passed"') == 2
    assert judge(farm).page("/run-1") == counted
    assert farm.value("SELECT sum(count) FROM tally") == 5000


def test_an_older_run_is_passed_over_only_if_it_has_nothing_to_add(lab):
    farm = lab.farm()
    history = History(farm)
    other_host = Place(host="node1", card="GPU-1")
    history.add_run(night("pass", "pass", "pass"))
    history.add_run(night("pass", "pass", place=other_host))
    history.add_run(night("pass", "pass"))
    history.add_run(night("pass", "error"))
    history.add_run(night("fail", "fail", "fail"))
    sides = ("name=made-up", "host=node1", "device=uuid=GPU-1")

    def runs_before():
        rows = [farm.rows("compare", side, 5, status=1) for side in sides]
        return [[row["before"] for row in matches] for matches in rows]

    before = runs_before()
    assert before == [["r8", "r7", "r3"], ["r4", "r5", None], ["r4", "r5", None]]
    judge(farm)
    assert runs_before() == before


def test_a_disturbed_time_gives_way_to_an_older_one_of_the_same_jobs(lab):
    farm = lab.farm()
    history = History(farm)
    for _ in range(3):
        history.add_run(night("pass"))
    with history.db as db:
        db.execute("UPDATE run SET mode = 'perf'")
        db.execute("UPDATE result SET time_us = iif(run = 1, 100, 200), disturbed = run = 2")
    judge(farm)
    (match,) = farm.rows("compare name=made-up 3", status=1)
    assert (match["change"], match["before"]) == ("slower", "r1")
