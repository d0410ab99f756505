-- The one write of a circle's actor.

CREATE OR REPLACE FUNCTION numbers(list jsonb) RETURNS bigint[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT jsonb_array_elements(list)::bigint);

CREATE OR REPLACE FUNCTION save_tasks(here uuid, changed jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tasks (
        id, circle, state, type, spec_hash, spec_seq, criteria, suggested, depends_on, proposer, requester,
        from_ask, last_seq, since, assignee, approved_hash, ok_hash, note_seq, expires_at, holders, submission,
        rejections, rework_seq, reviewer, delegate, endorser, endorsed_for, more)
    SELECT
        id, here, state, type, spec_hash, spec_seq, criteria, suggested, depends_on, proposer, requester,
        from_ask, last_seq, since, assignee, approved_hash, ok_hash, note_seq, expires_at, holders, submission,
        rejections, rework_seq, reviewer, delegate, endorser, endorsed_for,
        task - ARRAY(SELECT jsonb_object_keys(to_jsonb(columns)))
    FROM jsonb_array_elements(changed) AS task, jsonb_populate_record(NULL::tasks, task) AS columns
    ON CONFLICT (id) DO UPDATE SET
        state = excluded.state, type = excluded.type, spec_hash = excluded.spec_hash, spec_seq = excluded.spec_seq,
        criteria = excluded.criteria, suggested = excluded.suggested, depends_on = excluded.depends_on,
        last_seq = excluded.last_seq, since = excluded.since, assignee = excluded.assignee,
        approved_hash = excluded.approved_hash, ok_hash = excluded.ok_hash, note_seq = excluded.note_seq,
        expires_at = excluded.expires_at, holders = excluded.holders, submission = excluded.submission,
        rejections = excluded.rejections, rework_seq = excluded.rework_seq, reviewer = excluded.reviewer,
        delegate = excluded.delegate, endorser = excluded.endorser, endorsed_for = excluded.endorsed_for,
        more = excluded.more;
END $$;

-- The audit list points at each entry by which a human changed a role or a setting. Joining and leaving are not such.
CREATE OR REPLACE FUNCTION audit_entries(here uuid, after bigint, is_room boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit (at, tenant, identity, action, target, seq)
    SELECT (e.json ->> 'at')::timestamptz, i.tenant, i.id, e.kind, here, e.seq
    FROM (SELECT seq, kind, entry::jsonb AS json FROM entries WHERE circle = here AND seq > after) e
    JOIN identities i ON i.id = nullif(e.json ->> 'actor', 'system')::uuid AND i.kind = 'human'
    WHERE (e.kind LIKE 'role.%' OR e.kind IN ('circle.set', 'circle.renamed', 'circle.archived', 'checker.added', 'checker.removed'))
        AND i.id::text IS DISTINCT FROM e.json #>> '{data,identity}'
        AND NOT (is_room AND (after = 0 OR e.kind = 'role.assigned'))
    ORDER BY e.seq;
END $$;

-- Writes a decided batch in one round trip, or nothing if what it was decided on has changed since.
CREATE OR REPLACE FUNCTION commit_batch(batch jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    here uuid := batch ->> 'circle';
    agent_posts bigint;
    governed boolean;
    erased bigint[];
BEGIN
    -- The fence. Its row lock also puts two actors of one circle in line.
    UPDATE circles
    SET head = (batch ->> 'head')::bigint, head_hash = batch ->> 'head_hash', policy = batch -> 'policy',
        name = batch ->> 'name', archived = (batch ->> 'archived')::boolean,
        found = (batch ->> 'found')::boolean, closed = (batch ->> 'closed')::boolean,
        partner = (batch ->> 'partner')::uuid, tensions = coalesce(batch -> 'tensions', tensions),
        checkers = coalesce(batch -> 'checkers', checkers), commits = commits + 1
    WHERE id = here AND head = (batch ->> 'expected_head')::bigint AND commits = (batch ->> 'commits')::bigint;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'the head has moved';
    END IF;

    IF share_brakes() <> (batch ->> 'epoch')::bigint THEN
        -- A statement of its own, so it sees what the lock waited for.
        IF last_braked(ARRAY(SELECT jsonb_array_elements_text(batch -> 'tenants')::uuid)) > (batch ->> 'epoch')::bigint THEN
            RAISE serialization_failure USING MESSAGE = 'the brakes have changed';
        END IF;
    END IF;

    IF batch ? 'reservations_nearby' THEN
        PERFORM fence_reservations(here, (batch #>> '{reservations_nearby,at}')::timestamptz, batch #> '{reservations_nearby,seen}');
    END IF;

    INSERT INTO receipts (command, circle, key, digest, reply, seqs, expires_at)
    SELECT command, here, key, digest, reply, seqs, expires_at
    FROM jsonb_populate_recordset(NULL::receipts, batch -> 'receipts');

    WITH added AS (
        INSERT INTO entries (circle, seq, entry, hash)
        SELECT here, seq, entry, decode(hash, 'hex')
        FROM jsonb_to_recordset(batch -> 'entries') AS e (seq bigint, entry text, hash text)
        RETURNING kind, CASE WHEN kind LIKE 'post.%' THEN (entry::jsonb ->> 'actor')::uuid END AS author)
    SELECT count(*) FILTER (WHERE (SELECT i.kind FROM identities i WHERE id = author) = 'agent'),
        bool_or(kind LIKE ANY (ARRAY['role.%', 'circle.%', 'checker.%']))
    INTO agent_posts, governed FROM added;
    IF governed THEN
        PERFORM audit_entries(here, (batch ->> 'expected_head')::bigint, (batch ->> 'found')::boolean);
    END IF;
    IF agent_posts > 0 THEN
        PERFORM count_posts(here, agent_posts, (batch ->> 'backstop')::bigint);
    END IF;

    INSERT INTO contents (circle, seq, salt, words, terms, quarantined_at)
    SELECT here, seq, decode(salt, 'hex'), words, terms, quarantined_at FROM jsonb_to_recordset(batch -> 'contents')
        AS c (seq bigint, salt text, words text, terms text, quarantined_at timestamptz);

    IF batch ? 'artifacts' THEN
        INSERT INTO artifacts (circle, seq, id, version, type, author, at, name, shown)
        SELECT here, seq, id, version, type, author, (batch ->> 'at')::timestamptz, name, shown
        FROM jsonb_populate_recordset(NULL::artifacts, batch -> 'artifacts');
    END IF;

    IF batch ? 'released' THEN
        UPDATE contents SET quarantined_at = NULL WHERE circle = here AND seq = ANY (numbers(batch -> 'released'));
        UPDATE artifacts SET shown = true WHERE circle = here AND seq = ANY (numbers(batch -> 'released'));
    END IF;

    IF batch ? 'erased' THEN  -- with a guessable key, a receipt's digest could confirm a guess at the words
        erased := numbers(batch -> 'erased');
        DELETE FROM contents WHERE circle = here AND seq = ANY (erased);
        UPDATE artifacts SET name = NULL, shown = false WHERE circle = here AND seq = ANY (erased);
        UPDATE receipts SET digest = NULL WHERE circle = here AND key IS NOT NULL AND seqs && erased;
    END IF;

    IF batch ? 'nonces' THEN
        INSERT INTO spent_nonces SELECT jsonb_array_elements_text(batch -> 'nonces'), (batch ->> 'at')::timestamptz;
    END IF;

    IF batch ? 'meters' THEN
        PERFORM save_meters(here, batch -> 'meters');
    END IF;

    IF batch ? 'meters_spent' THEN
        DELETE FROM meters WHERE scope = here AND key = ANY (ARRAY(SELECT jsonb_array_elements_text(batch -> 'meters_spent')));
    END IF;

    IF batch ? 'roles' THEN
        DELETE FROM roles WHERE circle = here;
        INSERT INTO roles (id, circle, name, rights)
        SELECT id, here, name, rights FROM jsonb_populate_recordset(NULL::roles, batch -> 'roles');
    END IF;

    IF batch ? 'members' THEN  -- those who changed; one with no roles has left
        DELETE FROM members WHERE circle = here
            AND identity IN (SELECT identity FROM jsonb_populate_recordset(NULL::members, batch -> 'members'));
        INSERT INTO members (circle, identity, name, roles)
        SELECT here, identity, name, roles FROM jsonb_populate_recordset(NULL::members, batch -> 'members')
        WHERE cardinality(roles) > 0;
        PERFORM note_if_unled(here);
    END IF;

    IF batch ? 'tasks' THEN
        PERFORM save_tasks(here, batch -> 'tasks');
    END IF;

    IF batch ? 'asks_opened' THEN
        INSERT INTO open_asks (circle, seq, author, at)
        SELECT here, seq, author, at FROM jsonb_populate_recordset(NULL::open_asks, batch -> 'asks_opened');
    END IF;

    IF batch ? 'asks_closed' THEN
        DELETE FROM open_asks WHERE circle = here AND seq = ANY (numbers(batch -> 'asks_closed'));
    END IF;

    IF (batch ->> 'closed')::boolean THEN
        DELETE FROM open_asks WHERE circle = here;
    END IF;

    IF batch ? 'reservations' THEN
        DELETE FROM reservations WHERE circle = here AND seq = ANY (numbers(batch -> 'reservations_gone'));
        INSERT INTO reservations (circle, seq, holder, shared, claim, expires_at)
        SELECT here, seq, holder, shared, claim, expires_at
        FROM jsonb_populate_recordset(NULL::reservations, batch -> 'reservations');
    END IF;

    IF batch ? 'voids' THEN
        PERFORM void_pointers(here, batch -> 'voids');
    END IF;

    IF batch ? 'pointers' THEN
        PERFORM add_pointers(here, batch -> 'pointers', (batch ->> 'at')::timestamptz, (batch ->> 'inbox_size')::integer);
    END IF;
END $$;
