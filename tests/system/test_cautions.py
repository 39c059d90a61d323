"""What gpufarm says when a user's data test less than they seem to."""

import numpy as np

CPU = "--device cpu"
DEFINITE = np.array([[4.0, 1.0], [1.0, 3.0]])


def notes(lab, home, array, words):
    np.save(lab.path / "a.npy", array)
    printed = home.gpufarm(f"run {words} a=@a.npy {CPU} --dry-run").stderr
    return [line for line in printed.splitlines() if "a.npy" in line]


def test_ordinary_data_get_no_note(lab, home):
    assert notes(lab, home, np.add(DEFINITE, [[0, 1e-6], [0, 0]]), "syevd dtype=f32,f64") == []
    assert notes(lab, home, np.add(DEFINITE, [[0, 1j], [-1j, 0]]), "potrf") == []
    assert notes(lab, home, np.triu(DEFINITE), "trsm") == []


def test_values_that_are_not_finite_are_counted(lab, home):
    (note,) = notes(lab, home, [[np.nan, 1.0], [-np.inf, 2.0]], "getrf dtype=f32,f64")
    assert "NaN or infinity, in 2 of its 4 values" in note


def test_a_conversion_that_loses_the_values_is_named(lab, home):
    half, quarter = notes(lab, home, 1e5 * DEFINITE, "gemm dtype=f32,f16,e4m3")
    assert "up to 4e+05, and in f16 the largest become infinite" in half
    assert "in e4m3 the largest are clipped" in quarter
    (note,) = notes(lab, home, 1e-60 * DEFINITE, "gemm dtype=f64,c64")
    assert "in c64 they all become 0" in note


def test_a_triangle_that_goes_unread_is_named(lab, home):
    (note,) = notes(lab, home, [DEFINITE, np.triu(DEFINITE)], "syevd")
    assert "a.npy is not symmetric, and syevd reads only" in note
    (note,) = notes(lab, home, np.add(DEFINITE, [[0, 1j], [1j, 0]]), "potrf")
    assert "not Hermitian" in note


def test_a_pass_with_nothing_to_measure_says_so(lab, home):
    np.save(lab.path / "good.npy", DEFINITE)
    np.save(lab.path / "negative.npy", -DEFINITE)
    printed = home.gpufarm(f"run potrf a=@good.npy,@negative.npy {CPU}").stdout
    refused = home.value("SELECT id FROM results WHERE job = 1")
    (line,) = [line for line in printed.splitlines() if "no finite output" in line]
    assert line.startswith(f"r{refused} passed with no finite output to measure")
