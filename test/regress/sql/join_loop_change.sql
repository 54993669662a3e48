-- AdaptiveJoin gives core's rows wherever it changes from the loop to the hash join.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE visits AS
SELECT id, CASE WHEN id % 3 = 0 THEN 1 WHEN id % 7 > 0 THEN id % 90 END AS page, 'visit ' || id % 11 AS note
FROM generate_series(1, 600) id;
CREATE TABLE links (id int, page bigint, note text) PARTITION BY RANGE (id);
CREATE TABLE links_low PARTITION OF links FOR VALUES FROM (1) TO (100);
CREATE TABLE links_high PARTITION OF links DEFAULT;
INSERT INTO links
SELECT id, CASE WHEN id % 40 = 0 THEN 1 WHEN id % 9 > 0 THEN id % 1000 * 2 END, 'visit ' || id % 5
FROM generate_series(1, 3000) id;
CREATE TABLE pages AS SELECT id, repeat('page', id % 4) AS title FROM generate_series(1, 60) id;
CREATE INDEX ON links (page);
CREATE INDEX ON pages (id);
CREATE INDEX ON visits (id);
VACUUM ANALYZE visits, links, pages;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

CREATE FUNCTION changing_at(loop_rows int, query text, modes text DEFAULT '^serial$|^4 workers, 64kB|^idle leader$')
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('skewsalt.debug_loop_rows', loop_rows::text, true);
    RETURN QUERY SELECT same_rows(query, 'AdaptiveJoin', modes);
END $$;

-- Each join type, changing at the start, within a batch, between two, at the last row and never.
SELECT name, array_agg(DISTINCT result)
FROM (VALUES ('inner', 'SELECT v.id, l.id, l.note FROM visits v JOIN links l ON l.page = v.page AND l.note <> v.note'),
             ('left', 'SELECT v.*, l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.id > v.id
                       WHERE coalesce(l.id, 0) % 3 = 0'),
             ('semi', 'SELECT * FROM visits v WHERE EXISTS (SELECT FROM links l WHERE l.page = v.page AND l.note <> v.note)'),
             ('anti', 'SELECT * FROM visits v WHERE NOT EXISTS (SELECT FROM links l WHERE l.page = v.page)'))
     AS joins (name, query),
     unnest('{0, 1, 5, 100, 599, 600}'::int[]) AS loop_rows, changing_at(loop_rows, query) AS result
GROUP BY 1 ORDER BY 1;

-- Workers that are missing, or that start after the others have finished hashing.
SELECT changing_at(3, 'SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page', '');
CREATE FUNCTION slow(id int) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 AS $$
BEGIN
    PERFORM pg_sleep(0.2) WHERE id = 2;
    RETURN true;
END $$;
SELECT changing_at(3, 'SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND slow(v.id + l.id * 0)
                       WHERE v.page <> 1', '^4 workers$');

-- Stacked joins, a placeholder, no columns, and an inner side that is empty.
SELECT changing_at(7, 'SELECT v.id, l.id, p.title, p.one FROM visits v LEFT JOIN links l ON l.page = v.page
                       LEFT JOIN (SELECT *, 1 AS one FROM pages) p ON p.id = l.page');
SELECT changing_at(7, 'SELECT count(*) FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note > v.note');
SELECT changing_at(7, $$SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note = 'none'$$);

-- Rescans, with parameters on either side and with none, and scans that stop early.
SELECT changing_at(4, 'SELECT p.id, (SELECT sum(l.id) FROM visits v LEFT JOIN links l ON l.page = v.page WHERE v.id < p.id)
                       FROM pages p', '^serial');
SELECT changing_at(4, 'SELECT p.id, (SELECT sum(l.id) FROM visits v LEFT JOIN links l ON l.page = v.page AND l.id > p.id * 9)
                       FROM pages p WHERE id < 9', '^serial');
SET enable_material = off;
SELECT changing_at(4, 'SELECT p.id, count(s.id) FROM pages p
                       LEFT JOIN (SELECT l.id FROM visits v LEFT JOIN links l ON l.page = v.page AND l.note = v.note OFFSET 0) s
                              ON s.id < p.id * 50
                       WHERE p.id < 4 GROUP BY 1');
RESET enable_material;
SELECT changing_at(2, 'SELECT count(*) FROM (SELECT l.id FROM visits v LEFT JOIN links l ON l.page = v.page LIMIT 200) s');

-- EXPLAIN tells the method, and the row at which it changed.
SET skewsalt.debug_loop_rows = 10;
SET max_parallel_workers_per_gather = 0;
SELECT node ->> 'Method', node ->> 'Changes of Method', node ->> 'Outer Rows Before Change'
FROM unnest('{10, 11}'::int[]) AS outer_rows,
     analyzed_node('SELECT l.id FROM visits v LEFT JOIN links l ON l.page = v.page WHERE v.id <= ' || outer_rows,
                   'AdaptiveJoin') AS node;

-- Under a LIMIT, no outer row is read before it is needed.
SET enable_indexscan = off;
SELECT (node ->> 'Actual Rows')::numeric::int
FROM plan_nodes('SELECT p.title FROM visits v LEFT JOIN pages p ON p.id = v.page LIMIT 3', 'ANALYZE')
WHERE node ->> 'Relation Name' = 'visits' OR node ->> 'Custom Plan Provider' = 'AdaptiveJoin';
RESET enable_indexscan;

-- Where core makes a semi join's inner side distinct, no duplicates come back with the hash join.
CREATE TABLE tags AS SELECT id % 5 AS page, id % 3 AS visit FROM generate_series(1, 900) id;
ANALYZE tags;
SET skewsalt.debug_loop_rows = 1;
SELECT same_rows('SELECT v.id FROM visits v, pages p
                  WHERE v.id * 0 = 0 AND v.page * 0 = 0 AND p.id + 0 = 2 AND (v.page, p.id) IN (SELECT page, visit FROM tags)',
                 'Nested Loop', '^serial$');
DROP TABLE tags;

-- A loop stays whole if its order is needed, its rows may be rechecked, or its inner side is volatile.
CREATE FUNCTION is_adaptive(query text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM plan_nodes(query) WHERE name = 'AdaptiveJoin');
SET enable_sort = off;
SELECT is_adaptive('SELECT v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page' || ending), ending
FROM (VALUES (''), (' ORDER BY v.id'), (' FOR UPDATE OF v'), (' AND random() < 2')) AS endings (ending);
SELECT is_adaptive('SELECT /*+ NO_SKEW */ v.id, l.id FROM visits v LEFT JOIN links l ON l.page = v.page');

-- A hashed subplan that changes between runs cannot serve two joins.
SELECT is_adaptive(format('SELECT (SELECT count(l.id) FROM visits v LEFT JOIN links l ON l.page = v.page AND %s)
                           FROM generate_series(1, 3) n', condition))
FROM unnest(ARRAY['l.id > n', 'l.id NOT IN (SELECT generate_series(1, n))']) AS condition;

DROP TABLE visits, links, pages;
DROP FUNCTION changing_at, slow, is_adaptive;
