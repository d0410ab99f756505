-- What a human tells the agents that they stop. It is deleted with the resume.
ALTER TABLE switches ADD COLUMN message text;

-- Of a browser's session, such as "Firefox on Linux".
ALTER TABLE tokens ADD COLUMN device text;

-- `seq` is the entry, in the circle `target`, that changed a role or a setting. `label` is a removed machine's, or the
-- value that a tenant's setting got.
ALTER TABLE audit ADD COLUMN seq bigint, ADD COLUMN label text;
