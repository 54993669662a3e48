-- The settings that take queries back from skewsalt, and their effect on cached plans.
LOAD 'skewsalt';
SET max_parallel_workers_per_gather = 0;
SET skewsalt.enable_scan = off;
CREATE TABLE clicks AS SELECT i % 7 AS user_id, i AS page FROM generate_series(1, 500) i;
CREATE TABLE users AS SELECT i AS id, i % 2 AS region FROM generate_series(0, 6) i;
CREATE VIEW regions AS SELECT region, max(page + id) FROM clicks JOIN users ON id = user_id GROUP BY 1;
ANALYZE clicks, users;

CREATE FUNCTION id_of(query text) RETURNS text LANGUAGE sql SET compute_query_id = on AS $$
    SELECT substring(line FROM 'Query Identifier: (.*)') FROM explained('VERBOSE', query) line
    WHERE line ~ 'Query Identifier'
$$;
SELECT id_of('SELECT * FROM regions WHERE region < 5') AS id \gset

SET skewsalt.force = on;
PREPARE report AS SELECT * FROM regions WHERE region < 5;
SELECT salted_nodes('EXECUTE report');
SET skewsalt.enable_join = off;
SELECT salted_nodes('EXECUTE report');
RESET skewsalt.enable_join;
SET skewsalt.enable_aggregate = off;
SELECT salted_nodes('EXECUTE report');
RESET skewsalt.enable_aggregate;
BEGIN;
SET LOCAL skewsalt.enabled = off;
SELECT salted_nodes('EXECUTE report');
ROLLBACK;
SELECT salted_nodes('EXECUTE report');

-- Every switch discards a plan, which shows once force is off.  Setting the same value does not.
CREATE FUNCTION replans(name text, value text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DISCARD PLANS;
    SET LOCAL skewsalt.force = on;
    PERFORM salted_nodes('EXECUTE report');
    SET LOCAL skewsalt.force = off;
    PERFORM swap_settings(swap_settings(jsonb_build_object(name, value)));
    RETURN salted_nodes('EXECUTE report') = 'none';
END $$;
SELECT name, replans(name, (NOT setting::boolean)::text) AS changed, replans(name, setting) AS same
FROM pg_settings WHERE name LIKE 'skewsalt.enable%' ORDER BY 1;

-- An excluded id covers a statement that was prepared before ids were computed, and other constants.
SET skewsalt.excluded_queries = 12, :id;
SELECT salted_nodes('EXECUTE report') AS prepared,
       salted_nodes('SELECT * FROM regions WHERE region < 1') AS same_id,
       salted_nodes('SELECT * FROM regions') AS another;
SELECT DISTINCT reason FROM skewsalt.advise('SELECT * FROM regions WHERE region < 5');
SELECT salted_nodes('SELECT * FROM regions WHERE region < 5')
FROM set_config('skewsalt.excluded_queries', format(' "%s" ,+7,-9223372036854775808 ', :'id'), true);
RESET skewsalt.excluded_queries;
SELECT salted_nodes('EXECUTE report');

SET skewsalt.excluded_queries = '1 2';
SET skewsalt.excluded_queries = '1, report';
SET skewsalt.excluded_queries = '0';
SET skewsalt.excluded_queries = '9223372036854775808';
SET compute_query_id = off;
SET skewsalt.excluded_queries = '1';
RESET compute_query_id;
RESET skewsalt.excluded_queries;

-- Each execution of a prepared statement has its own draw.  The bounds are six deviations wide.
SET skewsalt.control_rate = 1;
SELECT salted_nodes('EXECUTE report'), bool_or(salted) AS advised FROM skewsalt.advise('TABLE regions');
SET skewsalt.control_rate = 0.25;
SELECT count(*) BETWEEN 30 AND 120 FROM generate_series(1, 300) i WHERE salted_nodes('EXECUTE report -- ' || i) = 'none';
SET skewsalt.control_rate = 1.5;

-- A statement without a salted node keeps its plan, in which this function was folded.
CREATE FUNCTION planned() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'planned'; RETURN 1; END$$;
PREPARE plain AS SELECT planned();
SET skewsalt.control_rate = 1;
EXECUTE plain;
EXECUTE report \g /dev/null
EXECUTE plain;

-- One with a salted node is planned once more, for all its controls, and follows a change to its table.
SET skewsalt.control_rate = 0.5;
PREPARE drawn AS SELECT count(DISTINCT clicks), planned() FROM clicks;
SELECT count(DISTINCT salted_nodes('EXECUTE drawn')) FROM generate_series(1, 40);
SET skewsalt.control_rate = 1;
EXECUTE drawn;
TRUNCATE clicks;
EXECUTE drawn;

-- A control that reads more partitions than our plan does has them locked each time.
CREATE TABLE visits (site int, page int) PARTITION BY LIST (site);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2);
PREPARE pruned AS INSERT INTO users SELECT count(DISTINCT page) FROM visits WHERE site = 1;
CREATE TABLE planned_but_not_started AS EXECUTE pruned;
SET enable_partition_pruning = off;
SET constraint_exclusion = off;
EXECUTE pruned;
BEGIN;
EXECUTE pruned;
SELECT mode FROM pg_locks WHERE relation = 'visits_2'::regclass AND pid = pg_backend_pid();
COMMIT;

-- A plan that only a hint has changed takes part, and its control follows no hint.
RESET ALL;
SET skewsalt.enable_scan = off;
\set hinted 'SELECT page FROM (SELECT /*+ MERGE(users) */ page FROM clicks JOIN users ON id = user_id) c, users WHERE id = page'
SELECT count(*) AS merges FROM plan_nodes(:'hinted') WHERE name = 'Merge Join';
SET skewsalt.control_rate = 1;
SELECT ARRAY(SELECT explained('SUMMARY OFF', :'hinted')) AS control \gset
SET skewsalt.enabled = off;
SELECT ARRAY(SELECT explained('SUMMARY OFF', :'hinted')) = :'control' AS is_cores, :'control' ~ 'Merge' AS merges;

DROP VIEW regions;
DROP TABLE clicks, users, visits;
DROP FUNCTION id_of, replans, planned;
