# A shared CTE when its query is cancelled, or when temporary space or shared memory runs out.
use strict;
use warnings;

use Faults qw(%MODES $ALL_SEGMENTS start_server start_session finish_session core_rows shows_node is_tidy);
use Test::More;

my $node = start_server(
	q{
	CREATE TABLE events AS SELECT i AS id, repeat(md5(i::text), 8) AS pad FROM generate_series(1, 20000) i;
	VACUUM FREEZE ANALYZE},
	'work_mem = 256kB', 'max_connections = 12', 'autovacuum_max_workers = 1', 'max_wal_senders = 0');

my $with  = 'WITH c AS (SELECT * FROM events WHERE id > 9)';
my $query = "$with SELECT (SELECT max(pad) FROM c) || (SELECT sum(id) FROM c)";
my $rows  = core_rows($query);

# The settings for a fault, its query, and its message.
my %faults = (
	'file limit' => [ q{SET temp_file_limit = '64kB'}, $query, qr/temp_file_limit/ ],
	'failing reader' => [
		'RESET temp_file_limit',
		"$with SELECT (SELECT count(*) FROM c) + (SELECT sum(1 / (id - 15000)) FROM c)",
		qr/division by zero/
	],
	'timeout' => [
		q{SET statement_timeout = '300ms'},
		"$with SELECT count(*) FROM c a, c b, events e WHERE a.id + b.id < e.id",
		qr/statement timeout/
	]);

for my $mode (sort keys %MODES)
{
	shows_node($mode, '', $query, 'SaltedCteScan');
	for my $fault (sort keys %faults)
	{
		my ($settings, $failing, $message) = @{ $faults{$fault} };
		my ($out, $err) = finish_session(
			start_session(
				"$MODES{$mode}; $settings", $failing, "RESET ALL; $MODES{$mode}",
				q{SELECT leftovers('used')}, $query));
		like($err, $message, "$fault, $mode: the error names it");
		unlike($err, qr/WARNING/, "$fault, $mode: no warning");
		is($out, "nothing else\n$rows", "$fault, $mode: nothing is left, and the next query works");
	}
}

# Each of these subqueries keeps a segment until the statement ends, and the server has too few.
my $hogs    = join ' + ', ('(SELECT i FROM warm_up WHERE i = 1)') x $ALL_SEGMENTS;
my $starved = "SELECT CASE WHEN $hogs > 0 THEN (SELECT max(pad) FROM c) || (SELECT sum(id) FROM c) END";
for my $mode ('parallel', 'workers only')
{
	is($node->safe_psql('postgres', "$MODES{$mode}; $with $starved"),
		$rows, "no free segment, $mode: the leader alone gives core's rows");
}
like(
	$node->safe_psql('postgres', "$MODES{parallel}; EXPLAIN ANALYZE $with $starved"),
	qr/Workers Launched: 0\n(.*Buffers.*\n)?.*SaltedCteWrite/,
	'no free segment: the CTE had no workers');
is_tidy('shared CTE');

done_testing();
