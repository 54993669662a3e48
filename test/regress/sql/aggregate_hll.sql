-- Another extension's aggregates, with an internal state and its own combine and serial functions.
LOAD 'skewsalt';
CREATE EXTENSION hll;
CREATE TABLE visits AS
SELECT CASE WHEN i % 2 = 0 THEN 0 ELSE i % 60 END AS site, nullif(i % 1500, 7) AS visitor
FROM generate_series(1, 6000) i;
ANALYZE visits;

-- A sketch does not depend on the order of its rows, so even its bytes are core's.
SELECT same_rows('SELECT site, md5(hll_add_agg(hll_hash_integer(visitor))::text), count(DISTINCT visitor)
                  FROM visits GROUP BY site', 'SaltedAggregate');
SELECT same_rows('SELECT hll_cardinality(hll_add_agg(hll_hash_integer(visitor), 12) FILTER (WHERE site < 9))
                  FROM visits', 'SaltedAggregate');
SELECT same_rows('SELECT site % 3, hll_cardinality(hll_union_agg(sketch))
                  FROM (SELECT site, hll_add_agg(hll_hash_integer(visitor)) AS sketch FROM visits GROUP BY site) s
                  GROUP BY 1', 'SaltedAggregate');
SELECT same_error('SELECT site, hll_add_agg(hll_hash_integer(visitor), 99) FROM visits GROUP BY site',
                  'SaltedAggregate');

DROP TABLE visits;
DROP EXTENSION hll;
