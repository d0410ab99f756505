-- Disk space that the room holds back, so that a stop can be written when the disk is full.
--
-- It is an unlogged table. Filling it writes no WAL, and PostgreSQL empties it before it recovers from a crash. So
-- the recovery from a PANIC over a full disk has space too.

-- With this fill factor, each row takes a page of its own.
CREATE OR REPLACE FUNCTION occupy(name_ text, size_bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE UNLOGGED TABLE %I WITH (fillfactor = 10, autovacuum_enabled = off) AS'
        ' SELECT 0::bit(4096) AS filler FROM generate_series(1, %s)',
        name_, size_bytes / current_setting('block_size')::bigint);
END $$;

-- DROP, because TRUNCATE adds a row to the catalog, for which there may be no space.
CREATE OR REPLACE FUNCTION release_reserve() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1145656139);  -- "DISK"
    DROP TABLE IF EXISTS disk_reserve;
END $$;

-- Fills the reserve if it is gone, and proves that `spare_bytes` more would fit. Otherwise it fails, and takes nothing.
CREATE OR REPLACE FUNCTION keep_reserve(size_bytes bigint, spare_bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1145656139);
    IF spare_bytes > 0 THEN
        PERFORM occupy('disk_trial', spare_bytes);
    END IF;
    IF coalesce(pg_relation_size(to_regclass('disk_reserve')), 0) < size_bytes THEN
        PERFORM release_reserve();
        PERFORM occupy('disk_reserve', size_bytes);
    END IF;
    DROP TABLE IF EXISTS disk_trial;
END $$;
