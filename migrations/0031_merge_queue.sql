ALTER TABLE project_settings ADD COLUMN merge_batching INTEGER NOT NULL DEFAULT 1;

-- A queue exists while it has entries, outcomes or jobs.
CREATE TABLE merge_queues (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    org BLOB NOT NULL REFERENCES orgs,
    project BLOB NOT NULL REFERENCES projects,
    base TEXT,
    planning TEXT NOT NULL DEFAULT 'changed',
    arrivals INTEGER NOT NULL DEFAULT 0,
    landed INTEGER NOT NULL DEFAULT 0,
    suspects INTEGER NOT NULL DEFAULT 0,
    faults INTEGER NOT NULL DEFAULT 0,
    was_refused INTEGER NOT NULL DEFAULT 0,
    workers TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE UNIQUE INDEX merge_queues_by_project ON merge_queues (project, coalesce(base, ''));
CREATE INDEX merge_queues_by_org ON merge_queues (org, planning);

-- A task gets a new id each time that it is queued.
CREATE TABLE merge_entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queue INTEGER NOT NULL REFERENCES merge_queues,
    task BLOB NOT NULL UNIQUE REFERENCES tasks,
    arrival INTEGER NOT NULL,
    position INTEGER NOT NULL,
    queued_at INTEGER NOT NULL,
    is_sandboxed INTEGER NOT NULL,
    is_untrusted INTEGER NOT NULL,
    standing TEXT NOT NULL DEFAULT 'normal',
    confirmations INTEGER NOT NULL DEFAULT 0,
    failed_on BLOB REFERENCES workers,
    was_cleared INTEGER NOT NULL DEFAULT 0,
    asked_for_host INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX merge_entries_in_order ON merge_entries (queue, position, id);
CREATE INDEX merge_entries_implicated ON merge_entries (queue) WHERE standing = 'implicated';

-- The unmerged tasks that an entry builds on, directly or not.
CREATE TABLE merge_entry_ancestors (
    entry INTEGER NOT NULL REFERENCES merge_entries ON DELETE CASCADE,
    task BLOB NOT NULL REFERENCES tasks,
    PRIMARY KEY (entry, task)
) STRICT, WITHOUT ROWID;
CREATE INDEX merge_entry_ancestors_by_task ON merge_entry_ancestors (task);

-- What was decided about tasks that have left a queue. A large batch is applied over several writes.
CREATE TABLE merge_outcomes (
    id INTEGER PRIMARY KEY,
    queue INTEGER NOT NULL REFERENCES merge_queues,
    task BLOB NOT NULL REFERENCES tasks,
    landing TEXT NOT NULL,
    outcome TEXT NOT NULL
) STRICT;
CREATE INDEX merge_outcomes_by_queue ON merge_outcomes (queue);
CREATE INDEX merge_outcomes_by_task ON merge_outcomes (task);

-- A project's latest checks of candidates. `output` is null for one that passed.
CREATE TABLE merge_checks (
    project BLOB NOT NULL REFERENCES projects,
    fingerprint TEXT NOT NULL,
    tree TEXT NOT NULL,
    is_flaky INTEGER NOT NULL,
    task BLOB NOT NULL REFERENCES tasks,
    worker BLOB NOT NULL REFERENCES workers,
    at INTEGER NOT NULL,
    seconds INTEGER NOT NULL,
    command TEXT NOT NULL,
    output TEXT
) STRICT;
CREATE INDEX merge_checks_by_project ON merge_checks (project, is_flaky);
CREATE INDEX merge_checks_by_tree ON merge_checks (project, tree);

ALTER TABLE jobs ADD COLUMN candidate TEXT;
DROP INDEX jobs_one_merge;
DROP INDEX tasks_one_merging;

-- Each merge job becomes an entry. One that has started is also that entry's candidate.
CREATE TEMP TABLE merge_jobs AS
SELECT j.id, j.org, j.project, j.task, j.state, j.due_at, j.folder, t.priority, t.updated_at,
       coalesce(t.base, s.base, c.base) AS base,
       coalesce(c.merging_commit, c.sealed) AS merging_commit, c.merging_with
FROM jobs j JOIN tasks t ON t.id = j.task JOIN task_changes c ON c.task = j.task
LEFT JOIN project_settings s ON s.project = j.project WHERE j.kind = 'merge';

INSERT INTO merge_queues (org, project, base, arrivals)
SELECT org, project, base, count(*) FROM merge_jobs GROUP BY project, base;

INSERT INTO merge_entries (queue, task, arrival, position, queued_at, is_sandboxed, is_untrusted)
SELECT q.id, j.task, row_number() OVER arrivals,
       row_number() OVER arrivals
           + 1000 * CASE j.priority WHEN 'urgent' THEN 0 WHEN 'high' THEN 1 WHEN 'normal' THEN 2 ELSE 3 END,
       j.updated_at,
       j.folder LIKE '%-sandboxed',
       EXISTS (SELECT 1 FROM untrusted WHERE subject = j.task)
FROM merge_jobs j JOIN merge_queues q ON q.project = j.project AND q.base IS j.base
WHERE j.state != 'stopping' WINDOW arrivals AS (PARTITION BY q.id ORDER BY j.due_at, j.id);

WITH RECURSIVE stacks (entry, top, task, builds_on) AS (
    SELECT e.id, e.task, e.task,
           (SELECT builds_on FROM revisions WHERE task = e.task AND failed_step IS NULL ORDER BY number DESC)
    FROM merge_entries e
    UNION
    SELECT s.entry, s.top, r.task, r.builds_on FROM stacks s, json_each(s.builds_on) k
    JOIN revisions r ON r.task = unhex(k.value ->> 'task', '-') AND r.number = k.value ->> 'number')
INSERT INTO merge_entry_ancestors (entry, task)
SELECT DISTINCT s.entry, s.task FROM stacks s JOIN tasks t ON t.id = s.task
WHERE s.task != s.top AND t.landing IS NOT 'merged';

UPDATE jobs SET candidate = json_object(
    'queue', (SELECT q.id FROM merge_queues q WHERE q.project = j.project AND q.base IS j.base),
    'purpose', 'round',
    'is_home', json('true'),
    'members', json_array(json_object(
        'entry', coalesce((SELECT e.id FROM merge_entries e WHERE e.task = j.task AND j.state != 'stopping'), 0),
        'task', lower(hex(j.task)),
        'landing', json_object('commit', j.merging_commit, 'included', json(j.merging_with)))))
FROM merge_jobs j WHERE j.id = jobs.id AND j.state != 'queued';

DELETE FROM jobs WHERE kind = 'merge' AND state = 'queued';
DROP TABLE merge_jobs;
