-- When a SaltedWindow is chosen, what it shows, and how it shares its work.
LOAD 'skewsalt';
CREATE TABLE visits AS
SELECT i AS id, CASE WHEN i % 5 < 4 THEN 0 ELSE i END AS visitor, i * 7919 % 1000 AS seconds
FROM generate_series(1, 30000) i;
ANALYZE visits;
SET max_parallel_workers_per_gather = 0;

EXPLAIN (COSTS OFF)
SELECT count(*) OVER w, lag(id, 2, -1) OVER w, sum(seconds) FILTER (WHERE id > 5) OVER w
FROM visits WINDOW w AS (PARTITION BY visitor ORDER BY seconds DESC, id NULLS FIRST);
EXPLAIN (COSTS OFF, VERBOSE) SELECT DISTINCT ON (visitor) id FROM visits ORDER BY visitor, id DESC;

-- Core keeps small inputs, and those that need no sort.
SELECT query, salted_nodes(query) FROM unnest(ARRAY[
    'SELECT rank() OVER (ORDER BY seconds) FROM visits',
    'SELECT rank() OVER (ORDER BY seconds) FROM visits WHERE id < 100',
    'SELECT row_number() OVER () FROM visits',
    'SELECT lag(id) OVER (PARTITION BY visitor) FROM (SELECT * FROM visits ORDER BY visitor, id) v',
    'SELECT DISTINCT ON (visitor) id FROM (SELECT * FROM visits ORDER BY visitor, id) v',
    'SELECT rank() OVER (ORDER BY random()) FROM visits',
    'SELECT /*+ NO_SKEW */ rank() OVER (ORDER BY seconds) FROM visits',
    'SELECT /*+ SKEW(visits, visitor) */ rank() OVER (PARTITION BY visitor) FROM visits WHERE id < 100',
    'SELECT /*+ SKEW(visits, visitor) */ DISTINCT ON (visitor) id FROM visits WHERE id < 100']) query;
SET skewsalt.enable_window = off;
SELECT salted_nodes('SELECT rank() OVER (ORDER BY seconds) FROM visits');
RESET skewsalt.enable_window;

-- advise() tells each node's own hot keys, wherever it is in the stack.
SET skewsalt.force = on;
SELECT calls, node, hot_columns
FROM unnest(ARRAY['rank() OVER (PARTITION BY visitor), rank() OVER (PARTITION BY seconds)',
                  'rank() OVER (PARTITION BY seconds), rank() OVER (PARTITION BY visitor)']) calls,
     skewsalt.advise(format('SELECT %s FROM visits', calls));
RESET skewsalt.force;

-- An index that gives the first rows at once is better.
CREATE INDEX ON visits (seconds);
SELECT salted_nodes('SELECT rank() OVER (ORDER BY seconds) FROM visits ORDER BY seconds LIMIT 10');
SELECT salted_nodes('SELECT * FROM (SELECT id, rank() OVER (ORDER BY seconds, id) FROM visits) v WHERE rank <= 10');
DROP INDEX visits_seconds_idx;

-- The hot partition is split, even where all its rows are peers, and unless core computes the function.
SET skewsalt.split_min_size = '16kB';
SELECT call, mode, (node ->> 'Largest Unit')::float8 < 2 AS is_balanced
FROM (VALUES ('sum(seconds) OVER (PARTITION BY visitor ORDER BY id)', '4 workers'),
             ('sum(seconds) OVER (PARTITION BY visitor)', '4 workers'),
             ('rank() OVER (ORDER BY seconds / 500)', '4 workers'),
             ('rank() OVER (PARTITION BY visitor ORDER BY id)', 'not adaptive'),
             ('rank() OVER (PARTITION BY visitor + 0 ORDER BY id)', '4 workers'),
             ('rank() OVER (PARTITION BY visitor + 0 ORDER BY id)', 'not adaptive'),
             ('rank() OVER (PARTITION BY visitor ORDER BY id)', 'no salt'),
             ('stddev(seconds) OVER (PARTITION BY visitor)', '4 workers')) cases (call, mode),
     analyzed_node(format('SELECT max(x) FROM (SELECT %s AS x FROM visits) v', call), 'SaltedWindow', mode) node;

-- Windows over a grouping, and a grouping or DISTINCT over windows
SELECT same_rows(query, 'SaltedWindow', '^serial$|^4 workers$|^idle leader, 64kB$') FROM unnest(ARRAY[
    'SELECT seconds, rank() OVER (ORDER BY count(*), seconds), lag(sum(id)) OVER (ORDER BY seconds) FROM visits GROUP BY 1',
    'SELECT seconds, rank() OVER (PARTITION BY grouping(seconds) ORDER BY sum(id)) FROM visits GROUP BY ROLLUP (1)',
    'SELECT n, count(*) FROM (SELECT count(*) OVER (PARTITION BY visitor) AS n FROM visits) v GROUP BY 1',
    'SELECT DISTINCT dense_rank() OVER (PARTITION BY visitor ORDER BY seconds) FROM visits',
    'SELECT DISTINCT ON (visitor) visitor, count(*) OVER (PARTITION BY seconds) FROM visits ORDER BY visitor, id',
    'SELECT generate_series(1, (rank() OVER (ORDER BY id) % 3)::int) FROM visits WHERE id < 500']) query;
SELECT salted_nodes(query), (SELECT count(*) > 0 FROM explained('VERBOSE', query)) AS is_printable FROM unnest(ARRAY[
    'SELECT DISTINCT visitor, sum(seconds) OVER (PARTITION BY visitor) + 1 FROM visits',
    'SELECT DISTINCT seconds, count(*) OVER () FROM visits']) query;

-- An output that fails on a rank which the condition excludes, under a window that core computes.
SELECT same_rows('SELECT * FROM (SELECT sum(i::float8) OVER (PARTITION BY i % 2), rank() OVER (PARTITION BY i % 3 ORDER BY i) AS place,
                                        100 / (rank() OVER (PARTITION BY i % 3 ORDER BY i) - 5)
                                 FROM generate_series(1, 30) i) v WHERE place <= 3', 'SaltedWindow', '^serial$');

-- Each node has batches for the results of those below it, so their number is bounded.
SET skewsalt.force = on;
SELECT sorts, (SELECT count(*) FROM plan_nodes(format('SELECT %s FROM visits', calls)) WHERE name = 'SaltedWindow') AS nodes
FROM unnest('{12, 13, 100}'::int[]) sorts,
     LATERAL (SELECT string_agg(format('sum(id) OVER (PARTITION BY visitor + %s)', i), ', ') AS calls
              FROM generate_series(1, sorts) i) c;

DROP TABLE visits;
