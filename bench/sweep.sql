-- Tables whose top key has a given share of the rows.  psql -v rows=10000000 -v share=0.5 -f sweep.sql
-- The first rows hold every key once, so the groups and the join's rows are as many at any share.
DROP TABLE IF EXISTS sweep_facts, sweep_keys;

CREATE TABLE sweep_keys AS SELECT i AS key, (i % 50)::int AS weight FROM generate_series(0::bigint, :rows / 100 - 1) i;

CREATE TABLE sweep_facts AS
SELECT CASE WHEN i < :rows / 100 THEN i
            WHEN (hashint8extended(i, 1) & 1048575) < :share / 0.99 * 1048576 THEN 0
            ELSE (hashint8extended(i, 2) & 4294967295) % (:rows / 100) END AS key,
       (hashint8extended(i, 3) & 1048575)::int AS value
FROM generate_series(0::bigint, :rows - 1) i;

VACUUM (FREEZE, ANALYZE) sweep_facts, sweep_keys;
