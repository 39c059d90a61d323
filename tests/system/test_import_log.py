"""import-log. The logs are excerpts of what PyTorch 2.11 gave on an H100."""

import itertools
import random
from pathlib import Path

import pytest

LOGS = Path(__file__).parent / "logs"
CUBLAS = (LOGS / "cublas-13.1.log").read_text()
LT = (LOGS / "cublaslt-13.1.log").read_text()
GELU = next(line for line in LT.splitlines() if "[Trace]" in line and "GELU" in line)
SIDE_BY_SIDE = "ld=48 batchCount=3 stridedBatchOffset=16"

CUBLAS_CASES = [
    "gemv m=48 n=64 transa=t",
    "gemm algo=99 dtype=f16 impl=cublas k=48 m=1 n=64 reduce=out",
    "gemm dtype=c64 impl=typed k=32 n=24 transb=c",
    "trsm impl=batched m=48 n=64 transa=t",
    "gemm batch=3 compute=tf32 impl=typed k=48 m=16 n=64 strideb=0",
]
LT_CASES = [
    "gemm beta=1 impl=cublaslt k=48 n=64 transa=t workspace=196608",
    "gemm dtype=f16 epilogue=gelu_bias impl=cublaslt k=48 n=64 transa=t workspace=1048576",
    "gemm dtype=e4m3 impl=cublaslt k=48 n=64 transa=t workspace=1048576",
    "gemm batch=3 compute=tf32 impl=cublaslt k=48 m=16 n=64 strideb=0 workspace=0",
]


def cases_of(lab, home, matrix):
    lab.write("imported.yaml", matrix)
    return [row["case_key"] for row in home.rows("run imported.yaml --device cpu --dry-run")]


def test_distinct_calls_become_a_matrix_and_the_rest_are_named(lab, home):
    done = home.gpufarm("import-log", lab.write("a.log", CUBLAS * 2), "-", stdin=LT)
    assert cases_of(lab, home, done.stdout) == CUBLAS_CASES + LT_CASES
    assert done.stdout.count("}  # 2 calls") == len(CUBLAS_CASES)
    for text in done.stdout, done.stderr:
        assert "left out 2 calls of cublasSdot_v2: gpufarm has no such operation" in text
    assert "9 cases from 14 calls; 0 approximated, 2 more left out" in done.stderr


def test_a_log_as_people_save_it_gives_the_same_matrix(lab, home):
    clean = home.gpufarm("import-log", lab.write("a.log", LT + CUBLAS)).stdout
    lines = (LT + CUBLAS).splitlines()
    saved = "\ufeff" + "".join(f"[rank0]: {line}\r\n\r\nloss 0.5\r\n" for line in lines)
    assert home.gpufarm("import-log", lab.write("b.log", saved)).stdout == clean
    assert home.gpufarm("import-log", lab.write("c.log", "\r".join(lines))).stdout == clean


@pytest.mark.parametrize(
    ("log", "old", "new", "words"),
    [
        (CUBLAS, "DEFAULT_TENSOR_OP(99)", "ALGO5_TENSOR_OP(105)", "algo: 105,"),
        (CUBLAS, "DEFAULT_TENSOR_OP(99)", "ALGO7(7)", "algo: 7,"),
        (LT, "Adesc=[type=R_8F_E4M3", "Adesc=[type=R_8F_E5M2", "dtype: e5m2,"),
        (LT, "ld=16 batchCount=3 stridedBatchOffset=768", SIDE_BY_SIDE, "stridea: 16,"),
        (LT, "Offset=768", "Offset=8", "approximated 1 call of cublasLtSSSMatmul: the matrices"),
        (LT, " aScalePointer", " fastAccumulationFlag=1 aScalePointer", "fast accumulation"),
        (CUBLAS, "i!  k: ", "i!  m: type=int; val=9\ni!  k: ", "GemmEx: its entry is cut short"),
        (CUBLAS, CUBLAS[CUBLAS.rindex("\ni! Time") :], "", "Batched: its entry is cut short"),
    ],
    ids=itertools.count(),
)
def test_details_of_a_call(home, log, old, new, words):
    assert words in home.gpufarm("import-log -", stdin=log.replace(old, new)).stdout


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("EPILOGUE_GELU_BIAS", "EPILOGUE_BGRADB", "there is no case with EPILOGUE_BGRADB"),
        ("Bdesc=[type=R_16F", "Bdesc=[type=R_16BF", "A and B have different types"),
        ("ld=48]", "ld=48 order=ORDER_ROW]", "its matrices are not column-major"),
        ("transa=OP_T", "transa=OP_T aScaleMode=VEC32_UE8M0", "it scales by rows or by blocks"),
        ("ld=48]", "ld=47]", "lda"),
        (GELU[GELU.index(" workSpace=") :], "", "its entry is cut short"),
    ],
)
def test_what_no_case_can_stand_for_is_left_out(home, old, new, reason):
    done = home.gpufarm("import-log -", stdin=f"{GELU}\n{GELU.replace(old, new)}\n")
    (remark,) = [line for line in done.stdout.splitlines() if line.startswith("#")]
    assert remark.startswith("# left out 1 call of cublasLtMatmul: ") and reason in remark
    assert "1 case from 1 call" in done.stderr


def test_a_file_with_no_call_is_refused(lab, home):
    assert "CUBLASLT_LOG_LEVEL=2" in home.gpufarm("import-log -", stdin="hello\n", status=2).stderr
    assert "absent.log: No such file" in home.gpufarm("import-log absent.log", status=2).stderr
    assert home.gpufarm("import-log -", stdin=GELU[:200], status=2).stdout == ""


def test_a_damaged_log_still_gives_a_valid_matrix(lab, home):
    draw = random.Random(0)
    damaged = bytearray((CUBLAS + LT).encode() * 100)
    for _ in range(3000):
        damaged[draw.randrange(len(damaged))] = draw.choice(b"\0\n\r =[](:#\x85\xff-9")
    done = home.gpufarm("import-log", lab.write("a.log", bytes(damaged)))
    assert set(cases_of(lab, home, done.stdout)) >= {*CUBLAS_CASES, *LT_CASES}
