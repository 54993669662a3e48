# skewsalt on TimescaleDB's hypertables, with plain and with compressed chunks.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'timescaledb, skewsalt'
timescaledb.max_background_workers = 0
parallel_setup_cost = 0
parallel_tuple_cost = 0.001
min_parallel_table_scan_size = 0});
$node->start;

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sql(q{CREATE EXTENSION timescaledb; CREATE EXTENSION skewsalt});
sql(q{
	CREATE TABLE readings (at timestamptz NOT NULL, device int, value int);
	SELECT create_hypertable('readings', 'at', chunk_time_interval => interval '10 days');
	INSERT INTO readings
	SELECT timestamptz '2025-01-01' + i * interval '1 min', CASE WHEN i % 2 = 0 THEN 7 ELSE i % 900 END, i % 997
	FROM generate_series(1, 50000) i;
	CREATE INDEX ON readings (device, at);
	CREATE INDEX ON readings (value, at);
	CREATE INDEX ON readings (device, value);
	CREATE TABLE devices AS SELECT i AS id, i % 5 AS site FROM generate_series(1, 1000) i;
	ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = 'device');
	ANALYZE});

my @queries = (
	[ SaltedAggregate => 'SELECT device, count(DISTINCT value), sum(value) FROM readings GROUP BY 1' ],
	[ SaltedAggregate => q{SELECT time_bucket('1 day', at), first(value, at), last(value, at) FROM readings GROUP BY 1} ],
	[ SaltedAggregate => 'SELECT count(*), sum(value), histogram(value, 0, 1000, 4) FROM readings' ],
	[ SaltedAggregate => q{SELECT DISTINCT device FROM readings WHERE at > '2025-01-20'::text::timestamptz} ],
	[ SaltedJoin      => 'SELECT site, at, value FROM readings FULL JOIN devices ON id = device' ],
	[ SaltedWindow    => 'SELECT at, value - lag(value) OVER (PARTITION BY device ORDER BY at) FROM readings' ],
	[ SaltedWindow    => 'SELECT DISTINCT ON (device) * FROM readings ORDER BY device, value, at' ],
	[ SaltedSubquery => 'SELECT id, (SELECT max(value) FROM readings WHERE device = site + 5) FROM devices' ],
	[ Salted         => 'SELECT device FROM readings EXCEPT SELECT id FROM devices WHERE site > 0' ],
	[   GapFill => q{SELECT time_bucket_gapfill('1 day', at), locf(max(value)) FROM readings JOIN devices ON id = device
	                WHERE at >= '2025-01-25' AND at < '2025-02-10' GROUP BY 1} ],
	[ Salted => 'SELECT at, site FROM readings JOIN devices ON id = device ORDER BY at DESC LIMIT 5' ],
	[ SaltedSort => 'SELECT * FROM readings ORDER BY value, at LIMIT 50 OFFSET 900' ],
	[   SaltedReduce => 'SELECT site, count(*), sum(value) FROM readings JOIN devices ON site = device % 5 GROUP BY 1',
		'debug_reduce = on' ],
	[   'SaltedJoin.*Probe Index' => 'SELECT at, value FROM devices JOIN readings ON device = id WHERE id % 300 = 5',
		'force = on' ],
	[ SaltedCteScan => 'WITH w AS (SELECT * FROM readings WHERE value < 500) SELECT a.at FROM w a JOIN w b USING (at)' ],
	[   SaltedMembership => 'SELECT id FROM devices WHERE id NOT IN (SELECT value FROM readings) OR site = 1',
		'force = on; SET work_mem = 64' ],
	[ SaltedScan => 'SELECT at FROM readings WHERE value % 100 = 9 AND at > $$2025-01-30$$', 'min_scan_rows = 0' ]);

# These nodes make scans of their own, which would miss a compressed chunk's rows.
my %first_rows = (
	SaltedEarlyStop => 'SELECT value FROM readings WHERE device BETWEEN 5 AND 6 ORDER BY value LIMIT 2',
	SaltedFeed      => 'SELECT value FROM readings WHERE device IN (5, 7) ORDER BY value LIMIT 200');

for my $chunks ('plain', 'compressed')
{
	sql(q{SELECT compress_chunk(c) FROM show_chunks('readings') c LIMIT 3; ANALYZE}) if $chunks eq 'compressed';
	for my $i (0 .. $#queries)
	{
		my ($name, $query, $setting) = (@{ $queries[$i] }, 'force = on');
		my $digest = "SELECT count(*), sum(hashtext(r::text)) FROM ($query) r";
		my ($core, $unforced, $forced, @plan) = split /\n/,
		  sql("SET skewsalt.enabled = off; $digest; RESET skewsalt.enabled; $digest; "
			  . "SET skewsalt.force = on; SET skewsalt.$setting; $digest; EXPLAIN $query");

		is("$unforced $forced", "$core $core", "$chunks $i: the rows agree, unforced and forced");
		like("@plan", qr/Custom Scan \($name/, "$chunks $i: $name is in the forced plan");
	}

	for my $name (sort keys %first_rows)
	{
		my $turns = 'SET skewsalt.debug_turn_rows = 1; SET max_parallel_workers_per_gather = 0;';
		my $query = $first_rows{$name};

		is(sql("$turns $query"), sql("SET skewsalt.enabled = off; $query"), "$chunks: the first rows agree, for $name");
		is(!!(sql("$turns EXPLAIN $query") =~ /$name/), $chunks eq 'plain', "$chunks: $name reads only plain chunks");
	}

	my $chunk = sql(q{SELECT c FROM show_chunks('readings') c OFFSET 1 LIMIT 1});
	for my $write ('DELETE FROM readings USING', "DELETE FROM $chunk USING", 'UPDATE readings SET value = -site FROM')
	{
		my $trial = "BEGIN; $write devices WHERE id = device AND site = 1; "
		  . 'SELECT count(*), sum(hashtext(readings::text)) FROM readings; ROLLBACK';

		is(sql("SET skewsalt.force = on; $trial"), sql("SET skewsalt.enabled = off; $trial"), "$chunks: $write");
	}

	my $prepared = 'SET plan_cache_mode = force_generic_plan; '
	  . 'PREPARE one AS SELECT count(DISTINCT value), count(*) FROM readings WHERE device = $1; EXECUTE one(5); EXECUTE one(7)';
	my $counts = sql("SET skewsalt.enabled = off; $prepared");
	is(sql("SET skewsalt.control_rate = $_; $prepared"), $counts, "$chunks: second plans, at a control rate of $_") for 0, 1;

	my $query = $queries[0][1];
	like(sql("EXPLAIN $query"), qr/SaltedAggregate/, "$chunks: a distinct count is salted unforced");
	is(sql("SELECT operation, relations, salted FROM skewsalt.advise('$query')"), 'aggregate|{readings}|t', "$chunks: advise");
	is(sql("SELECT sum(rows) FROM skewsalt.profile('$query') WHERE node = 'SaltedAggregate'"), 450, "$chunks: profile");
	is(sql('SELECT rel, column_name, top_value FROM skewsalt.skew_report LIMIT 1'), 'readings|device|7', "$chunks: skew_report");
}

sql(q{
	SET skewsalt.force = on;
	CREATE MATERIALIZED VIEW daily WITH (timescaledb.continuous) AS
	SELECT time_bucket('1 day', at) AS day, device, sum(value) FROM readings GROUP BY 1, 2});
is(sql('SELECT sum(sum) FROM daily'), sql('SELECT sum(value) FROM readings'), 'a continuous aggregate is filled');

done_testing();
