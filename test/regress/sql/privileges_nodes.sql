-- Row-level security and privileges hold in the nodes as they do in core.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_tenant;
CREATE TABLE invoices AS
SELECT id, CASE WHEN id % 3 = 0 THEN 'regress_tenant' ELSE 'another' END AS owner,
       CASE WHEN id % 3 > 0 THEN 666 WHEN id % 2 = 0 THEN 1 ELSE id % 101 END AS customer
FROM generate_series(1, 3000) id;
CREATE TABLE customers AS SELECT id AS customer, id <> 666 AND id % 5 > 0 AS listed FROM generate_series(1, 700) id;
ANALYZE invoices, customers;
ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON invoices USING (owner = current_user);
CREATE VIEW listed_customers WITH (security_barrier) AS SELECT customer FROM customers WHERE listed;
GRANT SELECT ON invoices, listed_customers TO regress_tenant;

-- It is cheap, so only the security level keeps it from running first.
CREATE FUNCTION tell(int) RETURNS bool LANGUAGE plpgsql PARALLEL SAFE STABLE COST 0.0001 AS $$
BEGIN
    ASSERT $1 IS DISTINCT FROM 666, 'saw a hidden row';
    RETURN true;
END $$;

SET ROLE regress_tenant;
SELECT same_rows('SELECT customer, count(DISTINCT id) FROM invoices WHERE tell(customer) GROUP BY 1',
                 'SaltedAggregate');
SELECT same_rows($$SELECT id, c.customer FROM invoices i FULL JOIN listed_customers c
                   ON i.customer = c.customer AND tell(greatest(i.customer, c.customer))$$, 'SaltedJoin');

-- Kernels run on a whole batch, and must not fail on a row that the policy hides.
SELECT same_rows('SELECT sum(1000 / (666 - customer)) FROM invoices WHERE 1000 / (666 - customer) > 0',
                 'SaltedAggregate', 'serial|idle');

-- The hidden rows' hot key is in the statistics, but not in the plan that this role sees.
SELECT jsonb_path_query_array(analyzed_node('SELECT customer FROM invoices GROUP BY 1', 'SaltedAggregate', 'serial'), '$.*[*].Value');
RESET ROLE;
SELECT jsonb_path_query_array(analyzed_node('SELECT customer FROM invoices GROUP BY 1', 'SaltedAggregate', 'serial'),
                              '$."Hot Keys".Value');

-- A kernel stands in for a function only if the role may call that function.
BEGIN;
REVOKE EXECUTE ON FUNCTION sum(int), mode(anyelement), percentile_disc(float8, anyelement), bit_or(int), array_agg(anynonarray),
                           int4mul(int, int), int8eq(int8, int8) FROM PUBLIC;
SET LOCAL ROLE regress_tenant;
SET LOCAL skewsalt.force = on;
SELECT error_of(query)
FROM (VALUES ('SELECT listed, count(*) FROM customers GROUP BY 1'),
             ('SELECT sum(id) FROM invoices'),
             ('SELECT mode() WITHIN GROUP (ORDER BY id) FROM invoices'),
             ('SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM invoices'),
             ('SELECT bit_or(id) FROM invoices'),
             ('SELECT array_agg(id) FROM invoices'),
             ('SELECT max(id * 2) FROM invoices'),
             ('SELECT count(*) FROM invoices GROUP BY id::int8'),
             ('SELECT 1 FROM invoices a JOIN invoices b ON a.id::int8 = b.id::int8')) AS queries (query);
ROLLBACK;

DROP FUNCTION tell;
DROP VIEW listed_customers;
DROP TABLE invoices, customers;
DROP ROLE regress_tenant;
