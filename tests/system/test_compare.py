"""`gpufarm compare` and --baseline, on real runs and on made-up histories."""

import csv
import io
import json
import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from support.histories import History, Place
from support.planted import planted, planted_lapack

GEMMS = "gemm m=3 n=5..8 k=4 --device cpu"
T4 = Place()
NEWER = replace(T4, cublas="12.6.4")


def changes(home, *words, status):
    rows = home.rows("compare", *words, "--all", status=status)
    return {row["case_key"]: row["change"] for row in rows}


def metrics(errors, expected):
    rmse = math.sqrt(sum(error * error for error in errors) / len(errors))
    sizes = [abs(error) for error in errors]
    mean = sum(sizes) / len(sizes)
    return {"max_abs": max(sizes), "mean_abs": mean, "rmse": rmse, "expected_rmse": expected}


def test_two_stacks_of_a_real_run(lab, home):
    home.gpufarm("stack add old", planted(lab.path / "old", "wrong 5", "wrong 6"))
    home.gpufarm("stack add new", planted(lab.path / "new", "wrong 6", "wrong 7", "one_ulp 8"))
    home.gpufarm(f"run {GEMMS} --stack old,new", status=1)
    assert changes(home, "stack=old", "last+stack=new", status=1) == {
        "gemm k=4 m=3 n=5": "fixed",
        "gemm k=4 m=3 n=6": "still_failing",
        "gemm k=4 m=3 n=7": "new_failure",
        "gemm k=4 m=3 n=8": "changed_bits",
    }
    printed = home.gpufarm("compare stack=old stack=new", status=1).stdout
    assert "stack old new 4" in " ".join(printed.split())
    assert printed.splitlines()[-1].startswith("REGRESSED: 4 matched: new failure 1, fixed 1")


@pytest.mark.parametrize(
    ("before", "after", "change", "status"),
    [
        ("pass", "pass", "same", 0),
        ("pass", "crash", "new_failure", 1),
        ("unsupported", "fail", "new_failure", 1),
        ("pass", "unsupported", "lost_support", 1),
        ("fail", "crash", "still_failing", 0),
        ("fail", "unsupported", "now_refused", 0),
        ("unsupported", "pass", "new_support", 0),
        ("unsupported", "unsupported", "still_unsupported", 3),
        ("pass", "error", "error", 3),
        ("error", "pass", "only_in_b", 3),
    ],
)
def test_each_change_of_status(home, before, after, change, status):
    history = History(home)
    history.add_run([("gemm", T4, before)])
    history.add_run([("gemm", T4, after)])
    assert changes(home, "1", "2", status=status) == {"gemm": change}


def test_only_the_named_axis_may_differ(home):
    history = History(home)
    tf32 = replace(T4, variables=(("NVIDIA_TF32_OVERRIDE", "1"),))
    history.add_run([("gemm", T4, "pass")])
    for place in (NEWER, replace(T4, model="A100"), tf32):
        run = history.add_run([("gemm", place, "fail")])
        assert "1 only in 1" in home.gpufarm("compare 1", run, status=3).stdout
    for sides in (
        "stack=cublas@12.4+device=T4 stack=cublas@12.6+device=T4",
        "1+device=T4 device=A100",
        "1 env:NVIDIA_TF32_OVERRIDE=1",
    ):
        rows = home.rows(f"compare {sides}", status=1)
        assert [row["before"] for row in rows if row["regression"]] == ["r1"]


def test_a_hosts_settings_for_its_cards_do_not_part_its_cpu_results(home):
    words = f"run {GEMMS} --env CUDA_LAUNCH_BLOCKING=1"
    home.env["OPENBLAS_NUM_THREADS"] = "1"
    home.gpufarm(words)
    home.env["NVIDIA_TF32_OVERRIDE"] = "0"
    home.gpufarm(words)
    assert set(changes(home, "1", "2", status=0).values()) == {"same"}
    recorded = json.loads(home.value("SELECT DISTINCT env FROM results"))
    assert (recorded["OPENBLAS_NUM_THREADS"], recorded["CUDA_LAUNCH_BLOCKING"]) == ("1", "1")
    assert "NVIDIA_TF32_OVERRIDE" not in recorded


def test_the_cpu_matches_a_card_though_each_has_its_own_variables(home):
    cpu = replace(T4, model="cpu", variables=(("OPENBLAS_NUM_THREADS", "1"),))
    card = replace(T4, variables=(("NVIDIA_TF32_OVERRIDE", "0"),))
    History(home).add_run([("gemm", cpu, "pass"), ("gemm", card, "fail")])
    assert changes(home, "device=cpu", "device=T4", status=1) == {"gemm": "new_failure"}


def test_the_newest_submitted_result_counts_and_probes_do_not(home):
    history = History(home)
    history.add_run([("gemm", T4, "fail"), ("gemm", NEWER, "pass")])
    history.add_run([("gemm", T4, "pass"), ("gemm", NEWER, "fail")])
    history.add_run([("gemm", T4, "error")])
    history.add_run([("gemm", T4, "fail")], kind="bisect")
    history.add_run([("gemm", NEWER, "pass"), ("gemm n=1", NEWER, "fail")], kind="shrink")
    sides = ("stack=cublas@12.4.5", "stack=cublas@12.6.4")
    assert changes(home, *sides, status=1) == {"gemm": "new_failure"}


def test_no_result_is_compared_with_itself(home):
    history = History(home)
    other = replace(T4, card="GPU-1")
    for status in ("pass", "fail"):
        history.add_run([("gemm", T4, status), ("gemm", other, status)], labels={"branch": "main"})
    for sides in ("label:branch=main 2", "device=T4 2", "device=T4 label:branch=main"):
        assert changes(home, *sides.split(), status=1) == {"gemm": "new_failure"}
    assert "the same results" in home.gpufarm("compare 2 2", status=3).stdout


def test_one_card_of_a_model_cannot_hide_another(home):
    history = History(home)
    other = replace(T4, card="GPU-1", driver="580.1")
    history.add_run([("gemm", T4, "pass"), ("gemm", other, "fail")])
    history.add_run([("gemm", T4, "fail"), ("gemm", other, "pass")])
    rows = home.rows("compare 1 2", status=1)
    assert {row["after_driver"]: row["change"] for row in rows} == {
        "550.54": "new_failure",
        "580.1": "fixed",
    }


def test_rounding_noise_is_not_drift_and_lost_bits_are(home):
    rng = random.Random(4)

    def result(number, digest, size, graded=False, sigma=1.0):
        errors = [rng.gauss(0, sigma) * (0.3**i if graded else 1) for i in range(size)]
        return (f"gemm seed={number}", T4, "pass", digest, metrics(errors, expected=1))

    history = History(home)
    kinds = [(rng.choice([1, 2, 3, 5, 9, 16, 64]), rng.random() < 0.3) for _ in range(3000)]
    for digest in (1, 2):
        history.add_run([result(i, digest, *kind) for i, kind in enumerate(kinds)])
    assert Counter(changes(home, "1", "2", status=0).values()) == {"changed_bits": len(kinds)}

    history.add_run([result(0, 1, 4096, sigma=0.5), result(1, 1, 4096, sigma=0.5)])
    history.add_run([result(0, 2, 4096, sigma=1.5), result(1, 2, 4096, sigma=4)])
    assert list(changes(home, "3", "4", status=1).values()) == ["changed_bits", "accuracy_drift"]
    assert changes(home, "4", "3", status=0)["gemm seed=1"] == "more_accurate"


@pytest.mark.parametrize("op", ["potrf", "getrf", "geqrf"])
def test_a_factorization_that_loses_bits_within_its_limit_has_drifted(lab, home, op):
    home.gpufarm("stack add blunt", planted_lapack(lab.path / "blunt", op, "blunt_input"))
    home.gpufarm(f"run {op} n=24 --device cpu --stack system,blunt")
    assert changes(home, "stack=system", "stack=blunt", status=1) == {
        f"{op} n=24": "accuracy_drift"
    }


def test_a_label_is_text(home):
    history = History(home)
    label = "a'b\"+1.2"
    history.add_run([("=gemm", T4, "pass")], labels={"x.y": label})
    history.add_run([("=gemm", T4, "fail")], labels={"x.y": "other"})
    printed = home.gpufarm("compare", f"label:x.y={label}", "2", "--format", "csv", status=1).stdout
    (row,) = csv.DictReader(io.StringIO(printed))
    assert (row["change"], row["case_key"], row["before"]) == ("new_failure", "'=gemm", "r1")


@pytest.mark.parametrize(
    ("side", "complaint"),
    [
        ("stak=a", 'did you mean "stack"'),
        ("stack=", "needs a value"),
        ("stack=a+stack=b", "twice"),
        ("driver=new", "a driver is written"),
        ("r1", "is a result"),
        ("7", "no run 7"),
        ("", "give a run"),
    ],
)
def test_a_wrong_side_is_refused_and_queues_nothing(home, side, complaint):
    assert complaint in home.gpufarm("compare device=cpu", side, status=2).stderr
    assert complaint in home.gpufarm(f"run {GEMMS} --baseline", side, status=2).stderr
    assert home.value("SELECT count(*) FROM runs") == 0


def test_a_baseline_fails_a_run_only_for_what_is_new(lab, home):
    folder = planted(lab.path / "lib", "wrong 5", "wrong 9")
    home.gpufarm("stack add lib", folder)
    run = f"run {GEMMS} --stack lib --label branch=main --baseline label:branch=main"
    assert "selects no other finished run" in home.gpufarm(run, status=1).stdout
    assert "old fail: 1 gemm case" in home.gpufarm(run, status=0).stdout
    home.gpufarm("wait 1", status=1)  # a later run does not change what was new then

    planted(folder, "wrong 5", "wrong 6", "wrong 9")
    printed = home.gpufarm(run, status=1).stdout
    assert printed.index("new fail: 1 gemm case") < printed.index("old fail: 1 gemm case")
    home.gpufarm(f"run {GEMMS} --stack lib --baseline last", status=0)
    assert "baseline 3: 4 matched" in home.gpufarm("show last").stdout
    home.gpufarm("wait 4 --baseline 2", status=1)
    unmatched = home.gpufarm("run gemm n=9 --device cpu --stack lib --baseline 3", status=1)
    assert "1 unmatched, of which 1 failed" in unmatched.stdout


def test_a_baseline_that_matches_nothing_is_not_a_pass(home):
    run = f"run {GEMMS} --label branch=main --baseline"
    printed = home.gpufarm(run, "label:branch=main", status=3).stdout
    assert "there is nothing to compare" in printed
    home.gpufarm(run, "label:branch=main", status=0)
    home.gpufarm(run, "label:branch=mian", status=3)
    home.gpufarm("run scal n=8 --device cpu --baseline 1", status=3)


def test_a_baseline_takes_only_finished_runs_of_its_submitter(home):
    history = History(home)
    main = {"branch": "main"}
    failing = [("gemm", T4, "fail")]
    history.add_run([("gemm", T4, "pass"), ("scal", T4, "pass")], labels=main)
    history.add_run(failing, labels=main, by="mallory")
    history.add_run(failing, labels=main, state="cancelled")
    history.add_run(failing, labels=main, kind="bisect")
    run = history.add_run(failing, labels=main)
    home.gpufarm(f"wait {run} --baseline label:branch=main", status=1)
    home.gpufarm(f"wait {run} --baseline label:branch=main+by=mallory", status=0)
    assert "cancelled" in home.gpufarm(f"wait {run} --baseline 3", status=2).stderr

    lost = history.add_run([("gemm", T4, "pass"), ("scal", T4, "unsupported")])
    home.gpufarm(f"wait {lost}", status=0)
    printed = home.gpufarm(f"wait {lost} --baseline label:branch=main", status=1).stdout
    assert "lost support: 1 scal case" in printed


def test_a_user_compares_and_gates_on_a_farm(lab, farm):
    folder = planted(lab.path / "lib", "wrong 5")
    farm.add_agent("node", {"lib": folder})
    user = farm.enrol("user", "alice")
    submit = "submit gemm m=1 n=1..5 k=1..450 --device cpu --stack lib --wait"
    user.gpufarm(submit, status=1)
    user.gpufarm(submit, "--baseline", "last", status=0)
    assert len(user.rows("compare 1 2 --all")) == 2250
    assert "local run" in user.gpufarm("compare 1 local:1", status=2).stderr


def test_a_side_that_selects_nothing_is_named(home):
    home.gpufarm(f"run {GEMMS}")
    for sides in "label:branch=mian last", "last label:branch=mian":
        lines = home.gpufarm(f"compare {sides}", status=3).stdout.splitlines()
        (line,) = [line for line in lines if "selects no result" in line]
        assert line.startswith("label:branch=mian ")
