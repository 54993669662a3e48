-- More workers never give a worse plan.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE orders WITH (parallel_workers = 32) AS
SELECT i AS id, i % 50 AS shop FROM generate_series(1, 30000) i;
CREATE TABLE lines WITH (parallel_workers = 32) AS
SELECT i AS id, 1 + i / 4 AS order_id, i % 13 AS quantity, repeat('x', 200) AS note FROM generate_series(0, 119999) i;
CREATE INDEX ON lines (order_id);
VACUUM ANALYZE orders, lines;
SET parallel_setup_cost = 100;

CREATE FUNCTION plans_by_workers(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    workers int;
BEGIN
    FOREACH workers IN ARRAY '{1, 2, 4, 8, 32}'::int[] LOOP
        PERFORM set_config('max_parallel_workers_per_gather', workers::text, true);
        RETURN NEXT workers || ': ' || (SELECT string_agg(name, ', ') FROM plan_nodes(query));
    END LOOP;
END $$;

-- Core divides all of an index loop's cost among the workers, but not the pages of a scan.
SELECT plans_by_workers('SELECT sum(quantity) FROM orders o JOIN lines l ON l.order_id = o.id WHERE shop < 20');

-- The planner expects a group for each row here, and must not take fright at gathering them.
SELECT plans_by_workers($$SELECT date_trunc('day', timestamp '2025-01-01' + id * interval '1 min'), sum(quantity * 1.5)
                          FROM lines WHERE note LIKE 'x%' AND quantity IN (1, 2, 3, 4) GROUP BY 1$$);

-- With too little work a Gather keeps no worker, unless that work is a function of unknown speed.
RESET parallel_setup_cost;
CREATE TABLE marks WITH (parallel_workers = 2) AS SELECT id, id % 13 AS kind, id / 4 AS pupil FROM generate_series(1, 200000) id;
VACUUM ANALYZE marks;
SET parallel_tuple_cost = 0;
CREATE FUNCTION gathers_and_rows(query text, OUT gathers text, OUT is_same bool) LANGUAGE plpgsql AS $$
DECLARE
    our_rows text[] := ARRAY(SELECT run_query(query));
BEGIN
    SELECT string_agg(concat_ws(' ', name, node ->> 'Workers Planned'), ', ') INTO gathers
    FROM plan_nodes(query, 'ANALYZE') WHERE name ~ 'Gather|Salted';
    SET LOCAL skewsalt.enabled = off;
    is_same := our_rows = ARRAY(SELECT run_query(query));
    RESET skewsalt.enabled;
END $$;
SELECT gathers_and_rows(query) FROM unnest(ARRAY[
    'SELECT round(avg(id), 1)::text FROM marks GROUP BY kind ORDER BY kind',
    'SELECT count(DISTINCT id)::text FROM marks GROUP BY pupil ORDER BY pupil',
    'SELECT sum(n)::text FROM (SELECT sum(id) OVER (PARTITION BY pupil) AS n FROM marks) s',
    'SELECT max(md5(id::text)) FROM marks GROUP BY kind ORDER BY kind',
    'SELECT count(DISTINCT pupil)::text FROM marks WHERE id::text ~ ''1+$'' GROUP BY kind ORDER BY kind']) query;

DROP TABLE orders, lines, marks;
DROP FUNCTION plans_by_workers, gathers_and_rows;
