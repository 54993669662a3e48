-- Nothing that was computed under one setting or role is used under another.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA changing_settings;
SET search_path = changing_settings, public;
CREATE TABLE tenants AS SELECT i AS id, i % 2 AS region FROM generate_series(1, 6) i;
CREATE TABLE orders AS
SELECT i AS id, 1 + i * i % 7 AS tenant, i % 2 AS region, timestamptz '2024-01-01 00:00Z' + i * interval '3 min' AS at
FROM generate_series(1, 1000) i;
ANALYZE tenants, orders;
CREATE VIEW own_orders AS SELECT * FROM orders WHERE tenant = current_setting('regress.tenant')::int;
CREATE ROLE regress_tenant_0;
CREATE ROLE regress_tenant_1;
GRANT USAGE ON SCHEMA changing_settings TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA changing_settings TO PUBLIC;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON orders USING ('regress_tenant_' || tenant % 2 = current_user);
SET max_parallel_workers_per_gather = 0;
SET enable_memoize = off;
SET skewsalt.force = on;
SET regress.tenant = 2;
SET timezone = 'UTC';

CREATE FUNCTION act_as(tenant int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('regress.tenant', tenant::text, true), set_config('timezone', 'Etc/GMT-' || tenant, true);
    RETURN tenant;
END $$;

-- Runs a query that returns text, with and without skewsalt, and names the nodes that it had.
CREATE FUNCTION compared(query text, runner text DEFAULT 'sorted_rows', OUT same bool, OUT nodes text)
LANGUAGE plpgsql AS $$
DECLARE
    results text[];
    result text;
    enabled text;
BEGIN
    FOREACH enabled IN ARRAY '{off, on}'::text[] LOOP
        PERFORM set_config('skewsalt.enabled', enabled, true), act_as(2);
        nodes := salted_nodes(query);
        EXECUTE format('SELECT %I($1)::text', runner) INTO result USING query;
        RESET ROLE;
        results := results || result;
    END LOOP;
    same := results[1] = results[2];
END $$;

-- A statement that changes what it reads is left to core.
\set own '(SELECT count(*) FROM own_orders o WHERE o.region = t.region)'
SELECT compared(format('SELECT concat(%s, %s) FROM tenants t', change, :'own'))
FROM unnest(ARRAY[$$set_config('regress.tenant', id::text, true)$$, 'act_as(id)', '(SELECT act_as(t.id))']) change;
SELECT compared($$SELECT concat(act_as(id), (SELECT count(*) FROM orders WHERE region = t.region AND at::date = '2024-01-01'))
                  FROM tenants t$$);
SELECT compared($$SELECT act_as(id)::text FROM tenants t
                  WHERE (SELECT count(*) FROM own_orders o WHERE o.region = t.region) > 100$$);
SELECT compared($$SELECT concat(act_as(t.id % 7), o.id) FROM orders t JOIN own_orders o USING (id)$$);

-- Row security
CREATE FUNCTION as_tenant(query text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL ROLE regress_tenant_0;
    RETURN sorted_rows(query);
END $$;
SELECT compared($$SELECT concat(set_config('role', 'regress_tenant_' || id / 4, true),
                                (SELECT count(*) FROM orders WHERE region = t.region)) FROM tenants t$$, 'as_tenant');

-- The reader is declared volatile, but core inlines it.  The change is made by an aggregate.
CREATE FUNCTION tenant() RETURNS int LANGUAGE sql AS $$ SELECT current_setting('regress.tenant')::int $$;
SELECT compared('SELECT concat(act_as(id), (SELECT count(*) FROM orders WHERE region = t.region AND tenant = tenant()))
                 FROM tenants t');
CREATE FUNCTION act_as(state int, tenant int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN act_as(tenant); END $$;
CREATE AGGREGATE act_as_last(int) (sfunc = act_as, stype = int);
SELECT compared(format('SELECT concat(act_as_last(id) OVER (ORDER BY id), %s) FROM tenants t', :'own'));

-- A trigger, on the table or on one partition.
CREATE TABLE totals (tenant int, orders bigint) PARTITION BY LIST (tenant);
CREATE TABLE all_totals PARTITION OF totals DEFAULT;
CREATE FUNCTION next_tenant() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM act_as(NEW.tenant); RETURN NEW; END $$;
\set insert 'WITH i AS (INSERT INTO %s SELECT id, %s FROM tenants t RETURNING *) SELECT i::text FROM i'
SELECT compared(format(:'insert', target, :'own')) FROM unnest('{all_totals, totals}'::text[]) target;
SET skewsalt.min_scan_rows = 0;
PREPARE copy_own AS INSERT INTO totals SELECT tenant + 1, id FROM own_orders;
SELECT salted_nodes('EXECUTE copy_own');
CREATE TRIGGER next_tenant BEFORE INSERT ON all_totals FOR EACH ROW EXECUTE FUNCTION next_tenant();
SELECT compared(format(:'insert', target, :'own')) FROM unnest('{all_totals, totals}'::text[]) target;
SELECT salted_nodes('EXECUTE copy_own');

-- The first row to be changed ends the search for that tenant's.
TRUNCATE totals;
INSERT INTO totals SELECT 2, id FROM orders;
ANALYZE totals;
CREATE OR REPLACE TRIGGER next_tenant BEFORE UPDATE ON all_totals FOR EACH ROW EXECUTE FUNCTION next_tenant();
SET regress.tenant = 2;
WITH u AS (UPDATE totals SET tenant = 3 WHERE tenant = current_setting('regress.tenant')::int + 0 * orders RETURNING 1)
SELECT count(*) FROM u;
RESET skewsalt.min_scan_rows;

-- The nodes stay if nothing is changed, or nothing is read.
CREATE SEQUENCE numbers;
SELECT compared(format($$SELECT concat(random() < 2, nextval('numbers') > 0, %s) FROM tenants t$$, :'own'));
SELECT salted_nodes('SELECT act_as(id), now(), (SELECT count(*) FROM orders WHERE region = t.region) FROM tenants t');
SELECT compared($$SELECT concat(act_as(t.id), current_setting('regress.tenant'), o.at) FROM tenants t JOIN orders o USING (id)$$);

-- A cursor that asks for the tenant or the role is left to core.
CREATE FUNCTION fetched(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor;
    line text;
    lines text[] := '{}';
BEGIN
    OPEN rows NO SCROLL FOR EXECUTE query;
    LOOP
        FETCH rows INTO line;
        EXIT WHEN NOT FOUND;
        lines := lines || line;
        PERFORM act_as(1 + cardinality(lines) / 4 % 6);
    END LOOP;
    CLOSE rows;
    RETURN lines;
END $$;
\set joined 'SELECT o.id::text FROM orders t JOIN own_orders o USING (id)'
SELECT (compared(:'joined', 'fetched')).same, salted_nodes(:'joined'), salted_nodes('DECLARE c CURSOR FOR ' || :'joined');

-- Any query can be paused, as a loop's is, and then the nodes forget what they know.
CREATE FUNCTION looped(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    line text;
    lines text[] := '{}';
BEGIN
    FOR line IN EXECUTE query LOOP
        lines := lines || line;
        PERFORM act_as(1 + cardinality(lines) % 6);
    END LOOP;
    RETURN lines;
END $$;
CREATE VIEW calls AS SELECT i, i % 2 AS region, i % 24 AS hour FROM generate_series(1, 200) i OFFSET 0;
SELECT name, compared(query, 'looped') FROM (VALUES
    ('cache', 'SELECT (SELECT id FROM own_orders o WHERE o.region = t.region LIMIT 1)::text FROM calls t'),
    ('all groups', $$SELECT (SELECT count(*) FROM orders WHERE id = i AND extract(hour FROM at) < 8)::text FROM calls$$),
    ('no join', $$SELECT i::text FROM calls WHERE (SELECT count(*) FROM orders WHERE id = i AND extract(hour FROM at) < 12) = 1$$),
    ('lookup', $$SELECT (SELECT id FROM orders WHERE extract(hour FROM at) = hour LIMIT 1)::text FROM calls$$),
    ('membership', $$WITH o AS MATERIALIZED (TABLE orders)
                     SELECT (i <> ALL (SELECT id FROM o WHERE tenant = current_setting('regress.tenant')::int))::text FROM calls$$),
    ('stored members', 'SELECT (i <> ALL (SELECT id FROM own_orders))::text FROM calls'),
    ('kept rows', $$SELECT (SELECT n + i FROM (SELECT count(DISTINCT id) AS n FROM own_orders) s)::text FROM calls$$),
    ('kept window', $$SELECT (SELECT max(n + i) FROM (SELECT count(*) OVER (PARTITION BY region) AS n FROM own_orders) s)::text
                      FROM calls$$)) AS cases (name, query);

-- A scan that reads ahead asks for the setting again in its later batches.
CREATE TABLE visits AS SELECT 1 + i % 6 AS tenant, 1 + i % 5 AS id FROM generate_series(1, 6000) i;
ANALYZE visits;
SELECT salted_nodes(query), (SELECT count(DISTINCT tenant) > 1 FROM unnest(looped(query)) tenant)
FROM concat('SELECT /*+ BROADCAST(t) */ tenant::text FROM visits JOIN tenants t USING (id)',
            $$ WHERE tenant = current_setting('regress.tenant')::int$$) query;

-- The right to call a function is that of the role that opened a cursor, however late a node begins.
CREATE FUNCTION private(int) RETURNS int LANGUAGE internal STABLE STRICT AS 'int4up';
REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
CREATE FUNCTION handed_over(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    opened refcursor;
    result text;
BEGIN
    OPEN opened NO SCROLL FOR EXECUTE query;
    SET LOCAL ROLE regress_tenant_0;
    FETCH opened INTO result;
    RETURN result || current_user;
END $$;
CREATE TABLE seats AS SELECT i AS id, 1 + i % 6 AS tenant FROM generate_series(1, 6000) i;
CREATE INDEX ON seats (id, tenant);
ANALYZE seats;
\set counted 'SELECT count(*)::text FROM seats v JOIN tenants t USING (id) WHERE '
SELECT compared(:'counted' || condition, 'handed_over')
FROM unnest('{private(v.tenant) > t.region, private(v.tenant) > 1}'::text[]) condition;
SET skewsalt.debug_loop_rows = 100;
SET enable_material = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT analyzed_node(query, 'SaltedJoin') ->> 'Probe Method', compared(query, 'handed_over')
FROM unnest('{private(v.tenant) > 1, v.tenant = private(2)}'::text[]) condition, concat(:'counted', condition) query;
RESET skewsalt.debug_loop_rows;
CREATE TABLE tickets AS SELECT i AS id, CASE WHEN i <= 3000 THEN 1 ELSE i END AS tenant FROM generate_series(1, 30000) i;
ALTER TABLE tickets ADD PRIMARY KEY (id);
CREATE INDEX ON tickets (tenant);
ANALYZE tickets;
SELECT analyzed_node(query, 'SaltedEarlyStop') ->> 'Second Way Won', compared(query, 'handed_over')
FROM unnest('{3, private(3)}'::text[]) wanted,
     concat('SELECT private(id)::text FROM tickets WHERE tenant = 1 ORDER BY id DESC LIMIT ', wanted) query;
DROP TABLE tickets;

-- Core's loop reads its inner side for each row.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
\set built 'SELECT (SELECT count(*) + i FROM own_orders o JOIN tenants t ON o.id = t.id + i)::text FROM calls'
SELECT 'build side', compared(replace(:'built', 'SELECT count', 'SELECT /*+ BROADCAST(o) */ count'), 'looped');

RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA changing_settings CASCADE;
DROP ROLE regress_tenant_0, regress_tenant_1;
