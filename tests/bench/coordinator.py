"""The coordinator's speed targets, each beside its baseline, on an empty and an aged history."""

import argparse
import functools
import resource
import statistics
import time

from farms import COMPARED_JOBS, JOBS, ONE_JOB, WORKING_S, Bench, asking_status, say, stopped, tiny
from measure import (
    describe_costs,
    describe_machine,
    farm_seconds,
    scratch_lab,
    seconds,
    seconds_once,
    usage,
    verdict,
)
from scale import bisect, largest, queue, upkeep

from support.paths import CACHE, PREFIX, ROOT
from support.waiting import wait_for

HELPERS = PREFIX / "tests/bench"
LARGE_JOBS = 1_000_000
FEW_AGENTS, MANY_AGENTS = 10, 1000
FLEET_ROUNDS = 2
REPEATS = 15
# These have no target. Runs 1 and 3 of the aged history have JOBS results each.
OTHER_COMMANDS = (
    "show last",
    "show last --baseline name=gemm",
    "explain r1",
    "sql 'SELECT * FROM runs'",
    "sql 'SELECT * FROM best_algos'",
    "show 1",
    "compare 1 3",
    "report 1 --html report.html --junit report.xml",
)

# The targets.
SHARE_OF_SQLITE, TIMES_HYPERQUEUE, SHARE_OF_FEW_AGENTS = 0.2, 2, 0.8
FLEET_MB, ACCEPT_S, ANSWER_MS, START_MS, RESULT_BYTES = 256, 5, 100, 10, 300


def median_ms(work, *arguments):
    return 1000 * seconds(work, *arguments, rounds=REPEATS)


def other_scheduler(lab, name):
    home = lab.home(name)
    isolated = "--net --uts --map-root-user"
    python, script = CACHE / "python/bin/python", ROOT / "tests/bench/schedulers.py"
    done = home.run("unshare", isolated, python, script, name, status=None)
    if done.returncode != 0:
        say(f"{name} was not measured: {done.stderr.strip().splitlines()[-1]}")
        return None
    rate = float(done.stdout.split()[-1])
    say(f"{name}: {rate:,.0f} empty tasks a second, not stored")
    return rate


def sqlite_alone(farm):
    with stopped(farm) as history:
        return float(farm.run(HELPERS / "sqlite_alone", history, JOBS).stdout)


def history_bytes(farm):
    with stopped(farm) as history:
        return history.stat().st_size


def throughput(bench):
    """Tiny cases end to end, beside SQLite alone, HyperQueue and Dask; the bytes of a result."""
    other_scheduler(bench.lab, "dask")
    hyperqueue = other_scheduler(bench.lab, "hyperqueue")
    for name, farm in bench.histories():
        floor = sqlite_alone(bench.empty() if name == "empty" else farm)
        before_bytes = history_bytes(farm)
        with bench.agent(farm) as agent:
            before = farm_seconds(farm, agent)
            rate = JOBS / seconds_once(farm.gpufarm, f"submit --wait {tiny(JOBS)}")
            costs = describe_costs(before, farm_seconds(farm, agent), JOBS)
        say(f"{name}: {rate:,.0f} results a second; {costs}")
        share = rate / floor
        say(f"  {share:.0%} of SQLite alone ({floor:,.0f}): {verdict(share >= SHARE_OF_SQLITE)}")
        if hyperqueue:
            times = rate / hyperqueue
            say(f"  {times:.1f} times HyperQueue: {verdict(times >= TIMES_HYPERQUEUE)}")
        size = (history_bytes(farm) - before_bytes) / JOBS
        say(f"  {size:.0f} bytes a result: {verdict(size <= RESULT_BYTES)}")


def fleet_rate(farm, agents):
    """Results a second from agents that do no work, and the coordinator's peak memory in MB."""
    farm.server.stop()
    farm.serve()
    name = f"fleet{agents}"
    load = farm.start(HELPERS / "many_agents", farm.invite("agent", name, "--reusable"), agents)
    wait_for(lambda: load.log or farm.server.log.count(" is online") == agents, name)
    submit = functools.partial(farm.gpufarm, f"submit --wait {tiny(JOBS)}")
    submit()
    before = usage(farm.server.pid)
    rate = FLEET_ROUNDS * JOBS / sum(seconds_once(submit) for _ in range(FLEET_ROUNDS))
    after = usage(farm.server.pid)
    assert not load.log, load.log
    farm.gpufarm("revoke", name)
    load.stop()
    cost_us = 1e6 * (after.seconds - before.seconds) / (FLEET_ROUNDS * JOBS)
    say(f"  {agents} agents: {rate:,.0f} results a second, {cost_us:.1f} us of processor time each")
    return rate, after.peak_mebibytes * 2**20 / 1e6


def agents(bench):
    """The rate with many agents beside that with few, and the coordinator's memory."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name, farm in bench.histories():
        say(f"{name}:")
        few, _ = fleet_rate(farm, FEW_AGENTS)
        many, peak_mb = fleet_rate(farm, MANY_AGENTS)
        share = many / few
        say(f"  {share:.0%} of the rate with {FEW_AGENTS}: {verdict(share >= SHARE_OF_FEW_AGENTS)}")
        say(f"  at most {peak_mb:.0f} MB: {verdict(peak_mb < FLEET_MB)}")


def matrix(bench):
    """Accepting a million jobs, and `status` while they are accepted and begun."""
    for name, farm in bench.histories():
        with bench.agent(farm), asking_status(farm) as times_ms:
            accept_s = seconds_once(farm.gpufarm, f"submit {tiny(LARGE_JOBS)}")
            time.sleep(WORKING_S)
            farm.gpufarm("cancel last")
        say(f"{name}: accepted in {accept_s:.2f} s: {verdict(accept_s <= ACCEPT_S)}")
        say(
            f"  {len(times_ms)} of `status`: median {statistics.median(times_ms):.0f} ms, "
            f"worst {max(times_ms):.0f} ms: {verdict(max(times_ms) <= ANSWER_MS)}"
        )


def latency(bench):
    """One job for an idle agent. Its result's arrival is an upper bound on its start."""
    for name, farm in bench.histories():
        with bench.agent(farm):
            whole_ms = median_ms(farm.gpufarm, f"submit --wait {ONE_JOB}")
        runs = farm.sql(f"SELECT elapsed_ms FROM runs ORDER BY id DESC LIMIT {REPEATS}")
        times_ms = [run["elapsed_ms"] for run in runs]
        middle_ms = statistics.median(times_ms)
        say(
            f"{name}: acceptance to result, median {middle_ms} ms, worst {max(times_ms)} ms: "
            f"{verdict(middle_ms <= START_MS)}; the whole command {whole_ms:.0f} ms"
        )


def start(bench):
    """`gpufarm run` of one job, which starts a coordinator, an agent and a runner."""

    def run(name):
        bench.lab.home(name or next(bench.names)).gpufarm(f"run {ONE_JOB}")

    say(f"a new home: {median_ms(run, None):.0f} ms; a used one: {median_ms(run, 'used'):.0f} ms")
    say(f"`gpufarm --version`: {median_ms(bench.lab.home('used').gpufarm, '--version'):.0f} ms")


def history(bench):
    """Whole commands that read the aged history."""
    farm = bench.aged
    with bench.agent(farm):
        farm.gpufarm(f"submit --wait {tiny(COMPARED_JOBS)}")
    assert f"{COMPARED_JOBS} matched" in farm.gpufarm("compare 2 last").stdout
    key = farm.value("SELECT case_key FROM results WHERE id = 1")
    commands = {
        "one case's history": ("sql", f"SELECT * FROM results WHERE case_key = '{key}'"),
        f"compare of two runs of {COMPARED_JOBS} jobs": ("compare 2 last",),
    }
    say(f"{farm.value('SELECT max(id) FROM results'):,} results")
    for what, words in commands.items():
        took_ms = median_ms(farm.gpufarm, *words)
        say(f"{what}: {took_ms:.0f} ms: {verdict(took_ms <= ANSWER_MS)}")
    for command in OTHER_COMMANDS:
        say(f"{command}: {1000 * seconds(farm.gpufarm, command, rounds=1):.0f} ms")


# `upkeep` prunes part of the aged history, so it is last.
IN_ORDER = (start, throughput, latency, history, matrix, agents, bisect, largest, queue, upkeep)
ROWS = {row.__name__: row for row in IN_ORDER}
NEED_AGE = ("history", "upkeep")


def main():
    rows = "\n".join(f"  {name:12}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"rows:\n{rows}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="the default is all")
    parser.add_argument("--empty", action="store_true", help="leave out the aged history")
    options = parser.parse_args()
    chosen = options.rows or [row for row in ROWS if not (options.empty and row in NEED_AGE)]
    for unknown in set(chosen) - set(ROWS):
        parser.error(f"there is no row {unknown}; there are {', '.join(ROWS)}")
    with scratch_lab() as lab:
        bench = Bench(lab, ages=not options.empty)
        for name in chosen:
            print(f"{name} ({describe_machine()})", flush=True)
            ROWS[name](bench)


if __name__ == "__main__":
    main()
