-- SaltedJoin stays within its budget however large one key is, with skewsalt.adaptive on or off.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- The statistics are from before the hot key and the NULLs came.
CREATE TABLE parts (id int, lot int, note text) WITH (autovacuum_enabled = off);
INSERT INTO parts SELECT id, id, 'old' FROM generate_series(1, 200) id;
ANALYZE parts;
INSERT INTO parts SELECT id, CASE id % 4 WHEN 0 THEN id WHEN 1 THEN NULL ELSE 0 END, rpad(id::text, 100, 'p')
FROM generate_series(201, 40000) id;
CREATE TABLE checks AS
SELECT id, CASE WHEN id <= 3 THEN 0 WHEN id % 2 = 0 THEN NULL ELSE id * 3 + 1 END AS lot
FROM generate_series(1, 20000) id;
ANALYZE checks;

\set digest 'count(*), sum(c.id), sum(p.id), sum(c.id::int8 * p.id), sum(hashtext(note))'
CREATE VIEW joins (type, query) AS VALUES
    ('Inner', format('SELECT /*+ SHUFFLE_HASH(p) */ %s FROM checks c JOIN parts p USING (lot)', :'digest')),
    ('Full', format('SELECT /*+ SHUFFLE_HASH(p) */ %s FROM checks c FULL JOIN parts p ON c.lot = p.lot AND c.id > p.id %% 9',
                    :'digest')),
    ('Semi', 'SELECT count(*), sum(id) FROM checks c
              WHERE EXISTS (SELECT /*+ SHUFFLE_HASH(p) */ 1 FROM parts p WHERE p.lot = c.lot AND note < c.id || ''0'')'),
    ('Anti', 'SELECT count(*), sum(id) FROM checks c
              WHERE NOT EXISTS (SELECT /*+ SHUFFLE_HASH(p) */ 1 FROM parts p WHERE p.lot = c.lot AND note < c.id || ''0'')');

-- At 64kB a partition is partitioned again, more than once, and the hot key is read in blocks.
SELECT type, same_rows(query, 'SaltedJoin', '^(serial|4 workers|not adaptive), 64kB') FROM joins;

SET work_mem = '1MB';
SELECT type, mode, (node -> 'Disk Usage')::int > 0 AS spills,
       (node -> 'Peak Memory Usage')::int <= (node -> 'Memory Budget')::int AS within_budget
FROM joins, unnest('{serial, not adaptive, no salt}'::text[]) mode, analyzed_node(query, 'SaltedJoin', mode) node
ORDER BY 1, 2;

-- NULL keys are not stored unless their rows are kept, and then only the build side's.
SELECT (analyzed_node('SELECT /*+ SHUFFLE_HASH(b) */ a.note, b.note
                       FROM parts a LEFT JOIN parts b ON nullif(a.id, a.id) = nullif(b.id, b.id)',
                      'SaltedJoin', mode) -> 'Disk Usage')::int
FROM unnest(ARRAY['serial, 64kB', '4 workers, 64kB']) mode;
RESET ALL;

-- Stopping inside a private pass.
SELECT same_rows('SELECT count(*) FROM (SELECT /*+ SHUFFLE_HASH(p) */ note FROM checks JOIN parts p USING (lot) LIMIT 61000) j',
                 'SaltedJoin', '^(serial|not adaptive), 64kB');

-- Keys that all hash alike, and rows that are each larger than the budget.
SELECT same_rows($$SELECT c.id, p.id FROM (SELECT * FROM checks WHERE id <= 700) c
                   FULL JOIN (SELECT * FROM parts WHERE id BETWEEN 500 AND 1100) p
                   ON ARRAY[c.id::int8 << 32 | c.id] = ARRAY[p.id::int8 << 32 | p.id]$$,
                 'SaltedJoin', '^(serial|idle leader|not adaptive), 64kB');
SELECT same_rows($$SELECT /*+ SHUFFLE_HASH(p) */ c.id, md5(wide) FROM (SELECT * FROM checks WHERE id < 9) c
                   FULL JOIN (SELECT lot, repeat(note, 2000) AS wide FROM parts WHERE id BETWEEN 195 AND 215 OFFSET 0) p
                   USING (lot)$$, 'SaltedJoin', '^(serial|idle leader), 64kB');

-- Work grows in line with one key's rows, although a probe row that never matches must meet every block.
CREATE TABLE lot AS SELECT id, 6 AS key, CASE WHEN id = 777 THEN 9 ELSE 1 END AS size FROM generate_series(1, 32000) id;
ANALYZE lot;
CREATE FUNCTION anti_join(row_count int) RETURNS text LANGUAGE sql
    RETURN format('SELECT id FROM lot a WHERE id <= %s AND NOT EXISTS (SELECT /*+ SHUFFLE_HASH(b) */ 1 FROM lot b
                   WHERE b.id <= %1$s AND a.key = b.key AND b.size <= 2 AND b.size >= a.size)', row_count);
CREATE FUNCTION work(query text) RETURNS numeric LANGUAGE sql
    RETURN (analyzed_node(query, 'SaltedJoin', 'serial, 64kB') -> 'Busiest Rows')::numeric;
SELECT same_rows(anti_join(32000), 'SaltedJoin', '^(serial|4 workers), 64kB');
SELECT work(anti_join(32000)) / work(anti_join(8000)) < 8 AS linear;

-- A join that has not run has no readers, and one of a few build rows has no partitions.
CREATE VIEW node_memory AS SELECT sum(used_bytes) / 1024 AS kb FROM pg_backend_memory_contexts WHERE name LIKE 'skewsalt %';
CALL use_mode('serial');
SELECT name FROM plan_nodes('SELECT /*+ BROADCAST(b) */ a.size, b.key FROM lot a JOIN lot b ON a.id = b.id WHERE b.id <= 200', 'COSTS OFF')
WHERE name = 'SaltedJoin';
BEGIN;
DECLARE few CURSOR FOR SELECT /*+ BROADCAST(b) */ a.size, b.key FROM lot a JOIN lot b ON a.id = b.id WHERE b.id <= 200;
SET LOCAL skewsalt.enabled = off;
SELECT kb IS NULL AS idle FROM node_memory;
MOVE 1 IN few;
SELECT kb BETWEEN 65 AND 256 AS running FROM node_memory;
COMMIT;
RESET ALL;

-- The rows that came before the build side was divided are kept, those with a NULL key included.
SELECT same_rows(format('SELECT a.id, b.id FROM (SELECT * FROM lot WHERE id <= 3000) a
                         FULL JOIN (SELECT * FROM lot WHERE id <= %s) b ON a.id = nullif(b.id %% 700, 2)', build_rows),
                 'SaltedJoin', '^serial')
FROM unnest('{5, 2900}'::int[]) build_rows;

DROP FUNCTION anti_join, work;
DROP VIEW joins, node_memory;
DROP TABLE parts, checks, lot;
