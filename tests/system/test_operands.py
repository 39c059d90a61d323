"""Users' own matrices: the values that reach the library, on one machine and across a farm."""

import json
import re

import numpy as np
import pytest

from support.paths import AGENT, ROOT
from support.waiting import wait_for

CPU = "--device cpu"
MATRIX = np.arange(1.0, 7.0).reshape(2, 3)


def save(lab, name, array, version=None):
    with (lab.path / name).open("wb") as file:
        np.lib.format.write_array(file, np.asanyarray(array), version=version)
    return name


def keys(home, words):
    return [job["case_key"] for job in home.rows(f"run {words} {CPU} --dry-run")]


def digests(results):
    assert {row["status"] for row in results} == {"pass"}
    return {row["digest"] for row in results}


def test_the_same_values_are_the_same_case_whatever_wrote_them(lab, home):
    names = [
        save(lab, "c.npy", MATRIX),
        save(lab, "fortran.npy", np.asfortranarray(MATRIX)),
        save(lab, "v2.npy", MATRIX, version=(2, 0)),
        save(lab, "v3.npy", MATRIX, version=(3, 0)),
        *(
            save(lab, f"type{i}.npy", MATRIX.astype(dtype))
            for i, dtype in enumerate([">f8", ">f4", "<f2", ">i2", "u1", "i8"])
        ),
        lab.write(
            "a.mtx", "%%MatrixMarket matrix array real general\n2 3\n1\n4\n2\n5\n3\n6\n"
        ).name,
    ]
    found = keys(home, f"gemm dtype=f64 a={','.join(f'@{name}' for name in names)}")
    assert len(found) == len(names)
    assert len(set(found)) == 1
    assert re.fullmatch(r"gemm a=@[0-9a-f]{64} dtype=f64 k=3 m=2", found[0])


def test_every_half_precision_value_is_read_as_numpy_reads_it(lab, home):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    save(lab, "half.npy", halves)
    save(lab, "single.npy", halves.astype(np.float32))
    first, second = keys(home, "gemm dtype=f32 a=@half.npy,@single.npy")
    assert first == second


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_the_library_multiplies_the_very_matrices_that_were_given(lab, home, dtype):
    """A B and I (A B) have the same bits only if A, B and NumPy's product all arrive rightly."""
    rng = np.random.default_rng(1)
    unit = 1j if dtype is np.complex128 else 0

    def integers(*shape):
        return (rng.integers(1, 9, shape) + unit * rng.integers(1, 3, shape)).astype(dtype)

    a, b, c = integers(2, 3, 5), integers(2, 5, 4), integers(2, 3, 4)
    arrays = {"a": a, "b": np.asfortranarray(b), "c": c, "i": np.eye(3, dtype=dtype)}
    for name, array in {**arrays, "product": a @ b + c}.items():
        save(lab, f"{name}.npy", array)

    layouts = "transa=n,t,c transb=n,c"
    given = home.rows(f"run gemm a=@a.npy b=@b.npy c=@c.npy beta=1 {layouts} {CPU}")
    wanted = home.rows(f"run gemm a=@i.npy b=@product.npy {CPU}")
    assert digests(given) == digests(wanted)
    params = json.loads(given[0]["params"])
    assert [params[name] for name in ("m", "n", "k", "batch")] == [3, 4, 5, 2]
    assert params["dtype"] == ("c128" if unit else "f32")


def test_a_path_in_yaml_is_relative_to_that_file(lab, home):
    lab.write("suite/m.yaml", "cases:\n  - op: gemm\n    a: {file: a.npy}\n")
    save(lab, "suite/a.npy", MATRIX)
    assert keys(home, "suite/m.yaml") == keys(home, "gemm a=@suite/a.npy")


def test_data_cross_the_farm_and_are_kept_for_a_replay(lab, farm):
    agent = farm.add_agent("node")
    user = farm.enrol("user", "ann")
    several_chunks = np.random.default_rng(2).standard_normal((700, 500))
    save(lab, "big.npy", several_chunks)
    (here,) = user.rows(f"run gemm a=@big.npy n=4 {CPU}")
    (there,) = user.rows(f"submit gemm a=@big.npy n=4 {CPU} --wait")
    assert (there["status"], there["digest"]) == ("pass", here["digest"])

    (lab.path / "big.npy").unlink()
    (agent.path / "cache/blobs" / json.loads(there["params"])["a"][1:]).unlink()
    for result in (here["result"], there["result"]):
        assert "is now `pass`, with the same bits" in user.gpufarm("replay", result).stderr
    assert farm.value("SELECT count(*) FROM results") == 2

    refused = user.gpufarm(f"submit gemm a=@{'0' * 64} {CPU}", status=2)
    assert "no such data" in refused.stderr


def test_an_agent_keeps_the_files_used_last_and_all_that_a_lease_needs(lab, farm):
    agent = farm.enrol("agent", "node")
    lab.write("node/agent.conf", "[agent]\nfile_budget = 1MiB\n")
    files = [save(lab, f"{i}.npy", np.full((220, 220), i + 0.1)) for i in range(4)]  # two fit
    agent.gpufarm(f"run gemm a=@{files.pop()} n=1 {CPU}")
    (own,) = (agent.path / "blobs").iterdir()
    agent.start(AGENT)
    wait_for(lambda: "online" in farm.gpufarm("agents").stdout, "the agent")

    def use(words):
        (result,) = farm.rows(f"submit gemm {words} {CPU} --wait")
        return json.loads(result["params"])["a"][1:]

    def kept():
        return {path.name for path in (agent.path / "cache/blobs").iterdir() if path.is_file()}

    first, _, _, third = (use(f"a=@{files[i]} n=1") for i in (0, 1, 0, 2))
    assert kept() == {first, third}
    use("a=@{} b=@{} c=@{} beta=1".format(*files))
    wait_for(lambda: len(kept()) == 2, "the files to fit again")
    assert own.exists()


def test_data_of_another_shape_are_an_error_and_never_a_verdict(lab, home):
    save(lab, "a.npy", MATRIX)
    (key,) = (row["case_key"] for row in home.rows(f"run gemm a=@a.npy {CPU}"))
    (result,) = home.rows(f"run {key.replace('m=2', 'm=5')} {CPU}", status=3)
    assert result["status"] == "error"
    assert "2 x 3" in result["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gemm a=@absent.npy", "absent.npy: No such file"),
        ("gemm a=@a.npy m=4", "makes m=2, but m is also 4"),
        ("gemm a=@a.npy b=@a.npy", "makes k=2, but k is also 3"),
        ("gemm a=@a.npy b=@complex.npy", "choose one with dtype="),
        ("gemm a=@complex.npy dtype=f32", "would drop its imaginary parts"),
        ("gemm a=@four.npy", "reshape it"),
        ("gemm a=@objects.npy", "its dtype is |O"),
        ("gemm a=@short.npy", "cut short"),
        ("gemm a=@several.npz", "save one array"),
        ("gemm a=@bad.mtx", "bad.mtx:3:"),
        ("syevd a=@a.npy", "must be square"),
    ],
)
def test_a_bad_file_exits_2_and_touches_nothing(lab, home, words, message):
    save(lab, "a.npy", MATRIX)
    save(lab, "complex.npy", MATRIX.T * 1j)
    save(lab, "four.npy", np.ones((2, 2, 2, 2)))
    save(lab, "objects.npy", np.array([None]))
    lab.write("short.npy", (lab.path / "a.npy").read_bytes()[:-1])
    np.savez(lab.path / "several.npz", MATRIX)
    lab.write("bad.mtx", "%%MatrixMarket matrix array real general\n1 1\none\n")
    assert message in home.gpufarm(f"run {words}", status=2).stderr
    assert not home.path.exists()


def test_the_manuals_recipe_for_eigh_runs(lab, home):
    manual = (ROOT / "docs/own-matrices.md").read_text()
    (words,) = re.findall(r"gpufarm (run syevd a=@factor.npy .*) --device", manual)
    save(lab, "factor.npy", (MATRIX.T @ MATRIX).astype(np.float32))
    assert "PASSED: 1 passed, 4 unsupported" in home.gpufarm(f"{words} {CPU}").stdout


def test_a_users_matrix_shows_a_real_fault_on_the_release_that_has_it(lab, home, openblas):
    save(lab, "tiny_pivot.npy", [[2.0**-1030, 1], [0, 3]])
    home.gpufarm("stack add old", openblas("0.3.21"))
    home.gpufarm("stack add new", openblas("0.3.28"))
    results = home.rows(f"run getrf a=@tiny_pivot.npy {CPU} --stack old,new", status=1)
    assert {row["stack"]: row["status"] for row in results} == {"old": "fail", "new": "pass"}


@pytest.mark.parametrize(
    ("words", "shape", "sizes"),
    [
        ("gemv m=3 x=@f.npy", 5, (3, 5)),
        ("gemv n=3 transa=t,c x=@f.npy", 5, (5, 3)),
        ("gemv n=3 beta=1 y=@f.npy", 5, (5, 3)),
        ("gemv m=3 beta=1 transa=t y=@f.npy", 5, (3, 5)),
        ("trsm n=3 a=@f.npy", (5, 5), (5, 3)),
        ("trsm m=3 side=r a=@f.npy", (5, 5), (3, 5)),
        ("trsm side=l,r a=@f.npy", (5, 5), (5, 5)),
    ],
)
def test_a_file_sets_the_size_that_transa_or_side_gives_it(lab, home, words, shape, sizes):
    save(lab, "f.npy", np.full(shape, 0.3))
    home.gpufarm(f"run {words} {CPU}")
    rows = home.sql(
        "SELECT DISTINCT json_extract(params, '$.m'), json_extract(params, '$.n'), status "
        "FROM results"
    )
    assert [tuple(row.values()) for row in rows] == [(*sizes, "pass")]


def test_a_solution_that_rightly_overflows_is_no_failure(lab, home):
    save(lab, "steep.npy", np.eye(60) - 10 * np.eye(60, k=-1))  # row i of X is about 10^i
    results = home.rows(f"run trsm a=@steep.npy n=2 uplo=l dtype=f32,f64 {CPU}")
    assert sorted(row["status"] for row in results) == ["pass", "unsupported"]


def test_terms_that_overflow_a_double_may_give_either_infinity(lab, home):
    save(lab, "vast.npy", 1e200 * np.random.default_rng(0).standard_normal((40, 40)))
    home.gpufarm(f"run gemm a=@vast.npy b=@vast.npy dtype=f64 {CPU}")


def test_a_small_last_matrix_of_a_large_batch_is_checked_in_full(lab, home):
    a = np.random.default_rng(0).standard_normal((2, 400, 500), np.float32)
    a[1] *= 1e-9
    home.gpufarm(f"run gemm a=@{save(lab, 'a.npy', a)} n=400 {CPU}")
    assert home.value("SELECT method FROM results") == "full"


def test_data_that_rounding_swamps_are_no_pass(lab, home):
    # Scores near 8e8 have rounding errors in the hundreds, so any softmax of them is right.
    save(lab, "far.npy", 1e4 + np.random.default_rng(0).standard_normal((40, 64), np.float32))
    (result,) = home.rows(f"run attention q=@far.npy k=@far.npy {CPU}", status=3)
    assert "nothing can be checked" in result["reason"]
