-- The nodes can be scanned again: with new parameters, half read, and under a Gather.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE plays AS
SELECT id, CASE WHEN id % 10 < 6 THEN 1 WHEN id % 10 > 6 THEN id % 701 END AS song, id % 97 AS listener
FROM generate_series(1, 3000) id;
CREATE TABLE songs AS SELECT id % 800 AS song, id AS seconds FROM generate_series(1, 900) id;
ANALYZE plays, songs;

-- The parameter is in the scan, an argument, a fraction, a key, HAVING, or a join's sides and conditions.
SELECT same_rows(format('SELECT n, (SELECT sum(hashtext(q::text)) FROM (%s) q) FROM generate_series(0, 3) n', query),
                 CASE WHEN query ~ 'JOIN' THEN 'SaltedJoin' ELSE 'SaltedAggregate' END, '^serial')
FROM (VALUES
    ('SELECT song, count(*), count(DISTINCT listener), var_pop(id) FROM plays WHERE id < n * 1000 GROUP BY song'),
    ('SELECT song, sum(id + n), array_agg(id * n ORDER BY id), rank(n) WITHIN GROUP (ORDER BY listener) FROM plays GROUP BY 1'),
    ('SELECT song, percentile_disc(n / 3.0) WITHIN GROUP (ORDER BY id), mode() WITHIN GROUP (ORDER BY listener % (n + 2))
      FROM plays GROUP BY 1'),
    ('SELECT song % (n + 1), count(*) FROM plays GROUP BY 1 HAVING count(*) > n * 100'),
    ('SELECT song, sum(id * (n - 2)) FROM plays GROUP BY 1 ORDER BY 2, 1 LIMIT 3'),
    ('SELECT count(*), max(song::text) FROM plays WHERE id < n % 2 * 50'),
    ('SELECT id, seconds FROM (SELECT * FROM plays WHERE listener < n * 30) p FULL JOIN songs USING (song)'),
    ('SELECT id, seconds FROM plays FULL JOIN (SELECT * FROM songs WHERE seconds < n * 300) s USING (song)'),
    ('SELECT id, seconds + n FROM plays p LEFT JOIN songs s ON p.song = s.song + n AND listener + seconds > n * 100'))
    AS queries (query);

-- Each scan is left in the middle, with its files open.
SELECT same_rows(format('SELECT n, (SELECT count(*) FROM (%s LIMIT n * 300) q) FROM generate_series(0, 4) n', query),
                 CASE WHEN query ~ 'JOIN' THEN 'SaltedJoin' ELSE 'SaltedAggregate' END, '^serial')
FROM (VALUES ('SELECT id, array_agg(song), percentile_disc(0.5) WITHIN GROUP (ORDER BY song) FROM plays GROUP BY id'),
             ('SELECT id, seconds FROM plays FULL JOIN songs USING (song)')) AS queries (query);

SELECT same_rows($$WITH RECURSIVE chain (song, depth) AS (
                       VALUES (7, 0)
                       UNION SELECT listener, depth + 1 FROM chain JOIN plays USING (song) WHERE depth < 3)
                   SELECT * FROM chain$$, 'SaltedJoin', '^serial');

-- An aggregate replays its rows if only HAVING's parameter has changed, also those of a scan left in the middle.
-- Not knowing that it will be asked to, it keeps them from its second scan.
CREATE VIEW replayed (query) AS VALUES
    ('SELECT n, (SELECT count(*) FROM (SELECT song FROM plays GROUP BY 1 HAVING count(*) > n) q) FROM generate_series(0, 5) n'),
    ('SELECT n, (SELECT count(DISTINCT q) FROM (SELECT id, array_agg(song), max(id::text) FROM plays GROUP BY id
                                                LIMIT n * n % 7 * 700) q) FROM generate_series(1, 6) n');
SELECT same_rows(query, 'SaltedAggregate', '^serial') FROM replayed;
CALL use_mode('serial');
SELECT (SELECT node -> 'Actual Loops' FROM plan_nodes(query, 'ANALYZE') WHERE name = 'Seq Scan') FROM replayed;

-- Without GROUP BY, or where core cannot hash, a volatile input is read again for each outer row.
SELECT salted_nodes(query), (SELECT count(DISTINCT draw) FROM run_query(query) draw)
FROM unnest(ARRAY['SELECT sum(r) + 0 * n FROM (SELECT random() AS r FROM plays) p',
                  'SELECT sum(hashint4(id)) + 0 * n FROM plays WHERE random() < 0.5',
                  'SELECT sum(DISTINCT hashint4(id)) + 0 * n FROM plays WHERE random() < 0.5 GROUP BY id > 0']) sample,
     format('SELECT (%s)::text FROM generate_series(1, 5) n', sample) query;

-- A nested loop that expects one outer row gets no Materialize from core.  Its inner side still runs once.
SET skewsalt.enable_join = off;
\set looped 'SELECT s.seconds, q.n FROM songs s LEFT JOIN (SELECT song, count(*) AS n FROM plays GROUP BY 1) q ON q.song < s.song AND q.song > s.song - 3 WHERE seconds % 90 = 0 AND seconds % 45 = 0 AND seconds % 30 = 0'
SELECT same_rows(:'looped', 'SaltedAggregate', '^serial|idle');
SELECT node -> 'Actual Loops' FROM plan_nodes(:'looped', 'ANALYZE') WHERE node ->> 'Relation Name' = 'plays';
SELECT analyzed_node(:'looped', 'Materialize', 'idle leader') -> 'Actual Loops',
       analyzed_node(:'looped', 'Gather', 'idle leader') -> 'Actual Loops';
RESET ALL;

-- A Gather on the inner side of a nested loop resets the shared state for each outer row.
SET enable_material = off;
CREATE VIEW repeated (node, query) AS
SELECT node, format('SELECT n, count(q), sum(%s) FROM (VALUES (1), (2), (3)) v (n) LEFT JOIN (%s) q ON true GROUP BY ROLLUP (n), now()',
                    checksum, query)
FROM (VALUES ('SaltedAggregate', 'hashtext(q::text)',
              'SELECT song, count(*), count(DISTINCT id), percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM plays GROUP BY 1'),
             ('SaltedJoin', 'hashtext(q::text)', 'SELECT id, seconds FROM plays FULL JOIN songs USING (song) OFFSET 0'),
             ('SaltedAggregate', '1', 'SELECT id, count(*) FROM plays GROUP BY 1 LIMIT 5'),
             ('SaltedJoin', '1', 'SELECT id, 1 FROM plays FULL JOIN songs USING (song) LIMIT 5')) AS queries (node, checksum, query);
SELECT same_rows(query, node, '4 workers|launched|idle leader, 64kB') FROM repeated;
SELECT analyzed_node(query, 'Gather', 'idle leader') -> 'Actual Loops' FROM repeated;

-- Core never tells workers of a LIMIT's new value, so under one that can change the nodes use none.
CREATE VIEW limited (node, query) AS
SELECT node, format('SELECT n, (SELECT count(*) FROM (SELECT * FROM (%s OFFSET 0) q LIMIT n * 20) l) FROM generate_series(1, 4) n', query)
FROM (VALUES ('SaltedAggregate', 'SELECT id, count(*) FROM plays GROUP BY 1'),
             ('SaltedJoin', 'SELECT id, seconds FROM plays LEFT JOIN songs USING (song)')) AS queries (node, query);
SET max_parallel_workers_per_gather = 0; -- for core's answer
SELECT same_rows(query, node, '4 workers') FROM limited;
SELECT analyzed_node(query, node, 'idle leader') -> 'Parallel Aware' FROM limited;

DROP VIEW replayed, repeated, limited;
DROP TABLE plays, songs;
