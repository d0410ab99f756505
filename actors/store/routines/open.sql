-- What is still open in a circle. The timers use these to find work, and the circle's actor to decide it.

-- Retention spares such a post.
CREATE OR REPLACE FUNCTION post_is_open(here uuid, post bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM open_asks WHERE circle = here AND seq = post)
        OR EXISTS (SELECT FROM inbox WHERE circle = here AND seq = post)
        OR EXISTS (SELECT FROM tasks WHERE circle = here AND from_ask = post AND open)
        OR EXISTS (SELECT FROM contents WHERE circle = here AND seq = post AND quarantined_at IS NOT NULL);
END $$;

-- Such a member stays in a found room through a leave and a lapse. A human also stays while one of her agents does.
CREATE OR REPLACE FUNCTION member_is_engaged(here uuid, who uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM inbox WHERE circle = here AND identity = who)
        OR EXISTS (SELECT FROM open_asks WHERE circle = here AND author = who)
        OR EXISTS (SELECT FROM identities i JOIN members m ON m.identity = i.id WHERE i.human = who AND m.circle = here)
        OR EXISTS (SELECT FROM tasks WHERE circle = here AND open AND who IN (assignee, requester))
        OR EXISTS (
            SELECT FROM contents c JOIN entries e USING (circle, seq)
            WHERE circle = here AND c.quarantined_at IS NOT NULL AND e.kind || '' = 'post.ask'
                AND e.entry::jsonb ->> 'actor' = who::text);
END $$;
