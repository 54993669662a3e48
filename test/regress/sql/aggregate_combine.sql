-- Aggregates whose partial states are combined: those with kernels, and the rest through their own functions.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE TABLE ledger AS
SELECT id, account, CASE WHEN id % 7 > 0 AND account IS DISTINCT FROM 3 THEN id * 37 % 2001 - 1000 END AS n
FROM generate_series(1, 4000) id,
     LATERAL (SELECT CASE WHEN id % 10 < 7 THEN 0 WHEN id % 10 > 7 THEN id % 301 END) key (account);
ANALYZE ledger;

-- Account 3 has only NULLs.  The sums pass the range of their arguments' types.
SELECT same_rows($$SELECT account, count(*), count(n), sum(n), avg(n), min(n), max(n),
                          sum((n * 32)::int2), avg((n * 32)::int2), min(n::int2), max(n::int2),
                          sum(2147482647 + n), avg(-2147482648 + n)
                   FROM ledger GROUP BY account$$, 'SaltedAggregate');
SELECT same_rows($$SELECT account, sum(high), avg(high), sum(low), avg(low), min(high), max(high), min(low), max(low)
                   FROM ledger, LATERAL (SELECT 9223372036854775807 - abs(n), -9223372036854775807 - 1 + abs(n))
                                        AS ends (high, low)
                   GROUP BY account$$, 'SaltedAggregate');
SELECT same_rows($$SELECT account, min(day), max(day), min(day::timestamp), max(day::timestamp),
                          min(day::timestamptz), max(day::timestamptz), min(clock), max(clock)
                   FROM ledger, LATERAL (SELECT CASE id WHEN 10 THEN '-infinity' WHEN 18 THEN 'infinity'
                                                        ELSE date '2000-01-01' + n END,
                                                time '12:00' + n * interval '1s') AS times (day, clock)
                   GROUP BY account$$, 'SaltedAggregate');

-- No kernel: states by value, by reference and internal, with strict functions and others.
SELECT same_rows($$SELECT account, bool_and(n > -990), bool_or(n > 990), bit_xor(n), min(n::text), max(ARRAY[n]),
                          max(n / 8.0), sum(n::float8), sum(n::money), avg(n * interval '1s'), var_samp(n),
                          stddev_pop(n::int8), var_pop(n / 8.0), regr_count(n, id)
                   FROM ledger GROUP BY account$$, 'SaltedAggregate');

-- A FILTER keeps its rows from the argument too.
SELECT same_rows($$SELECT account, count(*) FILTER (WHERE n > 0), count(n) FILTER (WHERE id > 2000),
                          sum(1000 / (id % 3)) FILTER (WHERE id % 3 > 0), sum(n) FILTER (WHERE n IS NULL),
                          max((10.0 / (id % 3))::text) FILTER (WHERE id % 3 > 0), avg(n / 4.0) FILTER (WHERE false)
                   FROM ledger GROUP BY account$$, 'SaltedAggregate');
SELECT same_rows('SELECT account, sum(n) FROM ledger GROUP BY account HAVING count(*) > 2 AND max(n) > account',
                 'SaltedAggregate');
SELECT same_rows('SELECT account FROM ledger GROUP BY account HAVING count(n) > 0 AND 100 / count(n) > 40',
                 'SaltedAggregate', 'serial|idle');

-- count() looks at the whole value, not at a row's fields.
SELECT same_rows('SELECT account, count(ledger), count(ROW(n, n)) FROM ledger GROUP BY account',
                 'SaltedAggregate', 'serial|idle');

-- Without GROUP BY there is exactly one row, whoever reads the input and even if it is empty.
SELECT same_rows('SELECT count(*), avg(n), sum(n / 4.0), min(n::text), var_samp(n) FROM ledger', 'SaltedAggregate');
SELECT same_rows('SELECT count(*), avg(n), sum(n / 4.0), min(n::text), var_samp(n) FROM ledger WHERE id < 0',
                 'SaltedAggregate');
SELECT same_rows('SELECT count(*) FROM ledger HAVING sum(id) < 0', 'SaltedAggregate', 'serial|idle');
SELECT same_rows('SELECT account, count(*) FROM ledger WHERE id < 0 GROUP BY account',
                 'SaltedAggregate', 'serial|idle');

-- Users' aggregates: an initial value, a polymorphic state, extra final arguments, and a state that turns NULL.
CREATE FUNCTION add_to_pair(int8[], int) RETURNS int8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ARRAY[$1[1] + 1, $1[2] + coalesce($2, -1)];
CREATE FUNCTION add_pairs(int8[], int8[]) RETURNS int8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ARRAY[$1[1] + $2[1], $1[2] + $2[2]];
CREATE AGGREGATE count_and_sum(int) (sfunc = add_to_pair, stype = int8[], combinefunc = add_pairs,
                                     initcond = '{0, 0}', parallel = safe);
CREATE FUNCTION larger(anyelement, anyelement) RETURNS anyelement LANGUAGE sql STRICT IMMUTABLE PARALLEL SAFE
    AS 'SELECT greatest($1, $2)';
CREATE FUNCTION describe(anyelement, anyelement) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$SELECT concat($1, ' of ', pg_typeof($2))$$;
CREATE AGGREGATE largest(anyelement) (sfunc = larger, stype = anyelement, combinefunc = larger,
                                      finalfunc = describe, finalfunc_extra, parallel = safe);
CREATE FUNCTION add_or_give_up(int8, int8) RETURNS int8 LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN $1 + $2;
CREATE AGGREGATE sum_unless_null(int8) (sfunc = add_or_give_up, stype = int8, combinefunc = add_or_give_up,
                                        initcond = '0', parallel = safe);
CREATE AGGREGATE negated_max(int) (sfunc = int4larger, stype = int, combinefunc = int4larger, finalfunc = int4um,
                                   parallel = safe);
SELECT same_rows($$SELECT account, count_and_sum(n), largest(n), largest(n::text), sum_unless_null(n),
                          count_and_sum(n) FILTER (WHERE id > 3900), negated_max(n)
                   FROM ledger GROUP BY account$$, 'SaltedAggregate');

-- One that is only parallel restricted runs in the leader.
CREATE AGGREGATE restricted_sum(int) (sfunc = int4pl, stype = int, combinefunc = int4pl, parallel = restricted);
SELECT same_rows('SELECT account, restricted_sum(n) FROM ledger GROUP BY account', 'SaltedAggregate', 'serial|idle');

DROP AGGREGATE count_and_sum(int), largest(anyelement), sum_unless_null(int8), negated_max(int), restricted_sum(int);
DROP FUNCTION add_to_pair, add_pairs, larger, describe, add_or_give_up;
DROP TABLE ledger;
