-- SaltedScan runs a large filtered scan in batches under a parent of core's, and leaves the others alone.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET skewsalt.enable_aggregate = off;
SET skewsalt.enable_join = off;
SET skewsalt.enable_window = off;
SET skewsalt.enable_subquery = off;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE facts AS
SELECT i AS id, i % 50 AS k, nullif(i % 7, 0) AS n, 'word ' || i % 13 AS word, i / 4.0 AS amount,
       CASE WHEN i = 3 THEN 'three' ELSE i::text END AS digits
FROM generate_series(1, 3000) i;
CREATE TABLE kinds AS SELECT k, k % 3 AS kind FROM generate_series(0, 40) k;
CREATE TABLE parts (LIKE facts) PARTITION BY RANGE (k);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (20);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (20) TO (35);
CREATE TABLE parts_3 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT * FROM facts;
ANALYZE facts, kinds, parts;

-- The table is small by default, even when forced.
SET skewsalt.force = on;
SELECT salted_nodes('SELECT sum(amount) FROM facts WHERE n > 2');
RESET skewsalt.force;
SET skewsalt.min_scan_rows = 2500;
EXPLAIN (COSTS OFF, VERBOSE) SELECT sum(amount) FROM facts WHERE n > 2;
SELECT name, node ->> 'Actual Rows' ~ '^1714', node -> 'Rows Removed by Filter'
FROM plan_nodes('SELECT sum(amount) FROM facts WHERE n > 2', 'ANALYZE') WHERE name ~ 'Scan';
EXPLAIN (COSTS OFF, VERBOSE) SELECT word FROM parts WHERE n > 2 ORDER BY amount;

-- Under each kind of parent.
SELECT same_rows(query, 'SaltedScan', '^serial$|^4 workers$|idle leader$') FROM (VALUES
    ('SELECT count(*) FROM facts WHERE n > 2'),
    ('SELECT word, sum(amount) FILTER (WHERE id > 9) FROM facts WHERE n > 2 GROUP BY word HAVING max(k) > 3'),
    ('SELECT count(*) FROM facts WHERE n > 2 GROUP BY GROUPING SETS (word, k)'),
    ('SELECT * FROM facts WHERE n > 2 ORDER BY amount DESC LIMIT 5'),
    ('SELECT * FROM parts WHERE n > 2 ORDER BY amount DESC LIMIT 5'),
    ('SELECT id, amount * 2 FROM facts WHERE word LIKE ''%1%'' ORDER BY amount DESC LIMIT 5'),
    ('SELECT kind, max(word) FROM facts LEFT JOIN kinds USING (k) WHERE n > 2 AND (kind IS NULL OR id > kind) GROUP BY 1'),
    ('SELECT max(a.word || b.word) FROM facts a JOIN facts b ON a.id = b.id + 1 WHERE a.n > 2 AND b.n > 2'),
    ('SELECT sum(c) FROM facts f, LATERAL (SELECT count(*) AS c FROM kinds WHERE k > f.k) s WHERE n = 2 AND id < 200'),
    ('SELECT word, count(*) FROM parts WHERE n > 2 AND k > (SELECT 25) GROUP BY 1'),
    ('SELECT k, (SELECT sum(id) FROM parts WHERE n = 1 OR id % 50 IN (SELECT kind + o.k FROM kinds)) FROM kinds o WHERE k < 4'),
    ('SELECT k, (SELECT sum(amount) FROM facts WHERE n = kinds.k % 7 AND id > 100) FROM kinds WHERE k < 9')) q (query);
CREATE INDEX ON facts (id);
SET enable_seqscan = off;
SET enable_indexscan = off;
SELECT same_rows('SELECT sum(amount) FROM facts WHERE id > 10 AND n > 2', 'SaltedScan', '^serial$');
RESET enable_seqscan;
RESET enable_indexscan;
DROP INDEX facts_id_idx;

-- At the top of a plan, the rows come in the table's order.
SELECT salted_nodes('SELECT id, word FROM facts WHERE n = 2 AND k = 1');
SELECT id, word FROM facts WHERE n = 2 AND k = 1;

CREATE TABLE copied AS SELECT * FROM facts WHERE n = 2;
SELECT salted_nodes('CREATE TABLE again AS SELECT * FROM facts WHERE n = 2'), count(*), sum(amount) FROM copied;

-- A caller that stops at the first row meets no error of a later one.
SELECT salted_nodes('SELECT id FROM facts WHERE digits::int > 1');
DO $$ DECLARE first int; BEGIN SELECT id INTO first FROM facts WHERE digits::int > 1; RAISE NOTICE '%', first; END $$;
SELECT id FROM facts WHERE digits::int > 1;

-- Left to core.
SELECT salted_nodes(query), query FROM (VALUES
    ('SELECT sum(amount) FROM facts'),
    ('SELECT count(*) FROM kinds WHERE k > 2'),
    ('SELECT * FROM facts WHERE n > 2 LIMIT 5'),
    ('SELECT count(*) FROM (SELECT FROM facts WHERE n > 2 LIMIT 5) s'),
    ('SELECT EXISTS (SELECT FROM facts WHERE n > 2)'),
    ('SELECT * FROM facts WHERE n > 2 ORDER BY id FOR UPDATE'),
    ('SELECT max(xmin::text) FROM facts WHERE n > 2'),
    ('SELECT count(*) FROM facts WHERE n > random()'),
    ('DECLARE c CURSOR FOR SELECT * FROM facts WHERE n > 2')) q (query);
SET skewsalt.enable_scan = off;
SELECT salted_nodes('SELECT sum(amount) FROM facts WHERE n > 2');
RESET skewsalt.enable_scan;

-- A cursor can go back over a sort of its rows.
BEGIN;
SELECT salted_nodes('DECLARE c SCROLL CURSOR FOR SELECT id FROM facts WHERE n = 2 ORDER BY amount');
DECLARE c SCROLL CURSOR FOR SELECT id FROM facts WHERE n = 2 ORDER BY amount;
FETCH 3 FROM c;
FETCH BACKWARD 2 FROM c;
COMMIT;

-- A salted parent reads the scan itself.
RESET skewsalt.enable_aggregate;
SET skewsalt.force = on;
SELECT salted_nodes('SELECT word, sum(amount) FROM facts WHERE n > 2 GROUP BY 1');

-- A setting that changes between two scans is read again, in a condition and in an argument.
-- Only a function that is wrongly declared stable can change one unnoticed.
CREATE FUNCTION set_k(k int) RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN set_config('app.k', k::text, true); END $$;
SELECT $$SELECT set_k(g),
                (SELECT sum(id * current_setting('app.k')::int) FROM facts
                 WHERE k = current_setting('app.k')::int AND id > g GROUP BY k)
         FROM generate_series(1, 3) g$$ AS query \gset
SET app.k = 0;
SELECT salted_nodes(:'query');
:query;

-- It goes below a Gather that a salted node reads.
CREATE FUNCTION leader_only(int) RETURNS int LANGUAGE plpgsql PARALLEL RESTRICTED AS 'BEGIN RETURN $1; END';
SELECT same_rows('SELECT k, sum(leader_only(id)) FROM facts WHERE n > 2 GROUP BY 1', 'SaltedScan', '^1 worker|^idle leader$');

-- It goes below a join of core's that feeds a join in a loop's place, unless that may stop early.
RESET skewsalt.enable_join;
CREATE TABLE lookups AS SELECT i AS id, i % 9 AS value FROM generate_series(1, 4000) i;
CREATE INDEX ON lookups (id);
ANALYZE lookups;
SET join_collapse_limit = 1;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET skewsalt.debug_loop_rows = 10;
SELECT $$SELECT value FROM facts f JOIN kinds ON f.k > kinds.k AND kinds.k > 37 JOIN lookups l ON l.id = greatest(f.id, kind)
         WHERE n = 3$$ AS query \gset
SELECT salted_nodes(:'query'), salted_nodes(:'query' || ' LIMIT 5');
SELECT same_rows(:'query', 'SaltedScan', '^serial$|^idle leader$');

DROP FUNCTION leader_only;
DROP TABLE copied, facts, kinds, parts, lookups;
