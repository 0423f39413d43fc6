-- An approval can outlive its run, and one about a host can come from a job, which has no run.
ALTER TABLE approvals RENAME TO old_approvals;
CREATE TABLE approvals (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    agent BLOB NOT NULL REFERENCES agents,
    run BLOB REFERENCES runs,
    item BLOB REFERENCES work_items,
    request TEXT NOT NULL,
    waiter TEXT NOT NULL,
    conversation BLOB NOT NULL REFERENCES conversations,
    message BLOB NOT NULL UNIQUE REFERENCES messages,
    state TEXT NOT NULL,
    decider BLOB REFERENCES actors,
    remark TEXT,
    remaining TEXT,
    created_at INTEGER NOT NULL,
    host TEXT,
    tool TEXT NOT NULL,
    argument TEXT NOT NULL,
    rule_subject TEXT,
    detail TEXT,
    detail_language TEXT,
    question TEXT,
    choices TEXT NOT NULL,
    CHECK (decider IS NULL OR state IN ('allowed', 'denied')),
    CHECK (host IS NOT NULL OR (run IS NOT NULL AND item IS NOT NULL))
) STRICT;
INSERT INTO approvals (id, org, agent, run, item, request, waiter, conversation, message, state,
    decider, remark, created_at, tool, argument, rule_subject, detail, detail_language, question,
    choices)
SELECT a.id, a.org, r.agent, a.run, r.item, a.request, 'cli', a.conversation, a.message, a.state,
    a.decider, a.remark, a.created_at, a.tool, a.argument, a.rule_subject, a.detail,
    a.detail_language, a.question, a.choices
FROM old_approvals a JOIN runs r ON r.id = a.run;
DROP TABLE old_approvals;
CREATE INDEX approvals_by_org ON approvals (org, id);
CREATE INDEX approvals_by_state ON approvals (org, state, id);
CREATE INDEX approvals_by_conversation ON approvals (org, conversation, id);
CREATE INDEX approvals_pending ON approvals (run) WHERE state = 'pending';
CREATE INDEX approvals_by_item ON approvals (item);
CREATE INDEX approvals_for_hosts ON approvals (conversation) WHERE host IS NOT NULL;

INSERT INTO timers (timer, due_at, set_at)
SELECT printf('{"park":"%s-%s-%s-%s-%s"}', substr(digits, 1, 8), substr(digits, 9, 4),
    substr(digits, 13, 4), substr(digits, 17, 4), substr(digits, 21)), created_at + 600000, created_at
FROM (SELECT lower(hex(id)) AS digits, created_at FROM approvals WHERE state = 'pending');

-- A rule with a conversation holds only there, and one with only a project holds in that project.
-- A rule with neither holds in its whole organization.
ALTER TABLE approval_rules RENAME TO old_approval_rules;
CREATE TABLE approval_rules (
    id BLOB PRIMARY KEY,
    org BLOB NOT NULL REFERENCES orgs,
    project BLOB REFERENCES projects,
    conversation BLOB REFERENCES conversations,
    author BLOB NOT NULL REFERENCES actors,
    effect TEXT NOT NULL,
    tool TEXT NOT NULL,
    pattern TEXT NOT NULL,
    reason TEXT,
    created_at INTEGER NOT NULL
) STRICT;
INSERT INTO approval_rules (id, org, project, conversation, author, effect, tool, pattern, created_at)
SELECT id, org, project, conversation, author, 'allow', tool, pattern, created_at
FROM old_approval_rules;
DROP TABLE old_approval_rules;
CREATE INDEX approval_rules_by_project ON approval_rules (project, id);
CREATE INDEX approval_rules_by_conversation ON approval_rules (conversation);
