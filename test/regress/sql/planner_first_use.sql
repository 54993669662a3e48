-- The nodes work at once in the connection that creates the extension, and in its workers.
\pset format unaligned
\pset tuples_only on
\set home :DBNAME
CREATE DATABASE regress_first_use;
\connect regress_first_use
CREATE TABLE clicks AS SELECT id, CASE WHEN id % 10 < 6 THEN 0 ELSE id END AS person FROM generate_series(1, 30000) id;
ANALYZE clicks;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
\set query 'SELECT person, count(DISTINCT id) FROM clicks GROUP BY person ORDER BY 2 DESC, 1 LIMIT 2'
:query;

CREATE EXTENSION skewsalt;
EXPLAIN (COSTS OFF) :query;
:query;
\connect :home
DROP DATABASE regress_first_use;
