-- The nodes read an Append's members themselves: shared among workers, pruned, scanned again, and many.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE events (id int, day int, key int, note text) PARTITION BY RANGE (day);
CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (1);
CREATE TABLE events_1 (note text, gone int, key int, day int, id int);
ALTER TABLE events_1 DROP gone;
ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (1) TO (2);
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (2) TO (3) WITH (parallel_workers = 0);
CREATE TABLE events_empty PARTITION OF events FOR VALUES FROM (3) TO (4);
INSERT INTO events SELECT id, id % 3, greatest(id % 100 - 60, 0), 'note' || id % 11 FROM generate_series(1, 4500) id;
CREATE TABLE keys AS SELECT id AS key FROM generate_series(0, 30) id;
ANALYZE events, keys;

\set grouping 'SELECT key, count(*), sum(id), count(DISTINCT note) FROM events WHERE %s GROUP BY key'
SELECT condition, same_rows(format(:'grouping', condition), 'SaltedAggregate', '^serial$|workers|^idle leader$')
FROM (VALUES ('id % 7 > 0'), ('day > length(current_user) * 0'), ('day = (SELECT 1)'), ('day = (SELECT 9)'),
             ('day = length(current_user) + 9')) AS conditions (condition);
SELECT same_rows('SELECT e, k FROM events e FULL JOIN keys k ON e.key = k.key AND day < (SELECT 2)',
                 'SaltedJoin', 'serial|idle');

-- Each scan prunes anew, also after one that was left half read.
SELECT same_rows(format('SELECT n, (SELECT sum(hashtext(q::text)) FROM (%s) q) FROM unnest(ARRAY[1, 9, 0, 3, 2]) n',
                        format(:'grouping', 'day IN (n, n + 1)')), 'SaltedAggregate', '^serial');
SELECT same_rows($$SELECT n, (SELECT count(*) FROM (SELECT FROM events JOIN keys USING (key) WHERE day >= n LIMIT 1400) q)
                   FROM unnest(ARRAY[0, 2, 1, 9, 0]) n$$, 'SaltedJoin', '^serial');

-- Members of every kind.
SELECT same_rows($$SELECT key, count(*), max(note) FROM (
                       SELECT key, note FROM events_0
                       UNION ALL SELECT key + 1, 'joined' FROM events_1 JOIN keys USING (key)
                       UNION ALL SELECT key, min(note) FROM events_2 GROUP BY key
                       UNION ALL SELECT i, NULL FROM generate_series(1, 50) i
                       UNION ALL SELECT 7, 'one') members GROUP BY key$$, 'SaltedAggregate', '^serial$|workers|idle');

-- More members than get a reader of their own.
SELECT same_rows(format('SELECT key, count(*) FROM (%s UNION ALL SELECT key FROM events_0) members GROUP BY key',
                        string_agg(format('SELECT key * %s AS key FROM keys', i), ' UNION ALL ')),
                 'SaltedAggregate', '^serial$|^idle leader$')
FROM generate_series(1, 130) i;

-- The Append and its members still count their rows.
CALL use_mode('serial');
SELECT name, node ->> 'Relation Name', (node -> 'Actual Rows')::int, node -> 'Actual Loops'
FROM plan_nodes(format(:'grouping', 'day < (SELECT 2) AND id > 300'), 'ANALYZE') WHERE name ~ 'Append|Scan';
DROP TABLE events, keys;
