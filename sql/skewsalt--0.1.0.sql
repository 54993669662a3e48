\echo Use "CREATE EXTENSION skewsalt" to load this file. \quit

GRANT USAGE ON SCHEMA skewsalt TO PUBLIC;

-- Creating a C function loads the library, so the planner hooks work in this connection at once.
CREATE FUNCTION skewsalt.activate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_activate';
COMMENT ON FUNCTION skewsalt.activate IS 'turns skewsalt on for new connections to this database';

CREATE FUNCTION skewsalt.deactivate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_deactivate';
COMMENT ON FUNCTION skewsalt.deactivate IS 'turns skewsalt off for new connections to this database';

-- Parallel unsafe, so that the query that it runs may have workers of its own.
CREATE FUNCTION skewsalt.profile(query text)
RETURNS TABLE (node_id integer, node text, participant text, rows_in bigint, rows bigint,
               time_ms numeric, bar text, max_to_median numeric)
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE ROWS 20 AS 'MODULE_PATHNAME', 'skewsalt_profile';
COMMENT ON FUNCTION skewsalt.profile IS 'runs a query, and shows each node''s work by participant';
