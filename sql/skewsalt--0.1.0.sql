\echo Use "CREATE EXTENSION skewsalt" to load this file. \quit

-- Installs the planner hooks in the connection that creates the extension.
LOAD 'MODULE_PATHNAME';
