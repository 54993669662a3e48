-- activate() and deactivate().  test/t/activation.pl covers what needs the server's configuration.
\set regression_database :DBNAME
CREATE DATABASE "regress ""odd"" name";
CREATE ROLE regress_ordinary;
\c "regress ""odd"" name"
CREATE VIEW loaded AS SELECT setting AS enabled FROM pg_settings WHERE name = 'skewsalt.enabled';
CREATE VIEW stored AS
SELECT setconfig FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
WHERE datname = current_database() AND setrole = 0;

-- CREATE EXTENSION loads the library in its own connection only.
TABLE loaded;
CREATE EXTENSION skewsalt;
TABLE loaded;
\c
TABLE loaded;
LOAD 'skewsalt';
TABLE loaded;

-- Both functions can be repeated, and roll back.
BEGIN;
SELECT skewsalt.activate();
ROLLBACK;
TABLE stored;
SELECT skewsalt.activate(), skewsalt.activate();
TABLE stored;
\c
TABLE loaded;
SELECT skewsalt.deactivate(), skewsalt.deactivate();
TABLE stored;
\c
TABLE loaded;

-- Other libraries stay, and ours is known by any spelling.
ALTER DATABASE :"DBNAME" SET session_preload_libraries = '$libdir/plpgsql', dict_snowball;
SELECT skewsalt.activate();
TABLE stored;
\c
TABLE loaded;
SELECT skewsalt.deactivate();
TABLE stored;
ALTER DATABASE :"DBNAME" SET session_preload_libraries = '$libdir/skewsalt', plpgsql, skewsalt;
SELECT skewsalt.activate();
TABLE stored;
SELECT skewsalt.deactivate();
TABLE stored;
ALTER DATABASE :"DBNAME" RESET ALL;

-- This connection's own list is not copied.
SET session_preload_libraries = no_such_library;
SELECT skewsalt.activate();
TABLE stored;
SELECT skewsalt.deactivate();

-- A list that would refuse logins is not stored.
\set VERBOSITY sqlstate
ALTER DATABASE :"DBNAME" SET dynamic_library_path = '/nowhere';
SELECT skewsalt.activate();
ALTER DATABASE :"DBNAME" RESET ALL;
ALTER ROLE regress_ordinary SET dynamic_library_path = '/nowhere';
SELECT skewsalt.activate();
ALTER ROLE regress_ordinary RESET ALL;
\set VERBOSITY default
TABLE stored;

-- A role's own list overrides the database's.
ALTER ROLE regress_ordinary SET session_preload_libraries = plpgsql;
SELECT skewsalt.activate();
ALTER ROLE regress_ordinary SET session_preload_libraries = skewsalt;
SELECT skewsalt.deactivate();
TABLE stored;
SELECT skewsalt.activate();
TABLE stored;
ALTER ROLE regress_ordinary RESET ALL;

SET ROLE regress_ordinary;
SELECT skewsalt.activate();
SELECT skewsalt.deactivate();
RESET ROLE;
BEGIN READ ONLY;
SELECT skewsalt.deactivate();
ROLLBACK;

-- Dropping the extension deactivates it, so its files can then be removed.
\c
DROP EXTENSION skewsalt;
TABLE stored;
\c
TABLE loaded;
CREATE EXTENSION skewsalt;
ALTER DATABASE :"DBNAME" SET session_preload_libraries = plpgsql;
SELECT skewsalt.activate();
ALTER SCHEMA skewsalt OWNER TO regress_ordinary;
SET client_min_messages = warning;
SET ROLE regress_ordinary;
DROP SCHEMA skewsalt CASCADE;
RESET ROLE;
DROP SCHEMA skewsalt CASCADE;
TABLE stored;

\c :regression_database
DROP DATABASE "regress ""odd"" name";
DROP ROLE regress_ordinary;
