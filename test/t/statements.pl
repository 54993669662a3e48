# The view skewsalt.statements: what it counts, who sees it, and its bound.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
parallel_setup_cost = 0
parallel_tuple_cost = 0
min_parallel_table_scan_size = 0});
$node->start;

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub error_of
{
	my ($sql) = @_;
	return ($node->psql('postgres', $sql))[2];
}

sql(q{
	CREATE EXTENSION skewsalt;
	CREATE EXTENSION pg_stat_statements;
	CREATE ROLE alice IN ROLE pg_read_all_data;
	CREATE ROLE bob;
	CREATE TABLE clicks AS SELECT i % 3 AS user_id, i AS page FROM generate_series(1, 30000) i;
	ANALYZE});
like(error_of($_), qr/needs skewsalt in shared_preload_libraries/, "without preloading: $_")
  for 'TABLE skewsalt.statements', 'SELECT skewsalt.statements_reset()';

$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'pg_stat_statements, skewsalt'\nskewsalt.max_statements = 100");
$node->restart;

my $query = 'SELECT user_id, count(DISTINCT page) FROM clicks GROUP BY 1';
my $force = 'SET skewsalt.force = on; SET work_mem = "64MB"';

sub figures
{
	my ($columns, $text) = @_;
	return sql("SELECT $columns FROM skewsalt.statements JOIN pg_stat_statements USING (userid, dbid, queryid) "
		  . "WHERE starts_with(query, '${\ ($text // $query)}')");
}

sql("$force; $query; SET work_mem = 64; $query; EXPLAIN $query; SELECT skewsalt.compare('$query')");
is(figures('salted_calls, core_calls, spills, core_mean_ms, speedup'),
	'2|0|1||', 'each execution counts once, whatever its workers; EXPLAIN and compare() do not');
is(figures('abs(salted_calls * salted_mean_ms - total_exec_time) < 0.001'), 't', 'the times are those of pg_stat_statements');
sql("SET skewsalt.enable_aggregate = off; $query; RESET ALL; $force; SET skewsalt.control_rate = 1; $query; SELECT 1");
is(figures('salted_calls, core_calls, control_calls, speedup > 0'), '2|2|1|t', q{controls are among core's calls});
is(sql('SELECT sum(control_calls) FROM skewsalt.statements'), 1, 'a statement with no salted node is no control');
sql("SET skewsalt.track_statements = off; $query; RESET ALL; SET skewsalt.enabled = off; $query");
is(figures('calls, salted_calls + core_calls'), '6|4', 'tracking can be turned off');

sql("CREATE MATERIALIZED VIEW totals AS $query WITH NO DATA; $force; REFRESH MATERIALIZED VIEW totals");
is(figures('salted_calls, core_calls', 'REFRESH'), '1|0', 'a utility statement is counted under its own id');
my $refresh = figures('queryid', 'REFRESH');
sql("$force; SET skewsalt.excluded_queries = '$refresh'; REFRESH MATERIALIZED VIEW totals");
is(figures('salted_calls, core_calls', 'REFRESH'), '1|1', 'and is excluded by it');

sql("SET ROLE alice; $force; $query");
my $alices = q{SELECT salted_calls, queryid IS NULL FROM skewsalt.statements WHERE userid = 'alice'::regrole AND salted_calls > 0};
is(sql("SET ROLE alice; $alices"),             '1|f', 'a role sees its own ids');
is(sql("SET ROLE bob; $alices"),               '1|t', q{but not another's});
is(sql("SET ROLE pg_read_all_stats; $alices"), '1|f', 'unless it may read all statistics');
like(error_of("SET ROLE bob; $_"), qr/permission denied/, "an ordinary role may not $_")
  for 'SELECT skewsalt.statements_reset()', 'SET skewsalt.track_statements = off';

my $salted = 'SELECT count(*) FROM skewsalt.statements WHERE salted_calls > 0';
sql(join ';', map { 'SELECT 1' . ', 1' x $_ } 1 .. 350);
is(sql('SELECT count(*) BETWEEN 90 AND 100 FROM skewsalt.statements'), 't', 'the view is bounded');
is(sql($salted),                                                       3,   'and keeps the salted statements');

sql('SELECT skewsalt.statements_reset(dbid => 1)');
is(sql($salted), 3, 'a reset spares other databases');
sql("SELECT skewsalt.statements_reset(queryid => $refresh), skewsalt.statements_reset('alice'::regrole)");
is(sql($salted), 1, 'a reset can name a query or a role');
sql('SELECT skewsalt.statements_reset()');
is(sql($salted), 0, 'or remove everything');

# Without pg_stat_statements' tracking, EXECUTE has an id of its own.
my $insert = "SET pg_stat_statements.track_utility = off; $force; PREPARE p AS INSERT INTO clicks $query; EXECUTE p";
sql($insert);
my $id = sql('SELECT queryid FROM skewsalt.statements WHERE salted_calls > 0');
sql("SET skewsalt.excluded_queries = '$id'; $insert");
is(sql("SELECT salted_calls, core_calls FROM skewsalt.statements WHERE queryid = $id"),
	'1|1', 'a prepared write is counted under the id that excludes it');

# The trial.  Folding slow_to_plan() sets the least time of a planning.
sql(q{
	SELECT skewsalt.statements_reset();
	CREATE FUNCTION slow_to_plan() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.05); RETURN 0; END';
	CREATE TABLE shops AS SELECT i AS id, 'shop ' || i AS name FROM generate_series(1, 2000) i;
	CREATE TABLE sales AS SELECT i AS id, CASE WHEN i % 2 = 0 THEN 1 ELSE 1 + i % 2000 END AS shop FROM generate_series(1, 30000) i;
	ALTER TABLE shops ADD PRIMARY KEY (id);
	ALTER TABLE sales ADD PRIMARY KEY (id);
	CREATE INDEX ON sales (shop);
	ANALYZE shops, sales});

sub trial
{
	my ($columns, $script) = @_;
	sql("SELECT skewsalt.statements_reset(); SET max_parallel_workers_per_gather = 0; SET skewsalt.control_rate = 0.5; $script");
	return sql("SELECT $columns FROM skewsalt.trial JOIN skewsalt.statements s USING (userid, dbid, queryid)");
}

my $slow = 'SELECT count(DISTINCT name) FROM shops WHERE id > slow_to_plan()';
is(trial('coalesce(salted_mean_ms, control_mean_ms) >= 50, enough_calls', "$force; $slow"),
	't|f', 'planning is counted, and one call is not enough');
is( trial('trial.salted_calls + trial.control_calls, saved_ms IS NOT NULL, speedup_p10 > 0, speedup_p50 > 0, speedup_p90 > 0',
		"$force; PREPARE p AS $slow;" . 'EXECUTE p;' x 40),
	'40|t|t|t|t', 'each execution of a prepared statement is in one of the groups');

my $feed = q{SELECT s.* FROM sales s JOIN shops p ON p.id = s.shop WHERE p.name = '%s' ORDER BY s.id LIMIT 5;};
my $no_nodes = join '', map { "SET skewsalt.enable_$_ = off;" } qw(join scan early_stop);
is(trial('trial.salted_calls > 0, trial.control_calls > 0', $no_nodes . sprintf($feed, 'shop 1') x 40),
	't|t', 'a plan that only an estimate changed takes part');
is(trial('count(*)', $no_nodes . sprintf($feed, 'shop 8') x 5), 0, q{one that is still core's does not});

my $by_shop = 'SET plan_cache_mode = force_generic_plan; PREPARE p AS SELECT count(DISTINCT id % 999) FROM sales WHERE shop = $1;';
is(trial('trial.salted_calls + trial.control_calls, core_calls - s.control_calls, trial.control_calls > 0',
		$by_shop . 'EXECUTE p(1); EXECUTE p(8);' x 30),
	'30|30|t', q{of a generic plan, only the hot key's executions take part});

done_testing();
