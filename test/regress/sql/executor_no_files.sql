-- Where core writes no temporary file, neither do we.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

CREATE TABLE articles AS SELECT id, rpad(id::text, 90, 'a') AS name FROM generate_series(0, 12999) id;
CREATE TABLE sales AS
SELECT id * 7919 % 13000 AS article, rpad(id::text, 90, 's') AS note FROM generate_series(1, 60000) id;
CREATE TABLE few_articles AS SELECT * FROM articles WHERE id < 6500;
CREATE TABLE lines AS
SELECT id / 4 AS invoice, md5((id * 7919 % 7000)::text) AS code, rpad(id::text, 60, 'l') AS note
FROM generate_series(1, 100000) id;
CREATE INDEX ON lines (invoice);
CREATE TABLE invoices (id int PRIMARY KEY);
INSERT INTO invoices SELECT generate_series(0, 25000);
VACUUM ANALYZE articles, few_articles, sales, lines, invoices;

CREATE FUNCTION on_and_off(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    digest text := format('SELECT sum(hashtext(line))::text FROM (%s) s (line)', query);
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text[] := sorted_rows(digest);
BEGIN
    PERFORM swap_settings(old);
    RETURN NEXT format('%s, agrees: %s', salted_nodes(query), sorted_rows(digest) = expected);
END $$;
CREATE VIEW joins AS
SELECT build, format('SELECT concat_ws('' '', count(*), max(note), max(name)) FROM sales %s JOIN %s ON id = article',
                     type, build) AS query
FROM unnest('{few_articles, articles}'::text[]) build, unnest('{INNER, LEFT}'::text[]) type;

-- Core's hash table holds the build side.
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

-- Core's hash table holds the groups.
SELECT on_and_off('SELECT code || count(*) FROM lines GROUP BY code');
RESET max_parallel_workers;
SELECT on_and_off('SELECT code || count(*) FROM lines GROUP BY code');

-- Core streams groups that an index orders.
RESET parallel_setup_cost;
CREATE VIEW streamed (query) AS VALUES
    ('SELECT cardinality(array_agg(note))::text FROM lines GROUP BY invoice'),
    ('SELECT count(DISTINCT note)::text FROM lines GROUP BY invoice'),
    ('SELECT max(note) FROM lines GROUP BY invoice'),
    ('SELECT DISTINCT ON (invoice) note FROM lines ORDER BY invoice, note'),
    ('SELECT lag(note) OVER (PARTITION BY invoice ORDER BY note) FROM lines');
SELECT on_and_off(query) FROM streamed;
SELECT reason FROM streamed, skewsalt.advise(query);

-- A subquery's groups or index must fit in memory, and otherwise core's plan answers each key.
CREATE VIEW subqueries (query) AS VALUES
    ('SELECT (SELECT max(note) FROM lines WHERE invoice = i.id) FROM invoices i'),
    ('SELECT (SELECT note FROM lines WHERE invoice = i.id ORDER BY note LIMIT 1) FROM invoices i'),
    ('SELECT (SELECT max(l.code) FROM lines l WHERE l.note = a.name) FROM articles a WHERE id < 15'),
    ('SELECT name FROM articles a WHERE id < 15 AND id > (SELECT count(*) FROM lines WHERE note = a.name)');
SELECT on_and_off(query) FROM subqueries;
SELECT analyzed_node('SELECT (SELECT max(note) FROM lines WHERE invoice % 10 = id) FROM invoices WHERE id < 10',
                     'SaltedSubquery') ->> 'Method';

-- Over a join, files can be far faster, but only if they are allowed.
\set joined 'SELECT count(DISTINCT code)::text FROM invoices JOIN lines ON invoice = id GROUP BY id'
SELECT on_and_off(:'joined');

-- Conditions that seem to leave few rows are not trusted to.
SET temp_file_limit = '16MB';
SELECT on_and_off(replace(:'joined', 'GROUP BY', 'WHERE invoice + 0 > 0 GROUP BY'));
RESET temp_file_limit;
SELECT on_and_off(:'joined');

-- Without the index core would spill too.
DROP INDEX lines_invoice_idx;
SELECT salted_nodes(query) FROM streamed;

RESET ALL;
DROP VIEW joins, streamed, subqueries;
DROP FUNCTION on_and_off;
DROP TABLE articles, few_articles, sales, lines, invoices;
