-- Aggregate and top-N subqueries, answered key by key and then from all their groups.
LOAD 'skewsalt';
CREATE TABLE sales AS
SELECT i AS id, CASE WHEN i % 10 < 4 THEN 7 WHEN i % 10 = 4 THEN NULL ELSE i % 40 END AS shop,
       nullif(i % 100, 15) AS cents, (i % 3)::numeric(4, 1) AS rate, 'r' || i % 5 AS region
FROM generate_series(1, 2000) i;
CREATE TABLE shops AS
SELECT i AS id, nullif(i % 50, 49)::int8 AS shop, 'r' || i % 7 AS region FROM generate_series(1, 100) i;
ANALYZE sales, shops;

-- As same_rows(), and it must have been the groups that answered.
CREATE FUNCTION by_groups(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT verdict || ', by ' || (analyzed_node(query, 'SaltedSubquery', 'serial') ->> 'Method')
    FROM same_rows(query, 'SaltedSubquery', '^serial$|^4 workers, 64kB') verdict
$$;

SET skewsalt.force = on;
SELECT regexp_replace(trim(line), 'Memory: \d+', 'Memory: N') AS line
FROM explained('ANALYZE',
               'SELECT (SELECT count(*) FROM sales t WHERE t.shop = s.shop) FROM shops s') line
WHERE line ~ 'Cache|Fallback|Method|Keys|Groups';
RESET ALL;

-- A key without rows, or a NULL key, counts 0 and sums to NULL, inside the expression and in HAVING.
SELECT by_groups('SELECT id, (SELECT count(*) FROM sales t WHERE t.shop = s.shop) FROM shops s');
SELECT by_groups('SELECT id, (SELECT count(cents) + coalesce(sum(cents), -1) + s.id
                              FROM sales t WHERE s.shop = t.shop) FROM shops s');
SELECT by_groups('SELECT id, (SELECT 1 FROM sales t WHERE t.shop = s.shop HAVING count(*) = 0) FROM shops s');
SELECT by_groups('SELECT id, (SELECT avg(rate * cents) FILTER (WHERE cents > 9) FROM sales t
                              WHERE t.shop = s.shop / 2 AND t.region = s.region HAVING max(id) > 1990) FROM shops s');

-- In WHERE, in HAVING, and as LATERAL
SELECT by_groups('SELECT id FROM sales s WHERE id < 200 AND cents * 2 > (SELECT avg(cents) FROM sales WHERE shop = s.shop)');
SELECT by_groups('SELECT shop FROM shops s GROUP BY shop
                  HAVING count(*) < (SELECT count(DISTINCT region) + 2 FROM sales WHERE shop = s.shop)');
SELECT by_groups('SELECT s.id, n, top FROM shops s
                  LEFT JOIN LATERAL (SELECT count(*) AS n, max(cents) AS top, 1 / count(*) AS unread
                                     FROM sales WHERE shop = s.shop) l ON true');
SELECT by_groups('SELECT s.id, n FROM shops s, LATERAL (SELECT count(*) AS n FROM sales WHERE shop = s.shop) l
                  WHERE n > 49');

-- Joins, CTEs that are inlined or not, and a parameter of a query further out
SELECT by_groups('SELECT id, (SELECT sum(cents) FROM sales t JOIN shops u ON u.id = t.id AND u.region = s.region)
                  FROM shops s');
SELECT by_groups('WITH c AS (SELECT shop, cents FROM sales WHERE id > 1900)
                  SELECT id, (SELECT max(cents) FROM c WHERE c.shop = s.shop) FROM shops s');
SELECT by_groups('WITH c AS (SELECT shop, region, sum(cents) AS total FROM sales GROUP BY 1, 2)
                  SELECT * FROM c WHERE total >= (SELECT avg(total) FROM c d WHERE d.region = c.region)');
SELECT same_rows('SELECT n, (SELECT sum((SELECT count(*) FROM sales t WHERE t.shop = s.shop AND cents > n)) FROM shops s)
                  FROM (VALUES (10), (50), (10), (90)) v (n)', 'SaltedSubquery', '^serial$|^4 workers$');

-- With GROUP BY on the keys, a key without rows gives no row.  Any other GROUP BY goes key by key.
SELECT by_groups(format('SELECT id, (SELECT count(*) FROM sales t WHERE %s) FROM shops s', rest))
FROM unnest(ARRAY['t.shop = s.shop GROUP BY t.shop',
                  't.shop = s.shop AND t.region = s.region GROUP BY t.region HAVING count(*) < 60',
                  't.shop = s.shop GROUP BY t.shop ORDER BY max(id) LIMIT 1',
                  't.shop = s.shop GROUP BY t.shop, t.rate ORDER BY 1 LIMIT 1',
                  't.shop = s.shop GROUP BY t.shop OFFSET 1',
                  't.shop = s.shop GROUP BY t.shop HAVING t.shop > 9']) AS rest;

-- The key may be inside an IN or EXISTS, where a second match must not count a row again.
SELECT by_groups(format('SELECT id, (SELECT count(*) FROM sales t WHERE %s) FROM shops s', condition))
FROM unnest(ARRAY['t.shop IN (SELECT u.shop FROM shops u WHERE u.region = s.region)',
                  '(t.cents, t.region) IN (SELECT shop, region FROM shops WHERE shop = s.id) AND t.shop = s.shop',
                  'EXISTS (SELECT FROM sales u WHERE u.cents = t.id AND u.shop = s.shop LIMIT 1)',
                  'EXISTS (SELECT FROM shops u WHERE u.id > t.id AND u.shop = s.shop)',
                  't.shop IN (SELECT id FROM shops u WHERE u.region = s.region ORDER BY id LIMIT 2)',
                  't.shop NOT IN (SELECT id FROM shops u WHERE u.region = s.region)']) AS condition;

-- A LIMIT is no obstacle if its ORDER BY leaves no choice of rows.
SELECT by_groups(format('SELECT id, (SELECT count(*) FROM sales t WHERE t.shop = s.shop
                         AND cents IN (SELECT id FROM shops ORDER BY %s LIMIT 9)) FROM shops s', ordering))
FROM unnest(ARRAY['region, id', 'id::int8']) AS ordering;

-- The top N of each key.  A key with a tie among its first rows goes to core's plan, which picks among them.
CREATE FUNCTION by_each(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s, %s keys singly', verdict, analyzed_node(query, 'SaltedSubquery', 'serial') ->> 'Keys Answered Singly')
    FROM same_rows(query, 'SaltedSubquery', '^serial$|^4 workers, 64kB') verdict
$$;
SELECT by_each(format('SELECT s.id, l.* FROM shops s LEFT JOIN LATERAL (SELECT id, cents + s.id, t FROM sales t WHERE %s) l ON true', rest))
FROM unnest(ARRAY['t.shop = s.shop ORDER BY cents DESC NULLS LAST, id LIMIT 3',
                  't.shop = s.shop AND t.region = s.region ORDER BY id DESC LIMIT 60',
                  't.shop = s.shop ORDER BY CASE WHEN shop < 9 THEN 0 ELSE id END LIMIT 1',
                  't.shop = s.shop ORDER BY CASE WHEN id < 100 THEN id END LIMIT 3',
                  't.shop = s.shop ORDER BY id - s.id LIMIT 1',
                  't.shop = s.shop ORDER BY id OFFSET 1 LIMIT 1']) AS rest;
SELECT by_each(format('SELECT id, %s FROM shops s WHERE shop <> 7', subquery))
FROM unnest(ARRAY['ARRAY(SELECT id FROM sales WHERE shop = s.shop ORDER BY region COLLATE "C" DESC, id DESC LIMIT 4)',
                  '(SELECT 100 / (shop - 7) FROM sales WHERE shop = s.shop ORDER BY id LIMIT 1)',
                  'ARRAY(SELECT cents FROM sales WHERE shop = s.shop ORDER BY cents DESC LIMIT 11)',
                  'id IN (SELECT cents FROM sales WHERE shop = s.shop ORDER BY id LIMIT 2)']) AS subquery;
SELECT same_error('SELECT (SELECT id FROM sales WHERE shop = s.shop AND (shop = 9 OR id < 40) ORDER BY id LIMIT 2) FROM shops s',
                  'SaltedSubquery');

-- So does a key with a zero divisor, which core's plan may or may not reach.
\set ratios 'SELECT id, (SELECT %s) FROM shops s WHERE shop <> %s'
SELECT by_each(format(:'ratios', subquery, 9))
FROM unnest(ARRAY['avg(cents / (shop - 9.0)) FROM sales WHERE shop = s.shop',
                  'count(*) FROM sales WHERE shop = s.shop AND rate / (shop - 9.0) BETWEEN 0.1 AND 1',
                  'sum(CASE WHEN shop <> 15 THEN 1 / (2 / (shop - 15.0)) END) FROM sales WHERE shop = s.shop']) AS subquery;
SELECT same_error(format(:'ratios', subquery, 0), 'SaltedSubquery')
FROM unnest(ARRAY['avg(cents / (shop - 9.0)) FROM sales WHERE shop = s.shop',
                  'count(*) FROM sales WHERE shop = s.shop AND rate / (shop - 9.0) > 5']) AS subquery;

-- A CTE that can fail must first have been read to its end, which a key without rows does not do.
SELECT by_groups(format('WITH c AS MATERIALIZED (SELECT 9 / (id - %s) AS x FROM sales)
                         SELECT id, (SELECT count(x) FROM shops u LEFT JOIN c ON c.x < u.id WHERE u.id = s.%s)
                         FROM (SELECT id, -id AS absent FROM shops WHERE id < 9 OFFSET 0) s', poison, key))
FROM (VALUES (0, 'id'), (2000, 'absent')) v (poison, key);

-- A subquery with a subplan or a materialized CTE of its own is answered key by key.
SELECT by_groups(format('SELECT id, (%s) FROM shops s', subquery))
FROM unnest(ARRAY['WITH c AS MATERIALIZED (SELECT shop FROM sales) SELECT count(*) FROM c WHERE shop = s.shop',
                  'SELECT count(*) FROM sales WHERE shop = s.shop AND id NOT IN (SELECT id FROM shops)',
                  'SELECT count(*) FROM sales WHERE shop = s.shop AND EXISTS (SELECT FROM shops)']) AS subquery;

-- In WHERE, and with no index, the subquery becomes a join with its groups.  The rules for no rows hold there too.
CREATE FUNCTION as_join(condition text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT same_rows('SELECT s.id FROM shops s LEFT JOIN shops u ON u.id = s.shop WHERE ' || condition,
                     'SaltedJoin', '^serial$|^4 workers$')
    UNION ALL
    SELECT 'with a SubPlan' FROM plan_nodes('SELECT FROM shops s LEFT JOIN shops u ON u.id = s.shop WHERE ' || condition)
    WHERE node ->> 'Parent Relationship' = 'SubPlan'
$$;
SET skewsalt.force = on;
SELECT as_join('(SELECT count(*) FROM sales t WHERE t.shop = s.shop GROUP BY t.shop) IS NULL');
SELECT as_join('s.id > (SELECT 0.9 * avg(cents) FROM sales WHERE shop = s.shop)');
SELECT as_join('0 = (SELECT count(*) FROM sales WHERE shop = u.shop AND region = s.region)');
SELECT as_join('(SELECT max(cents) FROM sales WHERE shop = s.shop) IS NULL OR s.id = 7');
SELECT as_join('(SELECT s.id FROM sales WHERE shop = s.shop HAVING count(cents) < 50) > 9
                AND 1 < (SELECT count(*) FROM sales WHERE region = u.region)');
SELECT as_join('s.shop <> 7 AND 0 = (SELECT 100 / (800 - count(*)) FROM sales WHERE shop = s.shop AND id % 10 < 4)');
RESET ALL;

-- What core's plan guards is not evaluated: a second key, a key behind HAVING, a CTE, or another condition.
SELECT by_groups(format('WITH c AS MATERIALIZED (SELECT id, 1 / (id - 5) AS share FROM sales) SELECT id, (%s) FROM shops s',
                        subquery))
FROM unnest(ARRAY['SELECT count(*) FROM sales WHERE region = s.region AND id = 100 / (s.id - 6)',
                  'SELECT count(*) FROM sales WHERE id = 100 / (s.id - 6) HAVING s.id <> 6',
                  'SELECT count(*) FROM sales t JOIN c USING (id) WHERE t.shop = s.id + 1000']) AS subquery;
SELECT same_rows('SELECT id FROM shops s WHERE 0 < (SELECT count(*) FROM sales WHERE region = s.region)
                  AND 0 < (SELECT count(*) FROM sales WHERE id = 100 / (s.id - 6))', 'SaltedSubquery', '^serial$');

-- Groups that exceed memory
CREATE TABLE wide AS SELECT i AS id, md5(i::text) AS code FROM generate_series(1, 20000) i;
CREATE INDEX ON wide (id);
ANALYZE wide;
\set spilled 'SELECT id, (SELECT max(code) FROM wide w WHERE w.id = t.id * 11) FROM sales t'
SELECT by_groups(:'spilled');
SELECT (node ->> 'Disk Usage')::int > 0 AS spilled, node -> 'Groups' AS groups
FROM analyzed_node(:'spilled', 'SaltedSubquery', 'serial, 64kB') node;

-- No error appears for a key that nobody asks about, and none is lost for a key that somebody does.
SELECT by_groups('SELECT (SELECT 100 / (count(*) - 800) FROM sales WHERE shop = s.shop AND id % 10 < 4)
                  FROM shops s WHERE shop <> 7');
SELECT by_groups('SELECT (SELECT sum(100 / (shop - 7)) FROM sales WHERE shop = s.shop) FROM shops s WHERE shop <> 7');
SELECT same_error('SELECT (SELECT 100 / (count(*) - 800) FROM sales WHERE shop = s.shop AND id % 10 < 4) FROM shops s',
                  'SaltedSubquery');

-- A pattern that ends in a backslash fails for shop 7 alone, so only one with a plain end lets groups answer.
SET regress.pattern = '7\';
SELECT DISTINCT pattern, by_groups(format('SELECT (SELECT count(*) FROM sales WHERE shop = s.shop AND shop::text || ''x'' LIKE %s)
                                           FROM shops s WHERE shop <> 7', pattern))
FROM unnest(ARRAY[$$'7\'$$, $$current_setting('regress.pattern')$$, $$ANY ('{"7\\", 1%}')$$, $$ANY (ARRAY['7\', '1%'])$$,
                  $$'1%'::varchar$$, $$current_setting('regress.pattern') || '%'$$, $$ANY ('{2%, 1%}')$$,
                  $$ANY (ARRAY['2%', '1%'])$$, $$region || '%'$$]) AS pattern
ORDER BY 2, 1;

-- Texts whose collations conflict fail only where they are not NULL, and nobody asks about that row.
CREATE TABLE labels AS
SELECT shop, CASE shop WHEN 7 THEN 'a' END COLLATE "C" AS a, CASE shop WHEN 7 THEN 'b' END COLLATE "POSIX" AS b FROM sales;
ANALYZE labels;
SELECT DISTINCT total, by_groups(format('SELECT (SELECT %s FROM labels WHERE shop = s.shop) FROM shops s WHERE shop <> 7', total))
FROM unnest(ARRAY['count(a < b)', 'count(lower(a || b))', 'count(greatest(a, b))', 'count(a = ANY (ARRAY[b]))',
                  'length(min(coalesce(a, b)))', 'count(a < b COLLATE "C")']) AS total
ORDER BY 2, 1;
SELECT by_groups('SELECT (SELECT count(*) FROM labels WHERE a = l.b) FROM labels l WHERE shop <> 7 LIMIT 9');
DROP TABLE labels;

-- Privileges and row security
CREATE ROLE regress_clerk;
GRANT SELECT ON shops TO regress_clerk;
\set total 'SELECT id, (SELECT sum(cents) FROM sales t WHERE t.shop = s.shop) FROM shops s'
SET ROLE regress_clerk;
SET skewsalt.force = on;
SELECT error_of(:'total');
RESET ALL;
RESET ROLE;
GRANT SELECT ON sales TO regress_clerk;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY cheap ON sales USING (cents < 50);
SET ROLE regress_clerk;
SELECT by_groups(:'total');
RESET ROLE;

-- A cached plan follows its view, and an UPDATE does not see its own changes.
CREATE VIEW dear AS SELECT * FROM sales WHERE cents > 90;
SET skewsalt.force = on;
SET plan_cache_mode = force_generic_plan;
PREPARE dear_sales(int) AS
SELECT sum((SELECT count(*) FROM dear d WHERE d.shop = s.shop AND d.id > $1)) FROM shops s;
EXECUTE dear_sales(0);
EXECUTE dear_sales(1000);
CREATE OR REPLACE VIEW dear AS SELECT * FROM sales WHERE cents > 98;
EXECUTE dear_sales(0);
UPDATE shops s SET shop = (SELECT count(*) FROM shops t WHERE t.shop = s.shop);
SELECT shop, count(*) FROM shops GROUP BY 1 ORDER BY 1;
RESET ALL;

-- A key may be an aggregate of the outer query.
SELECT same_rows('SELECT region, (SELECT count(*) FROM sales t WHERE t.id = max(s.id)) FROM shops s GROUP BY 1',
                 'SaltedSubquery', '^serial$');

-- A virtual generated column can fail for a key that nobody asks about.  Before 18, a view stands in.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 180000 THEN
        EXECUTE 'CREATE TABLE shares (id int, share int GENERATED ALWAYS AS (1000 / (id - 200)) VIRTUAL)';
        INSERT INTO shares SELECT generate_series(1, 200);
    ELSE
        CREATE VIEW shares AS SELECT id, 1000 / (id - 200) AS share FROM sales;
    END IF;
END $$;
SELECT same_rows('SELECT id FROM shops s WHERE -7 > (SELECT sum(share) FROM shares t WHERE t.id = s.id)',
                 'SaltedSubquery', '^serial$');
DO $$
BEGIN
    EXECUTE format('DROP %s shares', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END)
    FROM pg_class WHERE oid = 'shares'::regclass;
END $$;

-- Where there are no groups, the part that reads no outer value still runs once.
SET skewsalt.enable_aggregate = off;
SET enable_hashagg = off;
SELECT $$SELECT id, (SELECT sum(n) FROM (SELECT shop, count(*) AS n FROM sales GROUP BY shop ORDER BY 2 DESC, 1 LIMIT 9) t
                     WHERE t.shop < s.id) FROM shops s$$ AS query \gset
SELECT substring(line FROM 'loops=\d+') AS scans_of_sales FROM explained('ANALYZE', :'query') line
WHERE line ~ 'Seq Scan on sales';
SELECT same_rows(:'query', 'SaltedSubquery', '^serial$|^4 workers, 64kB');
RESET ALL;

-- An aggregate in such a part would keep its groups, but test HAVING on each of them for each call.
SELECT $$SELECT id, (SELECT sum(n) FROM (SELECT shop, count(*) AS n FROM sales GROUP BY shop HAVING count(*) > 3 OFFSET 0) t
                     WHERE t.shop < s.id) FROM shops s$$ AS query \gset
SELECT node ->> 'Actual Loops' AS readings FROM plan_nodes(:'query', 'ANALYZE') WHERE node ? 'Group Key';
SELECT same_rows(:'query', 'SaltedSubquery', '^serial$');

-- A merge join marks its place in such a part, through the test of an outer value.
CREATE INDEX sales_by_id ON sales (id);
SET skewsalt.enable_join = off;
SET enable_hashjoin = off;
SET enable_material = off;
SET enable_sort = off;
SELECT same_rows('SELECT id, (SELECT count(b.cents) FROM sales a FULL JOIN (SELECT * FROM sales WHERE s.id > 2 AND cents > 80) b
                              USING (id)) FROM shops s WHERE id < 5', 'SaltedSubquery', '^serial$');
RESET ALL;
DROP INDEX sales_by_id;

-- Unforced: a scan for each of many keys changes method, and a point query keeps core's plan.
SELECT analyzed_node('SELECT (SELECT count(*) FROM wide w WHERE w.code = t.region || t.id) FROM sales t',
                     'SaltedSubquery') ->> 'Method' AS method;
SELECT analyzed_node('WITH c AS MATERIALIZED (SELECT id, 9 / id AS x FROM sales)
                      SELECT (SELECT count(x) FROM c WHERE id IN (SELECT id FROM sales t WHERE t.shop = s.shop))
                      FROM shops s', 'SaltedSubquery') ->> 'Fallback' AS past_the_error_guard;
CREATE INDEX ON sales (shop);
SELECT node ->> 'Method' AS method, node ->> 'Keys Answered Singly' = '0' AS before_the_hot_key
FROM unnest(ARRAY['sum(cents) FROM sales WHERE shop = s.shop', 'id FROM sales WHERE shop = s.shop ORDER BY cents, id LIMIT 1']) AS subquery,
     analyzed_node(format('SELECT (SELECT %s) FROM (SELECT 7 AS shop UNION ALL SELECT id FROM wide) s', subquery), 'SaltedSubquery') node;
SELECT salted_nodes('SELECT (SELECT count(*) FROM wide v WHERE v.id = w.id) FROM wide w WHERE id = 5');
SELECT salted_nodes('SELECT /*+ NO_SKEW */ (SELECT count(*) FROM wide w WHERE w.id = t.id) FROM sales t');

DROP VIEW dear;
DROP TABLE sales, shops, wide;
DROP ROLE regress_clerk;
DROP FUNCTION by_groups, by_each, as_join;
