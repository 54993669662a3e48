-- A CTE that core would store is computed once by workers, and read by workers.
LOAD 'skewsalt';
CREATE TABLE bills AS
SELECT i AS id, CASE WHEN i % 3 = 0 THEN 0 WHEN i % 11 > 0 THEN i % 997 END AS payer, i % 7 AS kind,
       (i % 100)::numeric / 4 AS total, repeat(md5(i::text), CASE WHEN i % 5000 = 0 THEN 4000 ELSE 1 END) AS memo
FROM generate_series(1, 20000) i;
CREATE TABLE payers AS SELECT i AS payer, i % 10 AS town FROM generate_series(0, 500) i;
ANALYZE bills, payers;

CREATE FUNCTION with_paid(rest text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'WITH paid AS MATERIALIZED (SELECT * FROM bills WHERE kind > 0) ' || rest;

CALL use_mode('4 workers');
SELECT explained('COSTS OFF', with_paid('SELECT count(*) FROM paid WHERE total = 1'));
SELECT (report ->> 'Actual Rows')::numeric::int AS rows, (report ->> 'Stored')::int < 400 AS lacks_unread_columns
FROM analyzed_node(with_paid('SELECT count(payer) FROM paid'), 'SaltedCte') AS report;
SELECT mode, (analyzed_node(with_paid('SELECT max(memo) FROM paid'), 'SaltedCte', mode) ->> 'Spilled')::int > 0 AS spilled
FROM unnest(ARRAY['serial', 'serial, 64kB', 'idle leader, 64kB']) AS mode;
RESET ALL;

SELECT same_rows(with_paid(rest), 'SaltedCteScan', '^serial|^4|launched|^idle leader$')
FROM unnest(ARRAY[
    'SELECT id, md5(memo) FROM paid WHERE id % 50 = 0',
    'SELECT count(*) FROM paid',
    'SELECT count(*), max(a.memo), sum(b.total) FROM paid a JOIN paid b ON a.id = b.id + 1',
    'SELECT town, count(*) FROM paid FULL JOIN payers USING (payer) GROUP BY 1',
    'SELECT payer, sum(total) FROM paid WHERE id < 0 GROUP BY 1',
    'SELECT kind FROM paid WHERE id < 9 UNION ALL SELECT payer FROM paid WHERE id < 9',
    'SELECT count(*) FROM payers WHERE payer NOT IN (SELECT id FROM paid)',
    'SELECT payer, (SELECT count(*) FROM paid WHERE paid.payer < p.payer) FROM payers p WHERE payer < 4',
    'SELECT id, (SELECT max(town) FROM payers WHERE payer < paid.payer) FROM paid WHERE id < 20',
    ', sums AS (SELECT payer, sum(total) FROM paid GROUP BY kind, payer)
     SELECT * FROM sums WHERE sum > (SELECT avg(sum) * 2 FROM sums) UNION ALL SELECT 0, count(*) FROM paid']) AS rest;

-- A Gather that is run again reads the same rows, and so does a plan that gets no shared memory.
SELECT same_rows(format('SELECT n, count FROM (VALUES (1), (2)) v (n) LEFT JOIN (%s) c ON count > n',
                        with_paid('SELECT count(*) FROM paid GROUP BY kind')), 'SaltedCteScan');
CALL use_mode('4 workers');
DO $$
DECLARE found bigint;
BEGIN
    EXECUTE with_paid('SELECT count(*) FROM paid') INTO STRICT found;
    RAISE NOTICE '% rows', found;
END $$;

-- Core keeps a CTE whose order can show, or that it may compute only in part.
SELECT reason, salted_nodes(query) ~ 'SaltedCte' AS is_shared
FROM (VALUES
    ('none', with_paid('SELECT count(*) FROM paid')),
    ('sorted limit', with_paid('SELECT id FROM paid ORDER BY total, id LIMIT 5')),
    ('whole row', with_paid('SELECT count(paid) FROM paid')),
    ('only returned', with_paid('TABLE paid')),
    ('first rows', with_paid('SELECT (SELECT id FROM paid LIMIT 1), (SELECT memo FROM paid LIMIT 1)')),
    ('arrays', with_paid('SELECT (SELECT array_agg(id) FROM paid), (SELECT count(*) FROM paid)')),
    ('array subquery', with_paid('SELECT ARRAY(SELECT id FROM paid)')),
    ('numbering', with_paid('SELECT row_number() OVER () FROM paid ORDER BY id')),
    ('limit', with_paid('SELECT id FROM paid, payers LIMIT 1')),
    ('exists', with_paid('SELECT EXISTS (SELECT FROM paid)')),
    ('any', with_paid('SELECT 0 < ANY (SELECT id FROM paid)')),
    ('volatile', with_paid('SELECT count(*), random() FROM paid')),
    ('sorted', 'WITH c AS MATERIALIZED (SELECT * FROM bills ORDER BY total) SELECT id FROM c, payers'),
    ('can fail', 'WITH c AS MATERIALIZED (SELECT 1 / (id - 9000) AS x FROM bills) SELECT count(*) FROM c'),
    ('correlated', 'SELECT (WITH c AS MATERIALIZED (SELECT * FROM bills WHERE kind = town) SELECT count(*) FROM c) FROM payers')
) AS cases (reason, query);

-- A CTE that core may never start, or only look into, is not computed for that.
CREATE TABLE no_payers (LIKE payers);
ANALYZE no_payers;
SELECT (SELECT max((node ->> 'Actual Rows')::numeric) < 9
        FROM plan_nodes(cte || rest, 'ANALYZE') WHERE node ->> 'Subplan Name' = 'CTE paid') AS is_spared
FROM unnest(ARRAY[with_paid(''), 'WITH paid AS MATERIALIZED (SELECT DISTINCT * FROM bills) ']) AS cte,
     unnest(ARRAY['SELECT count(*) FROM paid WHERE now() IS NULL',
                  'SELECT count(*) FROM paid JOIN payers p ON p.town = paid.kind WHERE p.payer = -1',
                  'SELECT count(*) FROM paid JOIN payers p USING (payer) WHERE p.town % 10 > 9',
                  'SELECT count(*) FROM paid JOIN no_payers USING (payer)']) AS rest;
SELECT salted_nodes(with_paid('SELECT count(town) FROM paid LEFT JOIN payers p ON p.payer = paid.payer AND town = 1')) ~ 'SaltedCte'
    AS under_a_left_join;
SELECT salted_nodes(format('SELECT count(*) FROM (%s) s', with_paid(', kinds AS (SELECT kind, count(*) FROM paid GROUP BY 1) TABLE kinds')))
    ~ 'SaltedCte' AS through_another_cte;
SELECT DISTINCT node, sum(rows) OVER (PARTITION BY node) AS rows
FROM skewsalt.profile(with_paid('SELECT count(*) FROM paid')) WHERE node ~ 'SaltedCte' ORDER BY 1;

SELECT node, reason
FROM unnest(ARRAY[with_paid('SELECT id FROM paid, payers LIMIT 1'),
                  'WITH c AS MATERIALIZED (SELECT 1 / id AS x FROM bills) SELECT count(*) FROM c']) AS query,
     skewsalt.advise(query) WHERE operation = 'cte';

CREATE TEMP TABLE own_bills AS TABLE bills;
SELECT salted_nodes('WITH c AS MATERIALIZED (TABLE own_bills) SELECT max(memo) FROM c') ~ 'SaltedCte' AS is_shared;
ALTER TABLE own_bills INHERIT bills;
SELECT salted_nodes(with_paid('SELECT max(memo) FROM paid')) ~ 'SaltedCte' AS with_a_temporary_child;
ALTER TABLE own_bills NO INHERIT bills;
SET skewsalt.enable_subquery = off;
SELECT salted_nodes(with_paid('SELECT count(*) FROM paid')) ~ 'SaltedCte' AS is_shared;
RESET ALL;

DROP TABLE bills, payers, no_payers, own_bills;
DROP FUNCTION with_paid;
