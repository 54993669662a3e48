-- skewsalt.advise() on the skew that no salted node cures.
LOAD 'skewsalt';
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS customer,
       CASE WHEN i % 2 = 1 THEN i END AS coupon, i % 1000 AS cents
FROM generate_series(1, 20000) i;
CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 10 AS region, 'name ' || i AS name FROM generate_series(1, 20000) i;
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (coupon);
CREATE UNIQUE INDEX ON customers (id);
ANALYZE orders, customers;

CREATE FUNCTION uncured(query text)
RETURNS TABLE (operation text, hot_columns text[], top_value text, share real, reason text)
LANGUAGE sql AS $$
    SELECT operation, hot_columns, top_value, round(top_frequency::numeric, 2), reason
    FROM skewsalt.advise(query) WHERE operation IN ('window', 'lookup')
$$;

-- Windows
SELECT * FROM skewsalt.advise('SELECT rank() OVER (PARTITION BY customer ORDER BY id) FROM orders') \gx
SELECT * FROM uncured('SELECT rank() OVER (PARTITION BY coupon), rank() OVER (PARTITION BY cents) FROM orders');
SELECT * FROM uncured('SELECT rank() OVER (PARTITION BY customer) FROM orders GROUP BY customer');
SELECT * FROM uncured('SELECT rank() OVER (PARTITION BY customer) FROM (SELECT DISTINCT customer FROM orders) o');
SELECT * FROM uncured('SELECT rank() OVER () FROM orders');

-- Nested loops, where the hot key can be among those looked up, and where it cannot
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET skewsalt.enabled = off;
\set join 'SELECT sum(cents) FROM customers c JOIN orders o ON o.customer = c.id WHERE '
SELECT * FROM skewsalt.advise(:'join' || 'c.id < 20') WHERE operation = 'lookup' \gx
SELECT * FROM uncured(:'join' || 'c.id BETWEEN 10 AND 20');
SELECT * FROM uncured(:'join' || $$c.name = 'name 12'$$);
-- NULL is hot, but equals nothing.
SELECT * FROM uncured('SELECT sum(cents) FROM customers c JOIN orders o ON o.coupon = c.id WHERE c.id < 20');

-- Correlated subqueries
SELECT * FROM skewsalt.advise('SELECT (SELECT sum(cents) FROM orders WHERE customer = c.id) FROM customers c')
WHERE operation = 'lookup' \gx
SELECT * FROM uncured('SELECT * FROM customers c, LATERAL (SELECT sum(cents) FROM orders WHERE customer = c.id) s');
SELECT * FROM uncured('SELECT (SELECT sum(cents) FROM orders WHERE customer = c.id) FROM customers c WHERE id > 7');
-- A scan that ends at its first row does not mind how many more there are.
SELECT * FROM uncured('SELECT (SELECT cents FROM orders WHERE customer = c.id LIMIT 1) FROM customers c');
SELECT * FROM uncured('SELECT (SELECT cents FROM orders WHERE customer = c.id ORDER BY cents LIMIT 1) FROM customers c');
SELECT * FROM uncured('SELECT EXISTS (SELECT FROM orders WHERE customer = c.id) FROM customers c WHERE id < 20');
SELECT * FROM uncured('SELECT EXISTS (SELECT FROM orders WHERE customer = c.id AND cents < c.region)
                       FROM customers c WHERE id < 20');

DROP TABLE orders, customers;
DROP FUNCTION uncured;
