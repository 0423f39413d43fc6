ALTER TABLE project_settings ADD COLUMN merge_strategy TEXT NOT NULL DEFAULT 'merge';
ALTER TABLE project_settings ADD COLUMN branch_prefix TEXT NOT NULL DEFAULT 'belay/';
ALTER TABLE project_settings ADD COLUMN delete_merged_branches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE project_settings ADD COLUMN protected_paths TEXT NOT NULL DEFAULT '[]';
ALTER TABLE project_settings ADD COLUMN max_file_mib INTEGER NOT NULL DEFAULT 50;
ALTER TABLE project_settings ADD COLUMN directory TEXT;
ALTER TABLE project_settings ADD COLUMN teardown TEXT;

ALTER TABLE repository_access ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]';

ALTER TABLE tasks ADD COLUMN base TEXT;
ALTER TABLE tasks ADD COLUMN from_branch TEXT;
ALTER TABLE tasks ADD COLUMN reverts BLOB REFERENCES tasks;
CREATE INDEX tasks_by_reverts ON tasks (reverts) WHERE reverts IS NOT NULL;

-- `merging_commit` is what the task's last merge was started for, and `merging_with` lists the revisions of
-- other tasks that it lands too.
ALTER TABLE task_changes ADD COLUMN merging_commit TEXT;
ALTER TABLE task_changes ADD COLUMN merge_message TEXT;
ALTER TABLE task_changes ADD COLUMN merging_with TEXT NOT NULL DEFAULT '[]';

ALTER TABLE line_comments ADD COLUMN revision INTEGER;

-- One row for each submission. A row never changes. `builds_on` lists revisions, and `diff` names a blob.
CREATE TABLE revisions (
    task BLOB NOT NULL REFERENCES tasks,
    number INTEGER NOT NULL,
    agent BLOB NOT NULL REFERENCES actors,
    head TEXT NOT NULL,
    branch TEXT,
    base TEXT,
    base_commits TEXT NOT NULL,
    builds_on TEXT NOT NULL,
    failed_step TEXT,
    check_command TEXT,
    diff TEXT,
    diff_size TEXT,
    created_at INTEGER NOT NULL,
    extends_previous INTEGER NOT NULL DEFAULT 0,
    protected_paths TEXT NOT NULL DEFAULT '[]',
    protected_files TEXT NOT NULL,
    notes TEXT NOT NULL,
    reason TEXT,
    PRIMARY KEY (task, number)
) STRICT;
CREATE INDEX revisions_by_head ON revisions (head);
CREATE INDEX revisions_by_diff ON revisions (diff) WHERE diff IS NOT NULL;

-- A commit that was published earlier becomes its task's first revision. The stored diff is that
-- commit's only if no later submission has failed, which the task's state shows.
INSERT INTO revisions (task, number, agent, head, branch, base, base_commits, builds_on, diff, diff_size,
                       created_at, protected_files, notes)
SELECT c.task, 1, c.agent, c.sealed, c.branch, c.base, '[]', '[]',
       iif(t.state IN ('completed', 'verified'), c.diff, NULL),
       iif(t.state IN ('completed', 'verified'), c.diff_size, NULL),
       t.updated_at, '[]', '[]'
FROM task_changes c JOIN tasks t ON t.id = c.task WHERE c.sealed IS NOT NULL;

-- A worker cannot use a project's repository. Its work there waits until `until`, and is then tried again.
CREATE TABLE repository_pauses (
    id BLOB PRIMARY KEY,
    project BLOB NOT NULL REFERENCES projects,
    worker BLOB NOT NULL REFERENCES workers,
    failed_in TEXT NOT NULL,
    failures INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    message TEXT NOT NULL,
    UNIQUE (worker, project)
) STRICT;
CREATE INDEX repository_pauses_by_project ON repository_pauses (project);

-- The last archive of the folder of a task that has no repository. A person may delete its file.
CREATE TABLE task_folders (
    task BLOB PRIMARY KEY REFERENCES tasks,
    archive BLOB,
    file_count INTEGER NOT NULL,
    saved_at INTEGER,
    problem TEXT,
    files TEXT NOT NULL
) STRICT;
