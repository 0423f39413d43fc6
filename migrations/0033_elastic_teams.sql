-- `template` is the team's copy of its role. `version` increases with each change to the agents' settings.
-- `role_editor` is whoever has changed the role since, if that was not the owner.
CREATE TABLE elastic_teams (
    id BLOB PRIMARY KEY REFERENCES teams ON DELETE CASCADE,
    org BLOB NOT NULL REFERENCES orgs,
    owner BLOB NOT NULL REFERENCES actors,
    role TEXT NOT NULL COLLATE NOCASE,
    size INTEGER NOT NULL,
    runtime TEXT,
    worker_labels TEXT NOT NULL,
    failover_seconds INTEGER,
    shared INTEGER NOT NULL,
    shared_with TEXT NOT NULL,
    env TEXT NOT NULL,
    version INTEGER NOT NULL,
    next_number INTEGER NOT NULL,
    role_editor BLOB REFERENCES actors,
    template TEXT NOT NULL
) STRICT;
CREATE INDEX elastic_teams_by_role ON elastic_teams (org, role);

-- The elastic team that made the agent. It is no foreign key, because the agents of a deleted team
-- finish their work.
ALTER TABLE agents ADD COLUMN team BLOB;
ALTER TABLE agents ADD COLUMN team_version INTEGER NOT NULL DEFAULT 0;
CREATE INDEX agents_by_team ON agents (team, id) WHERE team IS NOT NULL AND worker IS NOT NULL;

-- Every agent that such a team makes becomes a member of the project.
CREATE TABLE project_teams (
    team BLOB NOT NULL REFERENCES elastic_teams ON DELETE CASCADE,
    project BLOB NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (team, project)
) STRICT, WITHOUT ROWID;
CREATE INDEX project_teams_by_project ON project_teams (project);

-- The results that a review or a merge may still send back to their assignee.
CREATE INDEX tasks_not_yet_accepted ON tasks (assignee) WHERE state IN ('completed', 'verified')
    AND ((state = 'completed' AND reviewer IS NOT NULL) OR landing NOT IN ('unmerged', 'merged'));

ALTER TABLE workers ADD COLUMN memory_bytes INTEGER;
ALTER TABLE workers ADD COLUMN available_memory_bytes INTEGER;
