-- One row: the server's last reading of the wall clock, its highest reading, and how long it has run in all.
CREATE TABLE clock (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    read_at INTEGER NOT NULL,
    highest_at INTEGER NOT NULL,
    uptime_millis INTEGER NOT NULL
) STRICT;
INSERT INTO clock SELECT 1, at, at, 0 FROM events ORDER BY id DESC LIMIT 1;

-- Time that the clock skipped. Retention counts it only when the server's uptime reaches `counts_at_uptime`.
CREATE TABLE clock_gaps (
    millis INTEGER NOT NULL,
    counts_at_uptime INTEGER NOT NULL
) STRICT;

-- `moved_back_millis` is how far a timer has followed a clock that was set back.
ALTER TABLE timers ADD COLUMN set_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE timers ADD COLUMN moved_back_millis INTEGER NOT NULL DEFAULT 0;
UPDATE timers SET set_at = min(due_at, coalesce((SELECT read_at FROM clock), 0));
