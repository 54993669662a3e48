-- Planning takes memory in proportion to core's, whichever way a statement grows.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE items AS SELECT 1 AS id, 1 AS kind;
ANALYZE items;

-- What the planner allocates is still held while the statement runs.
CREATE FUNCTION memory_in_use() RETURNS numeric LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'SPI%');
END $$;
CREATE FUNCTION planning_memory(query text, enabled bool) RETURNS numeric LANGUAGE plpgsql SET skewsalt.enabled = on AS $$
DECLARE
    bytes numeric;
BEGIN
    PERFORM set_config('skewsalt.enabled', enabled::text, true);
    EXECUTE format('WITH q AS MATERIALIZED (%s) SELECT memory_in_use(), EXISTS (TABLE q)', query) INTO bytes;
    RETURN bytes;
END $$;

CALL use_mode('serial');
SELECT shape, max(ratio) < 8 AS bounded, max(ratio) FILTER (WHERE n = 80) < 1.2 * max(ratio) FILTER (WHERE n = 20) AS in_proportion
FROM (VALUES ('nested NOT IN', ' WHERE id NOT IN (SELECT id FROM items', ')'),
             ('flat NOT IN', ' AND id NOT IN (SELECT kind FROM items)', ''),
             ('flat aggregates', ' AND id < (SELECT sum(id) FROM items WHERE kind = i.kind)', ''),
             ('UNION', ' UNION SELECT id FROM items', ''),
             ('EXCEPT', ' EXCEPT SELECT id FROM items', ''),
             ('INTERSECT', ' INTERSECT SELECT id FROM items', ''),
             ('mixed operations', ' UNION SELECT id FROM items EXCEPT SELECT kind FROM items', ''),
             ('nested operations', ' UNION SELECT id FROM (SELECT id FROM items', ') s')) AS shapes (shape, opening, closing),
     unnest('{20, 80}'::int[]) AS n,
     concat('SELECT id FROM items i', CASE WHEN opening ~ '^ AND' THEN ' WHERE true' END, repeat(opening, n), repeat(closing, n)) AS query,
     LATERAL (SELECT planning_memory(query, true) / planning_memory(query, false) OFFSET 0) AS measured (ratio)
GROUP BY shape ORDER BY shape COLLATE "C";

-- A statement of more than 1,000 blocks is left to core.
SELECT n, salted_nodes(query), (SELECT string_agg(DISTINCT reason, ', ') FROM skewsalt.advise(query) WHERE reason ~ 'large')
FROM unnest('{998, 999}'::int[]) AS n,
     concat('SELECT kind, count(*) FROM items WHERE id <> ALL (ARRAY[(SELECT 2)', repeat(', (SELECT 2)', n), ']) GROUP BY 1') AS query;
RESET ALL;

-- A join that we leave as it is need not be planned again to see what can fail in it.
SELECT min(planning_memory(format(query, '/'), true)) < 1.1 * min(planning_memory(format(query, '&'), true)) AS planned_once
FROM concat('SELECT id FROM items a JOIN items b USING (id) JOIN items c USING (id) WHERE a.kind %s b.kind > 0') AS query,
     generate_series(1, 2) AS attempt;

-- The join order of many tables is sought once, though core's plan must be made to see what can fail in it.
CREATE TABLE lines AS SELECT i AS id, i % 50 AS kind FROM generate_series(1, 12000) i;
ANALYZE lines;
SET max_parallel_workers_per_gather = 0;
SELECT planning_memory(query, true) < 1.3 * planning_memory(query, false) AS searched_once, salted_nodes(query)
FROM (SELECT 'SELECT count(*) FROM lines a' || string_agg(format(', lines t%s', n), '') || ' WHERE a.id / (t1.kind + 1) > 9'
             || string_agg(format(' AND t%s.id = a.id', n), '') AS query FROM generate_series(1, 8) n) made;

DROP FUNCTION memory_in_use, planning_memory;
DROP TABLE items, lines;
