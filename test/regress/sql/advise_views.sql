-- advise() reads a query block after its plan is finished.  Here the block is not the outermost, so
-- its partitions have been given new numbers by then.
LOAD 'skewsalt';
CREATE TABLE events (who int, at int) PARTITION BY RANGE (at);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10000);
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (10000) TO (30000);
INSERT INTO events SELECT CASE WHEN i % 4 = 0 THEN 0 ELSE i % 5000 END, i FROM generate_series(1, 20000) i;
CREATE INDEX ON events (who, at);
CREATE TABLE orders AS
SELECT CASE WHEN i % 5 = 0 THEN 0 ELSE i END AS who, i * 400 AS at FROM generate_series(1, 40) i;
ANALYZE events, orders;
CREATE VIEW recent AS
SELECT count(*) FROM orders o
WHERE EXISTS (SELECT FROM events e WHERE e.who = o.who AND e.at BETWEEN o.at - 10 AND o.at);

SET skewsalt.enabled = off;
SET statement_timeout = '1min';
SELECT operation, hot_columns, top_value FROM skewsalt.advise('TABLE recent');
SELECT count(*) FROM skewsalt.advise('SELECT * FROM recent a, recent b, (TABLE recent OFFSET 0) c');
DROP VIEW recent;
DROP TABLE events, orders;
