-- Percentiles and mode() are exact, for a hot group that is cut into ranges and for the cold ones.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE spans AS
SELECT id, call,
       CASE WHEN call = 3 OR id % 41 = 0 THEN NULL WHEN id % 3 = 0 THEN 250 ELSE id * 7919 % 1009 END AS ms
FROM generate_series(1, 4000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 5 THEN 0 WHEN id % 10 < 7 THEN 1 WHEN id % 10 > 7 THEN id % 211 END) key (call);
ANALYZE spans;

-- A third of the values tie, and call 3 has only NULLs.
SELECT same_rows($$SELECT call, percentile_disc(0.5) WITHIN GROUP (ORDER BY ms),
                          percentile_disc(0) WITHIN GROUP (ORDER BY ms), percentile_disc(1) WITHIN GROUP (ORDER BY ms),
                          percentile_disc(0.9) WITHIN GROUP (ORDER BY ms DESC),
                          percentile_disc(0.1) WITHIN GROUP (ORDER BY ms NULLS FIRST)
                   FROM spans GROUP BY call$$, 'SaltedAggregate');
SELECT same_rows($$SELECT call, percentile_cont(0.5) WITHIN GROUP (ORDER BY ms),
                          percentile_cont(0.987) WITHIN GROUP (ORDER BY ms / 7.0 DESC),
                          percentile_cont(0.333) WITHIN GROUP (ORDER BY ms * interval '1 day 1.5s')
                   FROM spans GROUP BY call$$, 'SaltedAggregate');

-- So many fractions that some pair of neighbours lies on either side of a range's bound.
SELECT same_rows(format($$SELECT call, percentile_cont(%L::float8[]) WITHIN GROUP (ORDER BY id),
                                 percentile_disc(%1$L::float8[]) WITHIN GROUP (ORDER BY ms DESC)
                          FROM spans WHERE call < 3 GROUP BY call$$,
                        ARRAY(SELECT i / 997.0 FROM generate_series(0, 997) i)), 'SaltedAggregate');

-- An array of fractions keeps its shape, its order and its NULLs.
SELECT same_rows($$SELECT call, percentile_disc('{0.9, NULL, 0.1, 0.9}'::float8[]) WITHIN GROUP (ORDER BY ms::text),
                          percentile_cont('[0:1][2:3]={{1, 0.25}, {NULL, 0}}'::float8[]) WITHIN GROUP (ORDER BY ms),
                          percentile_cont('{0.3, 0.6}'::float8[]) WITHIN GROUP (ORDER BY ms * interval '1 min'),
                          percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY ms),
                          percentile_disc(NULL::float8[]) WITHIN GROUP (ORDER BY ms),
                          percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY ms)
                   FROM spans GROUP BY call$$, 'SaltedAggregate', '^serial$|idle');
SELECT same_rows($$SELECT call, percentile_cont('{0, 0.01, 0.5, 0.97, 1}'::float8[]) WITHIN GROUP (ORDER BY
                              CASE id % 61 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN '-Infinity'
                                           ELSE ms::float8 END)
                   FROM spans GROUP BY call$$, 'SaltedAggregate', '^serial$|idle');

-- A tie for the mode goes to the first in the order.
SELECT same_rows($$SELECT call, mode() WITHIN GROUP (ORDER BY ms), mode() WITHIN GROUP (ORDER BY id),
                          mode() WITHIN GROUP (ORDER BY id DESC), mode() WITHIN GROUP (ORDER BY (id % 13)::text DESC),
                          trim_scale(mode() WITHIN GROUP (ORDER BY round(id % 7, id % 4)))
                   FROM spans GROUP BY call$$, 'SaltedAggregate');

-- Beside every other route, on the same values, with FILTER and HAVING.
SELECT same_rows($$SELECT call, percentile_disc(0.5) WITHIN GROUP (ORDER BY ms), mode() WITHIN GROUP (ORDER BY ms),
                          count(DISTINCT ms), avg(ms), rank(250) WITHIN GROUP (ORDER BY ms)
                   FROM spans GROUP BY call HAVING percentile_cont(0.9) WITHIN GROUP (ORDER BY ms) > 500$$,
                 'SaltedAggregate');
SELECT same_rows($$SELECT call, percentile_disc(0.5) WITHIN GROUP (ORDER BY ms) FILTER (WHERE id > 3000),
                          mode() WITHIN GROUP (ORDER BY ms) FILTER (WHERE id < 100)
                   FROM spans GROUP BY call$$, 'SaltedAggregate');

SELECT same_rows($$SELECT percentile_cont(0.75) WITHIN GROUP (ORDER BY ms), mode() WITHIN GROUP (ORDER BY call)
                   FROM spans$$, 'SaltedAggregate');
SELECT same_rows($$SELECT percentile_cont(0.75) WITHIN GROUP (ORDER BY ms), mode() WITHIN GROUP (ORDER BY call)
                   FROM spans WHERE id < 0$$, 'SaltedAggregate', 'serial|idle');

-- A fraction that differs by group, values that do not hash, and values too long to bound a range.
SELECT same_rows($$SELECT call, percentile_disc(call / 211.0) WITHIN GROUP (ORDER BY ms),
                          percentile_disc(0.5) WITHIN GROUP (ORDER BY ms::money), mode() WITHIN GROUP (ORDER BY ms::money)
                   FROM spans GROUP BY call$$, 'SaltedAggregate', '^serial$|idle');
SELECT same_rows($$SELECT call, md5(percentile_disc(0.5) WITHIN GROUP (ORDER BY rpad(ms::text, 1000 + ms % 50, '.')))
                   FROM spans GROUP BY call$$, 'SaltedAggregate', '^serial$|idle leader, 64kB');

-- A hundred groups that are all hot, with more tallies than fit in memory.
SET skewsalt.hot_threshold = 0.001;
SELECT same_rows($$SELECT id % 100, percentile_cont('{0.2, 0.8}'::float8[]) WITHIN GROUP (ORDER BY id)
                   FROM spans GROUP BY 1$$, 'SaltedAggregate', 'serial|idle');
DROP TABLE spans;
