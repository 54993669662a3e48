-- What the nodes cannot run is left to core, without an error, even under skewsalt.force.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE facts AS SELECT id, CASE WHEN id % 10 < 8 THEN 1 ELSE id % 50 END AS key FROM generate_series(1, 500) id;
CREATE TABLE lookups AS SELECT id AS key, id % 3 AS kind FROM generate_series(1, 40) id;
ANALYZE facts, lookups;
CREATE AGGREGATE unsafe_sum(int) (sfunc = int4pl, stype = int, combinefunc = int4pl);
CALL use_mode('4 workers');

-- The first two are the controls.
SELECT label, salted_nodes(query), error_of(query), (SELECT count(*) FROM run_query(format('SELECT 1::text FROM (%s) q', query)))
FROM (VALUES
    ('grouping', 'SELECT key, count(*) FROM facts GROUP BY key'),
    ('join', 'SELECT * FROM facts JOIN lookups USING (key)'),
    ('constant in a rollup', 'SELECT key, 7, count(*) FROM facts GROUP BY ROLLUP (1, 2)'),
    ('distinct on', 'SELECT DISTINCT ON (key) key, id FROM facts'),
    ('distinct over a window', 'SELECT DISTINCT count(*) OVER (PARTITION BY key) FROM facts'),
    ('distinct constant', 'SELECT DISTINCT 1 FROM facts'),
    ('unhashable group', 'SELECT key::money, count(*) FROM facts GROUP BY 1'),
    ('unhashable distinct', 'SELECT DISTINCT key::bit(8) FROM facts'),
    ('unsafe aggregate', 'SELECT key, unsafe_sum(id) FROM facts GROUP BY key'),
    ('direct subquery', 'SELECT percentile_disc((SELECT key / 50.0)) WITHIN GROUP (ORDER BY id) FROM facts GROUP BY key'),
    ('volatile key', 'SELECT count(*) FROM facts GROUP BY random() < 2'),
    ('volatile argument', 'SELECT key, sum(random()) FROM facts GROUP BY key'),
    ('volatile HAVING', 'SELECT key FROM facts GROUP BY key HAVING count(*) > random() - 1'),
    ('volatile subquery', 'SELECT count(DISTINCT (SELECT random() WHERE key > 0)) FROM facts'),
    ('volatile init plan', 'SELECT count((SELECT (SELECT random() + key))) FROM facts'),
    ('volatile branch', 'SELECT count((SELECT 1 UNION SELECT (SELECT random() + key) LIMIT 1)) FROM facts'),
    ('stable subquery', 'SELECT count((SELECT now() WHERE key > 0)) FROM facts'),
    ('record column', 'SELECT count(r) FROM (SELECT ROW(id, key) AS r FROM facts OFFSET 0) f'),
    ('cross join', 'SELECT * FROM facts, lookups'),
    ('unhashable join', 'SELECT * FROM facts f JOIN lookups l ON f.key::money = l.key::money'),
    ('volatile condition', 'SELECT * FROM facts f JOIN lookups l ON f.key = l.key AND f.id + kind > random()'),
    ('volatile subquery in a join', 'SELECT * FROM facts f JOIN lookups l ON f.key = l.key AND (SELECT id + kind > random())'),
    ('record in a join', 'SELECT * FROM (SELECT key, ROW(id, key) FROM facts OFFSET 0) f JOIN lookups USING (key)'),
    ('lateral', 'SELECT * FROM lookups l JOIN LATERAL (SELECT * FROM facts WHERE id < l.kind * 100 OFFSET 0) f USING (key)'),
    ('constant condition', 'SELECT * FROM facts f JOIN lookups l ON f.key = l.key AND now() IS NULL'),
    ('row locks', 'SELECT * FROM facts JOIN lookups USING (key) FOR SHARE')) AS cases (label, query);

-- A statement that changes rows may have a join, though one that locks them may not.
SELECT label, salted_nodes(query)
FROM (VALUES
    ('update', 'UPDATE facts f SET id = kind FROM lookups l WHERE f.key = l.key'),
    ('delete', 'DELETE FROM facts f USING lookups l WHERE f.key = l.key'),
    ('merge', 'MERGE INTO facts f USING lookups l ON f.key = l.key WHEN MATCHED THEN DELETE'),
    ('insert', 'INSERT INTO facts SELECT id, kind FROM facts JOIN lookups USING (key)')) AS cases (label, query);

-- A grouping in a subquery of such a statement is a block of its own.
SELECT $$UPDATE lookups l SET kind = n
         FROM (SELECT key, count(*) AS n FROM facts GROUP BY key) f WHERE f.key = l.key$$ AS update \gset
SELECT salted_nodes(:'update');
:update;
SELECT * FROM lookups WHERE kind > 2 ORDER BY key;

-- One refusal leaves the rest of the query to the nodes.
SELECT same_rows('SELECT kind, count(*) FROM facts JOIN lookups USING (key) GROUP BY CUBE (kind)',
                 'SaltedJoin', 'serial|idle');
SELECT same_rows('SELECT kind, count(*) FROM facts f JOIN lookups l ON f.key < l.key GROUP BY kind',
                 'SaltedAggregate', '^serial');
DROP AGGREGATE unsafe_sum(int);

-- A join would read ahead, and so lock more rows than the LIMIT lets through.
CALL use_mode('serial');
SELECT locking, salted_nodes(format('WITH c AS MATERIALIZED (SELECT key FROM facts %s) SELECT FROM c JOIN lookups USING (key) LIMIT 3',
                                    locking))
FROM unnest('{"", FOR UPDATE SKIP LOCKED}'::text[]) AS locking;
SELECT salted_nodes('WITH RECURSIVE r AS (SELECT key FROM (SELECT key FROM facts FOR UPDATE) f JOIN lookups USING (key)
                                          UNION ALL SELECT key FROM r WHERE key < 0) TABLE r LIMIT 3');
DROP TABLE facts, lookups;
