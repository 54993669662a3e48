\echo Use "ALTER EXTENSION skewsalt UPDATE TO '0.1.0'" to load this file. \quit

DROP VIEW skewsalt.statements, skewsalt.skew_report;
DROP FUNCTION skewsalt.advise(text, text[]), skewsalt.profile(text, text[]), skewsalt.compare,
              skewsalt.statements, skewsalt.statements_reset;
