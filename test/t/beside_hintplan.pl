# skewsalt beside pg_hint_plan, which reads the same comments, loaded before and after it.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE TABLE clicks AS
	SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS user_id FROM generate_series(1, 30000) i;
	CREATE TABLE users AS SELECT i AS id, i % 3 AS region FROM generate_series(1, 20000) i;
	CREATE TABLE regions AS SELECT i AS id FROM generate_series(0, 2) i;
	CREATE INDEX ON users (id);
	CREATE TABLE visits AS TABLE clicks;
	CREATE INDEX ON visits (user_id, id);
	CREATE INDEX ON clicks (id);
	CREATE INDEX ON clicks (user_id);
	VACUUM ANALYZE});

my $query = 'region, count(DISTINCT c.id) FROM clicks c JOIN users u ON u.id = c.user_id '
  . 'JOIN regions r ON r.id = region GROUP BY 1 ORDER BY 1';
my $rows = $node->safe_psql('postgres', "SELECT $query");

# The scans of the first join lie side by side at the same depth.
my %plans = (
	'Leading(c u r)' => qr/^(\ +)->\ +Seq\ Scan\ on\ (?:clicks\ c|users\ u)\n\1->\ +Seq\ Scan\ on\ (?:clicks|users)/mx,
	'Leading(c u r) HashJoin(c u)'     => qr/SaltedJoin.*SaltedJoin/s,
	'Leading(c u r) MergeJoin(c u)'    => qr/Merge Join/,
	'Leading(((c u) r)) NestLoop(c u)' => qr/Nested Loop/,
	'IndexScan(u)'                     => qr/SaltedJoin.*Index Scan/s,
	'BROADCAST(u)'                     => qr/Distribution: Broadcast/,
	'NO_SKEW'                          => qr/\A(?!.*Salted)/s);

# These nodes would read a table in another way, or join in another order, than a hint asks for.
my $first_page = 'id FROM clicks c WHERE user_id = 7 ORDER BY id LIMIT 3';
my $feed       = 'id FROM visits v WHERE user_id IN (7, 9) ORDER BY id LIMIT 3';
my $pairs      = 'count(*), sum(c.id) FROM clicks c JOIN clicks u USING (user_id) WHERE u.id < 90';
my $probed     = 'sum(v.id) FROM users u JOIN visits v ON v.user_id = u.id WHERE u.id % 3 = 0';
my @pinned     = (
	[ 'SeqScan(c)',                 $first_page, qr/SaltedEarlyStop/, qr/\A(?!.*Index).*Seq Scan on clicks/s ],
	[ 'IndexScan(c clicks_id_idx)', $first_page, qr/SaltedEarlyStop/, qr/\A(?!.*(?:Seq Scan|user_id_idx)).*clicks_id_idx/s ],
	[ 'SeqScan(v)',                 $feed,       qr/SaltedFeed/,      qr/\A(?!.*Index).*Seq Scan on visits/s ],
	[ 'MergeJoin(c u)',             $pairs,      qr/SaltedReduce/,    qr/Merge Join/ ],
	[ 'NestLoop(c u)',              $pairs,      qr/SaltedReduce/,    qr/Nested Loop/ ],
	[ 'SeqScan(v)',                 $probed,     qr/Probe Index/,     qr/\A(?!.*Index).*Seq Scan on visits/s ],
	[ 'NestLoop(u v)',              $probed,     qr/SaltedJoin/,      qr/\A(?!.*SaltedJoin).*Nested Loop/s ]);

for my $load (q{LOAD 'pg_hint_plan'; LOAD 'skewsalt'}, q{LOAD 'skewsalt'; LOAD 'pg_hint_plan'})
{
	for my $hint (sort keys %plans)
	{
		my $hinted = "SELECT /*+ $hint */ $query";
		my (undef, $out, $messages) =
		  $node->psql('postgres', "$load; $hinted; EXPLAIN (COSTS OFF) $hinted", on_error_die => 1);

		is(substr($out, 0, length $rows), $rows, "$load: $hint gives core's rows");
		like($out, $plans{$hint}, "$load: $hint is followed");
		unlike($messages, qr/WARNING/, "$load: $hint draws no warning");
	}
	for my $case (@pinned)
	{
		my ($hint, $rest, $unhinted, $followed) = @$case;
		my $start = "$load; SET skewsalt.debug_turn_rows = 1; SET skewsalt.debug_reduce = on;";

		like($node->safe_psql('postgres', "$start EXPLAIN SELECT $rest"), $unhinted, "$load: the node is used without $hint");
		like($node->safe_psql('postgres', "$start EXPLAIN (COSTS OFF) SELECT /*+ $hint */ $rest"), $followed, "$load: and $hint holds");
		is( $node->safe_psql('postgres', "$start SELECT /*+ $hint */ $rest"),
			$node->safe_psql('postgres', "SELECT $rest"),
			"$load: with core's rows");
	}
	my (undef, $out, $messages) = $node->psql('postgres', "$load; /*+ Leading(c u r) MergeJoin(c u) */ EXPLAIN SELECT $query");
	like($out, qr/SaltedAggregate.*Merge Join/s, "$load: a comment before the statement is followed");
	is($messages, '', "$load: and draws no message");
}

done_testing();
