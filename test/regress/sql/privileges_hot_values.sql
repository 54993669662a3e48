-- Hot values are table data.  Here the hot one is SECRET, and each route to it is tried.
LOAD 'skewsalt';
-- A reduced join has no hot keys to show.
SET skewsalt.enable_reduce = off;
SET skewsalt.force = on;
SET max_parallel_workers_per_gather = 0;
CREATE ROLE regress_reader;    -- may read everything
CREATE ROLE regress_member IN ROLE regress_reader;
CREATE ROLE regress_columns;   -- may read all but the hot column
CREATE ROLE regress_viewer;    -- may read only views
CREATE ROLE regress_tenant;    -- may read the rows that a policy allows
CREATE ROLE regress_stranger;

CREATE TABLE cases WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 10 > 1 THEN 'SECRET' ELSE 'code ' || i END AS code,
       CASE WHEN i % 2 = 0 THEN 'north' ELSE 'ward ' || i END AS ward
FROM generate_series(1, 2000) i;
CREATE TABLE guarded WITH (autovacuum_enabled = off) AS TABLE cases;
CREATE TABLE parted (LIKE cases) PARTITION BY HASH (code);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted TABLE cases;
CREATE TABLE codes AS SELECT DISTINCT code FROM cases;
CREATE INDEX ON guarded (code);
CREATE INDEX ON guarded (upper(code));
CREATE STATISTICS guarded_pairs (mcv) ON code, ward FROM guarded;
ANALYZE cases, guarded, parted, codes;

CREATE VIEW counts AS SELECT count(*) FROM cases GROUP BY code;
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM cases WHERE code <> 'SECRET';
CREATE VIEW matches AS SELECT id FROM cases JOIN codes USING (code);
CREATE VIEW hidden_cte AS
WITH c AS MATERIALIZED (SELECT code || '' AS code FROM cases) SELECT count(*) FROM c GROUP BY code;
CREATE VIEW plain_cte AS WITH c AS MATERIALIZED (TABLE cases) SELECT count(*) FROM c GROUP BY code;
CREATE VIEW weighted AS SELECT count(*) FROM cases a JOIN cases b USING (code);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY cold ON guarded TO regress_tenant USING (id % 10 <= 1);
ALTER ROLE regress_reader BYPASSRLS;
GRANT SELECT ON cases, guarded, parted TO regress_reader;
GRANT SELECT (id, ward) ON cases TO regress_columns;
GRANT SELECT ON guarded TO regress_tenant;
GRANT SELECT ON codes, counts, barrier, matches, hidden_cte, plain_cte, weighted
TO regress_reader, regress_columns, regress_viewer, regress_tenant;

-- What EXPLAIN shows of hot keys, over all the formats: without ANALYZE, then what that adds.
CREATE FUNCTION shown(query text, OUT expected text, OUT observed text) LANGUAGE sql AS $$
    WITH plans AS (
        SELECT analyzed, string_agg(line, E'\n') AS plan
        FROM unnest('{text, json, xml, yaml}'::text[]) format, unnest('{f, t}'::bool[]) analyzed,
             explained(format('VERBOSE, ANALYZE %s, FORMAT %s', analyzed::text, format), query) line
        GROUP BY analyzed
    ), verdicts AS (
        SELECT analyzed,
               CASE WHEN plan ~ $re$'SECRET'(?!::)$re$ AND NOT analyzed THEN 'SECRET'
                    WHEN plan ~ $re$Observed[^\n]*'SECRET'$re$ THEN 'SECRET'
                    WHEN plan ~ $re$'SECRET'(?!::)$re$ THEN 'SECRET elsewhere'
                    WHEN plan ~ CASE WHEN analyzed THEN 'Observed[^\n]*hidden \(' ELSE 'hidden \(' END THEN 'hidden'
                    WHEN plan ~ 'Salted' THEN 'none' ELSE 'no salted node' END AS verdict
        FROM plans
    )
    SELECT min(verdict) FILTER (WHERE NOT analyzed), min(verdict) FILTER (WHERE analyzed) FROM verdicts
$$;
CREATE FUNCTION advised(query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat_ws(' ', operation, hot_columns, top_value, round(top_frequency::numeric, 1)), '; ')
    FROM skewsalt.advise(query)
$$;
CREATE VIEW routes AS
SELECT * FROM (VALUES
    ('group', 'SELECT count(*) FROM guarded GROUP BY code'),
    ('join', 'SELECT id FROM guarded JOIN codes USING (code)'),
    ('expression', 'SELECT count(*) FROM guarded GROUP BY upper(code)'),
    ('two columns', 'SELECT count(*) FROM guarded GROUP BY code, ward'),
    ('subquery', 'SELECT count(*) FROM (TABLE guarded OFFSET 0) g GROUP BY code'),
    ('union all', 'SELECT count(*) FROM (TABLE guarded UNION ALL TABLE guarded) g GROUP BY code'),
    ('visible rows', 'SELECT count(*) FROM guarded GROUP BY translate(ward || ''s'', ''norths'', ''SECRET'')'),
    ('exchange', 'SELECT /*+ REBALANCE(4, code) */ code FROM guarded'),
    ('range exchange', 'SELECT /*+ REPARTITION_BY_RANGE(4, code) */ code FROM guarded'),
    ('window', 'SELECT rank() OVER (PARTITION BY code) FROM guarded'),
    ('lookup', 'SELECT (SELECT sum(id) FROM guarded WHERE code = c.code) FROM codes c LIMIT 1')
) AS route (name, query);
CREATE VIEW view_routes AS
SELECT name, 'TABLE ' || name AS query FROM unnest('{counts, matches, hidden_cte, weighted}'::text[]) name
UNION ALL VALUES ('barrier', 'SELECT count(*) FROM barrier GROUP BY code');
GRANT SELECT ON routes, view_routes TO PUBLIC;
\set listing 'SELECT rel, column_name, top_value FROM skewsalt.hot_columns WHERE rel::text IN (''cases'', ''guarded'') OR rel::text ~ ''^parted'' ORDER BY rel::text, 2'

-- A role that may read the tables needs no other grant.
SET ROLE regress_reader;
SELECT column_name, value FROM skewsalt.hot_keys('guarded');
:listing;
SELECT sum(rows) FROM skewsalt.distribution('guarded', 'code');
SELECT max(rows) FROM skewsalt.profile('TABLE guarded');
SELECT name, shown.*, advised(query) FROM routes, shown(query);
SELECT name, salted_nodes(query), shown.* FROM view_routes, shown(query);
-- Its rights on a parent cover the partitions.
SET enable_partitionwise_aggregate = on;
SELECT * FROM shown('SELECT count(*) FROM parted GROUP BY code');
RESET enable_partitionwise_aggregate;

-- Row-level security
SET ROLE regress_tenant;
SELECT * FROM skewsalt.hot_keys('guarded');
SELECT * FROM skewsalt.hot_keys('guarded', 'code');
:listing;
SELECT sum(rows), max(share) < 0.2 AS level FROM skewsalt.distribution('guarded', 'code', 16, 1);
SELECT max(rows) FROM skewsalt.profile('TABLE guarded');
SELECT name, shown.*, advised(query) FROM routes, shown(query);
SET row_security = off;
SELECT * FROM skewsalt.hot_keys('guarded');
SELECT * FROM skewsalt.distribution('guarded', 'code');
RESET row_security;

-- Nor does a hidden value reach a function that could put it in an error.
RESET ROLE;
CREATE FUNCTION loud_hash(text) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    ASSERT $1 <> 'SECRET', 'saw ' || $1;
    RETURN hashtext($1);
END $$;
CREATE FUNCTION loud_equal(text, text) RETURNS bool LANGUAGE sql IMMUTABLE STRICT
    RETURN loud_hash($1) = loud_hash($2) AND $1 = $2;
CREATE OPERATOR === (function = loud_equal, leftarg = text, rightarg = text, commutator = ===, hashes);
CREATE OPERATOR CLASS loud_ops FOR TYPE text USING hash AS OPERATOR 1 ===, FUNCTION 1 loud_hash(text);
\set loud 'SELECT count(*) FROM guarded a JOIN guarded b ON a.code === b.code'
\set VERBOSITY terse
SET ROLE regress_tenant;
SELECT salted_nodes(:'loud') ~ 'SaltedJoin' AS salted;
:loud;
SET ROLE regress_reader;
:loud;
\set VERBOSITY default

-- Column privileges
SET ROLE regress_columns;
SELECT column_name, value FROM skewsalt.hot_keys('cases');
SELECT * FROM skewsalt.hot_keys('cases', 'code');
:listing;
SELECT sum(rows) FROM skewsalt.distribution('cases', 'ward');
SELECT * FROM skewsalt.distribution('cases', 'code');
SELECT advised('SELECT count(*) FROM cases GROUP BY ward');
SELECT advised('SELECT count(*) FROM cases GROUP BY code');
SELECT * FROM skewsalt.profile('SELECT count(*) FROM cases GROUP BY code');
SELECT node -> 'Hot Keys' -> 0 ->> 'Value' AS value
FROM plan_nodes('SELECT count(*) FROM cases GROUP BY ward') WHERE name = 'SaltedAggregate';
SELECT name, shown.* FROM view_routes, shown(query);

-- A view's owner may read the column, but its user may not.
SET ROLE regress_viewer;
SELECT name, shown.*, advised(query) FROM view_routes, shown(query);
-- From PostgreSQL 17, statistics pass through a CTE.
SELECT expected IN ('none', 'hidden') AS private, observed, advised('TABLE plain_cte') !~ 'SECRET' AS private
FROM shown('TABLE plain_cte');
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT name, shown.* FROM view_routes, shown(query);
SET max_parallel_workers_per_gather = 0;

-- The role may read the key's column, but another table selects the rows.
RESET ROLE;
CREATE VIEW by_join AS SELECT count(*) FROM codes JOIN cases USING (code) WHERE ward = 'north' GROUP BY codes.code;
CREATE VIEW by_subplan AS
SELECT count(*) FROM codes, generate_series(1, 50) WHERE code <= (SELECT min(code) FROM cases) GROUP BY code;
GRANT SELECT ON by_join, by_subplan TO regress_viewer, regress_reader;
SET ROLE regress_viewer;
SELECT name, observed FROM unnest('{by_join, by_subplan}'::text[]) name, shown('TABLE ' || name);
SET ROLE regress_reader;
SELECT name, observed FROM unnest('{by_join, by_subplan}'::text[]) name, shown('TABLE ' || name);

-- Statistics on an expression hold its function's results.  This index's plan never calls it.
RESET ROLE;
CREATE FUNCTION decoded(int) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN 'SECRET'; END $$;
CREATE TABLE encoded AS SELECT id FROM cases;
CREATE INDEX ON encoded (decoded(id)) INCLUDE (id);
VACUUM ANALYZE encoded;
GRANT SELECT ON encoded TO regress_reader;
SET enable_seqscan = off;
SET ROLE regress_reader;
SELECT expected FROM shown('SELECT count(*) FROM encoded GROUP BY decoded(id)');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION decoded FROM PUBLIC;
SET ROLE regress_reader;
SELECT expected FROM shown('SELECT count(*) FROM encoded GROUP BY decoded(id)');
RESET enable_seqscan;

-- No privileges
SET ROLE regress_stranger;
SELECT * FROM skewsalt.hot_keys('cases');
:listing;
SELECT * FROM skewsalt.distribution('cases', 'code');
SELECT * FROM skewsalt.profile('TABLE cases');
SELECT * FROM skewsalt.advise('SELECT count(*) FROM cases GROUP BY code');

-- A cached plan follows the role that uses it, and that role's rights at the time.
RESET ROLE;
PREPARE cached AS TABLE counts;
SET ROLE regress_member;
SELECT * FROM shown('EXECUTE cached');
SET ROLE regress_viewer;
SELECT * FROM shown('EXECUTE cached');
SET ROLE regress_member;
SELECT * FROM shown('EXECUTE cached');
RESET ROLE;
GRANT SELECT ON counts TO regress_member;
SET ROLE regress_member;
SELECT * FROM shown('EXECUTE cached');
RESET ROLE;
REVOKE regress_reader FROM regress_member;
SET ROLE regress_member;
SELECT * FROM shown('EXECUTE cached');
SET ROLE regress_reader;
SELECT * FROM shown('EXECUTE cached');
RESET ROLE;
REVOKE SELECT ON cases FROM regress_reader;
SET ROLE regress_reader;
SELECT * FROM shown('EXECUTE cached');

-- A plan made in a SECURITY DEFINER function has its owner's view, which its caller does not get.
RESET ROLE;
CREATE FUNCTION as_owner(query text) RETURNS text LANGUAGE sql SECURITY DEFINER
    RETURN (shown(query)).expected;
SET ROLE regress_viewer;
SELECT as_owner('EXECUTE cached');
SELECT * FROM shown('EXECUTE cached');
SET debug_print_plan = on;
SELECT as_owner('TABLE counts');
RESET debug_print_plan;

RESET ROLE;
SET client_min_messages = warning;
DROP TABLE cases, guarded, parted, codes, encoded CASCADE;
DROP VIEW routes, view_routes;
DROP OPERATOR FAMILY loud_ops USING hash;
DROP FUNCTION decoded, as_owner, shown, advised, loud_hash, loud_equal CASCADE;
DROP ROLE regress_reader, regress_member, regress_columns, regress_viewer, regress_tenant, regress_stranger;
