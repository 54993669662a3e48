-- SaltedEarlyStop: which way wins, and that either gives core's rows.
LOAD 'skewsalt';
CREATE TABLE tenants (id int PRIMARY KEY, name text UNIQUE);
INSERT INTO tenants SELECT i, 't' || i FROM generate_series(1, 12) i;

-- Tenant 1 is live.  Tenant 2 has many old rows, tenant 3 a few, and tenant 4 some new ones too.
CREATE TABLE events (id int PRIMARY KEY, tenant int, day int, divisor int, note json);
INSERT INTO events
SELECT i, CASE WHEN i <= 30 THEN 3 WHEN i <= 3000 THEN 2 WHEN i <= 6000 OR i > 29995 THEN 4 ELSE 1 END,
       i / 50, (i BETWEEN 2900 AND 3000)::int, to_json(i % 3)
FROM generate_series(1, 30000) i;
CREATE INDEX events_tenant ON events (tenant);
CREATE INDEX ON events (day);
CREATE TABLE parted (LIKE events INCLUDING INDEXES) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted TABLE events;
VACUUM ANALYZE tenants, events, parted;

CREATE FUNCTION ways(query text, OUT tried int, OUT won int, OUT rows int, OUT in_cores_order boolean)
LANGUAGE plpgsql AS $$
DECLARE
    node jsonb := analyzed_node(query, 'SaltedEarlyStop');
    wrapped text := format('SELECT ROW(q.*)::text FROM (%s) q', query);
    ours text[] := ARRAY(SELECT run_query(wrapped));
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
BEGIN
    SELECT node ->> 'Second Way Tried', node ->> 'Second Way Won', cardinality(ours), ours = ARRAY(SELECT run_query(wrapped))
    INTO tried, won, rows, in_cores_order;
    PERFORM swap_settings(old);
END $$;

EXPLAIN (COSTS OFF) SELECT * FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20;

SELECT name, ways.* FROM (VALUES
    ('live', 'SELECT * FROM events WHERE tenant = (SELECT 1) ORDER BY id DESC LIMIT 20'),
    ('dormant', 'SELECT * FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20'),
    ('some rows first', 'SELECT * FROM events WHERE tenant = 4 ORDER BY id DESC LIMIT 20'),
    ('subquery', 'SELECT * FROM events WHERE tenant = (SELECT 8 / id FROM tenants WHERE name = ''t4'') ORDER BY id DESC LIMIT 20'),
    ('offset', 'SELECT * FROM events WHERE tenant = 4 ORDER BY id DESC LIMIT 5 OFFSET 3'),
    ('partitioned', 'SELECT * FROM parted WHERE tenant = 4 ORDER BY id DESC LIMIT 20'),
    ('join', 'SELECT e.* FROM events e JOIN tenants t ON t.id = e.tenant WHERE t.name = ''t4'' ORDER BY e.id DESC LIMIT 20'),
    ('max', 'SELECT max(id) FROM events WHERE tenant = 2'),
    ('max under the guard', 'SELECT 1 / (SELECT max(id) FROM events WHERE tenant = 2) FROM tenants LIMIT 1'),
    ('each key', 'SELECT t.id, e.id FROM tenants t, LATERAL (SELECT id FROM events WHERE tenant = t.id ORDER BY id DESC LIMIT t.id) e'),
    ('max of each', 'SELECT id, (SELECT max(id) FROM events WHERE tenant = t.id) FROM tenants t'),
    ('column that may fail', 'SELECT 1 / divisor FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20'),
    ('padded constant', 'SELECT e.id, known FROM events e LEFT JOIN (SELECT id, 1 AS known FROM parted WHERE divisor = 0) p USING (id) '
                        'WHERE tenant = 4 ORDER BY id DESC LIMIT 20'),
    ('locks', 'SELECT * FROM events WHERE tenant = 4 ORDER BY id DESC LIMIT 20 FOR UPDATE'),
    ('distinct', 'SELECT DISTINCT id FROM events WHERE tenant = 4 ORDER BY id DESC LIMIT 20')
) queries (name, query), ways(query);

-- A late walk leaves the fetch only a probe, unless the fetch should end first.
CREATE FUNCTION rows_read(query text, index text) RETURNS numeric LANGUAGE sql AS $$
    SELECT (node ->> 'Actual Rows')::numeric + coalesce((node ->> 'Rows Removed by Filter')::numeric, 0)
    FROM plan_nodes(query, 'ANALYZE') WHERE node ->> 'Index Name' = index
$$;
SELECT tenant, won, CASE WHEN fetched < walked / 10 THEN 'a probe' ELSE 'more' END AS fetch_had
FROM (VALUES (1, 'AND note::text = ''1'' AND day % 1000 < 500'), (2, '')) v (tenant, rest),
     format('SELECT * FROM events WHERE tenant = %s %s ORDER BY id DESC LIMIT 20', tenant, rest) query,
     ways(query), rows_read(query, 'events_pkey') walked, rows_read(query, 'events_tenant') fetched;

-- A LIMIT that is no constant is first needed within the walk's filter, and is computed once there.
CREATE FUNCTION page_size() RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN RAISE NOTICE 'called'; RETURN 3; END $$;
SET plan_cache_mode = force_generic_plan;
PREPARE dormant AS SELECT id FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT page_size();
SELECT analyzed_node('EXECUTE dormant', 'SaltedEarlyStop') -> 'Second Way Won' AS won;
EXECUTE dormant;
RESET plan_cache_mode;

-- The tables are too small for the costs to want the node in the rest.
SET skewsalt.debug_turn_rows = 20;
SELECT name, ways.* FROM (VALUES
    ('walk wins late', 'SELECT * FROM events WHERE tenant = 1 AND day < 590 ORDER BY id DESC LIMIT 20'),
    ('with ties', 'SELECT day FROM events WHERE tenant = 4 ORDER BY day DESC FETCH FIRST 10 ROWS WITH TIES'),
    ('second key', 'SELECT * FROM events WHERE tenant = 4 ORDER BY day DESC, id LIMIT 20'),
    ('groups', 'SELECT day, count(*), sum(id) FROM events WHERE tenant = 4 GROUP BY day ORDER BY day DESC LIMIT 20'),
    ('may fail, with ties', 'SELECT 1 / divisor FROM events WHERE tenant = 2 ORDER BY day DESC LIMIT 20'),
    ('may fail, no ties', 'SELECT 1 / (day > 9)::int FROM events WHERE tenant = 4 AND id % 50 > 48 ORDER BY day DESC LIMIT 20'),
    ('tie after the last', 'SELECT id + 1 FROM events WHERE tenant = 4 AND (id % 50 > 48 OR id = 5940) ORDER BY day DESC LIMIT 3'),
    ('sort first', 'SELECT * FROM events WHERE tenant % 7 = 1 ORDER BY id DESC LIMIT 200')
) queries (name, query), ways(query);

-- In a rerun, a pause in the first partition comes before the inner Append has been rescanned.
CREATE TABLE nested (id int PRIMARY KEY, tenant int) PARTITION BY RANGE (id);
CREATE TABLE nested_0 PARTITION OF nested FOR VALUES FROM (0) TO (1000);
CREATE TABLE nested_1 PARTITION OF nested FOR VALUES FROM (1000) TO (30001) PARTITION BY RANGE (id);
CREATE TABLE nested_1a PARTITION OF nested_1 FOR VALUES FROM (1000) TO (1100);
CREATE TABLE nested_1b PARTITION OF nested_1 FOR VALUES FROM (1100) TO (30001);
INSERT INTO nested SELECT i, CASE WHEN i > 1090 THEN i % 2 ELSE i END FROM generate_series(1, 30000) i;
VACUUM ANALYZE nested;
SELECT * FROM ways('SELECT k, id FROM generate_series(0, 1) k, '
                   'LATERAL (SELECT id FROM nested WHERE tenant % 2000 = k ORDER BY id LIMIT 140) n');

-- A change in the midst of ties gives no row twice, and loses none.
CREATE TABLE tied AS SELECT i AS id, CASE WHEN i <= 2000 OR i > 29995 THEN 1 ELSE 2 END AS tenant, 0 AS day
FROM generate_series(1, 30000) i;
CREATE INDEX ON tied (day);
CREATE INDEX ON tied (tenant);
VACUUM ANALYZE tied;
\set ties 'SELECT count(*), count(DISTINCT id) AS different FROM (SELECT id FROM tied WHERE tenant = 1 ORDER BY day DESC FETCH FIRST 10 ROWS WITH TIES) s'
SELECT * FROM ways(:'ties');
:ties;

-- Among ties, the second way would show a column rows that the first does not.
SELECT 1 / (id > 9)::int AS quotient FROM tied WHERE tenant = 1 AND id < 9000 ORDER BY day DESC LIMIT 2;
SELECT 1 / (id > 9)::int AS quotient FROM (SELECT id FROM tied WHERE tenant = 1 ORDER BY day DESC LIMIT 2) s;
SELECT 1 / ((SELECT id FROM tied WHERE tenant = 1 ORDER BY day DESC LIMIT 1) > 9)::int AS quotient;

-- The walk has a longer order than was asked for, on which a UNION must not rely.
CREATE TABLE pairs AS SELECT 9000 - i AS id, (i > 8000)::int AS tenant, i / 10 AS day FROM generate_series(1, 9000) i;
CREATE INDEX ON pairs (day, id);
CREATE INDEX ON pairs (tenant);
VACUUM ANALYZE pairs;
\set page '(SELECT day, id FROM pairs WHERE tenant = 1 ORDER BY day LIMIT 19)'
\set union 'SELECT count(*) = count(DISTINCT id) AS each_once FROM (' :page ' UNION ' :page ') s'
SELECT won FROM ways(:'union');
:union;

-- The two ways may take different ones of a group's equal keys.
CREATE TABLE prices AS SELECT round(day, 1 + id % 2) AS price, tenant FROM events ORDER BY id;
CREATE INDEX ON prices (price);
CREATE INDEX ON prices (tenant);
VACUUM ANALYZE prices;
\set prices 'SELECT count(*), count(DISTINCT price) AS different FROM (SELECT DISTINCT price FROM prices WHERE tenant = 4 ORDER BY 1 DESC LIMIT 9) s'
SELECT won FROM ways(:'prices');
:prices;

-- Groups whose keys have no order get no second way.
SET enable_partitionwise_aggregate = on;
SET enable_indexscan = off;
SELECT count(*) FROM (SELECT FROM (SELECT id, day::text::xid FROM parted WHERE tenant = 1) s GROUP BY id, day LIMIT 3) s;
RESET enable_partitionwise_aggregate;
RESET enable_indexscan;

-- The extremes of a join are first rows.
SET skewsalt.force = on;
SET skewsalt.enable_join = off;
SELECT name, ways.* FROM tenants,
     ways(format('SELECT max(e.id) + 1 FROM events e JOIN tenants t ON t.id = e.tenant WHERE t.name = %L', name))
WHERE id IN (2, 9);
-- Under a WHERE, each of two might have to fetch the rows.
SELECT rest, ways.* FROM unnest(ARRAY['AND t.id % 2 = 0', 'WHERE t.id % 2 = 0']) rest,
     ways('SELECT max(e.id), min(e.id) FROM events e JOIN tenants t ON t.id = e.tenant ' || rest);
-- A fetch that cannot pause is started afresh, unless it is the way that core would have taken.
CREATE TABLE old_days AS SELECT generate_series(1, 400) AS day;
ALTER TABLE old_days ADD PRIMARY KEY (day);
VACUUM ANALYZE old_days;
SELECT form, ways.*, (node ->> 'Actual Loops')::int > 1 AS was_restarted
FROM unnest(ARRAY['SELECT max(id) FROM %s', 'SELECT id FROM %s ORDER BY 1 DESC LIMIT 1']) form,
     format(form, 'events JOIN old_days USING (day)') query, ways(query), plan_nodes(query, 'ANALYZE')
WHERE name = 'Hash';
ALTER TABLE prices ALTER price TYPE numeric(9, 2);
CREATE TABLE dearest AS SELECT max(price) FROM prices p JOIN tenants t ON t.id = p.tenant WHERE t.name = 't2';
SELECT max, format_type(atttypid, atttypmod) FROM dearest, pg_attribute WHERE attrelid = 'dearest'::regclass AND attnum = 1;
RESET skewsalt.enable_join;
RESET skewsalt.force;

-- Both ways obey a policy, and show a leaky function no hidden row.
CREATE ROLE regress_reader;
GRANT SELECT ON events TO regress_reader;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd_rows ON events USING (id % 2 > 0 AND tenant = current_setting('app.tenant')::int);
CREATE FUNCTION is_visible(id int) RETURNS boolean LANGUAGE plpgsql STABLE COST 0.001
AS $$ BEGIN ASSERT id % 2 = 1; RETURN true; END $$;
SET app.tenant = 4;
SET ROLE regress_reader;
SELECT * FROM ways('SELECT * FROM events ORDER BY id DESC LIMIT 20');
SELECT array_agg(id) FROM (SELECT id FROM events WHERE tenant IN (2, 4) ORDER BY id DESC LIMIT 5) s;
SELECT id FROM events WHERE is_visible(id) ORDER BY id DESC LIMIT 1 OFFSET 3;
RESET ROLE;
ALTER TABLE events DISABLE ROW LEVEL SECURITY;

-- A generic plan, with the limit as a parameter.
SET plan_cache_mode = force_generic_plan;
PREPARE page (int, bigint) AS SELECT array_agg(id) FROM (SELECT id FROM events WHERE tenant = $1 ORDER BY id DESC LIMIT $2) s;
PREPARE in_use (int) AS SELECT EXISTS (SELECT FROM events WHERE tenant = $1 AND day >= 0);
SELECT salted_nodes('EXECUTE page (3, 7)'), analyzed_node('EXECUTE in_use (9)', 'SaltedEarlyStop') -> 'Second Way Won' AS won;
EXECUTE page (4, 7);
EXECUTE page (3, NULL);
EXECUTE page (3, 0);
EXECUTE page (3, -1);
EXECUTE in_use (9);
EXECUTE in_use (1);
RESET plan_cache_mode;

-- A cursor may pause before the change, and go back after it.
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT e.id FROM events e JOIN tenants t ON t.id = e.tenant WHERE t.name = 't4' ORDER BY e.id DESC LIMIT 7;
FETCH 4 c;
FETCH ALL c;
FETCH BACKWARD 3 c;
COMMIT;

-- A stopped anti join invents no row for a column that may fail.
SET skewsalt.debug_turn_rows = 21;
SET enable_mergejoin = off;
SET enable_hashjoin = off;
SET skewsalt.enable_join = off;
SELECT sum(won) > 0 AS was_stopped, bool_and(in_cores_order) AS in_cores_order
FROM generate_series(1, 9) n,
     ways(format('SELECT 1 / (id < 50)::int FROM events e WHERE tenant = 2 AND id %% 100 >= %s AND NOT EXISTS '
                 '(SELECT FROM parted p WHERE p.id = e.id AND p.id %% 9000 >= 50 AND p.day >= 0) ORDER BY id DESC LIMIT 3', n));
RESET ALL;

-- An index scan that stands in for a bitmap has the order that the merge join sorts for.
SET skewsalt.debug_turn_rows = 20;
SET skewsalt.enable_join = off;
SET enable_hashjoin = off;
SET enable_memoize = off;
SET enable_material = off;
SET random_page_cost = 20;
CREATE TABLE mixed AS SELECT i AS id, i % 20 AS tenant FROM generate_series(1, 6000) i;
CREATE INDEX ON mixed (id);
CREATE INDEX mixed_tenant ON mixed (tenant);
VACUUM ANALYZE mixed;
\set merged 'SELECT m.id, name FROM mixed m JOIN tenants t ON t.id = m.tenant WHERE tenant IN (1, 2) ORDER BY m.id LIMIT 3'
SELECT name, node ->> 'Index Name' AS index FROM plan_nodes(:'merged', 'ANALYZE') WHERE name ~ 'Merge|Bitmap' OR node ->> 'Alias' = 'm';
SELECT rows, in_cores_order FROM ways(:'merged');
RESET ALL;

-- What is left to core.
SELECT name, salted_nodes(query) FROM (VALUES
    ('no filter', 'SELECT * FROM events ORDER BY id LIMIT 20'),
    ('most rows', 'SELECT * FROM events WHERE tenant = 1 ORDER BY id LIMIT 20'),
    ('exact index', 'SELECT * FROM events WHERE day > 7 ORDER BY day LIMIT 20'),
    ('condition that may fail', 'SELECT * FROM events WHERE tenant = 2 AND 1 / divisor > 0 ORDER BY id DESC LIMIT 20'),
    ('group that may fail', 'SELECT day, 1 / sum(divisor) FROM events WHERE tenant = 2 GROUP BY day ORDER BY day DESC LIMIT 2'),
    ('offset alone', 'SELECT EXISTS (SELECT FROM events WHERE tenant = 2 AND day >= 0 OFFSET pg_trigger_depth())'),
    ('volatile', 'SELECT random() FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20')
) queries (name, query);
SET skewsalt.enable_early_stop = off;
SELECT salted_nodes('SELECT * FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20');
RESET ALL;

SELECT operation, node, salted FROM skewsalt.advise('SELECT * FROM events WHERE tenant = 2 ORDER BY id DESC LIMIT 20');

-- Without an index on the key, one pass finds the rows of all the keys.
DROP INDEX events_tenant;
\set each 'SELECT k, e.id FROM generate_series(1, 200) k, LATERAL (SELECT id FROM events WHERE tenant = k ORDER BY id DESC LIMIT 3) e'
SELECT (analyzed_node(:'each', 'SaltedLookup') ->> 'Lookups')::int > 190 AS by_one_pass;
SELECT same_order(replace(:'each', '200', '9'), 'SaltedLookup', '^serial$');

DROP FUNCTION ways, rows_read, page_size, is_visible;
DROP TABLE tenants, events, parted, nested, mixed, tied, pairs, prices, dearest, old_days;
DROP ROLE regress_reader;
