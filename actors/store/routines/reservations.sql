-- Reservations across circles.

-- The live reservations of each other circle that one check would enforce together with this circle's. That is so if
-- the two have a member in common, unless they are the rooms of different repos. Between two named circles only an
-- agent counts, since one human leads circles that are about different repos.
CREATE OR REPLACE FUNCTION reservations_nearby(here uuid, moment timestamptz) RETURNS SETOF reservations
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM reservations WHERE expires_at > moment AND circle = ANY (ARRAY(
        SELECT other.circle
        FROM (SELECT DISTINCT circle FROM reservations WHERE expires_at > moment AND circle <> here) other
        WHERE coalesce(
                (SELECT spellings FROM rooms WHERE circle = here) && (SELECT spellings FROM rooms WHERE circle = other.circle),
                true)
            AND EXISTS (
                SELECT FROM members ours JOIN members theirs USING (identity) JOIN identities i ON i.id = ours.identity
                WHERE ours.circle = here AND theirs.circle = other.circle
                    AND (i.kind = 'agent' OR EXISTS (SELECT FROM rooms WHERE circle IN (here, other.circle))))));
END $$;

-- Fails if a nearby circle has gained a reservation that the batch did not see. The lock puts all commits that reserve
-- in line, so of two circles that decide at the same moment, the second one decides again.
CREATE OR REPLACE FUNCTION fence_reservations(here uuid, moment timestamptz, seen jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1346458696);  -- "PATH"
    IF EXISTS (
        SELECT circle, seq FROM reservations_nearby(here, moment)
        EXCEPT SELECT circle, seq FROM jsonb_populate_recordset(NULL::reservations, seen)
    ) THEN
        RAISE serialization_failure USING MESSAGE = 'another circle has reserved paths';
    END IF;
END $$;
