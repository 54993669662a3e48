-- What SaltedJoin evaluates beside its keys: residual conditions, filters, outputs and placeholders.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE orders AS
SELECT id, CASE WHEN id % 10 < 6 THEN 1 WHEN id % 10 > 6 THEN id % 307 END AS shop, nullif(id % 50, 7) AS quantity,
       'order' || id % 13 AS note
FROM generate_series(1, 3000) id;
CREATE TABLE shops AS
SELECT id, CASE WHEN id < 5 THEN 1 ELSE id * 2 END AS shop, nullif(id % 40, 9) AS minimum, 'order' || id % 7 AS note
FROM generate_series(1, 200) id;
CREATE TABLE regions AS SELECT id, id % 20 AS minimum FROM generate_series(1, 30) id;
ANALYZE orders, shops, regions;

-- In an outer join, ON decides the matches and WHERE the rows that are left.
SELECT type, clause,
       same_rows(format('SELECT o.id, s.id, s.note FROM orders o %s JOIN shops s ON o.shop = s.shop %s', type, clause),
                 'SaltedJoin', '^serial$|idle leader, 64kB')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) type,
     (VALUES ('AND (o.note > s.note OR o.quantity < s.minimum)'),
             ('AND o.quantity > 20 AND s.minimum <> 2'),
             ('AND o.quantity > s.minimum WHERE coalesce(o.quantity + s.minimum, 0) % 3 = 0')) AS clauses (clause)
ORDER BY 1, 2;

-- A cheap condition guards a dear one, as in core.
SELECT same_rows($$SELECT o.id, s.id FROM orders o JOIN shops s
                   ON o.shop = s.shop AND 100 / (o.quantity - s.minimum) + 1 > 5 AND o.quantity <> s.minimum$$,
                 'SaltedJoin', 'serial|idle');
SELECT same_error('SELECT o.id FROM orders o JOIN shops s ON o.shop = s.shop AND 1 / (o.quantity - s.minimum) > 0',
                  'SaltedJoin');
SELECT same_error('SELECT o.id FROM orders o JOIN shops s ON o.shop / o.quantity = s.shop', 'SaltedJoin');

-- Subqueries as a condition, a key and an output.
SELECT same_rows($$SELECT o.id, s.id FROM orders o LEFT JOIN shops s
                   ON o.shop = s.shop AND o.quantity + s.minimum NOT IN (SELECT id FROM regions)
                      AND o.quantity > s.minimum + (SELECT min(id) FROM regions)$$, 'SaltedJoin', 'serial|idle');
SELECT same_rows($$SELECT o.id, (SELECT max(r.id) FROM regions r WHERE r.id < o.quantity + s.minimum)
                   FROM orders o JOIN shops s ON o.shop = (SELECT s.shop + r.minimum FROM regions r WHERE r.id = 20)$$,
                 'SaltedJoin', '^serial$|^idle leader$');

-- No column at all, whole rows, and system columns.
SELECT same_rows('SELECT FROM orders o JOIN shops s USING (shop)', 'SaltedJoin', 'serial|idle');
SELECT same_rows('SELECT o, s, o.ctid, s.tableoid::regclass FROM orders o FULL JOIN shops s USING (shop)',
                 'SaltedJoin', 'serial|idle');
SELECT same_rows('SELECT shop, note FROM orders FULL JOIN shops USING (shop, note)', 'SaltedJoin', 'serial|idle');

-- An expression under an outer join is NULL in the rows that the join adds, wherever it is computed.
SELECT same_rows($$SELECT o.id, s.one, s.floor FROM orders o
                   LEFT JOIN (SELECT shop, 1 AS one, coalesce(minimum, -1) AS floor FROM shops) s USING (shop)$$,
                 'SaltedJoin', 'serial|idle');
SELECT same_rows($$SELECT o.id, x.* FROM orders o
                   LEFT JOIN (SELECT s.shop, coalesce(r.id, s.id, 0) AS either, 'x' || coalesce(r.id, 0) AS tag
                              FROM shops s LEFT JOIN regions r USING (minimum)) x
                   ON o.shop = x.shop AND x.either % 3 <> o.id % 3$$, 'SaltedJoin');
SELECT same_rows($$SELECT o.id, x.key, count(x.id), max(x.key + 1) FROM orders o
                   FULL JOIN (SELECT s.id, coalesce(r.id + s.shop, 0) AS key
                              FROM shops s FULL JOIN regions r USING (minimum)) x ON o.shop = x.key
                   WHERE x.key IS DISTINCT FROM 12 GROUP BY 1, 2$$, 'SaltedJoin', 'serial|idle');
SELECT same_rows($$SELECT o.id, x.* FROM orders o
                   LEFT JOIN (SELECT s.shop, coalesce(r.id, s.id) AS either
                              FROM shops s LEFT JOIN regions r USING (minimum)
                              WHERE coalesce(r.id, s.id) % 2 = 1) x USING (shop)$$, 'SaltedJoin', 'serial|idle');

-- NOT IN is no anti join, but these spellings are semi and anti joins.
SELECT same_rows('SELECT id FROM orders WHERE (shop, note) IN (SELECT shop, note FROM shops)',
                 'SaltedJoin', 'serial|idle');
SELECT same_rows('SELECT o.id, s.id FROM orders o LEFT JOIN shops s USING (shop) WHERE s.shop IS NULL',
                 'SaltedJoin', 'serial|idle');
SELECT same_rows('SELECT o.id, s.id FROM shops s LEFT JOIN orders o USING (shop) WHERE o.shop IS NULL',
                 'SaltedJoin', 'serial|idle');
DROP TABLE orders, shops, regions;
