-- What the planner picks by cost, and the settings that steer it.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE clicks WITH (autovacuum_enabled = off) AS
SELECT id, CASE WHEN id % 10 < 6 THEN 0 ELSE id END AS person, id % 1000 AS page FROM generate_series(1, 30000) id;
CREATE TABLE people AS SELECT id AS person, id % 7 AS city FROM generate_series(0, 19999) id;
CREATE TABLE cities AS SELECT id AS city, id % 2 AS country FROM generate_series(0, 6) id;
CREATE INDEX ON clicks (id);
CREATE INDEX ON clicks (person);
ALTER TABLE people ADD PRIMARY KEY (person);
ANALYZE clicks, people, cities;

CREATE VIEW queries (label, query) AS VALUES
    ('hot group', 'SELECT person, count(*), avg(page) FROM clicks GROUP BY person'),
    ('hot distinct', 'SELECT person, count(DISTINCT page) FROM clicks GROUP BY person'),
    ('hot percentile', 'SELECT page / 900, percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM clicks GROUP BY 1'),
    ('hot join', 'SELECT id, city FROM clicks JOIN people USING (person)'),
    ('small grouping', 'SELECT country, count(DISTINCT city) FROM cities GROUP BY country'),
    ('small join', 'SELECT * FROM cities a JOIN cities b USING (country)'),
    ('selective grouping', 'SELECT person, count(*) FROM clicks WHERE id < 100 GROUP BY person'),
    ('selective join', 'SELECT * FROM clicks JOIN people USING (person) WHERE id = 17'),
    ('first joined rows', 'SELECT * FROM clicks JOIN people USING (person) ORDER BY id LIMIT 3'),
    ('first groups', 'SELECT id, count(*) FROM clicks GROUP BY id ORDER BY id LIMIT 3'),
    ('extreme by index', 'SELECT max(id) FROM clicks'),
    ('correlated', 'SELECT (SELECT count(DISTINCT page) FROM clicks WHERE page <> city) FROM cities');

-- Where no node is chosen, the plan is exactly core's.
CREATE FUNCTION plan_text(query text, enabled bool) RETURNS text LANGUAGE sql AS $$
    SELECT set_config('skewsalt.enabled', enabled::text, true);
    SELECT node::text FROM plan_nodes(query, 'COSTS') LIMIT 1;
$$ SET skewsalt.enabled = on;
SELECT label, salted_nodes(query), plan_text(query, true) = plan_text(query, false) AS as_core FROM queries;

-- skewsalt.force overrides cost and size, and skewsalt.enabled overrides that.
RESET ALL;
SET skewsalt.force = on;
SELECT label, salted_nodes(query) FROM queries WHERE label ~ 'small|selective|first|correlated';
SET skewsalt.enabled = off;
SELECT DISTINCT salted_nodes(query) FROM queries;
RESET ALL;

-- A large build side whose statistics are far out of date gets the plan with bounded memory.
CREATE TABLE grown (person int, n int) WITH (autovacuum_enabled = off);
INSERT INTO grown SELECT id, id FROM generate_series(1, 9040) id;
ANALYZE grown;
INSERT INTO grown SELECT 0, id FROM generate_series(1, 120000) id;
SELECT salted_nodes('SELECT * FROM grown a JOIN grown b USING (person)');

-- Each of these paths would lose on cost, and is kept by one rule.  The last is vetoed.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
SET work_mem = '64kB';
SET client_min_messages = debug1;
SELECT salted_nodes('SELECT * FROM grown a JOIN grown b USING (person)');
SELECT salted_nodes('SELECT * FROM clicks a WHERE id < 400 AND EXISTS (SELECT FROM clicks b WHERE b.person = a.person AND b.page > a.id)');
RESET work_mem;
SELECT salted_nodes('SELECT count(*) FROM clicks JOIN people USING (person) WHERE id + city = 7');
SELECT salted_nodes('SELECT ARRAY(SELECT rank() OVER (PARTITION BY person ORDER BY page) FROM clicks WHERE id < city) FROM cities') ~ 'SaltedWindow';
RESET ALL;
\set VERBOSITY default

-- A preference changes no cost.  The control is the same table, once it no longer looks stale.
CREATE VIEW self_join_costs AS
SELECT enabled, plan_text('SELECT * FROM grown a JOIN grown b USING (person)', enabled)::jsonb -> 'Total Cost' AS cost
FROM unnest('{f, t}'::bool[]) enabled;
CREATE TABLE stale_costs AS TABLE self_join_costs;
UPDATE pg_class SET relpages = 16 * relpages, reltuples = 16 * reltuples WHERE oid = 'grown'::regclass;
SELECT enabled, sign(stale.cost::numeric - fresh.cost::numeric)
FROM stale_costs stale JOIN self_join_costs fresh USING (enabled) ORDER BY 1;

-- A node costs at least as much as each input, whose scans show what batches save.
SET skewsalt.force = on;
SET skewsalt.debug_reduce = on;
SELECT name, bool_and((node -> 'Total Cost') >= (input -> 'Total Cost'))
FROM (SELECT query FROM queries WHERE label ~ 'hot'
      UNION ALL VALUES ('SELECT count(*) FROM clicks'),
                       ('SELECT count(*) FROM (SELECT id FROM clicks UNION ALL SELECT person FROM people) u'),
                       ('SELECT count(*) FROM clicks JOIN people USING (person) JOIN cities USING (city)'),
                       ('SELECT DISTINCT ON (page) page, id FROM clicks ORDER BY page, id')) q,
     plan_nodes(query, 'COSTS'), jsonb_array_elements(node -> 'Plans') input
WHERE name ~ 'Salted|Append' GROUP BY name ORDER BY name;
RESET skewsalt.force;
RESET skewsalt.debug_reduce;

-- Each setting has its range.
SET skewsalt.hot_threshold = 0;
SET skewsalt.salt_buckets = -1;
SET skewsalt.split_factor = 0.5;
SET skewsalt.split_min_size = 'many';
SET skewsalt.salt = 1;

DROP VIEW queries, self_join_costs;
DROP FUNCTION plan_text;
DROP TABLE clicks, people, cities, grown, stale_costs;

-- A short chain of lookups is no reason to leave a join alone if core may not loop.
CREATE TABLE chain_heads AS SELECT i AS id FROM generate_series(1, 100) i;
CREATE TABLE chain_links AS SELECT i AS id, i % 20000 AS head FROM generate_series(1, 100000) i;
CREATE INDEX ON chain_links (head);
ANALYZE chain_heads, chain_links;
SET enable_nestloop = off;
SET enable_mergejoin = off;
\set query 'SELECT l.id FROM chain_heads h JOIN chain_links l ON l.head = h.id WHERE h.id % 100 = 7'
SELECT name FROM plan_nodes(:'query') WHERE name ~ 'Join|Loop';
SELECT same_rows(:'query', 'SaltedJoin', '^serial');
RESET enable_nestloop;
RESET enable_mergejoin;
DROP TABLE chain_heads, chain_links;
