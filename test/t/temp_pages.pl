# A temporary table whose file number is a permanent table's is not read from that one's buffers.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "shared_buffers = 64MB\nautovacuum = off");
$node->start;

# A page holds 22 rows.  Each TRUNCATE leaves an OID that no table has.
my $columns = '(id int, is_temporary bool) WITH (fillfactor = 10)';
my $number = $node->safe_psql(
	'postgres', qq{
CREATE TABLE lasting $columns;
SELECT 'TRUNCATE lasting' FROM generate_series(1, 20) \\gexec
INSERT INTO lasting SELECT generate_series(0, 32999), false;
SELECT pg_relation_filenode('lasting')});

# As after a wraparound of the OIDs.
$node->stop;
command_ok([ 'pg_resetwal', '-o', $number - 19, $node->data_dir ], 'the OIDs start again');
$node->start;

# The last pages go to early buffers.  Some first page makes the guess for page 1400 land there.
my $join = 'generate_series(0, 1) n JOIN passing ON id = 22 * (first + n * (1400 - first))';
my $results = $node->safe_psql(
	'postgres', qq{
SELECT 'DO \$\$ BEGIN PERFORM FROM lasting WHERE ctid >= ''(1300,0)''; END \$\$' FROM generate_series(1, 6) \\gexec
CREATE TEMP TABLE passing $columns;
DO \$\$ BEGIN WHILE pg_relation_filenode('passing') < $number LOOP TRUNCATE passing; COMMIT; END LOOP; END \$\$;
SELECT pg_relation_filenode('passing');
INSERT INTO passing SELECT generate_series(0, 32999), true;
CREATE INDEX ON passing (id);
ANALYZE passing;
LOAD 'skewsalt';
SET skewsalt.force = on;
SELECT replace('EXPLAIN ANALYZE SELECT bool_and(is_temporary) FROM $join', 'first', '0') \\gexec
SELECT replace('SELECT count(*), bool_and(is_temporary) FROM $join', 'first', page::text) FROM generate_series(0, 999, 2) page \\gexec
});
like($results, qr/\A$number$/m, 'the tables have the same file number');
like($results, qr/Keys Handed: 2/, 'the join reads the pages of its keys');
is(scalar(() = $results =~ /^2\|t$/mg), 500, 'every row is from the temporary table');

done_testing();
