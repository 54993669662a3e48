-- skewsalt.hot_keys() and skewsalt.hot_columns.  ANALYZE reads tables this small whole.
LOAD 'skewsalt';
CREATE SCHEMA "Odd; Schema";
CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT i AS id,
       CASE WHEN i % 10 > 0 THEN 'US' WHEN i % 200 = 0 THEN 'FR' ELSE 'C' || i END AS country,
       CASE WHEN i % 10 < 4 THEN 7 WHEN i % 10 = 4 THEN NULL ELSE i END AS merchant,
       CASE WHEN i % 2 = 0 THEN point(0, 0) END AS place,
       0 AS dropped
FROM generate_series(1, 10000) i;
ALTER TABLE visits DROP dropped;

SELECT * FROM skewsalt.hot_keys('visits');
SELECT * FROM skewsalt.hot_keys('visits', 'country');
ANALYZE visits;
\pset null (null)
SELECT * FROM skewsalt.hot_keys('visits');
SELECT * FROM skewsalt.hot_keys(rel => 'visits', column_name => 'merchant');
SELECT * FROM skewsalt.hot_keys('visits', 'id');
ALTER TABLE visits ADD added int;
SELECT count(*) FROM skewsalt.hot_keys('visits');
CREATE TEMP TABLE empty (key int);
ANALYZE empty;
SELECT * FROM skewsalt.hot_keys('empty');

-- The settings define hot keys and salt counts here as they do for the planner.
SET skewsalt.hot_threshold = 0.005;
SET skewsalt.salt_buckets = 8;
SELECT * FROM skewsalt.hot_keys('visits', 'country');
RESET skewsalt.hot_threshold;
RESET skewsalt.salt_buckets;

-- A parent's figures cover its children.
CREATE TABLE parted (day int, key int) PARTITION BY RANGE (day);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (1000);
CREATE TABLE parted_2 PARTITION OF parted DEFAULT;
INSERT INTO parted SELECT i, CASE WHEN i < 600 THEN -1 ELSE i END FROM generate_series(0, 1999) i;
CREATE TABLE parent AS SELECT i AS key FROM generate_series(1, 800) i;
CREATE TABLE child () INHERITS (parent);
INSERT INTO child SELECT 0 FROM generate_series(1, 200);
ANALYZE parted, parent, child;
SELECT * FROM skewsalt.hot_keys('parted');
SELECT * FROM skewsalt.hot_keys('parted_1');
SELECT * FROM skewsalt.hot_keys('parent');

-- Names and values stay text.
CREATE DOMAIN label AS varchar(40);
CREATE MATERIALIZED VIEW "Odd; Schema"."a""b; --" AS
SELECT $$'); DROP TABLE visits; --$$::label AS "Mixed ""Case""", ARRAY[1, i % 4 / 3] AS "select"
FROM generate_series(1, 100) i;
ANALYZE "Odd; Schema"."a""b; --";
SELECT * FROM skewsalt.hot_keys('"Odd; Schema"."a""b; --"');
SELECT value FROM skewsalt.hot_keys('"Odd; Schema"."a""b; --"', 'Mixed "Case"');

SELECT rel, column_name, top_value, top_frequency, estimated_rows, hot_keys,
       statistics_age BETWEEN '0' AND '1 hour' AS fresh
FROM skewsalt.hot_columns
WHERE rel::text ~ '^(visits|parted|parent|"Odd;)';
SELECT count(*) AS catalogs FROM skewsalt.hot_columns WHERE rel < 16384;

-- Listing the database leaves no table locked.
BEGIN;
SELECT count(*) > 0 AS listed FROM skewsalt.hot_columns;
SELECT count(*) AS locks FROM pg_locks WHERE relation = 'visits'::regclass AND pid = pg_backend_pid();
COMMIT;

SELECT skewsalt.hot_keys('nowhere');
SELECT skewsalt.hot_keys(1);
SELECT skewsalt.hot_keys('pg_stats');
SELECT skewsalt.hot_keys('visits', 'Country');
SELECT skewsalt.hot_keys('visits', 'ctid');
SELECT skewsalt.hot_keys('visits', '........pg.dropped.5........');
SELECT skewsalt.hot_keys('visits', 'place');

SET client_min_messages = warning;
-- The statistics that covered a dropped child no longer count.
CREATE TABLE heir (k int);
CREATE TABLE former () INHERITS (heir);
INSERT INTO heir SELECT i % 2 * i FROM generate_series(1, 100) i;
INSERT INTO former SELECT 7 FROM generate_series(1, 1000);
ANALYZE heir;
DROP TABLE former;
ANALYZE heir;
SELECT * FROM skewsalt.hot_keys('heir');
DROP TABLE heir;

DROP SCHEMA "Odd; Schema" CASCADE;
DROP TABLE visits, parted, parent, child;
DROP DOMAIN label;
