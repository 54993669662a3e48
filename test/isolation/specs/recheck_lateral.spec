# A row that was updated while FOR UPDATE waited for it is checked again, also against the conditions
# of a LATERAL subquery.  A rewrite that kept that subquery apart would return the rows unchecked.

setup
{
    CREATE TABLE jobs AS SELECT id, 1 AS kind FROM generate_series(1, 3) id;
    CREATE TABLE banned AS SELECT 2 * i AS kind FROM generate_series(1, 8000) i;
    CREATE TABLE floors AS SELECT 0 AS kind;
    ANALYZE jobs, banned, floors;
}

teardown { DROP TABLE jobs, banned, floors; }

session writer
setup { BEGIN; }
step ban { UPDATE jobs SET kind = 2 WHERE id < 3; }
step release { COMMIT; }

session locker
setup
{
    LOAD 'skewsalt';
    SET skewsalt.force = on;
    SET work_mem = '64kB';
}
step by_not_in
{
    SELECT j.* FROM jobs j,
    LATERAL (SELECT FROM floors f WHERE greatest(f.kind, j.kind) NOT IN (SELECT kind FROM banned)) allowed
    FOR UPDATE OF j;
}
step by_count
{
    SELECT j.* FROM jobs j,
    LATERAL (SELECT FROM floors f WHERE 0 = (SELECT count(*) FROM banned WHERE kind = greatest(f.kind, j.kind))) allowed
    FOR UPDATE OF j;
}

permutation ban by_not_in release
permutation ban by_count release
