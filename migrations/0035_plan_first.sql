ALTER TABLE tasks ADD COLUMN plan_first TEXT NOT NULL DEFAULT 'off';
ALTER TABLE runs ADD COLUMN mode TEXT NOT NULL DEFAULT 'normal';
ALTER TABLE task_changes ADD COLUMN follow_up_summary TEXT;
CREATE INDEX approvals_of_plans ON approvals (conversation, id) WHERE request = '';
