-- Cursors over both nodes: read in pieces, backwards, past a savepoint and past their transaction.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE plays AS
SELECT id, CASE WHEN id % 10 < 6 THEN 1 ELSE id % 1901 END AS song, id % 97 AS listener
FROM generate_series(1, 5000) id;
CREATE TABLE songs AS SELECT id AS song, id * 3 AS seconds FROM generate_series(1, 2500) id;
ANALYZE plays, songs;

CREATE VIEW queries (node, query) AS VALUES
    ('SaltedAggregate', 'SELECT coalesce(song, -1) || '' '' || count(DISTINCT listener) || array_agg(id ORDER BY id)::text
                         FROM plays GROUP BY song'),
    ('SaltedJoin', 'SELECT coalesce(id, -1) || '' '' || coalesce(seconds, -1) FROM plays FULL JOIN songs USING (song)');

CREATE FUNCTION fetch_lines(cursor text, direction text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    lines text[] := '{}';
    line text;
BEGIN
    FOR line IN EXECUTE format('FETCH %s FROM %I', direction, cursor) LOOP
        lines := lines || line;
    END LOOP;
    RETURN lines;
END $$;

CREATE FUNCTION is_answer(lines text[], query text) RETURNS bool LANGUAGE sql SET skewsalt.enabled = off
    RETURN ARRAY(SELECT line FROM unnest(lines) line ORDER BY line COLLATE "C") = sorted_rows(query);

CALL use_mode('4 workers, 64kB');
SELECT query AS grouping FROM queries WHERE node = 'SaltedAggregate' \gset
SELECT query AS join FROM queries WHERE node = 'SaltedJoin' \gset
SELECT salted_nodes('DECLARE c SCROLL CURSOR FOR ' || query) FROM queries;

-- Two cursors take turns.  A failed subtransaction in between does not disturb them, nor does a change to the table.
BEGIN;
DECLARE grouped NO SCROLL CURSOR FOR :grouping;
DECLARE joined NO SCROLL CURSOR FOR :join;
SAVEPOINT before;
SELECT fetch_lines('grouped', '10') AS first_groups, fetch_lines('joined', '10') AS first_pairs \gset
DELETE FROM plays WHERE id % 2 = 0;
SELECT fetch_lines('grouped', '500') AS more_groups, fetch_lines('joined', '2000') AS more_pairs \gset
SELECT 1 / 0;
ROLLBACK TO before;
SELECT is_answer(:'first_groups'::text[] || :'more_groups'::text[] || fetch_lines('grouped', 'ALL'), :'grouping'),
       is_answer(:'first_pairs'::text[] || :'more_pairs'::text[] || fetch_lines('joined', 'ALL'), :'join');
FETCH joined;
COMMIT;

-- Scrolling shows the same rows in the same places.
BEGIN;
DECLARE grouped SCROLL CURSOR FOR :grouping;
DECLARE joined SCROLL CURSOR FOR :join;
SELECT is_answer(forward, query), forward = ARRAY(SELECT backward[i] FROM generate_subscripts(backward, 1, true) i),
       fetch_lines(cursor, 'ABSOLUTE 70') = forward[70:70]
FROM (VALUES ('grouped', :'grouping'), ('joined', :'join')) AS cursors (cursor, query),
     fetch_lines(cursor, 'ALL') forward, fetch_lines(cursor, 'BACKWARD ' || cardinality(forward)) backward;
COMMIT;

-- A held cursor, and one that is abandoned half read.
BEGIN;
DECLARE grouped CURSOR WITH HOLD FOR :grouping;
DECLARE joined CURSOR WITH HOLD FOR :join;
DECLARE abandoned CURSOR FOR :join;
MOVE 100 IN abandoned;
SELECT fetch_lines('grouped', '10') AS first_groups, fetch_lines('joined', '10') AS first_pairs \gset
COMMIT;
SELECT is_answer(:'first_groups'::text[] || fetch_lines('grouped', 'ALL'), :'grouping'),
       is_answer(:'first_pairs'::text[] || fetch_lines('joined', 'ALL'), :'join');
CLOSE ALL;

-- A loop in PL/pgSQL fetches its rows a few at a time.
CREATE FUNCTION looped_lines() RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    lines text[];
    line text;
BEGIN
    FOR line IN SELECT coalesce(id, -1) || ' ' || coalesce(seconds, -1) FROM plays FULL JOIN songs USING (song) LOOP
        lines := lines || line;
    END LOOP;
    RETURN lines;
END $$;
SELECT is_answer(looped_lines(), :'join');

DROP FUNCTION fetch_lines, is_answer, looped_lines;
DROP VIEW queries;
DROP TABLE plays, songs;
