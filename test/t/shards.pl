# A table partitioned over two postgres_fdw servers, set up as docs/extensions.md says.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my ($section) = slurp_file('docs/extensions.md') =~ /^\#\#\ postgres_fdw\n(.*?)^\#\#\ /msx;
my ($shard_setup, $coordinator_setup) = $section =~ /^```sql\n(.*?)^```/gms;
my ($coordinator, @shards) = map { PostgreSQL::Test::Cluster->new($_) } qw(coordinator shard_0 shard_1);
my @variables = ('-v', 'dbname=postgres');

for my $i (0, 1)
{
	$shards[$i]->init;
	$shards[$i]->append_conf('postgresql.conf',
		"shared_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0");
	$shards[$i]->start;
	$shards[$i]->safe_psql('postgres', $shard_setup);
	push @variables, '-v', "host_$i=" . $shards[$i]->host, '-v', "port_$i=" . $shards[$i]->port;
}
$coordinator->init;
$coordinator->start;
$coordinator->safe_psql('postgres', $coordinator_setup, extra_params => \@variables);

# Each shard gets a hot user.  The schema "whole" has the same rows on one server without skewsalt.
$coordinator->safe_psql(
	'postgres', q{
	CREATE SCHEMA whole;
	CREATE TABLE whole.clicks AS
	SELECT CASE WHEN i % 2 = 0 THEN 1 + i % 4 WHEN i % 9 > 0 THEN i END AS user_id, i % 997 AS page
	FROM generate_series(1, 80000) i;
	CREATE TABLE whole.users AS SELECT i AS id, i % 5 AS region FROM generate_series(1, 40000) i;
	ALTER SERVER shard_0 OPTIONS (batch_size '5000');
	ALTER SERVER shard_1 OPTIONS (batch_size '5000');
	INSERT INTO clicks TABLE whole.clicks;
	INSERT INTO users TABLE whole.users;
	ANALYZE clicks, users, whole.clicks, whole.users});
$_->safe_psql('postgres', 'VACUUM ANALYZE') for @shards;

sub sorted_rows
{
	my ($settings, $query) = @_;
	return [ sort split /\n/, $coordinator->safe_psql('postgres', "$settings; $query") ];
}

sub runs_on_shards
{
	my ($name, $settings, $query, @nodes) = @_;
	my @offsets = map { -s $_->logfile } @shards;

	is_deeply(sorted_rows($settings, $query), sorted_rows('SET search_path = whole', $query),
		"$name: the rows agree with core");
	for my $i (0, 1)
	{
		# The log also has the plans that the coordinator only asked about.
		my @run = slurp_file($shards[$i]->logfile, $offsets[$i]) =~ /Query Text: DECLARE.*\n((?:\t.*\n)+)/g;
		like("@run", qr/Custom Scan \($_\)/, "$name: shard $i ran $_") for @nodes;
	}
	return;
}

for my $coordinator_has ('core', 'skewsalt')
{
	my $settings = $coordinator_has eq 'skewsalt' ? q{LOAD 'skewsalt'} : '';
	runs_on_shards("aggregate under $coordinator_has",
		$settings, 'SELECT user_id, count(DISTINCT page), sum(page) FROM clicks GROUP BY 1', 'SaltedAggregate');
	runs_on_shards("percentile under $coordinator_has",
		$settings, 'SELECT user_id, percentile_disc(0.5) WITHIN GROUP (ORDER BY page) FROM clicks GROUP BY 1',
		'SaltedAggregate');
	runs_on_shards("join under $coordinator_has",
		$settings, 'SELECT id, region, page FROM clicks JOIN users ON id = user_id', 'SaltedJoin');
	runs_on_shards("both under $coordinator_has",
		$settings, 'SELECT id, count(DISTINCT page) FROM users LEFT JOIN clicks ON id = user_id GROUP BY 1',
		'SaltedJoin', 'SaltedAggregate');
}

my $across = 'SELECT page, count(DISTINCT user_id) FROM clicks GROUP BY 1';
like($coordinator->safe_psql('postgres', "LOAD 'skewsalt'; EXPLAIN $across"),
	qr/SaltedAggregate.*Foreign Scan/s, 'a grouping across the shards is salted on the coordinator');
runs_on_shards('across the shards', q{LOAD 'skewsalt'}, $across);

done_testing();
