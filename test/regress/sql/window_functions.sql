-- Every function and frame gives core's rows, wherever a partition is cut.
LOAD 'skewsalt';
SET skewsalt.split_min_size = 0;

-- One account has half of the rows, NULL has a tenth, and most days are shared by many rows.
CREATE TABLE postings AS
SELECT i AS id,
       CASE WHEN i % 2 = 0 THEN 7 WHEN i % 10 = 1 THEN NULL ELSE i % 400 END AS account,
       CASE WHEN i % 3 = 0 THEN 5 ELSE nullif(i * 37 % 50, 9) END AS day,
       nullif(i * 7919 % 1000 - 300, 0) * nullif(sign(i % 13), 0)::int AS cents,
       round(i * 31 % 977 / 7.0, i % 4) AS amount,
       'memo ' || nullif(i * 17 % 301, 3) AS memo
FROM generate_series(1, 3000) i;
ANALYZE postings;

-- Also tells whether core's WindowAgg computes the functions.
CREATE FUNCTION over(calls text, definition text, modes text DEFAULT '^serial, 64kB$|^1 worker$')
RETURNS text LANGUAGE sql AS $$
    SELECT (SELECT string_agg(line, '; ') FROM same_rows(query, 'SaltedWindow', modes) line) ||
           CASE WHEN EXISTS (SELECT FROM plan_nodes(query) WHERE node ->> 'Node Type' = 'WindowAgg')
                THEN ', through core' ELSE '' END
    FROM format('SELECT id, %s FROM postings WINDOW w AS (%s)', calls, definition) query
$$;
SET skewsalt.force = on;

-- Ranks, with peer groups that span many ranges.
SELECT definition, over('rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w', definition)
FROM unnest(ARRAY['PARTITION BY account ORDER BY day', 'PARTITION BY account ORDER BY day DESC, memo NULLS FIRST',
                  'PARTITION BY account', 'ORDER BY day']) definition;
SELECT over('row_number() OVER w, ntile(1) OVER w, ntile(7) OVER w, ntile(2000) OVER w',
            'PARTITION BY account ORDER BY day, id', '');

-- Offsets that reach across several blocks, and past the partition.
SELECT over('lag(memo) OVER w, lead(cents) OVER w, lag(id, 0) OVER w, lag(id, -2) OVER w, lead(memo, 100, memo) OVER w,
             lag(amount, 1000, 0) OVER w', 'PARTITION BY account ORDER BY id DESC');

\set framed 'count(*) OVER w, count(cents) OVER w, sum(cents) OVER w, avg(id::int8) OVER w, min(memo) OVER w, '
\set framed :framed 'max(cents) OVER w, max(amount) OVER w, count(*) FILTER (WHERE cents > 0) OVER w'
\set ends 'first_value(memo) OVER w, last_value(cents) OVER w'
SELECT frame, over(:'framed' || ', ' || :'ends', 'PARTITION BY account ORDER BY day, id ROWS BETWEEN ' || frame)
FROM unnest(ARRAY['UNBOUNDED PRECEDING AND CURRENT ROW', 'UNBOUNDED PRECEDING AND 1 PRECEDING',
                  'UNBOUNDED PRECEDING AND 30 FOLLOWING', 'UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING',
                  '9 PRECEDING AND CURRENT ROW', '20 PRECEDING AND 3 PRECEDING', '1 PRECEDING AND 2 PRECEDING',
                  '2 PRECEDING AND 2 FOLLOWING', 'CURRENT ROW AND CURRENT ROW', '3 FOLLOWING AND 20 FOLLOWING']) frame;
SELECT frame, over('count(*) OVER w, sum(cents) OVER w, ' || :'ends',
                   'PARTITION BY account ORDER BY day, id ROWS BETWEEN ' || frame)
FROM unnest(ARRAY['5 PRECEDING AND UNBOUNDED FOLLOWING', '1 FOLLOWING AND UNBOUNDED FOLLOWING',
                  '2 FOLLOWING AND UNBOUNDED FOLLOWING', 'UNBOUNDED PRECEDING AND 2 PRECEDING',
                  '1001 PRECEDING AND CURRENT ROW', '2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW']) frame;
SELECT frame, over('count(*) OVER w, sum(cents) OVER w, min(memo) OVER w, first_value(day) OVER w, last_value(day) OVER w',
                   'PARTITION BY account ORDER BY day ' || frame)
FROM unnest(ARRAY['', 'RANGE CURRENT ROW', 'GROUPS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING',
                  'RANGE 2 PRECEDING', 'GROUPS 1 PRECEDING']) frame;

-- Sums of numerics keep core's scale, and take values of any size.
\set sums 'sum(amount) OVER w, avg(amount) OVER w'
SELECT over(:'sums', 'PARTITION BY account ORDER BY day'), over(:'sums', 'ORDER BY id ROWS 3 PRECEDING');
UPDATE postings SET amount = (ARRAY[1e40, -1e-25, 4e15, 1e-15, 'Infinity', '-Infinity', 'NaN'])[least(id / 400 + 1, 7)]
WHERE id % 50 = 0;
SELECT over(:'sums', 'PARTITION BY account ORDER BY id'), over(:'sums', 'ORDER BY id ROWS 60 PRECEDING');
SELECT over(:'sums', 'PARTITION BY id / 700 ORDER BY id DESC ROWS BETWEEN 2 PRECEDING AND UNBOUNDED FOLLOWING'),
       over(:'sums', 'PARTITION BY id / 1500 ORDER BY day RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING');

-- A frame keeps one long sum, and not one for each of its rows.
BEGIN;
SET LOCAL skewsalt.force = on;
DECLARE long_sums NO SCROLL CURSOR FOR
SELECT sum(CASE i WHEN 999 THEN 1e9000 WHEN 1000 THEN 1e-30 ELSE i END) OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND 1000 FOLLOWING)
FROM generate_series(1, 1000) i;
MOVE 1 IN long_sums;
SELECT total_bytes < 1e6 AS bounded FROM pg_backend_memory_contexts WHERE name = 'skewsalt frame sums';
COMMIT;

-- Windows on one sort or on several, some of them core's.
SELECT over('rank() OVER w, sum(cents) OVER (PARTITION BY account), count(*) OVER (), row_number() OVER (ORDER BY memo, id)',
            'PARTITION BY account ORDER BY day', '');
SELECT over('nth_value(id, 2) OVER w, string_agg(day::text, '''') OVER (w ROWS 2 PRECEDING), lag(id, day) OVER w,
             rank() OVER (PARTITION BY day ORDER BY cents)', 'PARTITION BY account ORDER BY id', '');

-- Windows with the same keys see tied rows in the same order.
SELECT same_rows('SELECT count(*) FILTER (WHERE number <> counted)
                  FROM (SELECT row_number() OVER w AS number, count(*) OVER (w ROWS UNBOUNDED PRECEDING) AS counted
                        FROM postings WINDOW w AS (PARTITION BY account ORDER BY day)) numbered', 'SaltedWindow', '4 workers');

-- Core never evaluates the argument for the last row, nor for rows that FILTER rejects.
SELECT over('lag(1 / (id - 3000)) OVER w', 'ORDER BY id'),
       over('sum(1 / (id - 5)) FILTER (WHERE id <> 5) OVER w', 'ORDER BY id');
SELECT same_error(format('SELECT %s FROM postings', call), 'SaltedWindow', '^serial$|^1 worker$')
FROM unnest(ARRAY['sum(1 / (id - 5)) OVER (ORDER BY id)', 'ntile(0) OVER (ORDER BY id)',
                  'count(*) OVER (ORDER BY id ROWS -1 PRECEDING)']) call;

DROP FUNCTION over;
DROP TABLE postings;
