\echo Use "CREATE EXTENSION skewsalt" to load this file. \quit

-- Whoever owns the schema could have put functions or operators in it for this script to pick up.
SET LOCAL search_path = pg_catalog, pg_temp;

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

CREATE FUNCTION skewsalt.distribution(rel regclass, column_name name, partitions integer DEFAULT 16,
                                      salt_buckets integer DEFAULT 0)
RETURNS TABLE (partition integer, rows bigint, share numeric, bar text)
LANGUAGE c STRICT STABLE PARALLEL UNSAFE ROWS 16 AS 'MODULE_PATHNAME', 'skewsalt_distribution';
COMMENT ON FUNCTION skewsalt.distribution IS 'how a table''s rows would fall into salted partitions';

-- Parallel unsafe, so that the query that it runs may have workers of its own.
CREATE FUNCTION skewsalt.profile(query text)
RETURNS TABLE (node_id integer, node text, participant text, rows_in bigint, rows bigint,
               time_ms numeric, bar text, max_to_median numeric)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 20 AS 'MODULE_PATHNAME', 'skewsalt_profile';
COMMENT ON FUNCTION skewsalt.profile IS 'runs a query, and shows each node''s work by participant';

CREATE FUNCTION skewsalt.advise(query text)
RETURNS TABLE (operation text, relations text[], node text, salted boolean, hot_columns text[],
               top_value text, top_frequency real, reason text, advice text)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 5 AS 'MODULE_PATHNAME', 'skewsalt_advise';
COMMENT ON FUNCTION skewsalt.advise IS 'plans a query, and says why each join and aggregate is salted or not';
