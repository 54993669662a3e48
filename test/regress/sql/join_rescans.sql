-- Without workers, SaltedJoin keeps its build side from one scan to the next, unless that may have changed.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE trips AS SELECT id, CASE WHEN id % 2 = 0 THEN 0 ELSE id % 701 END AS stop, id % 60 AS minute FROM generate_series(1, 3000) id;
CREATE TABLE stops AS SELECT id, CASE WHEN id % 30 = 0 THEN 0 ELSE id END AS stop, id % 50 AS minute FROM generate_series(1, 900) id;
ANALYZE trips, stops;

CREATE FUNCTION rerun(query text) RETURNS text LANGUAGE sql
    RETURN format('SELECT n, (SELECT count(*) || '' '' || sum(hashtext(q::text)) FROM (%s OFFSET 0) q) FROM generate_series(1, 3) n', query);
CREATE FUNCTION build_scans(query text) RETURNS int LANGUAGE sql
    RETURN (SELECT (node -> 'Actual Loops')::int FROM plan_nodes(rerun(query), 'ANALYZE') WHERE node ->> 'Alias' = 'stops');
CALL use_mode('serial');

-- The parameter is in the probe side or a condition, and then in the build side, its key or its bound.
SELECT type, build_scans(query), same_rows(rerun(query), 'SaltedJoin', '^serial')
FROM (VALUES ('JOIN', 'minute < n * 20', 'true', 't.stop = s.stop'),
             ('LEFT JOIN', 'true', 'true', 't.stop = s.stop AND t.minute + s.minute < n * 20'),
             ('RIGHT JOIN', 'minute < n * 20', 'true', 't.stop = s.stop'),
             ('FULL JOIN', 'minute > n * 15', 'true', 't.stop = s.stop AND s.minute > t.minute'),
             ('JOIN', 'true', 'minute < n * 15', 't.stop = s.stop'),
             ('LEFT JOIN', 'true', 'true', 't.stop = s.stop + n'),
             ('LEFT JOIN', 'true', 'true', 't.stop = s.stop AND s.minute + n < t.minute'))
     AS cases (type, probe_filter, build_filter, condition),
     format('SELECT /*+ SHUFFLE_HASH(s) */ t.id, s.id AS sid FROM (SELECT * FROM trips WHERE %s OFFSET 0) t %s
             (SELECT * FROM stops WHERE %s OFFSET 0) s ON %s', probe_filter, type, build_filter, condition) query;

-- A resident table and its key filter, also after a scan that stopped early.
SELECT build_scans(query), same_rows(rerun(query), 'SaltedJoin', '^serial')
FROM unnest(ARRAY['SELECT trips.id, stops.id AS sid FROM trips JOIN stops USING (stop) WHERE trips.minute < n * 20',
                  'SELECT n FROM trips JOIN stops USING (stop) WHERE trips.minute / 20 < n LIMIT 5']) query;

-- Unforced, a repeated join is taken if its build side stays resident.
RESET ALL;
INSERT INTO trips SELECT id, id % 701, id % 60 FROM generate_series(3001, 40000) id;
ANALYZE trips;
SELECT salted_nodes(rerun('SELECT trips.id FROM trips JOIN stops USING (stop) WHERE trips.minute < n * 20')) ~ 'SaltedJoin';

-- A build side that changes is taken if core, too, must read both sides in every run.
\set unforced 'SELECT salted_nodes(rerun(query)) ~ ''SaltedJoin'', same_rows(rerun(query), ''SaltedJoin'', ''^serial$'')'
SET max_parallel_workers_per_gather = 0;
\set both_change 'SELECT a.id FROM trips a JOIN trips b USING (id) WHERE a.minute <> n AND b.stop <> n'
:unforced FROM (VALUES (:'both_change')) AS cases (query);

-- A kept build side may be the larger one, and may lie below a join whose key filter changes with the run.
\set large_build 'SELECT a.id FROM trips a LEFT JOIN trips stops USING (id) WHERE a.minute <> n AND stops.stop IS DISTINCT FROM a.minute'
:unforced, build_scans(query) FROM (VALUES (:'large_build')) AS cases (query);
\set stacked 'SELECT t.id FROM (SELECT a.id, stops.stop FROM trips a JOIN stops USING (stop) OFFSET 0) t JOIN trips c ON c.id = t.stop WHERE c.minute = n'
SELECT same_rows(rerun(:'stacked'), 'SaltedJoin', '^serial');

-- A run that an index may end at once is left to core.
CREATE INDEX ON trips (minute);
SELECT salted_nodes(rerun('SELECT a.id FROM trips a JOIN trips b USING (id) WHERE a.minute < n AND b.minute > n')) ~ 'SaltedJoin';
SELECT salted_nodes(rerun('SELECT a.id FROM trips a JOIN trips b USING (id) WHERE a.minute < (SELECT n) AND b.minute > (SELECT n)')) ~ 'SaltedJoin';

DROP FUNCTION rerun, build_scans;
DROP TABLE trips, stops;
