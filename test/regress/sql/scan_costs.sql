-- Conditions are ordered by the work that they count, and none does much that core would not.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET jit = off;

-- The bodies are short wherever "early" or "kind < 1" holds, so those rows make a LIKE look cheap.
CREATE TABLE tickets (body text, payload jsonb, plain text, title text, id int, early bool, kind int);
ALTER TABLE tickets ALTER body SET STORAGE EXTERNAL, ALTER payload SET STORAGE EXTERNAL;
INSERT INTO tickets
SELECT body, jsonb_build_object('trace', body), id || repeat('p', 600), 'ticket ' || id, id, id <= 4000, id % 4
FROM generate_series(1, 8000) id,
     concat(id, CASE WHEN id > 4000 AND id % 4 > 0 THEN repeat('x', 2100) END) body;
CREATE TABLE wanted AS SELECT id, body, plain FROM tickets WHERE id % 1000 = 0;
ANALYZE tickets, wanted;

-- How many values a query fetches from the table's TOAST.
CREATE FUNCTION fetches(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    index oid := indexrelid FROM pg_index JOIN pg_class ON indrelid = reltoastrelid WHERE oid = 'tickets'::regclass;
    before bigint := pg_stat_get_xact_numscans(index);
BEGIN
    PERFORM run_query(query);
    RETURN pg_stat_get_xact_numscans(index) - before;
END $$;

CALL use_mode('serial');
SELECT condition, same_rows(query, 'SaltedAggregate', '^serial$'), fetches(query)
FROM unnest(ARRAY[$$kind < 1 AND body LIKE '%77%'$$, $$kind < 1 AND body ILIKE '%77%'$$,
                  $$early AND body LIKE '%77%'$$, $$early AND payload ? 'error'$$,
                  $$early AND payload ->> 'trace' = '7'$$, $$early AND body < '10' COLLATE "C"$$,
                  $$early AND body IN ('7', '8')$$]) condition,
     format('SELECT count(DISTINCT id)::text FROM tickets WHERE %s', condition) query;

-- A cheap condition overtakes a costly one.  Core fetches all 3,000 long bodies here.
SELECT fetches($$SELECT count(DISTINCT id)::text FROM tickets WHERE body LIKE '%77%' AND (kind < 1 OR early)$$) < 2000;

-- A key filter detoasts nothing, and does not hash long keys.
SELECT key, same_rows(query, 'SaltedJoin', '^serial$'), fetches(query),
       coalesce(analyzed_node(query, 'SaltedJoin') ->> 'Rows Removed by Key Filter', '0')::int > 0
FROM unnest('{body, plain}'::text[]) key,
     format('SELECT count(*)::text FROM tickets t JOIN wanted USING (%s) WHERE early', key) query;

-- Where a key filter and a condition both remove most rows, the filter gets them only if it goes first.
-- The second pattern has too many pieces for the kernel, which hands every row back to core.
SELECT condition, same_rows(query, 'SaltedJoin', '^serial$'),
       coalesce(analyzed_node(query, 'SaltedJoin') ->> 'Rows Removed by Key Filter', '0')::int > 4000
FROM unnest(ARRAY[$$title LIKE '%000'$$, $$title LIKE '%%%%%%%%%%%%%%%%%000'$$,
                  $$t.plain LIKE '%000p%'$$]) condition,
     format('SELECT count(*)::text FROM tickets t JOIN wanted USING (id) WHERE %s', condition) query;

-- A leakproof comparison can still fail for want of a collation, so it must stay behind its guard.
CREATE TABLE clashing AS
SELECT CASE WHEN id > 9000 THEN 'a' END COLLATE "C" AS c, 'b' COLLATE "POSIX" AS posix, id
FROM generate_series(1, 20000) id;
ANALYZE clashing;
SELECT same_rows('SELECT count(DISTINCT id) FROM clashing WHERE id <= 9000 AND ' || condition,
                 'SaltedAggregate', '^serial$')
FROM unnest(ARRAY['c < posix', 'c = posix']) condition;

DROP TABLE tickets, wanted, clashing;
DROP FUNCTION fetches;
