-- The tables are private; views.sql is their stable face. Times are milliseconds since 1970, UTC.

CREATE TABLE setting (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

-- The allow-list. It holds public keys only.
CREATE TABLE admission (
    public_key TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    expires_ms INTEGER NOT NULL, -- 0 for never
    joined_key TEXT NOT NULL     -- what a single-use token was traded for, or ''
) WITHOUT ROWID;

CREATE TABLE host (
    name TEXT PRIMARY KEY,
    owner TEXT NOT NULL,       -- the name in its credential; '' for the coordinator's own home
    description TEXT NOT NULL, -- its devices and stacks, as JSON
    drained INTEGER NOT NULL,
    resumed_ms INTEGER NOT NULL,
    seen_ms INTEGER NOT NULL
) WITHOUT ROWID;

-- A device that has given nothing but errors on a stack.
CREATE TABLE suspension (
    host TEXT NOT NULL,
    device TEXT NOT NULL,
    stack TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (host, device, stack)
) WITHOUT ROWID;

CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    mode TEXT NOT NULL,
    state TEXT NOT NULL,
    priority INTEGER NOT NULL,
    labels TEXT NOT NULL,
    submitted_by TEXT NOT NULL,
    submitted_ms INTEGER NOT NULL,
    finished_ms INTEGER,
    session TEXT NOT NULL, -- of the private agent that alone serves it, or ''
    matrix TEXT NOT NULL   -- last, because it is long and seldom read
);
CREATE INDEX run_live ON run (id) WHERE finished_ms IS NULL;

-- One kind of device, with one stack and one value of each variable. The counts change in the
-- transaction that adds the results, so that a summary never reads them.
CREATE TABLE target (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES run,
    position INTEGER NOT NULL,
    selector TEXT NOT NULL,
    label TEXT NOT NULL,
    stack TEXT NOT NULL,
    versions TEXT NOT NULL,
    variables TEXT NOT NULL,
    jobs INTEGER NOT NULL,
    left_out INTEGER NOT NULL,
    passed INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    crashed INTEGER NOT NULL DEFAULT 0,
    timed_out INTEGER NOT NULL DEFAULT 0,
    unsupported INTEGER NOT NULL DEFAULT 0,
    errors INTEGER NOT NULL DEFAULT 0,
    blocked TEXT,
    plan TEXT NOT NULL, -- all that the scheduler knows of it, as JSON
    UNIQUE (run, position)
);

-- The next two tables have rows only while their run is live.
CREATE TABLE selection (
    run INTEGER PRIMARY KEY REFERENCES run,
    cases INTEGER NOT NULL, -- in the matrix, with those that are left out
    stuck_ms INTEGER NOT NULL DEFAULT 0, -- for how long no device could start what is left
    jobs BLOB NOT NULL      -- a bit for each job index
);

CREATE TABLE lease (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES run,
    host TEXT NOT NULL,
    owner TEXT NOT NULL,
    session TEXT NOT NULL,
    device TEXT NOT NULL,
    held INTEGER NOT NULL,   -- 0 once its jobs went back to the queue; late results still count
    losses INTEGER NOT NULL, -- how often its jobs had been on a host that vanished
    jobs BLOB NOT NULL       -- their indices, as 64-bit little-endian integers
);

-- `defaults` has every parameter, and a case keeps only those that differ from it.
CREATE TABLE operation (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    defaults TEXT NOT NULL,
    UNIQUE (name, defaults)
);

-- A text that many rows share.
CREATE TABLE phrase (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL UNIQUE
);

-- `changes` is a format for printf, which makes a JSON object of it and the numbers. Cases that
-- differ only in sizes and seeds thus share it.
CREATE TABLE test_case (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    operation INTEGER NOT NULL REFERENCES operation,
    key TEXT NOT NULL UNIQUE,
    changes INTEGER NOT NULL REFERENCES phrase,
    n0 INTEGER, n1 INTEGER, n2 INTEGER, n3 INTEGER, n4 INTEGER,
    n5 INTEGER, n6 INTEGER, n7 INTEGER, n8 INTEGER, n9 INTEGER
);

CREATE TABLE environment (
    id INTEGER PRIMARY KEY,
    fingerprint TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    backend TEXT NOT NULL,
    device TEXT,
    product TEXT,
    device_uuid TEXT,
    arch TEXT,
    driver TEXT,
    driver_order INTEGER,
    libcuda TEXT,
    stack TEXT,
    cuda TEXT,
    cuda_order INTEGER,
    cublas TEXT,
    cublas_order INTEGER,
    cusolver TEXT,
    cusolver_order INTEGER,
    openblas TEXT,
    openblas_order INTEGER,
    variables TEXT NOT NULL,
    oracle INTEGER,
    description TEXT NOT NULL -- the whole record, as JSON
);

CREATE TABLE library (
    environment INTEGER NOT NULL REFERENCES environment,
    name TEXT NOT NULL,
    version TEXT,
    bound INTEGER NOT NULL DEFAULT 1, -- 0: a command mapped it, and bound none of its symbols
    version_order INTEGER,
    path TEXT,
    sha256 TEXT
);
CREATE INDEX library_by_environment ON library (environment);

CREATE TABLE result (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES run,
    job INTEGER NOT NULL,
    target INTEGER NOT NULL REFERENCES target,
    test_case INTEGER NOT NULL REFERENCES test_case,
    environment INTEGER NOT NULL REFERENCES environment,
    status TEXT NOT NULL,
    flaky INTEGER NOT NULL,
    known INTEGER NOT NULL DEFAULT 0,
    known_entry INTEGER, -- which of its run's known failures covers it, from 1, even if it passed
    disturbed INTEGER NOT NULL DEFAULT 0,
    score REAL,
    digest INTEGER,
    method INTEGER REFERENCES phrase,
    finished_ms INTEGER NOT NULL,
    time_us REAL,
    time_low_us REAL,
    time_high_us REAL,
    limit_override REAL,
    code_hash INTEGER REFERENCES phrase,
    reason TEXT,
    timing TEXT -- the samples and the card's state, as JSON
);
CREATE UNIQUE INDEX result_by_job ON result (run, job);
-- With the run in it, joining two runs on their cases does not read each case's whole history.
CREATE INDEX result_by_case ON result (test_case, run);
-- It holds all that a case's series of times needs, since timed rows are long and far apart.
CREATE INDEX result_timed
ON result (test_case, run, environment, code_hash, disturbed, time_us, finished_ms)
WHERE time_us IS NOT NULL;
-- SQLite uses a partial index only for a query that repeats one of its terms, so the first term
-- is followed by the other usual ways of asking for what did not pass. `status IN (...)` is not
-- among them, because SQLite would build a table of its values for every row that is added.
CREATE INDEX result_not_passed ON result (run, status)
WHERE status <> 'pass' OR status = 'fail' OR status = 'crash' OR status = 'timeout'
    OR status = 'error' OR status = 'unsupported';

-- It is ten times as long as the rest of a result, and reading a whole run never needs it.
CREATE TABLE detail (
    result INTEGER PRIMARY KEY REFERENCES result,
    json TEXT NOT NULL
);

CREATE TABLE output (
    result INTEGER NOT NULL REFERENCES result,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    max_abs REAL,
    mean_abs REAL,
    rmse REAL,
    max_rel REAL,
    mean_rel REAL,
    rel_l2 REAL,
    max_ulp REAL,
    nonfinite INTEGER NOT NULL,
    expected_rmse REAL,
    score REAL,
    is_worst INTEGER NOT NULL DEFAULT 0, -- its score is the result's, and is kept only there
    PRIMARY KEY (result, position)
) WITHOUT ROWID;

-- The next three tables are filled soon after a submitted run has ended, from its results and its
-- baseline's. They are not exported, since an import works them out anew.
CREATE TABLE verdict (
    run INTEGER PRIMARY KEY REFERENCES run,
    word TEXT NOT NULL,
    new_failures INTEGER NOT NULL,
    known_failures INTEGER NOT NULL,
    old_failures INTEGER NOT NULL,
    regressions INTEGER NOT NULL,
    coverage INTEGER NOT NULL -- a hash of which cases ran where
);

-- A failure that its run's baseline has too.
CREATE TABLE old_failure (result INTEGER PRIMARY KEY REFERENCES result);

-- The squares of a large run's grid.
CREATE TABLE tally (
    run INTEGER NOT NULL REFERENCES run,
    first_result INTEGER NOT NULL,
    environment INTEGER NOT NULL REFERENCES environment,
    op TEXT NOT NULL,
    status TEXT NOT NULL,
    is_excused INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run, first_result)
) WITHOUT ROWID;

-- `request`, `plan` and `answer` are JSON. The answer stays when the runs behind it are pruned.
CREATE TABLE bisection (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    state TEXT NOT NULL DEFAULT 'running', -- or stopped, or finished
    round INTEGER NOT NULL DEFAULT 0,
    case_key TEXT NOT NULL,
    origin INTEGER, -- the result that it started from
    submitted_by TEXT NOT NULL,
    submitted_ms INTEGER NOT NULL,
    deadline_ms INTEGER NOT NULL DEFAULT 0,
    finished_ms INTEGER,
    request TEXT NOT NULL,
    plan TEXT NOT NULL,
    answer TEXT
);
CREATE INDEX bisection_unfinished ON bisection (state) WHERE finished_ms IS NULL;

-- A run that a bisection asked for: one stack, on one device.
CREATE TABLE probe (
    run INTEGER PRIMARY KEY REFERENCES run,
    bisection INTEGER NOT NULL REFERENCES bisection,
    round INTEGER NOT NULL,
    stack TEXT NOT NULL,
    host TEXT NOT NULL,
    device TEXT NOT NULL,
    driver TEXT NOT NULL,
    is_scout INTEGER NOT NULL -- the device is a twin of the one that is held fixed
);
CREATE INDEX probe_by_stack ON probe (bisection, stack);
