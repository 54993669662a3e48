-- A table that gives a grouping nothing but keys is joined after it.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE members (id int PRIMARY KEY, club int, rating numeric);
CREATE TABLE medals (id int PRIMARY KEY, member int, class int, rating numeric);
CREATE TABLE clubs (club int PRIMARY KEY, name text);
INSERT INTO members SELECT i, nullif(i % 5, 0), round(1, i % 2) FROM generate_series(1, 30) i;
INSERT INTO medals SELECT i, nullif(i % 20, 7), nullif(i % 3, 0), round(1, i % 3) FROM generate_series(1, 60) i;
INSERT INTO clubs VALUES (1, 'one'), (2, 'two'), (3, NULL), (9, 'nine');
CREATE TABLE games AS
SELECT i AS id, i % 27 AS member, nullif(i % 11, 3) AS score, (i % 27 <> 25)::int AS rounds FROM generate_series(1, 200) i;
ANALYZE members, medals, clubs, games;

-- The tables that are scanned, but not below the grouping.
CREATE FUNCTION late_tables(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT coalesce(string_agg(name #>> '{}', ', ' ORDER BY name #>> '{}'), 'none')
            FROM (SELECT jsonb_path_query(plan, 'strict $.**."Relation Name"')
                  EXCEPT
                  SELECT jsonb_path_query(plan, 'strict $.** ? (exists (@."Group Key") || exists (@."Grouping Sets")
                                                                || exists (@."Hash Key")).**."Relation Name"')) late (name));
END $$;
CREATE FUNCTION checked(query text) RETURNS text LANGUAGE sql SET skewsalt.force = on
    RETURN late_tables(query) || ': ' ||
           (SELECT string_agg(verdict, '; ') FROM same_rows(query, 'SaltedJoin', '^serial$|^4 workers$') verdict);
\set played 'members m LEFT JOIN games g ON g.member = m.id'
\set awarded :played ' LEFT JOIN medals d ON d.member = m.id'
\set report 'SELECT m.id, d.id AS medal, d.class, count(DISTINCT g.id), sum(g.score) FROM ' :awarded ' GROUP BY m.id, d.id'

SELECT label, checked(replace(replace(query, '{played}', :'played'), '{awarded}', :'awarded'))
FROM (VALUES
    ('left', :'report'),
    ('inner', 'SELECT m.id, d.*, count(*) FROM medals d, {played} WHERE d.member = m.id AND d.class > 1 GROUP BY d.id, m.id'),
    ('padded', 'SELECT m.id, d, coalesce(d.class, 9), count(*) FROM {awarded} WHERE d.class IS NULL GROUP BY m.id, d.id, 3'),
    ('two tables', 'SELECT m.id, d.class, name, max(score) FROM {awarded} JOIN clubs c USING (club) GROUP BY m.id, d.id, c.club'),
    ('plain key', 'SELECT score, d.id, count(*) FROM {played} LEFT JOIN medals d ON d.member = score GROUP BY 1, 2'),
    ('computed key', 'SELECT m.id, score % 2 = d.class, count(*) FROM {awarded} GROUP BY m.id, score % 2, d.id'),
    ('HAVING', 'SELECT m.id, d.id FROM {awarded} GROUP BY 1, 2 HAVING (sum(score) > 35 OR d.class = 1) AND d.id > m.club'),
    ('window', 'SELECT d.class, rank() OVER (PARTITION BY d.class ORDER BY sum(score)) FROM {awarded} GROUP BY m.id, d.id'),
    ('DISTINCT ON', 'SELECT DISTINCT ON (1) d.class, sum(score) FROM {awarded} GROUP BY m.id, d.id ORDER BY 1, 2'),
    ('LIMIT', 'SELECT m.id, d.id FROM {awarded} GROUP BY 1, 2 ORDER BY count(score), 1, 2 LIMIT 9 OFFSET 2'),
    ('EXISTS', 'SELECT m.id, d.id, count(*) FROM {awarded} WHERE EXISTS (SELECT FROM games WHERE score = g.id) GROUP BY 1, 2'),
    ('merged', 'SELECT * FROM (VALUES (1), (50)) v (id) LEFT JOIN (SELECT m.id, coalesce(d.id, 0), 7, count(*) FROM {awarded}
                GROUP BY m.id, d.id) s USING (id)'),
    ('correlated', 'SELECT i, (SELECT sum(n * id) FROM (SELECT count(*) n, d.id FROM {awarded} AND d.class = i WHERE score > i
                    GROUP BY m.id, d.id) s) FROM generate_series(1, 2) i')) cases (label, query);

-- None of these can be.
SELECT label, checked(replace(replace(query, '{played}', :'played'), '{awarded}', :'awarded'))
FROM (VALUES
    ('no key', 'SELECT m.id, d.class, count(*) FROM {awarded} GROUP BY 1, 2'),
    ('no other key', 'SELECT d.id, count(*) FROM medals d, games g JOIN members m ON m.id = g.id AND m.club > 9 GROUP BY d.id, d.class'),
    ('aggregated', 'SELECT m.id, d.id, count(*) FILTER (WHERE d.class = 1) FROM {awarded} GROUP BY 1, 2'),
    ('mixed key', 'SELECT m.id, d.id, score = d.class, count(*) FROM {awarded} GROUP BY 1, 2, 3'),
    ('varying column', 'SELECT m.id, d.id, count(*) FROM {awarded} AND d.class < score GROUP BY 1, 2'),
    ('varying filter', 'SELECT m.id, d.id, count(*) FROM {awarded} WHERE d.class < score GROUP BY 1, 2'),
    ('1.0 and 1', 'SELECT d.id, count(*) FROM {played} JOIN medals d ON d.rating::text = m.rating::text GROUP BY m.rating, d.id'),
    ('later join', 'SELECT m.id, d.id, count(name) FROM {awarded} LEFT JOIN clubs c ON c.club = d.class GROUP BY 1, 2'),
    ('padded with another', 'SELECT m.id, d.id, count(*) FROM members m LEFT JOIN (medals d CROSS JOIN games g) ON g.member = m.id GROUP BY 1, 2'),
    ('full', 'SELECT m.id, d.id, count(*) FROM {played} FULL JOIN medals d ON d.member = m.id GROUP BY 1, 2'),
    ('row of a join', 'SELECT club, id, count(DISTINCT j::text) FROM (medals JOIN (SELECT club FROM members) m ON club = class) j GROUP BY 1, 2'),
    ('subquery', 'SELECT m.id, d.id, EXISTS (SELECT WHERE d.class < count(score)) FROM {awarded} GROUP BY 1, 2'),
    ('sets', 'SELECT m.id, d.id, count(*) FROM {awarded} GROUP BY ROLLUP (m.id, d.id)'),
    ('GROUPING', 'SELECT m.id, d.id, GROUPING(d.id), count(*) FROM {awarded} GROUP BY 1, 2'),
    ('volatile', 'SELECT m.id, d.id, count(random()) FROM {awarded} GROUP BY 1, 2'),
    ('may fail', 'SELECT m.id, d.id, sum(score / rounds) FROM {played} JOIN medals d ON d.member = m.id GROUP BY 1, 2')) cases (label, query);

-- The key must hold for all rows, and now.
BEGIN;
SET LOCAL skewsalt.force = on;
PREPARE report AS SELECT count(*), sum(sum) FROM (:report, d.class) r;
SELECT late_tables('EXECUTE report');
EXECUTE report;
SAVEPOINT keyed;
CREATE TABLE old_medals () INHERITS (medals);
INSERT INTO old_medals TABLE medals;
SELECT late_tables('EXECUTE report');
EXECUTE report;
ROLLBACK TO keyed;
SELECT late_tables('EXECUTE report');
ALTER TABLE medals DROP CONSTRAINT medals_pkey, ADD PRIMARY KEY (id) DEFERRABLE INITIALLY DEFERRED;
INSERT INTO medals TABLE medals;
SELECT late_tables('EXECUTE report');
EXECUTE report;
ROLLBACK;
CREATE TABLE parted (LIKE medals) PARTITION BY RANGE (id);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
INSERT INTO parted TABLE medals;
ALTER TABLE ONLY parted ADD PRIMARY KEY (id);
SELECT checked(replace(:'report', 'medals', 'parted'));
ALTER TABLE parted DROP CONSTRAINT parted_pkey, ADD PRIMARY KEY (id);
SELECT checked(replace(:'report', 'medals', 'parted'));

-- The table keeps its policies and its privileges.
BEGIN;
CREATE ROLE regress_late_reader;
GRANT SELECT ON members, games, clubs TO regress_late_reader;
GRANT SELECT (id, member, class) ON medals TO regress_late_reader;
ALTER TABLE medals ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_class ON medals USING (id > 50 OR EXISTS (SELECT FROM clubs WHERE club = class AND name = 'two'));
SET LOCAL ROLE regress_late_reader;
SELECT checked(:'report');
SET LOCAL skewsalt.force = on;
SELECT error_of(:'report' || ', d.rating');
ROLLBACK;

-- It is chosen by cost: where the table multiplies the rows, and not where it removes most of them.
INSERT INTO medals SELECT i, i % 20, 1 FROM generate_series(61, 3000) i;
INSERT INTO games SELECT i, i % 27, i FROM generate_series(201, 60000) i;
ANALYZE medals, games;
SELECT late_tables(:'report');
SELECT late_tables('SELECT g.id, d.id, count(*) FROM games g JOIN medals d ON d.member = g.id AND d.class = 2 GROUP BY 1, 2');
SET skewsalt.enable_reduce = off;
SELECT late_tables(:'report');

DROP FUNCTION checked, late_tables;
DROP TABLE members, medals, clubs, games, parted;
