# skewsalt beside pg_stat_statements and auto_explain, loaded before and after them.
use strict;
use warnings;

use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
work_mem = 128kB
parallel_setup_cost = 0
parallel_tuple_cost = 0
min_parallel_table_scan_size = 0
pg_stat_statements.track_planning = on
auto_explain.log_analyze = on
auto_explain.log_buffers = on
auto_explain.log_verbose = on
auto_explain.log_format = json
auto_explain.log_level = notice});
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE clicks AS
	SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS user_id FROM generate_series(1, 30000) i;
	CREATE TABLE users AS SELECT i AS id, i % 3 AS region FROM generate_series(1, 20000) i;
	VACUUM ANALYZE});

my $query = 'SELECT /*+ SHUFFLE_HASH(u) */ region, count(DISTINCT c.id) '
  . 'FROM clicks c JOIN users u ON u.id = c.user_id GROUP BY 1 ORDER BY 1';
my $rows = $node->safe_psql('postgres', $query);

sub plan_nodes
{
	my ($plan) = @_;
	return ($plan, map { plan_nodes($_) } @{ $plan->{Plans} // [] });
}

for my $libraries ('skewsalt, pg_stat_statements, auto_explain', 'auto_explain, pg_stat_statements, skewsalt')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;

	for my $workers (0, 2)
	{
		my $name     = "$libraries; $workers workers";
		my $settings = "SET skewsalt.force = on; SET max_parallel_workers_per_gather = $workers; "
		  . 'SET auto_explain.log_min_duration = 0';

		$node->safe_psql('postgres', 'SELECT pg_stat_statements_reset()');
		my (undef, $out, $err) = $node->psql('postgres', "$settings; $query", on_error_die => 1);
		is($out, $rows, "$name: the rows agree with core");

		# Workers log their part of the plan first.
		my @plans = $err =~ /^(\{$ .*? ^\})$/gmsx;
		my %logged = map { ($_->{'Custom Plan Provider'} // '') => $_ } plan_nodes(decode_json($plans[-1])->{Plan});
		is($logged{SaltedJoin}{Distribution}, 'Shuffle', "$name: the hint is followed");
		is($logged{SaltedJoin}{'Observed Hot Probe Keys'}[0]{Value}, 7, "$name: auto_explain logs the hot key");
		cmp_ok($logged{SaltedAggregate}{'Disk Usage'}, '>', 0, "$name: and the aggregate's counters");

		is( $node->safe_psql(
				'postgres', q{
				SELECT plans, calls, rows, temp_blks_written > 0, temp_blks_read > 0,
				       shared_blks_hit + shared_blks_read >= pg_relation_size('clicks') / 8192
				FROM pg_stat_statements WHERE query LIKE '%SHUFFLE_HASH%'}),
			'1|1|3|t|t|t',
			"$name: pg_stat_statements counts the query and its blocks");

		(undef, $out, $err) = $node->psql('postgres',
			"$settings; SELECT 1 FROM clicks c JOIN users u ON u.id = c.user_id LIMIT 1", on_error_die => 1);
		like("$out $err", qr/^1 .*SaltedJoin/s, "$name: auto_explain logs a join that LIMIT stopped");
	}
}

done_testing();
