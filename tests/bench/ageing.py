"""Makes a long history from a short real one, by copying a run's rows."""

import contextlib
import sqlite3

CACHE_KIB = 400_000


def copy_rows(db, table, where, **changed):
    """Copies the rows that satisfy `where`, with SQL expressions for the columns that change."""
    columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(str(changed.get(name, name)) for name in columns)
    return db.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {where}").lastrowid


def copy_run(db, run):
    """Returns the ids of the new run and of its one target."""
    copy = copy_rows(db, "run", f"id = {run}", id="NULL", uuid="hex(randomblob(16))")
    return copy, copy_rows(db, "target", f"run = {run}", id="NULL", run=copy)


def repeat_queued_run(history, run, times):
    with contextlib.closing(sqlite3.connect(history)) as db, db:
        for _ in range(times):
            copy, _ = copy_run(db, run)
            copy_rows(db, "selection", f"run = {run}", run=copy)


def repeat_run(history, run, times):
    """`run` has one target, and its results have consecutive ids. No coordinator may be running."""
    with contextlib.closing(sqlite3.connect(history)) as db:
        db.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{CACHE_KIB}"
        )
        ids = f"SELECT min(id), max(id) FROM result WHERE run = {run}"
        ((first, last),) = db.execute(ids)
        for _ in range(times):
            copy, target = copy_run(db, run)
            ((shift,),) = db.execute(f"SELECT max(id) + 1 - {first} FROM result")
            between = f"BETWEEN {first} AND {last}"
            copy_rows(db, "result", f"id {between}", id=f"id + {shift}", run=copy, target=target)
            for part in ("output", "detail"):
                copy_rows(db, part, f"result {between}", result=f"result + {shift}")
        db.commit()


def change_digests(history, run):
    """A comparison reads the errors only of results whose bits differ."""
    with contextlib.closing(sqlite3.connect(history)) as db, db:
        db.execute("UPDATE result SET digest = ~digest WHERE run = ?", (run,))


def backdate(history, runs):
    with contextlib.closing(sqlite3.connect(history)) as db, db:
        db.executemany("UPDATE run SET finished_ms = 0 WHERE id = ?", [(run,) for run in runs])
