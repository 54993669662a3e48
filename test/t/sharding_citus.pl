# A Citus coordinator and two workers, set up as docs/extensions.md says.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my ($section) = slurp_file('docs/extensions.md') =~ /^\#\#\ Citus\n(.*?)^\#\#\ /msx;
my ($configuration, $on_every_node, $on_coordinator, $shards_hot_keys) = $section =~ /^```\w+\n(.*?)^```/gms;
my ($coordinator, @workers) = map { PostgreSQL::Test::Cluster->new($_) } qw(coordinator worker_0 worker_1);

for my $node ($coordinator, @workers)
{
	$node->init;
	$node->append_conf(
		'postgresql.conf', qq{$configuration
citus.shard_count = 4
citus.local_hostname = '${\ $node->host}'
citus.node_conninfo = 'sslmode=disable'
max_connections = 40
log_statement = none
statement_timeout = 60s
min_parallel_table_scan_size = 0
parallel_setup_cost = 0});
	$node->start;
	$node->safe_psql('postgres', $on_every_node);
}
my %addresses = (
	host => $coordinator->host,
	port => $coordinator->port,
	map { ("host_$_" => $workers[$_]->host, "port_$_" => $workers[$_]->port) } 0, 1);
$coordinator->safe_psql('postgres', $on_coordinator,
	extra_params => [ map { ('-v', "$_=$addresses{$_}") } keys %addresses ]);

sub sql
{
	my ($sql) = @_;
	return $coordinator->safe_psql('postgres', $sql);
}

# The schema "whole" has the same rows on the coordinator alone.
sql(q{
	CREATE SCHEMA whole;
	CREATE TABLE whole.clicks AS
	SELECT CASE WHEN i % 2 = 0 THEN 7 ELSE i % 50000 END AS user_id, i % 997 AS page FROM generate_series(1, 160000) i;
	CREATE TABLE whole.users AS SELECT i AS id, i % 5 AS region FROM generate_series(1, 50000) i;
	INSERT INTO clicks TABLE whole.clicks;
	INSERT INTO users TABLE whole.users;
	ANALYZE clicks, users, whole.clicks, whole.users});

my $salted_calls = 'SELECT coalesce(sum(salted_calls), 0) FROM skewsalt.statements';

# How many of the workers run a salted plan for this.
sub salted_workers
{
	my ($sql) = @_;
	$_->safe_psql('postgres', 'SELECT skewsalt.statements_reset()') for @workers;
	sql($sql);
	return scalar grep { $_->safe_psql('postgres', $salted_calls) > 0 } @workers;
}

my %queries = (
	'distinct count' => 'SELECT user_id, count(DISTINCT page), sum(page) FROM clicks GROUP BY 1',
	'percentile' => 'SELECT user_id, percentile_disc(0.5) WITHIN GROUP (ORDER BY page) FROM clicks GROUP BY 1',
	'join' => 'SELECT region, count(*), max(page) FROM clicks JOIN users ON id = user_id GROUP BY 1',
	'outer join' => 'SELECT id, count(DISTINCT page) FROM users LEFT JOIN clicks ON id = user_id GROUP BY 1',
	'across shards' => 'SELECT page, count(DISTINCT user_id), avg(user_id) FROM clicks GROUP BY 1');
for my $name (sort keys %queries)
{
	my $query = "$queries{$name} ORDER BY 1";
	my $rows  = sql("SET search_path = whole; SET skewsalt.enabled = off; $query");

	ok(sql($query) eq $rows,                            "$name: the rows agree with core");
	ok(sql("SET skewsalt.force = on; $query") eq $rows, "$name: and with the coordinator forced");
	is(salted_workers($query), 2, "$name: both workers salt their tasks");
}

# Each of these puts another node in the shards' tasks.
sql('CREATE INDEX ON clicks (page); CREATE INDEX ON clicks (user_id, page); CREATE INDEX ON whole.clicks (user_id)');
my %tasks = (
	SaltedSort      => 'SELECT page, user_id FROM clicks ORDER BY page % 7, 1, 2 LIMIT 30000',
	SaltedWindow    => 'SELECT user_id, rank() OVER (PARTITION BY user_id ORDER BY page % 9) FROM clicks ORDER BY 1, 2',
	SaltedReduce    => 'SELECT count(*), sum(a.page) FROM clicks a JOIN clicks b USING (user_id) WHERE a.page < 9 AND b.page < 9',
	SaltedEarlyStop => 'SELECT page FROM clicks WHERE user_id > 8 ORDER BY page LIMIT 5',
	SaltedFeed      => 'SELECT page FROM clicks WHERE user_id IN (7, 9, 11) ORDER BY page LIMIT 5',
	SaltedSubquery  => 'SELECT id, (SELECT max(page) FROM clicks WHERE user_id = id) FROM users ORDER BY 1',
	SaltedCteScan => 'WITH w AS (SELECT page FROM clicks WHERE user_id = 7) '
	  . 'SELECT count(*) FROM w a WHERE page IN (SELECT page + 1 FROM w WHERE page > 3)');
my $forced = 'BEGIN; SET LOCAL citus.propagate_set_commands = local; '
  . join '', map { "SET LOCAL skewsalt.$_; " } 'force = on', 'debug_reduce = on', 'debug_turn_rows = 1';
for my $name (sort keys %tasks)
{
	my $start = $forced . ($name eq 'SaltedEarlyStop' ? 'SET LOCAL skewsalt.enable_sort = off;' : '');

	ok(sql("$start $tasks{$name}") eq sql("SET search_path = whole; SET skewsalt.enabled = off; $tasks{$name}"),
		"$name: the rows agree with core");
	like(sql("$start EXPLAIN $tasks{$name}"), qr/\($name\)/, "$name: it is in the plan");
}

# Citus refuses some of the forms into which these could be rewritten.
for my $query (
	'SELECT count(*) FROM users WHERE id NOT IN (SELECT page FROM clicks)',
	'SELECT id FROM users WHERE region < (SELECT avg(page) FROM clicks WHERE user_id = id) ORDER BY 1',
	'SELECT id FROM users EXCEPT SELECT page FROM clicks ORDER BY 1')
{
	ok(sql("$forced $query") eq sql("SET search_path = whole; SET skewsalt.enabled = off; $query"), $query);
}

my $deletion = 'DELETE FROM clicks USING users WHERE id = user_id AND region = 2';
my $remains  = 'SELECT count(*), sum(page) FROM clicks; ROLLBACK';
is( sql("$forced $deletion; $remains"),
	sql("BEGIN; SET search_path = whole; SET skewsalt.enabled = off; $deletion; $remains"),
	'a DELETE with a join agrees with core');

my $prepared = 'SET plan_cache_mode = force_generic_plan; '
  . 'PREPARE one AS SELECT count(DISTINCT page) FROM clicks WHERE user_id = $1; EXECUTE one(9); EXECUTE one(7)';
is(sql("SET skewsalt.control_rate = $_; $prepared"), sql("SET search_path = whole; $prepared"), "prepared, at a control rate of $_")
  for 0, 1;

my $query = $queries{'distinct count'};
like(sql("EXPLAIN $query"), qr/Citus Adaptive.*SaltedAggregate/s, q{EXPLAIN shows a task's nodes});
is(salted_workers("SET skewsalt.enabled = off; $query"), 2, q{the coordinator's setting stays there});
is(salted_workers("BEGIN; SET LOCAL citus.propagate_set_commands = local; SET LOCAL skewsalt.enabled = off; $query; END"),
	0, 'unless Citus propagates it');

like(sql($shards_hot_keys), qr/\Auser_id\|7\|[78]\d{4}$/m, q{the shards' hot keys lead with the hot user});
for my $call (q{hot_keys('clicks')}, q{hot_keys('clicks', 'page')}, 'hot_columns', 'skew_report')
{
	my (undef, undef, $notices) = $coordinator->psql('postgres', "SELECT * FROM skewsalt.$call", on_error_die => 1);
	like($notices, qr/distributed.*run_command_on_shards/s, "$call says where to look");
}
is(sql(q{SELECT sum(rows) FROM skewsalt.distribution('clicks', 'user_id')}), 160000, 'distribution reads the shards');
is(sql("SELECT reason FROM skewsalt.advise('$query') WHERE operation = 'query'"), 'distributed', 'advise says that the workers plan it');
is(sql("SELECT same_rows FROM skewsalt.compare('$query')"), 't', 'compare runs it');
like(sql("SELECT node FROM skewsalt.profile('$query')"), qr/Citus Adaptive/, 'and so does profile');

done_testing();
