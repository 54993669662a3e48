-- The tables of the calibration experiment.  psql -v rows=2000000 -f calibration.sql
-- Keys are scattered, so that no step gains from the order of the rows.
CREATE TABLE facts AS
SELECT i AS id, h % 100 AS few, (h % 100)::numeric AS few_numeric, h % (:rows / 8) AS many, h AS most,
       i % 1000 AS a, i % 777 AS b, i % 91 AS c, i % 13 AS d
FROM generate_series(1, :rows) i, LATERAL (SELECT hashint4(i) & 2147483647) AS scattered (h);
CREATE TABLE few_keys AS SELECT i AS id, i % 7 AS weight FROM generate_series(0, 99) i;
CREATE TABLE repeated_keys AS SELECT i % 100 AS id, i AS weight FROM generate_series(0, 1099) i;
VACUUM (FREEZE, ANALYZE) facts, few_keys, repeated_keys;
