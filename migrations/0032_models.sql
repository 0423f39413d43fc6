ALTER TABLE agents ADD COLUMN effort TEXT;
ALTER TABLE roles ADD COLUMN effort TEXT;
ALTER TABLE tasks ADD COLUMN model TEXT;
ALTER TABLE tasks ADD COLUMN effort TEXT;
ALTER TABLE projects ADD COLUMN retry_models TEXT NOT NULL DEFAULT '{}';

-- What the launch asked for, and what the CLI then said that it uses.
ALTER TABLE runs ADD COLUMN model TEXT;
ALTER TABLE runs ADD COLUMN effort TEXT;
ALTER TABLE runs ADD COLUMN reported_model TEXT;
ALTER TABLE runs ADD COLUMN reported_effort TEXT;

-- What the session's last launch asked for.
ALTER TABLE cli_sessions ADD COLUMN model TEXT;
ALTER TABLE cli_sessions ADD COLUMN effort TEXT;

-- A task's own model and effort also decide which agents can take it.
ALTER TABLE team_queue ADD COLUMN model_settings TEXT NOT NULL DEFAULT '';
DROP INDEX team_queue_in_order;
CREATE INDEX team_queue_in_order ON team_queue (team, project, reviewer, sandboxed, model_settings, rank, task);
