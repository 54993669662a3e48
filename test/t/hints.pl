# Hints beside foreign tables, and the warnings that depend on the server's version.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', 'session_preload_libraries = skewsalt');
$node->start;

# Planning never connects to the foreign server.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE fact AS SELECT i % 5 AS k FROM generate_series(1, 100) i;
	CREATE TABLE dim AS SELECT i AS k FROM generate_series(0, 4) i;
	ANALYZE;
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER elsewhere FOREIGN DATA WRAPPER postgres_fdw OPTIONS (fdw_startup_cost '1e6');
	CREATE USER MAPPING FOR PUBLIC SERVER elsewhere;
	CREATE FOREIGN TABLE remote (k int) SERVER elsewhere;});
my $major = $node->safe_psql('postgres', q{SELECT current_setting('server_version_num')::int / 10000});

# A query's plan, followed by its warnings.
sub explained
{
	my (undef, $plan, $warnings) =
	  $node->psql('postgres', 'EXPLAIN (COSTS OFF) ' . shift, on_error_die => 1);
	return "$plan\n$warnings";
}

my $remote_join = 'SELECT %s count(*) FROM remote a JOIN remote b USING (k)';
unlike(explained(sprintf $remote_join, ''), qr/Join/, 'a join is pushed down without a hint');
like(
	explained(sprintf $remote_join, '/*+ MERGE(b) */'),
	qr/Merge Join(?!.*WARNING)/s,
	'a hinted join is not pushed down');

my $gated = explained(
	'SELECT /*+ SHUFFLE_REPLICATE_NL(b) */ * FROM fact a JOIN remote b USING (k) WHERE now() IS NOT NULL');
like(
	$gated,
	$major < 17 ? qr/the join with "b" has a condition on no column/ : qr/Nested Loop(?!.*WARNING)/s,
	'a constant condition beside a foreign table');

my $anti = explained(
	'SELECT /*+ NO_SKEW BROADCAST(d) */ * FROM dim d WHERE NOT EXISTS (SELECT FROM fact f WHERE f.k = d.k)');
like(
	$anti,
	$major < 16 ? qr/this type of join cannot build on "d"/ : qr/Hash Right Anti Join(?!.*WARNING)/s,
	'building on the outer side of an anti-join');

done_testing();
