-- Subqueries that workers call, and the index that they share.
LOAD 'skewsalt';
CREATE TABLE sales AS
SELECT i AS id, CASE WHEN i % 10 < 4 THEN 7 WHEN i % 10 = 4 THEN NULL ELSE i % 1500 END AS shop, i % 100 AS cents
FROM generate_series(1, 6000) i;
CREATE TABLE shops (id int, shop int) PARTITION BY HASH (id);
CREATE TABLE shops_0 PARTITION OF shops FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 10);
CREATE TABLE shops_1 PARTITION OF shops FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 10);
INSERT INTO shops SELECT i, nullif(i * 7 % 1700, 49) FROM generate_series(1, 400) i;
CREATE INDEX ON sales (cents, id);
ANALYZE sales, shops;

-- As same_rows(), with whether the node is shared by workers.
CREATE FUNCTION in_workers(query text, node text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat(verdict, ', shared: ', analyzed_node(query, node, '4 workers') ->> 'Parallel Aware')
    FROM same_rows(query, node, '^4 workers|not launched|^idle leader, 64kB') verdict
$$;

-- Each partition has a call of its own to the one subquery.
SELECT in_workers('SELECT id, (SELECT sum(cents) FROM sales t WHERE t.shop = s.shop) FROM shops s', 'SaltedSubquery');
SELECT in_workers('SELECT id, (SELECT id FROM sales t WHERE t.shop = s.shop LIMIT 1) FROM shops s', 'SaltedLookup');
SELECT in_workers('SELECT id, shop <> ALL (SELECT shop FROM sales WHERE shop > 0) FROM shops', 'SaltedMembership');
SELECT in_workers('SELECT id, (shop, id % 9) <> ALL (SELECT shop, cents FROM sales) FROM shops', 'SaltedMembership');

-- The groups are computed by one participant.
CALL use_mode('4 workers');
SELECT node ->> 'Actual Loops' AS computations
FROM plan_nodes('SELECT (SELECT sum(cents) FROM sales t WHERE t.shop = s.shop) FROM shops_0 s', 'ANALYZE')
WHERE node ? 'Group Key';
RESET ALL;

-- max() by an index has an init plan, which workers need too.
SELECT in_workers('SELECT id, (SELECT max(id) FROM sales t WHERE t.cents = s.id) FROM shops s', 'SaltedSubquery');

-- Below the barrier of a join or a grouping, within another subquery, and stopped early
SELECT in_workers('SELECT s.id % 7, count(*) FROM shops s JOIN sales u ON u.id = s.id
                   WHERE s.id % 9 < coalesce((SELECT sum(cents) FROM sales t WHERE t.shop = s.shop), 5) + (SELECT 0)
                      OR EXISTS (SELECT FROM sales v WHERE v.shop = s.id LIMIT 1 OFFSET 1)
                   GROUP BY 1', 'SaltedLookup');
SELECT in_workers('SELECT id, (SELECT (SELECT count(*) FROM sales t WHERE t.shop = u.shop) FROM shops u WHERE u.id = s.shop)
                   FROM shops s', 'SaltedLookup');
SELECT in_workers('SELECT count(n) FROM (SELECT (SELECT count(*) FROM sales t WHERE t.shop = s.shop) AS n
                   FROM shops s LIMIT 50) l', 'SaltedSubquery');

-- A Gather that is scanned again builds the index again.
SET enable_material = off;
SELECT in_workers('SELECT * FROM (VALUES (1), (2), (3)) v LEFT JOIN
                   (SELECT id, (SELECT count(*) FROM sales t WHERE t.shop = s.shop) FROM shops s OFFSET 0) l ON true',
                  'SaltedSubquery');
RESET ALL;

-- More workers than there is work for
ALTER TABLE shops_0 SET (parallel_workers = 16);
CALL use_mode('4 workers, 64kB');
SET max_parallel_workers_per_gather = 16;
SELECT sum((SELECT sum(cents) FROM sales t WHERE t.shop = s.shop)) FROM shops_0 s;
RESET ALL;
SELECT sum(cents) FROM sales t JOIN shops_0 s USING (shop);

-- What a worker cannot read or call keeps the subquery in the leader.
CREATE TEMP TABLE mine AS TABLE sales;
CREATE FUNCTION restricted(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS 'BEGIN RETURN $1; END';
SELECT in_workers(query, 'SaltedSubquery')
FROM unnest(ARRAY['SELECT (SELECT count(*) FROM mine t WHERE t.shop = s.shop) FROM shops s',
                  'WITH c AS MATERIALIZED (TABLE sales) SELECT (SELECT count(*) FROM c WHERE c.shop = s.shop) FROM shops s',
                  'SELECT (SELECT count(*) FROM sales t WHERE t.shop = s.shop)
                   FROM (SELECT restricted(shop) AS shop FROM shops WHERE id < 9) s']) AS query;

-- So does an init plan that workers cannot run, while the rest of the query goes to them.
CREATE TABLE receipts AS SELECT i AS id, i % 1000 AS shop, md5(i::text) AS code FROM generate_series(1, 200000) i;
CREATE INDEX ON receipts (id);
ANALYZE receipts;
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = '500kB';
SET parallel_leader_participation = off;
SELECT sum((SELECT count(*) FROM shops_0 s WHERE s.shop < r.shop)),
       (SELECT count(*) FROM shops
        WHERE id NOT IN (SELECT shop FROM receipts WHERE code LIKE 'abc%' AND shop > (SELECT min(id) FROM mine)))
FROM receipts r;
SELECT count(*) FROM receipts WHERE md5(code) > 'a' AND shop NOT IN (SELECT max(id) FROM receipts WHERE code LIKE 'abc%');
RESET ALL;

-- In the target list, a subquery over a large table becomes a join, unless it is asked once for each group.
SELECT same_rows(query, 'SaltedAggregate', '^4 workers$'),
       (SELECT count(*) FROM plan_nodes(query) WHERE node ->> 'Parent Relationship' = 'SubPlan') AS subplans
FROM unnest(ARRAY['SELECT s.id, (SELECT count(*) FROM receipts WHERE shop = u.shop)
                   FROM shops s LEFT JOIN shops u ON u.id = s.shop WHERE s.id % 80 = 1 ORDER BY 2',
                  'SELECT id % 2, sum((SELECT max(id) FROM receipts WHERE shop = s.shop)) FROM shops s WHERE id < 6 GROUP BY 1',
                  'SELECT (SELECT max(id) FROM receipts WHERE shop = s.shop) FROM shops s WHERE id < 6 GROUP BY shop']) AS query,
     set_config('skewsalt.force', 'on', true);

-- Nor does it where every call may be spared.
SELECT value, (SELECT count(*) FROM plan_nodes(query) WHERE node ->> 'Parent Relationship' = 'SubPlan') AS subplans
FROM unnest(ARRAY['coalesce(%s, id)', 'coalesce(id, %s)', 'CASE WHEN %s > 0 THEN id END', 'CASE WHEN id < 0 THEN %s END',
                  'id > 0 OR %s > 0', 'sum(%s) FILTER (WHERE id < 0)']) AS value,
     format('SELECT ' || value || ' FROM shops s', '(SELECT max(id) FROM receipts WHERE shop = s.shop)') AS query;

-- Workers get the init plan of a max(), also where a SaltedEarlyStop has taken the place of its Limit.
SET parallel_leader_participation = off;
SET max_parallel_workers_per_gather = 4;
SET min_parallel_table_scan_size = 0;
\set highest 'SELECT sum(coalesce(nullif(id, id), (SELECT max(id) FROM receipts WHERE shop = r.shop))) FROM receipts r WHERE md5(md5(code)) > md5(code)'
SELECT name, node -> 'Parallel Aware' AS shared FROM plan_nodes(:'highest') WHERE name IN ('SaltedSubquery', 'SaltedEarlyStop');
:highest;
RESET ALL;

-- A sort key is not computed in workers for rows that a join has yet to remove.
CREATE TABLE kept AS SELECT id FROM receipts WHERE shop > 0;
CREATE INDEX ON kept (id);
ANALYZE kept;
SET max_parallel_workers_per_gather = 1;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT r.id, (SELECT 1000 / shop FROM receipts WHERE id = r.id) AS share
FROM receipts r JOIN kept USING (id) WHERE r.shop < 9 ORDER BY 2 DESC, 1 LIMIT 2;
RESET ALL;

-- A few hundred searches of an index are no reason to scan the caller's table with workers.
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SELECT count(*) AS gathers
FROM plan_nodes('SELECT (SELECT sum(shop) FROM receipts WHERE id = k.id) FROM kept k WHERE id < 600')
WHERE name LIKE 'Gather%';
RESET ALL;

-- An error in a worker's call is core's.
SELECT same_error('SELECT (SELECT id FROM sales t WHERE t.shop = s.shop) FROM shops s', 'SaltedLookup');

DROP TABLE sales, shops, mine, receipts, kept;
DROP FUNCTION in_workers, restricted;
