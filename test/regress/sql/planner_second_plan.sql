-- A cached plan serves the cold keys, and a hot key gets another as the statement starts.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT id, CASE WHEN id % 2 = 0 THEN 1 ELSE 2 + id / 2 % 500 END AS site, id % 1009 AS guest, id % 7 AS divisor
FROM generate_series(1, 30000) id;
ALTER TABLE visits ADD name text;
UPDATE visits SET name = 'site ' || site;
CREATE INDEX ON visits (site, id);
CREATE INDEX ON visits (name);
VACUUM ANALYZE visits;
SET plan_cache_mode = force_generic_plan;
SET max_parallel_workers_per_gather = 0;

PREPARE guests (int, int, int) AS
SELECT id % 3, count(DISTINCT guest) FROM visits WHERE site = $1 AND id >= $2 AND id < $3 GROUP BY 1 ORDER BY 1;

-- The other parameters count too: a few of the giant's rows need no other plan.
SELECT arguments, salted_nodes(format('EXECUTE guests (%s)', arguments))
FROM unnest(ARRAY['7, 0, 99999', '1, 0, 99999', '1, 100, 120', 'NULL, 0, 99999', '1, 0, 99999']) arguments;
EXECUTE guests (1, 0, 99999);
EXECUTE guests (7, 0, 99999);
SET skewsalt.enabled = off;
SELECT salted_nodes('EXECUTE guests (1, 0, 99999)');
EXECUTE guests (1, 0, 99999);
EXECUTE guests (7, 0, 99999);
RESET skewsalt.enabled;

-- Planning that keeps gaining nothing is skipped for a while.
SELECT DISTINCT salted_nodes('EXECUTE guests (1, 100, 120)') FROM generate_series(1, 6);
SELECT salted_nodes('EXECUTE guests (1, 0, 99999)') FROM generate_series(1, 4);

-- Other ways to name the key.
PREPARE by_name (text) AS SELECT count(DISTINCT guest) FROM visits WHERE name = $1 GROUP BY id % 3;
PREPARE wider (bigint) AS SELECT count(DISTINCT guest) FROM visits WHERE $1 = site GROUP BY id % 3;
PREPARE listed (int, int) AS SELECT count(DISTINCT guest) FROM visits WHERE site IN ($1, $2) GROUP BY id % 3;
PREPARE wrapped (int) AS SELECT count(DISTINCT guest) FROM visits WHERE site = (SELECT $1) GROUP BY id % 3;
SELECT call, salted_nodes('EXECUTE ' || call)
FROM unnest(ARRAY[$$by_name ('site 1')$$, $$by_name ('site 7')$$, 'wider (1)', 'wider (7)', 'listed (7, 1)',
                  'listed (7, 8)', 'wrapped (1)', 'wrapped (7)']) call;

-- PL/pgSQL fetches its variables on demand, and a statement may write.
CREATE TABLE totals (guests bigint);
CREATE FUNCTION add_totals(wanted int) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    unassigned record;
    each record;
    total numeric := 0;
BEGIN
    INSERT INTO totals SELECT count(DISTINCT guest) FROM visits WHERE site = wanted GROUP BY id % 3;
    FOR each IN SELECT count(DISTINCT guest) FROM visits WHERE site = wanted GROUP BY id % 3 LOOP
        total := total + each.count;
    END LOOP;
    RETURN total;
END $$;
SELECT add_totals(7), add_totals(1), add_totals(1);
SELECT sum(guests) FROM totals;

-- Core's generic plan divides only for the rows that its index finds, so ours must too.
PREPARE fallible (int) AS
SELECT count(DISTINCT guest) FROM visits WHERE 100 / (site - 2) < 0 AND site = $1 GROUP BY id % 3 ORDER BY 1;
EXECUTE fallible (1);
PREPARE unreached (int, int) AS
SELECT count(DISTINCT guest) FROM visits WHERE site = $1 AND guest < 0 AND divisor + 0 > 100 / $2 GROUP BY id % 3;
EXECUTE unreached (1, 0);

-- By default too: core's first plans drop the cast, and its generic plan never gets to it.
RESET plan_cache_mode;
PREPARE optional (int, text) AS
SELECT count(DISTINCT guest)::text FROM visits WHERE site = $1 AND ($2 = '' OR id > $2::int);
SELECT DISTINCT sorted_rows($$EXECUTE optional (1, '')$$ || repeat(' ', run)) FROM generate_series(1, 7) run;
SELECT generic_plans FROM pg_prepared_statements WHERE name = 'optional';
SET plan_cache_mode = force_generic_plan;

-- The same inside a function that is inlined, and for a setting.  Harmless values still get their plan.
CREATE FUNCTION exceeds(a int, b int) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN b = 0 OR a > 100 / b;
SET app.least = '5';
PREPARE hidden (int, int) AS
SELECT count(DISTINCT guest) FROM visits
WHERE site = $1 AND exceeds(id, $2) AND (current_setting('app.least') = '' OR id > current_setting('app.least')::int)
GROUP BY id % 1;
SELECT salted_nodes('EXECUTE hidden (1, 50)');
EXECUTE hidden (1, 0);
SET app.least = '';
EXECUTE hidden (1, 50);

-- A tenant from a setting, under row security.
CREATE ROLE regress_second_plan;
GRANT SELECT ON visits TO regress_second_plan;
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON visits USING (site = (SELECT nullif(current_setting('app.site', true), '')::int));
PREPARE own AS SELECT count(*), count(DISTINCT guest) FROM visits GROUP BY id % 2 = 2;
CREATE FUNCTION as_site(site text, OUT nodes text, OUT counts text) LANGUAGE plpgsql AS $$
DECLARE
    result record;
BEGIN
    PERFORM set_config('app.site', site, false);
    nodes := salted_nodes('EXECUTE own');
    EXECUTE 'EXECUTE own' INTO result;
    counts := result;
END $$;
SET ROLE regress_second_plan;
SELECT site, as_site(site) FROM unnest(ARRAY['7', '1', '', '8', '1']) site;

-- The start evaluates nothing, so it raises no error of its own.
SET app.site = 'nonsense';
SELECT salted_nodes('EXECUTE own');

-- Core's estimate sees a bare setting.  The giant's plan is not kept for the next tenant.
RESET ROLE;
ALTER POLICY own ON visits USING (site = current_setting('app.site')::int);
SET ROLE regress_second_plan;
SELECT site, as_site(site) FROM unnest(ARRAY['1', '7', '8', '1', '7']) site;

-- Core keeps the statistics from an operator that is not leakproof, and so do we.
RESET ROLE;
CREATE TABLE sales WITH (autovacuum_enabled = off) AS SELECT id, site::numeric AS shop, guest FROM visits;
CREATE INDEX ON sales (shop);
VACUUM ANALYZE sales;
PREPARE by_shop (numeric) AS SELECT count(DISTINCT guest) FROM sales WHERE shop = $1 GROUP BY id % 3;
SELECT salted_nodes('EXECUTE by_shop (1)');
GRANT SELECT ON sales TO regress_second_plan;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY everything ON sales USING (true);
SET ROLE regress_second_plan;
SELECT salted_nodes('EXECUTE by_shop (1)');

-- The second plan checks privileges.
RESET ROLE;
ALTER TABLE visits DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON visits FROM regress_second_plan;
SELECT salted_nodes('EXECUTE wider (1)');
SET ROLE regress_second_plan;
EXECUTE wider (1);
RESET ROLE;

-- Both plans prune partitions as they start, and follow a change to the table.
CREATE TABLE parts (LIKE visits) PARTITION BY RANGE (id);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES FROM (0) TO (1000);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES FROM (1000) TO (99999);
INSERT INTO parts SELECT * FROM visits;
CREATE INDEX ON parts (site);
VACUUM ANALYZE part_1, part_2;
PREPARE parted (int, int) AS SELECT count(DISTINCT guest) FROM parts WHERE site = $1 AND id >= $2 GROUP BY id % 3 ORDER BY 1;
SELECT salted_nodes('EXECUTE parted (7, 1000)'), salted_nodes('EXECUTE parted (1, 1000)');
EXECUTE parted (1, 1000);
DROP TABLE part_2;
EXECUTE parted (1, 0);

DROP FUNCTION add_totals, as_site, exceeds;
DROP TABLE visits, totals, sales, parts;
DROP ROLE regress_second_plan;
