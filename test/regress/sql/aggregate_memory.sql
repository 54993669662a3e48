-- SaltedAggregate with far more than fits: it spills, gives core's rows, and stays within its budget.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE events AS
SELECT id, CASE WHEN id % 10 < 6 THEN 0 ELSE id / 3 END AS key, id * 7919 % 50021 AS n, md5((id % 40009)::text) AS tag
FROM generate_series(1, 60000) id;
ANALYZE events;

CREATE VIEW groupings (label, query) AS VALUES
    ('many groups', 'SELECT id, count(*), sum(n), max(tag) FROM events GROUP BY id'),
    ('growing states', 'SELECT n, var_pop(id * 0.5), sum(id * 1e30) FROM events GROUP BY n'),
    ('SELECT DISTINCT', 'SELECT DISTINCT tag, id, md5(tag) FROM events'),
    ('distinct values', 'SELECT key, count(DISTINCT tag), sum(DISTINCT n) FROM events GROUP BY key'),
    ('ranks', 'SELECT key, percentile_disc(0.5) WITHIN GROUP (ORDER BY tag), mode() WITHIN GROUP (ORDER BY n)
               FROM events GROUP BY key'),
    ('general path', 'SELECT key, rank(500) WITHIN GROUP (ORDER BY n), count(DISTINCT n::money) FROM events GROUP BY key');

SELECT label, same_rows(format('SELECT count(*), sum(hashtext(g::text)) FROM (%s) g', query), 'SaltedAggregate',
                        '^(serial|4 workers), 64kB')
FROM groupings;

SET work_mem = '2MB';
SELECT label, bool_or((node -> 'Disk Usage')::int > 0) AS spills,
       bool_and((node -> 'Peak Memory Usage')::int <= (node -> 'Memory Budget')::int) AS within_budget
FROM groupings, unnest('{serial, not adaptive}'::text[]) mode, analyzed_node(query, 'SaltedAggregate', mode) node
GROUP BY label ORDER BY label;

-- However small the budget, batches and buffers take up to a megabyte, and each of core's sorts 64kB.
SELECT label, (node -> 'Peak Memory Usage')::int <= (node -> 'Memory Budget')::int + 1024 + 2 * 64
FROM groupings, analyzed_node(query, 'SaltedAggregate', 'serial, 64kB') node;

-- The budget is work_mem times hash_mem_multiplier, and with enough of it nothing is written.
SET work_mem = '16MB';
SET hash_mem_multiplier = 3;
SELECT node -> 'Memory Budget', node -> 'Disk Usage'
FROM groupings, analyzed_node(query, 'SaltedAggregate', '1 worker') node WHERE label = 'many groups';
RESET ALL;

-- Keys that all hash alike cannot be partitioned, and still come to an end.
SELECT count(DISTINCT hash_array(ARRAY[id::int8 << 32 | id])) AS hashes FROM events WHERE id <= 1200;
SELECT same_rows('SELECT ARRAY[id::int8 << 32 | id], count(*), count(DISTINCT n) FROM events WHERE id <= 1200 GROUP BY 1',
                 'SaltedAggregate', '^serial, 64kB|^idle leader, 64kB');

-- One key, or one state, may be larger than the whole budget.
SELECT same_rows($$SELECT md5(repeat(tag, 5000)), md5(max(repeat(tag, 6000))) FROM events WHERE id % 40009 < 8
                   GROUP BY repeat(tag, 5000)$$, 'SaltedAggregate', '^serial, 64kB|^idle leader, 64kB');

-- Percentiles that are suddenly large, after many small ones, come a few to a batch.
SET work_mem = '2MB';
\set sudden 'SELECT id, length(percentile_disc(0.5) WITHIN GROUP (ORDER BY repeat(tag, CASE WHEN id > 1400 THEN 2000 ELSE 1 END))) FROM events WHERE id <= 1700 GROUP BY id'
SELECT same_rows(:'sudden', 'SaltedAggregate', '^serial$');
SELECT (node -> 'Peak Memory Usage')::int <= (node -> 'Memory Budget')::int
FROM analyzed_node(:'sudden', 'SaltedAggregate', 'serial') node;
RESET ALL;

-- Stopping in the middle of an overflowed partition.
SELECT same_rows('SELECT count(*) FROM (SELECT id, max(tag) FROM events GROUP BY id LIMIT 2500) g',
                 'SaltedAggregate', '^serial, 64kB|^idle leader, 64kB');
DROP VIEW groupings;
DROP TABLE events;
