-- Where core's hash table holds the build side, SaltedJoin writes no temporary file either.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

CREATE TABLE articles AS SELECT id, rpad(id::text, 90, 'a') AS name FROM generate_series(0, 12999) id;
CREATE TABLE sales AS
SELECT id * 7919 % 13000 AS article, rpad(id::text, 90, 's') AS note FROM generate_series(1, 60000) id;
CREATE TABLE few_articles AS SELECT * FROM articles WHERE id < 6500;
ANALYZE articles, few_articles, sales;

CREATE FUNCTION on_and_off(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text[] := sorted_rows(query);
BEGIN
    PERFORM swap_settings(old);
    RETURN NEXT format('%s, agrees: %s', salted_nodes(query), sorted_rows(query) = expected);
END $$;
CREATE VIEW joins AS
SELECT build, format('SELECT concat_ws('' '', count(*), max(note), max(name)) FROM sales %s JOIN %s ON id = article',
                     type, build) AS query
FROM unnest('{few_articles, articles}'::text[]) build, unnest('{INNER, LEFT}'::text[]) type;

SET work_mem = '512kB';
SET temp_file_limit = 0;
SET max_parallel_workers_per_gather = 0;
SELECT on_and_off(query) FROM joins WHERE build = 'few_articles';

-- A parallel table has the memory of all its planned participants, whether or not they start.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT on_and_off(query) FROM joins;
SET max_parallel_workers = 0;
SELECT on_and_off(query) FROM joins;

RESET ALL;
DROP VIEW joins;
DROP FUNCTION on_and_off;
DROP TABLE articles, few_articles, sales;
