-- A table of groups with one integer key changes between an array and hashing as the keys arrive.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE arrivals AS
SELECT id / 3 AS rising, -id / 2 AS falling, nullif(hashint4(id) % 10000, 7) AS filling,
       CASE WHEN id = 9000 THEN 200000 WHEN id % 50 > 0 THEN id % 20000 END AS jumping,
       CASE WHEN id > 3000 THEN id % 5 END AS null_first,
       9223372036854775807 - id % 100 AS top, CASE WHEN id = 20000 THEN 9223372036854775807 ELSE -9223372036854775808 + id % 100 END AS bottom
FROM generate_series(1, 30000) id;
ANALYZE arrivals;

SELECT key, same_rows(format('SELECT %s, count(*) FROM arrivals GROUP BY 1', key), 'SaltedAggregate', 'serial|^1 worker$')
FROM unnest('{rising, falling, filling, jumping, null_first, top, bottom}'::text[]) key;

-- Values on both sides of a list's range are not found in it.
SELECT same_rows($$SELECT filling, count(*) FROM arrivals WHERE filling = ANY (ARRAY(SELECT generate_series(-90, 90, 3))) GROUP BY 1$$,
                 'SaltedAggregate', '^serial$');
DROP TABLE arrivals;
