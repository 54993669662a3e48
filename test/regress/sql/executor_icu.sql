-- Under a nondeterministic collation, spellings that differ in their bytes are one key.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning; -- later versions tell how they respell the locale
CREATE COLLATION folded (provider = icu, locale = '@colStrength=primary', deterministic = false);
CREATE COLLATION german (provider = icu, locale = 'de');
CREATE TABLE visits AS
SELECT id, greatest(id % 7 - 3, 0) AS site, city COLLATE folded AS city, city AS spelling
FROM generate_series(1, 2000) id,
     coalesce((ARRAY['Köln', 'KOLN', 'koln', U&'Ko\0308ln', 'Köln', 'town' || id % 41, 'TOWN' || id % 43])[1 + id % 8]) city;
CREATE TABLE cities (id int, city text COLLATE folded);
INSERT INTO cities VALUES (1, 'kÖLN'), (2, 'Town3'), (3, 'tOWN3'), (4, 'nowhere'), (5, NULL), (6, 'koln');
ANALYZE visits, cities;

SELECT same_rows('SELECT min(id), count(*) FROM visits GROUP BY city', 'SaltedAggregate');
SELECT same_rows('SELECT min(id), count(*) FROM visits GROUP BY spelling COLLATE folded',
                 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT min(id), count(*) FROM visits GROUP BY city COLLATE "C"', 'SaltedAggregate', 'serial|idle');
SELECT same_rows($$SELECT site, count(DISTINCT city), count(DISTINCT spelling), count(*) FILTER (WHERE city = 'KÖLN'),
                          mode() WITHIN GROUP (ORDER BY city) = 'koln',
                          upper(percentile_disc(0.8) WITHIN GROUP (ORDER BY city) COLLATE "C")
                   FROM visits GROUP BY site$$, 'SaltedAggregate');
SET skewsalt.enable_sort = on;
SELECT same_order(format('SELECT id FROM visits ORDER BY %s, id %s', key, page), 'SaltedSort', '^(serial|4 workers), 64kB')
FROM unnest('{city DESC, spelling COLLATE german}'::text[]) key, unnest('{LIMIT 30, OFFSET 700}'::text[]) page;
RESET skewsalt.enable_sort;
SELECT same_rows('SELECT v.id, c.id FROM visits v FULL JOIN cities c USING (city)', 'SaltedJoin');
SELECT same_rows('SELECT v.id, c.id FROM visits v JOIN cities c ON v.city = c.city COLLATE "C"',
                 'SaltedJoin', 'serial|idle');

-- A search fails under this collation, but only on a text that is not NULL: here, for a key that nobody asks about.
SELECT same_rows(format('SELECT (SELECT count(%s) FROM (SELECT site, CASE site WHEN 0 THEN city END AS city FROM visits) v
                                 WHERE site = c.id) FROM cities c, generate_series(1, 3)', search), 'SaltedSubquery', '^serial$')
FROM unnest(ARRAY[$$city ILIKE 'k%'$$, $$city ^@ 'k'$$]) AS search;

-- Rows that are equal only under the collation are not counted as duplicates before a join.
SELECT same_rows('SELECT c.id, sum(octet_length(v.city)) FROM visits v JOIN cities c USING (city) GROUP BY 1',
                 'SaltedJoin', 'serial|idle');

-- Ranks, extremes and the top N follow the collation's order.
SELECT same_rows($$SELECT site, percentile_disc('{0.2, 0.5, 0.9}'::float8[]) WITHIN GROUP (ORDER BY spelling COLLATE german),
                          min(spelling COLLATE german)
                   FROM visits GROUP BY site$$, 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT spelling COLLATE german, count(*) FROM visits GROUP BY 1 ORDER BY 1 DESC LIMIT 5',
                 'SaltedAggregate', 'serial|idle');

-- So does a hot group's list that is sorted in ranges, whose rows stay together however they spell its key.
SET skewsalt.split_min_size = 0;
\set lists 'SELECT min(id), md5(array_agg(id ORDER BY spelling COLLATE german DESC, id)::text) FROM visits GROUP BY city'
SELECT same_rows(:'lists', 'SaltedAggregate', 'idle|launched'), analyzed_node(:'lists', 'SaltedAggregate', '4 workers') -> 'Splits';
SELECT same_rows('SELECT md5(array_agg(id ORDER BY city, id)::text) FROM visits', 'SaltedAggregate', 'idle|launched');
RESET skewsalt.split_min_size;

-- The type "name" is compared in its collation but hashed by its bytes, so it is left to a sort.
CREATE TYPE tag AS (label name COLLATE folded);
CREATE TABLE tags AS
SELECT site, label, ARRAY[label] AS labels, ROW(label)::tag AS tag
FROM visits, coalesce(spelling::name COLLATE folded) label;
SELECT same_rows($$SELECT site, count(DISTINCT label), count(DISTINCT labels), count(DISTINCT tag),
                          mode() WITHIN GROUP (ORDER BY label)::text COLLATE folded = 'koln'
                   FROM tags GROUP BY site$$, 'SaltedAggregate', '^serial$|^idle leader$');
SELECT same_rows(format(query, key), 'SaltedWindow', '^serial$|^idle leader$')
FROM unnest(ARRAY['SELECT site, count(*) OVER (PARTITION BY %s) FROM tags',
                  'SELECT DISTINCT ON (%1$s) site FROM tags ORDER BY %1$s, site']) query,
     unnest(ARRAY['label', 'labels', 'tag']) key;
CALL use_mode('serial');
SELECT min(n), max(n) FROM (SELECT (SELECT count(*) FROM tags t WHERE t.label = u.label COLLATE folded) AS n
                            FROM tags u WHERE label = 'koln' COLLATE folded LIMIT 50) s;
SELECT salted_nodes('SELECT /*+ REPARTITION(label) */ label FROM tags'),
       salted_nodes('SELECT * FROM tags t JOIN tags u ON t.label = u.label COLLATE folded'),
       salted_nodes('SELECT label FROM tags INTERSECT SELECT label FROM tags');
SELECT salted_nodes('SELECT count(*) FROM tags GROUP BY label'), salted_nodes('SELECT DISTINCT tag FROM tags'),
       salted_nodes('SELECT count(*) FROM tags GROUP BY label COLLATE "C"');
DROP TABLE visits, cities, tags;
DROP TYPE tag;
DROP COLLATION folded, german;
