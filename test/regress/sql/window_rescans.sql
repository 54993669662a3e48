-- SaltedWindow in a correlated subquery: when it is chosen, and when it replays its rows.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE laps AS SELECT id, CASE WHEN id % 2 = 0 THEN 0 ELSE id % 701 END AS driver, id * 7919 % 20011 AS ms FROM generate_series(1, 20000) id;
ANALYZE laps;

CREATE FUNCTION rerun(result text, filter text) RETURNS text LANGUAGE sql
    RETURN format('SELECT n, (SELECT sum(r * (id %% 7)) FROM (SELECT id, %s AS r FROM laps WHERE %s
                              WINDOW w AS (PARTITION BY driver ORDER BY ms) OFFSET 0) q WHERE r > n)
                   FROM generate_series(1, 4) n', result, filter);
CREATE FUNCTION scans(query text) RETURNS int LANGUAGE sql
    RETURN (SELECT (node -> 'Actual Loops')::int FROM plan_nodes(query, 'ANALYZE') WHERE node ->> 'Relation Name' = 'laps');

-- The rows are kept from the second scan, unless the parameter is in the input or an argument, or the input is volatile.
-- In the first case the subquery keeps them, from the first scan.
CALL use_mode('serial');
SELECT scans(query), same_rows(query, 'SaltedWindow', '^serial')
FROM (VALUES ('rank() OVER w', 'true'),
             ('rank() OVER w + n', 'true'),
             ('rank() OVER w', 'id > n * 1000'),
             ('sum(id * n) OVER w', 'true'),
             ('count(*) FILTER (WHERE id > n * 1000) OVER w', 'true'),
             ('sum((SELECT id % (n + 1))) OVER w', 'true'),
             ('rank() OVER w', 'id > (SELECT n * 1000)'),
             ('rank() OVER w', 'random() < 2')) AS cases (result, filter), rerun(result, filter) query;

-- Unforced, it is chosen unless an index may make a run too short to repay its start.
RESET ALL;
SELECT filter, salted_nodes(rerun('rank() OVER w', filter)) ~ 'SaltedWindow' FROM unnest('{true, id <> n}'::text[]) filter;
INSERT INTO laps SELECT id, 0, id FROM generate_series(20001, 40000) id;
CREATE INDEX ON laps (id);
ANALYZE laps;
SELECT salted_nodes(rerun('rank() OVER w', 'id < n')) ~ 'SaltedWindow';

-- The same holds however the parameter reaches the input.  The last two inputs do not depend on it.
SELECT input, salted_nodes(format('SELECT (SELECT sum(r + n) FROM (SELECT rank() OVER (PARTITION BY driver ORDER BY ms) r FROM (%s) l) q)
                                   FROM generate_series(1, 4) n', input)) ~ 'SaltedWindow'
FROM (VALUES ('SELECT * FROM laps WHERE id < (SELECT n)'),
             ('SELECT * FROM laps WHERE id < (SELECT max(id) FROM laps WHERE id < (SELECT n))'),
             ('WITH c AS MATERIALIZED (SELECT * FROM laps WHERE id < n) TABLE c'),
             ('SELECT * FROM laps LIMIT n'),
             ('SELECT * FROM laps WHERE n < 0'),
             ('SELECT * FROM laps WHERE id < (SELECT 30000)'),
             ('WITH c AS MATERIALIZED (TABLE laps) TABLE c')) AS cases (input);

DROP FUNCTION rerun, scans;
DROP TABLE laps;
