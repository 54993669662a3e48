-- Spilled rows go to temp_tablespaces, count towards temp_file_limit, and are gone when the query is.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_spill LOCATION '';
CREATE TABLE events AS SELECT id, CASE WHEN id % 2 = 0 THEN NULL ELSE id END AS key, md5(id::text) AS tag
FROM generate_series(1, 20000) id;
ANALYZE events;

-- Workers' files are in a directory of their own, which pg_ls_tmpdir() would not list.
CREATE FUNCTION has_files() RETURNS bool LANGUAGE plpgsql PARALLEL RESTRICTED AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_tablespace, concat('pg_tblspc/', oid) root, pg_ls_dir(root) version,
                               pg_ls_dir(concat_ws('/', root, version, 'pgsql_tmp'), true, false)
                   WHERE spcname = 'regress_spill');
END $$;
\set grouping 'SELECT tag, count(*) AS n FROM events GROUP BY tag'
\set join 'SELECT a.tag, b.tag, a.id AS n FROM events a JOIN events b USING (key)'

CALL use_mode('serial, 64kB');
SET temp_tablespaces = regress_spill;
SELECT salted_nodes(:'grouping'), salted_nodes(:'join');
SELECT has_files() FROM (:grouping LIMIT 1) q;
SELECT has_files() FROM (:join LIMIT 1) q;
SELECT has_files();

CALL use_mode('idle leader, 64kB');
SELECT string_agg(name, ' < ') FROM plan_nodes(format('SELECT has_files() FROM (%s LIMIT 1) q', :'join'));
SELECT has_files() FROM (:grouping LIMIT 1) q;
SELECT has_files() FROM (:join LIMIT 1) q;
SELECT has_files();

-- After an error above the node, and after one in it.
SELECT mode, error_of(format('SELECT 1 / (n - n) FROM (%s OFFSET 0) q', query)), has_files()
FROM unnest(ARRAY[:'grouping', :'join']) query,
     LATERAL (SELECT name, swap_settings(settings) FROM test_modes WHERE name ~ '^(serial|idle leader), 64kB' AND query <> '') m (mode);
SET temp_file_limit = '64kB';
SELECT mode, left(error_of(format('SELECT count(q) FROM (%s OFFSET 0) q', query)), 33), has_files()
FROM unnest(ARRAY[:'grouping', :'join']) query,
     LATERAL (SELECT name, swap_settings(settings) FROM test_modes WHERE name ~ '^(serial|idle leader), 64kB' AND query <> '') m (mode);

RESET ALL;
DROP FUNCTION has_files;
DROP TABLE events;
DROP TABLESPACE regress_spill;
