-- An expression that can fail sees no row past the one where core's plan would stop.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SET max_parallel_workers_per_gather = 0;
SET skewsalt.force = on;

-- Only late rows have no quantity.
CREATE TABLE stock AS
SELECT id, id / 10 AS bin, id % 7 AS kind, id % 50 AS total, (id <= 30)::int AS quantity
FROM generate_series(1, 5000) id;
CREATE INDEX ON stock (bin);
CREATE TABLE bins AS SELECT bin FROM generate_series(0, 500) bin;
CREATE TABLE first_bins AS SELECT bin FROM generate_series(0, 0) bin;
CREATE UNIQUE INDEX ON bins (bin);
ANALYZE stock, bins, first_bins;
CREATE VIEW running AS SELECT id, sum(total / quantity) OVER (ORDER BY id) AS spent FROM stock;
CREATE VIEW prices AS SELECT bin, sum(total / quantity) AS price FROM stock GROUP BY bin;
CREATE FUNCTION inverse(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 1 / $1;
CREATE AGGREGATE inverse_sum(bigint) (sfunc = int8pl, combinefunc = int8pl, stype = bigint, finalfunc = inverse,
                                      parallel = safe);

CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    wrapped text := format('WITH q AS MATERIALIZED (%s) SELECT ROW(q.*)::text FROM q', query);
    expected text[] := sorted_rows(wrapped);
BEGIN
    PERFORM swap_settings(old);
    RETURN format('%s, %s %s rows', salted_nodes(query),
                  CASE WHEN sorted_rows(wrapped) = expected THEN 'same' ELSE 'NOT the same' END, cardinality(expected));
END $$;

-- Whichever part of a later group fails.
SELECT outcome(format('SELECT bin, %s ORDER BY bin LIMIT 2', rest)), rest
FROM unnest(ARRAY['sum(total / quantity) FROM stock GROUP BY bin',
                  'inverse_sum(quantity) FROM stock GROUP BY bin',
                  'count(*) FROM stock GROUP BY bin HAVING 100 / sum(quantity) > 0',
                  '100 / sum(quantity) FROM stock GROUP BY bin',
                  'count(*) FROM stock WHERE total / quantity >= 0 OR id > 0 GROUP BY bin']) rest;

-- Whatever stops the rows.
SELECT outcome('SELECT * FROM running ORDER BY id LIMIT 5');
SELECT outcome('SELECT * FROM (SELECT * FROM running OFFSET 0) r LIMIT 5');
SELECT outcome('WITH r AS MATERIALIZED (SELECT * FROM running) SELECT * FROM r LIMIT 5');
SELECT outcome('WITH r AS MATERIALIZED (SELECT * FROM running), s AS MATERIALIZED (SELECT * FROM r) SELECT * FROM s LIMIT 5');
SELECT outcome('SELECT * FROM running UNION ALL SELECT 0, 0 LIMIT 5');
SELECT outcome('SELECT EXISTS (SELECT FROM running WHERE spent > 3)');
SELECT outcome('SELECT (SELECT spent FROM running WHERE spent > 3 LIMIT 1)');
SELECT outcome('SELECT * FROM first_bins b WHERE EXISTS (SELECT FROM running WHERE spent > b.bin)');
SELECT outcome('SELECT * FROM (SELECT spent, row_number() OVER (ORDER BY id) AS n FROM running) r WHERE n <= 5');
SELECT outcome('SELECT 100 / n FROM (SELECT bin, sum(quantity) AS n FROM stock GROUP BY bin) s ORDER BY bin LIMIT 2');
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_hashagg = off;
SET skewsalt.enable_join = off;
SELECT outcome('SELECT * FROM first_bins JOIN prices USING (bin)');
RESET skewsalt.enable_join;
RESET enable_hashagg;
RESET enable_nestloop;
RESET enable_hashjoin;
BEGIN;
DECLARE pages CURSOR FOR SELECT * FROM prices ORDER BY bin;
FETCH 2 FROM pages;
COMMIT;

-- Whichever node would read ahead.
SELECT outcome('SELECT DISTINCT bin FROM stock WHERE total / quantity >= 0 OR id > 0 ORDER BY bin LIMIT 2');
SELECT outcome('SELECT DISTINCT ON (bin) bin, 1 / quantity FROM stock ORDER BY bin LIMIT 2');
SELECT outcome('SELECT bin, 1 / quantity FROM stock JOIN bins USING (bin) ORDER BY bin LIMIT 5');
SELECT outcome('SELECT id FROM stock s JOIN bins b ON b.bin = s.bin AND b.bin / quantity >= 0 ORDER BY b.bin LIMIT 9');
SELECT outcome('SELECT min(bin) FROM stock WHERE total / quantity >= 0 OR id > 0');

-- The nodes stay where nothing can fail, or where core would evaluate it for every row too.
SELECT outcome('SELECT bin, sum(total), max(id) FROM stock GROUP BY bin ORDER BY bin LIMIT 2');
SELECT outcome('SELECT bin, sum(total / id) FROM stock GROUP BY bin ORDER BY 2, 1 LIMIT 2');
SELECT outcome('SELECT kind, sum(total / id) FROM stock GROUP BY kind ORDER BY kind LIMIT 2');
SELECT outcome('SELECT id / (kind + 1), count(*) FROM stock WHERE total / id >= 0 GROUP BY 1 ORDER BY 1 LIMIT 2');
SELECT outcome('SELECT id, rank() OVER (ORDER BY id), sum(total) OVER (ORDER BY id) FROM stock ORDER BY id LIMIT 5');
SELECT outcome('SELECT * FROM (SELECT id, sum(total / id) OVER (ORDER BY id) FROM stock) s ORDER BY 2, 1 LIMIT 5');
SELECT outcome('WITH s AS MATERIALIZED (SELECT sum(total / id) OVER (ORDER BY id) FROM stock) SELECT max(sum) FROM s LIMIT 1');
SELECT outcome('SELECT bin, total FROM stock JOIN bins USING (bin) ORDER BY bin, id LIMIT 5');
SELECT outcome('SELECT total / id FROM stock JOIN bins USING (bin) ORDER BY 1 LIMIT 5');
-- A stop reaches no further down than a sort, so the join below it is ours.
SET enable_hashagg = off;
SELECT outcome('SELECT kind, sum(total / id) FROM stock JOIN bins USING (bin) GROUP BY kind ORDER BY kind LIMIT 2');
RESET enable_hashagg;
-- Only a fraction outside 0 to 1 makes a percentile fail.
SELECT outcome(format('SELECT bin, percentile_disc(%s) WITHIN GROUP (ORDER BY id) FROM stock GROUP BY bin ORDER BY bin LIMIT 2', fraction))
FROM unnest(ARRAY['0.5', 'bin']) fraction;
-- A hint that asks for no join method leaves the stop in place.
SELECT outcome('SELECT /*+ COALESCE(1) */ bin, 1 / quantity FROM stock JOIN bins USING (bin) ORDER BY bin LIMIT 5');
-- Core could merge this join and stop early, but it hashes.
SET enable_nestloop = off;
SELECT outcome('SELECT * FROM (SELECT bin, sum(total / id) FROM stock GROUP BY bin) s JOIN (SELECT id % 3 AS bin FROM stock) t USING (bin)');

DROP VIEW running, prices;
DROP TABLE stock, bins, first_bins;
DROP AGGREGATE inverse_sum(bigint);
DROP FUNCTION outcome, inverse;
