-- Every circle's map shows the sessions that are no agent's, so they keep no repo or branch.
UPDATE machines SET sessions = (
    SELECT jsonb_agg(
        CASE WHEN session ->> 'identity' IS NULL THEN session || '{"repo": null, "branch": null}' ELSE session END
        ORDER BY place)
    FROM jsonb_array_elements(sessions) WITH ORDINALITY AS reported (session, place))
WHERE sessions <> '[]';
