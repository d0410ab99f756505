-- A counter orders commands and resumes, because the clock can step back.
ALTER TABLE switches ADD COLUMN resumed_epoch bigint;
CREATE INDEX ON switches (resumed_epoch);
DROP FUNCTION IF EXISTS pull_brakes(), brakes(uuid, uuid[]);  -- their signatures change

-- Each row is one round of reminders: how old a pointer is by then, and the last position that the round has announced.
CREATE TABLE reminders (
    after_s integer PRIMARY KEY,
    position bigint NOT NULL DEFAULT 0
);
INSERT INTO reminders (after_s) VALUES (5), (60);
DROP INDEX inbox_at_idx;
CREATE INDEX ON inbox (position);

-- What the clock last showed, and its recent jumps. A database that is upgraded starts from its newest entry.
CREATE TABLE clock_watch (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    seen_at timestamptz,
    jumps jsonb NOT NULL DEFAULT '[]'
);
INSERT INTO clock_watch (seen_at)
SELECT max((e.entry::jsonb ->> 'at')::timestamptz) FROM circles c JOIN entries e ON e.circle = c.id AND e.seq = c.head;

CREATE INDEX ON reservations (expires_at);
