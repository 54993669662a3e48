-- Where hints are found, how they may be spelled, and which query block they apply to.
LOAD 'skewsalt';
CREATE SCHEMA hint_reading;
SET search_path = hint_reading, public;

CREATE TABLE fact AS SELECT i AS id, i % 50 AS k FROM generate_series(1, 2000) i;
CREATE TABLE dim AS SELECT i AS k, i % 5 AS g FROM generate_series(0, 49) i;
CREATE TABLE "Odd ""Dim""" AS TABLE dim;
CREATE TABLE "Kinds" AS TABLE dim;
ANALYZE fact, dim, "Odd ""Dim""", "Kinds";

CREATE FUNCTION joins(query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(name, ', ') FROM plan_nodes(query) WHERE name ~ 'Join|Loop'
$$;

-- Without a hint, every join here is a hash join.
SELECT joins('SELECT * FROM fact f JOIN dim d USING (k)');

-- Spellings
SELECT joins(format('SELECT%s * FROM fact f JOIN dim d USING (k)', hint)), hint
FROM unnest(ARRAY[
    '/*+MERGE(d)*/', ' /*+ merge(D) */', E'\n/*+\n\tMeRgE\n(\nd\n)\n*/', ' /*+ MERGE("d") */',
    ' /*+ MERGE(`D`) */', ' /*+ MERGE(dim) */', ' /*+ MERGE(hint_reading.dim) */',
    ' /*+ MERGE(f, d) */', ' /*+ NO_SKEW, MERGE(d) */', ' /*+ NO_SKEW MERGE(d) */',
    ' /*+ NO_SKEW() */ /*+ MERGE(d) */', E' /* why */ -- and why\n /*+ MERGE(d) */',
    ' /*+ MERGE(d /* nested */) */', E' /*+ -- NOT_THIS(d)\n MERGE(d) */',
    ' /*+ MERGE(d) */ DISTINCT']) AS hint;
SELECT joins($$SELECT /*+ MERGE("Odd ""Dim""") */ * FROM fact JOIN "Odd ""Dim""" USING (k)$$);
SELECT joins($$SELECT /*+ MERGE(kinds) */ * FROM fact JOIN "Kinds" USING (k)$$);
SELECT joins($$/* SELECT ( */ -- it's
               select /*+ MERGE(d) */ * FROM fact f JOIN dim d USING (k)$$);

-- Text that only looks like a hint
SELECT joins(format('SELECT %s FROM fact f JOIN dim d USING (k)', list)), list
FROM unnest(ARRAY[
    $$'SELECT /*+ MERGE(d) */'$$, $$E'\' SELECT /*+ MERGE(d) */'$$, '$q$SELECT /*+ MERGE(d) */$q$',
    '1 AS "SELECT /*+ MERGE(d) */"', '/* SELECT /*+ MERGE(d) */ */ 1', E'-- /*+ MERGE(d) */\n1',
    '/* + MERGE(d) */ 1']) AS list;

-- pg_hint_plan's comment is not ours, and nothing is once skewsalt is off.
SELECT joins('/*+ MergeJoin(f d) SeqScan(f) */ SELECT * FROM fact f JOIN dim d USING (k)');
SET skewsalt.enabled = off;
SELECT joins('SELECT /*+ MERGE(d) NONSENSE */ * FROM fact f JOIN dim d USING (k)');
RESET skewsalt.enabled;

-- Each hint applies to its own block, although the aliases are the same.
\set merged 'SELECT /*+ MERGE(d) */ k, id FROM fact f JOIN dim d USING (k)'
\set looped 'SELECT /*+ SHUFFLE_REPLICATE_NL(d) */ k, id FROM fact f JOIN dim d USING (k)'
\set plain 'SELECT k, id FROM fact f JOIN dim d USING (k)'
SELECT joins(format(query, :'merged', :'looped', :'plain')), query
FROM unnest(ARRAY[
    '%s UNION ALL %s UNION ALL %s',
    '(%3$s) UNION ALL (%1$s ORDER BY 2 LIMIT 5000) UNION ALL VALUES (1, 2)',
    'SELECT * FROM (%s) s',
    'SELECT * FROM (%s) s JOIN dim d ON d.k = s.id',
    'WITH c AS (%s) SELECT * FROM c',
    'WITH c AS MATERIALIZED (%s) %s UNION ALL TABLE c',
    'WITH c AS NOT MATERIALIZED (%s) TABLE c UNION ALL TABLE c',
    'SELECT (SELECT count(*) FROM (%s) s), (SELECT count(*) FROM (%3$s) s)',
    'SELECT * FROM dim d WHERE (k, g) NOT IN (%s)',
    'SELECT 1 WHERE (SELECT count(*) FROM (%s) s) BETWEEN 1 AND 2',
    'INSERT INTO fact %s',
    'WITH c AS (INSERT INTO fact %s RETURNING *) TABLE c',
    'CREATE TABLE copy AS %s',
    'DECLARE c CURSOR FOR %s']) AS query;
SELECT joins('SELECT /*+ MERGE(d) */ g FROM fact f JOIN dim d USING (k) GROUP BY g');
SELECT joins('SELECT /*+ MERGE(v) */ * FROM fact JOIN (VALUES (1), (2)) v (k) USING (k)');

-- A hint under IN or EXISTS reaches the join that the subquery becomes.
SELECT joins('SELECT * FROM fact WHERE k IN (SELECT /*+ MERGE(dim) */ k FROM dim)');
SELECT joins('SELECT * FROM fact f WHERE NOT EXISTS (SELECT /*+ MERGE(d) */ FROM dim d WHERE d.k = f.k)');

-- Only a merge join returns these rows by k.
COPY (SELECT /*+ MERGE(d) */ k FROM fact f JOIN dim d USING (k) LIMIT 2) TO STDOUT;

-- Several statements in one string
EXPLAIN (COSTS OFF) :plain \; EXPLAIN (COSTS OFF) :looped \; EXPLAIN (COSTS OFF) :plain;

-- Prepared statements, when they are planned again too
PREPARE hinted (int) AS SELECT /*+ MERGE(d) */ * FROM fact f JOIN dim d USING (k) WHERE id > $1;
SELECT joins('EXECUTE hinted (0)');
SET plan_cache_mode = force_generic_plan;
SELECT joins('EXECUTE hinted (0)');
ANALYZE dim;
SELECT joins('EXECUTE hinted (0)');
RESET plan_cache_mode;

-- Functions
CREATE FUNCTION in_plpgsql() RETURNS SETOF int[] LANGUAGE plpgsql AS $$
DECLARE
    keys int[];
BEGIN
    SELECT /*+ MERGE(d) */ array_agg(k) INTO keys FROM fact f JOIN dim d USING (k);
    RETURN NEXT keys[1:3];
    keys := ARRAY(SELECT /*+ MERGE(d) */ k FROM fact f JOIN dim d USING (k));
    RETURN NEXT keys[1:3];
    RETURN QUERY SELECT (array_agg(k))[1:3] FROM fact f JOIN dim d USING (k);
    PERFORM /*+ MERGE(performed) */ 1;
END $$;
SELECT in_plpgsql();
CREATE FUNCTION in_sql() RETURNS int[] LANGUAGE sql AS $$
    SELECT /*+ MERGE(first_statement) */ 1;
    SELECT /*+ MERGE(d) */ (array_agg(k))[1:3] FROM fact f JOIN dim d USING (k);
$$;
SELECT in_sql();

-- A statement that is planned while another is has its own hints, even if it fails.
CREATE FUNCTION folded() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RAISE NOTICE '%', (SELECT (array_agg(k))[1:3] FROM fact f JOIN dim d USING (k));
    RETURN (SELECT /*+ COALESCE(1) */ (SELECT 1 / 0) FROM dim);
EXCEPTION WHEN division_by_zero THEN
    RETURN 0;
END $$;
SELECT joins(:'merged' || ' WHERE id > folded()');
SHOW max_parallel_workers_per_gather;

-- Views, inlined functions and parsed function bodies keep no comments.
CREATE VIEW hinted_view AS :merged;
CREATE FUNCTION inlined() RETURNS TABLE (k int, id int) LANGUAGE sql STABLE AS :'merged';
SELECT joins('SELECT /*+ NO_SKEW */ * FROM hinted_view'), joins('SELECT /*+ NO_SKEW */ * FROM inlined()');
CREATE FUNCTION atomic() RETURNS int[] RETURN (SELECT /*+ MERGE(d) */ (array_agg(k))[1:3] FROM fact f JOIN dim d USING (k));
SELECT atomic();

SET client_min_messages = warning;
DROP SCHEMA hint_reading CASCADE;
