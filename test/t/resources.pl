# Salted queries when temporary space, shared memory or workers run out.
use strict;
use warnings;

use Faults
  qw(%MODES $WORKERS $ALL_SEGMENTS start_server start_session finish_session core_rows shows_node is_tidy with_limit);
use Test::More;

my $node = start_server(
	q{
	CREATE TABLE events AS
	SELECT i AS id, CASE WHEN i % 2 = 0 THEN 7 WHEN i % 5 > 0 THEN i END AS k, repeat(md5(i::text), 8) AS pad
	FROM generate_series(1, 30000) i;
	VACUUM FREEZE ANALYZE},
	'work_mem = 256kB', 'max_connections = 12', 'autovacuum_max_workers = 1', 'max_wal_senders = 0');

# Each gives one number, and stores several megabytes.
my @queries = (
	[ 'SaltedAggregate', 'SELECT count(DISTINCT pad) FROM events GROUP BY k HAVING count(*) > 9000' ],
	[
		'SaltedAggregate',
		'SELECT hashtext(percentile_disc(0.3) WITHIN GROUP (ORDER BY pad)) FROM events'
	],
	[
		'SaltedJoin',
		'SELECT sum(hashtext(concat(a.pad, b.pad))) FROM events a FULL JOIN events b ON a.id = b.k'
	],
	[
		'SaltedWindow',
		'SELECT sum(hashtext(p)) FROM (SELECT lag(pad) OVER (PARTITION BY k ORDER BY id) p FROM events) s'
	],
	[ 'SaltedSort', 'SELECT sum(hashtext(pad)) FROM (SELECT pad FROM events ORDER BY k, id OFFSET 999) s' ],
	[
		'SaltedExchange',
		'SELECT sum(hashtext(pad)) FROM (SELECT /*+ REBALANCE(4, k) */ k, pad FROM events) s'
	]);
my %rows = map { $_->[1] => core_rows($_->[1]) } @queries;

# Each query must fail with the message, leave nothing behind, and work once it has the remedy.
sub all_fail
{
	my ($fault, $modes, $settings, $message, $remedy) = @_;
	for my $mode (@$modes)
	{
		for my $query (map { $_->[1] } @queries)
		{
			my ($out, $err) = finish_session(
				start_session(
					"$MODES{$mode}; $settings", $query, q{SELECT leftovers('used')}, $remedy, $query));
			like($err, $message, "$fault, $mode: the error names it in $query");
			unlike($err, qr/WARNING/, "$fault, $mode: no warning");
			is($out, "nothing else\n$rows{$query}", "$fault, $mode: nothing is left, and the next query works");
		}
	}
	return is_tidy($fault);
}

# The query has workers and room in its budget, but must write to files to give core's rows.
sub spills_instead
{
	my ($fault, $mode, $query, $rows) = @_;
	my ($out, $err) = finish_session(
		start_session(
			"$MODES{$mode}; SET work_mem = '256MB'",
			$query, "EXPLAIN ANALYZE $query", q{SELECT leftovers('used')}));
	like($out, qr/\A\Q$rows\E\n.*\nnothing else\z/s, "$fault, $mode: the rows agree with core, and nothing is left");
	like($out, qr/Workers Launched: [1-9](?!.*Workers Launched).*Disk Usage: [1-9]/s, "$fault, $mode: it spills");
	return is($err, '', "$fault, $mode: no error or warning");
}

for my $mode (sort keys %MODES)
{
	shows_node($mode, '', $_->[1], $_->[0]) for @queries;
}

all_fail('temp_file_limit', [ sort keys %MODES ], q{SET temp_file_limit = '500kB'},
	qr/temporary file size exceeds "?temp_file_limit/, 'RESET temp_file_limit');

# The rows that tie are sorted whole by the second way, which then spills.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE pages AS SELECT i AS id, i / 5000 AS day, (i < 5000)::int AS old, repeat(md5(i::text), 8) AS pad
	FROM generate_series(1, 60000) i;
	CREATE INDEX ON pages (day);
	CREATE INDEX ON pages (old, pad);
	ANALYZE pages});
for (
	[ 'SaltedEarlyStop', 'old = 1 ORDER BY day DESC FETCH FIRST 9 ROWS WITH TIES' ],
	[ 'SaltedFeed',      'old IN (0, 1) ORDER BY pad LIMIT 9000' ])
{
	my $query    = "SELECT sum(hashtext(pad)) FROM (SELECT pad FROM pages WHERE $_->[1]) s";
	my $settings = 'SET skewsalt.force = off; SET skewsalt.debug_turn_rows = 20; SET enable_bitmapscan = off';
	shows_node('serial', $settings, $query, $_->[0]);
	my ($out, $err) = finish_session(
		start_session(
			"$MODES{serial}; $settings; SET temp_file_limit = '500kB'",
			$query, q{SELECT leftovers('used')}, 'RESET temp_file_limit', $query));
	like($err, qr/temporary file size exceeds/, "$_->[0]: the error names temp_file_limit");
	is($out, "nothing else\n" . core_rows($query), "$_->[0]: nothing is left, and the next query works");
}
is_tidy('first rows');

# The server treats a limit on the size of files as a full disk.  It holds for segments too.
my $in_private_memory = q{SET work_mem = '256MB'; SET max_parallel_workers_per_gather = 0};
with_limit(
	'fsize', 1_500_000,
	sub {
		all_fail('full disk', [ sort keys %MODES ], '',
			qr/could not write to file "base\/pgsql_tmp.*": (No space left|File too large)/,
			$in_private_memory);
	});

# Segments of 12MB in all can be had.  What is left of the rows fits in a file, even if one process gets it all.
my $longer = 'SELECT count(DISTINCT pad || left(pad, 40)) FROM events GROUP BY k HAVING count(*) > 9000';
with_limit(
	'fsize', 4_000_000,
	sub {
		spills_instead('full shared memory', $_, $longer, $rows{ $queries[0][1] })
		  for 'parallel', 'workers only';
	});
is_tidy('full shared memory');

# The segments are measured when the statement has its result, and all its Gathers still hold theirs.
$node->safe_psql(
	'postgres', q{
	CREATE FUNCTION segment_bytes(after bigint) RETURNS numeric STABLE PARALLEL RESTRICTED
	SET skewsalt.enabled = off SET max_parallel_workers_per_gather = 0
	RETURN (SELECT sum(size) FROM pg_ls_dir('pg_dynshmem') name, pg_stat_file('pg_dynshmem/' || name))});

sub shared_megabytes
{
	my ($setting, $stores) = @_;
	my $settings = "SET work_mem = '256MB'; SET $setting";
	$stores //= 'SELECT count(DISTINCT a.pad || b.pad) FROM events a JOIN events b USING (pad)';
	my $query = "SELECT n, segment_bytes(n) FROM (SELECT ($stores) + ($stores) AS n OFFSET 0) s";
	shows_node('parallel', $settings, $query, $_) for 'SaltedAggregate', 'SaltedJoin';
	my ($before, $rows, $after) = split /[|\n]/,
	  $node->safe_psql('postgres', "$MODES{parallel}; $settings; SELECT segment_bytes(0); $query");
	is($rows, 60000, "$setting: every row is counted");
	return ($after - $before) / 2**20;
}
cmp_ok(shared_megabytes(q{skewsalt.max_shared_memory = '1GB'}), '>', 32, 'the statement can use much shared memory');

# Core has a few small segments of its own, with a queue for each planned worker.
my $without_workers = shared_megabytes('max_parallel_workers = 0');
cmp_ok($without_workers, '<', 1.5 + $WORKERS / 4, 'nodes that get no workers take no segment');
cmp_ok(shared_megabytes(q{skewsalt.max_shared_memory = '12MB'}) - $without_workers,
	'<=', 12.5 + $WORKERS / 32, 'max_shared_memory holds for the rows of the whole statement');

# Each join's table would take 2MB, and its stored rows less.
my $tables = 'SELECT /*+ BROADCAST(b) */ count(DISTINCT a.id + least(b.c1, b.c2, b.c3, b.c4, b.c5, b.c6, 0)) FROM events a JOIN wide b USING (id)';
$node->safe_psql('postgres',
	'CREATE TABLE wide AS SELECT id, id c1, id c2, id c3, id c4, id c5, id c6 FROM events; ANALYZE wide');
my ($shared, $copied) =
  map { shared_megabytes('skewsalt.max_shared_memory = ' . int($_ * 1024 / $WORKERS), $tables) - $without_workers } 6, 1;
cmp_ok($shared, '>', 4, 'a shared table may take that much for each worker');
cmp_ok($copied, '<', 1.5, 'and no more');

# Each subquery's Gather keeps its segment until the statement ends, and the server has too few.
sub after_hogs
{
	my ($count, $value) = @_;
	my $hogs = join ' + ', ('(SELECT i FROM warm_up WHERE i = 1)') x $count;
	return "SELECT CASE WHEN $hogs > 0 THEN $value END";
}
my $all     = join ', ', map { "($_->[1])" } @queries;
my $starved = after_hogs($ALL_SEGMENTS, "concat_ws(' ', $all)");
my ($starved_rows, $left, @plan) = split /\n/,
  $node->safe_psql('postgres', "$MODES{parallel}; $starved; SELECT leftovers('used'); EXPLAIN ANALYZE $starved");
is($starved_rows, join(' ', map { $rows{ $_->[1] } } @queries), 'no free segment: the rows agree with core');
is($left, 'nothing else', 'no free segment: nothing is left');
like($_, qr/Workers Launched: 0.*Parallel Custom Scan/s, 'no free segment: the leader ran alone')
  for (split /InitPlan/, "@plan")[ -@queries .. -1 ];

# The query's Gather gets the last segment, so even what its participants must share goes to a file.
my ($fewest, $most) =
  map { $node->safe_psql('postgres', after_hogs($_, '(TABLE segments)')) } 1, $ALL_SEGMENTS;
spills_instead('last segment', 'parallel', after_hogs($most - $fewest, "($_->[1])"), $rows{ $_->[1] })
  for @queries;
is_tidy('last segment');

# Another session takes every worker.
my $worker_hog = start_session(
	'SET max_parallel_workers_per_gather = ' . 2 * $WORKERS,
	'SELECT FROM events WHERE pg_sleep(id + 3600) IS NULL');
$node->poll_query_until('postgres', "SELECT count(leader_pid) = 2 * $WORKERS FROM pg_stat_activity")
  or die 'the workers did not start';
for my $mode ('parallel', 'workers only')
{
	for my $query (map { $_->[1] } @queries)
	{
		like(
			$node->safe_psql('postgres', "$MODES{$mode}; $query; EXPLAIN ANALYZE $query"),
			qr/\A\Q$rows{$query}\E\n.*Workers Launched: 0.*Parallel Custom Scan/s,
			"no free worker, $mode: the leader alone gives the rows of $query");
	}
}
$node->safe_psql('postgres', 'SELECT pg_cancel_backend(max(leader_pid)) FROM pg_stat_activity');
finish_session($worker_hog);
is_tidy('no free worker');

# Eight sessions compete for the workers of two, each starting at another query.
my @sessions;
for my $i (0 .. 7)
{
	my @own = map { $queries[ ($i + $_) % @queries ][1] } 0 .. 2 * $#queries + 1;
	my $mode = $i % 3 ? 'parallel' : 'workers only';
	push @sessions, [ start_session($MODES{$mode}, @own), join "\n", @rows{@own} ];
}
is_deeply([ finish_session($_->[0]) ], [ $_->[1], '' ], 'many at once: the rows agree with core')
  for @sessions;
is_tidy('many at once');

ok(!$node->log_contains(qr/terminated by signal|TRAP:|PANIC:/), 'no process crashed');
done_testing();
