# Workers that start after a REVOKE must route rows by the same planned keys as their leader.
# With detection off, only a planned key can be observed, so the report shows what the workers used.

setup
{
    CREATE TABLE build AS SELECT CASE WHEN i % 4 = 0 THEN 1 ELSE i END AS k FROM generate_series(1, 4000) i;
    CREATE TABLE probe AS SELECT i AS k FROM generate_series(1, 8000) i;
    ANALYZE build, probe;
    CREATE VIEW matches AS SELECT b.k FROM probe p JOIN build b USING (k);
    CREATE ROLE regress_revoked;
    GRANT SELECT ON matches, build TO regress_revoked;

    CREATE FUNCTION pause() RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END';
    CREATE FUNCTION paused_join(OUT rows numeric, OUT observed_keys int) LANGUAGE plpgsql AS $$
    DECLARE
        plan jsonb;
    BEGIN
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT k FROM matches WHERE k + 0 > (SELECT pause())' INTO plan;
        rows := round((plan -> 0 -> 'Plan' -> 'Actual Rows')::numeric);
        observed_keys := count(*) FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Custom Plan Provider"))') node,
                                       jsonb_each(node), jsonb_array_elements(value)
                         WHERE key ~ '^Observed';
    END $$;
}

teardown
{
    DROP FUNCTION pause, paused_join;
    DROP TABLE build, probe CASCADE;
    DROP ROLE regress_revoked;
}

session reader
setup
{
    LOAD 'skewsalt';
    SET skewsalt.force = on;
    SET skewsalt.adaptive = off;
    SET parallel_leader_participation = off;
    SET parallel_setup_cost = 0;
    SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0;
    SET ROLE regress_revoked;
}
step run { SELECT * FROM paused_join(); }
teardown { RESET ROLE; }

session owner
step hold { SELECT pg_advisory_lock(1); }
step revoke { REVOKE SELECT ON build FROM regress_revoked; }
step release { SELECT pg_advisory_unlock(1); }

permutation hold run revoke release
