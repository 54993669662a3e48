-- A team fills the key filters of a large build side together.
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

-- With no shared memory for the union, each participant fills its own.
SET skewsalt.max_shared_memory = 0;
SELECT same_rows(joined_by('sparse'), 'SaltedJoin', '^4 workers$');
RESET ALL;

DROP TABLE members, visits;
DROP FUNCTION joined_by;
