-- A grouping over a join counts one side's duplicate rows first, and takes the count as each joined row's weight.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE sales AS
SELECT id, CASE WHEN id % 10 < 6 THEN 0 WHEN id % 10 > 6 THEN id % 23 END AS store, nullif(id % 4, 3) AS size,
       'kind' || id % 2 AS kind, round(1.0, id % 3) AS one, CASE id % 3 WHEN 0 THEN '-0' ELSE 0::float8 END AS zero
FROM generate_series(1, 2000) id;
CREATE TABLE staff AS
SELECT id, CASE WHEN id % 3 = 0 THEN 0 WHEN id % 20 > 1 THEN id % 31 + 5 END AS store, nullif(id * 37 % 101, 7) AS pay
FROM generate_series(1, 120) id;
ANALYZE sales, staff;

CREATE FUNCTION row_weight(query text) RETURNS text LANGUAGE sql
    RETURN CASE WHEN analyzed_node(query, 'SaltedAggregate', 'serial') ? 'Row Weight' THEN 'weighted' ELSE 'plain' END;

-- Each kernel, and a row that an outer join adds on either side.
SELECT type, row_weight(query), same_rows(query, 'SaltedAggregate')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) type,
     format($$SELECT mod(t.id, 7), count(*), count(size), count(pay), sum(size), avg(pay), sum(pay * 90000000000000000),
                     avg(pay / 8.0), sum(pay * 1e30), min(size), max(kind), sum(pay) FILTER (WHERE size = 1)
              FROM sales s %s JOIN staff t USING (store) GROUP BY 1$$, type) query;

SELECT row_weight(query), same_rows(query, 'SaltedAggregate', 'serial|4 workers')
FROM (VALUES
    ('SELECT count(*) FROM sales JOIN staff USING (store)'),
    ('SELECT store, kind, count(*) FROM sales FULL JOIN staff USING (store) GROUP BY 1, 2 HAVING count(*) > 50'),
    ('SELECT t.id, count(*) FROM sales s JOIN staff t ON s.store = t.store AND size < pay % 4 GROUP BY 1
      ORDER BY 2 DESC, 1 LIMIT 9'),
    ('SELECT count(*), sum(t.id) FROM sales s FULL JOIN staff t USING (store) WHERE size IS DISTINCT FROM pay'),
    ('SELECT size, count(DISTINCT pay), sum(DISTINCT pay), mode() WITHIN GROUP (ORDER BY pay + store),
             percentile_cont(ARRAY[0.1, 0.5, 0.99]) WITHIN GROUP (ORDER BY pay * store)
      FROM sales LEFT JOIN staff USING (store) GROUP BY 1'),
    ('SELECT mark, count(*), sum(pay) FROM staff LEFT JOIN (SELECT store, coalesce(size, 9) AS mark FROM sales) s
      USING (store) GROUP BY 1'),
    ('SELECT DISTINCT kind, pay FROM sales JOIN staff USING (store)')) AS queries (query);

-- No weight where an aggregate must see every row, where equal rows differ, or where a row matches only once.
SELECT row_weight(query), same_rows(query, 'SaltedAggregate', '^serial$|^idle leader$')
FROM (VALUES
    ('SELECT count(*), bit_xor(pay), var_pop(pay) FROM sales JOIN staff USING (store)'),
    ('SELECT cardinality(array_agg(pay)) FROM sales JOIN staff USING (store)'),
    ('SELECT sum(scale(one) * t.id) FROM sales JOIN staff t USING (store)'),
    ('SELECT sum(length(zero::text) * t.id) FROM sales JOIN staff t USING (store)'),
    ('SELECT count(*) FROM staff t WHERE NOT EXISTS (SELECT FROM sales s WHERE s.store = t.store)')) AS queries (query);

-- A fraction that is also a key reaches the executor as a column, and its percentile still takes the weight.
SET app.fraction = 0.5;
SELECT row_weight(query), same_rows(query, 'SaltedAggregate', '^serial$|^idle leader$')
FROM (VALUES ($$SELECT p, percentile_disc(p) WITHIN GROUP (ORDER BY size), count(*)
                FROM (SELECT current_setting('app.fraction')::float8 AS p) x, sales JOIN staff USING (store)
                GROUP BY p$$)) AS queries (query);

-- The 1.6 billion pairs here are never made.  The last sum outgrows the fixed-point kernel.
CREATE TABLE same AS SELECT 1 AS key FROM generate_series(1, 40000);
ANALYZE same;
CALL use_mode('serial');
SELECT count(*), sum(a.key * 1.25), avg(b.key * 9223372036854775807), sum(a.key * 9999999999999999999999999999)
FROM same a JOIN same b USING (key);

-- These 4.9 billion pairs pass 64 bits.  An average is still true, and a sum that is a bigint is an error.
INSERT INTO same SELECT 1 FROM generate_series(1, 30000);
SELECT count(*), avg(a.key * 2000000000), avg(a.key * -2000000000), sum(a.key * 2000000000::int8),
       sum(a.key * 4000000000000.01)
FROM same a JOIN same b USING (key);
SELECT sum(a.key * 2000000000) FROM same a JOIN same b USING (key);

DROP FUNCTION row_weight;
DROP TABLE sales, staff, same;
