# Planning grows as core's does: each dimension of a query is doubled, and the peak memory compared.
use strict;
use warnings;

use Faults qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;

# Two forms may be planned, and each has paths of ours beside core's.
my $factor = 4;
my $allowance_kb = 8 * 1024;

sub partitioned_table
{
	my ($count) = @_;
	return "CREATE TABLE parts_$count (LIKE t) PARTITION BY HASH (k);",
	  (map { "CREATE TABLE parts_${count}_$_ PARTITION OF parts_$count FOR VALUES WITH (MODULUS $count, REMAINDER $_);" }
		  0 .. $count - 1),
	  "INSERT INTO parts_$count TABLE t;";
}

my $node = start_server(
	qq{
	CREATE TABLE t AS
	SELECT i AS id, CASE WHEN i % 2 = 0 THEN 0 ELSE i % 1000 END AS k, i % 7 AS v FROM generate_series(1, 20000) i;
	@{[ map { partitioned_table($_) } 50, 100 ]}
	ANALYZE},
	'work_mem = 64kB');

# Joins the pattern's copies, in which # stands for 1 to $count.
sub repeated
{
	my ($count, $separator, $pattern) = @_;
	return join $separator, map { $pattern =~ s/#/$_/gr } 1 .. $count;
}

# Puts the pattern in place of its own "...".  # stands for the level, and ^ for the one above.
sub nested
{
	my ($depth, $pattern, $query) = @_;
	for my $level (reverse 1 .. $depth)
	{
		$query = $pattern =~ s/#/$level/gr =~ s/\^/$level - 1/ger =~ s/\.\.\./$query/r;
	}
	return $query;
}

sub hinted
{
	my ($hints) = @_;
	return "SELECT $hints a.k, count(*) FROM t a JOIN t b USING (k) JOIN t c USING (k) GROUP BY a.k";
}

# For each dimension, a size and the query of any size.
my %dimensions = (
	'nested NOT IN' => [ 10, sub { nested(shift, 'SELECT k FROM t WHERE k NOT IN (...)', 'SELECT k FROM t') } ],
	'flat NOT IN' =>
	  [ 100, sub { 'SELECT k FROM t WHERE ' . repeated(shift, ' AND ', 'k NOT IN (SELECT id FROM t WHERE v <> #)') } ],
	'set operations' => [ 100, sub { repeated(shift, ' EXCEPT ', 'SELECT k FROM t WHERE v <> #') } ],
	'windows' =>
	  [ 50, sub { 'SELECT ' . repeated(shift, ', ', 'sum(v) OVER (PARTITION BY k + # ORDER BY id)') . ' FROM t' } ],
	'nested LATERALs' => [
		20,
		sub {
			'SELECT * FROM t t0, LATERAL ('
			  . nested(shift, 'SELECT max(n) AS n FROM t t#, LATERAL (...) s WHERE t#.k = t^.k', 'SELECT 1 AS n') . ') s';
		}
	],
	'flat LATERALs' => [
		20,
		sub { 'SELECT * FROM t o, ' . repeated(shift, ', ', 'LATERAL (SELECT max(id) FROM t WHERE k = o.k AND v <> #) s#') }
	],
	'nested correlated subqueries' => [
		20,
		sub {
			'SELECT k FROM t t0 WHERE v < ('
			  . nested(shift, 'SELECT max(v) FROM t t# WHERE t#.k = t^.k AND v < (...)', 'SELECT 7') . ')';
		}
	],
	'nested EXISTS' => [
		20,
		sub {
			'SELECT k FROM t t0 WHERE v < ('
			  . nested(shift, 'SELECT max(v) FROM t t# WHERE t#.k = t^.k AND EXISTS (...)', 'SELECT 7') . ')';
		}
	],
	'correlated outputs' =>
	  [ 100, sub { 'SELECT ' . repeated(shift, ', ', '(SELECT max(id) FROM t WHERE k = o.k AND v <> #)') . ' FROM t o' } ],
	'correlated conditions' => [
		50, sub { 'SELECT k FROM t o WHERE ' . repeated(shift, ' AND ', 'v < (SELECT max(id) FROM t WHERE k = o.k AND v <> #)') }
	],
	'nested groupings' => [ 30, sub { nested(shift, 'SELECT k, max(v) AS v FROM (...) s GROUP BY k', 'TABLE t') } ],
	'CTEs that each read the last twice' => [
		10,
		sub {
			my ($count) = @_;
			'WITH c0 AS (TABLE t)'
			  . nested($count, ', c# AS (SELECT a.* FROM c^ a JOIN c^ b USING (id)) ...', "SELECT * FROM c$count WHERE k = 1");
		}
	],
	'readers of a CTE' => [
		100,
		sub {
			'WITH c AS (SELECT k, count(*) FROM t JOIN t u USING (k) GROUP BY k) '
			  . repeated(shift, ' UNION ALL ', 'SELECT * FROM c WHERE k = #');
		}
	],
	'joins' => [ 12, sub { 'SELECT count(*) FROM t ' . repeated(shift, ' ', 'JOIN t t# ON t#.k = t.k') } ],
	'joins searched in full' =>
	  [ 4, sub { 'SELECT count(*) FROM t, ' . repeated($_[0], ', ', 't t#') . ' WHERE ' . repeated($_[0], ' AND ', 't#.k = t.k') } ],
	'aggregates' => [ 400, sub { 'SELECT k, ' . repeated(shift, ', ', 'sum(v + #)') . ' FROM t GROUP BY k' } ],
	'distinct aggregates' =>
	  [ 200, sub { 'SELECT k, ' . repeated(shift, ', ', 'count(DISTINCT v + #)') . ' FROM t GROUP BY k' } ],
	'grouping sets' => [ 100, sub { 'SELECT count(*) FROM t GROUP BY GROUPING SETS (' . repeated(shift, ', ', '(k, v + #)') . ')' } ],
	'partitions' => [ 50, sub { "SELECT a.v, count(*) FROM parts_$_[0] a JOIN parts_$_[0] b USING (k) GROUP BY a.v" } ],
	'IN lists' => [
		5000,
		sub { 'SELECT a.v, count(*) FROM t a JOIN t b USING (k) WHERE a.k IN (0, ' . repeated(shift, ', ', '#') . ') GROUP BY a.v' }
	],
	'columns of SKEW' => [ 2500, sub { hinted('/*+ SKEW(a, (' . repeated(shift, ', ', 'k') . ')) */') } ],
	'columns of SKEW with values' =>
	  [ 2500, sub { hinted('/*+ SKEW(a, (' . repeated($_[0], ', ', 'k') . '), (' . repeated($_[0], ', ', '#') . ')) */') } ],
	'columns of REPARTITION'   => [ 2500, sub { hinted('/*+ REPARTITION(' . repeated(shift, ', ', 'k') . ') */') } ],
	'tables of a join hint'    => [ 2500, sub { hinted('/*+ BROADCAST(' . repeated(shift, ', ', 'a') . ') */') } ],
	'hints in a comment'       => [ 1500, sub { hinted('/*+ ' . repeated(shift, ' ', 'SKEW(a, k, #)') . ' */') } ],
	'hint comments'            => [ 2500, sub { hinted(repeated(shift, ' ', '/*+ SKEW(a, k, #) */')) } ],
	'hints with many values' =>
	  [ 30, sub { hinted(repeated(shift, ' ', '/*+ SKEW(a, k, (' . join(', ', map { "#00$_" } 1 .. 256) . ')) */')) } ]);

# The kB of a new process's resident peak when it has planned a query, and not yet started the executor.
sub peak_kb
{
	my ($enabled, $query) = @_;
	my (undef, undef, $log) = $node->psql(
		'postgres', qq{
		SET skewsalt.enabled = $enabled; SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s';
		SET log_planner_stats = on; SET client_min_messages = log;
		EXPLAIN (COSTS OFF) $query},
		on_error_die => 1);
	my ($kb) = $log =~ /(\d+) kB max resident size/ or die "no statistics in: $log";
	return $kb;
}

my $idle_kb = peak_kb('off', 'SELECT count(*) FROM t');

for my $name (sort keys %dimensions)
{
	my ($size, $query_of) = @{ $dimensions{$name} };

	# What fails at one size could exhaust the machine at the next.
	for my $n ($size, 2 * $size)
	{
		my ($core_kb, $kb) = map { peak_kb($_, $query_of->($n)) - $idle_kb } 'off', 'on';

		cmp_ok($kb, '<', $factor * $core_kb + $allowance_kb, "$name, $n: $kb kB for core's $core_kb") or last;
	}
}

done_testing();
