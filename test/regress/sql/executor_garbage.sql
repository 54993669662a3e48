-- What expressions and transition functions allocate for one row is freed before the next.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE littered AS
SELECT id, id % 7 AS k, ARRAY[id % 5] AS tags,
       lpad(id::text, 6, '0') || CASE WHEN id BETWEEN 5000 AND 5400 THEN repeat('x', 100000) ELSE '' END AS body
FROM generate_series(1, 20000) id;
ANALYZE littered;

-- The argument keeps the call from being made once, ahead of the rows.
CREATE FUNCTION megabytes_at(id int) RETURNS numeric STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(total_bytes) / 2 ^ 20 FROM pg_backend_memory_contexts);
END $$;
CALL use_mode('serial');

SELECT name, salted_nodes(query), run_query(query)
FROM (VALUES ('expanded arrays', 'count(tags || k)'),
             ('detoasted states', 'max(body)'),
             ('large values on the way to a small one', $$count(*) FILTER (WHERE body || k = 'x')$$))
     AS cases (name, aggregate),
     format('SELECT (max(megabytes_at(id)) FILTER (WHERE id %% 500 = 0) < 12 AND %s IS NOT NULL)::text FROM littered',
            aggregate) query;

DROP FUNCTION megabytes_at;
DROP TABLE littered;
