/*
 * salted_exchange.c
 *	  The SaltedExchange node: passes its child's rows through the exchange, unchanged.
 *
 * Phases:
 *		READ	all write the child's rows to their partitions, or for ranges to a random spool
 *		SAMPLE	one chooses the bounds from a sample of the spool (ranges only)
 *		ROUTE	all write the spool's rows to their partitions (ranges only)
 *		PLAN	one turns the partitions into outputs
 * Then each participant leaves the barrier, and emits the outputs that it claims.  So nobody waits
 * after emitting a row, which is what team.c's argument against deadlock needs.
 */
#include "postgres.h"

#include "optimizer/tlist.h"

#include "repartition/repartition_plan.h"
#include "runtime/salted_node.h"
#include "settings.h"
#include "sort/ranges.h"

/* This many sampled rows put a range's size within a few percent of its aim. */
#define SAMPLES_PER_RANGE 2000
#define MAX_SAMPLES 200000

typedef enum Phase
{
	PHASE_READ,
	PHASE_SAMPLE,
	PHASE_ROUTE,
	PHASE_PLAN,
} Phase;

/* The rows that one participant emits together: some consecutive runs. */
typedef struct Output
{
	int first_run;
	int nruns;
	uint64 nrows;
} Output;

typedef struct SharedState
{
	SharedPointer bounds;
	int noutputs;
	SharedPointer outputs; /* Output, in the order in which to claim them */
	SharedPointer runs;	   /* Run */
} SharedState;

typedef struct SaltedExchange
{
	SaltedNode node;
	RepartitionPlan plan;
	BatchInput *input;
	RowLayout *layout;
	SortKeys *sort_keys; /* for ranges */
	KeyColumn *hash_keys;

	/* One scan. */
	SharedState *shared;
	Exchange *exchange;
	RunReader *reader;
	Selection selection;
	PartitionIndex partitions[BATCH_ROWS];
	WorkQueue *outputs;
	const Run *next_run;
	int runs_left; /* of the claimed output */
	const Batch *unsent;
	int rows_sent;
	Batch *slice;
} SaltedExchange;

/* Rows go by their hash, by turns, or at random if they are only spooled for ranges. */
static void
route_input(SaltedExchange *state, Exchange *target)
{
	const Team *team = state->node.team;
	Scheme scheme = state->plan.scheme;
	int count = target->npartitions;
	uint32 hashes[BATCH_ROWS];
	pg_prng_state random;
	const Batch *batch;

	/* Each participant starts at another partition, so their last, incomplete rounds even out. */
	uint64 turn = team->member * count / team->shared->planned_size;

	pg_prng_seed(&random, team->member);
	while ((batch = batch_input_next(state->input)) != NULL)
	{
		meter_add_work(team->meter, batch->nrows);
		select_all(&state->selection, batch->nrows);
		for (int row = 0; row < batch->nrows; row++)
			hashes[row] = scheme == SCHEME_RANGE ? pg_prng_uint32(&random) : 0;
		for (int i = 0; i < state->plan.nkeys && scheme == SCHEME_HASH; i++)
			keys_hash_more(&state->hash_keys[i], 1, &batch->columns[state->plan.keys[i].column],
						   &state->selection, hashes);
		for (int row = 0; row < batch->nrows; row++)
			state->partitions[row] =
				scheme == SCHEME_ROUND_ROBIN ? turn++ % count : partition_of(hashes[row], 0, count);
		exchange_write(target, batch->columns, &state->selection, state->partitions);
	}
	exchange_seal(target);
}

/* Each of the spool's partitions is a fair sample, so only as many are read as are needed. */
static void
choose_ranges(SaltedExchange *state, Exchange *spool)
{
	Size memory = state->node.team->shared->budget.tables;
	int ncolumns = state->layout->ncolumns;
	uint64 wanted = Min((uint64) state->plan.npartitions * SAMPLES_PER_RANGE, MAX_SAMPLES);
	uint64 offered = 0;
	int count = 0;
	Sample sample;

	for (; count < spool->npartitions && offered < wanted; count++)
	{
		Partition partition = exchange_partition(spool, count);
		Size row_size = ncolumns * BUFFER_BYTES_PER_VALUE + SORT_BYTES_PER_ROW +
						partition.bytes / (partition.rows.nrows + 1);

		wanted = Min(wanted, memory / 2 / row_size + 1);
		offered += partition.rows.nrows;
	}
	sample = sample_create(state->layout->types, ncolumns,
						   (double) wanted / (double) Max(offered, 1), memory);
	for (int i = 0; i < count; i++)
		sample_run(&sample, state->reader, spool->store, exchange_partition(spool, i).rows);
	state->shared->bounds =
		sample_share_ranges(&sample, state->sort_keys, state->plan.npartitions, state->node.team);
	row_buffer_release(sample.rows);
}

static void
route_spool(SaltedExchange *state, Exchange *spool)
{
	Team *team = state->node.team;
	WorkQueue *spooled = work_queue_create(team, "spooled partitions");
	Ranges *ranges = ranges_load(state->sort_keys, team_address(team, state->shared->bounds));
	uint32 claimed;

	while (work_queue_claim(spooled, spool->npartitions, &claimed))
	{
		const Batch *batch;

		run_reader_start(state->reader, spool->store,
						 exchange_partition(spool, (int) claimed).rows);
		while ((batch = run_reader_next(state->reader)) != NULL)
		{
			select_all(&state->selection, batch->nrows);
			ranges_route(ranges, batch->columns, &state->selection, state->partitions);
			exchange_write(state->exchange, batch->columns, &state->selection, state->partitions);
		}
	}
	exchange_seal(state->exchange);
}

/* Sets the number of pieces for each partition, and returns the size up to which to merge. */
static uint64
plan_rebalance(const Exchange *exchange, int *npieces)
{
	int npartitions = exchange->npartitions;
	uint64 *bytes = palloc(npartitions * sizeof(uint64));
	uint64 total = 0;
	uint64 limit;
	uint64 aim;

	for (int i = 0; i < npartitions; i++)
		total += bytes[i] = exchange_partition(exchange, i).bytes;
	limit = oversize_limit(bytes, npartitions);
	aim = Max(total / npartitions + 1, (uint64) skewsalt_split_min_size * 1024);

	for (int i = 0; i < npartitions; i++)
	{
		uint64 nrows = exchange_partition(exchange, i).rows.nrows;
		uint64 count = 1;

		if (bytes[i] > limit)
			count = skewsalt_salt_buckets > 0 ? (uint64) skewsalt_salt_buckets :
												Min((bytes[i] + aim - 1) / aim, MAX_SALT_BUCKETS);
		npieces[i] = (int) Min(count, nrows);
	}
	pfree(bytes);
	return aim;
}

static int
compare_largest_first(const void *a, const void *b)
{
	const Output *left = a;
	const Output *right = b;

	if (left->nrows != right->nrows)
		return left->nrows > right->nrows ? -1 : 1;
	return left->first_run - right->first_run;
}

/*
 * The outputs are the exchange's own partitions, unless it rebalances.  Then the aim is the mean
 * size: an oversized partition is cut into pieces of about that size, and small ones are merged.
 */
static void
plan_outputs(const RepartitionPlan *plan, const Exchange *exchange, SharedState *shared)
{
	Team *team = exchange->store->team;
	int *npieces = palloc(exchange->npartitions * sizeof(int));
	uint64 merge_limit = plan->rebalance ? plan_rebalance(exchange, npieces) : 0;
	uint64 room = 0; /* in the last output */
	Output *outputs;
	Run *runs;
	int nruns = 0;

	for (int i = 0; i < exchange->npartitions; i++)
		nruns += npieces[i] = plan->rebalance ? npieces[i] : 1;
	shared->outputs = team_alloc(team, Max(nruns, 1) * sizeof(Output));
	shared->runs = team_alloc(team, Max(nruns, 1) * sizeof(Run));
	outputs = team_address(team, shared->outputs);
	runs = team_address(team, shared->runs);

	nruns = 0;
	for (int i = 0; i < exchange->npartitions; i++)
	{
		Partition partition = exchange_partition(exchange, i);

		team->meter->own->splits += npieces[i] > 1;
		for (int left = npieces[i]; left > 0; left--)
		{
			if (npieces[i] > 1 || room == 0 || partition.bytes > room)
			{
				outputs[shared->noutputs++] = (Output){.first_run = nruns};
				room = npieces[i] > 1 ? 0 : merge_limit;
			}
			room -= Min(partition.bytes, room);
			runs[nruns] =
				run_cut(exchange->store, &partition.rows, partition.rows.nrows / left, SIZE_MAX);
			outputs[shared->noutputs - 1].nruns++;
			outputs[shared->noutputs - 1].nrows += runs[nruns++].nrows;
		}
	}

	pg_atomic_write_u32(&team->meter->node->nunits, shared->noutputs);
	for (int i = 0; i < Min(shared->noutputs, MAX_RECORDED_UNITS); i++)
		team->meter->node->unit_sizes[i] = outputs[i].nrows;
	if (plan->scheme != SCHEME_RANGE)
		qsort(outputs, shared->noutputs, sizeof(Output), compare_largest_first);
	pfree(npieces);
}

static void
start_scan(SaltedNode *node)
{
	SaltedExchange *state = (SaltedExchange *) node;
	Team *team = node->team;
	Exchange *spool = NULL;

	state->shared = team_object(team, "repartition", sizeof(SharedState), NULL);
	state->outputs = work_queue_create(team, "outputs");
	state->exchange = exchange_create(node->store, state->layout, state->plan.npartitions, 1);
	state->reader = run_reader_create(state->layout);
	state->runs_left = 0;
	state->unsent = NULL;
	if (state->plan.scheme == SCHEME_RANGE)
		spool = exchange_create(node->store, state->layout,
								choose_partition_count(team->shared->budget, 0, 1), 1);

	for (team_enter(team); team->phase <= PHASE_PLAN; team_finish_phase(team))
	{
		if (team->phase == PHASE_READ)
			route_input(state, spool ? spool : state->exchange);
		else if (team->phase == PHASE_SAMPLE && spool && team_elect(team))
			choose_ranges(state, spool);
		else if (team->phase == PHASE_ROUTE && spool)
			route_spool(state, spool);
		else if (team->phase == PHASE_PLAN && team_elect(team))
			plan_outputs(&state->plan, state->exchange, state->shared);
	}
	team_leave(team);

	/* An empty run sends next_batch() to claim the first output. */
	run_reader_start(state->reader, node->store, (Run){0});
}

/* Points the reader at this participant's next run, if there is one left to claim. */
static bool
start_next_run(SaltedExchange *state)
{
	Team *team = state->node.team;
	const SharedState *shared = state->shared;

	if (state->runs_left == 0)
	{
		uint32 claimed;
		const Output *output;

		if (!work_queue_claim(state->outputs, shared->noutputs, &claimed))
			return false;
		output = (const Output *) team_address(team, shared->outputs) + claimed;
		state->next_run = (const Run *) team_address(team, shared->runs) + output->first_run;
		state->runs_left = output->nruns;

		/* plan_outputs() has recorded the unit's size, so meter_end_unit() must not. */
		meter_begin_unit(team->meter);
	}
	run_reader_start(state->reader, state->node.store, *state->next_run++);
	state->runs_left--;
	return true;
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedExchange *state = (SaltedExchange *) node;
	Batch *slice = state->slice;

	while (state->unsent == NULL || state->rows_sent == state->unsent->nrows)
	{
		state->unsent = run_reader_next(state->reader);
		state->rows_sent = 0;
		if (state->unsent == NULL && !start_next_run(state))
			return NULL;
	}

	batch_slice(slice, state->unsent, state->rows_sent, max_rows);
	state->rows_sent += slice->nrows;
	return slice;
}

static void
begin_exchange(SaltedNode *node, int eflags)
{
	SaltedExchange *state = (SaltedExchange *) node;
	CustomScanState *css = &node->base.css;
	CustomScan *scan = castNode(CustomScan, css->ss.ps.plan);

	state->plan = load_plan(RepartitionPlan, scan);
	state->input = batch_input_create(css, outerPlan(scan), eflags);
	state->node.inputs = list_make1(state->input);
	state->layout = row_layout_create(state->input->types, state->input->ncolumns);
	state->slice = batch_create_view(state->layout->ncolumns);
	state->hash_keys = palloc0(state->plan.nkeys * sizeof(KeyColumn));
	if (state->plan.scheme == SCHEME_RANGE)
		state->sort_keys = sort_keys_create(state->plan.keys, state->plan.nkeys);
	for (int i = 0; i < state->plan.nkeys && state->plan.scheme == SCHEME_HASH; i++)
		key_column_init(&state->hash_keys[i], state->plan.keys[i].sort_operator,
						state->plan.keys[i].collation, KEY_LEFT);
}

static void
explain_exchange(CustomScanState *css, List *ancestors, ExplainState *es)
{
	static const char *const scheme_names[] = {
		[SCHEME_ROUND_ROBIN] = "Round Robin", [SCHEME_HASH] = "Hash", [SCHEME_RANGE] = "Range"};
	SaltedExchange *state = (SaltedExchange *) css;
	NodeCounters *counters = state->node.counters;
	List *columns = get_tlist_exprs(css->ss.ps.plan->targetlist, true);
	List *keys = NIL;

	for (int i = 0; i < state->plan.nkeys; i++)
		keys = lappend(keys, list_nth(columns, state->plan.keys[i].column));

	ExplainPropertyText("Scheme", scheme_names[state->plan.scheme], es);
	salted_node_explain_list(&state->node, "Partition Key", keys, ancestors, es);
	ExplainPropertyInteger("Partitions", NULL, state->plan.npartitions, es);
	if (state->plan.rebalance || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyBool("Rebalance", state->plan.rebalance, es);

	if (es->analyze && counters && counters_participants(counters) > 0)
		counters_explain_units("Partition Rows", counters, es);
	counters_explain(counters, es);
}

static Node *
create_exchange_state(CustomScan *scan)
{
	static const ScanMethods methods = {begin_exchange, start_scan, next_batch, explain_exchange};

	return salted_node_create(scan, sizeof(SaltedExchange), &methods);
}

const CustomScanMethods salted_exchange_scan_methods = {"SaltedExchange", create_exchange_state};
