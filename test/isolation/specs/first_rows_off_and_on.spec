# A queue's newest jobs are locked, by the second way, while another transaction holds or changes some.

setup
{
    CREATE TABLE jobs (id int PRIMARY KEY, queue int, tries int);
    INSERT INTO jobs SELECT i, CASE WHEN i <= 600 OR i = 9000 THEN 1 ELSE 2 END, 0 FROM generate_series(1, 9000) i;
    CREATE INDEX ON jobs (queue);
    ANALYZE jobs;

    CREATE FUNCTION take(how text) RETURNS SETOF jobs LANGUAGE plpgsql AS $$
    DECLARE
        query text := 'SELECT * FROM jobs WHERE queue = 1 ORDER BY id DESC LIMIT 4 FOR UPDATE ' || how;
        plan text;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
        ASSERT (plan ~ 'SaltedEarlyStop') = current_setting('skewsalt.enabled')::bool, plan;
        RETURN QUERY EXECUTE query;
    END $$;
}
teardown { DROP FUNCTION take; DROP TABLE jobs; }

session other
step change
{
    BEGIN;
    UPDATE jobs SET tries = 1 WHERE id = 600;
    UPDATE jobs SET queue = 2 WHERE id = 599;
    DELETE FROM jobs WHERE id = 598;
}
step commit { COMMIT; }

session taker
setup { LOAD 'skewsalt'; SET skewsalt.debug_turn_rows = 20; }
step wait { SELECT * FROM take(''); }
step skip { SELECT * FROM take('SKIP LOCKED'); }

permutation change wait commit
permutation change skip commit
