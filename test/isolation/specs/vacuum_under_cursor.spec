# A join that has stopped in the middle of a batch holds pointers into heap pages.  Its rows must
# outlast another session's changes, and a VACUUM that has dead rows to compact on those pages.

setup
{
    CREATE TABLE shelves AS SELECT generate_series(0, 9) AS shelf;
    CREATE TABLE books WITH (autovacuum_enabled = off) AS
    SELECT id, id % 10 AS shelf, md5(id::text) AS title FROM generate_series(1, 6000) id;
    ANALYZE shelves, books;
    CREATE VIEW shelved AS SELECT id, title FROM books JOIN shelves USING (shelf);

    CREATE FUNCTION fetch_rows(rows refcursor, count int) RETURNS SETOF shelved LANGUAGE plpgsql AS $$
    BEGIN
        RETURN QUERY EXECUTE format('FETCH %s FROM %I', count, rows);
    END $$;
}

teardown
{
    DROP FUNCTION fetch_rows;
    DROP VIEW shelved;
    DROP TABLE shelves, books;
}

session reader
setup
{
    LOAD 'skewsalt';
    SET skewsalt.force = on;
    SET skewsalt.hot_threshold = 1;
}
step open
{
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    DECLARE rows NO SCROLL CURSOR FOR TABLE shelved;
    EXPLAIN (COSTS OFF) DECLARE rows NO SCROLL CURSOR FOR TABLE shelved;
}
# The first batches are short, and lie on the page that core's scan has pinned.
step fetch_some { CREATE TEMP TABLE fetched ON COMMIT DROP AS SELECT * FROM fetch_rows('rows', 1200); }
step fetch_rest { INSERT INTO fetched SELECT * FROM fetch_rows('rows', 10000); }
step compare
{
    SET LOCAL skewsalt.enabled = off;
    SELECT count(f.id) AS fetched, count(*) FILTER (WHERE f IS DISTINCT FROM s) AS unlike_core
    FROM fetched f FULL JOIN shelved s USING (id);
    COMMIT;
}

session writer
step thin_out { DELETE FROM books WHERE id % 3 = 0; }
step retitle { UPDATE books SET title = 'changed'; }
step vacuum { VACUUM books; }

# Its snapshot keeps the reader's own scan from compacting the pages first.
session bystander
step keep_dead_rows { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM shelves; }
step let_go { COMMIT; }

permutation keep_dead_rows thin_out open fetch_some let_go vacuum retitle fetch_rest compare
