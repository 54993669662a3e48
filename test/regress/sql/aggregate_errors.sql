-- An error inside SaltedAggregate reaches the user as core's, from the leader or from a worker.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE readings AS
SELECT id, CASE WHEN id % 10 < 7 THEN 0 ELSE id % 101 END AS sensor FROM generate_series(1, 3000) id;
ANALYZE readings;

CREATE FUNCTION refuse(int, int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS $$
BEGIN
    IF $2 = 2998 THEN
        RAISE 'transition refused' USING ERRCODE = 'P0042';
    END IF;
    RETURN $2;
END $$;
CREATE FUNCTION refuse_result(int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS $$
BEGIN
    IF $1 = 2998 THEN
        RAISE 'result refused' USING ERRCODE = 'P0043';
    END IF;
    RETURN $1;
END $$;
CREATE AGGREGATE bad_step(int) (sfunc = refuse, stype = int, combinefunc = int4larger, parallel = safe);
CREATE AGGREGATE bad_whole(int) (sfunc = refuse, stype = int, parallel = safe);
CREATE AGGREGATE bad_end(int) (sfunc = int4larger, stype = int, combinefunc = int4larger, finalfunc = refuse_result,
                               parallel = safe);

SELECT aggregate, same_error(format('SELECT sensor, %s FROM readings GROUP BY sensor', aggregate), 'SaltedAggregate')
FROM (VALUES ('sum(1 / (id - 2998))'),
             ('count(1 / (id - 2998))'),
             ('count(*) FILTER (WHERE 1 / (id - 2998) > 0)'),
             ('count(DISTINCT id * 1000000)'),
             ('sum(1e308::float8)'),
             ($$sum('90000000000000000'::money)$$),
             ('sum(9e131071)'),
             ('bad_step(id)'),
             ('bad_whole(id)'),
             ('bad_end(id)'),
             ('jsonb_object_agg(nullif(id, 2998), 1)'),
             ('array_agg(array_fill(1, ARRAY[1 + id / 2998]) ORDER BY id)'),
             ('percentile_disc(1.5) WITHIN GROUP (ORDER BY id)'),
             ($$percentile_cont('NaN'::float8) WITHIN GROUP (ORDER BY id) FILTER (WHERE id < 0)$$),
             ($$percentile_cont('{0.5, -1}'::float8[]) WITHIN GROUP (ORDER BY id)$$),
             ('1 / (count(*) - count(id))')) AS aggregates (aggregate);

-- A group that a LIMIT would drop still raises its error.
SELECT same_error('SELECT sensor, bad_end(id) FROM readings GROUP BY sensor ORDER BY count(*) DESC LIMIT 1',
                  'SaltedAggregate');
SELECT same_error('SELECT sensor, 1 / (max(id) - 2998) FROM readings GROUP BY sensor ORDER BY count(*) DESC LIMIT 1',
                  'SaltedAggregate', '^serial');

-- With no group, a bad fraction is never looked at.
SELECT same_rows('SELECT percentile_disc(1.5) WITHIN GROUP (ORDER BY id) FROM readings WHERE id < 0 GROUP BY sensor',
                 'SaltedAggregate', 'serial|idle');

-- The general path lowers work_mem while it runs, and an error must not leave it so.
CALL use_mode('serial');
SET work_mem = '1MB';
SELECT error_of('SELECT bad_whole(id ORDER BY id) FROM readings');
SHOW work_mem;

DROP AGGREGATE bad_step(int), bad_whole(int), bad_end(int);
DROP FUNCTION refuse, refuse_result;
DROP TABLE readings;
