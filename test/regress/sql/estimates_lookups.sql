-- A row that is named by a unique column: a hot one is traced, and a cold one is left to core.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET max_parallel_workers_per_gather = 0;
CREATE TABLE users AS
SELECT i AS id, ('user ' || i)::varchar(40) AS email, i::bigint + 5000 AS badge, i::numeric AS code FROM generate_series(1, 2000) i;
CREATE TABLE orders AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 1 WHEN i % 4 = 1 THEN 2 ELSE 1 + i / 4 % 2000 END AS buyer, i % 5 AS status
FROM generate_series(1, 24000) i;
CREATE TABLE states AS SELECT i AS status FROM generate_series(0, 4) i;
ALTER TABLE users ADD PRIMARY KEY (id), ADD UNIQUE (email), ADD UNIQUE (badge), ADD UNIQUE (code);
CREATE INDEX ON orders (buyer);
ANALYZE users, orders, states;

CREATE FUNCTION estimate(query text, corrected bool) RETURNS numeric LANGUAGE sql AS $$
    SELECT set_config('skewsalt.enable_estimates', corrected::text, true);
    SELECT (node -> 'Plan Rows')::numeric FROM plan_nodes(query, 'COSTS') LIMIT 1;
$$ SET skewsalt.enable_estimates = on;
CREATE FUNCTION seen_as(filter text, more_joins text DEFAULT '') RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN ours = core THEN 'as core' WHEN ours > core THEN 'hot' ELSE 'cold' END
    FROM format('SELECT 1 FROM users u JOIN orders o ON o.buyer = u.id %s WHERE %s', more_joins, filter) query,
         estimate(query, true) ours, estimate(query, false) core
$$;

-- One peek at the named row tells, however many tables are joined.
SELECT filter, seen_as(filter), seen_as(filter, 'JOIN states USING (status)')
FROM (VALUES ($$email = 'user 77'$$), ($$email = 'user 1'$$), ($$email = 'user 2'$$), ($$email = 'nobody'$$),
             ($$email = 'user 1' AND badge < 0$$), ('badge = 5001'), ('badge = 5077'), ('code = 2.00'), ('code = 7.00'))
     AS cases (filter);

-- Only the hot row's query gets a node.  A total over one unknown row gets none either.
\set grouped 'SELECT status, count(*) FROM users u JOIN orders o ON o.buyer = u.id WHERE email = %L GROUP BY 1'
SELECT email, salted_nodes(format(:'grouped', email)) ~ 'SaltedAggregate' FROM unnest('{user 1, user 77}'::text[]) email;
SELECT same_rows(format(:'grouped', email), 'SaltedAggregate', '^serial$') FROM unnest('{user 1, user 77}'::text[]) email;
SELECT salted_nodes($$SELECT count(*) FROM users u JOIN orders o ON o.buyer = u.id WHERE email = (SELECT 'user 77')$$);

-- New statistics and changed rows count at once.
UPDATE orders SET buyer = 77 WHERE buyer = 2;
ANALYZE orders;
SELECT seen_as($$email = 'user 77'$$), seen_as($$email = 'user 2'$$);
ALTER TABLE users ALTER email TYPE text USING upper(email);
SELECT seen_as($$email = 'USER 77'$$), seen_as($$email = 'USER 2'$$);
ANALYZE users;

-- It tells a role nothing that the role could not read: until then, hot and cold rows get the same plan.
CREATE ROLE regress_lookups;
CREATE VIEW hot AS SELECT status, count(*) FROM users u JOIN orders o ON o.buyer = u.id WHERE email = 'USER 1' GROUP BY 1;
CREATE VIEW cold AS SELECT status, count(*) FROM users u JOIN orders o ON o.buyer = u.id WHERE email = 'USER 9' GROUP BY 1;
CREATE VIEW tells AS SELECT salted_nodes('TABLE hot') <> salted_nodes('TABLE cold');
GRANT SELECT ON hot, cold, tells TO regress_lookups;
\set ask 'TABLE tells; SET ROLE regress_lookups; TABLE tells; RESET ROLE;'
:ask
GRANT SELECT (id, email) ON users TO regress_lookups;
:ask
GRANT SELECT (buyer) ON orders TO regress_lookups;
:ask
REVOKE SELECT (email) ON users FROM regress_lookups;
:ask
GRANT SELECT ON users TO regress_lookups;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
:ask

DROP VIEW hot, cold, tells;

-- A lookup tries no filter that could fail on the hot row, and compares no record that lacks an equality.
CREATE TYPE note AS (body json);
CREATE TABLE profiles AS
SELECT id, jsonb_build_object('at', '2020-01-01 00:00:00' || CASE id WHEN 1 THEN '+02' ELSE '' END) AS data, ROW('1')::note,
       'a' COLLATE "C" AS a, 'b' COLLATE "POSIX" AS b
FROM users;
ALTER TABLE profiles ADD PRIMARY KEY (id);
CREATE TABLE notes AS SELECT ROW('1')::note;
ANALYZE profiles, notes;
SET regress.pattern = '\';
SELECT sorted_rows('SELECT count(*)::text FROM orders JOIN profiles p ON p.id = buyer ' || rest)
FROM unnest(ARRAY[$$WHERE p.id + 0 <> 1 AND data -> 'at' @? '$ ? (@.datetime() < "2021-01-01".datetime())'$$,
                  $$WHERE p.id + 0 < 0 AND data ->> 'at' LIKE '\'$$,
                  $$WHERE p.id < 0 AND (p.id = current_setting('no.such')::int) IS NULL$$,
                  $$WHERE p.id + 0 < 0 AND data ->> 'at' LIKE ANY ('{"\\", a}')$$,
                  $$WHERE p.id + 0 < 0 AND data ->> 'at' LIKE current_setting('regress.pattern')$$,
                  $$WHERE p.id < 0 AND (p.id = current_setting('no.such')::int) IS UNKNOWN$$,
                  $$WHERE p.id + 0 < 0 AND lower(a) < lower(b)$$,
                  $$JOIN notes n ON n.row *= p.row$$]) AS rest;
DROP TABLE profiles, notes;
DROP TYPE note;

-- Old versions of a hot row are not walked: a unique index gives the latest first, and others are given up.
CREATE TABLE accounts (id int, name text, balance int) WITH (autovacuum_enabled = off);
INSERT INTO accounts SELECT id, email, 0 FROM users;
CREATE INDEX ON accounts (balance);
ANALYZE accounts;
CREATE FUNCTION plan_lookup(OUT is_hot bool, OUT entries_read bigint) LANGUAGE plpgsql AS $$
DECLARE
    query text := $q$SELECT FROM accounts a JOIN orders o ON o.buyer = a.id WHERE name = 'USER 1'$q$;
    before bigint := pg_stat_get_xact_tuples_returned('accounts_id_idx'::regclass);
BEGIN
    is_hot := estimate(query, true) > 1000;
    entries_read := pg_stat_get_xact_tuples_returned('accounts_id_idx'::regclass) - before;
END $$;
BEGIN;
CREATE UNIQUE INDEX accounts_id_idx ON accounts (id);
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE accounts SET balance = i WHERE id = 1; END LOOP; END $$;
SELECT is_hot, entries_read < 30 FROM plan_lookup();
ROLLBACK;
BEGIN;
CREATE INDEX accounts_id_idx ON accounts (id);
SELECT is_hot, entries_read < 30 FROM plan_lookup();
DO $$ BEGIN FOR i IN 1..300 LOOP UPDATE accounts SET balance = i WHERE id = 1; END LOOP; END $$;
SELECT is_hot, entries_read < 30 FROM plan_lookup();
ROLLBACK;
DROP FUNCTION plan_lookup;

DROP TABLE users, orders, states, accounts;
DROP FUNCTION seen_as, estimate;
DROP ROLE regress_lookups;
