-- The plan that each join hint forces, and which hint wins where they disagree.
LOAD 'skewsalt';
CREATE SCHEMA hint_join;
SET search_path = hint_join, public;

CREATE TABLE fact AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE nullif(i % 60, 11) END AS k FROM generate_series(1, 2000) i;
CREATE TABLE dim AS SELECT i AS k, i % 5 AS g FROM generate_series(5, 70) i;
CREATE TABLE grp AS SELECT i AS g, 'group ' || i AS name FROM generate_series(0, 3) i;
CREATE INDEX ON fact (k);
ANALYZE fact, dim, grp;

-- The methods of the joins that have this relation, or a partition of it, alone on a side.
CREATE FUNCTION join_of(alias text, query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(DISTINCT name || coalesce(' ' || lower(node ->> 'Distribution'), '') ||
                      CASE WHEN name IN ('Merge Join', 'Nested Loop') THEN ''
                           WHEN side = -1 THEN ', building on ' || alias
                           ELSE ', probing with ' || alias END, '; ')
    FROM plan_nodes(query), (VALUES (-1), (-2)) AS sides (side)
    WHERE name ~ 'Join|Loop'
      AND (SELECT bool_and(scan #>> '{}' ~ ('^' || alias || '(_\d+)?$'))
           FROM jsonb_path_query(node -> 'Plans' -> side, 'strict $.**.Alias') AS scan)
$$;

-- The same, with a check of the rows against those without hints.
CREATE FUNCTION check_join(alias text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    method text := join_of(alias, query);
    quiet jsonb := swap_settings('{"client_min_messages": "error"}');
    as_text text := format('WITH q AS MATERIALIZED (%s) SELECT q::text FROM q', query);
    agree boolean := sorted_rows(as_text) = sorted_rows(replace(as_text, '/*+', '/*'));
BEGIN
    PERFORM swap_settings(quiet);
    RETURN CASE WHEN agree THEN method ELSE 'THE ROWS DIFFER' END;
END $$;

\set join 'SELECT /*+ %s */ * FROM fact f JOIN dim d USING (k)'
SELECT check_join('d', format(:'join', 'NO_SKEW'));

-- Every name, on the small side and on the large
SELECT hint, alias, check_join(alias, format(:'join', format('%s(%s)', hint, alias)))
FROM unnest('{BROADCAST, BROADCASTJOIN, MAPJOIN, MERGE, SHUFFLE_MERGE, MERGEJOIN, SHUFFLE_HASH,
              SHUFFLE_REPLICATE_NL}'::text[]) AS hint, unnest('{d, f}'::text[]) AS alias;

-- With and without workers and memory.  A hint outranks skewsalt.force, which same_rows() sets.
SELECT hint, same_rows(format(:'join', hint), node)
FROM (VALUES ('BROADCAST(f)', 'SaltedJoin'), ('BROADCAST(f) NO_SKEW', 'Hash Join'),
             ('MERGE(d)', 'Merge Join'), ('SHUFFLE_HASH(f)', 'SaltedJoin'),
             ('SHUFFLE_REPLICATE_NL(d)', 'Nested Loop')) AS v (hint, node);

-- Every pair of priorities, in both orders, on one relation and on two
CREATE TABLE ranks AS
SELECT * FROM unnest('{BROADCAST, MERGE, SHUFFLE_HASH, SHUFFLE_REPLICATE_NL}'::text[]) WITH ORDINALITY AS r (hint, rank);
SELECT hints, check_join('f', format(:'join', hints))
FROM (SELECT format(form, strong.hint, weak.hint) AS hints
      FROM ranks strong JOIN ranks weak ON strong.rank < weak.rank,
           unnest(ARRAY['%s(f) %s(f)', '%2$s(d) %1$s(f)']) AS form
      ORDER BY strong.rank, weak.rank, form OFFSET 0) AS pairs;

-- Of two build sides, the smaller wins.
SELECT check_join('d', format(:'join', 'BROADCAST(f, d)'));
SELECT check_join('d', format(:'join', 'SHUFFLE_HASH(d) SHUFFLE_HASH(f)'));

-- Hints outrank the enable_ settings, and leave them as they were.
SET enable_hashjoin = off;
SELECT check_join('f', format(:'join', 'BROADCAST(f) NO_SKEW'));
RESET enable_hashjoin;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET enable_sort = off;
SELECT check_join('d', format(:'join', 'MERGE(d)')),
       check_join('d', format(:'join', 'SHUFFLE_REPLICATE_NL(d)'));
SELECT name, setting FROM pg_settings WHERE name ~ '^enable_(.*join|nestloop|sort)$' AND name !~ 'partition';
RESET enable_mergejoin;
RESET enable_nestloop;
RESET enable_sort;

-- Every type of join
SELECT shape, hint, check_join('d', format('SELECT /*+ %s(d) */ * FROM fact f ' || shape, hint))
FROM unnest(ARRAY['LEFT JOIN dim d USING (k)', 'RIGHT JOIN dim d USING (k)']) AS shape, ranks;
SELECT hint, check_join('d', format('SELECT /*+ %s(d) */ * FROM fact f FULL JOIN dim d USING (k)', hint))
FROM ranks WHERE rank < 4;
SELECT test, hint,
       check_join('d', format('SELECT * FROM fact f WHERE %s (SELECT /*+ %s(d) */ FROM dim d WHERE d.k = f.k)',
                              test, hint))
FROM unnest(ARRAY['EXISTS', 'NOT EXISTS']) AS test, ranks;

-- Building on the outer query's side takes a newer server.  test/t/hints.pl checks the warning.
SET client_min_messages = error;
SELECT test,
       (check_join('d', format('SELECT /*+ SHUFFLE_HASH(d) */ * FROM dim d WHERE %s (SELECT FROM fact f WHERE f.k = d.k)',
                               test)) = 'SaltedJoin shuffle, building on d') =
       (current_setting('server_version_num')::int >= since) AS as_documented
FROM (VALUES ('NOT EXISTS', 160000), ('EXISTS', 180000)) AS v (test, since);
RESET client_min_messages;

-- Where SaltedJoin cannot run, BROADCAST takes core's hash join.
SELECT join_of('f', format(:'join', 'BROADCAST(f)') || ' FOR UPDATE');

-- An impossible hint gives way to the next, and leaves no penalty in the cost.
\set unequal 'SELECT /*+ %s */ * FROM grp JOIN dim d ON d.g < grp.g + random()'
SELECT check_join('d', format(:'unequal', 'BROADCAST(d) MERGE(d) SHUFFLE_HASH(d) SHUFFLE_REPLICATE_NL(d)'));
SELECT (node -> 'Total Cost')::float8 < 100 AS cheap, node @> '{"Disabled": true}' AS disabled
FROM plan_nodes(format(:'unequal', 'MERGE(d)'), 'COSTS') LIMIT 1;
SELECT check_join('d', 'SELECT /*+ SHUFFLE_REPLICATE_NL(d) */ * FROM fact f FULL JOIN dim d USING (k)') ~ 'Join' AS joined;
SELECT check_join('d', 'SELECT /*+ BROADCAST(d) */ * FROM grp, LATERAL generate_series(1, g) d WHERE d = g');
SELECT check_join('d', 'SELECT /*+ BROADCAST(d) */ * FROM grp CROSS JOIN dim d');
SELECT check_join('d', format(:'join', 'SHUFFLE_HASH(d)') || ' WHERE k = 8');

-- Three tables: each hint has its own join, and no join order evades one.
\set chain 'SELECT /*+ %s */ * FROM fact f JOIN dim d USING (k) JOIN grp g USING (g)'
SELECT hints, check_join('f', format(:'chain', hints)) AS f, check_join('g', format(:'chain', hints)) AS g
FROM unnest(ARRAY['MERGE(f) SHUFFLE_REPLICATE_NL(g)', 'BROADCAST(f) MERGE(g)', 'BROADCAST(f, g)']) AS hints;
\set detour 'SELECT /*+ MERGE(d) */ * FROM grp g JOIN dim d ON d.g < g.g AND d.k = 7 JOIN fact f ON f.id = d.g + 1'
SELECT check_join('d', :'detour');

-- Each of these two must be joined after the other, so the stronger hint decides the order.
SELECT check_join('b', 'SELECT /*+ MERGE(a) BROADCAST(b) */ a.g, b.g FROM grp a, grp b, grp c, grp d
                        WHERE a.g = b.g + c.g AND b.g = a.g - d.g');

-- A search in parts, and a genetic one
SET join_collapse_limit = 1;
SELECT check_join('d', format(:'chain', 'MERGE(d) SHUFFLE_REPLICATE_NL(g)')),
       check_join('g', format(:'chain', 'MERGE(d) SHUFFLE_REPLICATE_NL(g)'));
RESET join_collapse_limit;
SET geqo_threshold = 2;
SELECT check_join('f', format(:'chain', 'MERGE(f) SHUFFLE_REPLICATE_NL(g)')),
       check_join('g', format(:'chain', 'MERGE(f) SHUFFLE_REPLICATE_NL(g)'));
RESET geqo_threshold;

-- A condition on no column, both ways
SELECT test, check_join('d', format(:'join', 'MERGE(d)') || ' WHERE now() ' || test)
FROM unnest(ARRAY['IS NULL', 'IS NOT NULL']) AS test;
SELECT check_join('d', format(:'join', 'SHUFFLE_HASH(d)') || ' WHERE now() IS NOT NULL') ~ 'Salted' AS salted;
SELECT count(*) FROM (SELECT /*+ BROADCAST(f) */ * FROM fact f JOIN dim d USING (k) WHERE now() IS NULL) s;

-- Views, subqueries and CTEs can be named, whether they hold one table or a join.
CREATE VIEW one_table AS SELECT * FROM fact d WHERE id > 10;
CREATE VIEW two_tables AS SELECT k FROM dim d JOIN dim d_1 USING (k);
SELECT source, check_join('d', format('WITH c AS (SELECT k FROM dim d) SELECT /*+ MERGE(%s) */ * FROM fact f JOIN %s USING (k)',
                                      name, source)) ~ 'Merge Join' AS merged
FROM (VALUES ('one_table', 'one_table v'), ('v', 'one_table v'), ('two_tables', 'two_tables'), ('c', 'c d'),
             ('s', '(SELECT k FROM dim d UNION ALL SELECT k FROM dim d) s'),
             ('s', '(SELECT k FROM dim d LIMIT 100) s'), ('d', 'generate_series(1, 9) d (k)')) AS v (name, source);
SET enable_seqscan = off;
SELECT node ->> 'Index Cond' AS still_indexed
FROM plan_nodes('SELECT /*+ SHUFFLE_REPLICATE_NL(v) */ * FROM grp JOIN one_table v ON v.k = grp.g')
WHERE node ? 'Index Cond';
RESET enable_seqscan;

-- Partitioned tables, joined whole and by partition
CREATE TABLE parts (id int, k int) PARTITION BY HASH (k);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT * FROM fact WHERE id < 200;
ANALYZE parts;
\set by_parts 'SELECT /*+ %s(q) */ * FROM parts p JOIN parts q USING (k)'
SELECT hint, check_join('q', format(:'by_parts', hint)) FROM ranks;
SET enable_partitionwise_join = on;
SELECT hint, check_join('q', format(:'by_parts', hint)) FROM ranks;
RESET enable_partitionwise_join;

-- A hint holds under a grouping, which may count one side's duplicates before the join.
SET skewsalt.force = on;
SELECT hint, check_join('d', format('SELECT /*+ %s(d) */ g, count(*) FROM fact f JOIN dim d USING (k) GROUP BY g', hint))
FROM ranks;
RESET skewsalt.force;

-- A broadcast table that is larger than memory spills.
CREATE TABLE wide AS SELECT i % 3 AS k, repeat('x', 100) || i AS filler FROM generate_series(1, 20000) i;
ANALYZE wide;
SET work_mem = '64kB';
\set spilling 'SELECT /*+ BROADCAST(w) */ * FROM grp JOIN wide w ON w.k = grp.g'
SELECT check_join('w', :'spilling');
SELECT (node -> 'Temp Written Blocks')::int > 0 AS spilled FROM plan_nodes(:'spilling', 'ANALYZE, BUFFERS') LIMIT 1;
RESET work_mem;

SET client_min_messages = warning;
DROP SCHEMA hint_join CASCADE;
