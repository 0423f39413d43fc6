-- `request` is the CLI's own id for it. `rule_subject` is what a rule would be matched against, if one can be.
CREATE TABLE approvals (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    run BLOB NOT NULL REFERENCES runs,
    request TEXT NOT NULL,
    conversation BLOB NOT NULL REFERENCES conversations,
    message BLOB NOT NULL UNIQUE REFERENCES messages,
    state TEXT NOT NULL,
    decider BLOB REFERENCES actors,
    remark TEXT,
    created_at INTEGER NOT NULL,
    tool TEXT NOT NULL,
    argument TEXT NOT NULL,
    rule_subject TEXT,
    detail TEXT,
    detail_language TEXT,
    question TEXT,
    choices TEXT NOT NULL,
    CHECK ((state IN ('allowed', 'denied')) = (decider IS NOT NULL))
) STRICT;
CREATE INDEX approvals_by_org ON approvals (org, id);
CREATE INDEX approvals_by_state ON approvals (org, state, id);
CREATE INDEX approvals_by_conversation ON approvals (org, conversation, id);
CREATE INDEX approvals_pending ON approvals (run) WHERE state = 'pending';

-- A rule with a conversation holds only there. Any other holds in its whole project.
CREATE TABLE approval_rules (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    project BLOB REFERENCES projects,
    conversation BLOB REFERENCES conversations,
    author BLOB NOT NULL REFERENCES actors,
    tool TEXT NOT NULL,
    pattern TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    CHECK (project IS NOT NULL OR conversation IS NOT NULL)
) STRICT;
CREATE INDEX approval_rules_by_project ON approval_rules (project, id);
CREATE INDEX approval_rules_by_conversation ON approval_rules (conversation);
