# A cancel, a timeout, an error and a terminated process, in each phase of each node.
use strict;
use warnings;

use Faults qw(%MODES start_server start_session finish_session core_rows shows_node is_tidy);
use Test::More;

# trip(0) does what test.trap says, and so does comparing two tripwires that are zero.  The tables
# hold zeros where they first meet in a certain phase.
my $node = start_server(
	q{
	CREATE FUNCTION trip(n int) RETURNS int IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql AS $$
	BEGIN
		IF n = 0 AND current_setting('test.trap') = 'stall' THEN
			RAISE NOTICE 'stalled';
			PERFORM pg_sleep(3600);
		ELSIF n = 0 AND current_setting('test.trap') = 'error' THEN
			RAISE 'tripped';
		END IF;
		RETURN n;
	END $$;

	CREATE TYPE tripwire;
	CREATE FUNCTION tripwire_in(cstring) RETURNS tripwire STRICT LANGUAGE internal AS 'int4in';
	CREATE FUNCTION tripwire_out(tripwire) RETURNS cstring STRICT LANGUAGE internal AS 'int4out';
	CREATE TYPE tripwire (input = tripwire_in, output = tripwire_out, like = int);
	CREATE CAST (int AS tripwire) WITHOUT FUNCTION;
	CREATE CAST (tripwire AS int) WITHOUT FUNCTION;
	CREATE FUNCTION equal(a tripwire, b tripwire) RETURNS bool IMMUTABLE STRICT PARALLEL SAFE
		RETURN a::int = b::int AND (a::int <> 0 OR trip(a::int) = 0);
	CREATE FUNCTION less(tripwire, tripwire) RETURNS bool IMMUTABLE STRICT PARALLEL SAFE
		LANGUAGE internal AS 'int4lt';
	CREATE FUNCTION compare(tripwire, tripwire) RETURNS int IMMUTABLE STRICT PARALLEL SAFE
		LANGUAGE internal AS 'btint4cmp';
	CREATE FUNCTION hash(tripwire) RETURNS int IMMUTABLE STRICT PARALLEL SAFE
		LANGUAGE internal AS 'hashint4';
	CREATE OPERATOR = (function = equal, leftarg = tripwire, rightarg = tripwire, commutator = =, hashes);
	CREATE OPERATOR < (function = less, leftarg = tripwire, rightarg = tripwire);
	CREATE OPERATOR CLASS tripwire_ops DEFAULT FOR TYPE tripwire USING btree AS
		OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 compare(tripwire, tripwire);
	CREATE OPERATOR CLASS tripwire_ops DEFAULT FOR TYPE tripwire USING hash AS
		OPERATOR 1 =, FUNCTION 1 hash(tripwire);

	CREATE FUNCTION trip_compare(a int, b int) RETURNS int IMMUTABLE STRICT PARALLEL SAFE
		RETURN CASE WHEN a = 0 AND b = 0 THEN trip(a) ELSE btint4cmp(a, b) END;
	CREATE FUNCTION trip_less(a int, b int) RETURNS bool IMMUTABLE STRICT PARALLEL SAFE RETURN a < b;
	CREATE OPERATOR <<< (function = trip_less, leftarg = int, rightarg = int);
	CREATE OPERATOR CLASS trip_ops FOR TYPE int USING btree AS
		OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 trip_compare(int, int);

	CREATE TABLE events AS
	SELECT i AS id, i - 39000 AS late, CASE WHEN i % 2 = 0 THEN 7 ELSE i END AS hot,
	       (CASE WHEN i IN (15000, 39000) THEN 0 ELSE i END)::tripwire AS twice,
	       (CASE WHEN i > 37000 THEN 0 ELSE i END)::tripwire AS burst
	FROM generate_series(1, 40000) i;
	CREATE TABLE users AS SELECT i AS id, i - 19000 AS late FROM generate_series(1, 20000) i;
	CREATE TABLE indexed AS TABLE users;
	CREATE INDEX ON indexed (id);
	CREATE TABLE crowd AS SELECT i AS id, 7 AS hot FROM generate_series(1, 100000) i;
	VACUUM ANALYZE},
	'work_mem = 128kB', 'test.trap = none', 'skewsalt.split_min_size = 0');

my $join = 'SELECT /*+ %s(u) */ count(*), sum(%s) FROM events e FULL JOIN users u ON %s';
my $ranks = 'SELECT sum(r) FROM (SELECT rank() OVER (%s USING <<<) r FROM events WHERE id %% 40 = 0) s';
my $sorted = 'SELECT sum(id) FROM (SELECT id FROM events WHERE id > 30000 ORDER BY burst::int USING <<< %s) s';
my @phases = (
	[
		'reading groups', 'SaltedAggregate',
		'SELECT hot, sum(trip(late)) FROM events GROUP BY 1 HAVING count(*) > 1'
	],
	[ 'finding distinct values', 'SaltedAggregate', 'SELECT count(DISTINCT twice) FROM events' ],
	[
		'splitting a partition',
		'SaltedAggregate',
		'SELECT count(*) FROM events GROUP BY burst HAVING count(*) > 1',
		'SET skewsalt.hot_threshold = 1; SET skewsalt.split_factor = 1'
	],
	[
		'finishing groups', 'SaltedAggregate',
		'SELECT sum(id) FROM events GROUP BY twice HAVING count(*) > 1'
	],
	[
		'sorting a group', 'SaltedAggregate',
		'SELECT array_agg(DISTINCT twice)::text::int[] @> \'{0}\' FROM events'
	],
	[ 'building', 'SaltedJoin', sprintf $join, 'SHUFFLE_HASH', 'e.id', 'e.hot = trip(u.late)' ],
	[ 'probing',  'SaltedJoin', sprintf $join, 'BROADCAST',    'u.id', 'trip(e.late) = u.id' ],
	[
		'joining tiles', 'SaltedJoin', sprintf $join, 'SHUFFLE_HASH', 'e.id',
		'e.id = u.id AND trip(e.id + u.late - 1000) > 0'
	],
	[
		'reducing', 'SaltedReduce',
		'SELECT count(*), sum(e.id) FROM events e JOIN users u ON u.id = e.hot WHERE trip(e.late) >= 0',
		'SET skewsalt.debug_reduce = on'
	],
	[
		'looking keys up',
		'SaltedJoin',
		'SELECT count(i.id) FROM users u LEFT JOIN indexed i ON i.id = u.id AND trip(i.late) < 500',
		'SET skewsalt.debug_loop_rows = 100000; SET enable_hashjoin = off; SET enable_mergejoin = off'
	],
	[
		'exchanging', 'SaltedExchange',
		'SELECT sum(t) FROM (SELECT /*+ REPARTITION(4) */ trip(late) t FROM events) s'
	],
	[ 'sampling ranges', 'SaltedWindow', sprintf $ranks, 'ORDER BY burst::int' ],
	[ 'sorting ranges',  'SaltedWindow', sprintf $ranks, 'PARTITION BY hot ORDER BY twice::int' ],
	[
		'sorting whole partitions', 'SaltedWindow',
		sprintf($ranks, 'PARTITION BY hot ORDER BY twice::int'),
		'SET skewsalt.salt_buckets = 1; SET work_mem = 4096'
	],
	[ 'sorting a result',       'SaltedSort', sprintf $sorted, '' ],
	[ 'keeping the first rows', 'SaltedSort', sprintf $sorted, ', id LIMIT 5' ],
	[
		'returning rows', 'SaltedJoin',
		'SELECT sum(trip(n::int - 5000)) FROM '
		  . '(SELECT row_number() OVER () n FROM events e JOIN users u ON e.hot = u.id) s',
		'SET parallel_tuple_cost = 0'
	]);

# Each returns what the session printed and its messages.
my %faults = (
	'error'   => [ qr/ERROR:  tripped/, sub { finish_session(start_victim('error', @_)) } ],
	'timeout' => [ qr/due to statement timeout/, \&time_out ],
	'cancel'  => [ qr/due to user request/, sub { signal('cancel', 'leader_pid IS NULL', @_) } ],
	'terminated leader' =>
	  [ qr/FATAL:  terminating connection/, sub { signal('terminate', 'leader_pid IS NULL', @_) } ],
	'terminated worker' => [
		qr/due to administrator command.*parallel worker/s,
		sub { signal('terminate', q{wait_event = 'PgSleep'}, @_) }
	]);

sub start_victim
{
	my ($trap, $settings, $query) = @_;
	return start_session("$settings; SET test.trap = $trap",
		$query, 'RESET test.trap; RESET statement_timeout',
		q{SELECT leftovers('used')}, $query);
}

sub await_victim
{
	my ($condition) = @_;
	return $node->poll_query_until('postgres',
		"SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'victim' AND $condition")
	  || die "no process came to $condition";
}

sub signal
{
	my ($action, $target, @run) = @_;
	my $session = start_victim('stall', @run);
	await_victim(q{wait_event = 'PgSleep'});
	$node->safe_psql('postgres',
		"SELECT pg_${action}_backend(min(pid)) FROM pg_stat_activity WHERE application_name = 'victim' AND $target"
	);
	return finish_session($session);
}

# A slow machine needs longer to come to the phase.
sub time_out
{
	my ($settings, $query) = @_;
	for my $milliseconds (map { 100 * 2**$_ } 0 .. 9)
	{
		my @result = finish_session(
			start_victim('stall', "$settings; SET statement_timeout = $milliseconds", $query));
		return @result if $result[1] =~ /stalled/;
	}
	die "$query never came to its phase";
}

my %faults_in_mode = (
	'serial'       => [ 'cancel', 'timeout' ],
	'parallel'     => [ 'cancel', 'timeout', 'error', 'terminated leader' ],
	'workers only' => ['terminated worker']);

for my $phase (@phases)
{
	my ($doing, $salted, $query, $settings) = (@$phase, '');
	my $rows = core_rows($query);

	for my $mode (sort keys %MODES)
	{
		next if $mode eq 'workers only' && $doing eq 'returning rows';
		shows_node($mode, $settings, $query, $salted);
		for my $fault (@{ $faults_in_mode{$mode} })
		{
			my ($message, $cause) = @{ $faults{$fault} };
			my ($out, $err) = $cause->("$MODES{$mode}; $settings", $query);
			my $name = "$fault while $doing, $mode";

			like($err, $message, "$name: the error says so");
			unlike($err, qr/WARNING/, "$name: no warning");
			if ($fault eq 'terminated leader')
			{
				is_tidy($name);
				($out) = finish_session(start_session($MODES{$mode}, q{SELECT leftovers('new')}, $query));
			}
			is($out, "nothing else\n$rows", "$name: nothing is left, and the next query works");
		}
	}
}

# No function of core's runs in these ten billion pairs, so only our own loops can notice a cancel.
for my $mode (sort keys %MODES)
{
	my $query = 'SELECT count(*) FROM crowd a JOIN crowd b ON a.hot = b.hot AND a.id + b.id < 0';
	shows_node($mode, '', $query, 'SaltedJoin');
	my (undef, $err) = finish_session(start_session($MODES{$mode}, 'SET statement_timeout = 300', $query));
	like($err, qr/due to statement timeout/, "$mode: a hot product can be cancelled");
	is_tidy("$mode: a cancelled product");
}

# An early stop is interrupted with both of its ways under way.
{
	my $settings = 'SET skewsalt.force = off; SET skewsalt.debug_turn_rows = 1';
	my $query = 'SELECT trip(late) FROM events WHERE hot = 7 AND id <= 39000 AND late % 10 = 0 ORDER BY id DESC LIMIT 2';
	$node->safe_psql('postgres', 'ALTER TABLE events ADD PRIMARY KEY (id); CREATE INDEX ON events (hot)');
	shows_node('serial', $settings, $query, 'SaltedEarlyStop');
	for my $fault ('cancel', 'timeout', 'error')
	{
		my ($message, $cause) = @{ $faults{$fault} };
		my ($out, $err) = $cause->("$MODES{serial}; $settings", $query);

		like($err, $message, "$fault in an early stop: the error says so");
		unlike($err, qr/WARNING/, "$fault in an early stop: no warning");
		is($out, "nothing else\n0\n-10", "$fault in an early stop: nothing is left, and the next query works");
	}
}

ok(!$node->log_contains(qr/terminated by signal|TRAP:|PANIC:/), 'no process crashed');
done_testing();
