"""Times all that reads a history, on made-up ones of several shapes: the dashboard's pages, the
commands, the views and the SQL recipes. Each has a million results, times the scale.

PYTHONPATH=tests python3 tests/bench/dashboard_pages.py [--scale 10] [SHAPE...]
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from ageing import change_digests, repeat_run
from measure import KIB_PER_MIB, describe_machine, scratch_lab, usage

from support.histories import History, Place
from support.paths import GPUFARM, ROOT
from support.waiting import wait_for
from support.web import Dashboard

OPS = ("gemm", "gemv", "trsm", "scal", "nrm2", "potrf", "getrf", "geqrf", "syevd", "gesvd")
PLACES = [
    Place(model=model, card=f"GPU-{model}", cublas=f"12.{minor}.0")
    for model in ("P100", "T4", "A100", "H100")
    for minor in range(5)
]
REPEATS = 5
# These are as long as those of real results.
DEFAULTS = {"dtype": "f32", "n": 1, "input": "normal"} | {f"param{i}": "word" for i in range(20)}
REASON = "'c: ' || job || ' of 4096 elements are wrong, where the data allow no rounding error'"
DETAIL = {"outputs": [{"name": "c", "wrong": 1, "map": ["#" * 16] * 16, "more": "x" * 500}]}
SETTINGS = [{"key": key, "values": ["1"]} for key in ("dtype", "n", "input")]
MATRIX = {"blocks": [{"op": op, "settings": SETTINGS} for op in OPS]}
ADD_BASELINE = "UPDATE run SET matrix = json_set(matrix, '$.baseline', 'name=made-up') WHERE id = ?"
METRICS = dict.fromkeys(("max_abs", "mean_abs", "rmse", "max_rel", "rel_l2", "score"), 0.1)
TIMING = {"samples_us": [100 + i / 7 for i in range(30)], "launches": 10, "held": True}
ADD_TIMES = """
    UPDATE result SET time_us = 102, time_low_us = 101, time_high_us = 103,
        timing = json_set(?, '$.turns', test_case)
    WHERE status = 'pass'"""
VIEWS = ("runs", "targets", "results", "outputs", "libraries", "best_algos", "transitions")


class Shape(NamedTuple):
    runs: int
    cases: int
    places: list
    failing_ops: tuple  # on the releases below
    failing_releases: tuple
    bits_change: bool = False  # in the last run
    is_timed: bool = False


RELEASES = tuple({place.cublas for place in PLACES})
SHAPES = {
    "nightly": Shape(10, 5000, PLACES, OPS[:1], ("12.3.0",)),
    "new-bits": Shape(10, 5000, PLACES, OPS[:1], ("12.3.0",), bits_change=True),
    "many-cases": Shape(10, 100_000, PLACES[:1], OPS[:1], RELEASES),
    "failing": Shape(10, 5000, PLACES, OPS[1:], RELEASES),
    "timed": Shape(300, 170, PLACES, OPS[:1], ("12.3.0",), is_timed=True),
    "many-runs": Shape(10_000, 20, PLACES[:5], OPS[:1], ("12.3.0",)),
}


def metrics(n):
    """Half of the errors are just above what is expected, as those of 16-bit outputs are."""
    return METRICS | {"expected_rmse": 0.099 if n % 2 else 0.101}


def fill(farm, shape, runs):
    """Stops the coordinator first. The last run has the others as its baseline."""

    def status(op, place):
        fails = op in shape.failing_ops and place.cublas in shape.failing_releases
        return "fail" if fails else "pass"

    history = History(farm)
    farm.server.stop()
    history.add_run(
        [
            (f"{op} n={n}", place, status(op, place), 0x123456789ABCDEF, metrics(n))
            for place in shape.places
            for op in OPS
            for n in range(shape.cases // len(OPS))
        ]
    )
    with history.db as db:
        db.execute("UPDATE run SET matrix = ?", (json.dumps(MATRIX),))
        db.execute("UPDATE operation SET defaults = ?", (json.dumps(DEFAULTS),))
        db.execute("""UPDATE phrase SET text = '{"n":%d}' WHERE text = '{}'""")
        db.execute("UPDATE test_case SET n0 = id")
        db.execute(f"UPDATE result SET reason = {REASON} WHERE reason IS NOT NULL")
        db.execute(
            "INSERT INTO detail SELECT id, ? FROM result WHERE reason IS NOT NULL",
            (json.dumps(DETAIL),),
        )
        if shape.is_timed:
            db.execute("UPDATE run SET mode = 'perf', matrix = json_set(matrix, '$.mode', 'perf')")
            db.execute(ADD_TIMES, (json.dumps(TIMING),))
    history.db.close()
    repeat_run(farm.path / "history.db", 1, runs - 1)
    with contextlib.closing(sqlite3.connect(farm.path / "history.db")) as db, db:
        db.execute(ADD_BASELINE, (runs,))
    if shape.bits_change:
        change_digests(farm.path / "history.db", runs)


def time_page(dashboard, pid, path):
    wall_ms, start_s = [], usage(pid).seconds
    for _ in range(REPEATS):
        asked_s = time.perf_counter()
        dashboard.page(path)
        wall_ms.append(1000 * (time.perf_counter() - asked_s))
    cpu_ms = 1000 * (usage(pid).seconds - start_s) / REPEATS
    print(f"  {path:44} {statistics.median(wall_ms):7.0f} ms, CPU {cpu_ms:7.0f} ms", flush=True)


def time_pages(farm, runs, failure):
    dashboard = Dashboard(farm)
    paths = ["/", "/runs", f"/run-{runs}", f"/result-{failure}", "/case-1", "/bisections"]
    paths += ["/fleet", "/metrics", f"/causes-{runs}", f"/compare?a=1&b={runs}"]
    paths += ["/compare?a=stack=cublas@12.0.0&b=stack=cublas@12.3.0"]
    for path in paths:
        time_page(dashboard, farm.server.pid, path)
    print(f"  the coordinator's peak: {usage(farm.server.pid).peak_mebibytes:.0f} MiB")


def time_command(env, title, *words):
    started_s = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([GPUFARM, *words], env=env, **quiet)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1, 3), words
    wall_ms, cpu_ms = 1000 * (time.perf_counter() - started_s), 1000 * sum(used[:2])
    peak = used.ru_maxrss / KIB_PER_MIB
    print(f"  {title[:44]:44} {wall_ms:7.0f} ms, CPU {cpu_ms:7.0f} ms, {peak:4.0f} MiB", flush=True)


def time_commands(env, runs, failure):
    commands = [f"show {runs}", f"explain r{failure}", "status --all", f"blame {runs}", "blame"]
    commands += [f"compare 1 {runs}", f"compare 1 {runs} --all --format csv"]
    commands += [f"compare name=made-up {runs}", "compare device=P100 device=T4", "trends"]
    commands += [f"report {runs} --{kind} -" for kind in ("html", "junit", "markdown")]
    for command in commands:
        time_command(env, command, *command.split())


def time_sql(env):
    for view in VIEWS:
        time_command(env, f"count of {view}", "sql", f"SELECT count(*) FROM {view}")
    recipes = (ROOT / "docs/sql-recipes.md").read_text()
    for title, sql in re.findall(r"^## (.+?)\n.*?```sql\n(.*?)```", recipes, re.M | re.S):
        time_command(env, title, "sql", sql, "--format", "csv")


def measure_shape(shape, scale, starter):
    runs = shape.runs * scale
    with scratch_lab() as lab:
        farm = lab.farm()
        fill(farm, shape, runs)
        farm.serve("--http", "0")
        failure = farm.value(f"SELECT min(id) FROM results WHERE run = {runs} AND status = 'fail'")
        unjudged = "SELECT count(*) FROM runs WHERE verdict IS NULL"
        wait_for(lambda: farm.value(unjudged) == 0, "every run's verdict")
        time_pages(farm, runs, failure)
        starter.submit(time_commands, farm.env, runs, failure).result()
        starter.submit(time_sql, farm.env).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    options = parser.parse_args()
    # A child's peak memory starts at its parent's, so a small process starts the commands.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as starter:
        starter.submit(os.getpid).result()  # before any lab, which would end it as an orphan
        for name in options.shapes or SHAPES:
            print(f"{name}, {options.scale},000,000 results; {describe_machine()}")
            measure_shape(SHAPES[name], options.scale, starter)


if __name__ == "__main__":
    main()
