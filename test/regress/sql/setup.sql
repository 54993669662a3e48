-- Creates the extension, and the helpers that the other tests share.
-- Each of those runs in a new connection, so it starts with LOAD 'skewsalt'.
CREATE EXTENSION skewsalt;

-- Nearly every test sorts its output.  Those of SaltedSort turn it on again.
ALTER DATABASE :"DBNAME" SET skewsalt.enable_sort = off;
SET skewsalt.enable_sort = off;

-- The ways in which same_rows() runs a query, on top of the session's settings.
CREATE VIEW test_modes AS
SELECT name,
       workers,
       jsonb_build_object('skewsalt.enabled', 'on', 'skewsalt.force', 'on',
                          'max_parallel_workers_per_gather', workers,
                          'parallel_setup_cost', 0, 'parallel_tuple_cost', 0,
                          'min_parallel_table_scan_size', 0) || settings::jsonb AS settings
FROM (VALUES ('serial', 0, '{}'),
             ('serial, 64kB', 0, '{"work_mem": "64kB"}'),
             ('1 worker', 1, '{}'),
             ('4 workers', 4, '{}'),
             ('4 workers, 64kB', 4, '{"work_mem": "64kB"}'),
             ('workers not launched', 2, '{"max_parallel_workers": 0}'),
             ('idle leader', 2, '{"parallel_leader_participation": "off"}'),
             ('idle leader, 64kB', 2, '{"parallel_leader_participation": "off", "work_mem": "64kB"}'),
             ('not adaptive', 2, '{"skewsalt.adaptive": "off"}'),
             ('not adaptive, 64kB', 2, '{"skewsalt.adaptive": "off", "work_mem": "64kB"}'),
             ('no salt', 2, '{"skewsalt.salt_buckets": 1}'),
             ('no salt, 64kB', 2, '{"skewsalt.salt_buckets": 1, "work_mem": "64kB"}'))
     AS mode (name, workers, settings);
GRANT SELECT ON test_modes TO PUBLIC;

-- Applies settings until the transaction ends, and returns their old values.
CREATE FUNCTION swap_settings(settings jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := '{}';
    name text;
BEGIN
    FOR name IN SELECT jsonb_object_keys(settings) LOOP
        old := old || jsonb_build_object(name, current_setting(name));
        PERFORM set_config(name, settings ->> name, true);
    END LOOP;
    RETURN old;
END $$;

-- The nodes of a query's plan, from the top down, named as EXPLAIN names them.
CREATE FUNCTION plan_nodes(query text, options text DEFAULT 'COSTS OFF')
RETURNS TABLE (name text, node jsonb) LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, query) INTO plan;
    FOR node IN SELECT jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))') LOOP
        name := coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type');
        RETURN NEXT;
    END LOOP;
END $$;

-- EXPLAIN's output, without costs.
CREATE FUNCTION explained(options text, query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (COSTS OFF, %s) %s', options, query) LOOP
        RETURN NEXT line;
    END LOOP;
END $$;

-- The salted nodes of a query's plan under the session's settings, or 'none'.
CREATE FUNCTION salted_nodes(query text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(name, ', '), 'none') FROM plan_nodes(query) WHERE name LIKE 'Salted%'
$$;

-- Runs a query under the session's settings, and returns what its topmost node of that name reports.
CREATE FUNCTION analyzed_node(query text, node_name text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT node - 'Plans' FROM plan_nodes(query, 'ANALYZE, VERBOSE') WHERE name = node_name LIMIT 1
$$;

-- The same, in one of the modes.
CREATE FUNCTION analyzed_node(query text, node_name text, mode text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings((SELECT settings FROM test_modes WHERE name = mode));
    node jsonb := analyzed_node(query, node_name);
BEGIN
    ASSERT old <> '{}', 'no such mode';
    PERFORM swap_settings(old);
    RETURN node;
END $$;

-- Puts the session in one of the modes, until RESET ALL.
CREATE PROCEDURE use_mode(mode text) LANGUAGE sql AS $$
    SELECT set_config(key, value, false) FROM test_modes, jsonb_each_text(settings) WHERE name = mode
$$;

-- RETURN QUERY may use workers, which a FOR loop or a cursor never does.
CREATE FUNCTION run_query(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE query;
END $$;

CREATE FUNCTION sorted_rows(query text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT line FROM run_query(query) AS line ORDER BY line COLLATE "C");
END $$;

-- The beginnings of the first few lines that only the first array has.
CREATE FUNCTION some_surplus(lines text[], others text[]) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT left(line, 200)
                 FROM (SELECT unnest(lines) EXCEPT ALL SELECT unnest(others) ORDER BY 1 LIMIT 3) surplus (line))
$$;

CREATE FUNCTION matching_modes(pattern text) RETURNS test_modes[] LANGUAGE plpgsql AS $$
DECLARE
    modes test_modes[] := ARRAY(SELECT m FROM test_modes m WHERE name ~ pattern);
BEGIN
    ASSERT cardinality(modes) > 0, 'no such mode';
    RETURN modes;
END $$;

-- Checks, in every mode, that the forced plan holds the node and that its rows print as core's do,
-- in any order.  Returns one line if so, and otherwise a line for each fault.  A slow query can be
-- kept to the modes whose names match a pattern.
CREATE FUNCTION same_rows(query text, node_name text, modes text DEFAULT '')
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    -- Materializing leaves the query's plan as it would be alone.
    wrapped text := format(E'WITH q AS MATERIALIZED (%s\n) SELECT ROW(q.*)::text FROM q', query);
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text[] := sorted_rows(wrapped);
    actual text[];
    nodes text[];
    mode record;
    passed boolean := true;
    parallel boolean := false;
BEGIN
    PERFORM swap_settings(old);
    FOREACH mode IN ARRAY matching_modes(modes) LOOP
        old := swap_settings(mode.settings);
        nodes := ARRAY(SELECT name FROM plan_nodes(wrapped));
        actual := sorted_rows(wrapped);
        PERFORM swap_settings(old);

        parallel := parallel OR nodes && '{Gather, Gather Merge}';
        IF node_name <> ALL (nodes) THEN
            passed := false;
            RETURN NEXT format('%s: no %s in the plan', mode.name, node_name);
        END IF;
        IF actual <> expected THEN
            passed := false;
            RETURN NEXT format('%s: %s rows for %s, missing %s, extra %s',
                mode.name, cardinality(actual), cardinality(expected),
                some_surplus(expected, actual), some_surplus(actual, expected));
        END IF;
    END LOOP;
    IF passed THEN
        RETURN NEXT format('%s agrees on %s rows%s', node_name, cardinality(expected),
                           CASE WHEN NOT parallel THEN ', never in parallel' END);
    END IF;
END $$;

-- As same_rows(), for a query whose ORDER BY leaves no ties: the rows must also come in core's order.
CREATE FUNCTION same_order(query text, node_name text, modes text DEFAULT '')
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    wrapped text := format(E'SELECT ROW(q.*)::text FROM (%s\n) q', query);
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text[] := ARRAY(SELECT run_query(wrapped));
    mode record;
    faults text[];
BEGIN
    PERFORM swap_settings(old);
    FOREACH mode IN ARRAY matching_modes(modes) LOOP
        old := swap_settings(mode.settings);
        IF node_name NOT IN (SELECT name FROM plan_nodes(wrapped)) THEN
            faults := faults || format('%s: no %s in the plan', mode.name, node_name);
        END IF;
        faults := faults || ARRAY(SELECT format('%s: row %s is %L, for %L', mode.name, place, got, wanted)
                                  FROM ROWS FROM (run_query(wrapped), unnest(expected)) WITH ORDINALITY AS r (got, wanted, place)
                                  WHERE got IS DISTINCT FROM wanted LIMIT 1);
        PERFORM swap_settings(old);
    END LOOP;
    RETURN QUERY SELECT unnest(coalesce(nullif(faults, '{}'),
                                        ARRAY[format('%s agrees on %s rows, in order', node_name, cardinality(expected))]));
END $$;

CREATE FUNCTION error_of(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM run_query(format(E'WITH q AS MATERIALIZED (%s\n) SELECT ROW(q.*)::text FROM q', query));
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN format('%s %s', SQLSTATE, SQLERRM);
END $$;

-- As same_rows(), for a query that must fail with core's SQLSTATE and message.
CREATE FUNCTION same_error(query text, node_name text, modes text DEFAULT '^serial|^idle leader$')
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    old jsonb := swap_settings('{"skewsalt.enabled": "off"}');
    expected text := error_of(query);
    actual text;
    mode record;
    passed boolean := true;
BEGIN
    PERFORM swap_settings(old);
    FOREACH mode IN ARRAY matching_modes(modes) LOOP
        old := swap_settings(mode.settings);
        actual := CASE WHEN node_name IN (SELECT name FROM plan_nodes(query)) THEN error_of(query)
                       ELSE format('no %s in the plan', node_name) END;
        PERFORM swap_settings(old);
        IF actual <> expected THEN
            passed := false;
            RETURN NEXT format('%s: %s, for %s', mode.name, actual, expected);
        END IF;
    END LOOP;
    IF passed THEN
        RETURN NEXT format('%s agrees on %s', node_name, expected);
    END IF;
END $$;

-- Checks expressions over each row of a table with an "id": that a batch gives core's value, and, for a
-- sample of the rows where core raises an error, that error.  Returns one line, and a line for each fault.
CREATE FUNCTION same_values(source regclass, expressions text[], sample int DEFAULT 8)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    parameters text := (SELECT string_agg(format('%I %s', attname, atttypid::regtype), ', ' ORDER BY attnum)
                        FROM pg_attribute WHERE attrelid = source AND attnum > 0);
    arguments text := (SELECT string_agg(format('s.%I', attname), ', ' ORDER BY attnum)
                       FROM pg_attribute WHERE attrelid = source AND attnum > 0);
    expression text;
    query text;
    failing bigint[];
    errors text[];
    old jsonb;
    some_failed boolean := false;
BEGIN
    FOREACH expression IN ARRAY expressions LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION error_in_row(%s, OUT text) LANGUAGE plpgsql AS %L', parameters,
                       format($body$DECLARE value text;
                                    BEGIN value := %s; EXCEPTION WHEN OTHERS THEN $%s := SQLSTATE || ' ' || SQLERRM; END$body$,
                              expression, cardinality(string_to_array(arguments, ',')) + 1));
        EXECUTE format('SELECT array_agg(id ORDER BY md5(id::text)), array_agg(error ORDER BY md5(id::text))
                        FROM %s s, error_in_row(%s) error WHERE error IS NOT NULL', source, arguments)
        INTO failing, errors;

        query := format('SELECT DISTINCT id, (%s)::text FROM %s WHERE id', expression, source);
        RETURN QUERY SELECT expression || ': ' || fault
                     FROM same_rows(format('%s <> ALL (%L::bigint[])', query, coalesce(failing, '{}')),
                                    'SaltedAggregate', '^serial$') fault
                     WHERE fault !~ 'agrees on [1-9]';

        old := swap_settings((SELECT settings FROM test_modes WHERE name = 'serial'));
        RETURN QUERY SELECT format('%s: no %s in row %s', expression, error, id)
                     FROM unnest(failing[:sample], errors[:sample]) AS failures (id, error)
                     WHERE error_of(format('%s = %s', query, id)) <> error;
        PERFORM swap_settings(old);
        some_failed := some_failed OR failing IS NOT NULL;
    END LOOP;
    DROP FUNCTION error_in_row;
    RETURN NEXT format('checked %s expressions%s', cardinality(expressions), CASE WHEN some_failed THEN ', and errors' END);
END $$;

-- Each template with each word in place of its question marks.
CREATE FUNCTION each_with(templates text[], words text[]) RETURNS text[] LANGUAGE sql
    RETURN ARRAY(SELECT replace(template, '?', word) FROM unnest(templates) template, unnest(words) word);

-- The helpers must be able to fail.  These checks of them use only core's nodes.
CREATE TABLE numbers AS SELECT i FROM generate_series(1, 10000) i;
ANALYZE numbers;
SELECT same_rows('SELECT i, i FROM numbers WHERE i < 4', 'Seq Scan');
SELECT same_rows('SELECT 1', 'Result');
SELECT count(*) FROM same_rows('SELECT i FROM numbers', 'Sort') AS fault WHERE fault ~ 'no Sort';
SELECT same_rows($$SELECT current_setting('skewsalt.adaptive')$$, 'Result');
SELECT same_order('SELECT i FROM numbers WHERE i < 4 ORDER BY i DESC', 'Sort');
SELECT same_order($$SELECT i FROM numbers WHERE i < 4
                    ORDER BY CASE WHEN current_setting('skewsalt.force')::bool THEN -i ELSE i END$$, 'Hash', '^serial$');
SELECT same_error('SELECT 1 / (i - 7) FROM numbers', 'Seq Scan');
SELECT same_error('SELECT 1 / (i - 7) FROM numbers', 'Sort', '^serial$');
SELECT same_error($$SELECT (current_setting('skewsalt.force') || i)::int FROM numbers$$, 'Seq Scan', '^serial$');

-- With an idle leader, rows really come from workers.
CREATE FUNCTION process_id() RETURNS int LANGUAGE internal STABLE PARALLEL SAFE AS 'pg_backend_pid';
SELECT fault
FROM same_rows(format('SELECT i FROM numbers WHERE i = 1 AND process_id() + i = %s', process_id() + 1),
               'Seq Scan') AS fault
WHERE fault ~ '^idle leader';
DROP FUNCTION process_id;
DROP TABLE numbers;
