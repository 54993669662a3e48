-- GROUPING SETS, ROLLUP and CUBE, with every kind of aggregate.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE sales (id int PRIMARY KEY, region int, product text, buyer int, price numeric);
INSERT INTO sales
SELECT id, CASE WHEN id % 10 < 7 THEN 1 WHEN id % 10 > 7 THEN id % 23 END, 'p' || nullif(id % 7, 0), id * 31 % 997,
       id % 101 / 4.0
FROM generate_series(1, 3000) id;
CREATE TABLE regions AS SELECT i % 20 AS region, i % 3 AS zone FROM generate_series(1, 200) i;
ANALYZE sales, regions;
\set few '^serial$|idle leader, 64kB'

-- Real NULLs are not rolled-up ones, and a key that is also an argument keeps its value there.
SELECT same_rows($$SELECT region, product, grouping(region, product), grouping(product), count(*), sum(region), avg(price),
                          var_pop(buyer), max(product), count(DISTINCT buyer), count(DISTINCT region) FILTER (WHERE id > 99),
                          percentile_disc(0.5) WITHIN GROUP (ORDER BY id), mode() WITHIN GROUP (ORDER BY buyer),
                          md5(string_agg(product, '' ORDER BY id))
                   FROM sales GROUP BY CUBE (region, product)$$, 'SaltedAggregate');

SELECT same_rows(query, 'SaltedAggregate', :'few') FROM (VALUES
    -- Duplicate and empty sets, with and without rows.
    ('SELECT region, count(*), sum(price) FROM sales GROUP BY GROUPING SETS (region, (), region, ())'),
    ('SELECT region, count(*) FROM sales GROUP BY DISTINCT ROLLUP (region), ROLLUP (region)'),
    ('SELECT count(*), count(DISTINCT buyer) FROM sales GROUP BY ()'),
    ('SELECT region, grouping(region), count(*), max(product), count(DISTINCT buyer), array_agg(id),
             percentile_disc(0.5) WITHIN GROUP (ORDER BY id)
      FROM sales WHERE buyer < 0 GROUP BY GROUPING SETS (region, (), ())'),
    ('SELECT count(*) FROM sales WHERE buyer < 0 GROUP BY GROUPING SETS (region, product)'),
    ('SELECT region, product FROM sales GROUP BY ROLLUP (region, product)'),
    -- Keys that are expressions, parts of one another, in every set, or enough to show other columns.
    ('SELECT region, region + buyer % 3, (region + buyer % 3) * 2, coalesce(region, -1), sum(region + buyer % 3)
      FROM sales GROUP BY CUBE (region, region + buyer % 3)'),
    ('SELECT product, upper(product), region, count(DISTINCT upper(product)) FROM sales GROUP BY product, ROLLUP (2, 3)'),
    ('SELECT id, price, buyer, count(*), count(DISTINCT product) FROM sales GROUP BY id, ROLLUP (buyer)'),
    -- The finest set reduces nothing.
    ('SELECT region, id, sum(price), min(product) FROM sales GROUP BY ROLLUP (region, id)'),
    -- What is above the grouping sees the keys as each set has them.
    ('SELECT region, product, count(*) FROM sales GROUP BY CUBE (1, 2)
      HAVING region IS NULL AND grouping(product) = 0 OR count(*) > 2000'),
    ('SELECT region, product, sum(id) FROM sales GROUP BY CUBE (1, 2) ORDER BY 3 DESC, 1, 2 LIMIT 4'),
    ('SELECT region, sum(id) FROM sales GROUP BY ROLLUP (1) ORDER BY region DESC, 2 LIMIT 3'),
    ('SELECT region, sum(id) FROM sales GROUP BY ROLLUP (1) ORDER BY grouping(region) DESC, 2 LIMIT 3'),
    ('SELECT region, rank() OVER (PARTITION BY grouping(region) ORDER BY sum(id)) FROM sales GROUP BY ROLLUP (1)'),
    ('SELECT DISTINCT region, region + 1, grouping(region) FROM sales GROUP BY ROLLUP (region, product)'),
    ('SELECT region, grouping(region), count(*) FROM sales GROUP BY region'),
    -- Keys from the nullable side of a join, and rows that have a weight.
    ('SELECT zone, mark, count(*) FROM sales LEFT JOIN (SELECT *, coalesce(zone, 9) AS mark FROM regions) r USING (region)
      GROUP BY CUBE (1, 2)'),
    ('SELECT product, count(*), sum(zone), percentile_disc(0.3) WITHIN GROUP (ORDER BY zone)
      FROM sales JOIN regions USING (region) GROUP BY ROLLUP (1)')) AS queries (query);

SELECT same_rows($$SELECT n, ARRAY(SELECT ROW(region, (SELECT grouping(region)), count(*))::text FROM sales WHERE id < n * 9
                                   GROUP BY ROLLUP (region) ORDER BY 1) FROM generate_series(0, 2) n$$,
                 'SaltedAggregate', '^serial');

-- Coarser sets come from the finest one's states, so the input's rows are about all the work there is.
SELECT (node -> 'Busiest Rows')::int < 3100, node -> 'Grouping Sets'
FROM analyzed_node('SELECT sum(price) FROM sales GROUP BY ROLLUP (region, product)', 'SaltedAggregate', 'serial') node;

-- A total is salted, even if no statistics or sketch could tell that it is hot.
SELECT max(size::int) < 1000
FROM analyzed_node('SELECT count(DISTINCT id), percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM sales
                    GROUP BY ROLLUP (buyer)', 'SaltedAggregate', 'not adaptive') node,
     jsonb_array_elements_text(node -> 'Unit Sizes') size;

-- Distinct values are partitioned by value, so one that is in many groups has its partition split.
SET skewsalt.split_min_size = '1kB';
\set common 'SELECT id / 2, buyer % 2, count(DISTINCT region), mode() WITHIN GROUP (ORDER BY region) FROM sales GROUP BY CUBE (1, 2)'
SELECT same_rows(:'common', 'SaltedAggregate', 'serial|4 workers');
SELECT (analyzed_node(:'common', 'SaltedAggregate', 'serial') -> 'Splits')::int > 0;
RESET skewsalt.split_min_size;

-- Keys that are equal, or constant, are NULL in different rows.  Only core can tell them apart.
CALL use_mode('serial');
SELECT salted_nodes(query) FROM (VALUES
    ('SELECT DISTINCT id AS x, id AS y, region, grouping(region) FROM sales GROUP BY GROUPING SETS ((x, region), (y))'),
    ($$SELECT DISTINCT 'web'::text AS source, id FROM sales GROUP BY GROUPING SETS ((id, source), ())$$),
    ('SELECT rank(region) WITHIN GROUP (ORDER BY id) FROM sales GROUP BY ROLLUP (region)')) AS queries (query);
DROP TABLE sales, regions;
