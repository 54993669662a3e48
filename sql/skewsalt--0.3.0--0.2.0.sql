\echo Use "ALTER EXTENSION skewsalt UPDATE TO '0.2.0'" to load this file. \quit

-- Whoever owns the schema could have put functions or operators in it for this script to pick up.
SET LOCAL search_path = pg_catalog, pg_temp;

DROP VIEW skewsalt.trial;
DROP FUNCTION skewsalt.trial();
