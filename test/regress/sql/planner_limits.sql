-- Under a LIMIT, core's plan that stops early is replaced only for a large gain.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET max_parallel_workers_per_gather = 0;
CREATE TABLE members AS SELECT i AS id FROM generate_series(1, 20000) i;
CREATE TABLE articles AS SELECT i AS id, CASE WHEN i % 20 = 0 THEN 7 ELSE i END AS member FROM generate_series(1, 20000) i;
CREATE TABLE replies AS SELECT i AS id, CASE WHEN i % 20 = 0 THEN 7 ELSE i END AS member FROM generate_series(1, 20000) i;
ALTER TABLE members ADD PRIMARY KEY (id);
CREATE INDEX ON articles (member);
CREATE INDEX ON replies (member);
ANALYZE members, articles, replies;

-- Member 7 has a million joined rows.  Only a page that comes near it is worth reading everything for.
SELECT label, coalesce(analyzed_node(query, 'SaltedEarlyStop') ->> 'Second Way Won' = '1', salted_nodes(query) ~ 'SaltedAggregate')
FROM (VALUES ('first page', '', 'LIMIT 20'),
             ('offset past it', '', 'LIMIT 3 OFFSET 20'),
             ('filtered past it', 'WHERE m.id > 20', 'LIMIT 20'),
             ('last page', '', 'DESC LIMIT 20')) AS cases (label, filter, page),
     format('SELECT m.id, count(DISTINCT a.id), count(DISTINCT r.id) FROM members m
             LEFT JOIN articles a ON a.member = m.id LEFT JOIN replies r ON r.member = m.id
             %s GROUP BY m.id ORDER BY m.id %s', filter, page) query;

-- As the LIMIT grows, core's plan is kept although ours is cheaper, until ours costs half as much.
CREATE FUNCTION top_cost(query text, setting text, value text) RETURNS numeric LANGUAGE sql AS $$
    SELECT set_config(setting, value, true);
    SELECT (node -> 'Total Cost')::numeric FROM plan_nodes(query, 'COSTS') LIMIT 1;
$$ SET skewsalt.enabled = on SET skewsalt.force = off;
CREATE TABLE scattered AS SELECT i * 7919 % 20011 AS id, i % 100 AS kind, repeat('x', 50) FROM generate_series(1, 20000) i;
CREATE INDEX ON scattered (id);
ANALYZE scattered;
SET enable_hashagg = off;
SET enable_sort = off;
SET random_page_cost = 10;
SELECT DISTINCT CASE WHEN core < ours THEN 'core is cheaper' WHEN core < 2 * ours THEN 'ours is cheaper'
                     ELSE 'ours is far cheaper' END, salted_nodes(query)
FROM generate_series(500, 9500, 1000) n, format('SELECT id, sum(kind) FROM scattered GROUP BY id LIMIT %s', n) query,
     top_cost(query, 'skewsalt.enabled', 'off') core, top_cost(query, 'skewsalt.force', 'on') ours
ORDER BY 1;

-- Beside a hot key, the number of groups is in doubt, so core's plan is kept for longer.
INSERT INTO scattered SELECT 30000, 0 FROM generate_series(1, 5000);
ANALYZE scattered;
SELECT DISTINCT salted_nodes(query)
FROM generate_series(500, 9500, 1000) n, format('SELECT id, sum(kind) FROM scattered GROUP BY id LIMIT %s', n) query,
     top_cost(query, 'skewsalt.enabled', 'off') core, top_cost(query, 'skewsalt.force', 'on') ours
WHERE core BETWEEN 2 * ours AND 7 * ours;

DROP FUNCTION top_cost;
DROP TABLE members, articles, replies, scattered;
