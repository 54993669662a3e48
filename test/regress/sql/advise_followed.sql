-- skewsalt.advise() agrees with the plan, and following its advice has the effect that it promises.
LOAD 'skewsalt';
SET session_preload_libraries = skewsalt;
SET max_parallel_workers_per_gather = 0;
SET skewsalt.enable_sort = on;
\pset tuples_only on
\pset format unaligned

CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS customer, i % 1000 AS cents, (i % 7)::bit(3) AS flags,
       ('n' || i % 3)::name AS label
FROM generate_series(1, 30000) i;
CREATE TABLE customers WITH (autovacuum_enabled = off) AS SELECT i AS id, i % 10 AS region FROM generate_series(1, 30000) i;
CREATE INDEX ON orders (id);
CREATE INDEX ON orders (customer, id);
CREATE UNIQUE INDEX ON customers (id);
VACUUM ANALYZE orders, customers;
CREATE TABLE fresh WITH (autovacuum_enabled = off) AS TABLE orders;
CREATE INDEX ON fresh (customer);
CREATE FUNCTION unmarked(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE AGGREGATE unmarked_sum(int) (sfunc = int4pl, stype = int);

-- The first row for the operation, after a check that the rows name just the plan's salted nodes.
CREATE FUNCTION verdict(wanted text, query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    ASSERT ARRAY(SELECT DISTINCT node FROM skewsalt.advise(query) WHERE salted ORDER BY 1)
         = ARRAY(SELECT DISTINCT name FROM plan_nodes(query) WHERE name LIKE 'Salted%' ORDER BY 1), query;
    RETURN (SELECT concat_ws(', ', CASE WHEN salted THEN node END,
                             nullif(reason, CASE WHEN salted AND current_setting('max_parallel_workers_per_gather') = '0'
                                                 THEN 'no workers' END))
            FROM skewsalt.advise(query) WHERE operation IN (wanted, 'query') LIMIT 1);
END $$;

-- That row before and after a remedy, which is a statement or another query.  All is then undone.
CREATE FUNCTION follow(wanted text, query text, remedy text, setup text DEFAULT 'SELECT') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    EXECUTE setup;
    outcome := verdict(wanted, query);
    IF remedy ~ '^SELECT' THEN query := remedy; ELSE EXECUTE remedy; END IF;
    outcome := format('%s -> %s', outcome, verdict(wanted, query));
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN outcome;
END $$;

\set grouping 'SELECT customer, count(DISTINCT cents) FROM orders GROUP BY 1'
\set join 'SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer'
\set lookup 'SELECT (SELECT sum(cents) FROM orders WHERE customer = c.id) FROM customers c'
\set forced 'SET skewsalt.force = on'

-- Settings
SELECT follow('aggregate', :'grouping', 'SET skewsalt.enabled = on', 'SET skewsalt.enabled = off');
SELECT follow(operation, query, format('SET skewsalt.enable_%s = on', setting), format('SET skewsalt.enable_%s = off', setting))
FROM (VALUES ('aggregate', 'aggregate', :'grouping'), ('join', 'join', :'join'), ('lookup', 'subquery', :'lookup'),
             ('window', 'window', 'SELECT rank() OVER (PARTITION BY customer ORDER BY cents) FROM orders'),
             ('sort', 'sort', 'SELECT * FROM orders ORDER BY cents'),
             ('reduction', 'reduce', 'SELECT count(*) FROM orders a JOIN orders b USING (customer)')) AS cases (operation, setting, query);
SELECT follow('distinct', 'SELECT DISTINCT rank() OVER (ORDER BY cents) FROM orders', 'SET skewsalt.enable_window = on',
              :'forced' || '; SET skewsalt.enable_window = off');
SELECT follow('aggregate', :'grouping', 'SET session_preload_libraries = skewsalt', 'RESET session_preload_libraries');
SET compute_query_id = on;
SELECT follow('aggregate', :'grouping', 'RESET skewsalt.excluded_queries', format('SET skewsalt.excluded_queries = %L', id[1]))
FROM explained('VERBOSE', :'grouping') line, regexp_match(line, 'Query Identifier: (.*)') id WHERE id IS NOT NULL;
RESET compute_query_id;

-- The planner's own plan seemed better.
SELECT follow('aggregate', 'SELECT count(*) FROM orders GROUP BY customer LIMIT 1', :'forced');
SELECT follow('join', :'join' || ' LIMIT 1', :'forced');
SELECT follow('set operation', 'SELECT id FROM orders WHERE id < 9 INTERSECT SELECT id FROM customers WHERE id < 9', :'forced');
SELECT follow('aggregate', 'SELECT count(*) FROM fresh GROUP BY customer LIMIT 1', 'ANALYZE fresh');
SELECT follow('aggregate', 'SELECT count(DISTINCT cents) FROM fresh WHERE customer = 7 AND id < 0', 'ANALYZE fresh',
              'ANALYZE fresh; UPDATE fresh SET id = -id');
VACUUM FULL ANALYZE fresh;
INSERT INTO fresh SELECT o.* FROM orders o, generate_series(1, 3);
SELECT follow('aggregate', 'SELECT count(*) FROM fresh GROUP BY customer LIMIT 1', 'ANALYZE fresh');
SELECT follow('reduction', 'SELECT sum(a.id # b.id) FROM orders a JOIN orders b USING (customer)',
              'SELECT sum(a.id), sum(b.id) FROM orders a JOIN orders b USING (customer)');

-- The query's text or its functions
SELECT follow('aggregate', 'SELECT count(*) FROM orders GROUP BY unmarked(customer)', 'ALTER FUNCTION unmarked STABLE PARALLEL SAFE', :'forced');
SELECT follow('aggregate', 'SELECT unmarked_sum(cents) FROM orders GROUP BY customer',
              'CREATE OR REPLACE AGGREGATE unmarked_sum(int) (sfunc = int4pl, stype = int, parallel = safe)', :'forced');
SELECT follow(operation, query, remedy, :'forced') FROM (VALUES
    ('aggregate', 'SELECT /*+ NO_SKEW */ count(*) FROM orders GROUP BY customer', 'SELECT count(*) FROM orders GROUP BY customer'),
    ('join', :'join' || ' FOR UPDATE', :'join'),
    ('aggregate', 'SELECT sum(cents * random()) FROM orders GROUP BY customer',
                  'SELECT s * random() FROM (SELECT sum(cents) s FROM orders GROUP BY customer) o'),
    ('lookup', 'SELECT (SELECT sum(cents) * random() FROM orders WHERE customer = c.id) FROM customers c',
               'SELECT random() * (SELECT sum(cents) FROM orders WHERE customer = c.id) FROM customers c'),
    ('join', 'SELECT r FROM (SELECT customer, ROW(id, cents) r FROM orders OFFSET 0) o JOIN customers c ON c.id = o.customer',
             'SELECT cents FROM (SELECT customer, id, cents FROM orders OFFSET 0) o JOIN customers c ON c.id = o.customer'),
    ('aggregate', 'SELECT count(*) FROM orders GROUP BY flags', 'SELECT count(*) FROM orders GROUP BY flags::int'),
    ('join', 'SELECT * FROM customers c, LATERAL (SELECT * FROM orders WHERE customer = c.id OFFSET 0) o', :'join'),
    ('join', 'SELECT o.id FROM orders o FULL JOIN customers c ON c.id = o.customer WHERE now() IS NOT NULL',
             'SELECT * FROM (SELECT o.id FROM orders o FULL JOIN customers c ON c.id = o.customer OFFSET 0) j WHERE now() IS NOT NULL'),
    ('aggregate', 'SELECT 7, count(*) FROM orders GROUP BY ROLLUP (customer, 1)',
                  'SELECT count(*) FROM (SELECT customer, 7 AS seven FROM orders OFFSET 0) o GROUP BY ROLLUP (customer, seven)'),
    ('aggregate', 'SELECT percentile_disc((SELECT 0.5 WHERE customer > 0)) WITHIN GROUP (ORDER BY cents) FROM orders GROUP BY customer',
                  'SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY cents) FROM orders GROUP BY customer'),
    ('reduction', 'SELECT array_agg(a.id) FROM (SELECT * FROM orders ORDER BY id) a JOIN orders b USING (customer)',
                  'SELECT array_agg(a.id ORDER BY a.id) FROM orders a JOIN orders b USING (customer)'),
    ('reduction', 'SELECT count(*) FROM orders a JOIN orders b USING (label)',
                  'SELECT count(*) FROM orders a JOIN orders b USING (cents)')) AS cases (operation, query, remedy);
SELECT follow('sort', 'SELECT * FROM orders ORDER BY cents LIMIT (SELECT 20000)', 'SELECT * FROM orders ORDER BY cents LIMIT 20000');
SELECT follow('window', 'SELECT sum(cents::float8) OVER (PARTITION BY customer ORDER BY cents) FROM orders',
              'SELECT sum(cents) OVER (PARTITION BY customer ORDER BY cents) FROM orders', :'forced');
SELECT follow('aggregate', format(query, repeat(', (SELECT 2)', 1000)), format(query, ''))
FROM concat('SELECT count(DISTINCT cents) FROM orders WHERE id <> ALL (ARRAY[2%s]) GROUP BY customer') query;
SELECT follow('aggregate', $$SELECT count(DISTINCT cents) FROM orders WHERE label <> current_setting('role') AND unmarked(id) > 0 GROUP BY customer$$,
              'ALTER FUNCTION unmarked STABLE PARALLEL SAFE');
SELECT follow('window', format('SELECT %s, %s FROM orders', string_agg(call, ', ') FILTER (WHERE n < 7), string_agg(call, ', ') FILTER (WHERE n >= 7)),
              format('SELECT *, %s FROM (SELECT *, %s FROM orders) o', string_agg(call, ', ') FILTER (WHERE n < 7), string_agg(call, ', ') FILTER (WHERE n >= 7)),
              :'forced')
FROM generate_series(1, 13) n, format('rank() OVER (PARTITION BY customer ORDER BY cents + %s)', n) call;

-- A way out for the first rows
\set latest 'SELECT id FROM orders WHERE customer IN (7, 9) AND %s ORDER BY id DESC LIMIT 3'
SELECT follow('first rows', query, remedy) FROM (VALUES
    (format(:'latest', '9 / cents > 0'), format(:'latest', 'cents > 0')),
    ('SELECT customer, sum(9 / (cents + 1)) FROM orders WHERE cents = 3 GROUP BY 1 ORDER BY 1 LIMIT 3',
     'SELECT customer, 9 / s FROM (SELECT customer, sum(cents) s FROM orders WHERE cents = 3 GROUP BY 1 ORDER BY 1 LIMIT 3) o'),
    ('SELECT id, g FROM orders, generate_series(1, 1) g WHERE cents = 3 ORDER BY id DESC LIMIT 3',
     'SELECT id, g FROM (SELECT id FROM orders WHERE cents = 3 ORDER BY id DESC LIMIT 3) o, generate_series(1, 1) g')) AS cases (query, remedy);

-- The error guard
CREATE TABLE attributes AS SELECT i AS id, i <= 3 AS is_number FROM generate_series(1, 300) i;
ALTER TABLE attributes ADD PRIMARY KEY (id);
CREATE TABLE facts AS SELECT attribute, CASE WHEN attribute <= 3 THEN i::text ELSE 'word' END AS value, i AS number
FROM generate_series(1, 30000) i, LATERAL (SELECT CASE WHEN i % 2 = 0 THEN 1 ELSE 1 + i / 2 % 300 END AS attribute) a;
CREATE INDEX ON facts (attribute);
ANALYZE attributes, facts;
\set numbers 'SELECT count(*) FROM attributes a JOIN facts f ON f.attribute = a.id WHERE is_number AND '
SELECT follow('join', :'numbers' || 'value::int > 5', :'numbers' || 'number > 5');
SELECT follow('aggregate', 'SELECT customer, sum(9 / (cents + 1)), count(DISTINCT cents) FROM orders GROUP BY 1 ORDER BY 1 LIMIT 5',
              'SELECT customer, 9 / s, n FROM (SELECT customer, sum(cents) s, count(DISTINCT cents) n FROM orders GROUP BY 1 ORDER BY 1 LIMIT 5) o',
              :'forced');

-- Workers
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = '64kB';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SELECT follow('aggregate', :'grouping', format('SET %s = %s', name, good), format('SET %s = %s', name, bad))
FROM (VALUES ('parallel_setup_cost', '1e6', '0'), ('parallel_tuple_cost', '1000', '0')) AS settings (name, bad, good);
SELECT follow('aggregate', 'SELECT /*+ COALESCE(1) */ count(DISTINCT cents) FROM orders GROUP BY customer',
              'SELECT /*+ COALESCE(3) */ count(DISTINCT cents) FROM orders GROUP BY customer');
SELECT follow('aggregate', 'SELECT count(DISTINCT cents) FROM orders GROUP BY unmarked(customer)', 'ALTER FUNCTION unmarked PARALLEL SAFE',
              'ALTER FUNCTION unmarked STABLE');
SELECT follow('aggregate', 'SELECT count(DISTINCT i) FROM generate_series(1, 100000) i GROUP BY i % 9', :'grouping');
SELECT follow('aggregate', 'SELECT ARRAY(SELECT n + c.id FROM (SELECT count(DISTINCT cents) n FROM orders GROUP BY customer) o) FROM customers c',
              :'grouping');
SET max_parallel_workers_per_gather = 0;

-- A generic plan says that it is for an average key, and the hot key's value gives the other plan.
\set tenant 'SELECT count(DISTINCT cents) FROM orders WHERE customer = $1'
SELECT operation, salted, reason FROM skewsalt.advise(:'tenant');
SELECT operation, salted FROM skewsalt.advise(:'tenant', '{7}');
SELECT operation, reason FROM skewsalt.advise(:'tenant', '{9}');

-- Both costs are given, and the node that was chosen by cost has the lower.
SELECT salted, costs[1]::float8 < costs[2]::float8
FROM unnest(ARRAY[:'grouping', :'join']) query, skewsalt.advise(query),
     regexp_match(advice, 'Our path costs (\d+), and core''s (\d+)\.$') costs
WHERE costs IS NOT NULL;

-- The nodes that have no verdict come from the finished plan.
CREATE FUNCTION rows_for(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', operation, relations, node, top_value, CASE WHEN NOT salted THEN reason END)
    FROM skewsalt.advise(query), verdict('', query) ORDER BY operation COLLATE "C", node COLLATE "C"
$$;
SET skewsalt.min_scan_rows = 0;
SELECT rows_for('SELECT id FROM orders WHERE cents = 7');
RESET skewsalt.min_scan_rows;
SELECT rows_for('SELECT /*+ REPARTITION(4) */ id FROM orders');
SELECT rows_for('SELECT id FROM orders WHERE customer IN (7, 9) ORDER BY id DESC LIMIT 3');
SET skewsalt.force = on;
SELECT rows_for('SELECT o.id FROM customers c JOIN orders o ON o.customer = c.id WHERE c.id < 9');
SELECT rows_for('SELECT ARRAY(SELECT id FROM orders WHERE cents = c.id) FROM customers c');
SET work_mem = '64kB';
SELECT rows_for('SELECT id NOT IN (SELECT cents FROM orders) FROM customers');
RESET work_mem;
SET max_parallel_workers_per_gather = 2;
SELECT line FROM rows_for('WITH o AS (SELECT * FROM orders WHERE cents > 1) SELECT count(*) FROM o a JOIN o b USING (id)') line WHERE line ~ '^cte';
SET max_parallel_workers_per_gather = 0;
RESET skewsalt.force;

-- A subquery is called cached just if it is, and a LATERAL one's few rows are no sign of little work.
\set lateral 'SELECT c.id, j FROM customers c LEFT JOIN LATERAL (SELECT json_agg(o) j FROM (SELECT id FROM orders WHERE customer = c.id ORDER BY cents LIMIT 3) o) l ON true WHERE c.id < 3000'
SELECT line FROM rows_for(:'lateral') line WHERE line ~ '^(join|lookup)';
SET skewsalt.enable_subquery = off;
SELECT line FROM rows_for(:'lateral') line WHERE line ~ '^lookup';
RESET skewsalt.enable_subquery;
SELECT line FROM rows_for(:'lookup' || ' WHERE id = 9') line WHERE line ~ '^lookup';

-- A loop or a subquery that is left to core still shows the hot key that it will meet.
BEGIN;
SET LOCAL skewsalt.enable_join = off;
SET LOCAL skewsalt.enable_subquery = off;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SELECT operation, node, top_value, reason
FROM unnest(ARRAY[:'join' || ' WHERE c.id < 9 AND region = 7', :'lookup']) query, skewsalt.advise(query)
WHERE NOT salted AND hot_columns <> '{}' AND (operation = 'lookup' OR node = 'Nested Loop');
COMMIT;

-- COPY and DECLARE
SELECT operation, node FROM skewsalt.advise(format('COPY (%s) TO STDOUT', :'grouping'));
SET cursor_tuple_fraction = 1;
SELECT verdict('aggregate', format('DECLARE c %s CURSOR FOR %s', options, :'grouping')) FROM unnest('{NO SCROLL, SCROLL}'::text[]) options;
RESET cursor_tuple_fraction;
SELECT verdict('lookup', 'DECLARE c CURSOR FOR ' || :'lookup');
SELECT count(*) FROM skewsalt.advise('DECLARE c CURSOR FOR TABLE orders');
SELECT skewsalt.advise('COPY orders TO STDOUT');
SELECT sum(rows) FROM skewsalt.profile('COPY (TABLE customers) TO STDOUT');
SELECT skewsalt.profile('COPY (DELETE FROM orders RETURNING id) TO STDOUT');

DROP TABLE orders, customers, fresh, attributes, facts;
DROP FUNCTION rows_for, follow, verdict, unmarked;
DROP AGGREGATE unmarked_sum(int);
