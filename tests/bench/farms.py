"""The farms that the coordinator's benchmarks run on, and the matrices that they are given."""

import contextlib
import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

from ageing import change_digests, repeat_run
from measure import seconds_once

from support.waiting import wait_for

SHAPES = "gemm m=1..5 n=1..5 k=1..4 --device cpu"
CASES_PER_SEED = 100
JOBS = 100_000
COMPARED_JOBS = 3500
AGED_RUNS = 100
WORKING_S = 1  # for how long `status` is timed after a large matrix is accepted
ONE_JOB = "gemm m=2 n=2 k=2 --device cpu"


def tiny(jobs):
    return f"{SHAPES} seed=1..{jobs // CASES_PER_SEED}"


def say(line):
    print(f"  {line}", flush=True)


class Bench:
    """Gives each row its farms. All rows share the aged one, which is slow to make."""

    def __init__(self, lab, ages):
        self.lab = lab
        self.ages = ages
        self.names = (f"home{number}" for number in range(1000))

    def empty(self):
        return self.lab.farm(name=next(self.names))

    @functools.cached_property
    def aged(self):
        """Run 1 has JOBS jobs, and is repeated; run 2 has COMPARED_JOBS of them."""
        farm = self.empty()
        with self.agent(farm):
            for jobs in (JOBS, COMPARED_JOBS):
                farm.gpufarm(f"submit --wait {tiny(jobs)}")
        with stopped(farm) as history:
            change_digests(history, run=2)
            repeat_run(history, run=1, times=AGED_RUNS - 1)
            os.sync()  # or the first commit that is timed would wait for all of that
        unjudged = "SELECT count(*) FROM runs WHERE verdict IS NULL"
        wait_for(lambda: farm.value(unjudged) == 0, "the copies to get their verdicts")
        return farm

    def histories(self):
        yield "empty", self.empty()
        if self.ages:
            yield "aged", self.aged

    @contextlib.contextmanager
    def agent(self, farm):
        """A real agent."""
        agent = farm.add_agent(next(self.names))
        yield agent
        agent.daemon.stop()


@contextlib.contextmanager
def stopped(farm):
    farm.server.stop()
    yield farm.path / "history.db"
    farm.serve()


@contextlib.contextmanager
def asking_status(farm):
    """Yields a list that gets the milliseconds of one `status` after another."""
    times_ms, enough = [], threading.Event()

    def ask():
        while not enough.is_set():
            times_ms.append(1000 * seconds_once(farm.gpufarm, "status"))

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            yield times_ms
        finally:
            enough.set()
        asking.result()
