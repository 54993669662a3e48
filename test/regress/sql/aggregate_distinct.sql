-- DISTINCT aggregates and SELECT DISTINCT.  The hot group's values recur all over the table, so counts cannot be added.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE visits AS
SELECT id, site, CASE WHEN id % 53 > 0 AND site IS DISTINCT FROM 5 THEN id * 31 % 1201 END AS visitor,
       'page' || id % 97 AS page
FROM generate_series(1, 5000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 7 THEN 0 WHEN id % 10 > 7 THEN id % 101 END) key (site);
ANALYZE visits;

SELECT same_rows('SELECT site, count(DISTINCT visitor) FROM visits GROUP BY site', 'SaltedAggregate');
SELECT same_rows($$SELECT site, count(DISTINCT visitor), sum(DISTINCT visitor), avg(DISTINCT visitor),
                          count(DISTINCT page), max(DISTINCT page), avg(DISTINCT visitor / 8.0),
                          var_pop(DISTINCT visitor), bit_xor(DISTINCT visitor), count(*), sum(visitor)
                   FROM visits GROUP BY site$$, 'SaltedAggregate');
SELECT same_rows($$SELECT site % 3, left(page, 5), count(DISTINCT visitor % 100) FROM visits
                   GROUP BY 1, 2 HAVING sum(DISTINCT visitor) > 30000$$, 'SaltedAggregate');

-- A group stays when every FILTER rejects its rows.
SELECT same_rows($$SELECT site, count(DISTINCT visitor) FILTER (WHERE site < 20),
                          count(DISTINCT visitor) FILTER (WHERE id < 500),
                          sum(DISTINCT 100 / (id % 4)) FILTER (WHERE id % 4 > 0 AND site < 50)
                   FROM visits GROUP BY site$$, 'SaltedAggregate');

-- With no GROUP BY the table is one hot group.
SELECT same_rows('SELECT count(DISTINCT visitor), count(DISTINCT site), count(DISTINCT page), count(*) FROM visits',
                 'SaltedAggregate');
SELECT same_rows('SELECT count(DISTINCT visitor), sum(DISTINCT visitor) FROM visits WHERE id < 0', 'SaltedAggregate');

-- The key itself, a constant, a row and an array.
SELECT same_rows($$SELECT site, count(DISTINCT site), count(DISTINCT 1), count(DISTINCT (visitor, id % 2)),
                          count(DISTINCT ARRAY[visitor % 9, NULL])
                   FROM visits GROUP BY site$$, 'SaltedAggregate', '^serial$|idle');

-- Arguments that sort but do not hash, and aggregates that show the order in which core sorts them.
SELECT same_rows($$SELECT site, count(DISTINCT visitor::money), count(DISTINCT visitor::bit(12)),
                          count(DISTINCT page::tsvector), count(DISTINCT (visitor::money, 1)), count(DISTINCT visitor)
                   FROM visits GROUP BY site$$, 'SaltedAggregate', '^serial$|idle');
SELECT same_rows($$SELECT site, array_agg(DISTINCT visitor % 20), string_agg(DISTINCT page, ','),
                          sum(DISTINCT 1 / (visitor + 0.5::float8)), regr_sxx(DISTINCT visitor, id % 3)
                   FROM visits GROUP BY site$$, 'SaltedAggregate', '^serial$|idle');

-- Equality is the type's own.
SELECT same_rows($$SELECT site, count(DISTINCT round(id % 5, id % 3)),
                          count(DISTINCT (ARRAY[0, '-0', 'NaN', -'NaN'::float8, 1])[1 + id / 10 % 5]),
                          count(DISTINCT (ARRAY[0, '-0', 'NaN', -'NaN'::float4, 1])[1 + id / 10 % 5]),
                          count(DISTINCT rpad('x', 1 + id % 3)::bpchar),
                          count(DISTINCT (ARRAY['1 day', '24h', '1h']::interval[])[1 + id % 3])
                   FROM visits GROUP BY site$$, 'SaltedAggregate');

-- Any number of salts, more than there are partitions too.
SET skewsalt.salt_buckets = 3;
SELECT same_rows('SELECT site, count(DISTINCT visitor) FROM visits GROUP BY site',
                 'SaltedAggregate', 'serial|4 workers');
SET skewsalt.salt_buckets = 1000;
SELECT same_rows('SELECT site, count(DISTINCT visitor) FROM visits GROUP BY site',
                 'SaltedAggregate', 'serial|4 workers');
RESET skewsalt.salt_buckets;

SELECT same_rows('SELECT DISTINCT site FROM visits', 'SaltedAggregate');
SELECT same_rows('SELECT DISTINCT site, visitor % 50, upper(page) FROM visits', 'SaltedAggregate');
SELECT same_rows('SELECT DISTINCT site, 1 FROM visits ORDER BY site DESC LIMIT 5', 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT DISTINCT count(*) FROM visits GROUP BY visitor', 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT DISTINCT generate_series(1, site % 4) FROM visits', 'SaltedAggregate', 'serial|idle');
DROP TABLE visits;
