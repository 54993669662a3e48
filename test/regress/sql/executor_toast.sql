-- A value is the same key whether it is stored plain, compressed, out of line, or both.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE documents (id int, body text, bytes bytea, list int[]);
CREATE VIEW contents AS
SELECT id, body, convert_to(body, 'UTF8') AS bytes, array_fill(kind, ARRAY[kind * 150]) AS list
FROM generate_series(1, 40) id, greatest(id % 10 - 3, 1) kind,
     LATERAL (SELECT string_agg(repeat(md5(i::text), 3), '') FROM generate_series(1, kind * kind * kind) i) text (body);
INSERT INTO documents SELECT * FROM contents;
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL, ALTER bytes SET STORAGE EXTERNAL, ALTER list SET STORAGE EXTERNAL;
INSERT INTO documents SELECT id + 100, body, bytes, list FROM contents;
ALTER TABLE documents ALTER body SET STORAGE PLAIN;
INSERT INTO documents SELECT id + 200, body, bytes, list FROM contents WHERE length(body) < 7000;
ANALYZE documents;
SELECT count(DISTINCT body), count(DISTINCT (body, pg_column_size(body))), count(pg_column_compression(body)) > 0
FROM documents;

SELECT key, same_rows(format('SELECT md5(%s::text), count(*), sum(id) FROM documents GROUP BY %1$s', key),
                      'SaltedAggregate', '^serial$|idle'),
       same_rows(format('SELECT a.id, b.id FROM documents a FULL JOIN documents b ON a.%s = b.%1$s AND a.id < b.id', key),
                 'SaltedJoin', '^serial$|idle')
FROM unnest('{body, bytes, list}'::text[]) key;

-- As an argument on each route, as a joined row's payload, and in a kernel's comparison.
SELECT same_rows($$SELECT id % 3, count(DISTINCT body), md5(max(body)), md5(mode() WITHIN GROUP (ORDER BY body)),
                          md5(percentile_disc(0.9) WITHIN GROUP (ORDER BY body)), md5(string_agg(body, '' ORDER BY id))
                   FROM documents GROUP BY 1$$, 'SaltedAggregate', '^serial$|idle');
SELECT same_rows($$SELECT a.id, md5(a.body || b.body), a.body = b.body
                   FROM documents a LEFT JOIN documents b ON a.id = b.id + 101 AND a.body <> b.body$$,
                 'SaltedJoin', '^serial$|idle');

-- PL/pgSQL returns arrays in their expanded form.
CREATE FUNCTION expanded(n int) RETURNS int[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    list int[] := '{}';
BEGIN
    list[1] := n;
    RETURN list;
END $$;
CREATE AGGREGATE collect(int) (sfunc = array_append, stype = int[], combinefunc = array_cat, parallel = safe);
SELECT same_rows($$SELECT expanded(id % 5), max(expanded(id)), count(DISTINCT expanded(id % 7)), cardinality(collect(id))
                   FROM documents GROUP BY 1$$, 'SaltedAggregate', '^serial$|idle');

DROP AGGREGATE collect(int);
DROP FUNCTION expanded;
DROP VIEW contents;
DROP TABLE documents;
