-- Row estimates that know the hot keys.  The tables are small enough for ANALYZE to read them whole.
LOAD 'skewsalt';
SET max_parallel_workers_per_gather = 0;
CREATE TABLE regions AS SELECT i AS id, 'region ' || i AS name FROM generate_series(1, 50) i;
CREATE TABLE tenants AS
SELECT i::bigint AS id, 'tenant ' || i AS name, 1 + i % 50 AS region, i - 1 AS quota, CASE i WHEN 1 THEN '(' END AS pattern,
       jsonb_build_object('tier', i) AS settings, repeat('x', 100) AS padding
FROM generate_series(1, 2000) i;
CREATE TABLE orders AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 1 ELSE 1 + i / 2 % 2000 END AS tenant FROM generate_series(1, 20000) i;
CREATE TABLE items AS
SELECT CASE WHEN i % 2 = 0 THEN 2 ELSE 1 + i * 7 % 20000 END AS order_id FROM generate_series(1, 30000) i;
CREATE TABLE notes AS SELECT CASE WHEN i % 50 = 0 THEN 1 ELSE i END AS tenant FROM generate_series(1, 2000) i;
CREATE TABLE sales (tenant int, part int) PARTITION BY HASH (part);
CREATE TABLE sales_0 PARTITION OF sales FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO sales SELECT tenant, id % 1000 FROM orders;
CREATE TABLE prices AS SELECT DISTINCT tenant, part FROM sales;
ALTER TABLE tenants ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE prices ADD PRIMARY KEY (tenant, part);
CREATE INDEX ON orders (tenant);
CREATE INDEX ON items (order_id);
ANALYZE regions, tenants, orders, items, notes, sales, prices;

CREATE FUNCTION estimate(query text, corrected bool) RETURNS numeric LANGUAGE sql AS $$
    SELECT set_config('skewsalt.enable_estimates', corrected::text, true);
    SELECT (node -> 'Plan Rows')::numeric FROM plan_nodes(query, 'COSTS') LIMIT 1;
$$ SET skewsalt.enable_estimates = on;
CREATE FUNCTION verdict(estimate numeric, actual numeric) RETURNS text LANGUAGE sql
    RETURN CASE WHEN estimate > 1.6 * greatest(actual, 1) THEN 'high'
                WHEN estimate < actual / 1.6 THEN 'low' ELSE 'right' END;
CREATE FUNCTION judged(query text, OUT actual bigint, OUT core text, OUT ours text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) q', query) INTO actual;
    core := verdict(estimate(query, false), actual);
    ours := verdict(estimate(query, true), actual);
END $$;

CREATE VIEW joins (label, query) AS
SELECT label, 'SELECT 1 FROM ' || body FROM (VALUES
    ('no filter', $$tenants t JOIN orders o ON o.tenant = t.id$$),
    ('the whale', $$tenants t JOIN orders o ON o.tenant = t.id WHERE name = 'tenant 1'$$),
    ('a small tenant', $$tenants t JOIN orders o ON o.tenant = t.id WHERE name = 'tenant 77'$$),
    ('all but the whale', $$tenants t JOIN orders o ON o.tenant = t.id WHERE name <> 'tenant 1'$$),
    ('pattern', $$tenants t JOIN orders o ON o.tenant = t.id WHERE upper(name) LIKE '%T 1'$$),
    ('list', $$tenants t JOIN orders o ON o.tenant = t.id WHERE quota IN (0, 5) OR name IS NULL$$),
    ('json', $$tenants t JOIN orders o ON o.tenant = t.id WHERE settings ->> 'tier' = '1'$$),
    ('key excluded', $$tenants t JOIN orders o ON o.tenant = t.id WHERE name = 'tenant 1' AND o.tenant > 1$$),
    ('through a region', $$regions r JOIN tenants t ON t.region = r.id JOIN orders o ON o.tenant = t.id
                           WHERE r.name = 'region 2'$$),
    ('to a hot order', $$tenants t JOIN orders o ON o.tenant = t.id JOIN items i ON i.order_id = o.id
                         WHERE name = 'tenant 1'$$),
    ('left join', $$tenants t LEFT JOIN orders o ON o.tenant = t.id WHERE name = 'tenant 1'$$),
    ('semi join', $$orders WHERE tenant IN (SELECT id FROM tenants WHERE name = 'tenant 1')$$),
    ('anti join', $$orders o WHERE NOT EXISTS (SELECT FROM tenants WHERE id = o.tenant AND name <> 'tenant 1')$$),
    ('two children', $$tenants t LEFT JOIN orders o ON o.tenant = t.id LEFT JOIN notes n ON n.tenant = t.id$$),
    ('partitioned', $$tenants t JOIN sales s ON s.tenant = t.id WHERE name = 'tenant 1'$$),
    ('two-column key', $$sales JOIN prices USING (tenant, part) WHERE sales.tenant <> 1$$)) AS cases (label, body);
SELECT label, judged.* FROM joins, judged(query);

-- GEQO builds each join many times.
SET geqo_threshold = 2;
SELECT label, judged.* FROM joins, judged(query) WHERE label ~ 'region|hot order';
RESET geqo_threshold;

-- The plan follows: the whale's items are scanned, and a small tenant keeps its index lookups.
\set by_name 'SELECT * FROM tenants t JOIN orders o ON o.tenant = t.id JOIN items i ON i.order_id = o.id WHERE name = %L'
SELECT tenant, count(*) FILTER (WHERE node ->> 'Index Name' = 'items_order_id_idx') > 0 AS looks_up_items
FROM unnest('{tenant 1, tenant 77}'::text[]) tenant, plan_nodes(format(:'by_name', tenant)) GROUP BY 1 ORDER BY 1;

-- To look up the whale's orders costs about as much as to scan them, though it has only one key.
CREATE FUNCTION cost_of(query text, by_keys bool) RETURNS numeric LANGUAGE sql AS $$
    SELECT set_config('skewsalt.enable_keyed_scan', by_keys::text, true);
    SELECT (node -> 'Total Cost')::numeric FROM plan_nodes(query, 'COSTS') LIMIT 1;
$$ SET skewsalt.enable_keyed_scan = on;
SELECT cost_of(query, true) > 0.8 * cost_of(query, false) AS is_dear FROM joins WHERE label = 'the whale';

-- A few orders may have none of the whale's, so they get no more rows than core gives them.
SELECT bound, estimate(query, true) > estimate(query, false) AS is_raised
FROM unnest('{100, 5000}'::int[]) bound,
     format('SELECT 1 FROM tenants t JOIN orders o ON t.id = o.tenant JOIN sales s ON t.id = s.tenant WHERE o.id < %s', bound) query;

-- These filters would fail on the whale's row, which the queries never reach.
SELECT judged.actual FROM (VALUES ('100 / quota = 20'), ($$'x' ~ pattern$$)) AS cases (filter),
     judged('SELECT 1 FROM tenants t JOIN orders o ON o.tenant = t.id WHERE quota > (SELECT 0) AND ' || filter);

-- An estimate tells of no row that its role may not read, even through a cached plan.
CREATE ROLE regress_planner;
CREATE VIEW whale AS SELECT 1 FROM tenants t JOIN orders o ON o.tenant = t.id WHERE name = 'tenant 1';
CREATE VIEW knows AS SELECT (node -> 'Plan Rows')::numeric > 1000 AS knows FROM plan_nodes('EXECUTE whale', 'COSTS') LIMIT 1;
GRANT SELECT ON whale, knows TO regress_planner;
PREPARE whale AS TABLE whale;
\set as_planner 'SET ROLE regress_planner; TABLE knows; RESET ROLE;'
TABLE knows;
:as_planner
GRANT SELECT ON orders TO regress_planner;
GRANT SELECT (id) ON tenants TO regress_planner;
:as_planner
GRANT SELECT (name) ON tenants TO regress_planner;
:as_planner
ALTER TABLE tenants ENABLE ROW LEVEL SECURITY;
:as_planner
ALTER TABLE tenants DISABLE ROW LEVEL SECURITY;

-- Planning takes no predicate lock.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT estimate('TABLE whale', true) = estimate('TABLE whale', false) AS as_core;
SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND pid = pg_backend_pid() AND relation = 'tenants'::regclass;
COMMIT;

DROP VIEW joins, whale, knows;
DROP TABLE regions, tenants, orders, items, notes, sales, prices;
DROP FUNCTION judged, verdict, estimate, cost_of;
DROP ROLE regress_planner;

-- Core expects plenty of rows for this LIMIT already.  More would make a loop over a Materialize look as good as an index.
CREATE TABLE notes AS SELECT id, CASE WHEN id % 10 = 0 THEN 0 ELSE id % 3000 END AS author FROM generate_series(1, 30000) id;
ALTER TABLE notes ADD PRIMARY KEY (id);
CREATE INDEX ON notes (author);
ANALYZE notes;
SELECT ending, max((node ->> 'Plan Rows')::float8) > 1e10 AS is_raised
FROM unnest('{ORDER BY a.id LIMIT 10, OFFSET 0}'::text[]) ending,
     plan_nodes('SELECT a.id FROM notes a JOIN notes b USING (author) JOIN notes c USING (author) ' || ending, 'COSTS')
GROUP BY 1 ORDER BY 1;
DROP TABLE notes;
