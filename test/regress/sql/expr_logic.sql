-- Logic, CASE, COALESCE and lists over batches, and the memo for expressions that core evaluates.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE cases AS
SELECT id, (ARRAY[true, false, NULL])[1 + id % 3] AS p, (ARRAY[true, false, NULL])[1 + id / 3 % 3] AS q,
       (ARRAY[true, false, NULL])[1 + id / 9 % 3] AS r, nullif(id % 7, 6) AS n, nullif('word' || id % 5, 'word4') AS word,
       round(1, id % 4) AS one, CASE WHEN id % 2 = 0 THEN '-0' ELSE 0::float8 END AS zero, id % 3 || 'with one ending' AS phrase
FROM generate_series(1, 1500) id;
ANALYZE cases;

-- As a group's key, an expression is evaluated in batches and shown for each row.
SELECT label, same_rows(format('SELECT DISTINCT id, %s FROM cases', expressions), 'SaltedAggregate', '^serial$')
FROM (VALUES
    ('logic', 'p AND q, p OR q, NOT p, p AND q AND r, p OR q OR r, p AND (q OR NOT r), (p OR q) IS NULL, p AND n > 2'),
    ('case', 'CASE WHEN p THEN n WHEN q THEN id END, CASE WHEN p THEN word ELSE phrase END, CASE n WHEN 1 THEN one END,
              CASE WHEN r THEN CASE WHEN p THEN upper(word) ELSE word END END = ''word1'''),
    ('coalesce', 'coalesce(p, q, r), coalesce(n, id) + 1, coalesce(word, upper(phrase)), coalesce(nullif(one, 1), n) < 2'),
    ('lists', $$n IN (1, 3), n NOT IN (1, 3), n IN (1, NULL), n NOT IN (1, NULL), n = ANY ('{}'), n <> ALL ('{}'),
                n = ANY (NULL), n < ALL ('{{3, 4}, {5, 2}}'), n = ANY ('{-1, 4294967297}'::int8[]), word IN ('word1', 'x'),
                one IN (1.0, 2), zero IN (0, 1), id IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10), n IN (id, 2)$$),
    ('guards', 'CASE WHEN n > 0 THEN 12 / n END, n = 0 OR 12 / n > 3, n <> 0 AND 12.0 / n > 3, coalesce(id, 1 / (id - id)),
                CASE WHEN id < 3 THEN id * 1000000000 ELSE 0 END, CASE WHEN id < 0 THEN word::int END'),
    ('memo', 'one::text, zero::text, scale(one), upper(phrase), nullif(word, ''word1''), concat(n), md5(id::text)'),
    ('many steps', (SELECT string_agg(format('CASE WHEN n = %s THEN id END IS NULL', i), ' AND ') FROM generate_series(2, 60) i)))
    AS queries (label, expressions);

-- As a scan's filter, only true passes.
SELECT same_rows('SELECT DISTINCT id FROM cases WHERE (p OR NOT q) AND n NOT IN (2, 3) AND coalesce(r, word = ''word1'')',
                 'SaltedAggregate', '^serial$');
SELECT same_error('SELECT DISTINCT CASE WHEN p THEN 1 WHEN q OR 12 / n > 1 THEN 2 END FROM cases', 'SaltedAggregate');

-- A volatile function is called for every row, however often its argument repeats.
CREATE SEQUENCE calls;
CREATE FUNCTION counted(int) RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN $1 + 0 * nextval('calls'); END$$;
CALL use_mode('serial');
SELECT $$SELECT count(DISTINCT m)
         FROM (SELECT counted(a.n) AS m FROM cases a JOIN cases b USING (id)
         WHERE counted(b.id / 2000) = 0) s$$ AS query \gset
SELECT salted_nodes(:'query');
:query;
SELECT currval('calls');
DROP FUNCTION counted;
DROP SEQUENCE calls;
DROP TABLE cases;
