-- Batches are cut when their values are large, and retried when what is computed from them is.
LOAD 'skewsalt';

CREATE TABLE sudden AS
SELECT i, i % 7 AS k, CASE WHEN i BETWEEN 2000 AND 2060 THEN 20000 ELSE 1 END AS n FROM generate_series(1, 3000) i;
ALTER TABLE sudden ADD body text;
UPDATE sudden SET body = repeat(i::text, n) WHERE i % 11 > 0;
ANALYZE sudden;

-- Toasted values, from the heap and from slots.
SELECT same_rows('SELECT k, count(*), md5(max(body)) FROM sudden GROUP BY k', 'SaltedAggregate', 'serial$|1 worker');
SELECT same_rows('SELECT k, count(*), md5(max(body)) FROM (SELECT * FROM sudden ORDER BY i) s GROUP BY k',
                 'SaltedAggregate', 'serial$');

-- Large results of small arguments: in a scan's output, an aggregate's argument, a join's key and a condition.
SELECT same_rows('SELECT md5(repeat(i::text, n)), count(*) FROM sudden GROUP BY repeat(i::text, n)',
                 'SaltedAggregate', 'serial$|1 worker');
SELECT same_rows($$SELECT k, count(repeat(i::text, n)), md5(min(repeat(i::text, n)) FILTER (WHERE n > 1)) FROM sudden GROUP BY k$$,
                 'SaltedAggregate', 'serial$|1 worker');
SELECT same_rows('SELECT a.i, b.i FROM sudden a FULL JOIN sudden b ON repeat(a.i::text, a.n) = b.body',
                 'SaltedJoin', 'serial$|1 worker');
SELECT same_rows('SELECT k, count(*) FROM sudden WHERE repeat(i::text, n) = body GROUP BY k',
                 'SaltedAggregate', 'serial$|1 worker');

-- A join that has rejected many pairs does not then compute a full batch of large values.
SELECT (node ->> 'Peak Memory Usage')::int < 16384 AS bounded, node -> 'Actual Loops' AS loops
FROM analyzed_node($$SELECT max(length(large)) FROM (VALUES (1), (2)) v (n) LEFT JOIN
                     (SELECT coalesce(repeat('x', 100000 + a.k + b.k), '') AS large
                      FROM sudden a JOIN sudden b ON a.i = b.i AND a.i + b.i BETWEEN 3000 AND 5000) j ON n > 0$$,
                   'SaltedJoin', 'serial') node;

-- Partitions share their expressions only if their columns lie alike.
CREATE TABLE parted (k int, a int, b int) PARTITION BY LIST (k);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE parted_1 (b int, a int, k int);
CREATE TABLE parted_2 (gone text, k int, a int, b int);
CREATE TABLE parted_3 PARTITION OF parted FOR VALUES IN (3);
ALTER TABLE parted_2 DROP gone;
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES IN (1);
ALTER TABLE parted ATTACH PARTITION parted_2 FOR VALUES IN (2);
INSERT INTO parted SELECT i % 4, i % 5, i FROM generate_series(1, 4000) i;
ANALYZE parted;
SELECT same_rows('SELECT a, sum(b), sum(k) FROM parted WHERE b > 10 * a GROUP BY a', 'SaltedAggregate');

DROP TABLE sudden, parted;
