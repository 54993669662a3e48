# activate() and deactivate() against the server's configuration, and through dump and restore.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;
$node->safe_psql('postgres', 'CREATE DATABASE app');
$node->safe_psql('app',      'CREATE EXTENSION skewsalt');

sub sql
{
	return $node->safe_psql('app', shift);
}

# What a new connection gets: 'on', 'off', or nothing if it does not load the library.
sub enabled
{
	return $node->safe_psql(shift // 'app',
		q{SELECT setting FROM pg_settings WHERE name = 'skewsalt.enabled'});
}

sub stored
{
	return sql('SELECT unnest(setconfig) FROM pg_db_role_setting WHERE setrole = 0 AND setdatabase <> 0');
}

sub configure
{
	$node->safe_psql('postgres', 'ALTER SYSTEM RESET ALL');
	$node->append_conf('postgresql.auto.conf', $_) for @_;
	$node->restart;
	return;
}

sub keeps_inherited_library
{
	my ($source) = @_;
	sql('SELECT skewsalt.activate()');
	is(stored(),  'session_preload_libraries=auto_explain, skewsalt', "keeps the list from $source");
	is(enabled(), 'on', "loads beside the list from $source");
	sql('SELECT skewsalt.deactivate()');
	is(enabled(), '', "no longer loads beside the list from $source");
	return;
}

configure(q{session_preload_libraries = 'auto_explain'});
keeps_inherited_library('the configuration file');
is(stored(), '', 'the database inherits the list again');

sql('ALTER ROLE CURRENT_USER SET session_preload_libraries = plpgsql');
sql('SELECT skewsalt.activate()');
is(stored(), 'session_preload_libraries=auto_explain, skewsalt', q{the caller's list does not hide it});
sql('ALTER ROLE CURRENT_USER RESET ALL; SELECT skewsalt.deactivate()');

configure(q{session_preload_libraries = 'plpgsql'});
sql('ALTER ROLE ALL SET session_preload_libraries = auto_explain');
keeps_inherited_library('ALTER ROLE ALL');
sql('ALTER ROLE ALL RESET ALL');

configure();
my @restart = ('pg_ctl', 'restart', '-D', $node->data_dir, '-l', $node->logfile, '-o');
system_or_bail(@restart, '-c session_preload_libraries=auto_explain');
keeps_inherited_library('the command line');
sql('ALTER DATABASE app RESET ALL');
system_or_bail(@restart, '-c cluster_name=main');

for my $setting (qw(session_preload_libraries shared_preload_libraries))
{
	configure("$setting = 'skewsalt'");
	is(enabled(), 'on', "$setting loads it");
	sql('SELECT skewsalt.deactivate()');
	is(enabled(),           'off', "deactivate() turns it off under $setting");
	is(enabled('postgres'), 'on',  'and leaves other databases alone');
	sql('SELECT skewsalt.activate()');
	is(enabled(), 'on', "activate() turns it on under $setting");
	is(stored(),  '',   'and stores nothing');
}

configure(q{shared_preload_libraries = 'skewsalt'}, 'skewsalt.enabled = off');
sql('SELECT skewsalt.activate()');
is(enabled(),           'on',  'activate() overrides a server-wide skewsalt.enabled');
is(enabled('postgres'), 'off', 'in its own database');
sql('ALTER DATABASE app RESET ALL');

# The server's list names a missing library, and has not been reloaded.
configure();
for my $function (qw(activate deactivate))
{
	sql('SELECT skewsalt.activate()') if $function eq 'deactivate';
	my $before = stored();
	sql('ALTER SYSTEM SET session_preload_libraries = no_such_library');
	my (undef, undef, $error) = $node->psql('app', "SELECT skewsalt.$function()");
	like($error, qr/no_such_library.*checking that new connections/s, "$function() names it");
	is(stored(), $before, 'and changes nothing');
	sql('ALTER SYSTEM RESET ALL');
}

my $dump = $node->basedir . '/app.dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'app' ], 'dump an activated database');
$node->safe_psql('postgres', $_) for 'DROP DATABASE app', 'CREATE DATABASE copy';
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'copy', $dump ], 'restore its contents');
is(enabled('copy'), '', 'the contents do not carry the activation');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--create', '-d', 'postgres', $dump ],
	'restore it with --create');
is(enabled(), 'on', '--create carries it');

# The manual's way into a database whose library is gone.
sql('ALTER DATABASE app SET session_preload_libraries = no_such_library');
isnt($node->psql('app', 'SELECT'), 0, 'a missing library refuses logins');
{
	local $ENV{PGOPTIONS} = '-c session_preload_libraries=';
	sql('ALTER DATABASE app RESET session_preload_libraries');
}
is(enabled(), '', 'a superuser can still get in and reset the list');

done_testing();
