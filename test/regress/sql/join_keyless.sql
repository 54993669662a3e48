-- SaltedJoin runs joins that have no plain equality.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Some edges have the same node at both ends, some have NULLs, and node 7 is hot.
CREATE TABLE nodes AS
SELECT id, nullif(id % 250, 3)::int8 AS node, id % 3 AS kind,
       nullif((ARRAY['t', 'T', 'é', 't_', 't\%', ''])[1 + id % 6] || id % 40, 't0') AS tag
FROM generate_series(1, 300) id;
CREATE TABLE edges AS
SELECT id, nullif(id % 400, 5) AS source, CASE WHEN id % 4 = 0 THEN 7 WHEN id % 9 > 0 THEN id * 3 % 400 END AS target,
       id % 3 AS kind, nullif(format('<t%s><é%s><t%%%s>', id % 90, id % 70, id % 11), '<t1><é1><t%1>') AS tags
FROM generate_series(1, 700) id;
ANALYZE nodes, edges;

CREATE FUNCTION keyless(type text, condition text) RETURNS text LANGUAGE sql
    RETURN format(CASE WHEN type LIKE '%EXISTS' THEN 'SELECT e.id FROM edges e WHERE %s (SELECT FROM nodes n WHERE %s)'
                  ELSE 'SELECT count(*), sum(e.id), sum(n.id), sum(e.id * n.id) FROM edges e %s JOIN nodes n ON %s' END,
                  type, condition);
CREATE FUNCTION search_of(query text) RETURNS text LANGUAGE sql
    RETURN (SELECT concat_ws(' ', (SELECT key FROM jsonb_object_keys(node) key WHERE key IN ('Search Cond', 'Range Cond')),
                             node ->> 'Hash Cond')
            FROM analyzed_node(query, 'SaltedJoin', 'serial') node);

-- Each way to find pairs, with each join type.
SELECT type, condition, search_of(query), same_rows(query, 'SaltedJoin', '^serial$|^4 workers, 64kB')
FROM unnest('{INNER, LEFT, RIGHT, EXISTS, NOT EXISTS}'::text[]) type,
     unnest(ARRAY['n.node IN (e.source, e.target)', 'n.node BETWEEN e.source - 1 AND e.source',
                  'e.tags LIKE ''%<'' || n.tag || ''>%''', 'n.id % 100 + e.id = 300']) condition,
     keyless(type, condition) query
ORDER BY 1, 2;
SELECT same_rows(keyless('LEFT', 'n.node IN (e.source, e.target)'), 'SaltedJoin');
SELECT search_of(query), same_rows(query, 'SaltedJoin', '^serial|^4 workers$')
FROM keyless('FULL', 'n.kind = e.kind AND n.node IN (e.source, e.target)') query;

-- Only a condition that needs every arm's equality, or the whole of a text, is searched by.
SELECT condition, search_of(query), same_rows(query, 'SaltedJoin', '^serial$')
FROM unnest(ARRAY['(n.node = e.source AND n.kind = e.kind) OR (n.id = e.target AND n.kind < e.kind) OR n.tag = left(e.tags, 2)',
                  'n.node = e.source OR (n.node IS NULL AND e.source IS NULL)',
                  'n.node::numeric = e.source::numeric OR n.node::float4 = e.target::float8',
                  'e.tags ILIKE ''%'' || n.tag || ''>%''', 'e.tags NOT LIKE ''%'' || n.tag || ''%''',
                  'n.tag LIKE left(e.tags, 0) || ''_1%''',
                  'position(n.tag IN e.tags) > 0', 'strpos(e.tags, n.tag) = 2', 'strpos(e.tags, n.tag) = 0',
                  'strpos(e.tags, left(n.tag, 0)) <> 0', 'strpos(e.tags, n.tag) >= 0',
                  'CASE e.kind WHEN n.kind THEN n.id < 5 END']) condition,
     keyless('LEFT', condition) query;

-- The inputs compute what reads one side alone, and a padded row does not get its value from there.
CALL use_mode('serial');
EXPLAIN (COSTS OFF, VERBOSE) SELECT e.id FROM edges e LEFT JOIN nodes n ON e.tags ILIKE '%' || n.tag || '%';
RESET ALL;
SELECT same_rows($$SELECT e.id, coalesce(n.tag, 'none') FROM edges e LEFT JOIN nodes n ON strpos(e.tags, coalesce(n.tag, 'none')) > 6$$,
                 'SaltedJoin', '^serial$');
SELECT same_rows($$SELECT count(*), sum(e.id), sum(m.id) FROM nodes n LEFT JOIN (SELECT id, 1 AS one, tag FROM nodes) m ON m.id = n.node
                   JOIN edges e ON e.source = coalesce(m.one, 9) OR e.tags = m.tag || n.tag$$, 'SaltedJoin', '^serial$|^4 workers$');

-- They compute nothing for all rows that a key or an earlier condition may leave to a few.
CALL use_mode('serial');
EXPLAIN (COSTS OFF, VERBOSE) SELECT e.id FROM edges e LEFT JOIN nodes n ON e.id = n.id AND e.tags ILIKE n.tag;
EXPLAIN (COSTS OFF, VERBOSE) SELECT e.id FROM edges e LEFT JOIN nodes n ON e.id BETWEEN n.id AND n.node AND md5(e.tags) <> n.tag;
EXPLAIN (COSTS OFF, VERBOSE) SELECT e.id FROM edges e LEFT JOIN nodes n ON e.id > n.id OR md5(e.tags) = n.tag;
RESET ALL;

-- What can fail is left until the earlier conditions have passed.
SELECT same_rows(keyless('INNER', 'n.kind > e.kind AND (e.source = 100 / n.kind OR e.target = 100 / n.kind)'),
                 'SaltedJoin', '^serial$');

-- So is the equality of texts whose collations conflict, which cannot be hashed.
CREATE TABLE labels AS SELECT id, id::text COLLATE "C" AS c, id::text COLLATE "POSIX" AS posix FROM nodes;
SELECT same_rows('SELECT count(*) FROM labels a LEFT JOIN labels b ON a.id < b.id AND a.id > b.id AND (a.c = b.posix OR a.id = b.id)',
                 'SaltedJoin', '^serial$');

-- A long text is known by its length in an OR, and has no fingerprint for a search.
CREATE TABLE essays AS
SELECT id, repeat('word ', CASE id % 3 WHEN 0 THEN 1 WHEN 1 THEN 100 ELSE 2000 END) || id % 14 AS body FROM generate_series(1, 60) id;
SELECT same_rows('SELECT a.id, b.id FROM essays a JOIN essays b ON ' || condition, 'SaltedJoin', '^serial$')
FROM unnest(ARRAY['a.id = b.id OR a.body = b.body', 'strpos(a.body, b.body) > 0']) condition;

-- A rescan sees a new parameter in what an input computes.
SELECT same_rows($$SELECT k, (SELECT count(*) FROM edges e JOIN nodes n ON e.tags LIKE '%' || n.tag || k || '>%')
                   FROM unnest('{1, 2, 5}'::text[]) k$$, 'SaltedJoin', '^serial$');

-- Unforced, a few lookups in an index stay core's, and so does a first match among many rows.
CREATE TABLE ticks AS SELECT id, id * 10 AS at FROM generate_series(1, 100000) id;
ANALYZE ticks;
SET max_parallel_workers_per_gather = 0;
SELECT salted_nodes('SELECT t.id FROM nodes n JOIN ticks t ON t.at BETWEEN n.id - 5 AND n.id');
SELECT salted_nodes('SELECT id FROM nodes n WHERE EXISTS (SELECT FROM ticks t WHERE t.at > n.id)');
CREATE INDEX ON ticks (at);
SELECT salted_nodes('SELECT t.id FROM nodes n JOIN ticks t ON t.at BETWEEN n.id - 5 AND n.id');
SELECT salted_nodes('SELECT t.id FROM ticks n JOIN ticks t ON t.at BETWEEN n.id - 5 AND n.id');
SELECT salted_nodes('SELECT t.id FROM ticks t, edges e');

DROP TABLE nodes, edges, labels, essays, ticks;
