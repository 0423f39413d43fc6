-- Indexes and counters that keep the cost of a write, and of a page of a list, independent of how much is stored.

-- counters ------------------------------------------------------------------------------------------------------

-- An agent's queued work items, a team's queued tasks, or a project's unfinished tasks.
CREATE TABLE backlogs (
    owner BLOB PRIMARY KEY,
    length INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO backlogs
SELECT agent, count(*) FROM work_items WHERE state = 'queued' GROUP BY agent
UNION ALL SELECT team, count(*) FROM team_queue GROUP BY team
UNION ALL SELECT project, count(*) FROM tasks WHERE state IN ('open', 'running', 'checking', 'blocked') GROUP BY project;

CREATE TRIGGER backlogs_add_item AFTER INSERT ON work_items WHEN new.state = 'queued' BEGIN
    INSERT INTO backlogs VALUES (new.agent, 1) ON CONFLICT DO UPDATE SET length = length + 1;
END;
CREATE TRIGGER backlogs_move_item AFTER UPDATE OF state ON work_items
WHEN (old.state = 'queued') != (new.state = 'queued') BEGIN
    INSERT INTO backlogs VALUES (new.agent, iif(new.state = 'queued', 1, -1))
    ON CONFLICT DO UPDATE SET length = length + excluded.length;
END;
CREATE TRIGGER backlogs_add_team_task AFTER INSERT ON team_queue BEGIN
    INSERT INTO backlogs VALUES (new.team, 1) ON CONFLICT DO UPDATE SET length = length + 1;
END;
CREATE TRIGGER backlogs_remove_team_task AFTER DELETE ON team_queue BEGIN
    UPDATE backlogs SET length = length - 1 WHERE owner = old.team;
END;
CREATE TRIGGER backlogs_add_task AFTER INSERT ON tasks WHEN new.state NOT IN ('completed', 'verified', 'canceled') BEGIN
    INSERT INTO backlogs VALUES (new.project, 1) ON CONFLICT DO UPDATE SET length = length + 1;
END;
CREATE TRIGGER backlogs_move_task AFTER UPDATE OF state ON tasks
WHEN (old.state IN ('completed', 'verified', 'canceled')) != (new.state IN ('completed', 'verified', 'canceled')) BEGIN
    INSERT INTO backlogs VALUES (new.project, iif(new.state IN ('completed', 'verified', 'canceled'), -1, 1))
    ON CONFLICT DO UPDATE SET length = length + excluded.length;
END;

-- How many tasks an actor follows in each block of 512 task numbers. The block 0 holds T1 to T512.
CREATE TABLE followed_tasks (
    actor BLOB NOT NULL,
    block INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (actor, block)
) STRICT, WITHOUT ROWID;

INSERT INTO followed_tasks
SELECT r.actor, (substr(c.name, 2) - 1) / 512, count(*) FROM readers r JOIN conversations c ON c.id = r.conversation
WHERE r.following AND c.kind = 'task' GROUP BY 1, 2;

CREATE TRIGGER followed_tasks_begin AFTER INSERT ON readers WHEN new.following BEGIN
    INSERT INTO followed_tasks SELECT new.actor, (substr(name, 2) - 1) / 512, 1
    FROM conversations WHERE id = new.conversation AND kind = 'task'
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER followed_tasks_change AFTER UPDATE OF following ON readers
WHEN (old.following IS TRUE) != (new.following IS TRUE) BEGIN
    INSERT INTO followed_tasks SELECT new.actor, (substr(name, 2) - 1) / 512, iif(new.following, 1, -1)
    FROM conversations WHERE id = new.conversation AND kind = 'task'
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
END;

-- queues --------------------------------------------------------------------------------------------------------

-- Copies of the task's fields that decide which agents may take it. `reviewer` is all zeros for none.
ALTER TABLE team_queue ADD COLUMN project BLOB;
ALTER TABLE team_queue ADD COLUMN reviewer BLOB;
ALTER TABLE team_queue ADD COLUMN sandboxed INTEGER NOT NULL DEFAULT FALSE;
UPDATE team_queue SET (project, reviewer) =
    (SELECT t.project, coalesce(t.reviewer, zeroblob(16)) FROM tasks t WHERE t.id = team_queue.task);
DROP INDEX team_queue_in_order;
CREATE INDEX team_queue_in_order ON team_queue (team, project, reviewer, sandboxed, rank, task);

-- A deleted team stays until it has been removed from all of its tasks.
ALTER TABLE teams ADD COLUMN deleted INTEGER NOT NULL DEFAULT FALSE;

-- The project of an unfinished item's task, or all zeros if it has no task.
ALTER TABLE work_items ADD COLUMN project BLOB NOT NULL DEFAULT x'00000000000000000000000000000000';
UPDATE work_items SET project = (SELECT t.project FROM tasks t WHERE t.id = work_items.task)
WHERE task IS NOT NULL AND state IN ('queued', 'active', 'waiting_input');
CREATE TRIGGER work_items_project AFTER INSERT ON work_items WHEN new.task IS NOT NULL BEGIN
    UPDATE work_items SET project = (SELECT t.project FROM tasks t WHERE t.id = new.task) WHERE rowid = new.rowid;
END;
CREATE INDEX work_items_queue_by_project ON work_items (agent, project, rank, id) WHERE state = 'queued';
CREATE INDEX work_items_unfinished ON work_items (conversation, id) WHERE state IN ('queued', 'active', 'waiting_input');
CREATE INDEX work_items_without_task ON work_items (agent, id) WHERE task IS NULL AND state IN ('queued', 'waiting_input');

CREATE INDEX inputs_unsent ON inputs (agent, conversation, id) WHERE state IN ('queued', 'delivered') AND run IS NULL;
DROP INDEX inputs_held;
CREATE INDEX inputs_held ON inputs (chain, id) WHERE state = 'held';
DROP INDEX inputs_by_run;
CREATE INDEX inputs_by_run ON inputs (run, carrier) WHERE run IS NOT NULL;

CREATE INDEX actors_by_org ON actors (org, id);
CREATE INDEX runs_working ON runs (org, id) WHERE state = 'working';

DROP INDEX jobs_due;
CREATE INDEX jobs_due ON jobs (worker, kind = 'clean', due_at, id) WHERE state = 'queued';
CREATE INDEX jobs_of_tasks ON jobs (worker) WHERE kind != 'clean' AND task IS NOT NULL;
DROP INDEX jobs_by_project;
CREATE INDEX jobs_by_project ON jobs (project, kind, id);

CREATE INDEX reminders_by_agent ON reminders (agent, at);
CREATE INDEX reminders_by_conversation ON reminders (conversation);

DROP INDEX attention_by_person;
CREATE INDEX attention_by_person ON attention (person, conversation, id) WHERE person IS NOT NULL;

-- tasks ---------------------------------------------------------------------------------------------------------

DROP INDEX tasks_by_team;
CREATE INDEX tasks_by_team ON tasks (team, id) WHERE team IS NOT NULL;
DROP INDEX tasks_held_by_chain;
CREATE INDEX tasks_held_by_chain ON tasks (chain, id) WHERE chain_held;
DROP INDEX tasks_by_reviewer;
CREATE INDEX tasks_needing_reviewer ON tasks (reviewer, project, id)
    WHERE reviewer IS NOT NULL AND state NOT IN ('verified', 'canceled');
CREATE INDEX tasks_needing_assignee ON tasks (assignee, project, id)
    WHERE assignee IS NOT NULL AND state NOT IN ('completed', 'verified', 'canceled');
CREATE INDEX tasks_claimed ON tasks (assignee)
    WHERE assignee IS NOT NULL AND team IS NOT NULL AND state IN ('open', 'running');
CREATE INDEX tasks_started ON tasks (assignee)
    WHERE assignee IS NOT NULL AND attempts > 0 AND state IN ('open', 'running');
CREATE INDEX tasks_with_own_checkout ON tasks (assignee)
    WHERE (from_branch IS NOT NULL OR reverts IS NOT NULL) AND state NOT IN ('verified', 'canceled');
CREATE INDEX tasks_in_review ON tasks (org, id, project)
    WHERE state = 'completed' AND (reviewer IS NOT NULL OR landing IS NOT NULL);
CREATE INDEX tasks_being_merged ON tasks (project) WHERE landing IN ('queued', 'merging', 'pull_request');
CREATE INDEX tasks_keeping_issue_open ON tasks (issue) WHERE issue IS NOT NULL AND state != 'canceled'
    AND (state != 'verified' OR landing NOT IN ('unmerged', 'merged'));

-- the audit trail -----------------------------------------------------------------------------------------------

DROP INDEX audit_by_type;
CREATE INDEX audit_by_type ON events (org, type, project, at)
    WHERE type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed');
