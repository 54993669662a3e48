-- SaltedJoin without good statistics: hot keys found on either side while it runs, and splits.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- The statistics know only key -1, which is gone.  The real hot keys come late in each table.
CREATE TABLE probes (id int, key int) WITH (autovacuum_enabled = off);
CREATE TABLE builds (id int, key int) WITH (autovacuum_enabled = off);
INSERT INTO probes SELECT id, -1 FROM generate_series(1, 100) id;
INSERT INTO builds SELECT id, -1 FROM generate_series(1, 100) id;
ANALYZE probes, builds;
DELETE FROM probes;
DELETE FROM builds;
INSERT INTO probes SELECT id, CASE WHEN id <= 8000 THEN id ELSE id % 3 * 10000 + 7 END
FROM generate_series(1, 30000) id;
INSERT INTO builds SELECT id, CASE WHEN id <= 6000 THEN id * 2 + 1 ELSE 50 END FROM generate_series(1, 12000) id;
INSERT INTO builds SELECT 0, 10007 FROM generate_series(1, 3);

-- Of the hot probe keys, 7 has one partner, 10007 has four and 20007 has none.
SELECT $$SELECT /*+ SHUFFLE_HASH(b) */ count(*), sum(p.id), sum(b.id), sum(p.id * b.id)
         FROM probes p %s JOIN builds b USING (key)$$ AS query \gset
SELECT mode, jsonb_path_query_array(node, '$."Hot Probe Keys".Value'),
       ARRAY(SELECT jsonb_path_query(node, '$."Observed Hot Probe Keys".Value') ->> 0 ORDER BY 1),
       jsonb_path_query_array(node, '$."Observed Hot Build Keys".Value')
FROM unnest('{serial, 4 workers, not adaptive}'::text[]) mode, analyzed_node(format(:'query', 'INNER'), 'SaltedJoin', mode) node;
SELECT type, same_rows(format(:'query', type), 'SaltedJoin') FROM unnest('{INNER, LEFT, FULL}'::text[]) type;

-- The hot probe keys' rows are joined as they are read, so no stored unit holds them.
SELECT mode, (analyzed_node(format(:'query', 'LEFT'), 'SaltedJoin', mode) -> 'Largest Unit')::numeric < 20 AS spread
FROM unnest('{4 workers, no salt}'::text[]) mode;

-- With the sketch blinded, the keys fill their partitions.  Both settings must allow a split.
SET skewsalt.hot_threshold = 1;
SET skewsalt.salt_buckets = 4;
CREATE FUNCTION splits(query text, factor numeric, min_size text, mode text) RETURNS bool LANGUAGE sql AS $$
    SELECT set_config('skewsalt.split_factor', factor::text, true), set_config('skewsalt.split_min_size', min_size, true);
    SELECT (analyzed_node(query, 'SaltedJoin', mode) -> 'Splits')::int > 0;
$$;
SELECT factor, min_size, mode, splits(format(:'query', 'FULL'), factor, min_size, mode)
FROM (VALUES (5, '16kB', '4 workers'), (1000, '16kB', '4 workers'), (5, '10MB', '4 workers'), (5, '16kB', 'not adaptive'))
     AS cases (factor, min_size, mode);

-- Split every partition that is above the median.
SET skewsalt.split_min_size = 0;
SET skewsalt.split_factor = 1;
SELECT same_rows(format(:'query', 'FULL'), 'SaltedJoin', '^serial|^4 workers');
RESET ALL;

-- More hot keys than the node keeps track of, several to a partition.
SET skewsalt.hot_threshold = 0.001;
SELECT same_rows($$SELECT /*+ SHUFFLE_HASH(b) */ count(*), sum(p.id), sum(b.id), sum(p.id * b.id)
                   FROM (SELECT * FROM probes WHERE id <= 4000) p FULL JOIN builds b ON p.id % 140 = b.id % 150 + 20$$,
                 'SaltedJoin', '^serial|^4 workers');
DROP FUNCTION splits;
DROP TABLE probes, builds;
