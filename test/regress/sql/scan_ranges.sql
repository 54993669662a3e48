-- A comparison of a column with a value selects a range of words, which may wrap around or be empty.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET skewsalt.min_scan_rows = 0;
SET skewsalt.enable_sort = off;
CREATE TABLE edges AS
SELECT * FROM unnest('{NULL, -9223372036854775808, -9223372036854775807, -1, 0, 1, 9223372036854775806, 9223372036854775807}'::int8[],
                     '{-32768, NULL, -2, -1, 0, 1, 2, 32767}'::int2[],
                     '{-infinity, 4713-01-01 BC, 1999-12-31, 2000-01-01, NULL, 2000-01-02, 5000000-01-01, infinity}'::date[])
                  AS edges (big, small, day);
ANALYZE edges;

SELECT count(*), outcome
FROM unnest('{=, <>, <, <=, >, >=}'::text[]) operator,
     (SELECT name, quote_literal(big) || '::int8' FROM edges, unnest('{big, small}'::text[]) name WHERE big IS NOT NULL
      UNION ALL
      SELECT 'day', quote_literal(moment) || '::timestamp'
      FROM unnest('{-infinity, 1999-12-31, 1999-12-31 12:00, 2000-01-01, 2000-01-01 12:00, infinity}'::text[]) moment
      UNION ALL
      VALUES ('big', '(SELECT 1)'), ('big', '(SELECT NULL::int)')) AS tests (name, value),
     same_rows(format('SELECT * FROM edges WHERE %s %s %s ORDER BY day::text', name, operator, value), 'SaltedScan', '^serial$') outcome
GROUP BY outcome ORDER BY outcome;
DROP TABLE edges;
