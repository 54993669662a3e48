-- A team fills the key filters and the table of a large build side together.
LOAD 'skewsalt';
CREATE TABLE members AS
SELECT i * 2 - 9000 AS dense, i * 3000009::bigint AS sparse, md5((i * 3)::text) AS name FROM generate_series(1, 20000) i;
CREATE TABLE visits AS
SELECT i - 9000 AS dense, i * 1000003::bigint AS sparse, md5(i::text) AS name FROM generate_series(1, 60000) i;
ANALYZE members, visits;
CREATE FUNCTION joined_by(keys text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN format('SELECT count(*), max(m.name), sum(v.dense) FROM visits v JOIN members m USING (%s)', keys);

SELECT keys, same_rows(joined_by(keys), 'SaltedJoin', '^4 workers|^idle leader$')
FROM unnest(ARRAY['dense', 'sparse', 'name', 'sparse, name']) AS keys;

-- The union drops nearly all of the 40,000 rows that have no partner.
SELECT keys, (analyzed_node(joined_by(keys), 'SaltedJoin', '4 workers') ->> 'Rows Removed by Key Filter')::int > 35000 AS filters
FROM unnest(ARRAY['dense', 'sparse', 'name']) AS keys;

-- However many take part, a build row is read once from its table, once for the filter and once for the shared table.
SELECT (analyzed_node(joined_by('dense'), 'SaltedJoin', '4 workers') ->> 'Streamed Work')::int AS work;

-- Repeated and hot keys, NULLs, match bits, lists that shorten, and a search.
INSERT INTO members SELECT dense, sparse, nullif(name, md5('30')) FROM members WHERE dense % 5 = 0;
INSERT INTO members SELECT dense, NULL, name FROM members, generate_series(1, 3) WHERE dense % 35 = 0;
INSERT INTO members SELECT 0, 3000009, md5('3') FROM generate_series(1, 2000);
ANALYZE members;
SET client_min_messages = error; -- before 16, no hint makes an anti join build on its outer side
SELECT key, kind, same_rows(format(query, key), 'SaltedJoin', '^4 workers$')
FROM unnest(ARRAY['dense', 'name']) AS key, (VALUES
    ('full', 'SELECT /*+ BROADCAST(m) */ count(*), sum(hashtext(concat(v.dense, m.name, m.sparse))) FROM visits v FULL JOIN members m USING (%s)'),
    ('anti', 'SELECT /*+ BROADCAST(m) */ count(*), sum(hashtext(name)) FROM members m
              WHERE NOT EXISTS (SELECT FROM visits v WHERE v.%1$s = m.%1$s AND (v.dense + m.sparse) %% 3 = 0)'),
    ('range', 'SELECT /*+ BROADCAST(m) */ count(*), sum(hashtext(m.name)) FROM visits v JOIN members m ON v.%1$s = m.%1$s AND m.sparse < v.sparse')
    ) AS queries (kind, query);

-- With no shared memory, each participant fills its own.
SET skewsalt.max_shared_memory = 0;
SELECT same_rows(joined_by('sparse'), 'SaltedJoin', '^4 workers$');
RESET ALL;

DROP TABLE members, visits;
DROP FUNCTION joined_by;
