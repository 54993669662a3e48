/*
 * salted_aggregate.c
 *	  The SaltedAggregate node.
 *
 * The node is one grouping (grouping.h) and a part for each kind of aggregate (part.h).  Its
 * participants go through these phases together, with the team's barrier after each:
 *
 *	PHASE_READ		Each reads a share of the input, evaluates the keys and arguments, and gives the
 *					rows to the parts.  Those aggregate what they can in private tables, hot groups
 *					always, and write the other rows to exchanges.
 *	PHASE_SPLIT_VALUES
 *					Under grouping sets, a distinct set is partitioned by its values alone.  Each
 *					claims slices of its oversized partitions, and spreads them by all the keys.
 *	PHASE_DISTINCT	Each claims partitions of the distinct sets, and gives their deduplicated values
 *					to the aggregates that wait for them.  Then it writes out its own table's
 *					partial states.
 *	PHASE_SPLIT		A partition that is far too large holds a hot key that was noticed late.  Each
 *					claims slices of it, and reduces them to partial states.
 *					One also looks for partitions of the sorted route that dwarf the others.
 *					The next two phases take place only if it finds any.
 *	PHASE_ROUTE		Each claims slices of those partitions, and divides their rows among ranges.
 *	PHASE_PRESORT	Each claims ranges, and stores them sorted.
 *	PHASE_FINISH	Each claims partitions of the groups, largest first.  It loads one into its
 *					table, has the parts finish those groups, and emits them.
 *
 * Only the last phase emits, and a participant has left the barrier by then, so it waits for
 * nobody.  team.c says why the barrier cannot deadlock.  A participant that starts late skips the
 * phases that are over.  One that works alone, and whose groups all fit in its table, finishes them
 * there and writes nothing.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "aggregate/pipeline.h"
#include "aggregate/salted_reduce.h"
#include "aggregate/sorted/sorted.h"
#include "batch/numeric_sum.h"
#include "expr/effects.h"
#include "runtime/salted_node.h"
#include "settings.h"
#include "sort/cutoff.h"
#include "stats/planned_skew.h"

/* A table grows by doubling, and the number of groups is an estimate. */
#define TABLE_MARGIN 3

/* What core allows for the state of a numeric sum. */
#define INTERNAL_STATE_BYTES 128

enum
{
	PHASE_READ,
	PHASE_SPLIT_VALUES,
	PHASE_DISTINCT,
	PHASE_SPLIT,
	PHASE_ROUTE,
	PHASE_PRESORT,
	PHASE_FINISH
};

typedef struct SaltedAggregate
{
	SaltedNode node;
	AggregatePlan plan;
	KeySkew skew;
	Pipeline *pipeline;
	Grouping *groups;

	CutoffRule top;				  /* has no rank if no group may be dropped */
	Accumulator *top_accumulator; /* NULL if the sort key is one of the group's columns */

	/* The rest lasts for one scan. */
	HotSet *hot; /* by the input's keys */
	Arena *results;
	int batch_size;
	uint32 groups_left;		   /* of the table, to be finished */
	char *cutoffs[BATCH_ROWS]; /* all the same */
} SaltedAggregate;

static BatchInput *
input_of(const SaltedAggregate *self)
{
	return linitial(self->node.inputs);
}

static int
count_partitions(const SaltedAggregate *self, Budget budget)
{
	double rows = input_of(self)->child->plan->plan_rows * self->plan.participants *
				  Max(list_length(self->plan.sets), 1);

	return choose_partition_count(budget, rows, self->pipeline->context.nexchanges);
}

/* The salt count of a hot group, or zero if each participant that reads it is a salt. */
static int
stored_salts(const SaltedAggregate *self, int npartitions)
{
	if (self->pipeline->distinct_sets != NIL)
		return skewsalt_salt_buckets > 0 ? Min(skewsalt_salt_buckets, npartitions) : npartitions;
	return list_member_int(self->plan.routes, ROUTE_SORTED) || skewsalt_salt_buckets == 1 ? 1 : 0;
}

static void
start_hot_set(SaltedAggregate *self, double expected_rows)
{
	const GroupShape *shape = &self->groups->shape;
	int nkeys = list_length(self->plan.keys);
	bool reports = self->node.base.css.ss.ps.instrument != NULL && nkeys > 0;

	self->hot = hot_set_create(
		self->node.team,
		(HotSetOptions){.keys = shape->keys,
						.nkeys = nkeys,
						.planned = self->skew.hot_keys,
						.expected_rows = expected_rows,
						.report = reports ? &self->node.counters->observed[0] : NULL,
						.types = reports && self->skew.visible ? self->pipeline->key_types : NULL});
}

/* About what core's hash table would take for the groups, or zero if it could not hold them. */
static Size
core_table_size(const SaltedAggregate *self, Budget budget)
{
	const PartContext *context = &self->pipeline->context;
	int width = 0;
	Size states = 0;
	Size size;

	if (context->ntables > 0 || context->nsorts > 0)
		return 0;
	foreach_ptr(Node, key, self->plan.keys)
		width += get_typavgwidth(exprType(key), exprTypmod(key));
	width = Min(width, input_of(self)->child->plan->plan_width);
	foreach_node(Aggref, aggregate, self->plan.aggregates)
	{
		Oid type = aggregate->aggtranstype;

		if (type == INTERNALOID)
			states += INTERNAL_STATE_BYTES;
		else if (!get_typbyval(type))
			states += get_typavgwidth(type, -1);
	}
	size =
		self->plan.groups * hash_agg_entry_size(list_length(self->plan.aggregates), width, states);
	return size <= budget.total ? size : 0;
}

static void
start_parts(SaltedAggregate *self)
{
	Pipeline *pipeline = self->pipeline;
	Budget budget = self->node.team->shared->budget;
	double expected_rows = input_of(self)->child->plan->plan_rows;
	Size table_limit = budget.tables / (1 + pipeline->context.ntables);
	Size room = Min(core_table_size(self, budget) * TABLE_MARGIN, budget.total);
	HotSet *hot_groups;

	/* Groups that core would keep in memory must fit the table, and then the store. */
	table_limit = Max(table_limit, room);
	store_raise_limit(self->node.store, room);

	start_hot_set(self, expected_rows);
	hot_groups = pipeline->sets ?
					 grouping_sets_hot_set(pipeline->sets, self->node.team, expected_rows) :
					 self->hot;
	grouping_start(self->groups, (GroupingOptions){.team = self->node.team,
												   .store = self->node.store,
												   .npartitions = count_partitions(self, budget),
												   .nexchanges = pipeline->context.nexchanges,
												   .table_limit = table_limit,
												   .expected_groups = self->plan.groups,
												   .expected_rows = expected_rows,
												   .hot = hot_groups,
												   .leaves_hot_whole = skewsalt_salt_buckets == 1});

	/* The sorts, if there are any, share half of the memory for tables. */
	foreach_ptr(Part, part, pipeline->context.parts)
		part->start(part, budget.tables / 2 / Max(pipeline->context.nsorts, 1));
}

static void
check_weights(const Pipeline *pipeline, int nrows)
{
	bool overflowed = false;

	foreach_ptr(Argument, weight, pipeline->weights)
	{
		for (int row = 0; row < nrows; row++)
			overflowed |= (int64) weight->values.values[row] == TOO_HEAVY;
	}
	if (overflowed)
		report_bigint_overflow();
}

static void
add_input_batch(SaltedAggregate *self, const Batch *batch)
{
	Pipeline *pipeline = self->pipeline;
	const GroupShape *shape = &self->groups->shape;
	Column *columns = pipeline->columns;
	uint32 hashes[BATCH_ROWS];
	Selection all;

	select_all(&all, batch->nrows);
	slicer_begin_computing(input_of(self)->slicer);
	arguments_evaluate(&pipeline->context.arguments, batch, &all);

	/* If their values were too large, the same rows will come again in smaller batches. */
	if (!slicer_end_computing(input_of(self)->slicer))
		return;

	check_weights(pipeline, batch->nrows);
	row_columns(pipeline->key_row, columns);
	keys_hash(shape->keys, list_length(pipeline->key_row), columns, &all, hashes);
	hot_set_observe(self->hot, columns, &all, hashes);
	foreach_ptr(Part, part, pipeline->inputs)
	{
		row_columns(part->row, columns);
		part->add(part, columns, part->filter ? part->filter->passed : &all, hashes);
	}
	meter_add_work(self->node.team->meter, batch->nrows);
}

static void
read_input(SaltedAggregate *self)
{
	int salts = stored_salts(self, self->groups->options.npartitions);
	Batch *batch;

	if (self->pipeline->sets)
		grouping_sets_add_totals(self->pipeline->sets);
	while ((batch = batch_input_next(input_of(self))) != NULL)
		add_input_batch(self, batch);
	foreach_ptr(Part, part, self->pipeline->inputs)
	{
		if (part->seal)
			part->seal(part);
	}

	hot_set_report(self->hot);
	for (int i = 0; i < self->hot->count; i++)
		hot_set_report_salts(self->hot, i, salts);
}

static void
start(SaltedNode *node)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	Team *team = node->team;
	Size tables = team->shared->budget.tables;
	Presort *presort = self->pipeline->context.presort;

	start_parts(self);
	team_enter(team);
	if (team->phase == PHASE_READ)
	{
		read_input(self);
		team_finish_phase(team);
	}
	foreach_ptr(Part, set, self->pipeline->distinct_sets)
		split_oversized_partitions(set->feed->grouping, FEED_UNREPEATED,
								   team->phase == PHASE_SPLIT_VALUES);
	if (team->phase == PHASE_SPLIT_VALUES)
		team_finish_phase(team);
	if (team->phase == PHASE_DISTINCT)
	{
		/* Nobody adds a hot key after the first phase, so all now route by the same ones. */
		hot_set_refresh(self->groups->options.hot);
		foreach_ptr(Part, set, self->pipeline->distinct_sets)
			distinct_set_hand_on(set);
		first_stage_finish(self->groups);
		team_finish_phase(team);
	}
	split_oversized_partitions(self->groups, FEED_ACCUMULATED, team->phase == PHASE_SPLIT);
	if (team->phase == PHASE_SPLIT)
	{
		if (presort && team_elect(team))
			presort_plan(presort);
		team_finish_phase(team);
	}
	if (presort)
		presort_run(presort, PHASE_ROUTE);
	team_leave(team);

	second_stage_start(self->groups, self->pipeline->context.nsorts > 0 ? tables / 2 : tables);
	self->groups_left = 0;
	self->results = arena_create();
	self->batch_size = 0;
	for (int row = 0; row < BATCH_ROWS && self->top.rank > 0; row++)
		self->cutoffs[row] = row > 0 ? self->cutoffs[0] : palloc0(cutoff_size(&self->top));
}

/*
 * Of the first count groups in the table's states[], drops those that cannot be among the query's
 * first rows, and returns how many are left.  Those that the sort key's first word cannot tell
 * apart all pass, and the sort above decides.
 */
static int
keep_top_groups(SaltedAggregate *self, int count)
{
	GroupTable *table = self->groups->table;
	const Column *columns = self->pipeline->output->columns;
	Column key = columns[self->plan.top.column];
	MemoryContext caller = MemoryContextSwitchTo(self->results->context);
	Selection all;
	Selection kept = {.count = 0};

	if (self->top_accumulator)
		accumulator_finish(self->top_accumulator, table, count, key, self->results);
	else
		group_table_read(table, count, self->pipeline->output_of_group);
	select_all(&all, count);
	cutoff_filter(&self->top, self->cutoffs, columns, &all, &kept);
	MemoryContextSwitchTo(caller);

	column_gather(key, key, kept.rows, kept.count);
	for (int i = 0; i < kept.count; i++)
		table->states[i] = table->states[kept.rows[i]];
	return kept.count;
}

/* Computes the output of the table's next groups, and returns how many rows that made. */
static int
finish_groups(SaltedAggregate *self, int max_rows)
{
	Pipeline *pipeline = self->pipeline;
	GroupTable *table = self->groups->table;
	int listed = group_table_list(table, table->count - self->groups_left, max_rows);
	int kept = self->top.rank > 0 ? keep_top_groups(self, listed) : listed;
	int finished = kept;

	foreach_ptr(Part, part, pipeline->context.parts)
		finished =
			part->finish ? part->finish(part, finished, pipeline->output, self->results) : finished;
	foreach_ptr(Accumulator, accumulator, pipeline->accumulators)
		accumulator_finish(accumulator, table, finished,
						   pipeline->output->columns[accumulator->output_column], self->results);
	group_table_read(table, finished, pipeline->output_of_group);
	if (pipeline->sets)
		grouping_sets_finish(pipeline->sets, pipeline->output_of_group, finished,
							 pipeline->output_of_calls);
	self->groups_left -= listed - kept + finished;
	return finished;
}

static void
reset_parts(PartContext *context)
{
	foreach_ptr(Part, part, context->parts)
	{
		if (part->reset)
			part->reset(part);
	}
	context->ranked_bytes = 0;
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	PartContext *context = &self->pipeline->context;
	Batch *output = self->pipeline->output;

	do
	{
		while (self->groups_left == 0)
		{
			reset_parts(&self->pipeline->context);
			if (!second_stage_fill_table(self->groups))
				return NULL;
			self->groups_left = self->groups->table->count;
		}
		self->batch_size = next_batch_size(
			self->batch_size, MemoryContextMemAllocated(self->results->context, false));
		if (context->ranked_bytes * self->batch_size > BATCH_VALUE_BYTES)
			self->batch_size = (int) Max(BATCH_VALUE_BYTES / context->ranked_bytes, 1);
		arena_reset(self->results);
		output->nrows = finish_groups(self, Min(max_rows, self->batch_size));
	} while (output->nrows == 0);
	return output;
}

static void
stop(SaltedNode *node)
{
	SaltedAggregate *self = (SaltedAggregate *) node;

	reset_parts(&self->pipeline->context);
	second_stage_stop(self->groups);
	foreach_ptr(Part, set, self->pipeline->distinct_sets)
		second_stage_stop(set->feed->grouping);
}

static void
end(SaltedNode *node)
{
	foreach_ptr(PlanState, agg, ((SaltedAggregate *) node)->pipeline->context.hidden_aggs)
		ExecEndNode(agg);
}

/* A join's filter on a key drops whole groups, provided that both compare the key alike. */
static void
accept_filter(BatchNode *node, int column, KeyFilter *filter)
{
	SaltedAggregate *self = (SaltedAggregate *) node;

	for (int i = 0; i < list_length(self->plan.keys) && filter->source; i++)
	{
		Node *key = list_nth(self->plan.keys, i);

		if (as_column(key) == NULL || as_column(key)->varattno != column + 1 ||
			key_kind(list_nth_oid(self->plan.key_operators, i), exprCollation(key)) !=
				filter->probe_key->kind)
			continue;
		self->node.keeps_result = self->node.expects_replay = false;
		batch_input_add_filter(input_of(self), column, filter);
	}
}

/* Dropping a group must not hide an error that core would raise for it. */
static void
use_top_bound(SaltedAggregate *self, const CustomScan *scan, TopBound bound)
{
	Pipeline *pipeline = self->pipeline;
	Node *key = (Node *) list_nth_node(TargetEntry, scan->custom_scan_tlist, bound.column)->expr;
	SortKeySpec order = {bound.column, bound.sort_operator, exprCollation(key), bound.nulls_first};

	if (pipeline->output->columns[bound.column].values == NULL || pipeline->context.nsorts > 0 ||
		may_fail((Node *) scan->scan.plan.targetlist))
		return;
	foreach_ptr(Accumulator, accumulator, pipeline->accumulators)
	{
		if (accumulator->output_column == bound.column)
			self->top_accumulator = accumulator;
		else if (accumulator->finish_may_fail)
			return;
	}

	/* A final function may change its state, so it must not be called again. */
	pipeline->accumulators = list_delete_ptr(pipeline->accumulators, self->top_accumulator);
	self->top = (CutoffRule){.rank = bound.rows, .key = sort_keys_create(&order, 1)->keys};
}

static void
begin(SaltedNode *node, int eflags)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	CustomScanState *state = &node->base.css;
	Evaluator *evaluator;

	self->plan = load_aggregate_plan(castNode(CustomScan, state->ss.ps.plan));
	node->keeps_result = self->plan.keeps_result;
	node->base.accept_filter = self->plan.takes_filters ? accept_filter : NULL;
	self->skew = unpack_skew(self->plan.skew);
	evaluator = evaluator_create(&state->ss.ps, state->ss.ss_ScanTupleSlot->tts_tupleDescriptor, 1,
								 input_of(self)->values);
	self->pipeline = pipeline_create(&self->plan, evaluator, self->node.base.output_columns);
	self->groups = self->pipeline->context.groups;
	if (self->plan.top.rows > 0)
		use_top_bound(self, (CustomScan *) state->ss.ps.plan, self->plan.top);
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedAggregate *self = (SaltedAggregate *) state;
	int salts = stored_salts(self, count_partitions(self, memory_budget()));
	List *weights = NIL;
	List *sets = NIL;

	foreach_ptr(List, set, self->plan.sets)
		sets = lappend(sets,
					   psprintf("(%s)", salted_node_deparse(&self->node,
															(Node *) keys_of_set(&self->plan, set),
															ancestors, es)));
	foreach_ptr(Argument, weight, self->pipeline->weights)
		weights = lappend(weights, weight->expr);
	foreach_ptr(HotKey, key, self->skew.hot_keys)
		key->salts = salts > 0 ? salts : self->plan.participants;

	salted_node_explain_list(&self->node, "Group Key", self->plan.keys, ancestors, es);
	if (sets != NIL)
		ExplainPropertyList("Grouping Sets", sets, es);
	salted_node_explain_list(&self->node, "Row Weights", weights, ancestors, es);
	explain_hot_keys("Hot Keys", &self->skew, self->node.counters, 0, es);
	counters_explain(self->node.counters, es);
}

static Node *
create_state(CustomScan *scan)
{
	static const ScanMethods methods = {begin, start, next_batch, explain, stop, .end = end};

	return salted_node_create(scan, sizeof(SaltedAggregate), &methods);
}

const CustomScanMethods salted_aggregate_scan_methods = {"SaltedAggregate", create_state};
