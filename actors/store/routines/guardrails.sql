-- The kill switches, the meters and the backstop.

-- The lock that orders every commit either before or after every stop.
CREATE OR REPLACE FUNCTION share_brakes() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1398034256);  -- "STOP"
    RETURN (SELECT epoch FROM brake_epoch WHERE only_row);  -- a statement of its own, so it sees what the lock waited for
END $$;

-- Begins an epoch that concerns one tenant, or else all.
CREATE OR REPLACE FUNCTION pull_brakes(of_tenant uuid DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    begun bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(1398034256);
    UPDATE brake_epoch SET epoch = epoch + 1, of_server = CASE WHEN of_tenant IS NULL THEN epoch + 1 ELSE of_server END
    WHERE only_row RETURNING epoch INTO begun;
    INSERT INTO tenant_epochs SELECT of_tenant, begun WHERE of_tenant IS NOT NULL
    ON CONFLICT (tenant) DO UPDATE SET epoch = begun;
    RETURN begun;
END $$;

-- The last epoch that concerned any of these tenants.
CREATE OR REPLACE FUNCTION last_braked(of_tenants uuid[]) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(
        (SELECT of_server FROM brake_epoch WHERE only_row), (SELECT max(epoch) FROM tenant_epochs WHERE tenant = ANY (of_tenants)));
END $$;

-- In the shape of `Brakes`: the switches that are on, and those that were resumed after the epoch `since`, if given.
CREATE OR REPLACE FUNCTION brakes(of_tenant uuid, of_tokens uuid[], since bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object(
        'epoch', (SELECT epoch FROM brake_epoch WHERE only_row),
        'since', since,
        'switches', ARRAY(
            SELECT jsonb_build_object(
                'level', felt_as, 'target', felt_by, 'resumed_epoch', resumed_epoch, 'message', message,
                'identity', CASE WHEN level <> 'token' OR EXISTS (
                    SELECT FROM tokens WHERE id = s.target AND coalesce(ends_at > now(), true)) THEN identity END)
            FROM (SELECT * FROM switches WHERE resumed_at IS NULL OR resumed_epoch > since) s,
            LATERAL (
                SELECT s.level AS felt_as, s.target AS felt_by WHERE coalesce(s.tenant = of_tenant, true)
                -- In a shared circle, a stop of either tenant is a stop of the circle, and each one's others hold too.
                UNION SELECT
                    CASE WHEN s.level = 'tenant' THEN 'circle' ELSE s.level END,
                    CASE WHEN s.level = 'tenant' THEN c.id ELSE s.target END
                FROM circles c WHERE c.partner IS NOT NULL AND ARRAY[of_tenant, s.tenant] <@ ARRAY[c.tenant, c.partner]) felt
            ORDER BY resumed_epoch NULLS FIRST),
        'token_ends', (
            SELECT jsonb_strip_nulls(coalesce(jsonb_object_agg(id, ends_at), '{}')) FROM tokens WHERE id = ANY (of_tokens)));
END $$;

CREATE OR REPLACE FUNCTION save_meters(of_scope uuid, changed jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO meters (scope, key, meter, due_at)
    SELECT of_scope, key, meter, due_at FROM jsonb_populate_recordset(NULL::meters, changed)
    ON CONFLICT (scope, key) DO UPDATE SET meter = excluded.meter, due_at = excluded.due_at;
END $$;

-- The backstop counts by itself, by the database's clock, so it holds whatever an actor believes.
CREATE OR REPLACE FUNCTION count_posts(here uuid, added bigint, most bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO post_counts VALUES (here, date_trunc('minute', now()), added)
    ON CONFLICT (circle, minute) DO UPDATE SET posts = post_counts.posts + excluded.posts;
    IF (SELECT sum(posts) FROM post_counts WHERE circle = here AND minute > now() - interval '61 minutes') > most THEN
        RAISE check_violation USING CONSTRAINT = 'backstop';
    END IF;
END $$;
