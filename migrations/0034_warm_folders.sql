ALTER TABLE project_settings ADD COLUMN warm INTEGER NOT NULL DEFAULT 0;
ALTER TABLE project_settings ADD COLUMN warm_requesters TEXT NOT NULL DEFAULT '[]';
CREATE INDEX project_settings_warm ON project_settings (project) WHERE warm > 0;

CREATE TABLE warm_pools (
    project BLOB NOT NULL REFERENCES projects,
    worker BLOB NOT NULL REFERENCES workers,
    settings TEXT NOT NULL,
    failures INTEGER NOT NULL,
    problem TEXT,
    retry_at INTEGER,
    inspect_at INTEGER,
    PRIMARY KEY (project, worker)
) STRICT, WITHOUT ROWID;
CREATE INDEX warm_pools_by_worker ON warm_pools (worker);

CREATE TABLE warm_folders (
    name TEXT PRIMARY KEY,
    project BLOB NOT NULL REFERENCES projects,
    worker BLOB NOT NULL REFERENCES workers,
    state TEXT NOT NULL,
    sandboxed INTEGER NOT NULL,
    taken_by TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX warm_folders_untaken ON warm_folders (project, worker) WHERE taken_by IS NULL;
CREATE UNIQUE INDEX warm_folders_taken ON warm_folders (worker, taken_by) WHERE taken_by IS NOT NULL;

-- Whether the project's latest task on the worker was sandboxed.
CREATE TABLE latest_confinements (
    project BLOB NOT NULL REFERENCES projects,
    worker BLOB NOT NULL REFERENCES workers,
    sandboxed INTEGER NOT NULL,
    PRIMARY KEY (project, worker)
) STRICT, WITHOUT ROWID;

CREATE INDEX jobs_for_warm_folders ON jobs (worker) WHERE kind IN ('warm', 'remove_warm');
