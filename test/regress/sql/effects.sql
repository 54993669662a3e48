-- What counts as able to fail.  A subquery is answered from all its groups only if nothing in it can,
-- and here the group that nobody asks about holds each type's worst values.
LOAD 'skewsalt';
CREATE TABLE readings AS
SELECT i % 20 AS sensor, i AS n, 1 + i % 3 AS divisor, i / 7.0 AS amount, i::float8 AS ratio, i::text AS label,
       date '2020-01-01' + i AS day, timestamp '2020-01-01' + i * interval '1h' AS at,
       timestamptz '2020-01-01' + i * interval '1h' AS zoned, jsonb_build_object('a', i) AS doc
FROM generate_series(1, 400) i;
INSERT INTO readings VALUES
    (-1, -2147483648, -1, 'NaN', 'NaN', '', '4714-11-24 BC', '4714-11-24 BC', '4714-11-24 00:00+00 BC', 'null'),
    (-1, 2147483647, 0, 'Infinity', 1e308, 'n/a', '5874897-12-31', '294276-12-31 23:59', '294276-12-31 23:59+00', '[]'),
    (-1, 0, 0, 1e1000, 5e-324, '7\', 'infinity', '-infinity', 'infinity', '"a"');
CREATE TABLE sensors AS SELECT i AS sensor FROM generate_series(0, 19) i;
ANALYZE readings, sensors;

CREATE FUNCTION subquery_with(value text, condition text DEFAULT 'true') RETURNS text RETURN format(
    'SELECT (SELECT count(%s) FROM readings r WHERE r.sensor = s.sensor AND %s) FROM sensors s', value, condition);
CREATE FUNCTION answered(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT verdict || ', by ' || (analyzed_node(query, 'SaltedSubquery', 'serial') ->> 'Method')
    FROM same_rows(query, 'SaltedSubquery', '^serial$|^4 workers, 64kB') verdict
$$;

-- These cannot fail.
SELECT value, answered(subquery_with(value)) FROM unnest(ARRAY[
    'amount * (1 - amount) + n', 'round(amount / 100, 2)', 'amount / nullif(divisor, 0)', 'n / 7', 'n % 10 & 3',
    'floor(-ratio)', 'greatest(n, amount)', 'n::text || label', 'substr(upper(label), n, 2)', 'left(label, n)',
    'split_part(replace(label, ''/'', ''-''), ''-'', 2)', 'label ILIKE ''%a_''', 'label::varchar IN (''1'', ''2'')',
    '(string_to_array(label, ''/''))[n]', '''7x'' LIKE concat(''%'', label, ''%'')',
    'day < zoned AND at <> zoned', 'zoned::date', 'extract(isoyear FROM day)', 'date_part(''epoch'', zoned)',
    'date_trunc(''day'', at)', 'zoned > date_trunc(''month'', now()) - interval ''30 days''',
    'day > current_date - 7', 'day < date ''2020-01-01'' + interval ''3 months''',
    '(ARRAY[n, 1])[n]', 'doc -> 0 #>> ''{a}''', 'doc @> ''{"a": 1}''']) value;

-- Each of these fails in the last group.
SELECT value, answered(subquery_with(value)) FROM unnest(ARRAY[
    'n + 1', 'abs(n)', 'n / -1', 'n / divisor', 'n / nullif(divisor, 0)',
    'ratio * 2', 'ratio / 4', 'amount::int', 'amount::float8', 'label::int', 'substr(label, 1, n)', 'split_part(label, ''-'', divisor)',
    '''7x'' LIKE concat(label, '''')', '''7x'' LIKE concat(label, nullif(''%'', ''%''))',
    'day + 1', 'day::timestamp', 'at + interval ''1 day''', 'date_trunc(''month'', at)', 'date_trunc(''year'', zoned)',
    'CASE WHEN n < 0 THEN extract(hour FROM day) END', 'CASE WHEN n < 0 THEN date_trunc(''fortnight'', at) END',
    'CASE WHEN n < 0 THEN current_setting(''regress.missing'') END',
    'CASE WHEN n < 0 THEN now() - interval ''9000 years'' END',
    'CASE WHEN n < 0 THEN (SELECT sensor FROM sensors) END']) value;

-- So does a numeric division, but a group with a zero divisor is noted and left to core's plan.
SELECT value, answered(subquery_with(value)) FROM unnest(ARRAY['amount / divisor', 'amount / nullif(divisor, 1)']) value;

-- Core's planner evaluates what a column is compared with, so that adds no error.  Under CASE it may not.
SET regress.least = 5;
SELECT answered(subquery_with('*', 'n > current_setting(''regress.least'')::int'));
SELECT answered(subquery_with('*', 'label = ANY (string_to_array(current_setting(''regress.least''), '',''))'));
SELECT answered(subquery_with('*', 'CASE WHEN n < 0 THEN n > current_setting(''regress.missing'')::int END'));

-- Nor does it evaluate a parameter, if plans must be generic.
CREATE FUNCTION method_of(value text, condition text, argument text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('PREPARE report (int) AS %s', subquery_with(value, condition));
    EXECUTE format('EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE report (%s)', argument) INTO plan;
    DEALLOCATE report;
    RETURN jsonb_path_query_first(plan, '$.**.Method') #>> '{}';
END
$$;
SET skewsalt.force = on;
SELECT method_of('*', 'day > current_date - $1', '7');
SET plan_cache_mode = force_generic_plan;
SELECT method_of('amount * $1', 'n > $1', '7');
SELECT method_of('CASE WHEN n < 0 THEN 100 / $1 END', 'true', '0');
SELECT method_of('*', '(sensor >= 0 OR n > 100 / $1)', '0');
RESET ALL;

-- Where core does not hash a subquery, NOT IN stops at the first match, here long before the bad row.
CREATE TABLE codes AS SELECT CASE WHEN i = 9000 THEN 'n/a' ELSE (i % 20)::text END AS code FROM generate_series(1, 9000) i;
ANALYZE codes;
SET skewsalt.force = on;
SET work_mem = '64kB';
SELECT query, salted_nodes(query)
FROM unnest(ARRAY['SELECT sensor NOT IN (SELECT length(code) FROM codes) FROM sensors',
                  'SELECT sensor NOT IN (SELECT code::int FROM codes) FROM sensors']) query;
SELECT count(*) FROM sensors WHERE sensor NOT IN (SELECT code::int FROM codes);
RESET ALL;

-- Core notes a filter of a rank on the window function.  That note cannot fail, so LIMIT need spare it no rows.
CREATE TABLE beats AS SELECT i AS id, i % 5000 AS device FROM generate_series(1, 30000) i;
ANALYZE beats;
SELECT salted_nodes('SELECT id + 1 FROM (SELECT id, row_number() OVER (PARTITION BY device ORDER BY id) AS rn FROM beats) b
                     WHERE rn = 1 LIMIT 4000');

DROP FUNCTION answered, method_of, subquery_with;
DROP TABLE readings, sensors, codes, beats;
