-- The time that a review, a conversation or a reflection has run. A task's is in `tasks`.
ALTER TABLE work_items ADD COLUMN worked_seconds INTEGER NOT NULL DEFAULT 0;

-- What the watchdog knows of a job that has started.
ALTER TABLE jobs ADD COLUMN worked_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN quiet_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN quiet_since INTEGER;
ALTER TABLE jobs ADD COLUMN step TEXT;

-- A canceled merge on an offline worker must not hold up the project's other merges.
DROP INDEX jobs_one_merge;
CREATE UNIQUE INDEX jobs_one_merge ON jobs (project) WHERE kind = 'merge' AND state IN ('sent', 'running');
CREATE INDEX jobs_started_merges ON jobs (project) WHERE kind = 'merge' AND state != 'queued';

CREATE INDEX attention_wake_budgets ON attention (conversation) WHERE kind = 'spent_chain';
