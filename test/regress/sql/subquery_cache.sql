-- The cache in front of any correlated subquery, and the index for one that scans a table.
LOAD 'skewsalt';
CREATE TABLE sales AS
SELECT i AS id, CASE WHEN i % 10 < 4 THEN 7 WHEN i % 10 = 4 THEN NULL ELSE i % 40 END AS shop,
       nullif(i % 100, 15) AS cents
FROM generate_series(1, 2000) i;
CREATE TABLE shops AS SELECT i AS id, nullif(i % 50, 49)::int8 AS shop FROM generate_series(1, 150) i;
UPDATE sales SET cents = cents + 1 WHERE id % 9 = 0;
ANALYZE sales, shops;
SET enable_memoize = off;
CREATE FUNCTION cached(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT verdict || ', with hits: ' || (analyzed_node(query, 'SaltedSubquery', 'serial') ->> 'Cache Hits')
    FROM same_rows(query, 'SaltedSubquery', '^serial|^4 workers$') verdict
$$;

-- Each kind of sublink.  The index gives the rows in the table's order.
SELECT cached('SELECT id, (SELECT id FROM sales WHERE shop = s.shop LIMIT 1) FROM shops s');
SELECT cached('SELECT id, ARRAY(SELECT cents FROM sales WHERE shop = s.shop) FROM shops s');
SELECT cached('SELECT id FROM shops s WHERE id < 9 OR EXISTS (SELECT FROM sales WHERE shop = s.shop AND cents > s.shop)');
SELECT cached('SELECT id, (id, 9) < (SELECT cents, id FROM sales WHERE shop = s.shop ORDER BY id LIMIT 1) FROM shops s');
SELECT cached('SELECT s.id, l.* FROM shops s,
               LATERAL (SELECT id, cents FROM sales WHERE shop = s.shop ORDER BY cents, id LIMIT 2) l');
-- ANY stops at its first match, so the next caller may need rows that were never read.
SELECT cached('SELECT id, id * 5 + 5 = ANY (SELECT id FROM sales WHERE shop = s.shop % 3 + 5)
               FROM (SELECT id, shop % 3 AS shop FROM shops OFFSET 0) s');
SELECT cached('SELECT id, id < ALL (SELECT cents FROM sales WHERE shop = s.shop) FROM shops s');
SELECT same_error('SELECT (SELECT id FROM sales WHERE shop = s.shop) FROM shops s', 'SaltedSubquery');

-- Equal values that a subquery can tell apart, and values that have no equality
SELECT cached($$SELECT (SELECT n::text FROM shops WHERE id = 1) FROM unnest('{1.0, 1.00, 1.0}'::numeric[]) n$$);
SELECT cached($$SELECT (SELECT j::text FROM shops WHERE id = 1) FROM unnest('{1, 2, 1, NULL, NULL}'::json[]) j$$);

-- A parameter of a query further out empties the cache, but a subquery's own init plan does not.
SELECT same_rows('SELECT n, (SELECT sum((SELECT id FROM sales WHERE shop = s.shop AND cents > n LIMIT 1)) FROM shops s)
                  FROM (VALUES (10), (50), (10)) v (n)', 'SaltedLookup', '^serial$');
SELECT cached('SELECT s.id, l.* FROM shops s,
               LATERAL (SELECT id FROM sales WHERE id > (SELECT s.shop * 2) ORDER BY id LIMIT 1) l');

-- What can differ from call to call is not cached.
SET skewsalt.force = on;
SET skewsalt.enable_scan = off;
SELECT salted_nodes('SELECT (SELECT random() FROM sales WHERE shop = s.shop LIMIT 1) FROM shops s');
SELECT salted_nodes('SELECT (SELECT (SELECT random() + id) FROM sales WHERE shop = s.shop LIMIT 1) FROM shops s');
SELECT salted_nodes('SELECT * FROM shops s, LATERAL (SELECT FROM sales WHERE shop = s.shop LIMIT 1 FOR UPDATE) l');
RESET ALL;

-- A key that holds an init plan is hashed with that plan's new value.
SELECT same_rows('SELECT id, ARRAY(SELECT id FROM sales WHERE id = s.id + (SELECT u.id % 7 FROM shops u WHERE u.id = s.id))
                  FROM shops s', 'SaltedLookup', '^serial$');

-- The hot key goes back to the Seq Scan, and the others are looked up.
SELECT node -> 'Scans' AS scans, node -> 'Lookups' AS lookups
FROM analyzed_node('SELECT ARRAY(SELECT cents FROM sales WHERE shop = s.shop) FROM shops s',
                   'SaltedLookup', 'serial') node;

-- An index that exceeds memory, and a cache that does: it is dropped if no key comes twice.
CREATE TABLE big AS SELECT i AS id, i / 3 AS k FROM generate_series(1, 30000) i;
ANALYZE big;
\set large 'SELECT id, ARRAY(SELECT id FROM big WHERE k = s.id * 66) FROM shops s WHERE id % 4 = 0'
SELECT same_rows(:'large', 'SaltedLookup', '^serial, 64kB');
SELECT (analyzed_node(:'large', 'SaltedLookup', 'serial, 64kB') ->> 'Disk Usage')::int > 0 AS spilled;
SELECT (node ->> 'Cache Drops')::int > 0 AS dropped, (node ->> 'Cache Memory')::int < 200 AS bounded
FROM analyzed_node('SELECT (SELECT id FROM shops WHERE id = b.id) FROM big b', 'SaltedSubquery', 'serial, 64kB') node;
\set evicting 'SELECT id, (SELECT max(id + n) FROM shops) FROM (SELECT id, id % 2 * id AS n FROM big WHERE id < 6000 OFFSET 0) b'
SELECT same_rows(:'evicting', 'SaltedSubquery', '^serial, 64kB');
SELECT (node ->> 'Cache Evictions')::int > 0 AS evicted, (node ->> 'Cache Hits')::int > 2900 AS kept_the_hot_key
FROM analyzed_node(:'evicting', 'SaltedSubquery', 'serial, 64kB') node;

-- Core prices each call for an average key, so even a statement that costs little gets a cache.
CREATE INDEX ON big (k);
SELECT node -> 'Total Cost' < '1000' AS is_cheap, salted_nodes(query)
FROM format('SELECT (SELECT sum(id) FROM big WHERE k = s.shop) FROM (SELECT shop FROM shops LIMIT 50) s') query,
     plan_nodes(query, 'COSTS') LIMIT 1;

-- A key that overflows for hidden rows must not tell of them.
CREATE TABLE wages AS SELECT i AS id, (i / 50 * 5)::numeric AS wage FROM generate_series(1, 99) i;
CREATE ROLE regress_prier;
GRANT SELECT ON wages, shops TO regress_prier;
ALTER TABLE wages ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON wages USING (id < 50);
SET ROLE regress_prier;
SELECT same_rows('SELECT ARRAY(SELECT id FROM wages WHERE wage * 9e131071 = s.id) FROM shops s',
                 'SaltedSubquery', '^serial$');
SELECT same_rows('SELECT ARRAY(SELECT wage FROM wages WHERE id = s.id) FROM shops s', 'SaltedLookup', '^serial$');
RESET ROLE;

DROP TABLE sales, shops, big, wages;
DROP ROLE regress_prier;
DROP FUNCTION cached;
