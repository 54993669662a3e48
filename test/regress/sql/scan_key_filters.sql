-- A join's key filters drop probe rows at the scan, and never a row that the result needs.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on

CREATE TABLE facts AS
SELECT i, k, k::int8 * 1000000007 AS sparse, (k - 500)::int2 AS small, 'key ' || k AS word, md5(k::text)::uuid AS id,
       k::numeric(8, 2) AS amount, k::text::char(6) AS code, (k - 500) * -1.0::float8 AS measure, ARRAY[k] AS list, i % 20 AS g
FROM generate_series(1, 12000) i, nullif(i % 1000, 7) k;
CREATE TABLE chosen AS
SELECT k, k::int8 * 1000000007 AS sparse, k - 500::int8 AS small, 'key ' || k AS word, md5(k::text)::uuid AS id,
       k::numeric AS amount, k::text::char(3) AS code, (k - 500)::float8 AS measure, ARRAY[k] AS list
FROM generate_series(0, 999, 10) k;
CREATE TABLE groups AS SELECT g, g * 30 AS k FROM generate_series(5, 25) g;
ANALYZE facts, chosen, groups;

CREATE FUNCTION removed(query text) RETURNS int LANGUAGE sql AS $$
    SELECT coalesce((analyzed_node(query, 'SaltedJoin', 'serial') ->> 'Rows Removed by Key Filter')::int, 0)
$$;

-- 10,800 rows have no match.  A bitmap removes them all, a Bloom filter nearly all, and arrays have no filter.
SELECT key, same_rows(query, 'SaltedJoin', '^serial|^4 workers$'),
       CASE WHEN key IN ('k', 'small', 'list') THEN removed(query)::text ELSE (removed(query) BETWEEN 10400 AND 10800)::text END
FROM unnest('{k, small, sparse, word, id, amount, code, measure, list}'::text[]) key,
     format('SELECT i FROM facts JOIN chosen USING (%s)', key) query;

-- Keys at both ends of their type, a range that grows at either end until it is too wide, and no key at all.
CREATE TABLE extremes AS SELECT unnest('{-9223372036854775808, -65, -64, -1, 0, 63, 64, 9223372036854775807}'::int8[]) AS k;
INSERT INTO extremes SELECT (i * (1 - i % 2 * 2))::int8 * i FROM generate_series(1, 6000) i;
ANALYZE extremes;
SELECT same_rows(format('SELECT * FROM extremes a JOIN extremes b USING (k) WHERE %s', condition), 'SaltedJoin', '^serial')
FROM unnest(ARRAY['b.k % 2 <> 0', 'b.k % 4 = 0', 'b.k + 0.0 BETWEEN -900000 AND 900000', 'b.k + 0.5 = 0']) condition;

-- No filter where unmatched probe rows are returned.
SELECT removed('SELECT i FROM facts LEFT JOIN groups USING (k) WHERE groups.g IS DISTINCT FROM 1'),
       removed('SELECT i FROM facts WHERE NOT EXISTS (SELECT FROM chosen WHERE k = facts.k)');

-- A filter that removes little rests, and wakes for the part of the table where it does.
CREATE TABLE phases AS SELECT CASE WHEN i <= 20000 AND i % 20 > 0 THEN i % 100 * 10 ELSE 1 END AS k FROM generate_series(1, 100000) i;
ANALYZE phases;
SELECT removed('SELECT FROM phases JOIN chosen USING (k)') BETWEEN 30000 AND 75000;

-- Through a join of each type, to either of its sides.
SET join_collapse_limit = 1;
SELECT kind, side, same_rows(query, 'SaltedJoin', '^serial|^4 workers')
FROM unnest('{INNER, LEFT, RIGHT, FULL}'::text[]) kind, unnest('{f, g}'::text[]) side,
     format('SELECT * FROM (SELECT f.i, g.g, %s.k FROM facts f %s JOIN groups g USING (g) OFFSET 0) s JOIN chosen USING (k)',
            side, kind) query;
SELECT same_rows(format($$SELECT * FROM (SELECT k FROM %s a WHERE %s EXISTS (SELECT FROM %s b WHERE b.k = a.k AND b.g <> a.g) OFFSET 0) s
                          JOIN chosen USING (k)$$, a, negation, b), 'SaltedJoin', '^serial|^4 workers')
FROM (VALUES ('facts', 'groups'), ('groups', 'facts')) tables (a, b), unnest('{"", NOT}'::text[]) negation;
SELECT (analyzed_node('SELECT i FROM facts f JOIN groups g USING (g) JOIN chosen c ON c.k = f.k', 'Seq Scan', 'serial')
        ->> 'Actual Rows')::numeric::int;

-- Over an Append, one of whose members is read from slots, and never below a LIMIT.
SELECT same_rows(query, 'SaltedJoin', '^serial|^4 workers'), removed(query)
FROM (VALUES ('SELECT i FROM (SELECT i, k FROM facts UNION ALL (SELECT i, k FROM facts ORDER BY i LIMIT 5000)) s JOIN chosen USING (k)'))
     q (query);
RESET join_collapse_limit;

-- A rescan with other build rows, above a grouping that could otherwise keep its result.
SELECT same_rows($$SELECT n, (SELECT sum(c) FROM (SELECT k, count(*) AS c FROM facts GROUP BY k) f JOIN groups USING (k) WHERE g % 3 = n)
                   FROM generate_series(0, 3) n$$, 'SaltedJoin', '^serial');
SELECT same_rows($$SELECT n, (SELECT sum(i) FROM facts JOIN groups USING (g) JOIN chosen c ON c.k = facts.k WHERE c.k % 3 = n)
                   FROM generate_series(0, 3) n$$, 'SaltedJoin', '^serial');

-- An equality that is not leakproof counts no row that row security hides.
CREATE ROLE regress_key_filters;
GRANT SELECT ON facts, chosen TO regress_key_filters;
ALTER TABLE facts ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON facts USING (i % 4 <> 1);
SET ROLE regress_key_filters;
SELECT removed('SELECT i FROM facts JOIN chosen USING (amount)') BETWEEN 7400 AND 7800;
RESET ROLE;

DROP TABLE facts, chosen, groups, extremes, phases;
DROP FUNCTION removed;
DROP ROLE regress_key_filters;
