-- Finding some of an identity's circles without reading all of them. A human can be in thousands.

CREATE OR REPLACE FUNCTION is_seated(who uuid, here uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM members WHERE circle = here AND identity = who);
END $$;

-- Any of its circles, up to this many. A bitmap scan would read them all first.
CREATE OR REPLACE FUNCTION some_circles(who uuid, most integer) RETURNS uuid[] LANGUAGE plpgsql STABLE
SET enable_bitmapscan = off AS $$
BEGIN
    RETURN ARRAY(SELECT circle FROM members WHERE identity = who LIMIT most);
END $$;

-- Those of its circles that `choose_circle` may take this name or id to mean.
CREATE OR REPLACE FUNCTION circles_called(who uuid, wanted text) RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    home uuid := (SELECT tenant FROM identities WHERE id = who);
    short text := substring(wanted FROM '^[0-9a-f]{8}');
BEGIN
    RETURN ARRAY(
        SELECT id FROM (
            SELECT id FROM circles WHERE tenant = home AND name = wanted
            UNION SELECT id FROM circles c WHERE partner = home AND wanted IN (name, known_as(c, home))
            UNION SELECT id FROM circles
            WHERE id BETWEEN rpad(short, 32, '0')::uuid AND rpad(short, 32, 'f')::uuid AND starts_with(id::text, wanted)
            OFFSET 0) named
        WHERE is_seated(who, id));
END $$;

-- The server's circles in which something may wait for a human, pointers aside. Each part reads only a small index.
CREATE OR REPLACE FUNCTION busy_circles() RETURNS TABLE (circle uuid) LANGUAGE sql STABLE AS $$
    SELECT circle FROM tasks WHERE open
    UNION ALL SELECT circle FROM open_asks
    UNION ALL SELECT circle FROM contents WHERE quarantined_at IS NOT NULL
    UNION ALL SELECT circle FROM verifications WHERE fault IS NOT NULL
    UNION ALL SELECT id FROM circles WHERE tensions <> '{}'
$$;

-- The names of the first circles that two identities of a tenant are both in. If each has over `few`, the tenant's
-- circles are walked in order of name, which soon finds enough.
CREATE OR REPLACE FUNCTION circles_in_common(one uuid, other uuid, home uuid, few integer, most integer)
RETURNS text[] LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    among uuid[] := some_circles(one, few + 1);
BEGIN
    IF cardinality(among) > few THEN
        among := some_circles(other, few + 1);
    END IF;
    IF cardinality(among) > few THEN
        among := ARRAY(SELECT id FROM circles WHERE partner = home) || ARRAY(
            SELECT id FROM circles WHERE tenant = home AND is_seated(one, id) AND is_seated(other, id) ORDER BY name LIMIT most);
    END IF;
    RETURN ARRAY(
        SELECT (SELECT known_as(c, home) FROM circles c WHERE id = here) FROM unnest(among) AS here
        WHERE is_seated(one, here) AND is_seated(other, here) ORDER BY 1 LIMIT most);
END $$;

-- For a human who has many: the first named ones, the first rooms that have an agent, and the first that are shared with
-- her tenant. The indexes give them in order, where a sort would read them all.
CREATE OR REPLACE FUNCTION menu_circles(who uuid, home uuid, most integer) RETURNS uuid[] LANGUAGE plpgsql STABLE
SET enable_sort = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM circles c WHERE tenant = home AND NOT c.found AND NOT archived AND is_seated(who, id) ORDER BY name LIMIT most)
    || ARRAY(
        SELECT id FROM circles c WHERE tenant = home AND c.found AND NOT closed AND NOT archived AND is_seated(who, id)
            AND (SELECT true FROM members m WHERE circle = c.id AND (SELECT kind FROM identities WHERE id = m.identity) = 'agent' LIMIT 1)
        ORDER BY name LIMIT most)
    || ARRAY(
        SELECT id FROM (SELECT id, name FROM circles WHERE partner = home AND NOT archived OFFSET 0) shared
        WHERE is_seated(who, id) ORDER BY name LIMIT most);
END $$;

CREATE OR REPLACE FUNCTION note_if_unled(here uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE circles c SET unled = NOT unled WHERE id = here AND unled = EXISTS (
        SELECT FROM members m WHERE m.circle = here AND 'lead-link' = ANY (m.roles)
            AND (SELECT (i.tenant, i.kind) = (c.tenant, 'human') FROM identities i WHERE i.id = m.identity));
END $$;
