"""Makes a small history with the built programs, and prints it as SQL. Once for each format:

    PYTHONPATH=tests unshare -rmu python3 tests/formats/record.py > tests/formats/history_N.sql

The namespaces keep this machine's name and paths out of it.
"""

import contextlib
import socket
import sqlite3
import subprocess
from pathlib import Path

from support.lab import Lab
from support.planted import planted
from support.waiting import wait_for

FOLDER = Path("/srv")
SUBMIT = "submit --wait --device cpu"
MATRIX = "%%MatrixMarket matrix array real general\n2 2\n4\n1\n1\n3\n"
SCRIPT = "#!/bin/sh\necho 'the loss diverged'\nexit 1\n"


def make_runs(lab, farm):
    user = farm.enrol("user", "ci")
    cases = "gemm n=7..9 --label branch=main --stack"
    user.gpufarm(f"{SUBMIT} {cases} old,new", status=1)
    known = lab.write("known.yaml", "known:\n  - {reason: ticket 77, op: gemm, n: 8}\n")
    user.gpufarm(f"{SUBMIT} {cases} new --baseline 1 --known", known)
    user.gpufarm(f"{SUBMIT} gemm n=8 --stack old --mode perf")
    lab.write("a.mtx", MATRIX)
    farm.gpufarm("run potrf a=@a.mtx --device cpu --env OPENBLAS_NUM_THREADS=1")
    lab.write("train.sh", SCRIPT).chmod(0o755)
    farm.gpufarm("run --device cpu --with train.sh -- ./train.sh", status=1)
    user.gpufarm("bisect gemm n=8 --device cpu --stack old,new", status=1)
    user.gpufarm("submit gemm n=8 --device T4")


def make_history(lab):
    farm = lab.farm()
    old, new = (
        planted(lab.path / "old", "right"),
        planted(lab.path / "new", "wrong 8", "segfault 9"),
    )
    farm.add_agent("node1", {"old": old, "new": new})
    make_runs(lab, farm)
    unjudged = (
        "SELECT count(*) FROM runs "
        "WHERE kind = 'submitted' AND finished_at IS NOT NULL AND verdict IS NULL"
    )
    wait_for(lambda: farm.value(unjudged) == 0, "the verdicts")
    return farm.path


def print_dump(home):
    """Users' files lie beside a history; here they go in the table `saved_blob`."""
    history = home / "history.db"
    with contextlib.closing(sqlite3.connect(history)) as db, db:
        db.execute("CREATE TABLE saved_blob (sha256, data)")
        for path in sorted(filter(Path.is_file, (home / "blobs").iterdir())):
            db.execute("INSERT INTO saved_blob VALUES (?, ?)", (path.name, path.read_bytes()))
        print("-- Written by record.py. A released format's dump never changes.")
        for pragma in ("application_id", "user_version"):
            print(f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};", flush=True)
    subprocess.run(["sqlite3", history, ".dump"], check=True)


def main():
    subprocess.run(["mount", "-t", "tmpfs", "lab", FOLDER], check=True)
    socket.sethostname("node1")
    with Lab(FOLDER) as lab:
        lab.shows_logs = False
        home = make_history(lab)
    print_dump(home)


if __name__ == "__main__":
    main()
