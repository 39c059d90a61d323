"""The logs of a real PyTorch transformer step import, and their cases pass."""

import sys
from pathlib import Path

from support.tools import skip_without_module

skip_without_module("torch")

STEP = Path(__file__).parent / "python/transformer_step.py"


def test_a_transformer_step(lab, home):
    logging = {
        "CUBLAS_LOGINFO_DBG": "1",
        "CUBLAS_LOGDEST_DBG": "cublas.log",
        "CUBLASLT_LOG_LEVEL": "2",
        "CUBLASLT_LOG_FILE": "cublaslt.log",
    }
    home.run(sys.executable, STEP, env=logging)
    done = home.gpufarm("import-log cublas.log cublaslt.log")
    assert " 0 approximated, 0 more left out" in done.stderr
    lab.write("step.yaml", done.stdout)
    print(done.stderr, home.gpufarm("run step.yaml").stdout)
    rows = home.sql("SELECT case_key, status FROM results")
    assert len(rows) == done.stdout.count("{op:")
    assert {row["status"] for row in rows} == {"pass"}
    for word in "impl=typed", "impl=cublas ", "dtype=bf16", "epilogue=bias", "batch=16", "stridea=":
        assert any(word in row["case_key"] for row in rows)
