-- skewsalt.profile() over core's nodes.  Times vary, so only their relations are checked.
LOAD 'skewsalt';
SET skewsalt.enabled = off;
SET max_parallel_workers_per_gather = 2;
CREATE TABLE events AS SELECT i AS id, CASE WHEN i % 10 > 0 THEN 0 ELSE i END AS key
FROM generate_series(1, 20000) i;
CREATE TABLE "Odd ""Keys""" AS SELECT i * 10 AS key FROM generate_series(0, 99) i;
ANALYZE events, "Odd ""Keys""";

-- A serial plan is one bar beside idle workers.
SELECT node_id, node, participant, rows_in, rows, time_ms > 0 AS busy, max_to_median
FROM skewsalt.profile('SELECT key, count(DISTINCT id) FROM events WHERE id > 100 GROUP BY key');
SELECT max(length(bar)) AS longest, max(length(bar)) FILTER (WHERE participant <> 'leader') AS idle,
       bool_and(bar ~ '^#*$') AS drawn
FROM skewsalt.profile('SELECT * FROM events ORDER BY key');

SET max_parallel_workers_per_gather = 0;
SELECT node, participant, rows_in, rows, max_to_median
FROM skewsalt.profile('SELECT count(*) FROM events JOIN "Odd ""Keys""" USING (key)');

-- Subplans are listed once, over all their runs; a node that never ran has no ratio.
SELECT node, rows_in, rows, max_to_median FROM skewsalt.profile($$
    WITH few AS MATERIALIZED (SELECT * FROM "Odd ""Keys""" WHERE key < 30)
    SELECT (SELECT count(*) FROM events e WHERE e.key = few.key),
           CASE WHEN key < 0 THEN (SELECT id FROM events never LIMIT 1) END
    FROM few$$);
SELECT count(*) FROM skewsalt.profile('SELECT 1');

-- A node's time leaves out its inputs', so the longest is not the topmost.
SELECT node FROM skewsalt.profile('SELECT count(*) FROM pg_sleep(0.2)') ORDER BY time_ms DESC LIMIT 1;

-- In a parallel plan the participants' rows add up, and an idle leader shows as idle.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT node_id, node, count(*) AS participants, sum(rows_in) FILTER (WHERE node ~ 'Scan') AS read
FROM skewsalt.profile('SELECT count(*) FROM events WHERE key = 0') GROUP BY 1, 2 ORDER BY 1;
SET parallel_leader_participation = off;
SELECT node, participant = 'leader' AS leader, sum(rows_in) AS rows_in, sum(time_ms) > 0 AS busy
FROM skewsalt.profile('SELECT count(*) FROM events WHERE key = 0') GROUP BY node_id, 1, 2
ORDER BY node_id, 2;
SET max_parallel_workers = 0;
SELECT participant, rows FROM skewsalt.profile('SELECT count(*) FROM events') WHERE node ~ 'Scan';
RESET max_parallel_workers;

-- Nothing is written, by any route.
\set SHOW_CONTEXT never
CREATE SEQUENCE counter;
CREATE TEMP TABLE notes (note int);
CREATE FUNCTION write_to(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %s DEFAULT VALUES', target);
END $$;
SELECT skewsalt.profile('DELETE FROM events');
SELECT skewsalt.profile('WITH gone AS (DELETE FROM events RETURNING id) SELECT * FROM gone');
SELECT skewsalt.profile('SELECT * FROM events FOR UPDATE');
SELECT skewsalt.profile('SELECT * FROM (SELECT * FROM events FOR SHARE) locked');
SELECT skewsalt.profile('SELECT * INTO copied FROM events');
SELECT skewsalt.profile('TRUNCATE events');
SELECT skewsalt.profile('EXPLAIN ANALYZE DELETE FROM events');
SELECT skewsalt.profile($$SELECT nextval('counter')$$);
SELECT skewsalt.profile($$SELECT write_to('events')$$);
SELECT count(*) FROM skewsalt.profile($$SELECT write_to('notes')$$);
SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM notes) AS notes,
       nextval('counter');

-- The caller's transaction is seen, and stays writable, after an error too.
BEGIN;
INSERT INTO notes VALUES (1);
SELECT sum(rows) FROM skewsalt.profile('TABLE notes');
DO $$
BEGIN
    PERFORM skewsalt.profile('SELECT 1 / (id - 5000) FROM events');
EXCEPTION WHEN division_by_zero THEN
    RAISE NOTICE 'caught';
END $$;
DELETE FROM events WHERE id = 1;
ROLLBACK;

SELECT skewsalt.profile('SELECT 1; DROP TABLE events');
SELECT skewsalt.profile(' -- nothing');
SELECT skewsalt.profile('SELECT nothing FROM events');
SELECT skewsalt.profile('SELECT * FROM events WHERE');
SELECT skewsalt.profile('SELECT * FROM events WHERE id = $1');
SELECT count(*) FROM skewsalt.profile(NULL);
SET statement_timeout = '100ms';
SELECT skewsalt.profile('SELECT pg_sleep(60)');
RESET statement_timeout;

DROP TABLE events, "Odd ""Keys""";
DROP SEQUENCE counter;
DROP FUNCTION write_to;
