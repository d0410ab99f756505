-- A content's search terms are one text with a term on each line, which takes half the space of an array.
DROP VIEW shown_terms;
DROP INDEX contents_terms_idx;
ALTER TABLE contents ALTER terms TYPE text COLLATE "C" USING array_to_string(terms, E'\n');
CREATE INDEX contents_terms_idx ON contents USING gin (string_to_array(terms, E'\n')) WITH (gin_pending_list_limit = 256);
ALTER INDEX contents_terms_idx ALTER 1 SET STATISTICS 0;  -- statistics would keep words after their erasure

CREATE VIEW shown_terms AS
SELECT circle, seq, string_to_array(terms, E'\n') AS terms FROM contents
WHERE quarantined_at IS NULL AND seq >= reads_from(circle);

-- Each of these has 128 bits.
ALTER TABLE receipts ALTER key TYPE uuid USING key::uuid, ALTER digest TYPE uuid USING digest::uuid;
