\echo Use "CREATE EXTENSION skewsalt" to load this file. \quit

-- Whoever owns the schema could have put functions or operators in it for this script to pick up.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION skewsalt.check_schema_owner() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'skewsalt_check_schema_owner';
SELECT skewsalt.check_schema_owner();
DROP FUNCTION skewsalt.check_schema_owner();

GRANT USAGE ON SCHEMA skewsalt TO PUBLIC;

-- Creating a C function loads the library, so the planner hooks work in this connection at once.
CREATE FUNCTION skewsalt.activate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_activate';
COMMENT ON FUNCTION skewsalt.activate IS 'turns skewsalt on for new connections to this database';

CREATE FUNCTION skewsalt.deactivate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_deactivate';
COMMENT ON FUNCTION skewsalt.deactivate IS 'turns skewsalt off for new connections to this database';

CREATE FUNCTION skewsalt.hot_keys(rel regclass)
RETURNS TABLE (column_name name, value text, frequency real, estimated_rows bigint, salt_count integer)
LANGUAGE c STRICT STABLE PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'skewsalt_hot_keys';
COMMENT ON FUNCTION skewsalt.hot_keys(regclass) IS 'the hot keys of a table''s columns';

CREATE FUNCTION skewsalt.hot_keys(rel regclass, column_name name)
RETURNS TABLE (column_name name, value text, frequency real, estimated_rows bigint, salt_count integer)
LANGUAGE c STRICT STABLE PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'skewsalt_hot_keys';
COMMENT ON FUNCTION skewsalt.hot_keys(regclass, name) IS 'the hot keys of a column';

CREATE FUNCTION skewsalt.hot_columns()
RETURNS TABLE (rel regclass, column_name name, top_value text, top_frequency real,
               estimated_rows bigint, hot_keys integer)
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'skewsalt_hot_columns';
COMMENT ON FUNCTION skewsalt.hot_columns IS 'the source of the view hot_columns';

CREATE VIEW skewsalt.hot_columns AS
SELECT *, date_trunc('second', clock_timestamp() - greatest(pg_stat_get_last_analyze_time(rel),
                                                            pg_stat_get_last_autoanalyze_time(rel)))
          AS statistics_age,
       pg_stat_get_mod_since_analyze(rel) AS rows_changed
FROM skewsalt.hot_columns()
ORDER BY top_frequency DESC, estimated_rows DESC, rel, column_name;
COMMENT ON VIEW skewsalt.hot_columns IS 'the skewed columns of this database, worst first';
GRANT SELECT ON skewsalt.hot_columns TO PUBLIC;

CREATE VIEW skewsalt.skew_report AS
WITH RECURSIVE family (root, rel) AS (
    SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p', 'm', 'f')
                                    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = pg_class.oid)
    UNION ALL
    SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = rel AND inhseqno = 1
), member AS MATERIALIZED (
    SELECT root, rel, nspname, relname, relhassubclass,
           sum(greatest(reltuples, 0)::float8) FILTER (WHERE relkind <> 'p') OVER (PARTITION BY root) AS family_rows
    FROM family JOIN pg_class c ON c.oid = rel JOIN pg_namespace n ON n.oid = relnamespace
), skewed AS MATERIALIZED (
    SELECT member.*, column_name, top_value, top_frequency, estimated_rows, hot_keys,
           (null_frac > 0)::int + CASE WHEN n_distinct >= 0 THEN n_distinct
                                       ELSE -n_distinct * estimated_rows / top_frequency END AS distinct_values
    FROM skewsalt.hot_columns() JOIN member USING (rel),
         LATERAL (SELECT null_frac, n_distinct FROM pg_stats
                  WHERE (schemaname, tablename, attname) = (nspname, relname, column_name)
                  ORDER BY inherited DESC LIMIT 1) s
), partition_key AS (
    -- Autovacuum never analyzes a partitioned table itself, so its partitions' keys are added up.
    SELECT root, k.column_name, k.value, sum(k.estimated_rows) AS estimated_rows,
           least(sum(k.estimated_rows) / nullif(family_rows, 0), 1) AS frequency,
           max(distinct_values) AS distinct_values
    FROM (SELECT * FROM skewed
          WHERE rel <> root AND NOT relhassubclass
            AND NOT EXISTS (SELECT FROM member parent JOIN pg_stats s
                                   ON (s.schemaname, s.tablename) = (parent.nspname, parent.relname)
                            WHERE parent.rel = skewed.root AND s.attname = skewed.column_name AND s.inherited)
          OFFSET 0) leaf,
         skewsalt.hot_keys(rel, column_name) k
    WHERE family_rows > 0
    GROUP BY root, family_rows, k.column_name, k.value
), folded AS (
    SELECT root, column_name, top_value, top_frequency, estimated_rows, hot_keys, distinct_values
    FROM skewed WHERE rel = root
    UNION ALL
    SELECT root, column_name, (array_agg(value ORDER BY frequency DESC, value))[1], max(frequency)::real,
           max(estimated_rows)::bigint,
           count(*) FILTER (WHERE frequency >= current_setting('skewsalt.hot_threshold')::float8)::int,
           greatest(max(distinct_values), count(*))
    FROM partition_key GROUP BY root, column_name
), rated AS (
    SELECT root::regclass AS rel, column_name, top_value, top_frequency, estimated_rows, hot_keys,
           round((top_frequency * distinct_values)::numeric, 1) AS skew_factor,
           EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indkey[0] = attnum)
           OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = root AND contype = 'f' AND attnum = ANY (conkey))
           OR EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = root AND attnum = ANY (partattrs)) AS is_key
    FROM folded JOIN pg_attribute ON (attrelid, attname) = (root, column_name)
)
SELECT * FROM rated
WHERE hot_keys > 0 AND skew_factor >= 2
-- Queries join and group on keys, and a NULL joins nothing.
ORDER BY estimated_rows * ln(skew_factor) * CASE WHEN is_key THEN 4 ELSE 1 END
                                          * CASE WHEN top_value IS NULL THEN 0.1 ELSE 1 END DESC,
         rel, column_name;
COMMENT ON VIEW skewsalt.skew_report IS 'the skewed columns of whole tables, the most harmful first';
GRANT SELECT ON skewsalt.skew_report TO PUBLIC;

CREATE FUNCTION skewsalt.distribution(rel regclass, column_name name, partitions integer DEFAULT 16,
                                      salt_buckets integer DEFAULT 0)
RETURNS TABLE (partition integer, rows bigint, share numeric, bar text)
LANGUAGE c STRICT STABLE PARALLEL UNSAFE ROWS 16 AS 'MODULE_PATHNAME', 'skewsalt_distribution';
COMMENT ON FUNCTION skewsalt.distribution IS 'how a table''s rows would fall into salted partitions';

CREATE FUNCTION skewsalt.advise(query text)
RETURNS TABLE (operation text, relations text[], node text, salted boolean, hot_columns text[],
               top_value text, top_frequency real, reason text, advice text)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 5 AS 'MODULE_PATHNAME', 'skewsalt_advise';
COMMENT ON FUNCTION skewsalt.advise(text) IS 'plans a query, and says why each join and aggregate is salted or not';

CREATE FUNCTION skewsalt.advise(query text, parameters text[])
RETURNS TABLE (operation text, relations text[], node text, salted boolean, hot_columns text[],
               top_value text, top_frequency real, reason text, advice text)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 5 AS 'MODULE_PATHNAME', 'skewsalt_advise';
COMMENT ON FUNCTION skewsalt.advise(text, text[]) IS 'advises on a query, for these values of its parameters';

-- Parallel unsafe, so that the query that it runs may have workers of its own.
CREATE FUNCTION skewsalt.profile(query text)
RETURNS TABLE (node_id integer, node text, participant text, rows_in bigint, rows bigint,
               time_ms numeric, bar text, max_to_median numeric)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 20 AS 'MODULE_PATHNAME', 'skewsalt_profile';
COMMENT ON FUNCTION skewsalt.profile(text) IS 'runs a query, and shows each node''s work by participant';

CREATE FUNCTION skewsalt.profile(query text, parameters text[])
RETURNS TABLE (node_id integer, node text, participant text, rows_in bigint, rows bigint,
               time_ms numeric, bar text, max_to_median numeric)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 20 AS 'MODULE_PATHNAME', 'skewsalt_profile';
COMMENT ON FUNCTION skewsalt.profile(text, text[]) IS 'profiles a query, with these values of its parameters';

CREATE FUNCTION skewsalt.compare(query text, parameters text[] DEFAULT '{}', runs integer DEFAULT 2,
                                 OUT core_ms numeric, OUT salted_ms numeric, OUT speedup numeric,
                                 OUT same_rows boolean)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_compare';
COMMENT ON FUNCTION skewsalt.compare IS 'runs a query with skewsalt off and on';

CREATE FUNCTION skewsalt.statements()
RETURNS TABLE (userid oid, dbid oid, queryid bigint, salted_calls bigint, salted_mean_ms float8,
               core_calls bigint, core_mean_ms float8, control_calls bigint, control_mean_ms float8,
               spills bigint, method_changes bigint)
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'skewsalt_statements';
COMMENT ON FUNCTION skewsalt.statements IS 'the source of the view statements';

CREATE VIEW skewsalt.statements AS
SELECT *, round((control_mean_ms / nullif(salted_mean_ms, 0))::numeric, 2) AS speedup
FROM skewsalt.statements();
COMMENT ON VIEW skewsalt.statements IS 'each statement''s calls and time, with and without salted nodes';
GRANT SELECT ON skewsalt.statements TO PUBLIC;

CREATE FUNCTION skewsalt.trial()
RETURNS TABLE (userid oid, dbid oid, queryid bigint, salted_calls bigint, control_calls bigint, enough_calls boolean,
               saved_ms numeric, speedup numeric, speedup_p10 numeric, speedup_p50 numeric, speedup_p90 numeric)
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'skewsalt_trial';
COMMENT ON FUNCTION skewsalt.trial IS 'the source of the view trial';

CREATE VIEW skewsalt.trial AS SELECT * FROM skewsalt.trial();
COMMENT ON VIEW skewsalt.trial IS 'what each statement gained or lost against its controls';
GRANT SELECT ON skewsalt.trial TO PUBLIC;

CREATE FUNCTION skewsalt.statements_reset(userid oid DEFAULT 0, dbid oid DEFAULT 0, queryid bigint DEFAULT 0)
RETURNS void
LANGUAGE c STRICT VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'skewsalt_statements_reset';
COMMENT ON FUNCTION skewsalt.statements_reset IS 'removes rows from the view statements; 0 matches any value';
REVOKE ALL ON FUNCTION skewsalt.statements_reset FROM PUBLIC;
