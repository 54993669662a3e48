-- A SaltedJoin in a loop's place gives core's rows, through the index and from the whole table.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE visits AS
SELECT id, CASE WHEN id % 3 = 0 THEN 1 WHEN id % 7 > 0 THEN id % 90 END AS page, 'visit ' || id % 11 AS note
FROM generate_series(1, 600) id;
CREATE TABLE links (id int, page bigint, note text) PARTITION BY RANGE (id);
CREATE TABLE links_low PARTITION OF links FOR VALUES FROM (1) TO (100);
CREATE TABLE links_high PARTITION OF links DEFAULT;
INSERT INTO links
SELECT id, CASE WHEN id % 40 = 0 THEN 1 WHEN id % 9 > 0 THEN id % 1000 * 2 END, 'visit ' || id % 5
FROM generate_series(1, 3000) id;
CREATE TABLE pages AS SELECT id, repeat('page', id % 4) AS title FROM generate_series(1, 60) id;
CREATE INDEX ON links (page);
CREATE INDEX ON pages (id);
CREATE INDEX ON visits (id);
VACUUM ANALYZE visits, links, pages;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

CREATE FUNCTION with_index_up_to(loop_rows int, query text, modes text DEFAULT '^serial$|^4 workers, 64kB|^idle leader$')
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('skewsalt.debug_loop_rows', loop_rows::text, true);
    RETURN QUERY SELECT same_rows(query, 'SaltedJoin', modes);
END $$;
CREATE FUNCTION looked_up(query text) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', node ->> 'Probe Method', node ->> 'Probe Index', node ->> 'Keys Handed')
        FROM analyzed_node(query, 'SaltedJoin') AS node);

-- Each join type, by either method.
SELECT name, array_agg(DISTINCT result)
FROM (VALUES ('inner', 'SELECT v.id, l.id, l.note FROM visits v JOIN links l ON l.page = v.page AND l.note <> v.note'),
             ('left', 'SELECT v.*, l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.id > v.id
                       WHERE coalesce(l.id, 0) % 3 = 0'),
             ('semi', 'SELECT * FROM visits v WHERE EXISTS (SELECT FROM links l WHERE l.page = v.page AND l.note <> v.note)'),
             ('anti', 'SELECT * FROM visits v WHERE NOT EXISTS (SELECT FROM links l WHERE l.page = v.page)'),
             ('late match', 'SELECT * FROM visits v WHERE NOT EXISTS (SELECT FROM links l WHERE l.page = v.page AND l.id > 2900)'))
     AS joins (name, query),
     unnest('{0, 1000}'::int[]) AS loop_rows, with_index_up_to(loop_rows, query) AS result
GROUP BY 1 ORDER BY 1;
SELECT with_index_up_to(1000, 'SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page', '');

-- Stacked joins, a placeholder, no columns, and an inner side that is empty.
SET join_collapse_limit = 1;
SELECT with_index_up_to(1000, 'SELECT v.id, l.id, p.title, p.one FROM visits v LEFT JOIN links l ON l.page = v.page
                               LEFT JOIN (SELECT *, 1 AS one FROM pages) p ON p.id = l.page');
RESET join_collapse_limit;
SELECT with_index_up_to(1000, 'SELECT count(*) FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note > v.note');
SELECT with_index_up_to(1000, $$SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note = 'none'$$);

-- Rescans, with parameters on either side and with none, and portions that change their method.
SELECT with_index_up_to(30, 'SELECT p.id, (SELECT sum(l.id) FROM visits v LEFT JOIN links l ON l.page = v.page WHERE v.id < p.id)
                             FROM pages p', '^serial');
SELECT with_index_up_to(1000, 'SELECT p.id, (SELECT sum(l.id) FROM visits v LEFT JOIN links l ON l.page = v.page AND l.id > p.id * 9)
                               FROM pages p WHERE id < 9', '^serial');
SET enable_material = off;
SELECT with_index_up_to(1000, 'SELECT p.id, count(s.id) FROM pages p
                               LEFT JOIN (SELECT l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note = v.note OFFSET 0) s
                                      ON s.id < p.id * 50
                               WHERE p.id < 4 GROUP BY 1');
RESET enable_material;
SELECT with_index_up_to(20, 'SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page LIMIT 100000');

-- Under a LIMIT, no outer row is read before it is needed.
SET skewsalt.debug_loop_rows = 1000;
SET max_parallel_workers_per_gather = 0;
SELECT (node ->> 'Actual Rows')::numeric::int
FROM plan_nodes('SELECT l.id FROM visits v LEFT JOIN links l ON l.page = v.page LIMIT 3', 'ANALYZE')
WHERE node ->> 'Relation Name' = 'visits';

-- Keys of each kind, of several columns, behind a fixed column, and of another width than the column.
CREATE TABLE items WITH (fillfactor = 50) AS
SELECT id::smallint AS small, id % 50 AS shop, 'sku ' || id % 700 AS sku, (id % 700)::text::char(5) AS padded,
       (id % 700)::numeric(8, 2) AS price, md5((id % 700)::text)::uuid AS token, (id % 700)::float8 AS weight,
       CASE WHEN id % 3 > 0 THEN id END AS extra, 0 AS version
FROM generate_series(1, 4000) id;
CREATE INDEX ON items (small) INCLUDE (sku, extra);
CREATE INDEX ON items (shop, sku);
CREATE INDEX ON items (padded);
CREATE INDEX ON items (price DESC);
CREATE INDEX ON items (token) WHERE token IS NOT NULL;
CREATE INDEX ON items (weight) WHERE extra > 100;
CREATE TABLE wanted AS
SELECT id + id % 2 * 65536::bigint AS small, id % 50 AS shop, 'sku ' || id % 20 AS sku, (id || ' ')::bpchar AS padded,
       round(id / 2, id % 3) AS price, md5(id::text)::uuid AS token, -(-id)::float8 AS weight
FROM generate_series(0, 39) id UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL;
VACUUM ANALYZE items, wanted;
CREATE VIEW cases AS
SELECT condition, 'SELECT w.shop, i.sku, i.extra FROM wanted w LEFT JOIN items i ON ' || condition AS query
FROM unnest(ARRAY['i.small = w.small', 'i.shop = w.shop AND i.sku = w.sku', 'i.shop = 7 AND i.sku = w.sku',
                  $$i.shop = w.shop AND i.sku > 'sku 5'$$, 'i.padded = w.padded', 'i.price = w.price', 'i.token = w.token',
                  'i.weight = w.weight AND i.extra > 200']) AS condition;
SET enable_material = off;
SET random_page_cost = 0.1;
SELECT condition, looked_up(query), with_index_up_to(1000, query, '^serial$') FROM cases;

-- Rows that were updated in place, moved, deleted and added, none of them vacuumed.
UPDATE items SET version = 1 WHERE small % 2 = 0;
UPDATE items SET small = small + 2, sku = 'sku 7' WHERE small % 8 = 4 AND small < 100;
DELETE FROM items WHERE small IN (2, 10);
INSERT INTO items SELECT * FROM items WHERE small < 20;
SELECT condition, with_index_up_to(1000, query, '^serial$') FROM cases;

-- Once all of a page is visible, its line pointers alone tell where the rows have gone.
VACUUM items;
SELECT count(*), bool_and(result LIKE 'SaltedJoin agrees%') FROM cases, with_index_up_to(1000, query, '^serial$') AS result;

-- A partition is searched only for the keys that belong in it.
CREATE TABLE events (kind int, day int, note text) PARTITION BY LIST (kind);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1, 2) PARTITION BY RANGE (day);
CREATE TABLE events_1_old PARTITION OF events_1 FOR VALUES FROM (MINVALUE) TO (10);
CREATE TABLE events_1_new (note text, day int, kind int);
ALTER TABLE events_1 ATTACH PARTITION events_1_new DEFAULT;
CREATE TABLE events_rest PARTITION OF events DEFAULT PARTITION BY HASH (day);
CREATE TABLE events_even PARTITION OF events_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_odd PARTITION OF events_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO events SELECT id % 4, id / 20, 'event ' || id FROM generate_series(1, 8000) id;
CREATE INDEX ON events (day);
VACUUM ANALYZE events;
SELECT looked_up(query), with_index_up_to(1000, query)
FROM unnest(ARRAY['', ' AND e.kind = w.shop % 4']) AS more,
     concat('SELECT w.shop, e.note FROM wanted w LEFT JOIN events e ON e.day = w.shop', more) AS query;

-- Two scans of one table compare a key with different columns, of which only one chooses the partition.
CREATE INDEX ON events_rest (kind);
SET skewsalt.force = on;
SELECT with_index_up_to(1000, 'SELECT count(*) FROM wanted w
                               JOIN (SELECT day FROM events_rest UNION ALL SELECT kind FROM events_rest) e ON e.day = w.shop',
                        '^serial$');
RESET skewsalt.force;

-- Row security hides the same rows, and a comparison that may leak is not searched by.
CREATE ROLE regress_keyed_reader;
GRANT SELECT ON items, wanted, cases TO regress_keyed_reader;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON items USING (extra % 2 = 0);
SET ROLE regress_keyed_reader;
SELECT looked_up(query) FROM cases WHERE condition IN ('i.token = w.token', 'i.price = w.price');
SELECT count(i.sku), count(*) FILTER (WHERE i.extra % 2 = 1) FROM wanted w LEFT JOIN items i USING (token);
RESET ROLE;
SELECT count(*) FROM wanted w JOIN items i USING (token) WHERE i.extra % 2 = 0;

-- A serializable transaction locks what it has read, though it read only the index.
VACUUM items;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT count(i.sku) FROM wanted w LEFT JOIN items i USING (small);
SELECT DISTINCT relation::regclass::text, locktype = 'relation' FROM pg_locks
WHERE mode = 'SIReadLock' AND relation::regclass::text LIKE 'items%' ORDER BY 1;
COMMIT;
RESET random_page_cost;
RESET enable_material;

-- Where core makes a semi join's inner side distinct, no duplicates come back.
CREATE TABLE tags AS SELECT id % 5 AS page, id % 3 AS visit FROM generate_series(1, 900) id;
ANALYZE tags;
SELECT same_rows('SELECT v.id FROM visits v, pages p
                  WHERE v.id * 0 = 0 AND v.page * 0 = 0 AND p.id + 0 = 2 AND (v.page, p.id) IN (SELECT page, visit FROM tags)',
                 'Nested Loop', '^serial$');

-- A loop stays if its order is needed, its rows may be rechecked, or its inner side is volatile.
CREATE FUNCTION is_replaced(query text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM plan_nodes(query) WHERE name = 'SaltedJoin');
SET enable_sort = off;
SELECT is_replaced('SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page' || ending), ending
FROM (VALUES (''), (' ORDER BY v.id'), (' FOR UPDATE OF v'), (' AND l.id > random()')) AS endings (ending);
SELECT is_replaced('SELECT /*+ NO_SKEW */ v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page');
SET skewsalt.enable_keyed_scan = off;
SELECT is_replaced('SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page');

DROP VIEW cases;
DROP TABLE visits, links, pages, tags, items, wanted, events;
DROP ROLE regress_keyed_reader;
DROP FUNCTION with_index_up_to, looked_up, is_replaced;
