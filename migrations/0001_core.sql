-- Ids are UUIDs as 16 bytes. Times are milliseconds since the Unix epoch.

-- identity ------------------------------------------------------------------------------------------------------

CREATE TABLE orgs (
    id BLOB PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE UNIQUE,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE actors (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    name TEXT NOT NULL COLLATE NOCASE,
    kind TEXT NOT NULL,
    role TEXT,
    status TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    CHECK ((kind = 'person') = (role IS NOT NULL))
) STRICT;
CREATE UNIQUE INDEX actors_by_name ON actors (org, name) WHERE status != 'removed';

CREATE TABLE tokens (
    id BLOB PRIMARY KEY,
    actor BLOB NOT NULL REFERENCES actors,
    kind TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
) STRICT;
CREATE INDEX tokens_by_actor ON tokens (actor, id);

-- `reply` is encrypted, since it may hold a token.
CREATE TABLE idempotency_keys (
    actor BLOB NOT NULL REFERENCES actors,
    key TEXT NOT NULL,
    request BLOB NOT NULL,
    reply BLOB NOT NULL,
    at INTEGER NOT NULL,
    UNIQUE (actor, key)
) STRICT;

-- conversations -------------------------------------------------------------------------------------------------

-- `name` is a channel's name, the key of a task or an issue, the two sorted ids of a direct conversation, or the
-- ids of a reflection's agent and project.
CREATE TABLE conversations (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    kind TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    topic TEXT NOT NULL,
    project BLOB REFERENCES projects,
    private INTEGER NOT NULL,
    creator BLOB NOT NULL REFERENCES actors,
    last_seq INTEGER NOT NULL,
    last_message_at INTEGER,
    UNIQUE (org, kind, name),
    CHECK ((kind IN ('task', 'issue', 'reflection')) = (project IS NOT NULL))
) STRICT;

CREATE TABLE conversation_members (
    conversation BLOB NOT NULL REFERENCES conversations,
    actor BLOB NOT NULL REFERENCES actors,
    PRIMARY KEY (conversation, actor)
) STRICT, WITHOUT ROWID;
CREATE INDEX conversation_members_by_actor ON conversation_members (actor);

-- `unread` says that `read_seq` is short of the conversation's `last_seq`, so that an index can hold it.
CREATE TABLE readers (
    actor BLOB NOT NULL REFERENCES actors,
    conversation BLOB NOT NULL REFERENCES conversations,
    read_seq INTEGER NOT NULL,
    following INTEGER,
    unread INTEGER NOT NULL DEFAULT FALSE,
    PRIMARY KEY (conversation, actor)
) STRICT, WITHOUT ROWID;
CREATE INDEX readers_who_follow ON readers (actor, unread, conversation) WHERE following;

CREATE TABLE messages (
    id BLOB PRIMARY KEY,
    conversation BLOB NOT NULL REFERENCES conversations,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    author BLOB REFERENCES actors,
    at INTEGER NOT NULL,
    refs TEXT NOT NULL,
    warnings TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (conversation, seq)
) STRICT;
CREATE TRIGGER messages_never_change BEFORE UPDATE ON messages BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER messages_never_go BEFORE DELETE ON messages BEGIN SELECT RAISE(ABORT, 'append only'); END;

CREATE TABLE mentions (
    conversation BLOB NOT NULL REFERENCES conversations,
    seq INTEGER NOT NULL,
    actor BLOB NOT NULL REFERENCES actors,
    PRIMARY KEY (conversation, seq, actor)
) STRICT, WITHOUT ROWID;
CREATE INDEX mentions_by_actor ON mentions (actor, conversation, seq);

CREATE TABLE questions (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    conversation BLOB NOT NULL REFERENCES conversations,
    message BLOB NOT NULL UNIQUE REFERENCES messages,
    agent BLOB NOT NULL REFERENCES actors,
    item BLOB NOT NULL REFERENCES work_items,
    state TEXT NOT NULL,
    choices TEXT NOT NULL,
    answer BLOB REFERENCES messages,
    CHECK ((state = 'answered') = (answer IS NOT NULL))
) STRICT;
CREATE INDEX questions_open_by_item ON questions (item) WHERE state = 'open';
CREATE INDEX questions_open_by_conversation ON questions (conversation) WHERE state = 'open';

CREATE TABLE chains (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    person BLOB REFERENCES actors,
    conversation BLOB NOT NULL REFERENCES conversations,
    remaining INTEGER NOT NULL CHECK (remaining >= 0),
    holding INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- projects ------------------------------------------------------------------------------------------------------

CREATE TABLE projects (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    name TEXT NOT NULL COLLATE NOCASE,
    description TEXT NOT NULL,
    private INTEGER NOT NULL,
    is_default INTEGER NOT NULL,
    creator BLOB NOT NULL REFERENCES actors,
    created_at INTEGER NOT NULL,
    UNIQUE (org, name),
    CHECK (NOT (is_default AND private))
) STRICT;
CREATE UNIQUE INDEX projects_one_default ON projects (org) WHERE is_default;

CREATE TABLE project_members (
    project BLOB NOT NULL REFERENCES projects,
    actor BLOB NOT NULL REFERENCES actors,
    PRIMARY KEY (project, actor)
) STRICT, WITHOUT ROWID;

CREATE TABLE issues (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    number INTEGER NOT NULL,
    project BLOB NOT NULL REFERENCES projects,
    conversation BLOB NOT NULL REFERENCES conversations,
    state TEXT NOT NULL,
    creator BLOB NOT NULL REFERENCES actors,
    priority TEXT NOT NULL,
    labels TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    title TEXT NOT NULL,
    description TEXT NOT NULL,
    UNIQUE (org, number)
) STRICT;

-- `cause` says why the task last became open, or at which step after its completion it is blocked.
CREATE TABLE tasks (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    number INTEGER NOT NULL,
    project BLOB NOT NULL REFERENCES projects,
    conversation BLOB NOT NULL REFERENCES conversations,
    issue BLOB REFERENCES issues,
    state TEXT NOT NULL,
    cause TEXT NOT NULL,
    creator BLOB NOT NULL REFERENCES actors,
    assignee BLOB REFERENCES actors,
    reviewer BLOB REFERENCES actors,
    completer BLOB REFERENCES actors,
    verifier BLOB REFERENCES actors,
    priority TEXT NOT NULL,
    labels TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    max_attempts INTEGER NOT NULL,
    landing TEXT,
    check_command TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    title TEXT NOT NULL,
    summary TEXT,
    reason TEXT,
    description TEXT NOT NULL,
    UNIQUE (org, number),
    CHECK (verifier IS NULL OR verifier != completer),
    CHECK (state != 'verified' OR (verifier IS NOT NULL AND completer IS NOT NULL)),
    CHECK (state != 'blocked' OR reason IS NOT NULL)
) STRICT;
CREATE INDEX tasks_by_state ON tasks (org, state, number);
CREATE INDEX tasks_by_creator ON tasks (creator, state, number);
CREATE INDEX tasks_by_priority ON tasks (org, priority, state, number) WHERE priority != 'normal';
CREATE INDEX tasks_by_project ON tasks (project, state, number);
CREATE INDEX tasks_by_assignee ON tasks (assignee, state, number) WHERE assignee IS NOT NULL;
CREATE INDEX tasks_by_reviewer ON tasks (reviewer) WHERE reviewer IS NOT NULL;
CREATE INDEX tasks_by_issue ON tasks (issue, number) WHERE issue IS NOT NULL;

-- An index of tasks by each of their labels.
CREATE TABLE task_labels (
    org BLOB NOT NULL,
    label TEXT NOT NULL,
    state TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (org, label, state, number)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER task_labels_begin AFTER INSERT ON tasks WHEN new.labels != '[]' BEGIN
    INSERT INTO task_labels SELECT new.org, value, new.state, new.number FROM json_each(new.labels);
END;
CREATE TRIGGER task_labels_follow AFTER UPDATE OF labels, state ON tasks WHEN old.labels || new.labels != '[][]' BEGIN
    DELETE FROM task_labels WHERE org = old.org AND label IN (SELECT value FROM json_each(old.labels))
        AND state = old.state AND number = old.number;
    INSERT INTO task_labels SELECT new.org, value, new.state, new.number FROM json_each(new.labels);
END;

-- environment ---------------------------------------------------------------------------------------------------

CREATE TABLE join_tokens (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    creator BLOB NOT NULL REFERENCES actors,
    hash BLOB NOT NULL UNIQUE,
    expires_at INTEGER NOT NULL,
    used_at INTEGER
) STRICT;

CREATE TABLE workers (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    name TEXT NOT NULL COLLATE NOCASE,
    owner BLOB NOT NULL REFERENCES actors,
    shared INTEGER NOT NULL,
    shared_with TEXT NOT NULL,
    token_hash BLOB NOT NULL UNIQUE,
    next_token_hash BLOB UNIQUE,
    status TEXT NOT NULL,
    status_since INTEGER NOT NULL,
    stream BLOB,
    draining INTEGER NOT NULL,
    slots INTEGER NOT NULL,
    labels TEXT NOT NULL,
    max_permission TEXT NOT NULL,
    runtimes TEXT NOT NULL,
    protocol INTEGER NOT NULL,
    version TEXT NOT NULL,
    platform TEXT NOT NULL,
    hostname TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    CHECK ((status = 'online') = (stream IS NOT NULL))
) STRICT;
CREATE UNIQUE INDEX workers_by_name ON workers (org, name) WHERE status != 'revoked';

-- Commands that have no receipt yet. `body` is the protobuf message, without credentials.
CREATE TABLE commands (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL UNIQUE,
    worker BLOB NOT NULL REFERENCES workers,
    run BLOB REFERENCES runs,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX commands_by_worker ON commands (worker, position);
CREATE INDEX commands_by_run ON commands (run) WHERE run IS NOT NULL;

CREATE TABLE journals (
    worker BLOB NOT NULL REFERENCES workers,
    journal TEXT NOT NULL,
    through INTEGER NOT NULL,
    PRIMARY KEY (worker, journal)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    unused_since INTEGER
) STRICT, WITHOUT ROWID;

-- A worker may name only a blob whose bytes it has sent.
CREATE TABLE worker_blobs (
    sha256 TEXT NOT NULL REFERENCES blobs ON DELETE CASCADE,
    worker BLOB NOT NULL REFERENCES workers,
    PRIMARY KEY (sha256, worker)
) STRICT, WITHOUT ROWID;

-- agents --------------------------------------------------------------------------------------------------------

CREATE TABLE agents (
    id BLOB PRIMARY KEY REFERENCES actors,
    org BLOB NOT NULL REFERENCES orgs,
    name TEXT NOT NULL COLLATE NOCASE,
    owner BLOB NOT NULL REFERENCES actors,
    shared INTEGER NOT NULL,
    shared_with TEXT NOT NULL,
    worker BLOB REFERENCES workers,
    runtime TEXT NOT NULL,
    model TEXT,
    permission TEXT NOT NULL,
    lifecycle TEXT NOT NULL,
    generation INTEGER NOT NULL,
    failure TEXT,
    created_at INTEGER NOT NULL,
    instructions TEXT NOT NULL,
    CHECK ((lifecycle = 'archived') = (worker IS NULL)),
    CHECK ((lifecycle = 'failed') = (failure IS NOT NULL))
) STRICT;
CREATE INDEX agents_by_name ON agents (org, name);
CREATE INDEX agents_by_worker ON agents (worker);

-- `hold` is what keeps a queued item back, apart from its agent and its worker.
CREATE TABLE work_items (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    agent BLOB NOT NULL REFERENCES agents,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    conversation BLOB NOT NULL REFERENCES conversations,
    task BLOB REFERENCES tasks,
    task_key TEXT,
    folder TEXT NOT NULL,
    chain BLOB NOT NULL REFERENCES chains,
    rank INTEGER NOT NULL,
    hold TEXT,
    hold_until INTEGER,
    setbacks INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    CHECK ((kind IN ('conversation', 'reflection')) = (task IS NULL)),
    CHECK (hold IS NULL OR state IN ('queued', 'active'))
) STRICT;
CREATE UNIQUE INDEX work_items_one_active ON work_items (agent) WHERE state = 'active';
CREATE INDEX work_items_queue ON work_items (agent, rank, id) WHERE state = 'queued';
CREATE INDEX work_items_parked ON work_items (agent) WHERE state = 'waiting_input';
CREATE INDEX work_items_by_conversation ON work_items (conversation);

CREATE TABLE waits (
    item BLOB NOT NULL REFERENCES work_items,
    task BLOB NOT NULL REFERENCES tasks,
    PRIMARY KEY (item, task)
) STRICT, WITHOUT ROWID;
CREATE INDEX waits_by_task ON waits (task);

-- `fate` is the state that the run's item takes once the run has ended.
CREATE TABLE runs (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    agent BLOB NOT NULL REFERENCES agents,
    item BLOB NOT NULL REFERENCES work_items,
    worker BLOB NOT NULL REFERENCES workers,
    runtime TEXT NOT NULL,
    conversation BLOB NOT NULL REFERENCES conversations,
    task BLOB REFERENCES tasks,
    task_key TEXT,
    folder TEXT NOT NULL,
    state TEXT NOT NULL,
    fate TEXT,
    reminded INTEGER NOT NULL,
    posted INTEGER NOT NULL,
    step_tool TEXT,
    step_text TEXT,
    last_output_at INTEGER,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    CHECK ((state = 'working') = (fate IS NULL))
) STRICT;
CREATE UNIQUE INDEX runs_one_per_agent ON runs (agent) WHERE state != 'ended';
CREATE UNIQUE INDEX runs_one_per_folder ON runs (worker, folder) WHERE state != 'ended';
CREATE INDEX runs_live_by_conversation ON runs (conversation) WHERE state != 'ended';

CREATE TABLE cli_sessions (
    agent BLOB NOT NULL REFERENCES agents,
    conversation BLOB NOT NULL REFERENCES conversations,
    worker BLOB NOT NULL REFERENCES workers,
    runtime TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (agent, conversation)
) STRICT, WITHOUT ROWID;

-- What an agent is owed. `run` and `carrier` say which run has it now, and within which input of that run.
CREATE TABLE inputs (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    agent BLOB NOT NULL REFERENCES agents,
    conversation BLOB NOT NULL REFERENCES conversations,
    message BLOB REFERENCES messages,
    chain BLOB NOT NULL REFERENCES chains,
    state TEXT NOT NULL,
    run BLOB REFERENCES runs,
    carrier BLOB,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX inputs_owed ON inputs (agent, conversation, id) WHERE state IN ('held', 'queued', 'delivered');
CREATE INDEX inputs_by_message ON inputs (message) WHERE message IS NOT NULL;
CREATE INDEX inputs_by_run ON inputs (run) WHERE run IS NOT NULL;
CREATE INDEX inputs_held ON inputs (chain) WHERE state = 'held';

-- observability -------------------------------------------------------------------------------------------------

-- One row for each start of the server. `last_event` is set by the next start.
CREATE TABLE epochs (
    id BLOB PRIMARY KEY,
    last_event INTEGER
) STRICT;

-- The outbox. `scope` and `scope_id` say who may see an event. `project` is the one that they lie in, if any.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    org BLOB NOT NULL,
    at INTEGER NOT NULL,
    actor BLOB,
    type TEXT NOT NULL,
    scope TEXT NOT NULL,
    scope_id BLOB,
    project BLOB,
    data TEXT NOT NULL
) STRICT;

-- The audit trail, which leaves out what only tells a page to read again.
CREATE INDEX audit_by_project ON events (org, project, at)
    WHERE type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed');
CREATE INDEX audit_by_type ON events (org, type, at)
    WHERE type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed');
CREATE INDEX audit_by_actor ON events (org, actor, at) WHERE actor IS NOT NULL
    AND type NOT IN ('agent.activity_added', 'conversation.read', 'conversation.delivery_changed');
CREATE INDEX audit_by_worker ON events (org, data ->> 'worker', at) WHERE data ->> 'worker' IS NOT NULL;

-- How far each consumer of the outbox has read. `id` is its name.
CREATE TABLE cursors (
    id TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    retry_at INTEGER,
    error TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE activity (
    id INTEGER PRIMARY KEY,
    run BLOB NOT NULL,
    agent BLOB NOT NULL,
    task BLOB,
    conversation BLOB NOT NULL,
    project BLOB,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    stderr INTEGER NOT NULL,
    cut INTEGER NOT NULL,
    tool TEXT,
    call TEXT,
    ok INTEGER,
    blob TEXT,
    size INTEGER,
    detail_language TEXT,
    text TEXT NOT NULL,
    detail TEXT
) STRICT;
CREATE INDEX activity_by_task ON activity (task, id) WHERE task IS NOT NULL;
CREATE INDEX activity_by_agent ON activity (agent, project, id);
CREATE INDEX activity_by_blob ON activity (blob) WHERE blob IS NOT NULL;

-- `at` is the start of a quarter of an hour.
CREATE TABLE usage (
    run BLOB NOT NULL REFERENCES runs,
    model TEXT NOT NULL,
    org BLOB NOT NULL REFERENCES orgs,
    agent BLOB NOT NULL REFERENCES agents,
    task BLOB REFERENCES tasks,
    at INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost_micro_usd INTEGER NOT NULL,
    partial INTEGER NOT NULL,
    PRIMARY KEY (run, model, at)
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_by_task ON usage (task) WHERE task IS NOT NULL;
CREATE INDEX usage_by_agent ON usage (agent);
CREATE INDEX usage_by_time ON usage (org, at);

-- The sum of each agent's rows of `usage`, which every list of agents shows.
CREATE TABLE agent_usage (
    agent BLOB PRIMARY KEY REFERENCES agents,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost_micro_usd INTEGER NOT NULL,
    partial INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- attention -----------------------------------------------------------------------------------------------------

-- Only open items. One is for `person`, or else for everyone who can see its conversation.
CREATE TABLE attention (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    kind TEXT NOT NULL,
    subject BLOB NOT NULL,
    person BLOB REFERENCES actors,
    conversation BLOB REFERENCES conversations,
    agent BLOB REFERENCES actors,
    message BLOB REFERENCES messages,
    stage TEXT NOT NULL,
    summary TEXT NOT NULL,
    opened_at INTEGER NOT NULL
) STRICT;
CREATE INDEX attention_by_subject ON attention (subject, kind);
CREATE INDEX attention_by_org ON attention (org, id);
CREATE INDEX attention_by_person ON attention (person, conversation) WHERE person IS NOT NULL;

-- schedules -----------------------------------------------------------------------------------------------------

CREATE TABLE timers (
    timer TEXT PRIMARY KEY,
    due_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX timers_by_due ON timers (due_at);
