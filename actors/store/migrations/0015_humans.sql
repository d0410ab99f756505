-- Every agent and machine belongs to a human. An identity that is removed keeps its row, and frees its name.
ALTER TABLE identities
    ADD COLUMN human uuid REFERENCES identities,
    ADD COLUMN former_names text[] NOT NULL DEFAULT '{}',
    ADD COLUMN removed_at timestamptz,
    ADD COLUMN removed_by uuid REFERENCES identities,
    DROP CONSTRAINT identities_tenant_name_key;
CREATE UNIQUE INDEX one_name_at_a_time ON identities (tenant, name) WHERE removed_at IS NULL;
CREATE INDEX ON identities (tenant, name);
CREATE INDEX ON identities (human);
CREATE INDEX ON identities USING gin (former_names);
ALTER TABLE machines ADD COLUMN human uuid REFERENCES identities;

-- An invite for a human signs her in, and has no label until it is used.
ALTER TABLE invites ADD COLUMN human uuid REFERENCES identities, ALTER machine DROP NOT NULL;

-- Today's go to whoever made them, as the audit list has it, or else to the tenant's first admin.
CREATE TEMPORARY TABLE makers ON COMMIT DROP AS
SELECT DISTINCT ON (target) target AS made, identity AS maker FROM audit
WHERE code IS NULL AND action IN ('create_identity', 'invite_machine', 'add_machine') ORDER BY target, id;
CREATE TEMPORARY TABLE first_admins ON COMMIT DROP AS
SELECT DISTINCT ON (tenant) tenant, id FROM identities WHERE kind = 'human' ORDER BY tenant, NOT admin, created_at;

UPDATE identities i SET human = coalesce(
    (SELECT maker FROM makers WHERE made = i.id), (SELECT id FROM first_admins WHERE tenant = i.tenant))
WHERE kind = 'agent';
UPDATE machines m SET human = coalesce(
    (SELECT maker FROM makers WHERE made = m.id),
    (SELECT invited.identity FROM audit joined JOIN audit invited ON invited.target = joined.identity AND invited.id < joined.id
        WHERE joined.tenant = m.tenant AND invited.tenant = m.tenant AND joined.target = m.id
            AND joined.action = 'redeem_invite' AND invited.action = 'invite_machine'
        ORDER BY joined.id, invited.id DESC LIMIT 1),
    (SELECT id FROM first_admins WHERE tenant = m.tenant));
UPDATE invites v SET human = coalesce(
    (SELECT human FROM machines WHERE tenant = v.tenant AND name = v.machine), (SELECT id FROM first_admins WHERE tenant = v.tenant));

ALTER TABLE identities ADD CONSTRAINT every_agent_has_its_human CHECK ((kind = 'agent') = (human IS NOT NULL));
ALTER TABLE machines ALTER human SET NOT NULL;
CREATE INDEX ON machines (human);

-- `given_to` is the human who received an agent's token. `from_browser` marks a human's that a browser's invite led to.
ALTER TABLE tokens ADD COLUMN given_to uuid REFERENCES identities, ADD COLUMN from_browser boolean NOT NULL DEFAULT false;
UPDATE tokens t SET given_to = i.human FROM identities i WHERE i.id = t.identity AND t.machine IS NULL;
CREATE INDEX ON tokens (given_to) WHERE given_to IS NOT NULL;
CREATE INDEX ON tokens (parent) WHERE parent IS NOT NULL;

-- A member's name is the one that the circle's chain has, without `@tenant`.
ALTER TABLE members ADD COLUMN name text;
UPDATE members m SET name = i.name FROM identities i WHERE i.id = m.identity;

-- The circles whose chains have yet to record that a member was renamed or removed, or is no longer an admin.
CREATE TABLE members_due (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    circle uuid NOT NULL,
    identity uuid NOT NULL,
    demoted boolean NOT NULL
);
CREATE INDEX ON members_due (circle);

ALTER TABLE circles ADD COLUMN archived boolean NOT NULL DEFAULT false;
CREATE INDEX ON circles (tenant) WHERE NOT found AND NOT archived;

-- A tenant of `demo` or `drill` is deleted at this time at the latest. Earlier versions left theirs for the owner to remove.
ALTER TABLE tenants ADD COLUMN throwaway_until timestamptz;
UPDATE tenants SET throwaway_until = 'infinity' WHERE name ~ '^(demo-[0-9a-f]{8}|drill-[0-9a-f]{6})$';
CREATE INDEX ON tenants (throwaway_until) WHERE throwaway_until IS NOT NULL;

CREATE OR REPLACE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' AND current_setting('agent_room.removing_tenant', true) = 'on' THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'entries are append-only';
END $$;

-- For the decisions in a range of dates.
CREATE INDEX ON entries (((entry::jsonb ->> 'at') COLLATE "C"), circle, seq) WHERE kind NOT LIKE 'post.%';

-- A commit is found by its short hash.
UPDATE contents SET terms = terms || ARRAY(SELECT DISTINCT left(term, 7) FROM unnest(terms) AS term WHERE term ~ '^[0-9a-f]{8,}$')
WHERE EXISTS (SELECT FROM unnest(terms) AS term WHERE term ~ '^[0-9a-f]{8,}$');

CREATE OR REPLACE FUNCTION names_a_party(here uuid, wanted bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN (
    SELECT CASE
        WHEN e.kind IN ('circle.created', 'circle.renamed') THEN true
        WHEN e.kind IN ('role.assigned', 'member.renamed') THEN coalesce((e.entry::jsonb #>> '{data,tenant}')::uuid = c.partner, true)
        ELSE false END
    FROM entries e JOIN circles c ON c.id = e.circle WHERE e.circle = here AND e.seq = wanted);
