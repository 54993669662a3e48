# Hot keys that are larger than the memory a process may have.
use strict;
use warnings;

use Faults qw(%MODES start_server core_rows shows_node is_tidy with_limit);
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

my @cases = map { [ $_, 'SaltedAggregate', $groupings{$_}, core_rows($groupings{$_}) ] } sort keys %groupings;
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

done_testing();
