\echo Use "ALTER EXTENSION skewsalt UPDATE TO '0.1.0'" to load this file. \quit

-- Whoever owns the schema could have put functions or operators in it for this script to pick up.
SET LOCAL search_path = pg_catalog, pg_temp;

DROP VIEW skewsalt.statements, skewsalt.skew_report;
DROP FUNCTION skewsalt.advise(text, text[]), skewsalt.profile(text, text[]), skewsalt.compare,
              skewsalt.statements, skewsalt.statements_reset;
