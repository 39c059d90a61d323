"""The BLAS operations on real releases of OpenBLAS: no false alarm, and a real fault found."""

import json

import pytest

from support.planted import planted

CPU = "--device cpu"
CURRENT = "0.3.34"
LAPACK = "dtype=f64,f32,c64,c128"
INPUTS = "input=normal,uniform,ones,exact,zeros,constant,identity,graded,nan,inf,subnormal,huge"
HEALTHY = [
    f"gemm {LAPACK} m=1,34 n=5 k=0,1,70 transa=n,c alpha=1,0,-0.7 beta=0,1.3 {INPUTS}",
    f"gemm {LAPACK} m=9 n=33 k=8 transb=t,c batch=0,3 lda=11 ldc=10 offset=1 input=normal,exact",
    "gemm m=8 n=5 k=7 batch=3 lda=30 ldb=30 ldc=30 stridea=0,9,241 strideb=dense,0,8"
    " stridec=10,129 transa=n,t beta=0,2 input=normal,exact",
    "gemm n=1 k=30000 dtype=f32,f64 input=constant value=0.1,0.7,-3.3",
    f"gemv {LAPACK} m=1,9 n=0,33 transa=n,c incx=1,-2 incy=3 beta=0,1.3 {INPUTS}",
    f"trsm {LAPACK} m=5 n=18 side=l,r uplo=l,u transa=n,c diag=n,u alpha=0,-0.7 {INPUTS}",
    f"scal {LAPACK} n=0,1,17 alpha=0,0.7 incx=1,3 {INPUTS}",
    f"nrm2 {LAPACK} n=0,1,33,3000 incx=1,3 {INPUTS}",
    "gemm m=64 n=64 k=16 lda=1073741888",
]


@pytest.fixture(autouse=True)
def _one_thread(home):
    home.env["OPENBLAS_NUM_THREADS"] = "1"


def add_planted(home, *faults):
    home.gpufarm("stack add planted", planted(home.lab.path / "planted", *faults))


def test_a_healthy_library_raises_no_alarm(home, openblas):
    home.gpufarm("stack add current", openblas(CURRENT))
    for matrix in HEALTHY:
        home.gpufarm(f"run {matrix} {CPU} --stack current")
    assert home.value("select count(*) from results where status != 'pass'") == 0
    assert home.value("select count(distinct op) from results") == 5


def test_the_expected_error_is_that_of_a_plain_sum(home):
    home.gpufarm(f"run gemm n=48 k=200 dtype=f32,f64 input=normal,uniform {CPU}")
    for row in home.sql("select rmse, expected_rmse, mean_abs, max_abs from outputs"):
        assert 0.1 < row["rmse"] / row["expected_rmse"] < 1.2
        assert 0 < row["mean_abs"] < row["rmse"] < row["max_abs"]


def test_a_sweep_of_values_finds_the_one_release_whose_zscal_is_wrong(home, openblas):
    home.env["OPENBLAS_CORETYPE"] = "Haswell"
    for version in ("0.3.26", "0.3.27"):
        home.gpufarm("stack add", f"v{version}", openblas(version))
    sweep = "scal dtype=c128 n=1..9 alpha=2i,0.3-1.1i input=normal,huge"
    home.gpufarm(f"run {sweep} {CPU} --stack v0.3.26,v0.3.27", status=1)
    failed = home.sql(
        "select distinct openblas, json_extract(params, '$.input') as input "
        "from results where status = 'fail'"
    )
    assert failed == [{"openblas": "0.3.27", "input": "huge"}]


def test_repeats_say_whether_the_bits_are_the_same(home):
    add_planted(home, "jitter 65", "wrong_sometimes 66")
    home.gpufarm(f"run gemm n=64,65 repeat=4 {CPU} --stack planted")
    methods = [row["method"] for row in home.sql("select method from results order by case_key")]
    assert methods == ["full; the same bits in 4 runs", "full; 4 different results in 4 runs"]
    home.gpufarm(f"run gemm n=66 repeat=100 {CPU} --stack planted", status=1)


def test_a_limit_overrides_the_model_both_ways_and_is_recorded(home):
    add_planted(home, "one_element 40", "one_nan 41")
    home.gpufarm(f"run gemm n=39..41 limit=1e-9,0.04,0.06 {CPU} --stack planted", status=1)
    passed = home.sql(
        "select json_extract(params, '$.n'), limit_override "
        "from results where status = 'pass' order by 1, 2"
    )
    assert [tuple(row.values()) for row in passed] == [(39, 0.04), (39, 0.06), (40, 0.06)]


def test_a_failure_says_where_the_wrong_elements_are(home):
    add_planted(home, "repeats_tile")
    home.gpufarm(f"run gemm n=64 input=exact {CPU} --stack planted", status=1)
    (output,) = json.loads(home.value("select detail from results"))["outputs"]
    assert (output["rule"], output["shape"]) == ("exact", [64, 64, 1])
    assert output["box"] == [[16, 16, 0], [31, 31, 0]]
    assert output["map"] == ["." * 16] * 4 + ["....####" + "." * 8] * 4 + ["." * 16] * 8
    assert 250 < output["wrong"] <= 256
    assert output["examples"][0]["at"] == output["first"]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("gemm m=8 lda=7", "lda=7 is less than its matrix's rows"),
        ("gemm alpha=2i", "alpha is complex but the dtype is real"),
        ("gemm dtype=i8 alpha=0.5", "alpha must be a whole number"),
        ("gemm scale_a=2", "use alpha"),
        ("gemm limit=-1", "limit must be finite and positive"),
        ("gemv incx=0", "must not be 0"),
    ],
)
def test_contradictions_are_refused(home, case, message):
    assert message in home.gpufarm(f"run {case} {CPU}", status=2).stderr


def test_a_case_too_large_for_the_device_is_an_error_at_once(home):
    done = home.gpufarm(f"run gemm n=2147483647 batch=2147483647 {CPU}", status=3)
    assert "of memory" in done.stdout + done.stderr


def test_a_core_type_that_openblas_passes_over_is_not_a_pass(home):
    results = home.rows(f"run gemm n=8 {CPU} --env OPENBLAS_CORETYPE=nehalem,Nehalam", status=3)
    assert [row["status"] for row in results] == ["pass", "unsupported"]
    assert "no kernels for OPENBLAS_CORETYPE=Nehalam" in results[1]["reason"]
