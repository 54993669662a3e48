-- SaltedJoin searches a hot key's build rows by the join's range conditions.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

-- Key 0 is hot, keys 1 to 3 are just large enough to search, and the rest are not.  There are ties and NULLs.
CREATE TABLE visits AS
SELECT id, CASE WHEN id % 3 > 0 THEN 0 WHEN id % 9 = 0 THEN 1 + id % 4 ELSE id % 101 END AS who,
       nullif(id * 7 % 450, 14) AS at, nullif(id * 7 % 450 + CASE WHEN id % 50 = 1 THEN 200 ELSE id % 4 END, 22) AS until
FROM generate_series(1, 900) id;
CREATE TABLE sales AS
SELECT id, CASE WHEN id % 2 = 0 THEN 0 ELSE id % 7 END AS who, nullif(id * 11 % 470 - 10, 12)::int8 AS at
FROM generate_series(1, 500) id;
ANALYZE visits, sales;

CREATE FUNCTION joined(type text, condition text) RETURNS text LANGUAGE sql
    RETURN format(CASE WHEN type LIKE '%EXISTS'
                  THEN 'SELECT s.id FROM sales s WHERE %s (SELECT /*+ SHUFFLE_HASH(v) */ 1 FROM visits v WHERE v.who = s.who AND %s)'
                  ELSE 'SELECT /*+ SHUFFLE_HASH(v) */ count(*), sum(s.id), sum(v.id), sum(s.id * v.id)
                        FROM sales s %s JOIN visits v ON v.who = s.who AND %s' END, type, condition);
CREATE FUNCTION range_cond(query text) RETURNS text LANGUAGE sql
    RETURN coalesce(analyzed_node(query, 'SaltedJoin', 'serial') ->> 'Range Cond', 'none');

-- Every join type, in one table and in ordered slices.
SELECT type, condition, same_rows(joined(type, condition), 'SaltedJoin', '^serial|^idle leader, 64kB')
FROM unnest('{INNER, LEFT, RIGHT, FULL, EXISTS, NOT EXISTS}'::text[]) type,
     unnest(ARRAY['v.at BETWEEN s.at - 2 AND s.at', 's.at > v.at AND s.at < v.until']) condition
ORDER BY 1, 2;

-- Each kind of bound, and types whose words do not settle a comparison.
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial')
FROM unnest(ARRAY['v.at < s.at', 's.at <= v.at', 'v.at / 440 <> s.at / 440', 'v.at <= s.at AND v.until <> s.at',
                  'v.at > s.at AND (v.id + s.id) % 97 = 0',
                  'v.at / 7.0 BETWEEN s.at / 7.0 AND s.at / 7.0 + 0.1',
                  'date ''2025-01-01'' + v.at > timestamp ''2025-01-01'' + s.at * interval ''25 hours''',
                  'v.at::float4 >= s.at * 1.1::float8']) condition,
     joined('NOT EXISTS', condition) query;
CREATE TABLE pages AS SELECT id, id % 2 AS site, 'https://example.com/' || id * 13 % 100 AS url FROM generate_series(1, 200) id;
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial')
FROM (VALUES ('SELECT a.id, b.id FROM pages a LEFT JOIN pages b ON a.site = b.site AND b.url > a.url')) v (query);

-- Where the version can, the kept side is built on, and a row that has matched is passed over.
SELECT test, condition,
       same_rows(format('SELECT id FROM sales s WHERE %s (SELECT FROM visits v WHERE v.who = s.who AND %s)', test, condition),
                 'SaltedJoin', '^serial|^4 workers$')
FROM unnest('{EXISTS, NOT EXISTS}'::text[]) test, unnest(ARRAY['v.at > s.at', 's.at BETWEEN v.at AND v.at + 1']) condition
ORDER BY 1, 2;

-- A condition that prevents an error still does.
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial$')
FROM joined('LEFT', 's.at <> 1 AND v.at < 1000 / (s.at - 1)') query;
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial$')
FROM joined('LEFT', 's.at < 8 AND v.at < s.at + 9223372036854775800') query;

-- A bound raises no error for a row that an earlier condition rejects, and loses no row that its kernel declines.
CREATE TABLE terms AS
SELECT i % 2 AS key, CASE WHEN i % 50 = 0 THEN 2147483647 ELSE i END AS low, 10 AS length, date '2020-01-01' + i AS since,
       CASE WHEN i % 10 = 0 THEN 'infinity' ELSE date '2020-01-01' + i + i % 40 END AS until
FROM generate_series(1, 600) i;
CREATE TABLE claims AS
SELECT i % 2 AS key, i AS x, CASE WHEN i % 70 = 0 THEN 'infinity' ELSE date '2020-01-01' + i END AS day FROM generate_series(1, 300) i;
ANALYZE terms, claims;
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial|^idle leader, 64kB')
FROM unnest(ARRAY['x >= low AND x < low + length', 'until < day AND isfinite(until) AND until - since >= x / 10',
                  'until + interval ''1 day'' > day AND since + interval ''1 day'' < day + interval ''1 week''']) condition,
     format('SELECT /*+ SHUFFLE_HASH(t) */ count(*), sum(x) FROM claims JOIN terms t USING (key) WHERE %s', condition) query;

-- Nested intervals make a long chain of failures, on which each point stops somewhere else.
CREATE TABLE nests AS SELECT 1 AS key, i AS since, 1000 - i AS until FROM generate_series(1, 400) i;
SELECT range_cond(query), same_rows(query, 'SaltedJoin', '^serial$')
FROM (VALUES ('SELECT /*+ SHUFFLE_HASH(n) */ x, count(n.key) FROM (SELECT 1 AS key, x * 4 AS x FROM claims OFFSET 0) c
               LEFT JOIN nests n ON n.key = c.key AND x BETWEEN since AND until GROUP BY x')) v (query);
DROP TABLE terms, claims, nests;

-- The local times of an hour that clocks skip are later instants than those just after it.
CREATE TABLE clocks AS
SELECT 0 AS key, timestamp '2024-03-10 01:00' + i * interval '3 min' AS local,
       timestamptz '2024-03-10 06:00+00' + i * interval '3 min' AS instant
FROM generate_series(1, 80) i;
SET timezone = 'America/New_York';
SELECT same_rows(format('SELECT /*+ SHUFFLE_HASH(b) */ p.local, b.local FROM clocks p JOIN clocks b ON b.key = p.key AND %s',
                        condition), 'SaltedJoin', '^serial$')
FROM unnest(ARRAY['b.local > p.instant', 'b.local <= p.instant', 'b.instant > p.local']) condition;
RESET timezone;
DROP TABLE clocks;

-- Work follows the rows and not their product, whether or not the key fits in memory.
CREATE TABLE ticks AS SELECT id, 0 AS key, id * 7919 % 16001 AS at, 1 AS venue FROM generate_series(1, 16000) id;
ANALYZE ticks;
CREATE FUNCTION work(query text, row_count int, mode text) RETURNS numeric LANGUAGE sql
    RETURN (analyzed_node(replace(query, 'ticks', format('(SELECT * FROM ticks WHERE id <= %s)', row_count)),
                          'SaltedJoin', mode) -> 'Busiest Rows')::numeric;
SELECT name, mode, work(query, 16000, mode) / work(query, 4000, mode) < 6 AS linear
FROM (VALUES ('band', 'SELECT count(*) FROM ticks a JOIN ticks b ON a.key = b.key AND b.at BETWEEN a.at AND a.at + 1'),
             ('intervals', 'SELECT count(*) FROM ticks a LEFT JOIN ticks b ON a.key = b.key AND a.at BETWEEN b.at AND b.at + 1'),
             ('latest', 'SELECT id FROM ticks a WHERE NOT EXISTS (SELECT FROM ticks b WHERE a.key = b.key AND b.at > a.at)'),
             ('other', 'SELECT id FROM ticks a WHERE EXISTS (SELECT FROM ticks b WHERE a.key = b.key AND b.venue <> a.venue)'))
     queries (name, query),
     unnest(ARRAY['serial', 'serial, 64kB']) mode
WHERE (name, mode) <> ('other', 'serial, 64kB')
ORDER BY 1, 2;

-- Unforced, it replaces a hash anti join, whose cost leaves out the hot key's product.
SELECT salted_nodes('SELECT id FROM ticks a WHERE NOT EXISTS (SELECT FROM ticks b WHERE a.key = b.key
                                                              AND b.at BETWEEN a.at + 1 AND a.at + 2)');

DROP FUNCTION joined, range_cond, work;
DROP TABLE visits, sales, pages, ticks;

-- An index loop whose partitions are pruned for each outer row is left to core, though its cost counts them all.
CREATE TABLE logs (who int, at int) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE logs_%s PARTITION OF logs FOR VALUES FROM (%s) TO (%s)', i, i * 5000, i * 5000 + 5000)
FROM generate_series(0, 11) i \gexec
INSERT INTO logs SELECT i % 50, i FROM generate_series(0, 59999) i;
CREATE INDEX ON logs (who, at);
CREATE TABLE alerts AS SELECT i % 50 AS who, i * 461 AS at FROM generate_series(1, 125) i;
VACUUM ANALYZE logs, alerts;
SELECT bool_or(name = 'Nested Loop') AS loops
FROM plan_nodes('SELECT at FROM alerts a WHERE EXISTS (SELECT FROM logs l WHERE l.who = a.who AND l.at BETWEEN a.at - 9 AND a.at)');

-- Nor is it replaced afterwards, when it is dear enough for that.
INSERT INTO logs SELECT (i + copy) % 50, i FROM generate_series(0, 59999) i, generate_series(1, 3) copy;
VACUUM ANALYZE logs, alerts;
SELECT bool_or(name = 'Nested Loop') AS loops
FROM plan_nodes('SELECT at FROM alerts a WHERE EXISTS (SELECT FROM logs l WHERE l.who = a.who AND l.at BETWEEN a.at - 9 AND a.at)');
DROP TABLE logs, alerts;

-- One bound may guard the other.
CREATE TABLE divisors AS SELECT 1 AS key, i AS n FROM generate_series(0, 99) i;
CREATE TABLE floors AS SELECT 1 AS key, i % 5 AS low, i % 50 AS high FROM generate_series(1, 500) i;
ANALYZE divisors, floors;
SELECT same_rows('SELECT count(*) FROM floors JOIN divisors USING (key) WHERE ' || condition, 'SaltedJoin', '^serial$')
FROM unnest(ARRAY['n > low AND 100 / n < high', 'n < low AND n > 100 / low - 100']) AS condition;
DROP TABLE divisors, floors;
