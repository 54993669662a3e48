-- Salted nodes over each other, over inputs that only one process can read, and over partitioned tables.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE clicks AS
SELECT id, CASE WHEN id % 10 < 6 THEN 1 WHEN id % 10 > 6 THEN id % 503 END AS person,
       CASE WHEN id % 3 > 0 THEN 5 ELSE id % 211 END AS page
FROM generate_series(1, 4000) id;
CREATE TABLE people AS SELECT id % 600 AS person, id % 17 AS city, 'name' || id AS name FROM generate_series(1, 700) id;
CREATE TABLE pages AS SELECT id AS page, id % 5 AS section FROM generate_series(1, 150) id;
ANALYZE clicks, people, pages;

CREATE VIEW stacks (query) AS VALUES
    ('SELECT c.id, name, section FROM clicks c JOIN people USING (person) JOIN pages USING (page)'),
    ('SELECT c.id, name, section FROM clicks c FULL JOIN people USING (person) FULL JOIN pages USING (page)'),
    ('SELECT c.id, name, section FROM clicks c LEFT JOIN (people JOIN pages ON city = page) USING (person)'),
    ('SELECT c.id, name FROM clicks c LEFT JOIN people p USING (person)
      WHERE NOT EXISTS (SELECT FROM pages g WHERE g.page = c.page AND g.section = p.city)'),
    ('SELECT city, count(*), count(DISTINCT page), max(name), percentile_disc(0.5) WITHIN GROUP (ORDER BY id)
      FROM clicks RIGHT JOIN people USING (person) GROUP BY city'),
    ('SELECT name, total FROM people JOIN (SELECT person, sum(id) AS total FROM clicks GROUP BY 1 HAVING count(*) > 2) t
      USING (person)'),
    ('SELECT visits, count(*) FROM (SELECT count(*) AS visits FROM clicks GROUP BY person, page) t GROUP BY 1'),
    ('SELECT max(person), sum(total) FROM (SELECT person, sum(id) AS total FROM clicks GROUP BY 1 HAVING count(*) > 2) t'),
    ('SELECT * FROM (SELECT person, count(*) FROM clicks GROUP BY 1) a
      FULL JOIN (SELECT page, sum(id) FROM clicks GROUP BY 1) b ON person = page');
SELECT same_rows(query, CASE WHEN query ~ 'JOIN' THEN 'SaltedJoin' ELSE 'SaltedAggregate' END,
                 '^serial$|workers|idle')
FROM stacks;

-- Each of them is salted throughout.
CALL use_mode('4 workers');
SELECT (SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Salted|Join|Loop|Aggregate') FROM stacks;
RESET ALL;

-- The upper node applies the lower one's HAVING to whole batches.
SELECT string_agg(name, ' < ')
FROM stacks, swap_settings('{"skewsalt.force": "on"}'), plan_nodes(query) WHERE query ~ 'max.person';

-- Under an Append, participants come to a node at different times, or never.
SELECT same_rows($$SELECT person, count(*) FROM clicks GROUP BY 1
                   UNION ALL SELECT c.id, city FROM clicks c FULL JOIN people USING (person)
                   UNION ALL SELECT page, count(DISTINCT id) FROM clicks GROUP BY 1$$, 'SaltedJoin');

-- A side with no partial plan is read by one participant, for all.
ALTER TABLE people SET (parallel_workers = 0);
SELECT type, same_rows(format('SELECT c.id, name FROM clicks c %s JOIN people USING (person)', type), 'SaltedJoin',
                       '4 workers|launched|idle')
FROM unnest('{INNER, FULL}'::text[]) type;
SELECT type, same_rows(format('SELECT /*+ SHUFFLE_HASH(c) */ c.id, name FROM clicks c %s JOIN people USING (person)', type),
                       'SaltedJoin', '4 workers|launched|idle')
FROM unnest('{INNER, FULL}'::text[]) type;
SELECT analyzed_node('SELECT /*+ SHUFFLE_HASH(c) */ * FROM clicks c JOIN people USING (person)', 'SaltedJoin', 'idle leader')
       -> 'Parallel Aware';
SELECT same_rows($$SELECT c.id, n FROM clicks c FULL JOIN generate_series(1, 300) n ON n = c.person$$, 'SaltedJoin');
ALTER TABLE people RESET (parallel_workers);

-- Partitions whose columns lie in another order than their parent's.
CREATE TABLE split_people (LIKE people) PARTITION BY HASH (person);
CREATE TABLE split_clicks (LIKE clicks) PARTITION BY HASH (person);
CREATE TABLE split_clicks_0 PARTITION OF split_clicks FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE split_clicks_1 (page int, person int, id int);
ALTER TABLE split_clicks ATTACH PARTITION split_clicks_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE split_people_0 PARTITION OF split_people FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE split_people_1 PARTITION OF split_people FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO split_clicks SELECT * FROM clicks;
INSERT INTO split_people SELECT * FROM people;
ANALYZE split_clicks, split_people;

CREATE VIEW split_queries (query) AS VALUES
    ('SELECT id, name FROM split_clicks JOIN split_people USING (person)'),
    ('SELECT c, p FROM split_clicks c FULL JOIN split_people p ON c.person = p.person AND page > city'),
    ('SELECT id, one FROM split_clicks LEFT JOIN (SELECT *, 1 AS one FROM split_people) p USING (person)'),
    ('SELECT id FROM split_clicks c WHERE NOT EXISTS (SELECT FROM split_people p WHERE p.person = c.person)'),
    ('SELECT person, count(DISTINCT page), sum(city) FROM split_clicks JOIN split_people USING (person) GROUP BY 1');
SELECT same_rows(query, 'SaltedJoin', '^serial$|^4 workers') FROM split_queries;
SET enable_partitionwise_join = on;
SET enable_partitionwise_aggregate = on;
SELECT same_rows(query, 'SaltedJoin', '^serial$|^4 workers|idle') FROM split_queries;
SELECT same_rows('SELECT person, count(DISTINCT page) FROM split_clicks GROUP BY 1', 'SaltedAggregate', 'serial|idle');

-- Partitionwise, there is a join for each pair of partitions.
CALL use_mode('serial');
SELECT salted_nodes('SELECT id, name FROM split_clicks JOIN split_people USING (person)');

DROP VIEW stacks, split_queries;
DROP TABLE clicks, people, pages, split_clicks, split_people;
