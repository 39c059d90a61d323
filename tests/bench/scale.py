"""More rows of the coordinator's benchmark: ten times the usual sizes, upkeep and bisection."""

import contextlib
import json
import time

from ageing import backdate, repeat_queued_run
from farms import JOBS, ONE_JOB, WORKING_S, asking_status, say, stopped, tiny
from measure import seconds_once, usage, verdict

from support.planted import planted

LARGEST_JOBS = 10_000_000
QUEUED_RUNS = 3000
IDLE_S = 2
MOVED_RUNS = 10  # of JOBS results each
RELEASES, FIRST_BAD = 32, 21
DOWNLOAD_S = 3.2  # 400 MB at a gigabit a second; NVIDIA's archives have up to 1 GB
SHARE_OF_DOWNLOADS = 0.1


def peak(farm):
    return f"at most {usage(farm.server.pid).peak_mebibytes:.0f} MiB"


@contextlib.contextmanager
def timed(farm, what):
    """Says how long the block took, and how long it kept `status` waiting."""
    with asking_status(farm) as times_ms:
        start = time.perf_counter()
        yield
        took_s = time.perf_counter() - start
    say(
        f"{what}: {took_s:.2f} s; the worst `status` meanwhile {max(times_ms):.0f} ms; {peak(farm)}"
    )


def restart(farm):
    def serve():
        farm.serve()
        farm.gpufarm("status")

    farm.server.stop()
    say(f"  a restart, until `status` answers: {seconds_once(serve):.2f} s; {peak(farm)}")


def largest(bench):
    """A matrix of ten million jobs: accepting it, a restart in its midst, and cancelling it."""
    for name, farm in bench.histories():
        with bench.agent(farm):
            with timed(farm, f"{name}: accepting {LARGEST_JOBS:,} jobs"):
                farm.gpufarm(f"submit {tiny(LARGEST_JOBS)}")
            time.sleep(WORKING_S)
        restart(farm)
        with timed(farm, "  cancelling"):
            farm.gpufarm("cancel last")


def queue(bench):
    """Thousands of runs that wait for an agent, and then get one."""
    farm = bench.empty()
    with bench.agent(farm):
        pass  # the farm now knows a host, which is offline
    farm.gpufarm(f"submit {ONE_JOB}")
    with stopped(farm) as history:
        repeat_queued_run(history, run=1, times=QUEUED_RUNS - 2)
    for command in (f"submit {ONE_JOB}", "status"):
        say(f"{command}: {1000 * seconds_once(farm.gpufarm, command):.0f} ms")
    before = usage(farm.server.pid)
    time.sleep(IDLE_S)
    share = (usage(farm.server.pid).seconds - before.seconds) / IDLE_S
    say(f"while {QUEUED_RUNS} runs wait: {share:.0%} of a core")
    restart(farm)
    with timed(farm, "  running them"), bench.agent(farm):
        farm.gpufarm(f"wait {QUEUED_RUNS}")


def upkeep(bench):
    """Backup, export, import and prune, with the aged history."""
    farm, other = bench.aged, bench.empty()
    full_runs = f"SELECT id FROM runs WHERE done = {JOBS} ORDER BY id LIMIT {MOVED_RUNS}"
    runs = [run["id"] for run in farm.sql(full_runs)]
    with stopped(farm) as history:
        backdate(history, runs)
    with timed(farm, f"backup of {farm.value('SELECT sum(done) FROM runs'):,} results"):
        farm.gpufarm("backup backup.db")
    (bench.lab.path / "backup.db").unlink()
    moved = f"{MOVED_RUNS * JOBS:,} results"
    with timed(farm, f"export of {moved}"):
        farm.gpufarm("export export.db", *runs)
    with timed(other, f"import of {moved}"):
        other.gpufarm("import export.db")
    with timed(farm, f"prune of {moved}"):
        farm.gpufarm("prune --older-than 365d")


def bisect(bench):
    """A bisection among releases that are on the disk, so that all of its time is overhead."""
    home = bench.lab.home(next(bench.names))
    stacks = [f"s{number}" for number in range(RELEASES)]
    for number, stack in enumerate(stacks):
        fault = "right" if number < FIRST_BAD else "wrong"
        home.gpufarm("stack add", stack, planted(bench.lab.path / stack, fault))
    start = time.perf_counter()
    done = home.gpufarm(f"bisect {ONE_JOB} --format json --stack", ",".join(stacks), status=1)
    took_s = time.perf_counter() - start
    answer = json.loads(done.stdout)
    assert [change["after"] for change in answer["changes"]] == [stacks[FIRST_BAD]]
    tested = len(answer["tested"])
    share = took_s / (tested * DOWNLOAD_S)
    say(f"{tested} of {RELEASES} releases tried, in {took_s:.2f} s")
    say(f"  {share:.1%} of {DOWNLOAD_S} s to download each: {verdict(share <= SHARE_OF_DOWNLOADS)}")
