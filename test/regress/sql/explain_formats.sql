-- What EXPLAIN shows of the salted nodes, in every format.
LOAD 'skewsalt';
SET skewsalt.force = on;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT i AS id,
       CASE WHEN i % 10 > 0 THEN 'US' ELSE 'C' || i END AS country,
       CASE WHEN i % 20 < 8 THEN 7 WHEN i % 20 < 12 THEN NULL WHEN i % 20 < 15 THEN 8
            WHEN i % 20 < 17 THEN 9 WHEN i % 20 = 17 THEN 10 ELSE i + 10 END AS shop
FROM generate_series(1, 4000) i;
CREATE TABLE shops WITH (autovacuum_enabled = off) AS
SELECT CASE WHEN i % 4 = 0 THEN 8 ELSE i + 10 END AS shop FROM generate_series(1, 400) i;
ANALYZE visits, shops;

-- The salted nodes' own lines of a text plan.  Figures that vary become N.
CREATE FUNCTION own_lines(options text, query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT CASE WHEN line ~ 'Participants:|Work Units:|Peak Memory' THEN regexp_replace(line, '[\d.]+', 'N', 'g')
                ELSE regexp_replace(line, ' \(actual.*', '') END
    FROM explained(options, query) line WHERE line !~ 'Buffers:|Planning|Execution Time|Output:'
$$;

-- Whether every tag closes in order, around legal text.  Not every server has libxml.
CREATE FUNCTION is_balanced(document text) RETURNS bool LANGUAGE sql AS $$
    WITH RECURSIVE steps (rest) AS (
        SELECT regexp_replace(document, ' xmlns="[^"]*"', '')
        UNION SELECT regexp_replace(rest, '<([\w-]+)>(?:[^<>&\x01-\x08\x0B-\x1F]|&(?:lt|gt|amp);)*</\1>', '', 'g')
        FROM steps)
    SELECT bool_or(rest = '') FROM steps
$$;
SELECT is_balanced('<a><b>x</b></a>'), is_balanced('<a><b>x</a></b>'), is_balanced(E'<a>\x01</a>');

\pset tuples_only on
\pset format unaligned
\set grouping 'SELECT shop, count(*) FROM visits GROUP BY shop'
\set joining 'SELECT id FROM visits JOIN shops USING (shop)'

-- Text lists the three hottest keys, and VERBOSE all.  A key with no hot value adds no line.
EXPLAIN (COSTS OFF) :grouping;
EXPLAIN (COSTS OFF) :joining;
SELECT own_lines('VERBOSE', :'grouping');
EXPLAIN (COSTS OFF) SELECT count(*) FROM visits GROUP BY country, shop;
EXPLAIN (COSTS OFF) SELECT count(*) FROM visits GROUP BY id;
SET skewsalt.salt_buckets = 1;
EXPLAIN (COSTS OFF) SELECT count(*) FROM visits GROUP BY country;
RESET skewsalt.salt_buckets;
-- Stored work is cut up even for one participant.
EXPLAIN (COSTS OFF) SELECT count(DISTINCT id) FROM visits GROUP BY country;
SELECT own_lines('TIMING OFF', $$SELECT /*+ SKEW(visits, country, ('FR')) */ count(*) FROM visits GROUP BY country$$);

-- ANALYZE adds what happened, which the statistics need not have predicted.
SELECT own_lines('ANALYZE', :'grouping');
SELECT own_lines('ANALYZE, TIMING OFF', :'joining');
SELECT own_lines('ANALYZE, TIMING OFF', 'SELECT count(*) FROM visits GROUP BY lower(country)');
SELECT own_lines('ANALYZE, TIMING OFF', $$SELECT count(*) FROM visits WHERE id % 10 = 0 GROUP BY country$$);
SELECT own_lines('ANALYZE, TIMING OFF', 'SELECT * FROM (' || :'grouping' || ') g WHERE now() IS NULL OFFSET 0');
SELECT (analyzed_node('SELECT count(*) FROM generate_series(1, 20000) i GROUP BY i > 0', 'SaltedAggregate')
        -> 'Observed Hot Keys' -> 0 -> 'Share')::numeric BETWEEN 0.95 AND 1;

-- JSON has typed figures.
SELECT key, jsonb_typeof(value) FROM jsonb_each(analyzed_node(:'grouping', 'SaltedAggregate'))
WHERE key ~ 'Key|Particip|Busiest|Median|Unit|Splits|Memory|Disk|Work' AND key <> 'Workers' ORDER BY key COLLATE "C";
SELECT name, key, value FROM plan_nodes(:'joining', 'ANALYZE'), jsonb_each(node)
WHERE key ~ 'Hot .* Keys' ORDER BY key COLLATE "C";

-- XML and YAML, with values that need escaping or cutting
CREATE TABLE odd AS
SELECT (ARRAY['<a> & "b": ''c'' # d', E'line\nbreak \x01\x7F\u0081\uFFFE \\', repeat('é', 100), ''])[n] AS key
FROM generate_series(1, 4) n, generate_series(1, 500 - 100 * n);
ANALYZE odd;
\set odd 'SELECT count(*) FROM odd GROUP BY key'
SELECT own_lines('VERBOSE', :'odd');
SELECT jsonb_path_query(analyzed_node(:'odd', 'SaltedAggregate'), '$."Observed Hot Keys"[*].Value');
SELECT substring(plan FROM ' *<Hot-Keys>.*</Hot-Keys>') FROM explained('FORMAT XML', :'odd') plan;
SELECT substring(plan FROM ' *Hot Keys:.*Declared: false') FROM explained('FORMAT YAML', :'odd') plan;
SELECT is_balanced(plan), plan ~ '<Observed-.*<Busiest-Rows>'
FROM unnest(ARRAY[:'odd', :'joining']) query, explained('ANALYZE, VERBOSE, FORMAT XML', query) plan;
SELECT regexp_replace(substring(plan FROM ' *Participants:.*Disk Usage: \d+'), '[\d.]+', 'N', 'g')
FROM explained('ANALYZE, FORMAT YAML', :'odd') plan;

-- Each node's output parses as JSON, repeats no property, and is balanced as XML.
SELECT name, is_balanced(xml),
       (SELECT count(*) = count(DISTINCT key) FROM json_object_keys(json::json -> 0 -> 'Plan') key),
       json::json -> 0 -> 'Plan' ->> 'Custom Plan Provider'
FROM (VALUES ('grouping', :'grouping' || ' HAVING count(*) > 1'),
             ('joining', 'SELECT id FROM visits v LEFT JOIN shops s ON s.shop = v.shop AND id > s.shop
                          WHERE coalesce(s.shop, 0) < id'),
             ('exchange', 'SELECT /*+ REBALANCE(4, key) */ * FROM odd')) AS query (name, query),
     explained('ANALYZE, VERBOSE, FORMAT XML', query) xml, explained('ANALYZE, VERBOSE, FORMAT JSON', query) json;

-- Workers' figures reach the leader, and so do spills.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT node -> 'Observed Hot Keys' -> 0 -> 'Value', (node -> 'Participants')::int BETWEEN 1 AND 2,
       node -> 'Busiest Rows' >= node -> 'Median Rows', (node -> 'Median Rows')::int > 0,
       node -> 'Busiest Time' >= node -> 'Median Time', node -> 'Disk Usage'
FROM analyzed_node(:'grouping', 'SaltedAggregate') node;

-- profile() shows the salted nodes and their inputs, and accounts for every row.
SELECT node, count(*), sum(rows_in), sum(rows) FROM skewsalt.profile(:'grouping') GROUP BY node_id, node ORDER BY node_id;
SELECT node, sum(rows), sum(time_ms) FILTER (WHERE participant = 'leader')
FROM skewsalt.profile(:'joining') WHERE node = 'SaltedJoin' GROUP BY node;

SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT (node -> 'Disk Usage')::int > 0, node -> 'Memory Budget', (node -> 'Peak Memory Usage')::int > 0
FROM analyzed_node('SELECT count(*) FROM generate_series(1, 50000) i GROUP BY i', 'SaltedAggregate') node;

DROP TABLE visits, shops, odd;
DROP FUNCTION own_lines, is_balanced;
