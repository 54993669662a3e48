-- SaltedAggregate without good statistics: hot keys found while it runs, splits, and inputs that change their nature.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- The statistics know only key -1, which is gone.  Key 0 comes after 20,000 keys that are seen once.
CREATE TABLE imports (id int, key int) WITH (autovacuum_enabled = off);
INSERT INTO imports SELECT id, -1 FROM generate_series(1, 100) id;
ANALYZE imports;
DELETE FROM imports;
INSERT INTO imports SELECT id, CASE WHEN id <= 20000 OR id % 10 = 0 THEN id ELSE 0 END
FROM generate_series(1, 50000) id;

\set plain 'SELECT key, count(*), max(id::text) FROM imports GROUP BY key'
\set ranked 'SELECT key, count(DISTINCT id), percentile_disc(0.3) WITHIN GROUP (ORDER BY id) FROM imports GROUP BY key'
\set digest 'SELECT count(*), sum(hashtext(g::text)) FROM (%s) g'

SELECT mode, jsonb_path_query_array(node, '$."Hot Keys".Value'), jsonb_path_query_array(node, '$."Observed Hot Keys".Value')
FROM unnest('{serial, 4 workers, not adaptive}'::text[]) mode, analyzed_node(:'plain', 'SaltedAggregate', mode) node;
SELECT same_rows(format(:'digest', :'plain'), 'SaltedAggregate', '64kB');
SELECT same_rows(format(:'digest', :'ranked'), 'SaltedAggregate', '^4 workers|^not adaptive, 64kB');

-- An expression hides the key from any statistics.
SELECT jsonb_path_query_array(analyzed_node('SELECT key + 5, count(*) FROM imports GROUP BY 1', 'SaltedAggregate', 'serial'),
                              '$."Observed Hot Keys".Value');

-- Salting is what keeps the hot group from being one unit of work.
SELECT mode, (analyzed_node(:'ranked', 'SaltedAggregate', mode) -> 'Largest Unit')::numeric < 5 AS spread
FROM unnest('{4 workers, no salt}'::text[]) mode;

-- With the sketch blinded, the key fills its partition.  Both settings must allow the split.
SET skewsalt.hot_threshold = 1;
CREATE FUNCTION splits(query text, factor numeric, min_size text, mode text) RETURNS bool LANGUAGE sql AS $$
    SELECT set_config('skewsalt.split_factor', factor::text, true), set_config('skewsalt.split_min_size', min_size, true);
    SELECT (analyzed_node(query, 'SaltedAggregate', mode) -> 'Splits')::int > 0;
$$;
SELECT factor, min_size, mode, splits(:'plain', factor, min_size, mode)
FROM (VALUES (5, '64kB', 'serial, 64kB'), (50, '64kB', 'serial, 64kB'), (5, '10MB', 'serial, 64kB'),
             (5, '64kB', 'not adaptive, 64kB')) AS cases (factor, min_size, mode);

-- Split every partition that is above the median.
SET skewsalt.split_min_size = 0;
SET skewsalt.split_factor = 1;
SELECT same_rows(format(:'digest', :'plain'), 'SaltedAggregate', '^(serial|4 workers|idle leader), 64kB');
SELECT same_rows(format(:'digest', :'ranked'), 'SaltedAggregate', '^4 workers, 64kB');
RESET ALL;

-- The first stage grows on clustered keys, gives up on unique ones, and tries again when the keys become few.
SELECT same_rows(format(:'digest', $$SELECT CASE WHEN i < 170000 THEN i / 5 WHEN i < 450000 THEN i ELSE i % 500 END, sum(i)
                                     FROM (SELECT generate_series(1, 500000)) s (i) GROUP BY 1$$),
                 'SaltedAggregate', '^serial, 64kB');
SET work_mem = '16MB';
SELECT same_rows(format(:'digest', 'SELECT i / 5, sum(i) FROM (SELECT generate_series(1, 200000)) s (i) GROUP BY 1'),
                 'SaltedAggregate', '^serial$');

-- More hot keys than the node keeps track of.
SET skewsalt.hot_threshold = 0.001;
SELECT same_rows('SELECT id % 200, count(DISTINCT key), percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM imports GROUP BY 1',
                 'SaltedAggregate', '^4 workers');
DROP FUNCTION splits;
DROP TABLE imports;
