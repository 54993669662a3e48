-- A short tour of skewsalt's SQL interface.  The thorough tests are under test/.
CREATE EXTENSION skewsalt;
SET max_parallel_workers_per_gather = 0;

-- Nine visits in ten are from one country.  ANALYZE reads a table this small whole.
CREATE TABLE visits AS
SELECT CASE WHEN i % 10 > 0 THEN 'US' ELSE 'C' || i % 997 END AS country, i % 5003 AS visitor
FROM generate_series(1, 30000) i;
ANALYZE visits;

-- Where is the skew?
SELECT rel, column_name, top_value, top_frequency FROM skewsalt.skew_report;
SELECT value, frequency, estimated_rows FROM skewsalt.hot_keys('visits', 'country');
SELECT max(rows) > 27000 AS one_partition_has_the_key FROM skewsalt.distribution('visits', 'country', 8, 1);

-- An unchanged query gets a salted node, and the same rows.
\set query 'SELECT country, count(DISTINCT visitor) FROM visits GROUP BY country'
EXPLAIN (COSTS OFF) :query;
SELECT operation, node, salted, top_value FROM skewsalt.advise(:'query');
SELECT node, rows FROM skewsalt.profile(:'query') WHERE node = 'SaltedAggregate';
SELECT same_rows FROM skewsalt.compare(:'query');

-- A hint or a setting gives it back to PostgreSQL.
SELECT salted, reason FROM skewsalt.advise('SELECT /*+ NO_SKEW */ count(DISTINCT visitor) FROM visits');
SET skewsalt.enabled = off;
SELECT salted, reason FROM skewsalt.advise(:'query');

DROP TABLE visits;
DROP EXTENSION skewsalt;
