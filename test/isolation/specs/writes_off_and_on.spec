# Each kind of write waits for a row that another transaction updates, deletes or gives another key.
# At each isolation level, it must then do just what it does without skewsalt.
#
# A row of items has several matches in pairs.  After a change of key, only one of them is left for
# delete_using (the least k) and for update_once (the greatest), so one of the two must go on past a
# pair whose recheck fails.

setup
{
    CREATE TABLE items (id int PRIMARY KEY, g int, k int, n int);
    CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
    CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (10);
    CREATE TABLE parts_high PARTITION OF parts DEFAULT;
    INSERT INTO items SELECT i, 1, i, 0 FROM generate_series(1, 5) i;
    INSERT INTO parts TABLE items;
    CREATE TABLE sources AS SELECT k, k * 10 AS delta FROM unnest(ARRAY[2, 3, 4, 9]) k;
    CREATE TABLE pairs AS SELECT 1 AS g, k FROM generate_series(1, 4) k;
    ANALYZE items, parts, sources, pairs;

    CREATE FUNCTION run(statement text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        plan text;
        changed int;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
        ASSERT (plan ~ 'Salted(Join|Scan)') = current_setting('skewsalt.enabled')::bool, plan;
        ASSERT (plan ~ 'SaltedReduce') = (plan ~ 'Salted' AND statement ~ 'count'), plan;
        EXECUTE statement;
        GET DIAGNOSTICS changed = ROW_COUNT;
        RETURN format('%s changed: %s', changed, CASE WHEN statement ~ 'parts'
                      THEN (SELECT string_agg(p::text, ' ' ORDER BY id) FROM parts p)
                      ELSE (SELECT string_agg(i::text, ' ' ORDER BY id) FROM items i) END);
    END $$;
    CREATE TABLE statements (name text, statement text);
    INSERT INTO statements VALUES
    ('update_from', 'UPDATE items i SET n = i.n + s.delta FROM sources s WHERE s.k = i.k AND i.n < 100'),
    ('update_once', 'UPDATE items i SET n = i.n + 1 FROM pairs p WHERE p.g = i.g AND p.k >= i.k'),
    ('update_nested', 'UPDATE items i SET n = i.n + coalesce(x.total, -1) FROM sources s
        LEFT JOIN (SELECT a.k, coalesce(a.g + b.delta, 0) AS total FROM pairs a JOIN sources b ON b.k = a.k + 1) x
        ON x.k::int8 = s.k WHERE s.k BETWEEN i.k AND i.k'),
    ('update_in', 'UPDATE items SET n = n + 1 WHERE k IN (SELECT k FROM sources)'),
    ('update_moving', 'UPDATE parts i SET id = i.id + 10, n = i.n + s.delta FROM (SELECT k, sum(delta) AS delta FROM sources GROUP BY k) s WHERE s.k = i.k'),
    ('update_reduced', 'UPDATE items i SET n = i.n + s.n + (SELECT count(*) FROM pairs a JOIN pairs b USING (g) WHERE a.k <= i.k)
        FROM (SELECT a.k, count(*) AS n FROM pairs a JOIN pairs b USING (g) GROUP BY 1) s WHERE s.k <= i.k AND s.k = 1'),
    ('update_filtered', 'UPDATE items SET n = n + 1 WHERE k % 10 < 4'),
    ('delete_using', 'DELETE FROM items i USING pairs p WHERE p.g = i.g AND p.k <= i.k'),
    ('delete_exists', 'DELETE FROM items i WHERE EXISTS (SELECT FROM sources s WHERE s.k = i.k OR s.delta = i.n)'),
    ('delete_not_exists', 'DELETE FROM items i WHERE NOT EXISTS (SELECT FROM sources s WHERE s.k = i.k + 3)'),
    ('merge', 'MERGE INTO items i USING sources s ON s.k = i.k WHEN MATCHED AND i.n > 5 THEN DELETE
        WHEN MATCHED THEN UPDATE SET n = i.n + s.delta WHEN NOT MATCHED THEN INSERT VALUES (s.k + 20, 1, s.k, s.delta)'),
    ('insert_select', 'INSERT INTO items SELECT i.id, i.g, i.k, s.delta FROM items i JOIN sources s USING (k)
        ON CONFLICT (id) DO UPDATE SET n = items.n + excluded.n'),
    ('write_in_cte', 'WITH gone AS (DELETE FROM items i USING sources s WHERE s.k = i.k RETURNING i.id, i.n + s.delta AS n)
        INSERT INTO items SELECT id + 20, 0, 0, n FROM gone');
    CREATE FUNCTION write(wanted text) RETURNS text LANGUAGE sql
        RETURN run((SELECT statement FROM statements WHERE name = wanted));
}

teardown { DROP TABLE items, parts, sources, pairs; DROP FUNCTION write, run; DROP TABLE statements; }

session other
setup { BEGIN; }
step update { UPDATE items SET n = 7 WHERE id IN (2, 3); UPDATE parts SET n = 7 WHERE id = 3; }
step delete { DELETE FROM items WHERE id = 3; DELETE FROM parts WHERE id = 3; }
step rekey { UPDATE items SET k = CASE id WHEN 2 THEN 4 ELSE 1 END WHERE id IN (2, 3); UPDATE parts SET k = 2 WHERE id = 3; }
step commit { COMMIT; }

session writer
setup
{
    SET client_min_messages = warning;
    LOAD 'skewsalt';
    SET skewsalt.force = on;
    SET skewsalt.debug_reduce = on;
    SET skewsalt.min_scan_rows = 0;
}
step committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step update_from { SELECT write('update_from'); }
step update_once { SELECT write('update_once'); }
step update_nested { SELECT write('update_nested'); }
step update_in { SELECT write('update_in'); }
step update_moving { SELECT write('update_moving'); }
step update_reduced { SELECT write('update_reduced'); }
step update_filtered { SELECT write('update_filtered'); }
step delete_using { SELECT write('delete_using'); }
step delete_exists { SELECT write('delete_exists'); }
step delete_not_exists { SELECT write('delete_not_exists'); }
step merge { SELECT write('merge'); }
step insert_select { SELECT write('insert_select'); }
step write_in_cte { SELECT write('write_in_cte'); }
teardown { ROLLBACK; }

permutation update committed update_from commit
permutation delete committed update_from commit
permutation rekey committed update_from commit
permutation update repeatable update_from commit
permutation delete repeatable update_from commit
permutation rekey repeatable update_from commit
permutation update serializable update_from commit
permutation delete serializable update_from commit
permutation rekey serializable update_from commit

permutation update committed update_once commit
permutation delete committed update_once commit
permutation rekey committed update_once commit
permutation update repeatable update_once commit
permutation delete repeatable update_once commit
permutation rekey repeatable update_once commit
permutation update serializable update_once commit
permutation delete serializable update_once commit
permutation rekey serializable update_once commit

permutation update committed update_nested commit
permutation delete committed update_nested commit
permutation rekey committed update_nested commit

permutation update committed update_in commit
permutation delete committed update_in commit
permutation rekey committed update_in commit
permutation update repeatable update_in commit
permutation delete repeatable update_in commit
permutation rekey repeatable update_in commit
permutation update serializable update_in commit
permutation delete serializable update_in commit
permutation rekey serializable update_in commit

permutation update committed update_moving commit
permutation delete committed update_moving commit
permutation rekey committed update_moving commit
permutation update repeatable update_moving commit
permutation delete repeatable update_moving commit
permutation rekey repeatable update_moving commit
permutation update serializable update_moving commit
permutation delete serializable update_moving commit
permutation rekey serializable update_moving commit

permutation update committed update_filtered commit
permutation delete committed update_filtered commit
permutation rekey committed update_filtered commit
permutation update repeatable update_filtered commit
permutation delete repeatable update_filtered commit
permutation rekey repeatable update_filtered commit
permutation update serializable update_filtered commit
permutation delete serializable update_filtered commit
permutation rekey serializable update_filtered commit

permutation update committed delete_using commit
permutation delete committed delete_using commit
permutation rekey committed delete_using commit
permutation update repeatable delete_using commit
permutation delete repeatable delete_using commit
permutation rekey repeatable delete_using commit
permutation update serializable delete_using commit
permutation delete serializable delete_using commit
permutation rekey serializable delete_using commit

permutation update committed delete_exists commit
permutation delete committed delete_exists commit
permutation rekey committed delete_exists commit
permutation update repeatable delete_exists commit
permutation delete repeatable delete_exists commit
permutation rekey repeatable delete_exists commit
permutation update serializable delete_exists commit
permutation delete serializable delete_exists commit
permutation rekey serializable delete_exists commit

permutation update committed delete_not_exists commit
permutation delete committed delete_not_exists commit
permutation rekey committed delete_not_exists commit
permutation update repeatable delete_not_exists commit
permutation delete repeatable delete_not_exists commit
permutation rekey repeatable delete_not_exists commit
permutation update serializable delete_not_exists commit
permutation delete serializable delete_not_exists commit
permutation rekey serializable delete_not_exists commit

permutation update committed merge commit
permutation delete committed merge commit
permutation rekey committed merge commit
permutation update repeatable merge commit
permutation delete repeatable merge commit
permutation rekey repeatable merge commit
permutation update serializable merge commit
permutation delete serializable merge commit
permutation rekey serializable merge commit

permutation update committed insert_select commit
permutation delete committed insert_select commit
permutation rekey committed insert_select commit
permutation update repeatable insert_select commit
permutation delete repeatable insert_select commit
permutation rekey repeatable insert_select commit
permutation update serializable insert_select commit
permutation delete serializable insert_select commit
permutation rekey serializable insert_select commit

permutation update committed write_in_cte commit
permutation delete committed write_in_cte commit
permutation rekey committed write_in_cte commit
permutation update repeatable write_in_cte commit
permutation delete repeatable write_in_cte commit
permutation rekey repeatable write_in_cte commit
permutation update serializable write_in_cte commit
permutation delete serializable write_in_cte commit
permutation rekey serializable write_in_cte commit

permutation update committed update_reduced commit
permutation rekey committed update_reduced commit
