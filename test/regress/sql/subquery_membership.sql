-- IN, NOT IN and <> ALL over a subquery that core does not hash.
LOAD 'skewsalt';
CREATE TABLE visits AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 0 ELSE i END AS who, nullif(i % 7, 3) AS day FROM generate_series(1, 9000) i;
CREATE TABLE people (id int8, day int) PARTITION BY LIST (day);
CREATE TABLE people_1 PARTITION OF people FOR VALUES IN (1, 2);
CREATE TABLE people_2 PARTITION OF people DEFAULT;
INSERT INTO people SELECT nullif(i, 20), nullif(i % 7, 5) FROM generate_series(0, 40) i;
ANALYZE visits, people;
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
CREATE FUNCTION tested(test text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT same_rows(format('SELECT id, %s FROM people', test), 'SaltedMembership', '^serial$|^idle leader$')
$$;

-- Core keeps a column that it evaluates only after a match, and a volatile filter that it runs for each row.
CALL use_mode('serial');
SELECT salted_nodes(query), sorted_rows(query)
FROM unnest(ARRAY['SELECT count(*)::text FROM people WHERE (id + 9000, 1 / id) <> ALL (SELECT who, id FROM visits)',
                  'SELECT count(DISTINCT id * 0 <> ALL (SELECT n FROM generate_series(0, 9) n WHERE random() < 0.5))::text
                   FROM people']) AS query;

-- A NOT IN that guards another condition does not become a join.
SELECT sorted_rows('SELECT count(*)::text FROM people WHERE id NOT IN (SELECT 0) AND (100 / id)::text::int > 0');
RESET ALL;
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;

-- True, false and NULL, for a NULL on either side and for an empty subquery
SELECT tested('id NOT IN (SELECT who FROM visits)');
SELECT tested('id NOT IN (SELECT nullif(who, 8001) FROM visits)');
SELECT tested('id IN (SELECT nullif(who, 0) FROM visits)');
SELECT tested('id <> ALL (SELECT who FROM visits WHERE id < 30)');
SELECT tested('id <> ALL (SELECT who FROM visits WHERE id % 2 > 1)');
SELECT tested('1 / (id - id) <> ALL (SELECT who FROM visits WHERE id % 2 > 1)');
SELECT tested('id::text || 1 NOT IN (SELECT who::text FROM visits)');
SELECT tested('id * 1.0 NOT IN (SELECT who FROM visits)');

-- With several columns, a NULL matters only if the others are equal.
SELECT tested('(id, day) NOT IN (SELECT who, day FROM visits)');
SELECT tested('(id, day) <> ALL (SELECT nullif(who, 8), day FROM visits WHERE who > 0 AND day > 1)');

-- Under OR, and with a parameter of a query further out
SELECT same_rows('SELECT id FROM people WHERE day = 1 OR id IN (SELECT who FROM visits)', 'SaltedMembership',
                 '^serial$|^idle leader$');
SELECT same_rows('SELECT n, ARRAY(SELECT id FROM people WHERE day = 0 OR id <> ALL (SELECT who FROM visits WHERE id < n)
                                  ORDER BY 1)
                  FROM (VALUES (30), (0), (9), (9000)) v (n)', 'SaltedMembership', '^serial$');

-- As a condition of WHERE, NOT IN becomes an anti join.
CREATE FUNCTION filtered(condition text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT same_rows('SELECT id FROM people WHERE ' || condition, 'SaltedJoin', '^serial$|^idle leader$')
$$;
SELECT filtered('id NOT IN (SELECT who FROM visits)');
SELECT filtered('id NOT IN (SELECT nullif(who, 8001) FROM visits)');
SELECT filtered('id <> ALL (SELECT who FROM visits WHERE id % 2 > 1)');
SELECT filtered('id NOT IN (SELECT who FROM visits) AND day <> ALL (SELECT count(*) FROM visits WHERE id < 9 GROUP BY who)');
SELECT node ->> 'Join Type' ~ 'Anti' AS is_anti
FROM plan_nodes('SELECT FROM people WHERE id NOT IN (SELECT who FROM visits)') WHERE node ? 'Join Type' LIMIT 1;

-- A CTE that can fail is not read for an anti join that has no outer rows.
SET skewsalt.force = on;
WITH parts AS (SELECT 10 / (id - 150) + id AS part FROM visits)
SELECT count(*) FROM people WHERE id % 2 > 1 AND id NOT IN (SELECT part FROM parts);
SELECT count(*) AS joins
FROM plan_nodes('WITH parts AS (SELECT 10 / id AS part FROM visits)
                 SELECT FROM people WHERE id NOT IN (SELECT part FROM parts)') WHERE node ? 'Join Type';
RESET skewsalt.force;

-- Unforced, the subquery is soon read no more, and what exceeds memory goes to disk.
SELECT (node ->> 'Scans')::int < 5 AS few_scans, (node ->> 'Disk Usage')::int > 0 AS spilled
FROM analyzed_node('SELECT id NOT IN (SELECT who FROM visits) FROM people', 'SaltedMembership') node;
SELECT salted_nodes('SELECT id NOT IN (SELECT who FROM visits WHERE id < 9) FROM people');
SELECT salted_nodes('SELECT (id * random())::int NOT IN (SELECT who FROM visits) FROM people');

DROP TABLE visits, people;
DROP FUNCTION tested, filtered;
