\echo Use "CREATE EXTENSION skewsalt" to load this file. \quit

GRANT USAGE ON SCHEMA skewsalt TO PUBLIC;

-- Creating a C function loads the library, so the planner hooks work in this connection at once.
CREATE FUNCTION skewsalt.activate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_activate';
COMMENT ON FUNCTION skewsalt.activate IS 'turns skewsalt on for new connections to this database';

CREATE FUNCTION skewsalt.deactivate() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'skewsalt_deactivate';
COMMENT ON FUNCTION skewsalt.deactivate IS 'turns skewsalt off for new connections to this database';
