-- A scan deforms columns as its conditions need them, and reorders the conditions that allow it.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET jit = off;

-- 140 columns of every width and alignment.  Some are never NULL, some often, and some only in a few pages.
\set ECHO none
SELECT format('CREATE TABLE mixed AS SELECT i, %s FROM generate_series(1, 5000) i',
              string_agg(format('CASE WHEN %s THEN %s END AS c%s',
                                (ARRAY['true', 'i % 3 > 0', 'true', 'i % 900 > 1', 'hashint4(i + ' || c || ') > 0'])[1 + c % 5],
                                (ARRAY['i::int2', 'i::int8', 'repeat(''x'', i % 4)', 'i % 2 = 0', 'i', 'md5(i::text)::uuid',
                                       'i / 8.0', 'i * interval ''1 s''', 'repeat(''y'', (i % 50 = 0)::int * 130)'])[1 + c % 9],
                                c), ', '))
FROM generate_series(1, 140) c \gexec
\set ECHO all
ALTER TABLE mixed ADD late int DEFAULT 7;
UPDATE mixed SET late = nullif(i % 9, 0) WHERE i % 10 = 0;
CREATE INDEX ON mixed (i);
CREATE INDEX ON mixed (c4);
CREATE TABLE one AS SELECT 1 AS k;
ANALYZE mixed, one;

CREATE FUNCTION check_scan(condition text, node text DEFAULT 'Seq Scan') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT same_rows(query, name, '^serial$')
    FROM format('SELECT * FROM mixed LEFT JOIN one ON i = k WHERE %s', condition) query,
         unnest(ARRAY['SaltedJoin', node]) name
$$;

-- The best condition comes last in the first two, and lies before the others' columns in the second.
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SELECT check_scan('c1 > 10 AND c65 <> ''xx'' AND c130 < 100');
SELECT check_scan('late = 7 AND c137 IS NOT NULL AND c9 < 200');
SELECT check_scan('c64 > 4500 OR c2 = '''' AND late IS NULL');

-- A condition that can fail never overtakes its guard, though it removes more rows.
SELECT check_scan('i % 1000 <> 0 AND 1000 / (i % 1000) > 100');

-- Subplans, correlated and hashed, among other conditions.
SELECT check_scan('c10 < 500 AND (c3 OR EXISTS (SELECT FROM one WHERE k = i % 7 OFFSET 0))');
SELECT check_scan('c10 > 4900 AND (c3 OR i % 5 IN (SELECT k FROM one))');
SELECT same_rows($$SELECT n, (SELECT count(DISTINCT c10) FROM mixed WHERE c1 < 90 OR i % 50 IN (SELECT k + n FROM one))
                   FROM generate_series(1, 4) n$$, 'SaltedAggregate', '^serial$');

-- A volatile subplan runs once for each row that reaches it in core, even if a later condition is better.
CREATE SEQUENCE calls;
CALL use_mode('serial');
SELECT $$SELECT count(DISTINCT i) FROM mixed WHERE (SELECT nextval('calls') + i) > 0
         AND (c10 = 1 OR c10 = 2 OR c10 = 3 OR c10 = 4 OR c10 = 5 OR c10 = 6 OR c10 = 7 OR c10 = 8)$$ AS query \gset
SELECT salted_nodes(:'query');
:query;
SELECT currval('calls');
RESET ALL;
SET jit = off;

-- A Subquery Scan passes batches on, from a salted node or from behind a security barrier.
CREATE VIEW guarded WITH (security_barrier) AS SELECT i, c2, c10 FROM mixed WHERE i % 1000 <> 0;
SELECT same_rows('SELECT c2, sum(c10) FROM guarded WHERE 1000 / (i % 1000) > 100 GROUP BY 1', name, '^serial$|1 worker')
FROM unnest('{SaltedAggregate, Subquery Scan}'::text[]) name;
SELECT same_rows($$SELECT n % 3, count(DISTINCT s + 1) FROM (SELECT i % 70 AS k, count(*) AS n, sum(c10) AS s FROM mixed
                   GROUP BY 1 OFFSET 0) g WHERE k > 3 GROUP BY 1$$, 'Subquery Scan', '^serial$|1 worker');
DROP VIEW guarded;

-- Scans of a CTE: the first runs it, the others read its rows from memory or from a file, and one is rescanned.
SELECT same_rows($$WITH c AS MATERIALIZED (SELECT i, c2, c4, c8, c10, late FROM mixed)
                   SELECT a.c2, count(*), sum(b.c10), count(b.c8) FROM c a JOIN c b ON a.i = b.c4
                   WHERE a.late = 7 AND b.c10 > (SELECT avg(DISTINCT c10) FROM c) GROUP BY 1$$, 'SaltedJoin', '^serial');
SELECT same_rows($$WITH c AS MATERIALIZED (SELECT i, c4 FROM mixed)
                   SELECT n, (SELECT count(DISTINCT c4) FROM c WHERE i % 5 = n) FROM generate_series(1, 4) n$$,
                 'SaltedAggregate', '^serial');

-- Through indexes: dense pages, scattered ones, and lossy ones whose rows are checked again.
SET enable_seqscan = off;
SET enable_indexscan = off;
SELECT check_scan('i < 1500 AND c10 % 3 = 0', 'Bitmap Heap Scan');
SELECT check_scan('c4 < 4000 AND i = ANY (ARRAY(SELECT generate_series(1, 5000, 9)))', 'Bitmap Heap Scan');
CREATE TABLE narrow WITH (fillfactor = 10) AS SELECT i, i % 7 AS g FROM generate_series(1, 40000) i;
CREATE INDEX ON narrow (g);
ANALYZE narrow;
SET work_mem = '64kB';
SELECT (analyzed_node('SELECT i % 5, sum(i) FROM narrow WHERE g < 3 GROUP BY 1', 'Bitmap Heap Scan', 'serial')
        ->> 'Lossy Heap Blocks')::int > 0;
SELECT same_rows('SELECT i % 5, sum(i) FROM narrow WHERE g < 3 GROUP BY 1', 'SaltedAggregate', '^serial$|^4 workers$');
RESET ALL;
SET jit = off;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT check_scan('i < 1500 AND c10 % 3 = 0', 'Index Scan');
SELECT same_rows('SELECT i % 5, sum(i) FROM narrow WHERE g < 3 GROUP BY 1', 'SaltedAggregate', '^serial$|^4 workers$');
RESET ALL;
SET jit = off;

-- The table's statistics count every row that was read.
BEGIN;
CALL use_mode('serial');
SELECT pg_stat_get_xact_tuples_returned('narrow'::regclass) AS returned,
       pg_stat_get_xact_tuples_fetched('narrow'::regclass) AS fetched \gset
SELECT count(DISTINCT i) FROM narrow WHERE i > 5;
SET enable_seqscan = off;
SET enable_indexscan = off;
SELECT count(DISTINCT i) FROM narrow WHERE g = 2;
SELECT pg_stat_get_xact_tuples_returned('narrow'::regclass) - :returned,
       pg_stat_get_xact_tuples_fetched('narrow'::regclass) - :fetched;
ROLLBACK;

DROP TABLE mixed, one, narrow;
DROP SEQUENCE calls;
DROP FUNCTION check_scan;
