-- Other forms of a statement: how they are chosen, and what they must leave as it is.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE tasks AS SELECT i AS id, i % 50 AS team, CASE WHEN i % 50 = 0 THEN 'n/a' ELSE i::text END AS size
FROM generate_series(1, 500) i;
CREATE TABLE closed AS SELECT i * 50 AS id, i % 50 AS team, md5(i::text) AS note FROM generate_series(1, 40000) i;
ANALYZE tasks, closed;
CREATE FUNCTION count_nodes(query text, node_name text) RETURNS bigint LANGUAGE sql
    RETURN (SELECT count(*) FROM plan_nodes(query) WHERE name = node_name);
CREATE FUNCTION added_joins(query text) RETURNS bigint LANGUAGE sql
    RETURN (SELECT count(*) FROM plan_nodes(query) WHERE node ->> 'Join Type' ~ 'Anti|Left|Right');

-- A rewrite that loses is dropped although another one wins.
SET max_parallel_workers_per_gather = 0;
SELECT count_nodes(query, 'CTE Scan') AS stored_reads, count_nodes(query, 'SaltedSubquery') AS subqueries
FROM format($$WITH c AS (SELECT id FROM closed WHERE team = 1 AND note > 'a')
              SELECT (SELECT min(id) FROM c), (SELECT max(id) FROM c), (SELECT sum(id) FROM c), (SELECT count(*) FROM c),
                     (SELECT count(*) FROM closed t WHERE id > (SELECT avg(id) FROM closed WHERE team = t.team))$$) AS query;
RESET ALL;

-- A join is not added where an expression that can fail, or is volatile, would meet the rows that it removes.
CREATE VIEW open_tasks AS SELECT * FROM tasks WHERE id NOT IN (SELECT id FROM closed);
CREATE VIEW low_tasks AS SELECT * FROM tasks t WHERE 0 < (SELECT count(*) FROM closed WHERE team = t.team AND team > 0);
CREATE VIEW typed_tasks AS SELECT id, size::int FROM tasks;
CALL use_mode('serial');
SELECT label, added_joins(query), sorted_rows(format('SELECT count(*)::text FROM (%s) s', query))
FROM (VALUES ('safe', 'SELECT size::int FROM open_tasks WHERE team > 5'),
             ('above', 'SELECT FROM open_tasks WHERE size::int > 5'),
             ('fenced', 'SELECT FROM (TABLE open_tasks OFFSET 0) s WHERE size::int > 5'),
             ('stored', 'WITH c AS MATERIALIZED (TABLE open_tasks) SELECT FROM c WHERE size::int > 5'),
             ('safe CTE', 'WITH c AS (TABLE open_tasks) SELECT FROM c WHERE team > 5'),
             ('volatile', 'SELECT FROM open_tasks WHERE random() < id'),
             ('function', 'SELECT FROM open_tasks, generate_series(size::int, 3)'),
             ('join', 'SELECT FROM open_tasks o JOIN tasks t ON t.id = o.size::int'),
             ('below', 'SELECT * FROM (TABLE typed_tasks UNION ALL TABLE typed_tasks) s WHERE id NOT IN (SELECT id FROM closed)'))
     AS cases (label, query);
SELECT label, added_joins(query)
FROM (VALUES ('CTE', 'WITH c AS (TABLE open_tasks) SELECT FROM c WHERE size::int > 5'),
             ('output', 'SELECT FROM (SELECT size::int FROM open_tasks) s WHERE size > 5'),
             ('HAVING', 'SELECT FROM open_tasks GROUP BY size HAVING size::int > 5'),
             ('semijoin', 'SELECT FROM closed WHERE id IN (SELECT size::int FROM open_tasks)'),
             ('safe semijoin', 'SELECT FROM closed WHERE id IN (SELECT team FROM open_tasks)'),
             ('view below', 'SELECT FROM typed_tasks WHERE id NOT IN (SELECT id FROM closed) AND size > 5'),
             ('safe aggregate', 'SELECT FROM low_tasks WHERE id > 5'),
             ('aggregate', 'SELECT FROM low_tasks WHERE size::int > 5')) AS cases (label, query);

-- A grouping does not read a side that core may skip, or test a whole row that only one side has.
SELECT count_nodes(query, 'SaltedAggregate')
FROM unnest(ARRAY['SELECT id FROM tasks WHERE id < 0 EXCEPT SELECT size::int FROM tasks',
                  'SELECT size::int FROM tasks INTERSECT SELECT id FROM tasks WHERE id < 0',
                  'SELECT FROM (SELECT team FROM tasks WHERE id < 0 INTERSECT SELECT team FROM tasks) s WHERE 100 / team > 3',
                  'WITH c AS MATERIALIZED (TABLE typed_tasks) SELECT id FROM tasks WHERE id < 0 EXCEPT SELECT size FROM c']) AS query;
SELECT count(*) FROM (SELECT team FROM tasks INTERSECT SELECT id FROM tasks) s WHERE 100 / (to_jsonb(s) ->> 'team')::int > 0;

-- A function's row locks keep the statement as it is, also once core has inlined the function.
CREATE FUNCTION locked_tasks() RETURNS SETOF tasks LANGUAGE sql STABLE AS 'SELECT * FROM tasks FOR UPDATE';
SELECT count_nodes(query, 'LockRows'), count_nodes(query, 'SaltedJoin'), added_joins(query)
FROM unnest(ARRAY['SELECT FROM locked_tasks() JOIN open_tasks USING (id)']) AS query;

-- Readers that could show the order of a CTE's rows share one copy of them.
SELECT reader, count_nodes(format('WITH c AS (TABLE tasks) SELECT %1$s, %1$s', reader), 'CTE Scan')
FROM unnest(ARRAY['(SELECT sum(id) FROM c)', '(SELECT id FROM c LIMIT 1)', '(SELECT array_agg(id) FROM c)', 'ARRAY(SELECT id FROM c)',
                  '(SELECT sum(id::float8) FROM c)', '(SELECT max(id) FROM (SELECT DISTINCT ON (team) id FROM c) s)',
                  '(SELECT max(id) FROM (SELECT id, row_number() OVER () AS n FROM c) s WHERE n = 1)']) AS reader;

-- Each form asks for the same privileges, and a prepared statement notices when one is lost.
CREATE ROLE regress_form_reader;
GRANT SELECT ON tasks, closed TO regress_form_reader;
SET ROLE regress_form_reader;
PREPARE unread AS WITH c AS (TABLE closed) SELECT count(*) FROM (SELECT id, (SELECT count(*) FROM c), (SELECT max(id) FROM c) FROM tasks) s;
EXECUTE unread;
RESET ROLE;
REVOKE SELECT ON closed FROM regress_form_reader;
SET ROLE regress_form_reader;
EXECUTE unread;
SELECT count(*) FROM tasks WHERE false AND id NOT IN (SELECT id FROM closed);
RESET ROLE;

-- A cursor can change its row, and go back, wherever it could with core's plan.
SET work_mem = '64kB';
SELECT count_nodes('DECLARE c CURSOR FOR TABLE open_tasks', 'SaltedMembership');
BEGIN;
DECLARE unjoined CURSOR FOR SELECT id FROM open_tasks;
DECLARE averaged CURSOR FOR SELECT id FROM low_tasks;
MOVE 3 unjoined;
MOVE 3 averaged;
FETCH PRIOR unjoined;
FETCH PRIOR averaged;
UPDATE tasks SET size = 'changed' WHERE CURRENT OF unjoined RETURNING id;
FETCH averaged;
DELETE FROM tasks WHERE CURRENT OF averaged RETURNING id;
ROLLBACK;
RESET work_mem;
\set sorted 'SELECT team, count(*) FROM tasks GROUP BY team ORDER BY 2, 1'
SELECT salted_nodes('DECLARE c CURSOR FOR ' || :'sorted');
BEGIN;
DECLARE sorted CURSOR FOR :sorted;
MOVE 3 sorted;
FETCH PRIOR sorted;
ROLLBACK;

-- A plan grows in step with its statement.
SELECT n, count_nodes('SELECT id FROM tasks' || repeat(' WHERE id NOT IN (SELECT id FROM tasks', n) || repeat(')', n), 'Seq Scan') AS nested,
       added_joins('SELECT FROM tasks WHERE true' || repeat(' AND id NOT IN (SELECT id FROM closed)', n)) AS flat,
       count_nodes('SELECT id FROM tasks' || repeat(' UNION SELECT id FROM tasks', n), 'SaltedAggregate') AS unions,
       count_nodes('SELECT id FROM tasks' || repeat(' EXCEPT SELECT id FROM tasks', n), 'SaltedAggregate') AS excepts,
       count_nodes('SELECT id FROM tasks' || repeat(' INTERSECT SELECT id FROM tasks', n), 'SaltedAggregate') AS intersects
FROM unnest('{2, 8, 32}'::int[]) AS n;
RESET ALL;

-- Chains that become one grouping, and those that must not.
SELECT bool_and(verdict ~ 'agrees on [1-9]'), count(*)
FROM unnest('{UNION, UNION ALL, EXCEPT, EXCEPT ALL, INTERSECT ALL}'::text[]) AS inside,
     unnest('{UNION, EXCEPT, EXCEPT ALL, INTERSECT, INTERSECT ALL}'::text[]) AS outside,
     unnest(ARRAY['(SELECT team FROM tasks %s SELECT id / 3 FROM tasks WHERE id < 90) %s SELECT id / 2 FROM tasks WHERE id BETWEEN 30 AND 70',
                  'SELECT id / 4 FROM tasks %2$s (SELECT team FROM tasks %1$s SELECT id / 3 FROM tasks WHERE id < 90)']) AS chain,
     same_rows(format(chain, inside, outside), 'SaltedAggregate', '^serial$') AS verdict;

DROP FUNCTION count_nodes, added_joins, locked_tasks;
DROP VIEW open_tasks, low_tasks, typed_tasks;
DROP TABLE tasks, closed;
DROP ROLE regress_form_reader;
