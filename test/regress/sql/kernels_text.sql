-- The kernels for strings, LIKE, uuid and jsonb give core's values and errors.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
SELECT FROM setseed(0.25);
CREATE FUNCTION drawn(alphabet text, length int) RETURNS text LANGUAGE sql
    RETURN (SELECT coalesce(string_agg(substr(alphabet, 1 + floor(random() * length(alphabet))::int, 1), ''), '')
            FROM generate_series(1, length));
CREATE TABLE strings AS
WITH edges AS (SELECT unnest(ARRAY[NULL, '', ' ', 'a', 'a  ', 'aB', 'é', 'a%', '\', 'Za@[`{z', 'a' || repeat(' ', 20),
                                   repeat('ab', 100), repeat('ab', 5000)]) AS s),
     pairs AS (SELECT a.s AS a, b.s AS b FROM edges a, edges b
               UNION ALL SELECT drawn(CASE WHEN i % 4 = 0 THEN 'abé ' ELSE 'aabbA_%' END, i % 11), drawn('ab ', i % 4)
               FROM generate_series(1, 250) i)
SELECT row_number() OVER () AS id, a, b, a::char(25) AS a25, b::bpchar AS padded, md5(a)::uuid AS u, md5(b)::uuid AS v,
       (ARRAY[-2147483648, -1, 0, 1, 2, 3, 5, 2147483647])[1 + floor(random() * 8)] AS n
FROM pairs;

SELECT same_values('strings', each_with('{a ? b, a25 ? padded, u ? v, "textsend(a) ? textsend(b)"}', '{=, <>, <, <=, >, >=}'));
SELECT same_values('strings', ARRAY['a || b', 'a25 || b', 'length(a)', 'lower(a)', 'upper(a)', 'a ^@ b', 'left(a, n)',
                                    'substr(a, n)', 'substring(a FROM n FOR 2)', 'substring(a FROM id::int % 5 - 1 FOR n)',
                                    $$a25 IN ('a', 'aB ')$$, $$padded NOT IN ('', 'a', 'b ', 'ab', 'ba', 'bb')$$,
                                    $$a::varchar IN ('a', 'é', '', 'b', 'ab', repeat('ab', 5000))$$, 'a LIKE b',
                                    $$a IN ('a', 'é', 'aab', 'a' || repeat(' ', 20), 'b' || repeat(' ', 20), 'b' || repeat('ba', 99) || 'b')$$,
                                    $$a LIKE ANY ('{a%, %b, NULL}')$$, $$nullif(a, 'a')$$,
                                    $$CASE a25 WHEN 'a' THEN b WHEN padded THEN a END$$]);
SELECT same_values('strings', each_with('{a LIKE ?, a ILIKE ?}', ARRAY(
    SELECT quote_literal(pattern)
    FROM (SELECT unnest('{"", %, %%, a, a%, %b, a%a, %ab%ba%, _, %é_, _%_b%, %\\%%, %\\_, a\\, \\\\, \\a%B}'::text[])
          UNION ALL SELECT drawn('aabA%%%_', 2 + i % 6) FROM generate_series(1, 12) i) AS patterns (pattern))) ||
    each_with($${"a ? '%A'", "a25 ? 'a%  '"}$$, '{LIKE, NOT LIKE, ILIKE, NOT ILIKE}'));

CREATE TABLE documents AS
SELECT row_number() OVER () AS id, document, key
FROM (SELECT jsonb_build_object('a', value, 'é', 1, 'pad', repeat('x', padding))
      FROM unnest('{NULL, "\"\"", "\"té\"", "\"12\"", true, false, 0, -7, 1.50, -0.005, 0.0000000000, 1e30, 123456789012345,
                    [], "[1, \"a\"]", "{\"a\": {\"a\": 2.0}}"}'::jsonb[]) value, unnest('{1, 200, 9000}'::int[]) padding
      UNION ALL SELECT unnest('{NULL, "{}", "[\"a\"]", "\"a\"", 1}'::jsonb[])) AS documents (document),
     unnest('{a, é, "", NULL}'::text[]) key;
SELECT same_values('documents', ARRAY['document -> key', 'document ->> key', 'document ? key', $$document -> 'a' ->> 'a'$$,
                                      $$(document ->> 'a')::int$$, $$(document ->> 'a')::numeric * 2$$,
                                      $$document -> 'a' = '1.5'$$, 'pg_column_size(document -> key)']);

DROP FUNCTION drawn;
DROP TABLE strings, documents;
