# Two serializable transactions each count the bookings, then add one.  As under core's plans, the
# second to commit must fail, whether a count came before the other's insert or after it.
#
# The inserts read nothing, so a conflict can come only from a salted node's scan.

setup
{
    CREATE TABLE rooms AS SELECT generate_series(1, 50) AS room;
    CREATE TABLE bookings AS SELECT id, CASE WHEN id % 2 = 0 THEN 1 ELSE id % 50 END AS room
    FROM generate_series(1, 3000) id;
    ANALYZE rooms, bookings;

    CREATE VIEW grouped AS SELECT room, count(*) FROM bookings GROUP BY 1 HAVING count(*) > 1000;
    CREATE VIEW joined AS SELECT room, count(*) FROM rooms JOIN bookings USING (room)
    GROUP BY 1 HAVING count(*) > 1000;

    CREATE FUNCTION salted_nodes(view regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
    DECLARE
        line text;
    BEGIN
        FOR line IN EXECUTE format('EXPLAIN SELECT * FROM %s', view) LOOP
            RETURN QUERY SELECT (regexp_matches(line, '(?:Parallel )?Custom Scan \(\w+\)'))[1];
        END LOOP;
    END $$;
}

teardown
{
    DROP FUNCTION salted_nodes;
    DROP VIEW grouped, joined;
    DROP TABLE rooms, bookings;
}

session serial
setup
{
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    LOAD 'skewsalt';
    SET LOCAL skewsalt.force = on;
    SET LOCAL max_parallel_workers_per_gather = 0;
}
step serial_plans { SELECT salted_nodes('grouped') AS grouped, salted_nodes('joined') AS joined; }
step serial_core { SET LOCAL skewsalt.enabled = off; }
step serial_group { SELECT * FROM grouped; }
step serial_join { SELECT * FROM joined; }
step serial_book { INSERT INTO bookings VALUES (0, 1); }
step serial_commit { COMMIT; }

# Only this session's workers read.
session workers
setup
{
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    LOAD 'skewsalt';
    SET LOCAL skewsalt.force = on;
    SET LOCAL max_parallel_workers_per_gather = 2;
    SET LOCAL parallel_leader_participation = off;
    SET LOCAL parallel_setup_cost = 0;
    SET LOCAL parallel_tuple_cost = 0;
    SET LOCAL min_parallel_table_scan_size = 0;
}
step workers_plans { SELECT salted_nodes('grouped') AS grouped, salted_nodes('joined') AS joined; }
step workers_core { SET LOCAL skewsalt.enabled = off; }
step workers_group { SELECT * FROM grouped; }
step workers_join { SELECT * FROM joined; }
step workers_book { INSERT INTO bookings VALUES (0, 1); }
step workers_commit { COMMIT; }

permutation serial_plans workers_plans serial_commit workers_commit

# An insert meets the scan's predicate lock.
permutation serial_core workers_core serial_group workers_join serial_book workers_book serial_commit workers_commit
permutation serial_group workers_join serial_book workers_book serial_commit workers_commit
permutation serial_join workers_group serial_book workers_book serial_commit workers_commit

# A scan meets the uncommitted row.
permutation serial_core workers_core serial_book workers_book serial_group workers_join serial_commit workers_commit
permutation serial_book workers_book serial_group workers_join serial_commit workers_commit
permutation serial_book workers_book serial_join workers_group serial_commit workers_commit

# A conflict in one direction is no failure.
permutation serial_join workers_join serial_book serial_commit workers_commit
