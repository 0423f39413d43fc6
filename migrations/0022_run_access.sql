-- The ids of the other private projects and conversations that a CLI session could read, as a JSON array.
CREATE TABLE cli_session_access (
    agent BLOB NOT NULL REFERENCES agents,
    conversation BLOB NOT NULL REFERENCES conversations,
    places TEXT NOT NULL,
    PRIMARY KEY (agent, conversation)
) STRICT, WITHOUT ROWID;

-- The conversation of the run that uploaded the file.
ALTER TABLE files ADD COLUMN uploaded_in BLOB;
