-- The nodes take an Index Only Scan's tuples from the btree's own list, and must see what core's scan sees.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE entries (key int, word text, big int8, name name, id int) WITH (autovacuum_enabled = off);
INSERT INTO entries
SELECT nullif(greatest(id % 50 - 30, 0), 7), repeat('w', nullif(id % 150, 7)), nullif(id % 11, 0), 'n' || id % 4, id
FROM generate_series(1, 6000) id;
CREATE INDEX entries_shared ON entries (key);
CREATE INDEX entries_wide ON entries (word DESC, big) INCLUDE (id);
CREATE INDEX entries_name ON entries (name);
CREATE TABLE keys AS SELECT id AS key FROM generate_series(0, 15) id;
VACUUM (FREEZE, ANALYZE) entries, keys;

-- Some pages are all-visible.  Others hold rows that are dead, aborted or new.
DELETE FROM entries WHERE id BETWEEN 300 AND 700 AND id % 3 = 0;
UPDATE entries SET key = 19, big = -big WHERE id BETWEEN 4000 AND 4100;
BEGIN;
INSERT INTO entries SELECT 99, word, big, name, id FROM entries WHERE id < 200;
ROLLBACK;

SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET min_parallel_index_scan_size = 0;
CREATE FUNCTION same_index_rows(query text, node_name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT node ->> 'Node Type' || ' of ' || (node ->> 'Index Name') FROM plan_nodes(query)
    WHERE node ->> 'Index Name' LIKE 'entries%'
    UNION ALL SELECT same_rows(query, node_name, 'serial|idle leader$')
$$;
CALL use_mode('serial');

-- Equal keys share one tuple of the index.
SELECT same_index_rows('SELECT key, count(*) FROM entries GROUP BY 1', 'SaltedAggregate');
SELECT same_index_rows('SELECT key, count(*) FROM entries WHERE key IN (0, 3, 19, 99) GROUP BY 1', 'SaltedAggregate');
SELECT same_index_rows('SELECT key FROM entries JOIN keys USING (key)', 'SaltedJoin');
SELECT same_index_rows($$SELECT word, big, sum(id) FROM entries WHERE id % 5 > 0 GROUP BY 1, 2$$, 'SaltedAggregate');
SELECT same_index_rows($$SELECT big, max(word) FROM entries WHERE word < 'wwwwwwww' GROUP BY 1$$, 'SaltedAggregate');

-- The index holds a name in another form.
SELECT same_index_rows('SELECT name, count(*) FROM entries GROUP BY 1', 'SaltedAggregate');

-- A backward scan's rows reach the aggregate in their order.
SELECT same_index_rows('SELECT key % 3, array_agg(key) FROM (SELECT key FROM entries ORDER BY key DESC) e GROUP BY 1',
                       'SaltedAggregate');

-- Each rescan has another range.
SELECT same_index_rows('SELECT * FROM keys, LATERAL (SELECT e.key % 2, count(*) FROM entries e
                                                     WHERE e.key >= keys.key GROUP BY 1) s', 'SaltedAggregate');

-- A serializable scan locks the heap pages that it skips, as core's does.
SET max_parallel_workers_per_gather = 0;
CREATE VIEW read_locks AS SELECT locktype, page, tuple FROM pg_locks
WHERE mode = 'SIReadLock' AND relation = 'entries'::regclass AND virtualtransaction IN
    (SELECT virtualtransaction FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'virtualxid');
SELECT $$SELECT big % 2, count(*) FROM entries WHERE word = 'w' AND big = 4 GROUP BY 1$$ AS narrow \gset
SELECT same_index_rows(:'narrow', 'SaltedAggregate');
BEGIN ISOLATION LEVEL SERIALIZABLE;
:narrow;
SELECT array_agg(l ORDER BY l)::text AS salted_locks FROM read_locks l \gset
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SET LOCAL skewsalt.enabled = off;
:narrow;
SELECT array_agg(l ORDER BY l)::text = :'salted_locks' FROM read_locks l;
COMMIT;

DROP VIEW read_locks;
DROP FUNCTION same_index_rows;
DROP TABLE entries, keys;
