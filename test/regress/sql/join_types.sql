-- Every join type, with the hot key on each side, on both, NULL, and absent from the other side.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Each column is the key for one of those shapes.  The tails overlap in part, and repeat on both sides.
CREATE TABLE large AS
SELECT id,
       CASE WHEN id % 2 = 0 THEN 0 ELSE tail END AS hot_in_large,
       tail AS hot_in_small,
       CASE WHEN id % 16 = 0 THEN 0 ELSE tail END AS hot_in_both,
       CASE WHEN id % 2 = 0 THEN NULL ELSE tail END AS hot_null,
       CASE WHEN id % 2 = 0 THEN -1 ELSE tail END AS hot_alone
FROM generate_series(1, 4000) id, LATERAL (SELECT nullif(id % 1499, 9)) key (tail);
CREATE TABLE small AS
SELECT id,
       tail AS hot_in_large,
       CASE WHEN id % 3 = 0 THEN 0 ELSE tail END AS hot_in_small,
       CASE WHEN id % 3 = 0 THEN 0 ELSE tail END AS hot_in_both,
       CASE WHEN id % 3 = 0 THEN NULL ELSE tail END AS hot_null,
       CASE WHEN id % 3 = 0 THEN -2 ELSE tail END AS hot_alone
FROM generate_series(1, 900) id, LATERAL (SELECT nullif(id % 401 * 5, 10)) key (tail);
ANALYZE large, small;

-- The build side is the small one, so keeping its rows makes a right join.
CREATE VIEW joins (type, query) AS VALUES
    ('Inner', 'SELECT l.id AS l, s.id AS s FROM large l JOIN small s ON %s'),
    ('Left', 'SELECT l.id AS l, s.id AS s FROM large l LEFT JOIN small s ON %s'),
    ('Right', 'SELECT l.id AS l, s.id AS s FROM large l RIGHT JOIN small s ON %s'),
    ('Full', 'SELECT l.id AS l, s.id AS s FROM large l FULL JOIN small s ON %s'),
    ('Semi', 'SELECT l.id AS l, 0 AS s FROM large l WHERE EXISTS (SELECT FROM small s WHERE %s)'),
    ('Anti', 'SELECT l.id AS l, 0 AS s FROM large l WHERE NOT EXISTS (SELECT FROM small s WHERE %s)'),
    ('Right Semi', 'SELECT 0 AS l, s.id AS s FROM small s WHERE EXISTS (SELECT FROM large l WHERE %s)'),
    ('Right Anti', 'SELECT 0 AS l, s.id AS s FROM small s WHERE NOT EXISTS (SELECT FROM large l WHERE %s)');

-- A version without the right form runs the plain one, with the sides swapped.
SELECT type, analyzed_node(format(query, 'l.hot_null = s.hot_null'), 'SaltedJoin', 'serial') ->> 'Join Type' =
             CASE WHEN type = 'Right Semi' AND version < 180000 OR type = 'Right Anti' AND version < 160000
                  THEN substr(type, 7) ELSE type END
FROM joins, CAST(current_setting('server_version_num') AS int) version;

\set modes '^(serial|1 worker|4 workers)'
SELECT type, shape, same_rows(format(query, format('l.%s = s.%1$s', shape)), 'SaltedJoin', :'modes')
FROM unnest('{hot_in_large, hot_in_small, hot_null, hot_alone}'::text[]) shape, joins
ORDER BY shape, type;

-- The pairs of a key that is hot on both sides are many, so a digest stands for them.
\set digest 'SELECT count(*), count(l), count(s), sum(l), sum(s), sum(l * s) FROM (%s) pairs'
SELECT type, same_rows(format(:'digest', format(query, 'l.hot_in_both = s.hot_in_both')), 'SaltedJoin', :'modes')
FROM joins;

-- The residual condition leaves some of the hot key's rows on each side with no match, some with one, some with many.
SELECT type, same_rows(format(query, 'l.hot_in_both = s.hot_in_both AND l.id % 1000 > s.id + 500 AND s.id % 7 > 0
                                      AND (l.id + s.id) % 5 = 0'), 'SaltedJoin', '^(serial|4 workers)|(adaptive|salt), 64kB')
FROM joins;

-- Under LIMIT, the right number of rows comes out, and nobody waits for a participant that has stopped.
SELECT type, same_rows(format('SELECT count(*) FROM (%s LIMIT 50) first', format(query, 'l.hot_in_both = s.hot_in_both')),
                       'SaltedJoin', '^serial$|^4 workers')
FROM joins;

-- Either side may turn out empty.
SELECT type, side, same_rows(format(replace(query, side || ' ', format('(SELECT * FROM %s WHERE id + 0 < 0) ', side)),
                                    'l.hot_null = s.hot_null'), 'SaltedJoin', '^serial$|^idle leader$')
FROM joins, unnest('{large, small}'::text[]) side
ORDER BY side, type;

DROP VIEW joins;
DROP TABLE large, small;
