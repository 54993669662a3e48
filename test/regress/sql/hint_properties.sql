-- Feeds the hint parser random and mutated text.  Whatever the comment holds, the query must run
-- and return its rows.  Each text follows from its seed alone, and a failure shows both.
LOAD 'skewsalt';
CREATE SCHEMA hint_properties;
SET search_path = hint_properties, public;

CREATE TABLE f AS SELECT i AS id, nullif(i % 4, 0) AS k, 'é' || i % 3 AS s FROM generate_series(1, 12) i;
CREATE TABLE d AS SELECT i AS k, i % 2 AS g FROM generate_series(1, 3) i;
ANALYZE f, d;

-- The draw-th random number of a seed, below the bound.
CREATE FUNCTION roll(seed int, draw int, bound int) RETURNS int IMMUTABLE
RETURN (hashint4extended(draw, seed) & 2147483647) % bound;

CREATE FUNCTION pick(seed int, draw int, choices text[]) RETURNS text IMMUTABLE
RETURN choices[1 + roll(seed, draw, cardinality(choices))];

CREATE FUNCTION fragment(seed int, draw int) RETURNS text IMMUTABLE
RETURN pick(seed, draw, ARRAY[
    'BROADCAST', 'merge', 'SHUFFLE_HASH', 'Shuffle_Replicate_NL', 'COALESCE', 'REPARTITION', 'REBALANCE',
    'REPARTITION_BY_RANGE', 'SKEW', 'NO_SKEW', 'select', '(', '(', '(', ')', ')', ')', ',', ',', '.', ';', ' ',
    E'\n', E'\r', 'f', 'd', 'k', 's', '"k"', '`d`', 'NULL', 'true', '0', '3', '-', '--', '1e9', '0x', '2147483648',
    '''', '"', '`', '$$', '$a$', '$1', E'\\', $$E'\u$$, $$E'\xff'$$, $$E'\ud800'$$, $$U&'\$$, $$U&"d"$$, $$B'2$$,
    $$N'f'$$, '::', '+', '*', '/', 'é', '𝄞', repeat('long', 20), repeat('<', 70),
    chr(1 + roll(seed, -draw, 255))]);

CREATE FUNCTION random_text(seed int) RETURNS text IMMUTABLE
RETURN (SELECT string_agg(fragment(seed, i), '' ORDER BY i) FROM generate_series(1, 1 + roll(seed, 0, 24)) i);

CREATE FUNCTION valid_text(seed int) RETURNS text IMMUTABLE
RETURN (SELECT string_agg(pick(seed, i, ARRAY[
            'BROADCAST(f)', 'MAPJOIN(d, f)', 'MERGE("d")', 'SHUFFLE_HASH(d)', 'SHUFFLE_REPLICATE_NL(f)',
            'COALESCE(2)', 'REPARTITION(3)', 'REPARTITION(3, s, f.k)', 'REPARTITION_BY_RANGE(2, s, g)',
            'REBALANCE', 'REBALANCE(4, g)', 'SKEW(f)', 'SKEW(f, k, (1, -2, NULL))', 'NO_SKEW',
            $$SKEW('f', ('k', 's'), ((1, 'é1'), (2, 'x')))$$]), pick(seed, 9, '{" ", ","}') ORDER BY i)
        FROM generate_series(1, 1 + roll(seed, 0, 3)) i);

-- Up to three edits, each of which replaces up to three characters with a fragment or with nothing.
CREATE FUNCTION mutated_text(seed int) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    result text := valid_text(seed);
BEGIN
    FOR edit IN 1 .. roll(seed, 10, 4) LOOP
        result := overlay(result PLACING pick(seed, 20 + edit, ARRAY['', fragment(seed, 30 + edit)])
                          FROM 1 + roll(seed, 40 + edit, length(result) + 1) FOR roll(seed, 50 + edit, 4));
    END LOOP;
    RETURN result;
END $$;

-- Keeps the text from opening or closing a comment, which would break the statement itself.
CREATE FUNCTION hinted(hint text) RETURNS text IMMUTABLE
RETURN format('SELECT /*+%s */ concat(id, s, g) FROM f LEFT JOIN d USING (k)',
              replace(replace(hint, '/*', '/ *'), '*/', '* /'));

CREATE FUNCTION outcome(hint text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN sorted_rows(hinted(hint));
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;

CREATE FUNCTION shape(hint text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(name || coalesce(node ->> 'Alias', ''), ' ') FROM plan_nodes(hinted(hint))
$$;

SET client_min_messages = error;
SET log_min_messages = error;
SELECT outcome('') AS expected \gset
\echo :expected

SELECT seed, hint, outcome(hint)
FROM generate_series(1, 10000) seed, random_text(seed) hint WHERE outcome(hint) <> :'expected';

SELECT seed, hint, outcome(hint)
FROM generate_series(1, 10000) seed, mutated_text(seed) hint WHERE outcome(hint) <> :'expected';

-- The mutations fall on both sides of the grammar: many still force a plan, and many no longer do.
SELECT count(*) FILTER (WHERE forced) > 100 AS many_forced, count(*) FILTER (WHERE NOT forced) > 100 AS many_not
FROM (SELECT shape(mutated_text(seed)) <> shape('') AS forced FROM generate_series(1, 500) seed) AS s;

-- Letter case and spacing make no difference to the plan.
SELECT seed, hint
FROM generate_series(1, 300) seed, valid_text(seed) hint
WHERE shape(hint) <> shape(regexp_replace(lower(hint), '[(),]', pick(seed, 60, ARRAY[' \& ', E'\n\\&\t']), 'g'));

DROP SCHEMA hint_properties CASCADE;
