ALTER TABLE activity ADD COLUMN subagent INTEGER NOT NULL DEFAULT FALSE;

-- The files that a task changed and the commands that it ran, each once. `kind` is `file` or `command`.
CREATE TABLE task_history (
    task BLOB NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (task, kind, text)
) STRICT, WITHOUT ROWID;

-- The tasks whose history has rows that the search index lacks.
CREATE TABLE unindexed_task_history (
    task BLOB PRIMARY KEY
) STRICT, WITHOUT ROWID;

INSERT OR IGNORE INTO task_history
SELECT task, kind, text FROM (
    SELECT task, iif(tool IN ('Bash', 'Shell'), 'command', 'file') AS kind, substr(text, 1, 400) AS text,
           row_number() OVER (PARTITION BY task ORDER BY id) AS position
    FROM activity
    WHERE task IS NOT NULL AND activity.kind = 'tool_call' AND tool IN ('Bash', 'Shell', 'Edit', 'Write')
) WHERE position <= 500;
INSERT INTO unindexed_task_history SELECT DISTINCT task FROM task_history;
INSERT INTO timers (timer, due_at) SELECT '"index_history"', 0 FROM unindexed_task_history LIMIT 1;
