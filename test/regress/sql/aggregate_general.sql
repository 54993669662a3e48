-- The general path: aggregates that cannot be combined are computed whole by their group's owner.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE notes AS
SELECT id, topic, CASE WHEN id % 11 > 0 THEN id * 37 % 503 END AS score, 'note' || id % 89 AS body
FROM generate_series(1, 3000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 7 THEN 0 WHEN id % 10 > 7 THEN id % 151 END) key (topic);
ANALYZE notes;

SELECT same_rows($$SELECT topic, array_agg(score ORDER BY id DESC), string_agg(body, ',' ORDER BY score NULLS FIRST, id),
                          jsonb_agg(score ORDER BY id) FILTER (WHERE id % 3 = 0), jsonb_object_agg(id, body)
                   FROM notes GROUP BY topic$$, 'SaltedAggregate');
SELECT same_rows($$SELECT topic, rank(100) WITHIN GROUP (ORDER BY score), percent_rank(topic) WITHIN GROUP (ORDER BY id),
                          dense_rank(100, 'note5') WITHIN GROUP (ORDER BY score DESC, body),
                          cume_dist(NULL) WITHIN GROUP (ORDER BY score NULLS FIRST)
                   FROM notes GROUP BY topic$$, 'SaltedAggregate');

-- With workers, the strings of large groups are combined.  A group's strings still agree in their order.
SELECT same_rows($$SELECT large, length(ids), (SELECT sum(hashtext(id || body)) FROM unnest(string_to_array(ids, ','),
                                               string_to_array(bodies, ',')) pairs (id, body))
                   FROM (SELECT topic = 0 AS large, string_agg(id::text, ',') AS ids, string_agg(body, ',') AS bodies
                         FROM notes GROUP BY 1) strings$$, 'SaltedAggregate');

-- If only its first element is read, an ordered array is never built, and its hot group is salted.
\set firsts '(array_agg(body ORDER BY score DESC, id))[1], (array_agg(score ORDER BY score NULLS FIRST) FILTER (WHERE id > 900))[1]'
SELECT same_rows(format(query, :'firsts'), 'SaltedAggregate', 'serial|4 workers') FROM (VALUES
    ('SELECT topic, %s FROM notes GROUP BY ROLLUP (topic)'),
    ('SELECT id / 2, %s, (array_agg(body ORDER BY score DESC, id))[2] FROM notes GROUP BY 1'),
    ('SELECT %s FROM notes WHERE id < 0')) AS queries (query);
SELECT (analyzed_node(format('SELECT topic, %s FROM notes GROUP BY 1', :'firsts'), 'SaltedAggregate', 'serial')
        -> 'Busiest Rows')::int AS rows_read_once;

-- One sort serves the orders that agree, and the other aggregates sort for themselves.
SELECT same_rows(format(query, aggregates), 'SaltedAggregate', '^serial$|^4 workers$|idle leader, 64kB')
FROM (VALUES ('SELECT topic, %s FROM notes GROUP BY ROLLUP (topic)'), ('SELECT %s FROM notes')) AS queries (query),
     (VALUES ($$array_agg(score ORDER BY score DESC), string_agg(body, ',' ORDER BY score DESC, id),
                array_agg(score ORDER BY score DESC NULLS LAST), array_agg(id ORDER BY score DESC, id DESC),
                array_agg(DISTINCT body)$$),
             ('json_agg(id ORDER BY body, id) FILTER (WHERE score > 99), array_agg(1 ORDER BY 1)'),
-- A row is dropped early only if it is a duplicate for every aggregate.
             ($$string_agg(DISTINCT body, ',' ORDER BY body DESC), array_agg(DISTINCT score % 7), count(*),
                jsonb_object_agg(DISTINCT id % 5, id % 3), array_agg(DISTINCT 1)$$),
             ('array_agg(DISTINCT nullif(id % 2, 0)) FILTER (WHERE id > 2900)')) AS lists (aggregates);
SELECT (analyzed_node($$SELECT topic, array_agg(DISTINCT id % 2) FROM notes GROUP BY 1$$, 'SaltedAggregate', 'serial')
        -> 'Busiest Rows')::int < 3400 AS duplicates_not_stored;

-- A group that outgrows the sort's memory is merged from runs, if it is not split.
CREATE TABLE visits AS
SELECT id, greatest(id % 50, 45) AS site, nullif(id * 7919 % 1009, 5) AS rank, 'a long prefix ' || id % 977 AS page
FROM generate_series(1, 100000) id;
ANALYZE visits;
SET work_mem = '4MB';
SET skewsalt.split_min_size = '1GB';
SELECT same_rows(format('SELECT site, md5(%s::text) FROM visits GROUP BY 1', aggregate), 'SaltedAggregate',
                 '^serial$|^4 workers$')
FROM (VALUES ('array_agg(id ORDER BY rank DESC, id)'), ('array_agg(rank ORDER BY page, id DESC)')) AS lists (aggregate);
RESET work_mem;
RESET skewsalt.split_min_size;
DROP TABLE visits;

-- Without ORDER BY only the members are defined.
SELECT same_rows($$SELECT topic, cardinality(array_agg(score)), length(string_agg(body, '')),
                          json_array_length(json_agg(body)), array_dims(array_agg(ARRAY[id, score]))
                   FROM notes GROUP BY topic$$, 'SaltedAggregate', '^serial$|idle');

-- A user's aggregate with no combine function does not take the others off their routes.
CREATE FUNCTION fold(int8, int) RETURNS int8 LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN ($1 * 31 + $2) % 1000003;
CREATE AGGREGATE checksum(int) (sfunc = fold, stype = int8, initcond = '1', parallel = safe);
SELECT same_rows($$SELECT topic, checksum(score ORDER BY id), checksum(DISTINCT score), count(*), count(DISTINCT body)
                   FROM notes GROUP BY topic HAVING checksum(id ORDER BY id) % 5 > 0$$, 'SaltedAggregate');

SELECT same_rows('SELECT checksum(score ORDER BY id), rank(9) WITHIN GROUP (ORDER BY id), sum(id) FROM notes',
                 'SaltedAggregate');
SELECT same_rows('SELECT checksum(score), array_agg(id), rank(9) WITHIN GROUP (ORDER BY id) FROM notes WHERE id < 0',
                 'SaltedAggregate', 'serial|idle');

-- Rows from a sorted subquery reach an aggregate in that order, also one that could be combined.
CREATE AGGREGATE joined(text) (sfunc = textcat, stype = text, combinefunc = textcat, parallel = safe);
SELECT same_rows($$SELECT array_agg(id), checksum(score), joined(body), sum(1 / (id + 0.5::float8)), count(*)
                   FROM (SELECT * FROM notes ORDER BY score DESC, id) sorted$$, 'SaltedAggregate');
SELECT same_rows($$SELECT topic, array_agg(id), json_agg(score), checksum(score), joined(body), max(body)
                   FROM (SELECT * FROM notes ORDER BY topic, score DESC, id) sorted GROUP BY topic$$, 'SaltedAggregate');
SELECT same_rows($$WITH sorted AS MATERIALIZED (SELECT * FROM notes ORDER BY id DESC)
                   SELECT joined(body), array_agg(id) FROM sorted$$, 'SaltedAggregate', 'serial|idle');
SELECT same_rows($$SELECT i % 2, joined(i::text), array_agg(i) FROM generate_series(2000, 1, -1) i GROUP BY 1$$,
                 'SaltedAggregate', 'serial|idle');

-- With workers too, the rows that one of them read keep their order, here each note's twenty.
CREATE FUNCTION keep_first(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT $1';
CREATE AGGREGATE first(anyelement) (sfunc = keep_first, stype = anyelement, combinefunc = keep_first, parallel = safe);
SELECT same_rows($$SELECT id, array_agg(e), string_agg(e::text, ','), json_agg(e), joined(e::text), first(e)
                   FROM notes, generate_series(id + 20, id + 1, -1) e WHERE id % 3 = 0 GROUP BY id$$,
                 'SaltedAggregate', '^4 workers|idle leader, 64kB');

-- A user's aggregate may borrow functions that cannot serialize a type with no send function.
SELECT format('CREATE AGGREGATE collect(anynonarray) (sfunc = array_agg_transfn, stype = internal, %s
                   finalfunc = array_agg_finalfn, finalfunc_extra, parallel = safe)',
              CASE WHEN to_regproc('array_agg_combine') IS NOT NULL THEN
                  'combinefunc = array_agg_combine, serialfunc = array_agg_serialize,
                   deserialfunc = array_agg_deserialize,' END) AS definition \gset
:definition;
SELECT same_rows($$SELECT topic, cardinality(collect(makeaclitem(10, 10, 'select', id < 9))) FROM notes GROUP BY 1$$,
                 'SaltedAggregate', '^serial, 64kB|^idle leader$');

-- The hot group is the first unit of work.
SELECT (sizes ->> 0)::int = (SELECT max(size::int) FROM jsonb_array_elements_text(sizes) size) AS hot_group_first
FROM jsonb_extract_path(analyzed_node('SELECT topic, array_agg(id ORDER BY id) FROM notes GROUP BY topic',
                                      'SaltedAggregate', 'serial'), 'Unit Sizes') sizes;

DROP AGGREGATE checksum(int), joined(text), first(anyelement), collect(anynonarray);
DROP FUNCTION fold, keep_first;
DROP TABLE notes;
