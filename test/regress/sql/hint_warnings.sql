-- A hint that cannot be read or bound gives a warning, and the query still runs.
LOAD 'skewsalt';
CREATE SCHEMA hint_warnings;
SET search_path = hint_warnings, public;

CREATE TABLE fact AS SELECT i AS id, i % 5 AS k, point(i, i) AS p FROM generate_series(1, 100) i;
CREATE TABLE dim AS SELECT i AS k, i % 2 AS g FROM generate_series(0, 4) i;
ANALYZE fact, dim;

CREATE PROCEDURE try(VARIADIC hints text[]) LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    FOREACH hint IN ARRAY hints LOOP
        ASSERT cardinality(sorted_rows(format(
            'SELECT /*+ %s */ id::text FROM fact f JOIN dim d USING (k)', hint))) = 100;
    END LOOP;
END $$;

-- Unknown and malformed
CALL try('', 'NONSENSE', 'SeqScan(f d)', '42', '"MERGE"(d)', ')', 'MERGE(d', 'MERGE(f d)', 'MERGE(d,)',
         'MERGE(a.b.c)', 'MERGE(((((d)))))', $$MERGE('d)$$, 'MERGE("")', 'COALESCE(2x)', 'MERGE(`d)');

-- A fault costs its neighbours nothing.
SELECT name FROM plan_nodes($$SELECT /*+ WHAT(1, (2)) ?? COALESCE(+) MERGE(nosuch, d) 'open */ *
                              FROM fact f JOIN dim d USING (k)$$) LIMIT 1;

-- Wrong arguments
CALL try('BROADCAST', 'BROADCAST()', 'MERGE(1)', 'NO_SKEW(f)', 'COALESCE', 'COALESCE(k)', 'COALESCE(2, 3)',
         'REPARTITION', 'REPARTITION(k, 4)', 'REPARTITION_BY_RANGE(4)', 'REBALANCE((k))',
         'SKEW', 'SKEW(1)', 'SKEW(f, 1)', 'SKEW(f, k, 1, 2)', 'SKEW(f, k, (one))', 'SKEW(f, (k, id), 1)',
         'SKEW(f, k, ((1, 2)))');

-- Limits
CALL try('COALESCE(0)', 'COALESCE(-1)', 'REPARTITION(1.5)', 'REPARTITION(4097)',
         'REBALANCE(99999999999999999999)', 'COALESCE(4096)');
CALL try('SKEW(f, k, (' || repeat('1, ', 256) || '1))', 'SKEW(f, k, (' || repeat('1, ', 255) || '1))');
CALL try('REPARTITION(' || repeat('k, ', 256) || 'k)', 'SKEW(f, (' || repeat('k, ', 254) || 'k))',
         repeat('SKEW(f, k, (' || repeat('1, ', 255) || '1)) ', 4) || '*/ /*+ SKEW(f, k, 2) MERGE(d)');
CALL try(rpad('MERGE(d)', 65535), rpad('MERGE(d)', 65534), repeat('(', 60000));

-- Names
CALL try('MERGE(nosuch)', 'MERGE("D")', 'MERGE(public.dim)', 'SKEW(nosuch)', 'SKEW(f, nosuch)', $$SKEW(f, '')$$,
         'REPARTITION(nosuch)', 'REPARTITION(d.id)', 'REPARTITION(p)', 'REPARTITION_BY_RANGE(p)');
SELECT /*+ MERGE(dim) REPARTITION(g) */ count(*) FROM dim a JOIN dim b USING (k);
SELECT /*+ MERGE(j) */ count(*) FROM (fact JOIN dim USING (k)) j;
SELECT /*+ MERGE(d) */ count(*) FROM fact JOIN (SELECT * FROM dim d) s USING (k);
SELECT count(*) FROM dim d WHERE k IN (SELECT /*+ MERGE(d) */ k FROM fact);
SELECT /*+ REPARTITION(k) */ count(*) FROM fact;
SELECT /*+ SKEW(s, k) */ count(*) FROM (SELECT k, k FROM dim) s;
SELECT /*+ REPARTITION(ab) */ a || b AS ab FROM (VALUES ('a' COLLATE "C", 'b' COLLATE "POSIX")) v (a, b);

-- Values
CALL try($$SKEW(f, k, (1, 'one'))$$, 'SKEW(f, k, 99999999999)');
CREATE FUNCTION groups() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS $$
BEGIN
    RETURN (SELECT count(*) FROM (SELECT /*+ SKEW(dim, g, 1) */ g FROM dim GROUP BY g) s);
END $$;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT groups() FROM fact WHERE id = 1;
COMMIT;

-- Overridden
CALL try('COALESCE(2) REPARTITION(4)', 'REPARTITION(4) COALESCE(2) REBALANCE', 'NO_SKEW SHUFFLE_HASH(d)',
         'SKEW(f, k) NO_SKEW', 'REPARTITION(2) NO_SKEW', 'SKEW(f, k) MERGE(d)',
         'SKEW(f, k) SHUFFLE_REPLICATE_NL(f)');

-- With nothing to apply to
CALL try('SKEW(f, id)');
SELECT /*+ BROADCAST(dim) SKEW(dim) */ count(*) FROM dim;
SELECT /*+ MERGE(d) */ count(*) FROM fact f JOIN dim d USING (k) WHERE false;
SELECT /*+ BROADCAST(d) */ count(*) FROM fact f LEFT JOIN (SELECT DISTINCT k FROM dim) d USING (k);
SELECT count(*) FROM dim d WHERE EXISTS (SELECT /*+ COALESCE(1) */ FROM fact f WHERE f.k = d.k);
WITH unused AS (SELECT /*+ REPARTITION(2) */ * FROM dim) SELECT 1 AS one;
SELECT /*+ REPARTITION(2) */ FROM dim;

-- Misplaced
/*+ BROADCAST(d) */ SELECT DISTINCT /*+ COALESCE(1) */ 1 AS one FROM dim d /*+ NO_SKEW */;
UPDATE dim /*+ MERGEJOIN(dim) COALESCE(0) */ SET g = g;

SET client_min_messages = warning;
DROP SCHEMA hint_warnings CASCADE;
