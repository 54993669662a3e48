-- UNION, INTERSECT and EXCEPT as groupings.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE sold AS
SELECT CASE WHEN i % 2 = 0 THEN 1 WHEN i % 7 > 0 THEN i % 300 END AS item, ('shop' || i % 3)::varchar(9) AS shop,
       (i % 5)::numeric(5, 1) AS price
FROM generate_series(1, 3000) i;
CREATE TABLE returned AS
SELECT CASE WHEN i % 3 = 0 THEN 1 WHEN i % 11 > 0 THEN i % 200 * 2 END::bigint AS item,
       nullif('shop' || i % 4, 'shop3') COLLATE "C" AS shop, (i % 3)::numeric(5, 2) AS price
FROM generate_series(1, 2000) i;
ANALYZE sold, returned;
CREATE FUNCTION check_rows(query text) RETURNS SETOF text LANGUAGE sql AS
$$ SELECT same_rows(query, 'SaltedAggregate', '^serial$|^4 workers, 64kB|^idle leader$') $$;

-- Each operation, over NULLs and over columns whose types and collations differ.
SELECT operation, check_rows(format('SELECT item, shop FROM sold %s SELECT item, shop FROM returned', operation))
FROM unnest('{UNION, INTERSECT, INTERSECT ALL, EXCEPT, EXCEPT ALL}'::text[]) AS operation;
SELECT operation, check_rows(format('SELECT item FROM sold WHERE item < 0 %s SELECT item FROM returned', operation))
FROM unnest('{UNION, INTERSECT ALL, EXCEPT}'::text[]) AS operation;

-- Nested and mixed.  A chain of UNIONs is one grouping.
SELECT check_rows('(SELECT item FROM sold EXCEPT ALL SELECT item FROM returned)
                   UNION ALL (SELECT 1 UNION SELECT NULL UNION ALL SELECT item FROM sold)
                   INTERSECT ALL SELECT item + 0.0 FROM returned WHERE false');
SELECT check_rows('SELECT item FROM sold EXCEPT (SELECT item FROM returned INTERSECT SELECT item % 9 FROM sold)
                   ORDER BY 1 DESC NULLS LAST LIMIT 20 OFFSET 3');
CALL use_mode('serial');
SELECT salted_nodes('SELECT item FROM returned UNION SELECT 5::bigint UNION ALL SELECT item FROM sold UNION SELECT 7::bigint');
RESET ALL;

-- References to outer blocks and to CTEs survive the move into deeper blocks.
SELECT check_rows('WITH low AS MATERIALIZED (SELECT generate_series(1, 9) AS n)
                   SELECT n, (SELECT count(*) FROM (WITH own AS MATERIALIZED (SELECT item FROM sold WHERE item < o.n * 9)
                                                    TABLE own EXCEPT ALL (TABLE low UNION SELECT item FROM own WHERE item > o.n)) s)
                   FROM low o');
SELECT check_rows('WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 9)
                   TABLE r EXCEPT SELECT item FROM returned');

-- A condition from outside may go into the branches.
SELECT operation, check_rows(format('SELECT * FROM (SELECT item FROM sold %s SELECT item FROM returned) s WHERE item <> 9', operation))
FROM unnest('{UNION, INTERSECT ALL, EXCEPT}'::text[]) AS operation;

-- So core keeps an operation where that condition or a branch can fail, or the condition is volatile.
CREATE TABLE codes AS SELECT i % 50 AS id, coalesce(nullif(i % 50, 2)::text, 'x') AS code FROM generate_series(1, 500) i;
CREATE TABLE valid AS SELECT i AS id, i::varchar AS label FROM generate_series(3, 49) i;
CALL use_mode('serial');
SELECT salted_nodes(query), cardinality(sorted_rows(format('SELECT s::text FROM (%s) s', query)))
FROM unnest(ARRAY['SELECT * FROM (SELECT item FROM sold EXCEPT SELECT item FROM returned) s WHERE 1000 / (item - 1) > 9',
                  'SELECT * FROM (SELECT code FROM codes, valid WHERE codes.id = valid.id + 0 UNION SELECT label FROM valid) s
                   WHERE code::int > 0',
                  'SELECT * FROM (SELECT id, code::int FROM codes UNION SELECT id, 1::int8 FROM valid) s WHERE id <> 2',
                  'SELECT * FROM (SELECT id FROM codes UNION SELECT id FROM valid) s WHERE id + random() >= 0',
                  'WITH c AS (SELECT id, code::int FROM codes)
                   SELECT * FROM (TABLE c UNION SELECT id, 1::int8 FROM valid) s WHERE id <> 2',
                  'SELECT * FROM (SELECT id, code::int FROM codes UNION SELECT id, 1::int8 FROM valid) s, LATERAL (SELECT WHERE id <> 2) l',
                  'SELECT * FROM ((TABLE valid EXCEPT SELECT 9, ''9'' ORDER BY 1) INTERSECT SELECT id + 0, code FROM codes) s
                   WHERE 100 / id > 1']) AS query;
DROP TABLE codes, valid;

-- And where the condition could tell 1.0 from 1.00.
CREATE TYPE boxed AS (amount numeric);
CREATE TABLE amounts AS SELECT ROW(unnest('{1.00, 1.0}'::numeric[]))::boxed AS box;
SELECT salted_nodes('SELECT * FROM (TABLE amounts UNION TABLE amounts) s' || condition)
FROM unnest(ARRAY['', ' WHERE box *= ROW(1.0)::boxed']) AS condition;
RESET ALL;
DROP TABLE amounts;
DROP TYPE boxed;

-- EXCEPT ALL stays with core if it could show the right side's 1.00 for the left side's 1.0.
CALL use_mode('serial');
SELECT salted_nodes('SELECT price FROM sold EXCEPT ALL SELECT price FROM ' || other)
FROM unnest('{sold, returned}'::text[]) AS other;
CREATE DOMAIN padded AS bpchar;
SELECT salted_nodes($$SELECT item::text::padded FROM sold EXCEPT ALL SELECT '1  '::padded$$);
DROP DOMAIN padded;
RESET ALL;
SELECT check_rows('SELECT price + 0 FROM sold EXCEPT SELECT price FROM returned');

-- A view's privileges are still checked.
CREATE VIEW kept AS SELECT item FROM sold EXCEPT SELECT item FROM returned;
CREATE ROLE regress_set_reader;
SET ROLE regress_set_reader;
CALL use_mode('serial');
SELECT count(*) FROM kept;
RESET ROLE;
GRANT SELECT ON kept TO regress_set_reader;
SET ROLE regress_set_reader;
SELECT check_rows('TABLE kept');
RESET ROLE;
RESET ALL;

-- Unforced: a large operation is grouped and estimated near its true size, and a small one is left alone.
CREATE TABLE views AS SELECT i % 20000 AS visitor, i AS id FROM generate_series(1, 200000) i;
ANALYZE views;
SELECT operation, salted_nodes(query) <> 'none' AS grouped,
       (SELECT (node ->> 'Plan Rows')::float8 / (node ->> 'Actual Rows')::float8 BETWEEN 0.2 AND 5
        FROM plan_nodes(query, 'ANALYZE') LIMIT 1) AS well_estimated
FROM unnest('{UNION}'::text[]) AS operation,
     format('SELECT visitor FROM views %s SELECT visitor FROM views WHERE visitor < 10000', operation) AS query;
SELECT salted_nodes('SELECT item FROM sold UNION SELECT item FROM returned');

RESET ALL;

DROP VIEW kept;
DROP TABLE sold, returned, views;
DROP FUNCTION check_rows;
DROP ROLE regress_set_reader;
