-- Part 1: erased words leave no copy in the planner's statistics or in dead rows.

-- Setting a column's type, even to the same one, deletes its statistics and needs no superuser. No table is rewritten.
-- The search index is built again, which also removes the terms that were erased earlier.
DROP VIEW shown_contents;
ALTER TABLE contents ALTER salt TYPE bytea, ALTER words TYPE text, ALTER terms TYPE text[] COLLATE "C";
ALTER TABLE contents ALTER salt SET STATISTICS 0, ALTER words SET STATISTICS 0, ALTER terms SET STATISTICS 0;
ALTER TABLE artifacts ALTER name TYPE text;
ALTER TABLE artifacts ALTER name SET STATISTICS 0;
ALTER TABLE receipts ALTER digest TYPE text;
ALTER TABLE receipts ALTER digest SET STATISTICS 0;

-- One row for each erasure whose dead rows have not been vacuumed yet.
CREATE TABLE vacuums_due (id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY);
INSERT INTO vacuums_due SELECT WHERE EXISTS (SELECT FROM circles);

CREATE FUNCTION ask_for_vacuum() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO vacuums_due DEFAULT VALUES;
    RETURN NULL;
END $$;
CREATE TRIGGER vacuum_after_erasure AFTER DELETE ON contents EXECUTE FUNCTION ask_for_vacuum();

-- Part 2: a guest reads words only from the latest sharing on. Every read of words goes through the views below.

-- The seq of the entry that began a circle's latest sharing.
CREATE FUNCTION shared_at(here uuid) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT seq FROM entries WHERE circle = here AND kind = 'circle.shared' ORDER BY seq DESC LIMIT 1);

-- The first seq whose words this transaction's reader may see. It is 0 unless `read_as_guest` has named the circle.
CREATE FUNCTION reads_from(here uuid) RETURNS bigint LANGUAGE sql STABLE
RETURN coalesce((nullif(current_setting('agent_room.reads_from', true), '')::jsonb ->> here::text)::bigint, 0);

-- Whether an entry holds only a name that a guest needs for a proof: the circle's, or a member's of either tenant.
CREATE FUNCTION names_a_party(here uuid, wanted bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN (
    SELECT CASE e.kind
        WHEN 'circle.created' THEN true
        WHEN 'role.assigned' THEN coalesce((e.entry::jsonb #>> '{data,tenant}')::uuid = c.partner, true)
        ELSE false END
    FROM entries e JOIN circles c ON c.id = e.circle WHERE e.circle = here AND e.seq = wanted);

-- `words` and `salt` are null if the content is in quarantine, or is from before the reader's share.
CREATE VIEW shown_contents AS
SELECT circle, seq, quarantined, before_sharing,
    CASE WHEN NOT (quarantined OR before_sharing) THEN salt END AS salt,
    CASE WHEN NOT (quarantined OR before_sharing) THEN words END AS words
FROM (
    SELECT circle, seq, salt, words, quarantined_at IS NOT NULL AS quarantined,
        CASE WHEN seq < reads_from(circle) THEN names_a_party(circle, seq) IS NOT TRUE ELSE false END AS before_sharing
    FROM contents) marked;

CREATE VIEW shown_terms AS
SELECT circle, seq, terms FROM contents WHERE quarantined_at IS NULL AND seq >= reads_from(circle);

CREATE VIEW shown_artifacts AS
SELECT circle, seq, id, version, type, author, at, name, shown AND seq >= reads_from(circle) AS shown FROM artifacts;

CREATE VIEW shown_asks AS
SELECT circle, seq, author, at FROM open_asks WHERE seq >= reads_from(circle);

-- Guests of circles that are shared already lose their pointers to what they can no longer read.
DELETE FROM inbox p USING circles c, identities i
WHERE c.id = p.circle AND i.id = p.identity AND i.tenant = c.partner
    AND coalesce((SELECT spec_seq FROM tasks WHERE id = p.task), p.seq) < shared_at(c.id);
