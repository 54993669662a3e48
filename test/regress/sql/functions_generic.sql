-- compare() and profile() on the generic plan, and what profile() counts beneath salted nodes.
LOAD 'skewsalt';
SET max_parallel_workers_per_gather = 0;
\pset tuples_only on
\pset format unaligned

CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS customer, i % 1000 AS cents FROM generate_series(1, 30000) i;
CREATE TABLE customers WITH (autovacuum_enabled = off) AS SELECT i AS id, i % 100 AS region FROM generate_series(1, 30000) i;
CREATE INDEX ON orders (customer);
VACUUM ANALYZE orders, customers;

-- A range's generic plan expects few rows.  A hot key gets its second plan, as in an application.
CREATE VIEW plans AS
SELECT label, EXISTS (SELECT FROM skewsalt.profile(query, parameters) WHERE node = 'SaltedAggregate') AS is_salted,
       (skewsalt.compare(query, parameters, 1)).same_rows
FROM (VALUES ('range', 'SELECT count(DISTINCT cents) FROM orders WHERE id BETWEEN $1 AND $2', '{1, 30000}'::text[]),
             ('hot key', 'SELECT count(DISTINCT cents) FROM orders WHERE customer = $1', '{7}')) AS cases (label, query, parameters);
TABLE plans;
SET plan_cache_mode = force_generic_plan;
SET skewsalt.control_rate = 1;
TABLE plans;
RESET plan_cache_mode;
RESET skewsalt.control_rate;

-- A scan's rows_in has the rows that a join's keys or a sort's cutoff removed.
SET skewsalt.force = on;
SET skewsalt.enable_keyed_scan = off;
SELECT node, rows_in, rows < 1000 FROM skewsalt.profile('SELECT o.id FROM orders o JOIN customers c ON c.id = o.id WHERE region = 1')
WHERE node ~ 'Scan' ORDER BY node;
SET skewsalt.enable_sort = on;
SELECT node, rows_in, rows < 30000 FROM skewsalt.profile('SELECT * FROM orders ORDER BY id LIMIT 5') WHERE node ~ 'Scan';
SELECT node, rows_in FROM skewsalt.profile('SELECT ARRAY(SELECT id FROM orders WHERE cents = c.id) FROM customers c WHERE id = 1')
WHERE node ~ 'on orders';

-- So has an Index Only Scan's, though EXPLAIN does not count them as its filter's.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
\set by_index 'SELECT customer FROM orders o JOIN customers c ON c.id = o.customer WHERE region = 1 AND customer <> 7'
SELECT node, rows_in, rows < 1000 FROM skewsalt.profile(:'by_index') WHERE node ~ 'on o$';
SELECT analyzed_node(:'by_index', 'Index Only Scan') -> 'Rows Removed by Filter';
RESET enable_seqscan;
RESET enable_bitmapscan;
RESET skewsalt.enable_keyed_scan;

-- No time is counted twice, so the nodes' times add up to no more than the call's.
CREATE FUNCTION fits(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    total numeric := (SELECT sum(time_ms) FROM skewsalt.profile(query) WHERE participant = 'leader');
BEGIN
    RETURN total BETWEEN 100 AND 1000 * extract(epoch FROM clock_timestamp() - began);
END $$;
CREATE FUNCTION slow() RETURNS SETOF int STABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NEXT 1; END';
SELECT fits(query) FROM unnest(ARRAY[
    'SELECT count(*) FROM orders WHERE id > (SELECT * FROM slow())',
    'WITH a AS MATERIALIZED (SELECT * FROM slow()), b AS MATERIALIZED (TABLE a) SELECT * FROM a, b',
    'SELECT (SELECT count(*) FROM orders WHERE id > (SELECT * FROM slow()))',
    'SELECT count(*) FROM orders WHERE id IN (SELECT * FROM slow()) OR id = 0']) query;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT fits('WITH o AS (SELECT id FROM orders WHERE id > (SELECT * FROM slow())) SELECT count(*) FROM o a JOIN o b USING (id)');

DROP VIEW plans;
DROP TABLE orders, customers;
DROP FUNCTION fits, slow;
