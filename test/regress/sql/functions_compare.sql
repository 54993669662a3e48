-- skewsalt.compare(), and the parameters that it shares with profile().
LOAD 'skewsalt';
CREATE TABLE clicks AS SELECT i % 7 AS user_id, i AS page FROM generate_series(1, 3000) i;
ANALYZE clicks;
CALL use_mode('1 worker');

SELECT core_ms > 0 AND salted_ms > 0 AND abs(speedup - core_ms / salted_ms) < 0.02 * speedup + 0.01 AS timed, same_rows
FROM skewsalt.compare('SELECT user_id, count(DISTINCT page), ARRAY[min(page)] FROM clicks GROUP BY 1');
SELECT same_rows FROM skewsalt.compare('SELECT user_id, count(*) FROM clicks WHERE page < $1 OR user_id = $2 GROUP BY 1',
                                       '{100, NULL}', runs => 1);
SELECT sum(rows) FROM skewsalt.profile('SELECT DISTINCT page FROM clicks WHERE page <= $1', '{12}')
WHERE node = 'SaltedAggregate';

-- A query that can tell the sides apart shows which differences count.  Order does not.
SET client_min_messages = warning;
SELECT salted, core, same_rows
FROM (VALUES ('VALUES (1), (2)', 'VALUES (2), (1)'),
             ('VALUES (1), (1), (2)', 'VALUES (1), (2), (2)'),
             ('VALUES (1), (1)', 'SELECT 1 WHERE false'),
             ('SELECT 1, 2', 'SELECT 2, 1'),
             ('SELECT 1.0', 'SELECT 1.00'),
             ($$SELECT NULL, 'a'$$, $$SELECT 'a', NULL$$),
             ($$SELECT ''$$, 'SELECT NULL')) sides (salted, core),
     skewsalt.compare(format($$(SELECT * FROM (%s) s WHERE current_setting('skewsalt.enabled')::boolean) UNION ALL
                               (SELECT * FROM (%s) s WHERE NOT current_setting('skewsalt.enabled')::boolean)$$,
                             salted, core));
RESET client_min_messages;

-- Each side runs as often as asked, and its time is its own.
CREATE FUNCTION side() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'skewsalt is %', current_setting('skewsalt.enabled');
    PERFORM pg_sleep(0.02) WHERE NOT current_setting('skewsalt.enabled')::boolean;
END $$;
SELECT core_ms >= 20 FROM skewsalt.compare('SELECT side()');

-- It overrides the settings that keep skewsalt from a query, so there is no notice, and restores them.
BEGIN;
SET skewsalt.enabled = off;
SET skewsalt.control_rate = 1;
SELECT same_rows FROM skewsalt.compare('SELECT DISTINCT user_id FROM clicks');
SELECT current_setting('skewsalt.enabled'), current_setting('skewsalt.control_rate');
ROLLBACK;

CREATE FUNCTION sneak() RETURNS void LANGUAGE sql AS 'DELETE FROM clicks';
CREATE DOMAIN sneaky AS int CHECK (sneak() IS NULL);
\set VERBOSITY terse
SELECT skewsalt.compare('DELETE FROM clicks');
SELECT skewsalt.compare('SELECT * FROM clicks FOR UPDATE');
SELECT skewsalt.compare('CREATE TABLE copied AS TABLE clicks');
SELECT skewsalt.compare('SELECT sneak()');
SELECT skewsalt.compare('SELECT $1::sneaky', '{1}');
SELECT skewsalt.profile($$SELECT '{1}'::sneaky[]$$);
SELECT skewsalt.compare('VACUUM');
SELECT skewsalt.compare('');
SELECT skewsalt.compare('SELECT 1', runs => 0);
SELECT skewsalt.compare('SELECT $1::int');
SELECT skewsalt.compare('SELECT $1::int', '{one}');
SELECT skewsalt.profile('SELECT $1::int');
SET ROLE pg_monitor;
SELECT skewsalt.compare('TABLE clicks');
RESET ROLE;
SELECT count(*) FROM clicks;

DROP TABLE clicks;
DROP DOMAIN sneaky;
DROP FUNCTION side, sneak;
