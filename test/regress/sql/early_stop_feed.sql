-- SaltedFeed: only the first rows of each key are read.
LOAD 'skewsalt';
CREATE TABLE subscriptions (reader int, community text);
INSERT INTO subscriptions VALUES (1, 'c0'), (1, 'c7'), (1, 'c7'), (1, 'none'), (1, NULL), (2, 'c3');
CREATE TABLE posts (id int, community text, number bigint, score int, divisor int);
INSERT INTO posts SELECT i, 'c' || k, k, i * 7919 % 10007, i * 7919 % 10007 / 9000
FROM generate_series(1, 20000) i, LATERAL (SELECT i % 2 * (i % 41)) key (k);
CREATE INDEX ON posts (community, score DESC);
CREATE INDEX ON posts (number, score);
CREATE TABLE parted (LIKE posts INCLUDING INDEXES) PARTITION BY RANGE (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (0) TO (9000);
CREATE TABLE parted_1 PARTITION OF parted DEFAULT;
INSERT INTO parted TABLE posts;
VACUUM ANALYZE subscriptions, posts, parted;

EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE community IN ('c0', 'c7') ORDER BY score DESC LIMIT 5;
SELECT (analyzed_node($$SELECT score FROM posts WHERE community IN ('c0', 'c7', 'c0') ORDER BY score DESC LIMIT 5 OFFSET 1$$,
                      'SaltedFeed') ->> 'Actual Rows')::numeric::int AS rows_read;

SELECT name, same_order(query, 'SaltedFeed', '^serial$') FROM (VALUES
    ('list', $$SELECT * FROM posts WHERE community IN ('c0', 'c7', 'c0', NULL) ORDER BY score DESC, id LIMIT 9 OFFSET 4$$),
    ('backward', $$SELECT score FROM posts WHERE community IN ('c0', 'c7') AND score > 50 ORDER BY score LIMIT 9$$),
    ('other type', $$SELECT score FROM posts WHERE number = ANY ('{{0, 7}, {7, 9}}'::int2[]) AND id > 900 ORDER BY score LIMIT 9$$),
    ('join', $$SELECT p.* FROM subscriptions s JOIN posts p USING (community) WHERE reader = 1 ORDER BY score DESC, id LIMIT 9$$),
    ('subquery', $$SELECT score FROM posts WHERE community IN (SELECT community FROM subscriptions) ORDER BY score DESC LIMIT 9$$),
    ('partitioned list', $$SELECT score FROM parted WHERE number IN (0, 7) ORDER BY score DESC LIMIT 9$$),
    ('partitioned join', $$SELECT score FROM subscriptions s JOIN parted p USING (community) WHERE reader = 1 ORDER BY score DESC LIMIT 9$$),
    ('each run', $$SELECT k, score FROM generate_series(0, 4) k, LATERAL (SELECT score FROM posts WHERE number = ANY (ARRAY[k, 3]) ORDER BY score LIMIT k) s$$)
) queries (name, query);

-- The cheapest path of the partitioned table may be a Gather.
SELECT same_order($$SELECT score FROM subscriptions s JOIN parted p USING (community) WHERE reader = 1
                    ORDER BY score DESC LIMIT 9$$, 'SaltedFeed', '^4 workers$');

SET plan_cache_mode = force_generic_plan;
PREPARE feed (text[], bigint, bigint) AS
SELECT count(*), min(score) FROM (SELECT score FROM posts WHERE community = ANY ($1) ORDER BY score DESC LIMIT $2 OFFSET $3) s;
SELECT salted_nodes($$EXECUTE feed ('{c3}', 1, 1)$$);
EXECUTE feed ('{c3,c4}', 5, 2);
EXECUTE feed ('{c3,c4}', NULL, NULL);
EXECUTE feed ('{c3,c4}', 9223372036854775807, 1);
EXECUTE feed ('{}', 5, 0);
EXECUTE feed (NULL, 5, 0);
RESET plan_cache_mode;

-- A key's first rows would not be enough.
SELECT name, salted_nodes(query) ~ 'SaltedFeed' AS has_feed FROM (VALUES
    ('with ties', $$SELECT * FROM posts WHERE number IN (0, 7) ORDER BY score FETCH FIRST 3 ROWS WITH TIES$$),
    ('other order', $$SELECT * FROM posts WHERE number IN (0, 7) ORDER BY id LIMIT 3$$),
    ('filter above', $$SELECT score FROM subscriptions s LEFT JOIN posts p USING (community)
                       WHERE coalesce(id, 0) % 7 = 0 ORDER BY score DESC LIMIT 9$$)
) queries (name, query);

-- As the clocks go forward, both keys are the same moment.
CREATE TABLE readings AS SELECT timestamptz '2024-03-10 07:30+0' + i % 3 * interval '1 day' AS at, i FROM generate_series(1, 20000) i;
CREATE INDEX ON readings (at, i);
VACUUM ANALYZE readings;
SET timezone = 'America/New_York';
SELECT i FROM readings WHERE at = ANY ('{2024-03-10 02:30, 2024-03-10 03:30}'::timestamp[]) ORDER BY i LIMIT 3;
RESET timezone;

SELECT operation, node, salted FROM skewsalt.advise($$SELECT * FROM posts WHERE number IN (0, 7) ORDER BY score LIMIT 3$$);

DROP TABLE subscriptions, posts, parted, readings;
