"""The coordinator's process, and what its owner does to the fleet and the history."""

import os
import sqlite3
from contextlib import closing

import numpy as np

from support.paths import GPUFARM
from support.planted import planted
from support.waiting import wait_for

CASES = "gemm n=1..5 --device cpu"


def test_a_killed_coordinator_resumes_its_run(lab):
    farm = lab.farm()
    farm.add_agent("node")
    farm.gpufarm("submit gemm n=2 k=1..100 seed=1..100 --device cpu")
    wait_for(lambda: farm.value("SELECT done FROM runs") > 0, "the first results")
    farm.server.kill()
    farm.server.wait()
    farm.serve()
    farm.gpufarm("wait 1")
    assert farm.sql("SELECT count(*) AS n, count(DISTINCT case_key) AS cases FROM results") == [
        {"n": 10000, "cases": 10000}
    ]


def test_a_restart_does_not_give_a_blocked_run_another_hour(lab):
    farm = lab.farm()
    farm.gpufarm("submit gemm n=2 --device T4")
    farm.server.stop()
    with closing(sqlite3.connect(farm.path / "history.db")) as history, history:
        history.execute("UPDATE selection SET stuck_ms = 3600000")
    farm.serve()
    farm.gpufarm("wait 1", status=3)
    assert farm.value("SELECT state FROM runs") == "blocked"


def test_one_coordinator_holds_a_home(lab):
    farm = lab.farm()
    assert "already running" in farm.gpufarm("serve --listen 127.0.0.1:0", status=3).stderr
    other = lab.home("other")
    assert "cannot listen" in other.gpufarm("serve --listen", farm.address, status=3).stderr
    assert "HOST:PORT" in other.gpufarm("serve --listen nonsense", status=2).stderr


def test_serve_takes_over_from_a_transient_coordinator(lab):
    home = lab.home("desk")
    transient = home.start(GPUFARM, "serve --transient")
    home.gpufarm("run", *CASES.split())
    home.start(GPUFARM, "serve --listen 127.0.0.1:0").wait_for_log("listening on")
    assert transient.wait() == 0
    assert home.value("SELECT state FROM runs") == "finished"


def test_drain_resume_and_retire(lab):
    farm = lab.farm()
    node = farm.add_agent("node")
    farm.gpufarm("drain node")
    assert "drained" in farm.gpufarm(f"submit {CASES}").stderr
    assert farm.value("SELECT done FROM runs") == 0
    assert "may not" in farm.enrol("user", "ann").gpufarm("resume node", status=3).stderr
    farm.gpufarm("resume node")
    farm.gpufarm("wait 1")

    farm.gpufarm("retire node")
    assert farm.rows("agents") == []
    wait_for(lambda: node.daemon.poll() is not None, "the retired agent to end")
    assert "no host" in farm.gpufarm("retire node", status=2).stderr


def test_a_backup_is_a_home_that_the_farms_members_can_reach(lab):
    farm = lab.farm()
    ann = farm.enrol("user", "ann")
    farm.gpufarm(f"run {CASES}")
    farm.gpufarm("backup copy")
    assert "exists" in farm.gpufarm("backup copy", status=2).stderr
    assert "own history" in ann.gpufarm("backup other", status=2).stderr
    farm.server.stop()

    lab.home("copy").start(GPUFARM, "serve --listen", farm.address).wait_for_log("listening on")
    assert ann.value("SELECT count(*) FROM results") == 5


def test_export_import_and_prune(lab):
    island, home = lab.home("island"), lab.home("desk")
    island.gpufarm("run gemm n=9 --device cpu")
    island.gpufarm(f"run {CASES}")
    assert "1 run with 5 results" in island.gpufarm("export runs.db last").stdout
    assert "1 run with 5 results" in home.gpufarm("import runs.db").stdout
    assert "0 runs" in home.gpufarm("import runs.db").stdout
    query = (
        "SELECT case_key, digest, openblas FROM results "
        "WHERE json_extract(params, '$.n') < 9 ORDER BY job"
    )
    assert home.sql(query) == island.sql(query)
    lab.write("notes.txt", "not a database, but long enough to be taken for the header of one")
    assert "notes.txt" in home.gpufarm("import notes.txt", status=2).stderr

    assert "unit" in home.gpufarm("prune --older-than 90", status=2).stderr
    assert "removed 0 runs" in home.gpufarm("prune --older-than 1d").stdout
    assert "would remove 1 run" in home.gpufarm("prune --older-than 0s --dry-run").stdout
    assert "removed 1 run with 5 results" in home.gpufarm("prune --older-than 0s").stdout
    assert home.value("SELECT count(*) FROM outputs") == 0


def test_an_imported_bisection_names_its_results_by_their_new_ids(lab):
    island, home = lab.home("island"), lab.home("desk")
    for name, fault in (("old", "right"), ("new", "wrong")):
        island.gpufarm("stack add", name, planted(lab.path / name, fault))
    island.gpufarm("bisect gemm n=8 --device cpu --stack old,new", status=1)
    island.gpufarm(f"run {CASES}")
    island.gpufarm("export all.db")
    island.gpufarm("export last.db last")

    home.gpufarm("import last.db")
    assert home.value("SELECT count(*) FROM bisections") == 0
    home.gpufarm("import all.db")
    home.gpufarm("import all.db")
    (change,) = home.rows("bisect b1", status=1)["changes"]
    shown = home.sql(f"SELECT stack, status FROM results WHERE id = {change['after_result']}")
    assert shown == [{"stack": "new", "status": "fail"}]
    for query in ("SELECT outcome, finished_at FROM bisections", "SELECT stack FROM probes"):
        assert sorted(map(str, home.sql(query))) == sorted(map(str, island.sql(query)))


def test_users_files_travel_with_their_runs_and_go_with_the_last_of_them(lab):
    island, home = lab.home("island"), lab.home("desk")
    np.save(lab.path / "a.npy", np.eye(3))
    island.gpufarm("run gemm a=@a.npy --device cpu")
    island.gpufarm("export runs.db")
    home.gpufarm("import runs.db")
    home.gpufarm("replay r1")
    home.gpufarm("backup copy")
    lab.home("copy").gpufarm("replay r1")

    (used,) = (path for path in (home.path / "blobs").iterdir() if path.is_file())
    unused, fresh = used.with_name("0" * 64), used.with_name("1" * 64)
    unused.touch()
    fresh.touch()
    for path in (used, unused):
        os.utime(path, (0, 0))
    home.gpufarm("prune --older-than 1d")
    assert [path.exists() for path in (used, unused, fresh)] == [True, False, True]
    home.gpufarm("prune --older-than 0s")
    assert [path.exists() for path in (used, fresh)] == [False, True]


def test_a_damaged_export_leaves_the_history_readable(lab, home):
    lab.home("island").gpufarm(f"run {CASES}")
    lab.home("island").gpufarm("export runs.db")
    for table, damage in {
        "operation": "defaults = '{'",
        "environment": "description = '[]'",
        "target": "failed = -1",
    }.items():
        copy = lab.write(f"{table}.db", (lab.path / "runs.db").read_bytes())
        with closing(sqlite3.connect(copy)) as export, export:
            export.execute(f"UPDATE {table} SET {damage}")
        assert "one of its" in home.gpufarm("import", copy, status=2).stderr
    assert home.sql("SELECT * FROM results") == []


def test_no_command_writes_over_a_history_a_key_or_an_input(lab):
    farm = lab.farm()
    farm.gpufarm(f"run {CASES}")
    farm.gpufarm("export runs.db")
    lab.write("nightly.yaml", "name: nightly")
    lab.write("old.db-wal", "the log of a database that is gone")
    (lab.path / "link.html").symlink_to("farm/history.db")
    kept = [lab.path / name for name in ("farm/keys/server.key", "runs.db", "nightly.yaml")]
    before = [path.read_bytes() for path in kept]
    logs = [f"farm/history.db{ending}" for ending in ("-wal", "-shm", "-journal")]
    for path in (*kept, *logs, "farm/history.db", "link.html", "farm/keys/user.token"):
        for command in ("report 1 --junit first.xml --html", "export", "backup"):
            assert "; give a" in farm.gpufarm(command, path, status=2).stderr
    assert "old.db-wal" in farm.gpufarm("backup old.db", status=2).stderr
    assert "two reports" in farm.gpufarm("report 1 --html x --junit ./x", status=2).stderr
    assert [path.read_bytes() for path in kept] == before
    assert not (lab.path / "first.xml").exists()
    assert farm.value("SELECT count(*) FROM results") == 5


def test_a_report_replaces_a_report_whole_or_not_at_all(lab, home):
    home.gpufarm(f"run {CASES}")
    for kind in ("html", "junit", "markdown"):
        for _ in range(2):
            home.gpufarm(f"report 1 --{kind} {kind}.out")
    report = lab.write("results.xml", "an earlier job's")
    report.chmod(0o640)
    small_files = 'trap "" XFSZ; ulimit -f 65; exec "$@"'  # room for the history's -shm file only
    home.gpufarm("run gemm n=1..20 seed=1..40 --device cpu")
    home.run("sh", "-c", small_files, "sh", GPUFARM, "report", 2, "--junit", report, status=3)
    assert report.read_text() == "an earlier job's"
    home.gpufarm("report 1 --junit", report)
    assert report.read_bytes() == (lab.path / "junit.out").read_bytes()
    assert report.stat().st_mode & 0o777 == 0o640

    with lab.write("summary", "").open() as held_by_runner:
        home.gpufarm("report 1 --markdown summary")
        assert held_by_runner.read() == home.gpufarm("report 1 --markdown /dev/stdout").stdout


def test_a_local_run_ends_when_nothing_more_can_be_stored(home):
    small_files = 'trap "" XFSZ; ulimit -f 1000; exec "$@"'
    words = ("run", "gemm", "n=2", "seed=1..50000", "--device", "cpu")
    done = home.run("sh", "-c", small_files, "sh", GPUFARM, *words, status=3)
    assert "nothing more can be stored" in done.stderr
    assert "goes on; use" not in done.stderr


def test_a_damaged_history_is_named_with_its_cure(lab, home):
    lab.write(
        "home/history.db", "not a database, but long enough to be taken for the header of one"
    )
    for command in ("sql 'SELECT 1'", f"run {CASES}"):
        assert "put a backup in its place" in home.gpufarm(command, status=3).stderr


def test_a_newer_history_is_refused(lab):
    farm = lab.farm()
    farm.server.stop()
    with closing(sqlite3.connect(farm.path / "history.db")) as history:
        history.execute("PRAGMA user_version = 999")
    assert "newer gpufarm" in farm.gpufarm("serve --listen 127.0.0.1:0", status=3).stderr
