# A server on which to make salted queries fail, and the checks that follow each failure.
package Faults;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(%MODES $WORKERS $ALL_SEGMENTS start_server start_session finish_session core_rows shows_node
  is_tidy with_limit);

our $WORKERS = $ENV{WORKERS} || 2;

# More than the server has, which is a few for each process that it allows.
our $ALL_SEGMENTS = 280 + 10 * $WORKERS;

my $forced = 'SET skewsalt.force = on; SET max_parallel_workers_per_gather';
our %MODES = (
	'serial'       => "$forced = 0",
	'parallel'     => "$forced = $WORKERS",
	'workers only' => "$forced = $WORKERS; SET parallel_leader_participation = off");

my $node;

# Shared segments are files in the data directory, where those of this server alone can be counted.
sub start_server
{
	my ($tables, @settings) = @_;
	$node = PostgreSQL::Test::Cluster->new('main');
	$node->init;
	$node->append_conf('postgresql.conf', $_)
	  for 'session_preload_libraries = skewsalt', 'dynamic_shared_memory_type = mmap',
	  'autovacuum = off', 'jit = off', 'max_parallel_maintenance_workers = 0',
	  'log_statement = none', 'parallel_setup_cost = 0',
	  'parallel_tuple_cost = 0.004', 'min_parallel_table_scan_size = 0',
	  'max_parallel_workers = ' . 2 * $WORKERS, 'max_worker_processes = ' . (2 * $WORKERS + 1), @settings;
	$node->start;
	$node->safe_psql('postgres', "SET skewsalt.enabled = off; $tables");

	# Core would give tables this small only a few workers.
	$node->safe_psql(
		'postgres', qq{
		SELECT format('ALTER TABLE %I SET (parallel_workers = %s)', tablename, 2 * $WORKERS)
		FROM pg_tables WHERE schemaname = 'public' AND $WORKERS > 2 \\gexec});

	# Core keeps segments for a session that has run a parallel query, and more once it has run leftovers().
	$node->safe_psql(
		'postgres', q{
		CREATE VIEW segments AS SELECT count(*) FROM pg_ls_dir('pg_dynshmem');
		CREATE TABLE usual_segments AS SELECT 'new' AS session, count FROM segments;
		CREATE TABLE warm_up WITH (parallel_workers = 1) AS SELECT generate_series(1, 1000) AS i;
		CREATE FUNCTION leftovers(this_session text) RETURNS text
		SET max_parallel_workers_per_gather = 0 RETURN concat_ws(', ',
			(SELECT 'a process' FROM pg_stat_activity
			 WHERE leader_pid IS NOT NULL OR application_name = 'victim' AND pid <> pg_backend_pid() LIMIT 1),
			(SELECT min(name) FROM pg_ls_dir('base/pgsql_tmp', true, false) name),
			(SELECT 'a segment' FROM segments, usual_segments usual
			 WHERE session = this_session AND segments.count > usual.count),
			'nothing else');
		SELECT FROM warm_up WHERE i = 0;
		SELECT leftovers('new');
		INSERT INTO usual_segments SELECT 'used', count FROM segments;
		CHECKPOINT});
	return $node;
}

# Runs statements in the background, in a session named "victim" that goes on after an error.
sub start_session
{
	my (@statements) = @_;
	my $session = { out => '', err => '' };
	$session->{run} = IPC::Run::start(
		[
			'psql', '-XAtq', '-d',
			$node->connstr('postgres') . ' application_name=victim',
			map { ('-c', $_) } @statements
		],
		\undef,
		\$session->{out},
		\$session->{err},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $session;
}

# Returns the session's output and its messages.  A hang ends the test.
sub finish_session
{
	my ($session) = @_;
	$session->{run}->finish;
	chomp $session->{out};
	return ($session->{out}, $session->{err});
}

sub core_rows
{
	my ($query) = @_;
	return $node->safe_psql('postgres',
		"SET skewsalt.enabled = off; SET max_parallel_workers_per_gather = 0; $query");
}

sub shows_node
{
	my ($mode, $settings, $query, $name) = @_;
	my $prefix = $mode eq 'serial' ? '' : 'Parallel ';
	return like(
		$node->safe_psql('postgres', "$MODES{$mode}; $settings; EXPLAIN $query"),
		qr/${prefix}Custom Scan \($name\)/,
		"$mode: $name runs $query");
}

sub is_tidy
{
	my ($name) = @_;
	return ok($node->poll_query_until('postgres', q{SELECT leftovers('new')}, 'nothing else'),
		"$name: nothing is left");
}

# Runs code while the server's new processes have a resource limit, as prlimit names it.
sub with_limit
{
	my ($resource, $bytes, $code) = @_;
	my ($pid) = split /\n/, slurp_file($node->data_dir . '/postmaster.pid');
	my @prlimit = ('prlimit', '--pid', $pid);
	my ($old) = run_command([ @prlimit, "--$resource", '--noheadings', '--raw', '--output=SOFT' ]);

	system_or_bail(@prlimit, "--$resource=$bytes:");
	$code->();
	system_or_bail(@prlimit, "--$resource=$old:");
	return;
}

1;
