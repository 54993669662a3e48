-- Which loops a SaltedJoin replaces, and how its probe side is read, at default settings.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE carts AS
SELECT id, CASE WHEN id % 2 = 0 THEN 1 ELSE 2 + id / 2 % 999 END AS shop FROM generate_series(1, 30000) id;
CREATE TABLE lines AS SELECT 1 + id * 7 % 30000 AS cart, id % 4 AS units FROM generate_series(1, 30000) id;
ALTER TABLE carts ADD PRIMARY KEY (id);
CREATE INDEX ON carts (shop);
CREATE INDEX ON lines (cart);
VACUUM ANALYZE carts, lines;

CREATE FUNCTION method_of(query text) RETURNS text LANGUAGE sql
RETURN coalesce(analyzed_node(query, 'SaltedJoin') ->> 'Probe Method', 'no keys handed');

-- One generic plan serves the largest shop and a small one.
SET plan_cache_mode = force_generic_plan;
PREPARE units AS SELECT sum(l.units) FROM carts c JOIN lines l ON l.cart = c.id WHERE c.shop = $1 + 0;
SELECT shop, method_of(format('EXECUTE units(%s)', shop)) FROM unnest('{1, 77}'::int[]) AS shop;
EXPLAIN (COSTS OFF) EXECUTE units(77);
EXECUTE units(1);
EXECUTE units(77);
SET skewsalt.enabled = off;
SELECT sum(l.units) FROM carts c JOIN lines l ON l.cart = c.id WHERE c.shop IN (1, 77) GROUP BY c.shop ORDER BY c.shop;
RESET skewsalt.enabled;

-- Workers agree on the method, so each row is joined once.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SELECT bound, (SELECT node -> 'Parallel Aware' FROM plan_nodes(query) WHERE name = 'SaltedJoin'), sorted_rows(query),
       (SELECT sum(units) FROM lines WHERE cart % 2 = 0 AND cart % 100 < bound)
FROM unnest('{3, 100}'::int[]) AS bound,
     format('SELECT sum(l.units)::text FROM carts c JOIN lines l ON l.cart = c.id
             WHERE c.id %% 100 < %s AND c.shop = (SELECT 1)', bound) AS query;
RESET ALL;
SET plan_cache_mode = force_generic_plan;

-- A few rows of the largest shop are not worth a scan.
PREPARE first_lines AS SELECT l.units FROM carts c JOIN lines l ON l.cart = c.id WHERE c.shop = $1 LIMIT 10;
SELECT method_of('EXECUTE first_lines(1)');

-- A point query keeps core's plan.
PREPARE one_cart AS SELECT l.units FROM carts c JOIN lines l ON l.cart = c.id WHERE c.id = $1;
SELECT method_of('EXECUTE one_cart(2)'), method_of('SELECT l.units FROM carts c JOIN lines l ON l.cart = c.id WHERE c.shop = 77');

-- The index covers one of two keys, and a placeholder fills half of each.
CREATE TABLE parts AS
SELECT CASE WHEN id % 2 = 0 THEN 0 ELSE id END AS lot, CASE WHEN id % 2 = 1 THEN 0 ELSE id END AS serial
FROM generate_series(1, 6000) id;
CREATE TABLE checks AS TABLE parts;
CREATE INDEX ON parts (lot);
VACUUM ANALYZE parts, checks;
SELECT salted_nodes('SELECT lot, serial FROM parts JOIN checks USING (lot, serial)');

-- An index that answers an overlap on a hot key is kept, since hashing would try every pair.
CREATE TABLE bookings AS
SELECT CASE WHEN id % 2 = 0 THEN 1 ELSE id END AS room, int4range(id, id + 3) AS during FROM generate_series(1, 20000) id;
CREATE INDEX ON bookings USING gist (during);
VACUUM ANALYZE bookings;
PREPARE clashes AS
SELECT count(*) FROM bookings a JOIN bookings b ON a.room = b.room AND a.during && b.during WHERE a.room + 0 = $1;
SELECT salted_nodes('EXECUTE clashes(1)');

-- So is one that finds a few of a hot key's rows by a list, which a scan that is handed keys does not search by.
CREATE TABLE stays AS SELECT CASE WHEN id % 2 = 0 THEN 1 ELSE id % 500 END AS cart, id, id % 7 AS nights
FROM generate_series(1, 60000) id;
CREATE INDEX ON stays (cart, id);
ANALYZE stays;
PREPARE nights AS SELECT sum(nights) FROM carts c JOIN stays s ON s.cart = c.id WHERE c.shop = $1 + 0 AND s.id IN (2, 4);
SELECT method_of('EXECUTE nights(2)');

-- A parameter may fix the column of the index that comes before the key.
CREATE INDEX stays_by_nights ON stays (nights, id);
PREPARE of_length AS SELECT sum(s.cart) FROM carts c JOIN stays s ON s.id = c.id WHERE c.shop = $1 + 0 AND s.nights = $2;
SELECT method_of('EXECUTE of_length(77, 3)');
EXECUTE of_length(77, 3);
EXECUTE of_length(77, NULL);
SELECT sum(cart) FROM stays WHERE id <= 30000 AND id % 2 = 1 AND id / 2 % 999 = 75 AND nights = 3;
DROP INDEX stays_by_nights;

-- A loop is also kept if it has a column that the join would not compare, since it takes another that is equal.
PREPARE equal_columns AS SELECT count(*) FROM carts c JOIN lines l ON l.units = c.id AND l.cart = c.id WHERE c.shop = $1 + 0;
SELECT name FROM plan_nodes('EXECUTE equal_columns(77)') WHERE name IN ('Nested Loop', 'SaltedJoin');

-- A semi join reads one row of a hot key.
CREATE TABLE visits AS SELECT CASE WHEN id % 2 = 0 THEN 0 ELSE id END AS page FROM generate_series(1, 100000) id;
CREATE TABLE links AS SELECT id % 500 AS site, CASE WHEN id % 500 > 0 THEN id * 2 + 1 ELSE 0 END AS page
FROM generate_series(1, 50000) id UNION ALL SELECT id % 2, id % 2 * id FROM generate_series(1, 800) id;
CREATE INDEX ON visits (page);
CREATE INDEX ON links (site);
VACUUM ANALYZE visits, links;
PREPARE visited AS SELECT count(*) FROM links l WHERE site = $1 AND EXISTS (SELECT FROM visits v WHERE v.page = l.page);
SELECT site, method_of(query), (SELECT (node ->> 'Actual Rows')::numeric::int FROM plan_nodes(query, 'ANALYZE')
                                WHERE node ->> 'Relation Name' = 'visits')
FROM generate_series(0, 1) site, format('EXECUTE visited(%s)', site) AS query;

-- Otherwise a hot key's rows are counted before they are fetched, even for a join that won on cost.
SET skewsalt.force = on;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE asked (page int);
INSERT INTO asked VALUES (1), (3);
ANALYZE asked;
CREATE TABLE hits AS SELECT CASE WHEN id % 10 > 1 THEN 0 ELSE id END AS page, id FROM generate_series(1, 30000) id;
CREATE INDEX ON hits (page);
VACUUM ANALYZE hits;
SELECT method_of('SELECT sum(id) FROM asked JOIN hits USING (page)');
INSERT INTO asked VALUES (0);
SELECT node ->> 'Probe Method', node ->> 'Keys Handed', node ->> 'Hot Keys Handed'
FROM analyzed_node('SELECT sum(id) FROM asked JOIN hits USING (page)', 'SaltedJoin') AS node;

-- The keys pass through a grouping, and through another join.
SELECT method_of(query), same_rows(query, 'SaltedJoin', '^serial$|^4 workers$')
FROM unnest(ARRAY['SELECT * FROM asked JOIN (SELECT page, max(id) FROM hits GROUP BY 1) h USING (page) WHERE page > 0',
                  'SELECT * FROM asked JOIN (SELECT page, h.id FROM hits h JOIN checks c ON c.lot = h.id OFFSET 0) h USING (page)
                   WHERE page > 0']) AS query;

-- An anti join stops reading once all of its build rows have matched.
SET skewsalt.debug_loop_rows = 0;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT (node ->> 'Actual Rows')::numeric < 100
FROM plan_nodes('SELECT * FROM asked a WHERE NOT EXISTS (SELECT FROM hits h WHERE h.id % 5 = a.page) LIMIT 9', 'ANALYZE')
WHERE node ->> 'Relation Name' = 'hits';
RESET skewsalt.debug_loop_rows;
RESET enable_hashjoin;
RESET enable_mergejoin;

-- A cached plan notices no index but those that exist when it runs.
DELETE FROM asked WHERE page = 0;
PREPARE asked_hits AS SELECT sum(id) FROM asked JOIN hits USING (page);
EXECUTE asked_hits;
DROP INDEX hits_page_idx;
EXECUTE asked_hits;
RESET skewsalt.force;

-- A condition that can fail sees only the rows that join, however many the keys.
UPDATE lines SET units = CASE WHEN cart % 2 = 0 THEN 1 ELSE 0 END;
VACUUM ANALYZE lines;
PREPARE shares AS SELECT count(*) FROM carts c JOIN lines l ON l.cart = c.id WHERE c.shop = $1 + 0 AND 100 / l.units > 3;
SELECT method_of('EXECUTE shares(1)');
EXECUTE shares(1);

-- Core expects a twentieth of these sales, as most days have none.
CREATE TABLE days AS SELECT day, day / 100 AS term, lpad('', 60) AS note FROM generate_series(0, 9999) day;
CREATE TABLE goods AS SELECT item, item % 50 AS brand FROM generate_series(0, 4999) item;
CREATE TABLE sales AS
SELECT id, id / 200 AS day, id * 7 % 5000 AS item, (id / 200 = 3)::int AS price, lpad('', 60) AS note
FROM generate_series(0, 99999) id;
ALTER TABLE days ADD PRIMARY KEY (day);
ALTER TABLE goods ADD PRIMARY KEY (item);
ALTER TABLE sales ADD PRIMARY KEY (id);
CREATE INDEX ON sales (day);
VACUUM ANALYZE days, goods, sales;
CREATE FUNCTION steps_of(query text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Join|Loop|Gather');

-- The keys of a small table with a filter reach the scan, and drop most of these 40,000 sales.
SET enable_mergejoin = off;
SELECT steps_of(query), sorted_rows(query),
       (SELECT (node ->> 'Actual Rows')::numeric < 2000 FROM plan_nodes(query, 'ANALYZE') WHERE node ->> 'Relation Name' = 'sales')
FROM format('SELECT count(s.note)::text FROM days JOIN sales s USING (day) JOIN goods USING (item)
             WHERE term < 2 AND brand = 1') AS query;

-- Workers must save far more than core charges for them.
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_tuple_cost = 0;
SELECT set_config('parallel_setup_cost', cost, false),
       steps_of('SELECT s.id FROM days JOIN sales s USING (day) WHERE term < 2 AND s.note > days.note')
FROM unnest('{500, 5}'::text[]) AS cost;
SET parallel_setup_cost = 200;
SELECT steps_of(query), sorted_rows(query)
FROM format('SELECT (s.id + 1)::text FROM days JOIN sales s USING (day)
             WHERE term < 2 AND s.note >= days.note ORDER BY s.item, s.id LIMIT 3') AS query;
RESET ALL;

-- Any other Gather of ours keeps only the workers that pay.
SET max_parallel_workers_per_gather = 8;
SET skewsalt.force = on;
ALTER TABLE sales SET (parallel_workers = 8);
\set grouped 'SELECT count(DISTINCT item)::text FROM sales GROUP BY day % 3'
\set workers 'SELECT node -> ''Workers Planned'' FROM plan_nodes(query) WHERE name = ''Gather'''
SELECT set_config('parallel_setup_cost', cost, false), (:workers), sorted_rows(query)
FROM unnest('{0, 500, 2000}'::text[]) AS cost, concat(:'grouped', left(cost, 0)) AS query;
ALTER TABLE sales RESET (parallel_workers);
RESET ALL;

-- Each portion runs a Gather on the probe side again.
SET skewsalt.debug_loop_rows = 0;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
\set portioned 'SELECT s.id::text FROM generate_series(1, 30) n LEFT JOIN sales s ON s.id = n AND s.note IS NOT NULL LIMIT 100'
SELECT steps_of(:'portioned'), sorted_rows(:'portioned'),
       (SELECT (node ->> 'Actual Loops')::int > 1 FROM plan_nodes(:'portioned', 'ANALYZE') WHERE name = 'Gather');
SET skewsalt.enabled = off;
SELECT sorted_rows(:'portioned');
RESET ALL;

-- A team too stops reading once all of its build rows have matched.
CREATE INDEX ON sales (item);
CALL use_mode('4 workers');
SET skewsalt.debug_loop_rows = 0;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT node ->> 'Parallel Aware', (node ->> 'Actual Rows')::numeric * (node ->> 'Actual Loops')::numeric < 90000
FROM plan_nodes('SELECT * FROM goods g WHERE item + 0 < 3 AND EXISTS (SELECT FROM sales s WHERE s.item = g.item)', 'ANALYZE')
WHERE node ->> 'Relation Name' = 'sales';
RESET ALL;

-- A CTE's rows may be far more than expected, and its cost hides the start of a join.  A lookup by a unique key
-- has no second row for a first match to spare, so it may be replaced though its condition can fail.
SELECT steps_of(query), sorted_rows(query)
FROM format('WITH few AS MATERIALIZED (SELECT id FROM sales WHERE price + 0 = 1 AND day + 0 = 3)
             SELECT count(*)::text FROM few JOIN sales s USING (id) WHERE 10 / s.price > 1') AS query;

-- Core merges two indexes, since most votes have no voter.  Ours replaces that, unless its order is needed.
CREATE TABLE voters AS SELECT id, id % 7 AS rank FROM generate_series(1, 40000) id ORDER BY id * 7919 % 40009;
CREATE TABLE votes AS SELECT id, CASE WHEN id % 10 = 0 THEN id::int8 * 7919 % 40009 END::int AS voter FROM generate_series(1, 250000) id;
ALTER TABLE voters ADD PRIMARY KEY (id);
CREATE INDEX ON votes (voter);
VACUUM ANALYZE voters, votes;
SET max_parallel_workers_per_gather = 0;
\set merged 'SELECT sum(v.id + u.rank)::text FROM votes v JOIN voters u ON u.id = v.voter'
SELECT steps_of(:'merged'), sorted_rows(:'merged');
SELECT steps_of('SELECT v.id, u.rank FROM votes v JOIN voters u ON u.id = v.voter ORDER BY u.id');
SET skewsalt.enabled = off;
SELECT steps_of(:'merged'), sorted_rows(:'merged');
RESET skewsalt.enabled;

-- A merge writes no file, so it stays if a misjudged filter could lead ours past temp_file_limit.
SET work_mem = '64kB';
SET enable_nestloop = off;
SET enable_sort = off;
SELECT set_config('temp_file_limit', bound, false), steps_of(query), sorted_rows(query)
FROM unnest('{-1, 32kB}'::text[]) AS bound, concat(:'merged', ' WHERE u.rank = least(u.rank, 9)', left(bound, 0)) AS query;
RESET ALL;

DROP TABLE voters, votes, days, goods, sales, visits, links, carts, lines, parts, checks, bookings, stays, asked, hits;
DROP FUNCTION method_of, steps_of;
