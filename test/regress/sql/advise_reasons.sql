-- skewsalt.advise(): a row for each join and grouping, and every reason that it can give for them.
LOAD 'skewsalt';
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = '64kB';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS customer, i % 1000 AS cents,
       CASE WHEN i % 5 > 0 THEN 'US' ELSE 'C' || i END AS country, (i % 7)::bit(3) AS flags
FROM generate_series(1, 30000) i;
CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 1000 AS region FROM generate_series(1, 30000) i;
CREATE TABLE tiny AS SELECT 1 AS id;
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE customers ADD PRIMARY KEY (id);
VACUUM ANALYZE orders, customers, tiny;

CREATE FUNCTION why(query text, wanted text DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s of %s: %s', operation, array_to_string(relations, ', '),
                  concat_ws(': ', CASE WHEN salted THEN node END, reason, regexp_replace(CASE WHEN reason > '' THEN advice END, ' Our path costs.*', '')))
    FROM skewsalt.advise(query) WHERE operation = coalesce(wanted, operation)
$$;

-- Calling advise() loads the library, so it says when other connections would not have it.
SET skewsalt.force = on;
\set both 'SELECT country, count(*) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY country'
SELECT operation, relations, node, salted, hot_columns, top_value, top_frequency, reason FROM skewsalt.advise(:'both');
SET session_preload_libraries = skewsalt;
\pset tuples_only on
\pset format unaligned
SELECT why(:'both');

-- Every query block is covered, once.
SELECT why('WITH totals AS MATERIALIZED (SELECT customer, sum(cents) FROM orders in_cte GROUP BY 1)
            SELECT (SELECT count(DISTINCT region) FROM customers in_subplan), *
            FROM (SELECT DISTINCT country FROM orders in_subquery) d
            UNION ALL SELECT count(*), NULL FROM (TABLE totals LIMIT 1) t') ORDER BY 1;
SELECT why('SELECT * FROM orders');
SELECT hot_columns, top_value FROM skewsalt.advise('SELECT count(*) FROM orders GROUP BY country, customer');
SELECT relations, hot_columns
FROM skewsalt.advise('SELECT DISTINCT "A; b" FROM orders AS "x""y" (id, "A; b")');
SET geqo_threshold = 2;
SELECT count(*), bool_and(salted) FROM skewsalt.advise(
    'SELECT * FROM orders a JOIN orders b USING (cents) JOIN orders c USING (cents) JOIN orders d USING (cents)');
RESET geqo_threshold;

-- A reduction hides no key.
\set weighted 'SELECT a.country, count(*) FROM orders a JOIN orders b USING (customer) GROUP BY 1'
SELECT salted_nodes(:'weighted');
SELECT operation, relations, node, hot_columns, top_value, reason FROM skewsalt.advise(:'weighted');
SELECT node, count(DISTINCT node_id), sum(rows) FILTER (WHERE node_id = 1 OR node ~ 'Scan')
FROM skewsalt.profile(:'weighted') GROUP BY node ORDER BY node COLLATE "C";

-- The node cannot run the query.
CREATE FUNCTION unmarked(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE AGGREGATE unmarked_sum(int) (sfunc = int4pl, stype = int);
\set join 'SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer'
SELECT why(:'join' || ' FOR UPDATE');
SELECT why('DELETE FROM orders o USING customers c WHERE c.id = o.customer');
SELECT why('SELECT count(*) FROM orders GROUP BY unmarked(customer)');
SELECT why('SELECT count(*) FROM orders GROUP BY random()');
SELECT why('SELECT r FROM (SELECT customer, ROW(id, cents) AS r FROM orders OFFSET 0) o
            JOIN customers c ON c.id = o.customer');
SELECT why('SELECT count(*) FROM orders GROUP BY flags');
SELECT why('SELECT o.id FROM orders o JOIN customers c ON c.id::money = o.customer::money');
SELECT why('SELECT * FROM orders o JOIN LATERAL generate_series(1, o.cents) n ON n = o.customer');
SELECT why('SELECT o.id FROM orders o FULL JOIN customers c ON c.id = o.customer WHERE now() IS NOT NULL');
SELECT why('SELECT /*+ NO_SKEW */ count(*) FROM orders GROUP BY customer');
SELECT why('SELECT /*+ MERGE(c) */ o.id FROM orders o JOIN customers c ON c.id = o.customer');
SELECT why('SELECT 7, count(*) FROM orders GROUP BY ROLLUP (country, customer, 1)');
SELECT why('SELECT DISTINCT ON (customer) * FROM orders');
SELECT why('SELECT DISTINCT rank() OVER (ORDER BY cents) FROM orders');
SELECT why('SELECT unmarked_sum(cents) FROM orders GROUP BY customer');
SELECT why('SELECT percentile_disc((SELECT 0.5 WHERE customer > 0)) WITHIN GROUP (ORDER BY cents)
            FROM orders GROUP BY customer');
SELECT why('SELECT customer FROM orders UNION SELECT id FROM customers');
SELECT why('SELECT flags FROM orders a UNION SELECT flags FROM orders b EXCEPT SELECT flags FROM orders c');
SELECT why('(TABLE tiny EXCEPT SELECT id FROM orders LIMIT 9) UNION SELECT id FROM customers');
SET skewsalt.enabled = off;
SELECT why(:'both');
SELECT why('SELECT id FROM orders INTERSECT SELECT id FROM customers');
RESET skewsalt.enabled;

-- It runs, but alone.
ALTER FUNCTION unmarked STABLE;
SELECT why('SELECT count(*) FROM orders GROUP BY unmarked(customer)');
ALTER FUNCTION unmarked PARALLEL SAFE;
SELECT why('SELECT count(*) FROM orders GROUP BY unmarked(customer)');
SELECT why('SELECT count(*) FROM (TABLE orders LIMIT 20000) o GROUP BY customer');
SELECT why('SELECT count(*) FROM generate_series(1, 100000) i GROUP BY i');
SELECT why('SELECT /*+ COALESCE(1) */ count(*) FROM orders GROUP BY customer');
SET max_parallel_workers_per_gather = 0;
SELECT why(:'both');
SET max_parallel_workers_per_gather = 2;

-- It could run, but is not worth it.
RESET parallel_setup_cost;
RESET parallel_tuple_cost;
RESET skewsalt.force;
SELECT why('SELECT count(*) FROM tiny GROUP BY id');
SELECT why('SELECT ARRAY(SELECT n + c.id FROM (SELECT count(DISTINCT cents) n FROM orders GROUP BY customer) o) FROM customers c');
-- No semijoin is possible until both tables are joined, so core makes the subquery unique.
SET enable_nestloop = off;
SELECT DISTINCT reason, advice
FROM skewsalt.advise('SELECT * FROM customers a, customers b WHERE (a.id, b.id) IN (SELECT customer, cents FROM orders)')
WHERE reason = 'join type';
RESET enable_nestloop;

-- An index gives core the first group at once, so it wins on cost whatever the statistics say.
CREATE TABLE events WITH (autovacuum_enabled = off) AS SELECT id, customer FROM orders;
CREATE INDEX ON events (id);
CREATE INDEX ON events (customer);
\set first 'count(*) FROM events GROUP BY customer LIMIT 1'
SELECT why('SELECT ' || :'first');
ANALYZE events;
SELECT why('SELECT ' || :'first');
SELECT why('SELECT /*+ SKEW(events, customer) */ ' || :'first');
INSERT INTO events SELECT -i, 0 FROM generate_series(1, 90000) i;
SELECT why('SELECT count(*) FROM events GROUP BY id LIMIT 1');

-- A chain of lookups gets no path of ours, however large its tables are.
SELECT why('SELECT * FROM orders o JOIN customers c ON c.id = o.customer WHERE o.id = 9');

-- Nothing is run.
SELECT why('SELECT count(*) FROM tiny WHERE pg_sleep(3600) IS NULL');
SELECT why('INSERT INTO tiny SELECT count(*) FROM tiny');
SELECT count(*) FROM tiny;

SELECT skewsalt.advise('SELECT 1; DROP TABLE tiny');
SELECT skewsalt.advise('');
SELECT skewsalt.advise('DROP TABLE tiny');
SELECT skewsalt.advise('EXPLAIN SELECT 1');
SELECT skewsalt.advise('SELECT * FROM nowhere');
SELECT skewsalt.advise('SELECT count(*) FROM orders GROUP BY customer + 1 / 0');
SELECT why('SELECT count(*) FROM tiny GROUP BY id');

DROP TABLE orders, customers, tiny, events;
DROP FUNCTION why, unmarked;
DROP AGGREGATE unmarked_sum(int);
