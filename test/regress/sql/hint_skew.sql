-- SKEW declares hot keys that the statistics do not show, and NO_SKEW keeps salted nodes out.
LOAD 'skewsalt';
CREATE SCHEMA hint_skew;
SET search_path = hint_skew, public;

CREATE DOMAIN label AS text NOT NULL CHECK (VALUE <> 'never');
CREATE TABLE orders AS
SELECT i AS id, nullif(i % 1000, 0) AS "custId", ('r' || i % 500)::label AS region,
       date '2024-01-01' + i % 400 AS day
FROM generate_series(1, 2000) i;
CREATE TABLE customers AS SELECT i AS "custId", 'name ' || i AS name FROM generate_series(1, 1000) i;
CREATE TABLE regions AS SELECT DISTINCT region FROM orders;
CREATE INDEX ON orders (id);
CREATE UNIQUE INDEX ON customers ("custId");
CREATE VIEW recent AS SELECT * FROM orders WHERE id > 100;
ANALYZE orders, customers, regions;

CREATE FUNCTION hot_keys_of(query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(regexp_replace(trim(line), ', \d+ salts?', '', 'g'), '; ')
    FROM run_query('EXPLAIN (COSTS OFF) ' || query) AS line WHERE line ~ 'Hot'
$$;

\set join 'SELECT /*+ %s */ id, name FROM orders o JOIN customers c USING ("custId")'
\set grouping 'SELECT /*+ %s */ count(*) FROM orders o GROUP BY %s'

-- The tables are small and their keys are even, so only a hint brings the nodes in.
SELECT salted_nodes(format(:'join', 'COALESCE(9)')), salted_nodes(format(:'grouping', 'COALESCE(9)', 'region'));
SELECT hint, salted_nodes(format(:'join', hint)), hot_keys_of(format(:'join', hint))
FROM unnest(ARRAY['SKEW(o)', 'SKEW(c)', 'SKEW(o, "custId")', 'SKEW(orders, custid, (4242, 7))', 'SKEW(c, custid, -1)',
                  $$SKEW('orders')$$, $$SKEW('orders', 'custId')$$, $$SKEW('o', 'CUSTID', (4242, '7'))$$,
                  'SKEW(o, custid, 1) SKEW(o, custid, 2)', 'SKEW(o, custid, 1) SHUFFLE_HASH(c)',
                  'SKEW(o, custid, 1) BROADCAST(o)', 'SKEW(o, custid, 1) SKEW(c, custid, 2)']) AS hint;
SELECT hint, salted_nodes(format(:'grouping', hint, keys)), hot_keys_of(format(:'grouping', hint, keys))
FROM (VALUES ('SKEW(o)', 'region'),
             ('SKEW(o, custid, (4242, NULL))', '"custId"'),
             ($$SKEW(o, region, ('r1', 'it''s', 'never'))$$, 'region'),
             ($$SKEW('o', ('custId', 'region'), ((1, 'r1'), (2, 'r2')))$$, '"custId", region'),
             ($$SKEW('o', ('custId', 'region'), (1, 'r1'))$$, 'region, "custId"')) AS v (hint, keys);

-- SKEW outranks costs, for the joins and groupings on its column and for no others.
SELECT salted_nodes(format(query, '')) AS without,
       salted_nodes(format(query, '/*+ SKEW(o, custid) */')) AS hinted, query
FROM unnest(ARRAY[
    'SELECT %s * FROM orders o JOIN customers USING ("custId") WHERE id = 1',
    'SELECT %s * FROM orders o JOIN regions USING (region) JOIN customers USING ("custId")',
    'SELECT %s * FROM orders o FULL JOIN customers USING ("custId")',
    'SELECT %s * FROM orders o WHERE "custId" IN (SELECT id FROM orders WHERE id < 3)',
    'SELECT %s * FROM orders o WHERE NOT EXISTS (SELECT FROM customers c WHERE c."custId" = o."custId")',
    'SELECT %s count(*) FROM orders o JOIN customers USING ("custId") GROUP BY name',
    'SELECT %s count(*) FROM orders o JOIN regions USING (region) GROUP BY "custId"',
    'SELECT %s count(*) FROM orders o JOIN customers USING ("custId") GROUP BY "custId"',
    'SELECT %s DISTINCT "custId" FROM orders o WHERE id < 3',
    'SELECT %s DISTINCT count(*) FROM orders o GROUP BY "custId"']) AS query;

-- A partitioned table's hint holds for its partitions.
CREATE TABLE parts (k int) PARTITION BY HASH (k);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT id FROM orders;
ANALYZE parts;
SET enable_partitionwise_join = on;
SELECT DISTINCT name FROM plan_nodes('SELECT /*+ SKEW(p, k, 7) */ * FROM parts p JOIN parts q USING (k)')
WHERE name ~ 'Join|Loop';
RESET enable_partitionwise_join;

-- On a view, and from inside a subquery that is merged into its parent
SELECT hot_keys_of('SELECT /*+ SKEW(recent, custid, 7) */ * FROM recent JOIN customers USING ("custId")');
SELECT hot_keys_of('SELECT count(*) FROM (SELECT /*+ SKEW(orders, custid, 7) */ * FROM orders) s GROUP BY "custId"');

-- Under a grouping that could count the join's duplicates first
CREATE TABLE visits AS SELECT i % 10 AS "custId", i % 2 AS kind FROM generate_series(1, 30000) i;
ANALYZE visits;
SELECT total, hot_keys_of(format('SELECT /*+ SKEW(v, custid, 77) */ name, %s
                                  FROM visits v JOIN customers USING ("custId") GROUP BY name', total))
              ~ '77 \(declared' AS shown
FROM unnest('{count(*), sum(kind)}'::text[]) AS total;

-- The rows are the same, whether the values are there or not.
SELECT same_rows(format(:'join', 'SKEW(o, custid, (4242, 7, 7, -1, NULL))'), 'SaltedJoin');
SELECT same_rows(format(:'join', 'SKEW(c, custid, (4242, 7))'), 'SaltedJoin');
SELECT same_rows(format(:'grouping', $$SKEW(o, day, ('2024-02-29', '1999-01-01'))$$, 'day'), 'SaltedAggregate');
SELECT same_rows(format(:'grouping', format('SKEW(o, id, (%s))', string_agg(i::text, ',')), 'id'), 'SaltedAggregate')
FROM generate_series(1, 256) i;

-- A salted node may decline the key, and an expression is not its column.
CREATE AGGREGATE unsafe_sum(int) (sfunc = int4pl, stype = int);
SELECT salted_nodes('SELECT /*+ SKEW(o) */ ' || query), count(*)
FROM unnest(ARRAY[
    '* FROM orders o JOIN customers USING ("custId") FOR UPDATE',
    '* FROM orders o JOIN customers USING ("custId") WHERE now() IS NOT NULL',
    '* FROM orders o, LATERAL generate_series(1, o.id) i WHERE i = o.id',
    '* FROM orders o JOIN (SELECT id, ROW(id, day) r FROM orders OFFSET 0) s USING (id)',
    'sum(random()) FROM orders o GROUP BY id',
    '1 FROM orders o GROUP BY id, id::bit(8)',
    '1 FROM orders o GROUP BY ROLLUP (id, 1)',
    'DISTINCT ON (id) id, random() FROM orders o ORDER BY 1, 2',
    'unsafe_sum(id) FROM orders o GROUP BY day',
    'percentile_disc((SELECT o.id / 1e4)) WITHIN GROUP (ORDER BY day) FROM orders o GROUP BY id',
    'DISTINCT id + 1 FROM orders o']) AS query
GROUP BY 1;

-- NO_SKEW outranks skewsalt.force, in its own block alone.
SET skewsalt.force = on;
SELECT salted_nodes(format(query, '')) AS without, salted_nodes(format(query, '/*+ NO_SKEW */')) AS hinted, query
FROM unnest(ARRAY[
    'SELECT %s name, count(*) FROM orders JOIN customers USING ("custId") GROUP BY name',
    'SELECT %s DISTINCT region FROM orders',
    'SELECT name, count(*) FROM (SELECT %s * FROM orders JOIN customers USING ("custId")) s GROUP BY name',
    'SELECT %s * FROM (SELECT "custId", count(*) FROM orders GROUP BY 1) s JOIN customers USING ("custId")',
    'SELECT * FROM customers c WHERE NOT EXISTS (SELECT %s FROM orders o WHERE o.id = c."custId")']) AS query;
RESET skewsalt.force;
SELECT same_rows(format(:'grouping', 'NO_SKEW', 'region'), 'Aggregate');
SELECT same_rows(format(:'join', 'NO_SKEW'), 'Hash Join');

SET client_min_messages = warning;
DROP SCHEMA hint_skew CASCADE;
