-- An expression that can fail sees no row that core's joins would have kept from it.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET max_parallel_workers_per_gather = 0;
SET default_statistics_target = 200;

-- Only the first three attributes are numbers, and the first is hot.
CREATE TABLE attributes AS
SELECT i AS id, CASE WHEN i <= 3 THEN 'number' ELSE 'text' END AS kind, 'a' || i AS name FROM generate_series(1, 300) i;
ALTER TABLE attributes ADD PRIMARY KEY (id);
CREATE TABLE facts AS
SELECT i AS id, attribute, CASE WHEN attribute <= 3 THEN (i % 97)::text ELSE 'word' END AS value, (attribute <= 3)::int AS divisor
FROM generate_series(1, 60000) i, LATERAL (SELECT CASE WHEN i % 2 = 0 THEN 1 ELSE 1 + i / 2 % 300 END AS attribute) a;
CREATE INDEX ON facts (attribute);
CREATE TABLE labels AS SELECT i % 300 AS attribute, i % 7 AS weight, 'word' AS value FROM generate_series(1, 600) i;
ANALYZE attributes, facts, labels;

-- Runs a query unforced, and names its joins.
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text[] := sorted_rows(format('SELECT ROW(q.*)::text FROM (%s) q', query));
BEGIN
    PERFORM swap_settings(old);
    RETURN format('%s by %s',
        CASE WHEN sorted_rows(format('SELECT ROW(q.*)::text FROM (%s) q', query)) = expected THEN 'agrees' ELSE 'differs' END,
        (SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Join|Loop'));
END $$;

-- Core's index loop shields a condition, a key, and a view's output.  The first query shows what we would do otherwise.
CREATE VIEW numbers AS
SELECT f.value::int AS n FROM attributes a JOIN facts f ON f.attribute = a.id WHERE a.kind = 'number';
SELECT outcome('SELECT count(*) FROM attributes a JOIN facts f ON f.attribute = a.id WHERE a.kind = ''number'' AND ' || condition)
FROM unnest(ARRAY['f.value > ''5''', 'f.value::int > 5', 'f.id / f.divisor > 5', 'f.value::int = a.id']) condition;
SELECT outcome('SELECT count(*) FROM numbers WHERE n > 5');
SELECT outcome($$SELECT count(n) FROM attributes a LEFT JOIN (SELECT attribute, coalesce(value::int, 0) AS n FROM facts) f
                 ON f.attribute = a.id WHERE a.kind = 'number'$$);

SELECT reason FROM skewsalt.advise('SELECT count(*) FROM numbers WHERE n > 5') WHERE reason = 'may fail';

-- Core's hash join reads little or nothing of one side if the other is empty.
SELECT outcome($$SELECT count(*) FROM facts f JOIN labels l USING (attribute) WHERE f.value LIKE '%o%' AND f.value < 'a' COLLATE "C"
                 AND f.value || '' IS NOT NULL AND l.value::int > 0$$);

-- A hash join may fetch one outer row before it finds the other side empty.  Our grouping would read all for that one.
SET skewsalt.enable_join = off;
SET enable_hashagg = off;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT outcome($$SELECT count(*) FROM (SELECT DISTINCT attribute, id / divisor FROM facts) f
                 JOIN (SELECT attribute FROM facts WHERE md5(value) = '' OFFSET 0) none USING (attribute)$$);
RESET skewsalt.enable_join;
RESET enable_hashagg;
RESET enable_mergejoin;
RESET enable_nestloop;

-- A side that has all of a table's rows is not empty if another side has some of them.
SELECT outcome($$SELECT count(*) FROM (SELECT DISTINCT id, attribute + 1 FROM facts) every
                 JOIN (SELECT id, min(attribute) + 1 FROM facts WHERE divisor = 0 GROUP BY id) few USING (id)$$);

-- Nor does a hash join read on if the other side's keys are all NULL, as they are here.
CREATE TABLE orders AS SELECT CASE WHEN i % 20 >= 10 THEN i END AS coupon, i % 20 AS region FROM generate_series(1, 150000) i;
CREATE TABLE coupons AS
SELECT CASE WHEN i % 3 > 0 THEN 1 ELSE i END AS code, (i <> 19000)::int AS divisor FROM generate_series(1, 20000) i;
CREATE STATISTICS computed_coupons ON (coupon | 0) FROM orders;
ANALYZE orders, coupons;
SELECT outcome(format('SELECT count(*) FROM coupons JOIN orders ON code = %s WHERE 100 / divisor <> 3 AND region < 10', key))
FROM unnest(ARRAY['coupon', 'coupon | 0']) key;
DROP TABLE orders, coupons;

-- Core's merge join stops before the rows that fail.
SET enable_nestloop = off;
SET enable_hashjoin = off;
SET enable_sort = off;
SELECT outcome($$SELECT count(*) FROM attributes a JOIN facts f ON f.attribute = a.id WHERE a.id <= 2 AND f.id / f.divisor > 5$$);
RESET enable_nestloop;
RESET enable_hashjoin;
RESET enable_sort;

-- Where core shows an expression every row, or every pair, so may we.
SELECT outcome('SELECT count(*) FROM facts f JOIN labels l USING (attribute) WHERE ' || condition)
FROM unnest(ARRAY['100 / f.id < 5', 'f.id / (l.weight + 1) > 5']) condition;

-- Without a join, core's index may apply a dear condition first.  A parallel scan would apply it last.
CREATE TABLE readings AS SELECT i AS id, i % 40 AS kind, i % 1000 AS lot, (i % 40 < 12)::int AS divisor FROM generate_series(1, 100000) i;
CREATE INDEX ON readings (kind);
VACUUM ANALYZE readings;
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SET cpu_index_tuple_cost = 0.025;
SELECT split_part(outcome(query), ' ', 1), EXISTS (SELECT FROM plan_nodes(query) WHERE name ~ 'Seq Scan')
FROM unnest(ARRAY['id <> divisor', 'id / divisor <> 3']) condition,
     format('SELECT lot, count(DISTINCT id) FROM readings WHERE %s AND kind IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) GROUP BY 1',
            condition) query;

-- So may the indexes of an OR, for its arms' later parts.
SELECT split_part(outcome(query), ' ', 1), EXISTS (SELECT FROM plan_nodes(query) WHERE name ~ 'Seq Scan')
FROM unnest(ARRAY['&', '/']) operator,
     format('SELECT lot, count(DISTINCT id) FROM readings WHERE id %1$s divisor <> 3 AND kind < 11 OR id %1$s divisor <> 4 AND kind = 11
             GROUP BY 1', operator) query;

-- A Gather runs the init plans below it, whether or not a row needs them.  One that names a unique key cannot fail.
SELECT split_part(outcome(query), ' ', 1), (SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Gather|Aggregate')
FROM unnest(ARRAY['(SELECT id FROM attributes)', '(SELECT id FROM attributes WHERE id = 1)']) subquery,
     unnest(ARRAY['SELECT lot, count(DISTINCT CASE WHEN id < 0 THEN %s ELSE id END) FROM readings GROUP BY 1',
                  'SELECT lot, count(DISTINCT id) FROM readings GROUP BY 1 HAVING count(*) > 0 OR lot = %s']) outline,
     format(outline, subquery) query
ORDER BY subquery COLLATE "C", outline COLLATE "C";

-- Every row would need this one, but there are none left.
DELETE FROM readings;
SELECT split_part(outcome(query), ' ', 1), (SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Gather|Aggregate')
FROM format('SELECT lot, count(DISTINCT id) FROM readings WHERE id <> (SELECT id FROM attributes) GROUP BY 1') query;

DROP FUNCTION outcome;
DROP VIEW numbers;
DROP TABLE attributes, facts, labels, readings;
