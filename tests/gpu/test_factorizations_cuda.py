"""The factorizations on a real card."""

import pytest

IMPLS = {
    "potrf": "legacy,generic,batched",
    "getrf": "legacy,generic,batched",
    "geqrf": "legacy,generic,batched",
    "syevd": "legacy,generic,jacobi,jacobi_batched",
    "gesvd": "legacy,generic,jacobi,jacobi_batched",
}
DTYPES = "dtype=f32,f64,c64,c128"


@pytest.mark.parametrize("op", IMPLS)
def test_every_routine_passes_with_errors_of_the_expected_size(home, op):
    home.gpufarm(f"run {op} {DTYPES} impl={IMPLS[op]} n=30 lda=33 batch=3 input=normal,conditioned")
    assert home.sql("SELECT DISTINCT status FROM results") == [{"status": "pass"}]
    assert (
        home.value("SELECT min(rmse / expected_rmse) FROM outputs WHERE name <> 'imaginary'") > 0.01
    )


@pytest.mark.parametrize("op", IMPLS)
def test_the_card_measures_errors_that_a_tight_limit_refuses(home, op):
    home.gpufarm(f"run {op} {DTYPES} n=300 limit=1e-18", status=1)
    assert home.sql("SELECT DISTINCT status FROM results") == [{"status": "fail"}]


def test_no_jacobi_matrix_of_many_stops_too_far_from_diagonal(home):
    for op in ("syevd", "gesvd"):
        home.gpufarm(f"run {op} dtype=f32,f64 impl=jacobi_batched n=3,16 batch=5000")
    assert home.value("SELECT count(*) FROM results WHERE score < 0.7") == 8


def test_refusals_are_verified_in_a_mixed_batch(home):
    home.gpufarm(f"run potrf {DTYPES} impl={IMPLS['potrf']} n=300 batch=4 input=indefinite,lowrank")
    assert home.value("SELECT count(*) FROM results WHERE status = 'pass'") == 24


def test_what_a_routine_cannot_do_is_unsupported(home):
    home.gpufarm("run gesvd m=33 n=40 impl=legacy,jacobi,jacobi_batched")
    rows = home.sql(
        "SELECT json_extract(params, '$.impl') AS impl FROM results WHERE status = 'unsupported'"
    )
    assert {row["impl"] for row in rows} == {"legacy", "jacobi_batched"}


def test_inputs_have_the_same_bits_as_on_the_cpu(home):
    # getrf leaves a single row as it is, so the digest is that of the input.
    inputs = "normal,uniform,integers,graded,rank1,conditioned,clustered,huge,tiny"
    words = f"run getrf {DTYPES} m=1 n=77 batch=3 input={inputs}"
    home.gpufarm(words, status=None)
    home.gpufarm(words, "--device", "cpu")
    query = "SELECT case_key FROM results GROUP BY 1 HAVING count(DISTINCT digest) = 1"
    assert home.value("SELECT count(digest) FROM results") == 72
    assert len(home.sql(query)) == 36
