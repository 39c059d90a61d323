"""Runs the benchmarks that need a GPU and PyTorch, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = {
    "quick": "gpu_checks.py",
    "blas": "blas_checks.py",
    "solvers": "solver_checks.py",
    "solver-shapes": "solver_shapes.py",
    "fused": "fused_checks.py",
    "code": "user_code.py",
    "timing": "timing.py",
}


def main():
    parser = argparse.ArgumentParser(prog="bench-gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
    parts = parser.parse_args().parts or list(PARTS)
    for unknown in set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown}; there are {', '.join(PARTS)}")
    failed = []
    for part in parts:
        print(f"== {part}", flush=True)
        script = Path(__file__).with_name(PARTS[part])
        if subprocess.run([sys.executable, script], check=False).returncode != 0:
            failed.append(part)
    if failed:
        sys.exit(f"bench-gpu: these parts did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
