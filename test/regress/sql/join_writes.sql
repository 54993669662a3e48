-- Salted nodes under UPDATE, DELETE, MERGE and INSERT.  The isolation tests have the rechecks.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

CREATE TABLE stock (id int, k int, n int);
INSERT INTO stock SELECT i, CASE WHEN i % 4 = 0 THEN 0 ELSE i % 700 END, i % 10 FROM generate_series(1, 2000) i;
CREATE TABLE moves AS SELECT k, k % 7 AS delta FROM generate_series(0, 900, 2) k;
CREATE TABLE shelves (LIKE stock) PARTITION BY RANGE (id);
CREATE TABLE shelves_low PARTITION OF shelves FOR VALUES FROM (0) TO (1000);
CREATE TABLE shelves_high PARTITION OF shelves DEFAULT PARTITION BY HASH (k);
CREATE TABLE shelves_0 PARTITION OF shelves_high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shelves_1 PARTITION OF shelves_high FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO shelves TABLE stock;
CREATE TABLE fired (what text);
ANALYZE stock, moves, shelves;

-- What a statement returns, and leaves in the tables, before it is rolled back.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    changed int;
BEGIN
    EXECUTE statement;
    GET DIAGNOSTICS changed = ROW_COUNT;
    RAISE '% changed, % fired', changed, (SELECT count(*) FROM fired)
        USING DETAIL = (SELECT md5(string_agg(line, '' ORDER BY line))
                        FROM (SELECT s::text FROM stock s UNION ALL SELECT s::text || tableoid FROM shelves s
                              UNION ALL TABLE fired) lines (line));
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS statement = PG_EXCEPTION_DETAIL;
    RETURN SQLERRM || '#' || statement;
END $$;
CREATE FUNCTION same_writes(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text := outcome(statement);
    mode record;
    nodes text;
BEGIN
    PERFORM swap_settings(old);
    FOREACH mode IN ARRAY matching_modes('^serial') LOOP
        old := swap_settings(mode.settings || '{"skewsalt.min_scan_rows": 0}');
        SELECT string_agg(concat_ws(' ', name, node ->> 'Join Type'), ', ') INTO nodes
        FROM plan_nodes(statement, 'VERBOSE') WHERE name LIKE 'Salted%';
        ASSERT outcome(statement) = expected, mode.name;
        PERFORM swap_settings(old);
    END LOOP;
    -- Which side is built on depends on the version.
    RETURN format('%s: %s', regexp_replace(coalesce(nodes, 'none'), 'Right (?=.)', ''), split_part(expected, '#', 1));
END $$;

-- A join is a semi join if nothing reads its other side.  Rows move between partitions.
SELECT target, same_writes(format(statement, target))
FROM unnest(ARRAY[
    'DELETE FROM %1$s a USING %1$s b WHERE a.k = b.k AND a.id > b.id',
    'DELETE FROM %1$s a USING moves m WHERE a.k = m.k RETURNING m.delta',
    'DELETE FROM %1$s a WHERE NOT EXISTS (SELECT FROM %1$s b WHERE a.k = b.k AND a.id < b.id)',
    'DELETE FROM %1$s WHERE mod(n, 3) = 0',
    'UPDATE %1$s a SET id = 2000 - a.id, k = a.k + 2 FROM %1$s b WHERE a.k = b.k AND a.n < b.n',
    'UPDATE %1$s a SET (n, k) = (SELECT m.delta, a.k + 2) FROM moves m WHERE a.k = m.k',
    'UPDATE %1$s a SET n = c.total FROM (SELECT k, count(*) AS total FROM %1$s GROUP BY k) c WHERE a.k = c.k',
    'UPDATE %1$s SET n = -n WHERE n < 3',
    'INSERT INTO %1$s SELECT a.id + 1, a.k, m.delta FROM %1$s a JOIN moves m USING (k)',
    'WITH gone AS (DELETE FROM %1$s WHERE k IN (SELECT k FROM moves) RETURNING *) INSERT INTO fired SELECT ''gone'' FROM gone',
    'MERGE INTO %1$s a USING moves m ON a.k = m.k WHEN MATCHED AND a.n = 1 THEN DELETE
     WHEN MATCHED THEN UPDATE SET id = a.id + 500 WHEN NOT MATCHED THEN INSERT VALUES (1, m.k, m.delta)',
    'MERGE INTO %1$s a USING stock b ON a.k = b.k WHEN MATCHED THEN UPDATE SET n = 0']) WITH ORDINALITY s (statement, number),
    unnest('{stock, shelves}'::text[]) target
ORDER BY number, target DESC;
SET enable_partitionwise_join = on;
SELECT same_writes('DELETE FROM shelves a USING shelves b WHERE a.id = b.id AND a.k = b.k AND b.n < 5') ~ ': 1000 changed';
RESET enable_partitionwise_join;

-- A volatile value, or a trigger that declines, sees every pair.  A later trigger sees each row.
CREATE SEQUENCE pairs;
SELECT same_writes('UPDATE stock a SET n = sign(nextval(''pairs'')) FROM stock b WHERE a.k = b.k AND a.k > 0');
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO fired VALUES (OLD::text);
    RETURN CASE WHEN OLD.n > 4 THEN OLD END;
END $$;
CREATE TRIGGER noted AFTER DELETE ON shelves_1 FOR EACH ROW EXECUTE FUNCTION note_row();
SELECT same_writes('DELETE FROM shelves a USING stock b WHERE a.k = b.k AND a.k > 0');
CREATE OR REPLACE TRIGGER noted BEFORE DELETE ON shelves_1 FOR EACH ROW EXECUTE FUNCTION note_row();
SELECT same_writes('DELETE FROM shelves a USING stock b WHERE a.k = b.k AND a.k > 0');
DROP TRIGGER noted ON shelves_1;

-- Views and row security.
CREATE VIEW low_stock AS SELECT * FROM stock WHERE n < 5 WITH CHECK OPTION;
SELECT same_writes('UPDATE low_stock a SET n = 0 FROM moves m WHERE a.k = m.k');
SELECT same_writes('UPDATE low_stock a SET n = 9 FROM moves m WHERE a.k = m.k AND a.id = 2 + m.delta * 0 * a.n');
CREATE ROLE regress_clerk;
GRANT ALL ON stock, moves, shelves, fired TO regress_clerk;
ALTER TABLE stock ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON stock USING (n % 2 = 1);
SET ROLE regress_clerk;
SELECT same_writes('DELETE FROM stock a USING stock b WHERE a.k = b.k AND a.id > b.id');
RESET ROLE;

-- A view with triggers of its own keeps core's plan.
CREATE TRIGGER noted INSTEAD OF DELETE ON low_stock FOR EACH ROW EXECUTE FUNCTION note_row();
SELECT same_writes('DELETE FROM low_stock a USING moves m WHERE a.k = m.k');
SET skewsalt.force = on;
SELECT reason FROM skewsalt.advise('DELETE FROM low_stock a USING moves m WHERE a.k = m.k') WHERE operation = 'join';
RESET skewsalt.force;

-- The target's scan finds its rows through an index, some of them at the end of a chain of versions.
TRUNCATE shelves;
INSERT INTO shelves SELECT i % 2000, i / 2, 0 FROM generate_series(1, 30000) i;
CREATE INDEX ON shelves (k);
VACUUM ANALYZE shelves;
UPDATE shelves SET n = n + 1 WHERE k < 9;
\set keyed 'UPDATE /*+ SHUFFLE_HASH(m) */ shelves a SET k = a.k + 2 FROM moves m WHERE a.k = m.k AND m.k < 9'
SELECT same_writes(:'keyed');
SELECT trim(line) FROM explained('ANALYZE', :'keyed') line WHERE line ~ 'Probe Method';

-- Hints, and no node for one row.
SELECT salted_nodes(statement) FROM unnest(ARRAY[
    'UPDATE stock a SET n = m.delta FROM moves m WHERE a.k = m.k AND a.id = 5',
    'UPDATE /*+ SHUFFLE_HASH(m) */ stock a SET n = m.delta FROM moves m WHERE a.k = m.k',
    'DELETE /*+ BROADCAST(stock) */ FROM stock USING moves m WHERE stock.k = m.k',
    'MERGE /*+ SHUFFLE_HASH(m) */ INTO stock a USING moves m ON a.k = m.k WHEN MATCHED THEN UPDATE SET n = 0',
    'WITH w AS (DELETE /*+ SHUFFLE_HASH(m) */ FROM stock a USING moves m WHERE a.k = m.k) SELECT 1',
    'DELETE /*+ REPARTITION(2) */ FROM stock WHERE k = 1']) statement;

DROP TABLE stock, moves, shelves, fired CASCADE;
DROP SEQUENCE pairs;
DROP FUNCTION outcome, same_writes, note_row;
DROP ROLE regress_clerk;
