-- The nodes read heap pages themselves, and must see what core's scan sees.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE layers (id int, gone text, flag bool, small int2, word text, card macaddr, big int8, name name, key int)
    WITH (autovacuum_enabled = off);
INSERT INTO layers
SELECT id, repeat('g', id % 200), nullif(id % 3, 0) = 1, nullif(id % 5, 0), repeat('w', nullif(id % 150, 7)),
       CASE WHEN id % 7 > 0 THEN '08002b010203'::macaddr END, nullif(id % 11, 0), 'n' || id % 4, greatest(id % 50 - 30, 0)
FROM generate_series(1, 2000) id;

-- Older rows have a dropped column and lack the added ones.  Some rows are dead, and some are updated in place.
ALTER TABLE layers DROP gone, ADD added text DEFAULT 'missing', ADD absent int, ADD number int8 DEFAULT 42;
INSERT INTO layers SELECT id + 2000, flag, small, word, card, big, name, key, 'new', id, NULL
FROM layers WHERE id % 4 = 0;
DELETE FROM layers WHERE id BETWEEN 300 AND 700;
UPDATE layers SET small = -small WHERE id % 9 = 0;
BEGIN;
INSERT INTO layers (id, key) SELECT id, 99 FROM layers;
ROLLBACK;
CREATE TABLE keys AS SELECT id AS key FROM generate_series(0, 15) id;
ANALYZE layers, keys;

SELECT $$SELECT flag, small, word, card, big, name, added, absent, number, sum(id)
         FROM layers GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9$$ AS grouping \gset
SELECT same_rows(:'grouping', 'SaltedAggregate', 'serial|idle');
SELECT same_rows($$SELECT * FROM layers LEFT JOIN keys USING (key) WHERE number IS NULL OR word > 'www'$$,
                 'SaltedJoin', 'serial|idle');

-- Inputs that are read a row at a time.
SELECT same_rows('SELECT key, max(ctid), count(DISTINCT tableoid), count(layers) FROM layers GROUP BY 1',
                 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT key, count(*) FROM layers WHERE big NOT IN (SELECT key * 2 FROM keys) GROUP BY 1',
                 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT key, count(*) FROM layers WHERE random() < 2 GROUP BY 1', 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT key, count(*) FROM layers TABLESAMPLE BERNOULLI (50) REPEATABLE (1) GROUP BY 1',
                 'SaltedAggregate', '^serial$') ~ 'agrees';
CREATE INDEX ON layers (id);
SET enable_seqscan = off;
SELECT same_rows('SELECT key, max(word) FROM layers WHERE id > 1000 GROUP BY 1', 'SaltedAggregate', 'serial|idle');
RESET enable_seqscan;

-- A temporary table has few buffers to pin, and no workers.
SET temp_buffers = 100;
CREATE TEMPORARY TABLE local_layers AS SELECT * FROM layers, generate_series(1, 4);
SELECT same_rows('SELECT a.id, count(*) FROM local_layers a JOIN local_layers b USING (id, word) GROUP BY 1',
                 'SaltedJoin', '^serial$|^4 workers$');

-- A statement sees its transaction's earlier rows, and not those that it is adding itself.
BEGIN;
DELETE FROM layers WHERE key = 0 AND id > 50;
SELECT same_rows(:'grouping', 'SaltedAggregate', 'serial|idle');
CALL use_mode('serial');
SELECT count(*) FROM layers WHERE key <= 15;
INSERT INTO layers (id, key) SELECT -id, key FROM layers JOIN keys USING (key);
SELECT count(*) FROM layers WHERE id < 0;
ROLLBACK;

-- A serializable scan leaves its predicate lock, also when only workers did the reading.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT analyzed_node('SELECT * FROM layers JOIN keys USING (key)', 'SaltedJoin', 'idle leader') -> 'Participants' <> '0';
SELECT relation::regclass, locktype FROM pg_locks
WHERE mode = 'SIReadLock' AND relation IN ('layers'::regclass, 'keys'::regclass) ORDER BY relation::regclass::text;
SELECT same_rows(:'grouping', 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT * FROM layers FULL JOIN keys USING (key)', 'SaltedJoin', 'serial|idle');
COMMIT;

-- A participant that meets the first of a few adjacent rows leaves most of them to the others.
CREATE TABLE days AS SELECT id, id % 16 AS key FROM generate_series(1, 20000) id;
ANALYZE days;
CALL use_mode('workers not launched');
SELECT $$SELECT * FROM days LEFT JOIN keys USING (key) WHERE id BETWEEN 10001 AND 10900 LIMIT 1$$ AS first_day \gset
SELECT name, node -> 'Parallel Aware', (node ->> 'Actual Rows')::numeric <= 64
FROM plan_nodes(:'first_day', 'ANALYZE') WHERE name = 'SaltedJoin' OR node ->> 'Relation Name' = 'days';

-- Pages are found without core while they are cached, and soon without a lookup.  VACUUM FULL leaves none cached.
CALL use_mode('serial');
SET skewsalt.min_scan_rows = 0;
SET skewsalt.enable_aggregate = off;
SET skewsalt.enable_sort = off;
VACUUM FULL days;
SELECT count(*) FROM days WHERE ctid < '(30,0)';
DELETE FROM days WHERE ctid < '(2,0)';
DELETE FROM days WHERE ctid BETWEEN '(10,0)' AND '(13,0)';
SELECT $$SELECT ctid, id FROM days WHERE key < 15$$ AS paged \gset
SELECT $$SELECT (node ->> 'Actual Rows')::numeric::int, node -> 'Shared Hit Blocks', node -> 'Shared Read Blocks'
         FROM plan_nodes($$ || quote_literal(:'paged') || $$, 'ANALYZE, BUFFERS') WHERE name = 'SaltedScan'$$ AS pages \gset
:pages;
SELECT same_rows(format('SELECT array_agg((ctid, id)) FROM (%s) s', :'paged'), 'SaltedScan', '^serial$') FROM generate_series(1, 3);
SELECT same_rows(:'paged' || ' ORDER BY id', 'SaltedScan', 'idle');
:pages;

-- An all-visible page may have unused and redirected line pointers, and a few pages are not all-visible.
DELETE FROM days WHERE id % 3 = 0;
VACUUM (TRUNCATE off) days;
UPDATE days SET key = 15 - key WHERE id % 5 = 0;
VACUUM days;
DELETE FROM days WHERE id % 2000 = 1;
SELECT same_rows('SELECT id, key FROM days WHERE key < 15 ORDER BY id', 'SaltedScan', '^serial$|^1 worker$');

-- Runs of columns of one width are passed together, whichever of them are NULL, also across the 64th.
SELECT format('CREATE TABLE runs AS SELECT id, %s FROM generate_series(1, 600) id',
              string_agg(format('CASE WHEN hashint4(id * 200 + %s) %% %s <> 0 OR id < 100 THEN %s END AS c%1$s', n, 2 + n % 7 * 20,
                                ('{id::int2, id, id::int8, id > 300, md5(id::text)::uuid, id::text, left(md5(id::text)\, 12)::macaddr}'::text[])[n / 11 % 7 + 1]),
                         ', '))
FROM generate_series(1, 140) n \gset
:format;
ANALYZE runs;
SELECT DISTINCT same_rows(format('SELECT c%s, c%s FROM runs WHERE c%s IS NOT NULL ORDER BY 1', n, (n * 7) % 139 + 1, n / 2 + 1), 'SaltedScan', '^serial$')
       ~ 'agrees' FROM generate_series(1, 140, 3) n;
DROP TABLE layers, local_layers, keys, days, runs;
