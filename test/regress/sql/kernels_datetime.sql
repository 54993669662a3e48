-- The kernels for dates, timestamps and intervals give core's values and errors, also where a zone's offset changes.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SELECT FROM setseed(0.25);
SET timezone = 'UTC';
CREATE TABLE moments AS
WITH times AS (
    SELECT unnest('{NULL, -infinity, infinity, 4714-11-24 BC, 0001-12-31 BC, 0002-03-01, 1883-11-18 17:00, 1969-12-31 23:59:59.5,
                    2000-01-01, 2024-02-29, 2024-01-31 12:00, 9999-11-01, 294276-12-31}'::timestamp[]) AS t
    UNION ALL SELECT change + i * interval '150 min'
    FROM unnest('{2024-03-10 02:30, 2024-11-03 01:30, 2011-12-30 10:00, 2017-10-15 00:00}'::timestamp[]) change,
         generate_series(-10, 10) i
    UNION ALL SELECT '1900-01-01'::timestamp + random() * interval '75000 days' FROM generate_series(1, 60))
SELECT row_number() OVER () AS id, t, t AT TIME ZONE 'UTC' AS tz, t::date AS d,
       coalesce(lag(t, 2) OVER (), t) AS other, (random() * 40 - 20)::int / 2.0::float8 AS factor,
       (ARRAY['0', '1 mon', '-13 mons 1 day', '-1 day', '30 days -1 us', '24 hours', '3 s', '9000 years', '2147483647 days',
              '-2562047788 hours', NULL]::interval[])[1 + floor(random() * 11)] AS span
FROM times;
INSERT INTO moments (id, d, other) VALUES (0, '5874897-12-31', '2000-01-01');

SELECT same_values('moments', each_with($${d ? other, other ? d, "span ? '1 mon'"}$$, '{=, <>, <, <=, >, >=}') ||
                              each_with('{t ? span, d ? span, d ? id::int * 20000}', '{+, -}') ||
                              ARRAY['d::timestamp', 't::date', 't - other', 'd - other::date', 'span * factor', 'id * span',
                                    'extract(epoch FROM span)', 'extract(day FROM span)'], 3);
SELECT same_values('moments', each_with($${"extract(? FROM t)"}$$, '{year, quarter, month, week, day, dow, isodow, doy, hour, minute, second, epoch}') ||
                              each_with($${"extract(? FROM d)", "date_part('?', t)"}$$, '{year, epoch}') ||
                              each_with($${"date_trunc('?', t)"}$$, '{YEARS, quarter, mon, week, day, hour, minute, second, decade}') ||
                              ARRAY[$$date_trunc(CASE WHEN id > 9 THEN 'day' ELSE 'dow' END, t)$$], 3);
SELECT same_error('SELECT DISTINCT extract(hour FROM d) FROM moments', 'SaltedAggregate', '^serial$');
SELECT same_error($$SELECT DISTINCT date_trunc('epoch', t) FROM moments$$, 'SaltedAggregate', '^serial$');
SELECT same_error($$SELECT DISTINCT t AT TIME ZONE 'Nowhere' FROM moments$$, 'SaltedAggregate', '^serial$');
SELECT same_values('moments', each_with($${"t AT TIME ZONE '?'", "tz AT TIME ZONE '?'", "date_trunc('day', tz, '?')"}$$,
                                        '{utc, EDT, MSK, America/New_York, <+03>-3:30}'), 3);

-- São Paulo changed its clocks at midnight, and Apia skipped a day.
SELECT set_config('timezone', zone, false),
       same_values('moments', each_with($${"date_trunc('?', tz)", "extract(? FROM tz)"}$$, '{month, day, hour}') ||
                              ARRAY['tz + span', 'tz - span', 'tz::date', 'tz::timestamp', 't::timestamptz', 'd::timestamptz',
                                    'd < tz', 'tz <= d', 'other > tz', 'tz >= other', $$date_part('epoch', tz)$$], 2)
FROM unnest('{America/New_York, America/Sao_Paulo, Pacific/Apia}'::text[]) zone;

DROP TABLE moments;
