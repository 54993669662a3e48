# Memory as the operating system sees it: hot keys under a cap on address space, then resident peaks.
use strict;
use warnings;

use Faults qw(%MODES start_server core_rows shows_node is_tidy with_limit);
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use Test::More;

my $headroom = 24 * 1024 * 1024;

# Both hot keys have 60 MB of rows.  The first comes after ANALYZE.
my $node = start_server(
	q{
	CREATE TABLE probe AS SELECT i AS k FROM generate_series(0, 50000) i;
	CREATE TABLE late AS SELECT i AS k, md5(i::text) AS pad FROM generate_series(1, 5000) i;
	CREATE TABLE nulls AS
	SELECT CASE WHEN i % 20 = 0 THEN i END AS k, repeat(md5(i::text), 20) AS pad FROM generate_series(1, 100000) i;
	VACUUM FREEZE ANALYZE;
	INSERT INTO late SELECT 0, repeat(md5(i::text), 20) FROM generate_series(1, 100000) i;
	VACUUM FREEZE late},
	'work_mem = 1MB');

my $joined = 'SELECT /*+ %s */ count(p.k), sum(ascii(b.pad) + coalesce(p.k, 1)) FROM probe p';
my %joins = (
	'a hot build key newer than the statistics' => "$joined JOIN late b USING (k)",
	'hot NULLs on the preserved side'           => "$joined RIGHT JOIN nulls b USING (k)");
my %groupings = (
	'a new hot group\'s distinct values' =>
	  'SELECT count(DISTINCT pad) FROM late GROUP BY k HAVING count(*) > 1',
	'a percentile of the NULL group' =>
	  'SELECT md5(percentile_disc(0.5) WITHIN GROUP (ORDER BY pad)) FROM nulls GROUP BY k HAVING count(*) > 1'
);
my %windows = (
	'a window over a new hot partition' => 'SELECT sum(hashtext(concat(p, n))) FROM (SELECT lead(pad, 3) OVER w p, '
	  . 'count(*) OVER w n FROM late WINDOW w AS (PARTITION BY k ORDER BY pad)) s',
	'the NULL partition, all of whose rows tie for first' =>
	  'SELECT sum(hashtext(pad)) FROM (SELECT pad, rank() OVER (PARTITION BY k) r FROM nulls) s WHERE r <= 1');

my @cases = map { [ $_, 'SaltedAggregate', $groupings{$_}, core_rows($groupings{$_}) ] } sort keys %groupings;
push @cases, map { [ $_, 'SaltedWindow', $windows{$_}, core_rows($windows{$_}) ] } sort keys %windows;
for my $name (sort keys %joins)
{
	my $rows = core_rows(sprintf $joins{$name}, '');
	push @cases, map { [ "$name, $_", 'SaltedJoin', sprintf($joins{$name}, $_), $rows ] } 'BROADCAST(b)',
	  'SHUFFLE_HASH(b)';
}

sub check_under_cap
{
	for my $name (sort keys %joins)
	{
		my (undef, undef, $err) = $node->psql('postgres',
			'SET max_parallel_workers_per_gather = 0; ' . sprintf $joins{$name}, 'NO_SKEW BROADCAST(b)');
		like($err, qr/out of memory/, "$name: the cap is too low for core's hash join");
	}
	for my $case (@cases)
	{
		my ($name, $salted, $query, $rows) = @$case;
		for my $mode ('serial', 'parallel')
		{
			shows_node($mode, '', $query, $salted);
			is($node->safe_psql('postgres', "$MODES{$mode}; $query"), $rows, "$name, $mode");
		}
	}
	return;
}

# A limit on address space counts shared memory too.
my ($idle_kb) = $node->safe_psql('postgres', q{SELECT pg_read_file('/proc/self/status')}) =~ /VmSize:\s*(\d+)/;
with_limit('as', $idle_kb * 1024 + $headroom, \&check_under_cap);
is_tidy('under the cap');

my @columns = map { "c$_" } 1 .. 200;
$node->safe_psql(
	'postgres', qq{
	SET skewsalt.enabled = off;
	CREATE TABLE sudden AS
	SELECT i, i % 3 AS k, n, repeat(md5(i::text), n) AS body, ARRAY[i % 5] AS tags
	FROM generate_series(1, 6000) i, LATERAL (SELECT CASE WHEN i > 5600 THEN 8000 ELSE 1 END) AS width (n);
	CREATE TABLE wide (k int, @{[ join ', ', map { "$_ int DEFAULT 1" } @columns ]}) PARTITION BY HASH (k);
	@{[ map { "CREATE TABLE wide_$_ PARTITION OF wide FOR VALUES WITH (MODULUS 128, REMAINDER $_);" } 0 .. 127 ]}
	INSERT INTO wide (k) SELECT generate_series(1, 5000);
	ANALYZE sudden, wide});

# Runs a query in a new process.  Returns the kB of its peak private memory, and the largest that a node reported.
sub peaks
{
	my ($enabled, $query) = @_;
	my $output = $node->safe_psql(
		'postgres', qq{
		$MODES{serial}; SET work_mem = '4MB'; SET skewsalt.enabled = $enabled;
		EXPLAIN (ANALYZE, TIMING OFF) $query;
		SELECT pg_read_file('/proc/self/status')});
	my %kb = $output =~ /^(VmHWM|RssShmem|RssFile):\s*(\d+)/gm;
	return ($kb{VmHWM} - $kb{RssShmem} - $kb{RssFile}, max($output =~ /Peak Memory Usage: (\d+)kB/g));
}

# Each of these takes 100 MB or more if 400 wide values, or all the partitions' columns, are held at once.
my $budget_kb = 8 * 1024;
my %hungry = (
	'toasted values after short ones' => q{SELECT k, length(max(body || 'x')) FROM sudden GROUP BY k},
	'toasted values read from slots' =>
	  q{SELECT k, length(max(body || 'x')) FROM (SELECT * FROM sudden ORDER BY i) s GROUP BY k},
	'the garbage of a transition function' => 'SELECT k, length(max(body)) FROM sudden GROUP BY k',
	'large arguments from small values'    => q{SELECT k, count(repeat(md5(i::text), n)) FROM sudden GROUP BY k},
	'large keys from small values'         => q{SELECT count(*) FROM sudden GROUP BY repeat(repeat('x', 32), n)},
	'large values within a condition' =>
	  q{SELECT k, count(*) FROM sudden WHERE repeat(md5(i::text), n) <> md5(k::text) GROUP BY k},
	'large join keys' =>
	  q{SELECT /*+ BROADCAST(b) */ FROM sudden a LEFT JOIN late b ON repeat(md5(a.i::text), a.n) = b.pad AND b.k > 0},
	'long sums of short numerics' => 'SELECT sum(CASE WHEN i = 1 THEN 1e100000 ELSE 1 END) OVER (ORDER BY i) FROM sudden',
	'expanded arrays' => 'SELECT count(*) FROM (SELECT FROM generate_series(1, 30), sudden GROUP BY tags || k) g',
	'200 columns of 128 partitions' => 'SELECT ' . join(', ', map { "sum($_)" } @columns) . ' FROM wide GROUP BY k % 5');

# The last one counts in full, however little of it is used.
my $huge_page_kb = 2048;

for my $name (sort keys %hungry)
{
	my ($core_kb) = peaks('off', $hungry{$name});
	my ($kb, $reported_kb) = peaks('on', $hungry{$name});

	ok(defined $reported_kb, "$name: a salted node runs") or next;
	cmp_ok($kb, '<', $core_kb + $budget_kb, "$name: within a budget of core's memory");
	cmp_ok($kb - $core_kb, '<', $reported_kb + 2048 + $huge_page_kb, "$name: EXPLAIN accounts for the difference");
}

# Returns whether each query's process had advised Linux of huge pages when the query ended.
sub advises_huge_pages
{
	my @queries = map { "SELECT count(*) > 0 AND pg_read_file('/proc/self/smaps') ~ 'VmFlags:.* hg' FROM ($_) s" } @_;
	return $node->safe_psql('postgres', join ';', $MODES{serial}, "SET work_mem = '64MB'", @queries) =~ s/\n//gr;
}

my $few_groups = 'SELECT k % 10, count(*) FROM probe GROUP BY 1';
my $many_groups = 'SELECT i * 1000, count(*) FROM generate_series(1, 500000) i GROUP BY 1';

SKIP:
{
	skip 'no transparent huge pages', 3 if !-d '/sys/kernel/mm/transparent_hugepage';
	is(advises_huge_pages('SELECT k, count(*) FROM (SELECT k FROM nulls ORDER BY k LIMIT 5) n GROUP BY k % 2, k'),
		't', 'a new process takes huge pages for a costly plan of few batches');
	is(advises_huge_pages(($few_groups) x 3), 'tff', 'a statement that reuses memory takes none');
	like(advises_huge_pages($few_groups, 'SELECT pg_sleep(2)', $many_groups), qr/^t.t$/, 'one that needs more does');
}

done_testing();
