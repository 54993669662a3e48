-- A subexpression is evaluated once however often it is written, and one that reads no column once in all.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE three AS SELECT id FROM generate_series(1, 3) id;
CREATE TABLE many AS SELECT id, 'word' || id % 20 AS word FROM generate_series(1, 3000) id;
ANALYZE three, many;

-- A parameter is read again after a rescan, also as a list or a pattern.
SELECT same_rows($$SELECT (SELECT ARRAY[sum(m.id * (t.id + 0.5)), count(*) FILTER (WHERE word LIKE '%' || t.id),
                                        count(*) FILTER (WHERE m.id = ANY (array_fill(t.id, ARRAY[t.id * 4]) || 7)),
                                        count(*) FILTER (WHERE word <> ALL (nullif(ARRAY['word' || t.id], '{word2}')))]
                           FROM many m)
                   FROM three t$$, 'SaltedAggregate', '^serial$');

-- What a branch has computed for its own rows does not serve the others.
SELECT same_values('many', ARRAY['CASE WHEN id % 2 = 0 THEN id * 3 ELSE -(id * 3) END + id * 3',
                                 'CASE WHEN id % 2 = 0 THEN id * 1.5 END IS NULL AND id * 1.5 > 9',
                                 '(id < 5 OR id * 3 > 99) = (id * 3 > 6)', 'coalesce(nullif(id % 3, 0), id * 3) + id * 3']);

CREATE FUNCTION announced(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'called with %', n;
    RETURN n;
END $$;
CALL use_mode('serial');
SELECT salted_nodes(query), run_query(query)
FROM (VALUES ('SELECT concat(sum(announced(id) + 1), max(announced(id) * 2)) FROM three'),
             ('SELECT sum(id + announced(7))::text FROM many')) AS queries (query);

DROP FUNCTION announced;
DROP TABLE three, many;
