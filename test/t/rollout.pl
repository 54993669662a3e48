# Runs the steps of docs/rollout.md, beside a pooled connection.  test/upgrade runs "Upgrading" and "Going back".
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my %sections = slurp_file('docs/rollout.md') =~ /^\#\#\ ([^\n]+)\n(.*?)(?=^\#\#\ |\z)/gmsx;
my %blocks = map { $_ => [ $sections{$_} =~ /^```sql\n(.*?)^```/gms ] } keys %sections;
my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', 'max_parallel_workers_per_gather = 0');
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE TABLE events AS
	SELECT CASE WHEN i % 2 = 0 THEN 1 ELSE i % 300 END AS tenant_id, i % 5000 AS user_id FROM generate_series(1, 30000) i;
	ANALYZE});

# Runs the section's next block of SQL.
sub follow
{
	my ($heading, @variables) = @_;
	my $sql = shift @{ $blocks{$heading} };
	my $output = $node->safe_psql('postgres', $sql, extra_params => [ map { ('-v', $_) } @variables ]);

	$node->restart if $sections{$heading} =~ /^Restart the server/m;
	return $output;
}

follow('1. Load it, switched off');

my ($in, $out) = ('', '');
my $pooled = IPC::Run::start([ 'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-d', $node->connstr('postgres') ],
	\$in, \$out, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

sub ask_pooled
{
	my ($sql) = @_;
	($in, $out) = ("$sql\n\\echo END\n", '');
	$pooled->pump until $out =~ s/END\n//;
	return $out;
}

# A reload takes a moment to arrive.
sub await_setting
{
	my ($name, $value) = @_;
	usleep(20_000) until ask_pooled("SHOW skewsalt.$name;") eq "$value\n";
	return;
}

sub is_salted
{
	my ($statement) = @_;
	return ask_pooled("EXPLAIN EXECUTE $statement;") =~ /SaltedAggregate/;
}

ask_pooled('PREPARE users AS SELECT tenant_id, count(DISTINCT user_id) FROM events GROUP BY 1; '
	  . 'PREPARE tenants AS SELECT count(DISTINCT tenant_id) FROM events;');
ok(!is_salted('users'), 'loading changes no plan');

my $look = follow('2. Look before you switch');
like($look, qr/\Aevents\|tenant_id\|1\|0\.5/, 'the report leads with the large tenant');
like($look, qr/^[\d.]+\|[\d.]+\|[\d.]+\|t\z/m, 'the comparison gives times and the same rows');

$node->safe_psql('postgres', 'CREATE ROLE reporting LOGIN IN ROLE pg_read_all_data');
follow('Starting with one role or database', 'role=reporting');
$node->safe_psql('postgres', 'SELECT count(DISTINCT user_id) FROM events', extra_params => [ '-U', $_ ])
  for 'reporting', scalar $node->safe_psql('postgres', 'SELECT current_user');
is($node->safe_psql('postgres', 'SELECT userid::regrole FROM skewsalt.trial'), 'reporting', 'one role can start alone');

$node->safe_psql('postgres', 'CREATE DATABASE other');
follow('Starting with one role or database');
is(join(' ', map { $node->safe_psql($_, 'SHOW skewsalt.enabled') } qw(postgres other)), 'on off', 'and so can one database');
$node->safe_psql('postgres', 'SELECT count(DISTINCT user_id) FROM events');
is($node->safe_psql('postgres', 'SELECT count(DISTINCT userid) FROM skewsalt.trial'), 2, 'whose other roles then take part');
follow('Starting with one role or database', 'role=reporting');
is($node->safe_psql('postgres', 'SELECT count(*) FROM pg_db_role_setting'), 0, 'both are undone');

follow('3. Switch it on, with a control group');
await_setting('enabled', 'on');
ask_pooled('EXECUTE users;' x 10)
  until $node->safe_psql('postgres', 'SELECT count(speedup) FROM skewsalt.trial');

my ($id) = follow('4. Read the results') =~ /^(-?\d+)\|[tf]\|-?[\d.]+\|[\d.]+\|[\d.]+\|.*SELECT tenant_id/m;
ok($id, 'the prepared statement has a saving and speed-ups');

follow('5. Take back what lost, and end the trial', "losers=$id, 42");
await_setting('control_rate', 0);
ok(!is_salted('users'),  'the exclusion reaches the pooled connection');
ok(is_salted('tenants'), 'and spares its other statement');

follow('Switching it off');
await_setting('enabled', 'off');
ok(!is_salted('tenants'), 'switching off reaches it too');
$pooled->finish;

follow('Removing it');
is($node->safe_psql('postgres', q{SELECT count(*) FROM pg_file_settings WHERE name || setting ~ 'skewsalt'}),
	0, 'no setting is left');

done_testing();
