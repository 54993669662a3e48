/*
 * salted_aggregate.c
 *	  The SaltedAggregate node.
 *
 * Its phases are separated by the team's barrier:
 *
 *	PHASE_READ		Read the input into the first stage of the groups and of each distinct set.
 *	PHASE_DISTINCT	Claim partitions of the distinct sets, and pass their values on to the groups.
 *	PHASE_SPLIT		Claim slices of the groups' oversized partitions, and reduce them.
 *	PHASE_FINISH	Claim partitions of the groups, and emit them.
 *
 * Only the last emits, and a participant has left the barrier by then, so it waits for nobody.
 * team.c says why the barrier cannot deadlock.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/tlist.h"

#include "aggregate/pipeline.h"
#include "aggregate/ranking.h"
#include "aggregate/top_filter.h"
#include "runtime/salted_node.h"
#include "runtime/work_queue.h"
#include "settings.h"
#include "stats/planned_skew.h"

enum
{
	PHASE_READ,
	PHASE_DISTINCT,
	PHASE_SPLIT,
	PHASE_FINISH
};

typedef struct SaltedAggregate
{
	SaltedNode node;
	AggregatePlan plan;
	KeySkew skew;
	Pipeline *pipeline;

	/* The rest lasts for one scan. */
	HotSet *hot;
	TopFilter *top;				  /* or NULL */
	Accumulator *top_accumulator; /* NULL if the first sort key is one of the group's columns */
	Arena *results;
	int batch_size;
	WorkQueue *units;
	uint32 nunits;
	bool unit_is_open;
	uint32 groups_seen; /* of the table */
} SaltedAggregate;

static BatchInput *
input_of(const SaltedAggregate *self)
{
	return linitial(self->node.inputs);
}

static int
count_partitions(const SaltedAggregate *self, Budget budget)
{
	double rows = input_of(self)->child->plan->plan_rows * self->plan.participants;

	return choose_partition_count(budget, rows, self->pipeline->nexchanges);
}

/* The salt count of a hot group, or zero if each participant that reads it is a salt. */
static int
stored_salts(const SaltedAggregate *self, int npartitions)
{
	if (self->pipeline->distinct_sets != NIL)
		return skewsalt_salt_buckets > 0 ? Min(skewsalt_salt_buckets, npartitions) : npartitions;
	return self->pipeline->sorted || skewsalt_salt_buckets == 1 ? 1 : 0;
}

static void
start_hot_set(SaltedAggregate *self, double expected_rows)
{
	const GroupShape *shape = &self->pipeline->groups->shape;
	bool reports = self->node.base.css.ss.ps.instrument != NULL && shape->nkeys > 0;

	self->hot = hot_set_create(
		self->node.team,
		(HotSetOptions){.keys = shape->keys,
						.nkeys = shape->nkeys,
						.planned = self->skew.hot_keys,
						.threshold = adaptive_threshold(),
						.expected_rows = expected_rows,
						.report = reports ? &self->node.counters->observed[0] : NULL,
						.types = reports && self->skew.visible ? self->pipeline->key_types : NULL});
}

/* Half of the memory for tables goes to the sorts, if there are any. */
static Size
sort_memory(const SaltedAggregate *self)
{
	int nsorts = list_length(self->pipeline->rankings) + (self->pipeline->sorted != NULL);

	return nsorts == 0 ? 0 : self->node.team->shared->budget.tables / 2 / nsorts;
}

static void
start_parts(SaltedAggregate *self)
{
	Pipeline *pipeline = self->pipeline;
	Budget budget = self->node.team->shared->budget;
	double expected_rows = input_of(self)->child->plan->plan_rows;
	ListCell *cell;

	start_hot_set(self, expected_rows);
	grouping_start(
		pipeline->groups,
		(GroupingOptions){.store = self->node.store,
						  .npartitions = count_partitions(self, budget),
						  .nexchanges = pipeline->nexchanges,
						  .table_limit = budget.tables / (1 + list_length(pipeline->distinct_sets)),
						  .expected_groups = self->plan.groups,
						  .expected_rows = expected_rows,
						  .hot = self->hot,
						  .leaves_hot_whole = skewsalt_salt_buckets == 1});
	foreach(cell, pipeline->distinct_sets)
		distinct_set_start(lfirst(cell));
	foreach(cell, pipeline->rankings)
		ranking_start(lfirst(cell), sort_memory(self));
	if (pipeline->sorted)
		sorted_aggregates_start(pipeline->sorted, sort_memory(self), self->node.team->meter);
}

static void
add_input_batch(SaltedAggregate *self, const Batch *batch)
{
	Pipeline *pipeline = self->pipeline;
	const GroupShape *shape = &pipeline->groups->shape;
	Column *columns = pipeline->input_columns;
	uint32 hashes[BATCH_ROWS];
	Selection all;
	ListCell *cell;

	select_all(&all, batch->nrows);
	arguments_evaluate(&pipeline->arguments, batch, &all);
	row_columns(pipeline->input_row, columns);
	keys_hash(shape->keys, shape->nkeys, columns, &all, hashes);
	hot_set_observe(self->hot, columns, &all, hashes);

	if (pipeline->input)
		feed_add_rows(pipeline->input, columns, &all, hashes);
	foreach(cell, pipeline->distinct_sets)
		distinct_set_add_rows(lfirst(cell), &all, hashes);
	if (pipeline->sorted)
		sorted_aggregates_add_rows(pipeline->sorted, &all, hashes);
	meter_add_work(self->node.team->meter, batch->nrows);
}

static void
read_input(SaltedAggregate *self)
{
	int salts = stored_salts(self, self->pipeline->groups->options.npartitions);
	Batch *batch;
	ListCell *cell;

	while ((batch = batch_input_next(input_of(self))) != NULL)
		add_input_batch(self, batch);
	foreach(cell, self->pipeline->distinct_sets)
		first_stage_finish(((DistinctSet *) lfirst(cell))->pairs);

	hot_set_report(self->hot);
	for (int i = 0; i < self->hot->count; i++)
		hot_set_report_salts(self->hot, i, salts);
}

static void
deduplicate(SaltedAggregate *self)
{
	Pipeline *pipeline = self->pipeline;
	Team *team = self->node.team;
	ListCell *cell;

	/* Nobody adds a hot key after the first phase, so all now route by the same ones. */
	hot_set_refresh(self->hot);

	foreach(cell, pipeline->distinct_sets)
	{
		DistinctSet *set = lfirst(cell);
		uint32 nunits = second_stage_plan_units(set->pairs, set->pairs->options.table_limit);
		WorkQueue *units = work_queue_create(team, "distinct units");
		uint32 unit;

		while (work_queue_claim(units, nunits, &unit))
		{
			meter_begin_unit(team->meter);
			distinct_set_run_unit(set, (int) unit);
			meter_end_unit(team->meter);
		}
		group_table_release(set->pairs->table);
	}

	foreach(cell, pipeline->rankings)
		ranking_seal(lfirst(cell));
	first_stage_finish(pipeline->groups);
}

/* Dropping a group must neither hide its error nor disturb a sort that is read in step. */
static void
start_top_filter(SaltedAggregate *self)
{
	Pipeline *pipeline = self->pipeline;
	CustomScan *scan = castNode(CustomScan, self->node.base.css.ss.ps.plan);
	Node *key;
	ListCell *cell;

	self->top = NULL;
	self->top_accumulator = NULL;
	if (self->plan.top.rows == 0 ||
		!bms_is_member(self->plan.top.column, self->node.base.output_columns) || pipeline->sorted ||
		pipeline->rankings != NIL ||
		contain_leaked_vars((Node *) get_tlist_exprs(scan->scan.plan.targetlist, true)))
		return;
	foreach(cell, pipeline->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);

		if (accumulator->output_column == self->plan.top.column)
			self->top_accumulator = accumulator;
		else if (accumulator->finish_may_fail)
			return;
	}
	key = (Node *) list_nth_node(TargetEntry, scan->custom_scan_tlist, self->plan.top.column)->expr;
	self->top = top_filter_create(self->plan.top, exprType(key), exprCollation(key));
}

static void
start(SaltedNode *node)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	Grouping *groups = self->pipeline->groups;
	Team *team = node->team;
	Size tables = team->shared->budget.tables;

	start_parts(self);
	team_enter(team);
	if (team->phase == PHASE_READ)
	{
		read_input(self);
		team_finish_phase(team);
	}
	if (team->phase == PHASE_DISTINCT)
	{
		deduplicate(self);
		team_finish_phase(team);
	}
	split_oversized_partitions(groups, team->phase == PHASE_SPLIT);
	if (team->phase == PHASE_SPLIT)
		team_finish_phase(team);
	team_leave(team);

	self->nunits = second_stage_plan_units(groups, sort_memory(self) > 0 ? tables / 2 : tables);
	self->units = work_queue_create(team, "group units");
	self->unit_is_open = false;
	self->groups_seen = groups->table->count;
	self->results = arena_create();
	self->batch_size = 0;
	start_top_filter(self);
}

static void
reset_sorts(Pipeline *pipeline)
{
	ListCell *cell;

	foreach(cell, pipeline->rankings)
		ranking_reset(lfirst(cell));
	if (pipeline->sorted)
		sorted_aggregates_reset(pipeline->sorted);
}

/* Returns false when no unit is left to claim. */
static bool
fill_table(SaltedAggregate *self)
{
	Grouping *groups = self->pipeline->groups;
	Team *team = self->node.team;
	ListCell *cell;

	reset_sorts(self->pipeline);
	if (!self->unit_is_open || !second_stage_fill_table(groups))
	{
		uint32 unit;

		meter_end_unit(team->meter);
		self->unit_is_open = work_queue_claim(self->units, self->nunits, &unit);
		if (!self->unit_is_open)
			return false;
		meter_begin_unit(team->meter);
		second_stage_open_unit(groups, (int) unit);
		second_stage_fill_table(groups);
	}

	foreach(cell, self->pipeline->rankings)
		ranking_prepare(lfirst(cell));
	self->groups_seen = 0;
	return true;
}

static void
finish_accumulator(SaltedAggregate *self, Accumulator *accumulator, int count)
{
	accumulator_finish(accumulator, accumulator->table, count,
					   self->pipeline->output->columns[accumulator->output_column], self->results);
}

/* Leaves the groups that pass in the table's states[] and their key in the output. */
static int
apply_top_filter(SaltedAggregate *self, int count)
{
	GroupTable *table = self->pipeline->groups->table;
	Column key = self->pipeline->output->columns[self->plan.top.column];
	Selection kept;

	if (self->top_accumulator)
		finish_accumulator(self, self->top_accumulator, count);
	else
		group_table_read(table, count, self->pipeline->output_of_group);

	top_filter_select(self->top, key, count, &kept);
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
	GroupTable *table = pipeline->groups->table;
	int count = group_table_list(table, self->groups_seen, max_rows);
	MemoryContext caller;
	ListCell *cell;

	if (pipeline->sorted)
		count = sorted_aggregates_finish(pipeline->sorted, count, pipeline->output, self->results);
	self->groups_seen += count;

	caller = MemoryContextSwitchTo(self->results->context);
	if (self->top)
		count = apply_top_filter(self, count);
	group_table_read(table, count, pipeline->output_of_group);
	foreach(cell, pipeline->accumulators)
	{
		if (self->top == NULL || lfirst(cell) != self->top_accumulator)
			finish_accumulator(self, lfirst(cell), count);
	}
	foreach(cell, pipeline->rankings)
		ranking_finish(lfirst(cell), count, pipeline->output, self->results);
	MemoryContextSwitchTo(caller);
	return count;
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	Batch *output = self->pipeline->output;

	do
	{
		while (self->groups_seen == self->pipeline->groups->table->count)
		{
			if (!fill_table(self))
				return NULL;
		}
		self->batch_size = next_batch_size(
			self->batch_size, MemoryContextMemAllocated(self->results->context, false));
		arena_reset(self->results);
		output->nrows = finish_groups(self, Min(max_rows, self->batch_size));
	} while (output->nrows == 0);
	return output;
}

static void
stop(SaltedNode *node)
{
	Pipeline *pipeline = ((SaltedAggregate *) node)->pipeline;
	ListCell *cell;

	reset_sorts(pipeline);
	grouping_stop(pipeline->groups);
	foreach(cell, pipeline->distinct_sets)
		grouping_stop(((DistinctSet *) lfirst(cell))->pairs);
}

static void
end(SaltedNode *node)
{
	ListCell *cell;

	foreach(cell, ((SaltedAggregate *) node)->pipeline->hidden_aggs)
		ExecEndNode(lfirst(cell));
}

static void
begin(SaltedNode *node, int eflags)
{
	SaltedAggregate *self = (SaltedAggregate *) node;
	CustomScanState *state = &node->base.css;
	Evaluator *evaluator;

	self->plan = load_aggregate_plan(castNode(CustomScan, state->ss.ps.plan));
	self->skew = unpack_skew(self->plan.skew);
	evaluator = evaluator_create(&state->ss.ps, state->ss.ss_ScanTupleSlot->tts_tupleDescriptor, 1,
								 input_of(self)->values);
	self->pipeline = pipeline_create(&self->plan, evaluator, self->node.base.output_columns);
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedAggregate *self = (SaltedAggregate *) state;
	int salts = stored_salts(self, count_partitions(self, memory_budget()));
	ListCell *cell;

	foreach(cell, self->skew.hot_keys)
		((HotKey *) lfirst(cell))->salts = salts > 0 ? salts : self->plan.participants;

	salted_node_explain_list(&self->node, "Group Key", self->plan.keys, ancestors, es);
	if (self->plan.weight)
		salted_node_explain_list(&self->node, "Row Weight", list_make1(self->plan.weight),
								 ancestors, es);
	explain_hot_keys("Hot Keys", &self->skew, self->node.counters, 0, es);
	counters_explain(self->node.counters, es);
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods exec_methods = SALTED_EXEC_METHODS("SaltedAggregate", explain);
	static const ScanMethods methods = {
		.begin = begin, .start = start, .next_batch = next_batch, .stop = stop, .end = end};

	return salted_node_create(sizeof(SaltedAggregate), &exec_methods, &methods);
}

const CustomScanMethods salted_aggregate_scan_methods = {"SaltedAggregate", create_state};
