ALTER TABLE project_settings ADD COLUMN allow_hosts TEXT NOT NULL DEFAULT '[]';

ALTER TABLE workers ADD COLUMN sandbox_required INTEGER NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN sandbox_problem TEXT;

ALTER TABLE runs ADD COLUMN sandboxed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN end_reason TEXT;
ALTER TABLE runs ADD COLUMN peak_memory_bytes INTEGER;
ALTER TABLE runs ADD COLUMN cpu_ms INTEGER;
CREATE INDEX runs_by_task ON runs (task, id) WHERE task IS NOT NULL;

-- The folders whose content may run only in a sandbox, on whichever worker.
CREATE TABLE sandboxed_folders (folder TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE INDEX task_changes_by_branch ON task_changes (branch) WHERE branch IS NOT NULL;
