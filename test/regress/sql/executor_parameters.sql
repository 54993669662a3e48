-- Long lists and large parameters give core's rows, in little more than core's memory.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET jit = off;
CREATE TABLE probes AS SELECT id, nullif(id * 7 % 6007, 0) AS n FROM generate_series(1, 6000) id;
ANALYZE probes;

-- Each list is scanned at first.  At 64kB it then outgrows a table, and gets a bitmap or a Bloom filter.
SELECT name, same_rows(format($$SELECT %s %s (ARRAY(SELECT %s FROM (SELECT n * 2 AS n FROM generate_series(1, 1500) n %s) l)),
                                       count(*), sum(id) FROM probes GROUP BY 1$$, value, test, value, extra),
                       'SaltedAggregate', '^serial')
FROM (VALUES ('dense', 'n'), ('sparse', 'n * 1000000007::int8'), ('text', 'n::text'), ('numeric', 'n * 0.5'))
     AS cases (name, value),
     (VALUES ('= ANY', ''), ('<> ALL', 'UNION ALL VALUES (NULL::int), (2)')) AS tests (test, extra);

-- A constant list that is too long for the budget is left to core's hash table.
SELECT same_rows(format('SELECT n = ANY (%L), count(*) FROM probes GROUP BY 1', ARRAY(SELECT generate_series(1, 3000, 2))),
                 'SaltedAggregate', '^serial');

-- A rescan may put another value of the same size at the same address, or the same value again.
SELECT same_rows(format($$SELECT k, (SELECT ROW(%s) FROM probes WHERE %s)
                          FROM (SELECT k, ARRAY(SELECT generate_series(k / 2 * 500, k / 2 * 500 + 2100)) AS list
                                FROM generate_series(1, 4) k OFFSET 0) lists$$, aggregates, condition),
                 'SaltedAggregate', '^serial$')
FROM (VALUES ('count(DISTINCT id), sum(id)', 'n = ANY (list)'),
             ('count(DISTINCT id), sum(id) FILTER (WHERE n = ANY (list))', 'true'),
             ('count(DISTINCT id), max(list[id]), max(list) FILTER (WHERE id > 0)', 'id < 9')) AS cases (aggregates, condition);

-- The argument keeps the call from being made once, ahead of the rows.
CREATE FUNCTION megabytes_at(id int) RETURNS numeric STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(total_bytes) / 2 ^ 20 FROM pg_backend_memory_contexts);
END $$;

-- Whether a query holds less than so many megabytes more than core does, when it comes to the last row.
CREATE FUNCTION fits_in(megabytes int, condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT max(megabytes_at(id)) FILTER (WHERE id = 6000)::text FROM probes WHERE %s', condition);
    salted numeric := run_query(query);
    nodes text := salted_nodes(query);
BEGIN
    SET LOCAL skewsalt.enabled = off;
    RETURN nodes || ' ' || (salted - (SELECT run_query(query))::numeric < megabytes);
END $$;

CALL use_mode('serial');
-- Few rows reach the list, so no table is built, though one would fit.
SET work_mem = '64MB';
SELECT fits_in(1, 'id > 5998 AND id = ANY (ARRAY(SELECT generate_series(1, 100000)))');

-- Enough do, but one would not fit.
SET work_mem = '1MB';
SELECT fits_in(2, $$id % 100 = 0 AND id = ANY (ARRAY(SELECT generate_series(100000, 1, -1)))$$);

-- A parameter is not copied, and so there is nothing to compare it with for each batch.
SELECT fits_in(1, $$(SELECT jsonb_build_object('6000', repeat('x', (SELECT 4000000)))) ? id::text$$);

DROP TABLE probes;
DROP FUNCTION megabytes_at, fits_in;
