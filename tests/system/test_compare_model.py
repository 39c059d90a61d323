"""`compare` and `--baseline` take short cuts. On random histories they must still agree with the
plain reading of docs/compare.md below. GPUFARM_SEEDS=100 tries more histories."""

import os
import random
from dataclasses import astuple, dataclass

import pytest

from support.histories import History, Place
from support.waiting import wait_for

FAILURES = ("fail", "crash")
STATUSES = ["pass"] * 8 + ["fail", "fail", "crash", "unsupported", "error"]
TF32 = (("NVIDIA_TF32_OVERRIDE", "0"),)
PLACES = [
    Place(),
    Place(host="node1", card="GPU-1"),
    Place(host="node2", card="GPU-2", driver="570.8"),
    Place(cublas="12.6.4"),
    Place(variables=TF32),
    Place(model="A100", card="GPU-3"),
]
# Each selector, and the attribute of a place or a run that it asks for.
SELECTORS = {
    "device=T4": ("model", "T4"),
    "device=A100": ("model", "A100"),
    "stack=cublas@12.4.5": ("stack_name", "cublas@12.4.5"),
    "stack=cublas@12.6.4": ("stack_name", "cublas@12.6.4"),
    "driver=550": ("driver", "550.54"),
    "host=node1": ("host", "node1"),
    "label:branch=main": ("branch", "main"),
    "by=alice": ("by", "alice"),
}
EXPECTED_RMSE = 1
RMSES = (0.2, 0.9, 1.1, 1.9, 3.9, 4.5, 30)
TIMES_US = (100, 100, 100, 100_000)  # so far apart that no noise explains it
REGRESSIONS = ("new_failure", "lost_support", "slower", "accuracy_drift")


@dataclass
class Result:
    id: int
    case: str
    place: Place
    status: str
    rmse: float
    known: bool
    disturbed: bool
    time_us: float | None


@dataclass
class Run:
    id: int
    mode: str
    branch: str
    by: str
    state: str
    results: list


def draw_jobs(rng):
    places = rng.sample(PLACES, rng.randint(1, 4))
    return [(f"gemm n={n}", place) for place in places for n in rng.sample(range(6), 5)]


def draw_runs(rng):
    """Most runs repeat a few matrices, as nightly ones do, some of them on another card."""
    matrices, runs, ids = [draw_jobs(rng) for _ in range(3)], [], iter(range(1, 1 << 30))
    for run in range(1, 17):
        mode = rng.choice(["accuracy", "accuracy", "perf"])
        statuses = STATUSES if rng.random() < 0.4 else STATUSES[:-1]
        moved = {PLACES[0]: PLACES[1], PLACES[1]: PLACES[0]} if rng.random() < 0.3 else {}
        results = []
        for case, place in rng.choice(matrices):
            status = rng.choice(statuses)
            time_us = rng.choice(TIMES_US) if (mode, status) == ("perf", "pass") else None
            known = status in FAILURES and rng.random() < 0.2
            disturbed = bool(time_us) and rng.random() < 0.2
            outcome = (status, rng.choice(RMSES), known, disturbed, time_us)
            results.append(Result(next(ids), case, moved.get(place, place), *outcome))
        branch, by = rng.choice(["main", "main", "topic"]), rng.choice(["alice"] * 4 + ["bob"])
        runs.append(
            Run(run, mode, branch, by, rng.choice(["finished"] * 7 + ["cancelled"]), results)
        )
    return runs


def write_runs(home, runs):
    history = History(home)
    for run in runs:
        rows = []
        for result in run.results:
            errors = {"rmse": result.rmse, "mean_abs": result.rmse, "max_abs": 3 * result.rmse}
            metrics = errors | {"expected_rmse": EXPECTED_RMSE}
            rows.append((result.case, result.place, result.status, hash(result.rmse), metrics))
        history.add_run(rows, {"branch": run.branch}, run.by, state=run.state, commit=False)
        history.db.execute(
            "UPDATE run SET mode = ?, matrix = json_object('baseline', 'label:branch=main')"
            " WHERE id = ?",
            (run.mode, run.id),
        )
        history.db.executemany(
            "UPDATE result SET known = ?1, known_entry = nullif(?1, 0), disturbed = ?2,"
            " time_us = ?3 WHERE id = ?4",
            [(r.known, r.disturbed, r.time_us, r.id) for r in run.results],
        )
    history.db.commit()
    history.db.close()


def select(runs, side, ignored):
    """A side's results: for each job, a list from each run that has it, newest first."""
    wanted = dict(SELECTORS.get(word) or ("id", int(word)) for word in side.split("+"))
    jobs = {}
    for run in reversed(runs):
        for result in run.results:
            if all(
                getattr(run, k, None) == v or getattr(result.place, k, None) == v
                for k, v in wanted.items()
            ):
                axes = (
                    axis for axis in ("model", "stack_name", "variables") if axis not in ignored
                )
                job = (result.case, run.mode, *(getattr(result.place, axis) for axis in axes))
                jobs.setdefault(job, {}).setdefault(run.id, []).append(result)
    return {job: list(by_run.values()) for job, by_run in jobs.items()}


def candidates(by_run, taken):
    """The results that stand for a job on the earlier side."""
    usable = [[r for r in results if r.status != "error" and r not in taken] for results in by_run]
    chosen = []
    for results in usable:
        is_newest = not chosen
        for result in results:
            if result.time_us and not result.disturbed and all(r.disturbed for r in chosen):
                chosen, is_newest = [], True
            if is_newest:
                chosen.append(result)
    return chosen


def likeness(a, b):
    """Counts factors: a release is also a build and a stack, and a model an architecture."""
    weights = astuple(
        Place(model=2, card=1, host=1, driver=1, cublas=3, cusolver=0, stack=0, variables=0)
    )
    return sum(w * (x == y) for w, x, y in zip(weights, astuple(a), astuple(b), strict=True))


def change(before, after):
    if after.status == "error":
        return "error"
    if not before:
        return "only_in_b"
    kinds = ["fail" if r.status in FAILURES else r.status for r in (before, after)]
    if kinds != ["pass", "pass"]:
        return {
            "fail fail": "still_failing",
            "fail pass": "fixed",
            "fail unsupported": "now_refused",
            "pass unsupported": "lost_support",
            "unsupported pass": "new_support",
            "unsupported unsupported": "still_unsupported",
        }.get(" ".join(kinds), "new_failure")
    if after.rmse > max(4 * before.rmse, EXPECTED_RMSE):
        return "accuracy_drift"
    if after.time_us:
        is_sound = not (before.disturbed or after.disturbed)
        return "timed" if not is_sound or after.time_us <= before.time_us else "slower"
    if before.rmse > max(4 * after.rmse, EXPECTED_RMSE):
        return "more_accurate"
    return "same" if before.rmse == after.rmse else "changed_bits"


def compare(runs_before, a, runs_after, b):
    """(change, earlier result, later result) for each of B's results."""
    named = [dict(SELECTORS[w] for w in side.split("+") if w in SELECTORS) for side in (a, b)]
    ignored = {axis for axis in ("model", "stack_name") if named[0].get(axis) != named[1].get(axis)}
    earlier = select(runs_before, a, ignored)
    for job, (newest, *_) in select(runs_after, b, ignored).items():
        choice = candidates(earlier.get(job, []), newest)
        for after in newest:
            most = max((likeness(r.place, after.place) for r in choice), default=0)
            nearest = [r for r in choice if likeness(r.place, after.place) == most]
            passes = [r for r in nearest if r.status == "pass"]
            before = passes[-1] if passes else next(iter(nearest), None)
            yield change(before, after), before, after


def draw_side(rng, runs):
    words = rng.sample(list(SELECTORS), 2)
    if rng.random() < 0.5 or SELECTORS[words[0]][0] == SELECTORS[words[1]][0]:
        del words[1]
    run = str(rng.choice(runs).id)
    return rng.choice([run, "+".join([run, *words]), "+".join(words), "+".join(words)])


def check_comparisons(home, runs, rng, count):
    for _ in range(count):
        a, b = draw_side(rng, runs), draw_side(rng, runs)
        wanted = {
            f"r{after.id}": (
                what,
                before and f"r{before.id}",
                int(what in REGRESSIONS and not after.known),
            )
            for what, before, after in compare(runs, a, runs, b)
        }
        status = 1 if any(regressed for *_, regressed in wanted.values()) else None
        rows = [row for row in home.rows("compare --all", a, b, status=status) if row["after"]]
        for row in rows:
            if row["after_us"] and row["change"] not in REGRESSIONS:
                row["change"] = "timed"
        got = {row["after"]: (row["change"], row["before"], row["regression"]) for row in rows}
        assert got == wanted, (a, b)


def check_verdicts(home, runs):
    """Failures are told apart alike, whether they are counted now or were stored."""
    listed = {row["id"]: row for row in home.rows("status --all")}
    for run in runs:
        baseline = [r for r in runs if r.id < run.id and (r.by, r.state) == (run.by, "finished")]
        matches = list(compare(baseline, "label:branch=main", [run], str(run.id)))
        fresh = [(what, after) for what, _, after in matches if not after.known]
        failures = [what for what, after in fresh if after.status in FAILURES]
        old = failures.count("still_failing")
        row = listed[run.id]
        assert (row["failed"], row["old"]) == (len(failures) - old, old), run.id
        has_regressed = len(failures) > old or any(what in REGRESSIONS for what, _ in fresh)
        assert (row["verdict"] == "failed") == has_regressed, run.id


def wait_until_judged(farm):
    unjudged = "SELECT count(*) FROM runs WHERE verdict IS NULL"
    wait_for(lambda: farm.value(unjudged) == 0, "every run's verdict")


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPUFARM_SEEDS", "2"))))
def test_comparisons_agree_with_a_plain_reading(lab, seed):
    rng = random.Random(seed)
    runs = draw_runs(rng)
    farm, other = lab.farm(), lab.farm(name="other")
    write_runs(farm, runs)
    check_verdicts(farm, runs)
    check_comparisons(farm, runs, rng, 5)

    farm.gpufarm("export runs.db")
    other.gpufarm("import runs.db")
    wait_until_judged(other)
    check_verdicts(other, runs)
    check_comparisons(other, runs, rng, 20)

    pruned = 5
    with History(other).db as db:
        db.execute("UPDATE run SET finished_ms = 1 << 50 WHERE id > ?", (pruned,))
    db.close()
    other.gpufarm("prune --older-than 1d")
    check_comparisons(other.enrol("reader", "carol"), runs[pruned:], rng, 5)
