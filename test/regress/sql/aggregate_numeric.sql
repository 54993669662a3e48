-- Sums and averages of numeric have core's digits and core's scale, in the fixed-point kernel and past its limits.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE amounts (kind text, id int, amount numeric);
INSERT INTO amounts
SELECT kind, id, amount
FROM generate_series(1, 400) id, LATERAL (VALUES
    ('cents', (id * 7919 % 100003 - 50000) * 0.01),
    ('whole limbs', id * 100000000::numeric),
    ('zeros', round(0, id % 9)),
    ('cancels', (id % 2 * 2 - 1) * 1234.5600),
    ('rising scale', round(id / 7.0, id / 14)),
    ('falling scale', round(id / -7.0, (400 - id) / 14)),
    ('one long fraction', CASE id WHEN 201 THEN 1e-24 ELSE 100000000000000.07 + id END),
    ('rescaled past 128 bits', CASE WHEN id % 100 = 0 THEN 1e-23 ELSE 9999999999999999999999999999 - id END),
    ('tiny', id * 1e-40),
    ('long header', id * 1e-70 + id * 1e300),
    ('around the widest word', 4503599627370296 + id),
    ('words of rising places', CASE WHEN id < 390 THEN -4503599627370000 ELSE round(1 / 7.0, id - 385) END),
    ('wide', -9999999999999999999999999999 + id),
    ('wide, and cancels', (id % 2 * 2 - 1) * 1e50 / 3),
    ('wide, with borrows', CASE id WHEN 7 THEN 1e60 ELSE -1e-30 END),
    ('wide zeros', round(0, 100)),
    ('wide and narrow', CASE WHEN id % 3 = 0 THEN 1e40 ELSE 0.5 END),
    ('NaN', CASE id WHEN 399 THEN 'NaN' ELSE id * 1.5 END),
    ('infinity', CASE id WHEN 2 THEN 'Infinity' ELSE id * 1.5 END),
    ('both infinities', CASE id WHEN 2 THEN 'Infinity' WHEN 399 THEN '-Infinity' ELSE id * 1.5 END),
    ('some NULL', CASE WHEN id % 50 = 0 THEN 0.125 END),
    ('all NULL', NULL)) AS kinds (kind, amount);
INSERT INTO amounts SELECT 'compressed', id, (repeat('1234', 3000) || '.5')::numeric FROM generate_series(1, 3) id;
ANALYZE amounts;

SELECT same_rows('SELECT kind, sum(amount), avg(amount) FROM amounts GROUP BY kind', 'SaltedAggregate');
SELECT same_rows('SELECT kind, id % 150, sum(amount), avg(amount) FROM amounts GROUP BY 1, 2', 'SaltedAggregate');

-- The kinds mixed, so that partial sums of every scale meet.
SELECT same_rows('SELECT id, sum(amount), avg(amount) FROM amounts GROUP BY id', 'SaltedAggregate');
SELECT same_rows($$SELECT sum(amount), avg(amount) FROM amounts WHERE kind !~ 'NaN|infinit'$$, 'SaltedAggregate');

-- Averages of integers whose quotients need each of numeric's scales.
SELECT same_rows($$SELECT id % 19, avg(id), avg(-id::int2), avg(id * (10 ^ (id % 19 - 3))::int8), avg(id % 2)
                   FROM amounts GROUP BY 1$$, 'SaltedAggregate');

-- Only the final sum must fit in a numeric.
SELECT same_rows($$SELECT sum(CASE WHEN id <= 200 THEN 9e131071 ELSE -9e131071 END) FROM amounts WHERE kind = 'cents'$$,
                 'SaltedAggregate', 'serial$|4 workers$');
SELECT same_error($$SELECT sum(9e131071 + id) FROM amounts WHERE kind = 'cents' AND id < 3$$, 'SaltedAggregate', 'serial$');
DROP TABLE amounts;
