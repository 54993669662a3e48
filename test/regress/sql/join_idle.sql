-- A join takes no memory of its own until it is asked for a row.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET max_parallel_workers_per_gather = 0;
SET skewsalt.force = on;
CREATE TABLE parts AS SELECT id, id % 7 AS kind FROM generate_series(1, 100) id;
ANALYZE parts;
CREATE VIEW late AS
SELECT 0 AS id UNION ALL SELECT a.id FROM parts a JOIN parts b USING (id) JOIN parts c ON c.id = b.kind WHERE c.id = 3;
CREATE VIEW contexts AS SELECT count(*) FILTER (WHERE name = 'skewsalt node'), count(*) > 0 AS any
FROM pg_backend_memory_contexts WHERE name IN ('skewsalt node', 'skewsalt scan', 'skewsalt values');
SELECT same_rows('TABLE late', 'SaltedJoin');

BEGIN;
DECLARE unread NO SCROLL CURSOR FOR TABLE late;
DECLARE rows NO SCROLL CURSOR FOR TABLE late;
FETCH rows;
SET LOCAL skewsalt.enabled = off;
TABLE contexts;
MOVE rows;
TABLE contexts;
COMMIT;

DROP VIEW late, contexts;
DROP TABLE parts;
