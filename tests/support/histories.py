"""Made-up histories, for reports about fleets and sizes that a test cannot really run."""

import hashlib
import json
import sqlite3
import uuid
from dataclasses import dataclass

ARCHS = {"P100": "sm_60", "T4": "sm_75", "A100": "sm_80", "A30": "sm_80", "H100": "sm_90"}
COUNTERS = {"pass": "passed", "fail": "failed", "crash": "crashed", "error": "errors"}


@dataclass(frozen=True)
class Place:
    """An environment. Its stack is named after its cuBLAS, unless `stack` is given."""

    model: str = "T4"
    card: str = "GPU-0"
    host: str = "node0"
    driver: str = "550.54"
    cublas: str = "12.4.5"
    cusolver: str = "11.6.1"
    stack: str = ""
    variables: tuple = ()

    @property
    def stack_name(self):
        return self.stack or f"cublas@{self.cublas}"


def version_order(version):
    return sum(int(part) * 1000 ** (3 - i) for i, part in enumerate(version.split(".")))


class History:
    """Writes to a home's history, which is made first. The home must not be given any real work."""

    def __init__(self, home):
        home.sql("SELECT 1")
        self.db = sqlite3.connect(home.path / "history.db", timeout=60)
        self.db.execute("PRAGMA synchronous = OFF")
        self._ids = {}

    def _insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        return self.db.execute(sql, list(row.values())).lastrowid

    def _intern(self, table, **row):
        key = (table, *row.values())
        if key not in self._ids:
            self._ids[key] = self._insert(table, **row)
        return self._ids[key]

    def _case(self, key):
        operation = self._intern("operation", name=key.split()[0], defaults="{}")
        changes = self._intern("phrase", text="{}")
        return self._intern("test_case", operation=operation, key=key, changes=changes)

    def _environment(self, place):
        if place in self._ids:
            return self._ids[place]
        versions = {"cublas": place.cublas, "cusolver": place.cusolver}
        device = {"backend": "cuda", "arch": ARCHS.get(place.model), "driver": place.driver}
        if place.model == "cpu":
            versions, device = {"openblas": "0.3.21"}, {"backend": "cpu", "arch": "x86_64"}
        description = {
            "device": {**device, "uuid": place.card, "model": place.model, "cuda_api": 12080},
            "stack": place.stack_name,
            "libraries": [
                {"name": name, "version": v, "sha256": hashlib.sha256(v.encode()).hexdigest()}
                for name, v in versions.items()
            ],
            "variables": [{"name": name, "value": value} for name, value in place.variables],
        }
        self._ids[place] = self._insert(
            "environment",
            fingerprint=repr(place),
            host=place.host,
            device=place.model,
            device_uuid=place.card,
            stack=place.stack_name,
            variables=json.dumps(dict(place.variables)),
            description=json.dumps(description),
            **device,
            **versions,
        )
        for name, version in versions.items():
            row = {"name": name, "version": version, "version_order": version_order(version)}
            self._insert("library", environment=self._ids[place], **row)
        return self._ids[place]

    def add_run(
        self, results, labels=None, by="alice", kind="submitted", state="finished", commit=True
    ):
        """Each result is (case key, place, status), then perhaps a digest and an output's metrics.

        Returns the run's id.
        """
        (now_ms,) = self.db.execute("SELECT coalesce(max(id), 0) + 1 FROM run").fetchone()
        run = self._insert(
            "run",
            uuid=str(uuid.uuid4()),
            name="made-up",
            kind=kind,
            mode="accuracy",
            state=state,
            priority=0,
            labels=json.dumps(labels or {}),
            submitted_by=by,
            submitted_ms=now_ms,
            finished_ms=now_ms,
            session="",
            matrix="{}",
        )
        counts = {}
        for _, _, status, *_ in results:
            column = COUNTERS.get(status, status)
            counts[column] = counts.get(column, 0) + 1
        texts = dict.fromkeys(("selector", "label", "stack", "versions"), "any")
        empty = {"position": 0, "left_out": 0, "variables": "{}", "plan": "{}"}
        target = self._insert("target", run=run, jobs=len(results), **texts, **empty, **counts)
        for job, result in enumerate(results):
            self._add_result({"run": run, "job": job, "target": target}, *result)
        if commit:
            self.db.commit()
        return run

    def _add_result(self, job, key, place, status, digest=1, metrics=None):
        result = self._insert(
            "result",
            test_case=self._case(key),
            environment=self._environment(place),
            status=status,
            reason=None if status == "pass" else f"made-up {status}",
            flaky=0,
            digest=digest if status in ("pass", "fail") else None,
            finished_ms=job["run"],
            **job,
        )
        if metrics:
            self._insert("output", result=result, position=0, name="c", nonfinite=0, **metrics)
