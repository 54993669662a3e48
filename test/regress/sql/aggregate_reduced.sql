-- The inputs of the joins under a grouping are reduced, and each aggregate takes a weight in place of the pairs.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE stores AS SELECT id AS store, id % 3 AS region, ('store ' || id)::name AS title FROM generate_series(0, 40) id;
ALTER TABLE stores ADD PRIMARY KEY (store);
CREATE TABLE sales AS
SELECT id, CASE WHEN id % 10 < 6 THEN 0 WHEN id % 10 > 6 THEN id % 23 END AS store, nullif(id % 4, 3) AS size,
       'kind' || id % 2 AS kind, round(1.0, id % 3) AS one, CASE id % 3 WHEN 0 THEN '-0' ELSE 0::float8 END AS zero
FROM generate_series(1, 300) id;
CREATE TABLE staff AS
SELECT id, CASE WHEN id % 3 = 0 THEN 0 WHEN id % 20 > 1 THEN id % 31 + 5 END AS store, nullif(id * 37 % 101, 7) AS pay
FROM generate_series(1, 45) id;
CREATE TABLE shifts AS SELECT id, id * id % 50 AS worker, (id % 9 / 2.0)::numeric(4, 1) AS hours FROM generate_series(1, 100) id;
ANALYZE stores, sales, staff, shifts;

-- How many reductions drop duplicates, how many keep them as followers, and how many joins keep followers apart.
CREATE FUNCTION reductions(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT YAML) ' || query INTO plan;
    RETURN format('%s %s %s', regexp_count(plan, 'Duplicates: "dropped'), regexp_count(plan, 'Duplicates: "unpaired'),
                  regexp_count(plan, 'Hash Cond: [^\n]*bool_or'));
END $$;
SET skewsalt.debug_reduce = on;

-- Each kernel, and a row that an outer join adds on either side.
SELECT type, same_rows(query, 'SaltedReduce', 'serial|4 workers')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) type,
     format($$SELECT mod(t.id, 7), count(*), count(size), count(pay), sum(size), avg(pay), sum(pay * 90000000000000000),
                     avg(pay / 8.0), sum(pay * 1e30), min(size), max(kind), sum(pay) FILTER (WHERE size = 1),
                     sum(coalesce(s.id, 5)), var_pop(s.id), stddev(pay * 90000000000000000), bool_and(size > 0)
              FROM sales s %s JOIN staff t USING (store) GROUP BY 1$$, type) query;

-- A full join keeps followers apart too.
\set full 'SELECT count(*), sum(s.id), sum(t.id) FROM sales s FULL JOIN staff t USING (store)'
SET skewsalt.force = on;
SELECT reductions(:'full');
RESET skewsalt.force;
SELECT same_rows(:'full' || ' WHERE size IS DISTINCT FROM 1', 'SaltedReduce', '^serial$');

-- A tree, with followers on both sides of its joins.
\set tree 'FROM stores o LEFT JOIN sales s USING (store) LEFT JOIN staff t USING (store) LEFT JOIN shifts h ON h.worker = t.id'
SELECT same_rows(format('SELECT o.*, count(*), count(DISTINCT s.id), count(DISTINCT h.id), sum(coalesce(s.id, 5)), sum(pay),
                                avg(hours), variance(hours), string_agg(DISTINCT kind, '','') %s GROUP BY o.store', :'tree'),
                 'SaltedReduce');
SELECT same_rows(format(query, :'tree'), 'SaltedReduce', '^serial$|^4 workers$')
FROM (VALUES
    ('SELECT size, hours, count(*), sum(pay) %s GROUP BY 1, 2 HAVING sum(s.id) > 50'),
    ('SELECT region, kind, count(DISTINCT s.id), sum(h.id) %s GROUP BY CUBE (1, 2)'),
    ('SELECT DISTINCT kind, hours %s'),
    ('SELECT region, mode() WITHIN GROUP (ORDER BY pay), percentile_cont(ARRAY[0.1, 0.5]) WITHIN GROUP (ORDER BY s.id),
             count(DISTINCT s.id), percentile_disc(0.3) WITHIN GROUP (ORDER BY h.id) %s GROUP BY 1'),
    -- An aggregate of two branches, and a condition on two.
    ('SELECT sum(size * hours), sum(pay), sum(s.id) %s'),
    ('SELECT sum(s.id), sum(h.id) %s WHERE size IS DISTINCT FROM pay %% 4'),
    -- Aggregates that have no kernel to multiply.
    ('SELECT region, bit_xor(pay), sum(s.id::float8), avg(hours * interval ''1h''), count(DISTINCT h.id) %s GROUP BY 1'),
    ('SELECT md5(array_agg(pay ORDER BY pay)::text), string_agg(DISTINCT kind, '',''), sum(h.id) %s GROUP BY ROLLUP (region)'),
    -- Values that are equal but not identical.
    ('SELECT sum(scale(one) * t.id), sum(length(zero::text) * t.id) %s'),
    -- Semi and anti joins give no weight.
    ('SELECT count(*), sum(s.id), sum(pay) %s WHERE EXISTS (SELECT FROM shifts WHERE worker = pay)'),
    ('SELECT count(*), sum(s.id), sum(pay) %s WHERE NOT EXISTS (SELECT FROM shifts WHERE worker = pay)'),
    -- A value that is not NULL before its row is padded, and an empty branch.
    ('SELECT mark, count(*), sum(pay) %s LEFT JOIN (SELECT worker, coalesce(hours, 9) AS mark FROM shifts) m
      ON m.worker = s.id GROUP BY 1'),
    ('SELECT count(*), sum(coalesce(e.id, 5)), sum(s.id) %s LEFT JOIN shifts e ON e.worker = s.id AND e.id < 0'),
    -- Only rows that join are divided by.
    ('SELECT sum(100 / (t.id - 1)), sum(s.id) %s WHERE t.store = 0')) AS queries (query);

-- A key with few values is computed before the join.  It must not fail there for a row that joins nothing.
CREATE TABLE audits AS SELECT id % 7 AS store, timestamp '2020-01-01' + id * interval '1 day' AS at FROM generate_series(1, 200) id;
ANALYZE audits;
INSERT INTO audits VALUES (99, '4714-11-24 BC'), (0, 'infinity'), (0, NULL);
\set monthly 'SELECT date_trunc(''month'', at), pay > 50, count(*), max(at) FROM audits JOIN staff USING (store) GROUP BY 1, 2'
SET skewsalt.force = on;
SELECT trim(line) FROM explained('COSTS OFF', :'monthly') line WHERE line ~ 'Reduce Key: .*(date_trunc|>)' ORDER BY 1;
RESET skewsalt.force;
SELECT same_rows(query, 'SaltedReduce', '^serial$|^4 workers$')
FROM (VALUES (:'monthly'),
             (format('SELECT coalesce(pay, 60) > 50, s.id > pay, h.id / 30, count(*), sum(h.id) %s GROUP BY ROLLUP (1, 2, 3)', :'tree'))
     ) AS queries (query);

-- A fraction that is also a key reaches the executor as a column, and its percentile still takes the weight.
SET app.fraction = 0.5;
SELECT same_rows($$SELECT p, percentile_disc(p) WITHIN GROUP (ORDER BY size), count(*)
                   FROM (SELECT current_setting('app.fraction')::float8 AS p) x, sales JOIN staff USING (store)
                   GROUP BY p$$, 'SaltedReduce', '^serial$|^idle leader$');

-- A full table is emitted.  Where it has found no duplicates most rows pass it by, until some turn up.
CREATE TABLE visits AS SELECT id, CASE WHEN id <= 40000 THEN id + 100 ELSE id % 5 END AS store FROM generate_series(1, 60000) id;
ANALYZE visits;
\set visits 'SELECT count(*), sum(v.id), sum(pay) FROM visits v LEFT JOIN staff t USING (store)'
SET work_mem = '64kB';
SELECT same_rows(:'visits', 'SaltedReduce', '^serial$');
RESET work_mem;
RESET skewsalt.debug_reduce;

-- Unforced, these 1.6 billion pairs are never made.  The last sum outgrows the fixed-point kernel.
CREATE TABLE same AS SELECT 1 AS key, id FROM generate_series(1, 40000) id;
ANALYZE same;
SET max_parallel_workers_per_gather = 0;
SELECT count(*), sum(a.key * 1.25), avg(b.key * 9223372036854775807), sum(a.key * 9999999999999999999999999999)
FROM same a JOIN same b USING (key);
\set both 'SELECT count(DISTINCT a.id), sum(b.id) FROM same a JOIN same b USING (key)'
SELECT reductions(:'both');
:both;
SELECT analyzed_node(:'both', 'SaltedReduce', 'serial') -> 'Rows Saved';

-- Aggregates with no such kernel double a row's state.  Floats round as if they had been added one by one.
SELECT var_pop(a.key * 1.25 + a.id % 2), avg(a.key * interval '1.5s'), bit_xor(b.id) FROM same a JOIN same b USING (key);
CREATE TABLE doses AS
SELECT 1 AS key, row_number() OVER () AS id, dose, dose::float4 AS rough
FROM unnest('{0.1, -0.3, 1, 1.5, 3e-30, 1.00000000000000011, 4503599627370497, 0.33333333333333337, 7e30, Infinity, NaN, -0}'::float8[]) dose;
ANALYZE doses;
\set dosed 'SELECT d.id, sum(dose), sum(rough), avg(dose), avg(rough), var_pop(dose) FROM doses d JOIN same USING (key) GROUP BY 1'
SET skewsalt.debug_reduce = on;
SELECT same_rows(:'dosed', 'SaltedReduce', '^serial$');
RESET skewsalt.debug_reduce;

-- A view or a CTE makes no difference.
CREATE VIEW pairs AS SELECT a.id AS first, b.id AS second FROM same a, same b WHERE b.key = a.key;
WITH named AS (SELECT * FROM pairs) SELECT count(DISTINCT first), sum(second) FROM named;

-- Nothing is reduced where no row multiplies, or for a cold key.
SELECT reductions('SELECT region, count(*) FROM visits JOIN stores USING (store) GROUP BY 1');
CREATE INDEX ON visits (store);
SELECT reductions('SELECT count(*) FROM visits a JOIN visits b USING (store) WHERE store = 777');

-- The few keys of one side reach the other's index through its reduction.
SELECT trim(line)
FROM explained('COSTS OFF', 'SELECT sum(a.id) FROM same a LEFT JOIN visits v ON v.store = a.key WHERE a.id <= 200') line
WHERE line ~ 'Probe Index|Reduce Key: v';

-- advise() names the join, and what keeps it from being reduced.
SELECT relations, salted, reason
FROM (VALUES (:'both'),
             ('SELECT sum(a.id * b.id) FROM same a JOIN same b USING (key)'),
             ('SELECT sum(a.id * random()) FROM same a JOIN same b USING (key)'),
             ('SELECT array_agg(a.id) FROM (SELECT * FROM same ORDER BY id) a JOIN same b USING (key)')) AS queries (query),
     skewsalt.advise(query)
WHERE operation = 'reduction';
SET skewsalt.enable_reduce = off;
SELECT reductions(:'both'), reason FROM skewsalt.advise(:'both') WHERE operation = 'reduction';
RESET skewsalt.enable_reduce;

-- These 4.9 billion pairs pass 64 bits.  An average is still true, and a sum that is a bigint is an error.
INSERT INTO same SELECT 1 FROM generate_series(1, 30000);
SELECT count(*), avg(a.key * 2000000000), avg(a.key * -2000000000), sum(a.key * 2000000000::int8),
       sum(a.key * 4000000000000.01)
FROM same a JOIN same b USING (key);
SELECT sum(a.key * 2000000000) FROM same a JOIN same b USING (key);

-- A count that overflows is an error only for an aggregate that takes it.
SET skewsalt.debug_reduce = on;
SET join_collapse_limit = 1;
\set many 'same a JOIN same b USING (key) JOIN same c USING (key) JOIN same d USING (key)'
SELECT count(DISTINCT store) FROM :many JOIN stores ON store = key;
SELECT count(*) FROM :many JOIN stores ON store = key AND region = 7;
SELECT count(*) FROM :many JOIN stores ON store = key;

DROP FUNCTION reductions;
DROP VIEW pairs;
DROP TABLE stores, sales, staff, shifts, audits, visits, same, doses;
