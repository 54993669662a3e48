/*
 * top_filter.c
 *	  Drops groups that cannot be among a query's first rows, before the rest of them is computed.
 *
 * Groups that the key's first word cannot tell apart all pass, and the sort above decides.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "aggregate/pipeline.h"
#include "expr/effects.h"
#include "sort/cutoff.h"

struct TopFilter
{
	Pipeline *pipeline;
	TopBound bound;
	Accumulator *accumulator; /* NULL if the sort key is one of the group's columns */
	CutoffRule rule;
	char *cutoffs[BATCH_ROWS]; /* all the same, which lasts for one scan */
};

/* Dropping a group must not hide an error that core would raise for it. */
static bool
dropping_may_hide_error(const Pipeline *pipeline, const Plan *plan, int sort_column)
{
	foreach_ptr(const Accumulator, accumulator, pipeline->accumulators)
	{
		if (accumulator->finish_may_fail && accumulator->output_column != sort_column)
			return true;
	}
	return may_fail((Node *) plan->targetlist);
}

TopFilter *
top_filter_create(Pipeline *pipeline, TopBound bound)
{
	CustomScan *scan = castNode(CustomScan, pipeline->context.evaluator->node->plan);
	TopFilter *filter;
	Node *key;
	SortKeySpec order;

	if (bound.rows == 0 || pipeline->output->columns[bound.column].values == NULL ||
		pipeline->context.nsorts > 0 ||
		dropping_may_hide_error(pipeline, &scan->scan.plan, bound.column))
		return NULL;

	filter = palloc0(sizeof(TopFilter));
	filter->pipeline = pipeline;
	filter->bound = bound;
	foreach_ptr(Accumulator, accumulator, pipeline->accumulators)
	{
		if (accumulator->output_column == bound.column)
			filter->accumulator = accumulator;
	}

	/* A final function may change its state, so the node must not call it again. */
	pipeline->accumulators = list_delete_ptr(pipeline->accumulators, filter->accumulator);

	key = (Node *) list_nth_node(TargetEntry, scan->custom_scan_tlist, bound.column)->expr;
	order = (SortKeySpec){bound.column, bound.sort_operator, exprCollation(key), bound.nulls_first};
	filter->rule = (CutoffRule){.rank = bound.rows, .key = sort_keys_create(&order, 1)->keys};
	return filter;
}

void
top_filter_start(TopFilter *filter)
{
	char *cutoff = palloc0(cutoff_size(&filter->rule));

	for (int row = 0; row < BATCH_ROWS; row++)
		filter->cutoffs[row] = cutoff;
}

int
top_filter_apply(TopFilter *filter, int count, Arena *arena)
{
	Pipeline *pipeline = filter->pipeline;
	GroupTable *table = pipeline->context.groups->table;
	Column key = pipeline->output->columns[filter->bound.column];
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	Selection all;
	Selection kept = {.count = 0};

	if (filter->accumulator)
		accumulator_finish(filter->accumulator, table, count, key, arena);
	else
		group_table_read(table, count, pipeline->output_of_group);
	select_all(&all, count);
	cutoff_filter(&filter->rule, filter->cutoffs, pipeline->output->columns, &all, &kept);
	MemoryContextSwitchTo(caller);

	column_gather(key, key, kept.rows, kept.count);
	for (int i = 0; i < kept.count; i++)
		table->states[i] = table->states[kept.rows[i]];
	return kept.count;
}
