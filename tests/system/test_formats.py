"""A history that a release stored opens whole in today's programs."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from support.paths import ROOT

RELEASED_MIGRATIONS = {
    "001_history.sql": "11137a911bea55c2407f36f4d36719f6db87cf30f56cbc3442568c6fa18b0cb5",
}


@pytest.mark.parametrize("name", RELEASED_MIGRATIONS)
def test_a_released_migration_never_changes(name):
    text = (ROOT / "schema/sql" / name).read_bytes()
    assert hashlib.sha256(text).hexdigest() == RELEASED_MIGRATIONS[name], (
        "histories that exist would not get this edit; add a migration, as docs/history.md says"
    )


def read_views(home, columns=None):
    """Every view's rows, and its columns; with `columns`, only those."""
    with closing(sqlite3.connect(home.path / "history.db", timeout=60)) as db:
        views = db.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        columns = columns or {
            view: ", ".join(f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({view})"))
            for (view,) in views
        }
        rows = {
            view: sorted(db.execute(f"SELECT {names} FROM {view}"), key=repr)
            for view, names in columns.items()
        }
    return rows, columns


@pytest.fixture
def old(home):
    """A home in format 1, which no program of today has touched."""
    (home.path / "blobs").mkdir(parents=True)
    with closing(sqlite3.connect(home.path / "history.db")) as db, db:
        db.executescript((ROOT / "tests/formats/history_1.sql").read_text())
        for sha256, data in db.execute("SELECT * FROM saved_blob").fetchall():
            (home.path / "blobs" / sha256).write_bytes(data)
        db.execute("DROP TABLE saved_blob")
    return home


def test_the_views_show_all_that_the_release_did(lab, old):
    """The dump has its release's own views, so they say what is right."""
    released, columns = read_views(old)
    assert [view for view, rows in released.items() if not rows] == ["transitions"]
    farm = lab.farm(name=old.path.name)
    assert [run["state"] for run in farm.rows("status")] == ["queued"]
    assert [agent["host"] for agent in farm.rows("agents")] == ["node1"]
    today, _ = read_views(old, columns)
    assert today == released


def test_the_commands_read_its_records(old):
    shown = {
        "show 1": (0, "crash"),
        "show 2": (0, "ticket 77"),
        "show 3": (0, " us"),
        "show 5": (0, "train.sh"),
        "compare stack=old stack=new": (1, "n=8"),
        "bisect b1": (1, "old -> new"),
        "report 2 --html -": (0, "ticket 77"),
    }
    for command, (status, text) in shown.items():
        assert text in old.gpufarm(command, status=status).stdout, command
    firsts = "SELECT min(id) AS id, case_key FROM results WHERE run <= 5 GROUP BY run, status"
    for result in old.sql(firsts):
        explained = old.gpufarm(f"explain r{result['id']}", status=None)
        assert result["case_key"].split()[0] in explained.stdout, explained.stderr


def test_its_files_and_code_run_again_and_its_runs_travel(lab, old):
    with_file, with_code = (old.value(f"SELECT id FROM results WHERE run = {n}") for n in (4, 5))
    query = "SELECT case_key, status, reason, score, time_us, detail FROM results ORDER BY run, job"
    old.gpufarm("export runs.db")
    other = lab.home("other")
    other.gpufarm("import runs.db")
    assert other.sql(query) == old.sql(query)

    old.gpufarm(f"replay r{with_file}")
    assert "the loss diverged" in old.gpufarm(f"replay r{with_code}", status=1).stdout
