-- Stored join work: tiles of several blocks and slices, and the match bits that undo them.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Key 0 is hot on both sides and key 1 on the build side alone.  Key 2 is hot on the probe side alone.
CREATE TABLE probes AS
SELECT id, CASE WHEN id % 4 = 0 THEN 0 WHEN id % 4 = 1 THEN 2 WHEN id % 100 = 2 THEN NULL ELSE id % 997 END AS key
FROM generate_series(1, 3000) id;
CREATE TABLE builds AS
SELECT id, CASE WHEN id % 4 < 2 THEN id % 4 WHEN id % 4 = 2 THEN NULL ELSE id % 1201 END AS key,
       repeat('b', id % 90) AS filler
FROM generate_series(1, 2400) id;
ANALYZE probes, builds;

-- A row of key 0 matches in one tile, in many or in none.
\set condition 'p.key = b.key AND p.id - b.id BETWEEN 700 AND 700 + b.id % 3 * 4 + b.id / 2300 * 500 AND p.id % 7 > 0'
CREATE VIEW joins (type, query) AS VALUES
    ('Left', 'SELECT %s p.id, b.id, b.filler FROM probes p LEFT JOIN builds b ON %s'),
    ('Right', 'SELECT %s p.id, b.id, b.filler FROM probes p RIGHT JOIN builds b ON %s'),
    ('Full', 'SELECT %s p.id, b.id, b.filler FROM probes p FULL JOIN builds b ON %s'),
    ('Semi', 'SELECT p.id FROM probes p WHERE EXISTS (SELECT %s 1 FROM builds b WHERE %s)'),
    ('Anti', 'SELECT p.id FROM probes p WHERE NOT EXISTS (SELECT %s 1 FROM builds b WHERE %s)');

SET skewsalt.salt_buckets = 16;
SELECT type, same_rows(format(query, '/*+ SHUFFLE_HASH(b) */', :'condition'), 'SaltedJoin', 'serial|workers|no salt, 64kB')
FROM joins;
SELECT analyzed_node(format(query, '/*+ SHUFFLE_HASH(b) */', :'condition'), 'SaltedJoin', '4 workers')
       @? '$."Observed Hot Build Keys"[*] ? (@.Value == "0" && @.Salts >= 16)'
FROM joins WHERE type = 'Full';

-- More salts than rows, and a broadcast side that does not fit or whose rows are kept.
SET skewsalt.salt_buckets = 1000;
SELECT same_rows(format(query, '/*+ SHUFFLE_HASH(b) */', :'condition'), 'SaltedJoin', '^serial$|^4 workers$')
FROM joins WHERE type = 'Full';
RESET skewsalt.salt_buckets;
SELECT type, same_rows(format(query, '/*+ BROADCAST(b) */', :'condition'), 'SaltedJoin', '^serial|^4 workers')
FROM joins;

-- Where the version can, the kept side of a semi or anti join is built on, and a matched row is tried no more.
CREATE TABLE few AS SELECT * FROM builds WHERE id <= 1200;
ANALYZE few;
SET skewsalt.salt_buckets = 16;
SELECT test, residual,
       same_rows(format('SELECT id, filler FROM few b WHERE %s (SELECT FROM probes p WHERE p.key = b.key AND %s)',
                        test, residual), 'SaltedJoin', '^serial|^4 workers')
FROM unnest('{EXISTS, NOT EXISTS}'::text[]) test,
     unnest('{true, p.id > b.id * 3, p.id = b.id * 3}'::text[]) residual
ORDER BY 1, 2;
RESET skewsalt.salt_buckets;

-- Left to itself, the node cuts a key by the size of its product.
SELECT (analyzed_node('SELECT /*+ SHUFFLE_HASH(b) */ sum(p.id * b.id) FROM probes p JOIN builds b USING (key)',
                      'SaltedJoin', '4 workers') ->> 'Largest Unit')::numeric < 10;

-- Small inputs with a huge product run in parallel at default settings, where core plans no worker.
CREATE TABLE tags AS SELECT id, CASE WHEN id % 10 > 0 THEN 0 ELSE id END AS key FROM generate_series(1, 3000) id;
ANALYZE tags;
\set product 'SELECT sum(a.id * b.id) FROM tags a JOIN tags b USING (key)'
SELECT bool_or(name = 'Gather') AS gathers, bool_or(name = 'SaltedJoin' AND node @> '{"Parallel Aware": true}') AS shared
FROM plan_nodes(:'product');
:product;
SELECT sum(total * total) FROM (SELECT sum(id) AS total FROM tags GROUP BY key) keys;
SET skewsalt.enabled = off;
SELECT bool_or(name = 'Gather') FROM plan_nodes(:'product');

DROP VIEW joins;
DROP TABLE probes, builds, few, tags;
