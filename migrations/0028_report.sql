-- One row for each time that a task was completed, failed an attempt, or was rejected, blocked or merged.
-- `run` last worked on the task, and is NULL if a person did the work. `ends_first_attempt` is set on at
-- most one row of a task.
CREATE TABLE task_outcomes (
    id INTEGER PRIMARY KEY,
    org BLOB NOT NULL,
    task BLOB NOT NULL REFERENCES tasks,
    run BLOB REFERENCES runs,
    kind TEXT NOT NULL,
    ends_first_attempt INTEGER NOT NULL,
    at INTEGER NOT NULL,
    reason TEXT
) STRICT;
CREATE INDEX task_outcomes_by_time ON task_outcomes (org, kind, at);
CREATE INDEX task_outcomes_by_task ON task_outcomes (task, kind);

-- Of an earlier task, only the state and the time of the last change are known.
INSERT INTO task_outcomes (org, task, run, kind, ends_first_attempt, at, reason)
SELECT t.org, t.id,
       (SELECT max(r.id) FROM runs r WHERE r.task = t.id AND r.agent = t.assignee),
       k.value, FALSE, t.updated_at, iif(k.value = 'blocked', substr(t.reason, 1, 300), NULL)
FROM tasks t CROSS JOIN json_each('["completed", "blocked", "merged"]') k
WHERE CASE k.value
    WHEN 'completed' THEN t.state IN ('completed', 'verified')
    WHEN 'blocked' THEN t.state = 'blocked'
    ELSE t.landing = 'merged' END;

CREATE INDEX tasks_by_update ON tasks (org, updated_at, number);

-- `last_at` is the end of the period of the last report that was queued.
CREATE TABLE daily_reports (
    destination BLOB PRIMARY KEY REFERENCES destinations ON DELETE CASCADE,
    hour INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    timezone TEXT NOT NULL,
    last_at INTEGER
) STRICT, WITHOUT ROWID;

-- A notification that has this is the report from then until its own time, and has no items.
ALTER TABLE notifications ADD COLUMN report_since INTEGER;
