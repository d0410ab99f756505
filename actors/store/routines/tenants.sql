-- Deleting a tenant with all its rows. This is the only way in which an entry is ever deleted.

CREATE OR REPLACE FUNCTION remove_tenant(gone uuid) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    its_circles uuid[];
    its_identities uuid[];
    each_table text;
BEGIN
    its_circles := ARRAY(SELECT id FROM circles WHERE tenant = gone FOR UPDATE);  -- waits for their commits
    its_identities := ARRAY(SELECT id FROM identities WHERE tenant = gone);
    PERFORM set_config('agent_room.removing_tenant', 'on', true);
    FOREACH each_table IN ARRAY ARRAY[
        'entries', 'contents', 'roles', 'members', 'members_due', 'tasks', 'open_asks', 'inbox', 'receipts', 'post_counts',
        'rooms', 'artifacts', 'reservations', 'verifications', 'subtrees', 'share_offers']
    LOOP
        EXECUTE format('DELETE FROM %I WHERE circle = ANY ($1)', each_table) USING its_circles;
    END LOOP;
    DELETE FROM meters WHERE scope = ANY (its_circles || gone);
    DELETE FROM circles WHERE tenant = gone;
    FOREACH each_table IN ARRAY ARRAY['invites', 'switches', 'audit', 'machines'] LOOP
        EXECUTE format('DELETE FROM %I WHERE tenant = $1', each_table) USING gone;
    END LOOP;
    DELETE FROM links WHERE token IN (SELECT id FROM tokens WHERE identity = ANY (its_identities));
    FOREACH each_table IN ARRAY ARRAY['channels', 'inbox_losses', 'inbox_bounds', 'tokens'] LOOP
        EXECUTE format('DELETE FROM %I WHERE identity = ANY ($1)', each_table) USING its_identities;
    END LOOP;
    DELETE FROM identities WHERE tenant = gone;
    UPDATE audit SET label = (SELECT name FROM tenants WHERE id = gone) WHERE target = gone AND action = 'create_tenant';
    DELETE FROM tenants WHERE id = gone;
    PERFORM pull_brakes(gone);
    DELETE FROM tenant_epochs WHERE tenant = gone;  -- its circles are gone, so no commit can ask
    RETURN its_circles;
END $$;
