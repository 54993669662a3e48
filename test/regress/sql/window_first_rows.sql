-- The first rows of each partition: a limit on a rank, and DISTINCT ON.
LOAD 'skewsalt';
SET skewsalt.split_min_size = 0;
CREATE TABLE readings AS
SELECT i AS id, CASE WHEN i % 10 < 7 THEN 1 ELSE nullif(i % 97, 3) END AS sensor, nullif(i * 31 % 101, 50) AS level,
       'a long common prefix ' || i % 7 AS note
FROM generate_series(1, 8000) i;
ANALYZE readings;

SELECT function, sort, condition,
       same_rows(format('SELECT * FROM (SELECT id, %s OVER (PARTITION BY sensor ORDER BY %s) AS place FROM readings) r
                         WHERE place %s', function, sort, condition), 'SaltedWindow', '^serial, 64kB$|^4 workers$')
FROM (VALUES ('row_number()', 'id DESC', '= 1'), ('row_number()', 'level, id DESC', '<= 3'),
             ('row_number()', 'note, id', '= 2'), ('row_number()', 'id', '< 200'), ('rank()', 'level', '<= 70'),
             ('dense_rank()', 'level NULLS FIRST', '<= 3'), ('dense_rank()', 'note', '< 3'), ('count(*)', 'level', '<= 4'),
             ('rank()', 'id', '< 1')) cases (function, sort, condition);

-- The other windows still see every row.
SELECT same_rows(format('SELECT * FROM (SELECT id, rank() OVER w AS place, %s FROM readings
                                        WINDOW w AS (PARTITION BY sensor ORDER BY id)) r WHERE place <= 2', other),
                 'SaltedWindow', '^serial$|^4 workers$')
FROM unnest(ARRAY['lead(id) OVER w', 'count(*) OVER (PARTITION BY sensor)', 'rank() OVER (ORDER BY level)',
                  'rank() OVER (ORDER BY sensor)', 'sum(id::float8) OVER (PARTITION BY level)']) other;

SELECT same_rows(query, 'SaltedWindow')
FROM unnest(ARRAY['SELECT DISTINCT ON (sensor) * FROM readings ORDER BY sensor, id DESC',
                  'SELECT DISTINCT ON (sensor) sensor, level FROM readings ORDER BY sensor, level DESC',
                  'SELECT DISTINCT ON (note, sensor) note, sensor FROM readings',
                  'SELECT DISTINCT ON (level::money) id FROM readings ORDER BY level::money, id']) query;

-- The rows come in order where the query asks for it, or takes the first few.
SELECT same_rows('SELECT array_agg(id) FROM (SELECT DISTINCT ON (sensor) id FROM readings ORDER BY sensor DESC, level, id) r',
                 'SaltedWindow');
SELECT same_rows('SELECT id, rank() OVER (PARTITION BY sensor ORDER BY id DESC) FROM readings LIMIT 5', 'SaltedWindow');
SELECT same_rows('SELECT array_agg(id) FROM (SELECT id, rank() OVER (PARTITION BY sensor ORDER BY id DESC) AS place
                                             FROM readings) r WHERE place <= 3', 'SaltedWindow', '4 workers');

-- They are left unsorted only where their order cannot show.
SELECT outer_query, (analyzed_node(format(outer_query, ranked), 'SaltedWindow', '1 worker') -> 'Sorted Output') AS ranked,
       (analyzed_node(format(outer_query, latest), 'SaltedWindow', '1 worker') -> 'Sorted Output') AS latest
FROM (VALUES ('SELECT id, rank() OVER (PARTITION BY sensor ORDER BY id) AS n FROM readings',
              'SELECT DISTINCT ON (id / 2) id, level AS n FROM readings ORDER BY id / 2, id')) inner_queries (ranked, latest),
     unnest(ARRAY['%s', 'SELECT * FROM (%s) r WHERE n > 9', 'SELECT array_agg(n) FROM (%s) r', 'SELECT count(ARRAY(SELECT n FROM (%s) r))',
                  'SELECT sum(n) FROM (%s LIMIT 7000) r', 'SELECT sum(n) FROM (%s) r']) outer_query;

-- Nearly all rows are dropped before they are stored, so the work is little more than reading them.
SELECT (analyzed_node('SELECT DISTINCT ON (note) * FROM readings ORDER BY note, id DESC', 'SaltedWindow', 'serial')
        ->> 'Busiest Rows')::int < 8500 AS dropped_early;

-- Partitions too many to track while they are read lose their rows just before the sort.
CREATE TABLE visits AS
SELECT i AS id, i % 40000 AS visitor, nullif(i * 31 % 7, 3) AS level, 'a long common prefix ' || i % 7 AS note
FROM generate_series(1, 160000) i;
ANALYZE visits;
SELECT function, sort,
       same_rows(format('SELECT place, count(*), sum(%s) FROM (SELECT *, %s OVER (PARTITION BY visitor ORDER BY %s) AS place
                         FROM visits) v WHERE place <= %s GROUP BY place', summed, function, sort, rank),
                 'SaltedWindow', '^serial, 64kB$|^1 worker$')
FROM (VALUES ('row_number()', 'id DESC', 1, 'id'), ('row_number()', 'level / 3 DESC', 1, 'level / 3'),
             ('row_number()', 'level / 3, id', 1, 'id'), ('row_number()', 'note', 1, 'hashtext(note)'),
             ('rank()', 'level / 3', 1, 'id'), ('dense_rank()', 'level', 2, 'id')) cases (function, sort, rank, summed);

DROP TABLE readings, visits;
