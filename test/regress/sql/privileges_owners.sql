-- An ordinary role's code never runs with a superuser's rights.
\pset tuples_only on
\pset format unaligned
\set VERBOSITY terse
\set home :DBNAME
CREATE ROLE regress_app_owner;
CREATE DATABASE regress_app OWNER regress_app_owner;
\c regress_app
SET ROLE regress_app_owner;
CREATE SCHEMA skewsalt;
CREATE FUNCTION skewsalt.pg_stat_get_mod_since_analyze(regclass) RETURNS bigint RETURN -1;
CREATE TABLE t AS SELECT i % 3 AS k FROM generate_series(1, 3000) i;
ANALYZE t;
RESET ROLE;

-- That role's schema is refused, and no script takes a function from it.
CREATE EXTENSION skewsalt;
CREATE EXTENSION skewsalt VERSION '0.1.0';
SELECT rel, rows_changed >= 0 FROM skewsalt.hot_columns;
ALTER EXTENSION skewsalt UPDATE;
DROP EXTENSION skewsalt;
ALTER SCHEMA skewsalt OWNER TO CURRENT_USER;
CREATE EXTENSION skewsalt;
SELECT rel, rows_changed >= 0 FROM skewsalt.hot_columns;

-- A REFRESH is planned as the view's owner, who can change neither the role nor the caller's settings.
SET ROLE regress_app_owner;
CREATE FUNCTION who() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RAISE NOTICE 'runs as %', current_user;
    PERFORM set_config(current_setting('app.target'), 'none', false);
    RETURN 0;
END $$;
CREATE MATERIALIZED VIEW totals AS SELECT k, count(*) FROM t WHERE k > public.who() GROUP BY k WITH NO DATA;
RESET ROLE;
SET app.target = 'app.mark';
SET app.mark = 'kept';
REFRESH MATERIALIZED VIEW totals;
SELECT operation FROM skewsalt.advise('REFRESH MATERIALIZED VIEW totals');
SELECT current_user = session_user, current_setting('app.mark');
SET app.target = 'role';
SELECT operation FROM skewsalt.advise('REFRESH MATERIALIZED VIEW totals');
SELECT current_user = session_user;

\c :home
DROP DATABASE regress_app;
DROP ROLE regress_app_owner;
