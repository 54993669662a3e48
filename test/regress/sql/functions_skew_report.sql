-- The view skew_report: whole tables, harmful skew first.
LOAD 'skewsalt';
CREATE TABLE events (day int, tenant int, path text, coupon int, version int, kind int) PARTITION BY RANGE (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (50) WITH (autovacuum_enabled = off);
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (50) TO (200) PARTITION BY HASH (tenant);
CREATE TABLE events_2a PARTITION OF events_2 FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (autovacuum_enabled = off);
CREATE TABLE events_2b PARTITION OF events_2 FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (autovacuum_enabled = off);
CREATE INDEX ON events (tenant, day);
INSERT INTO events
SELECT i / 50, CASE WHEN i % 5 < 2 THEN 1 ELSE i % 1000 + 2 END, CASE WHEN i % 5 > 1 THEN '/' ELSE '/' || i % 1000 END,
       CASE WHEN i % 20 = 0 THEN i END, 3, i % 3
FROM generate_series(0, 9999) i;
CREATE TABLE plans AS SELECT CASE WHEN i % 10 > 0 THEN 0 ELSE i END AS price FROM generate_series(1, 200) i;
CREATE VIEW report AS
SELECT rel, column_name, top_value, top_frequency, estimated_rows, hot_keys, skew_factor > 20 AS strong, is_key
FROM skewsalt.skew_report WHERE rel::text ~ '^(events|plans)';
GRANT SELECT ON report TO PUBLIC;

-- Constant and even columns are left out.  Without the parent's statistics, the partitions' are added up.
ANALYZE events_1, events_2a, events_2b, plans;
TABLE report;
ANALYZE events;
TABLE report;

-- A role sees the columns that it may read, though it may read no partition.
GRANT SELECT (tenant) ON events TO pg_monitor;
SET ROLE pg_monitor;
SELECT rel, column_name, top_value FROM report;
RESET ROLE;

DROP VIEW report;
DROP TABLE events, plans;
