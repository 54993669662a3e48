/*
 * pipeline.c
 *	  Connects the parts of a SaltedAggregate to suit its keys and aggregates.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "aggregate/pipeline.h"
#include "aggregate/sorted/sorted.h"

/* The aggregates, sorted by the part that will compute them. */
typedef struct Assignments
{
	List *sorted;			 /* Aggref */
	Argument *sorted_weight; /* which they all share, or NULL */
	List *combined_row;		 /* Argument */
	List *combined;			 /* Accumulator */
	List *sets;				 /* DistinctSetSpec */
} Assignments;

/* With grouping sets, a group's keys are not the input's, and the set's number follows them. */
static void
add_keys(Pipeline *pipeline, const AggregatePlan *plan)
{
	PartContext *context = &pipeline->context;

	pipeline->key_types = palloc(list_length(plan->keys) * sizeof(Oid));
	foreach_ptr(Node, key, plan->keys)
	{
		Argument *argument = arguments_add(&context->arguments, (Expr *) key, NULL);

		pipeline->key_types[foreach_current_index(key)] = exprType(key);
		pipeline->key_row = lappend(pipeline->key_row, argument);
		context->group_row = lappend(
			context->group_row,
			plan->sets != NIL ? supplied_argument(exprType(key), exprCollation(key)) : argument);
	}
	context->key_operators = list_copy(plan->key_operators);
	if (plan->sets != NIL)
	{
		context->key_operators = lappend_oid(context->key_operators, Int4EqualOperator);
		context->group_row = lappend(context->group_row, supplied_argument(INT4OID, InvalidOid));
	}
}

/*
 * Finds a column of the input among the group's.  One that is no key depends on the keys, so it is
 * appended, and any row's value will do.
 */
static int
position_in_group(PartContext *context, const AggregatePlan *plan, TargetEntry *column)
{
	Expr *var = (Expr *) makeVarFromTargetEntry(INDEX_VAR, column);

	foreach_ptr(Var, key, plan->keys)
	{
		if (IsA(key, Var) && key->varattno == column->resno)
			return foreach_current_index(key);
	}
	return row_position(&context->group_row, arguments_add(&context->arguments, var, NULL));
}

static void
shape_groups(Pipeline *pipeline, const AggregatePlan *plan, const Bitmapset *output_columns)
{
	PartContext *context = &pipeline->context;
	List *scan_tlist = castNode(CustomScan, context->evaluator->node->plan)->custom_scan_tlist;
	int ncomputed = list_length(plan->grouping_values) + list_length(plan->aggregates);
	int ninputs = list_length(scan_tlist) - ncomputed;
	int nkeys = list_length(context->key_operators);
	Batch *output = pipeline->output = batch_create_view(list_length(scan_tlist));
	int column = -1;

	pipeline->output_of_group = palloc((nkeys + ninputs) * sizeof(Column));
	for (int i = 0; i < nkeys; i++)
		pipeline->output_of_group[i] = column_create();
	while ((column = bms_next_member(output_columns, column)) >= 0 && column < ninputs)
	{
		int position = position_in_group(context, plan, list_nth(scan_tlist, column));

		if (position >= nkeys)
			pipeline->output_of_group[position] = column_create();
		output->columns[column] = pipeline->output_of_group[position];
	}

	/* Without grouping sets, GROUPING() is the zero that its column starts with. */
	pipeline->output_of_calls = output->columns + ninputs;
	for (column = ninputs; column < output->ncolumns; column++)
		output->columns[column] = column_create();

	context->groups = grouping_create(row_shape(context->group_row, context->key_operators));
	context->groups->always_has_group = !plan->has_group_by;
}

/* Appends to the row whatever the accumulator reads. */
static Accumulator *
create_plain_accumulator(PartContext *context, List **row, const Aggref *aggregate,
						 Argument *weight)
{
	Arguments *arguments = &context->arguments;
	Argument *filter = arguments_add_filter(arguments, aggregate->aggfilter);
	AccumulatorInput input = {.weight = row_position(row, weight)};

	foreach_node(TargetEntry, entry, aggregate->args)
	{
		Argument *argument;

		/* Only the presence of count's argument has to cross the exchange. */
		if (aggregate->aggfnoid == F_COUNT_ANY)
		{
			NullTest test = {{T_NullTest}, entry->expr, IS_NOT_NULL, .location = -1};

			filter = arguments_add(arguments, (Expr *) palloc_copy(test), filter);
			break;
		}
		argument = arguments_add(arguments, entry->expr, filter);
		input.arguments = lappend_int(input.arguments, row_position(row, argument));
		if (aggregate->aggfnoid == F_SUM_NUMERIC || aggregate->aggfnoid == F_AVG_NUMERIC)
		{
			argument->decimal_readers++;
			input.unpacked_values = context->evaluator->values;
		}
	}
	input.filter = row_position(row, filter);
	return accumulator_create(aggregate, input, context->evaluator->node, &context->hidden_aggs);
}

static bool
same_members(const List *left, const List *right)
{
	return list_length(left) == list_length(right) &&
		   memcmp(left->elements, right->elements, list_length(left) * sizeof(ListCell)) == 0;
}

/* Aggregates over the same values share one set. */
static DistinctSetSpec *
find_set(PartContext *context, Assignments *assignments, const Aggref *aggregate)
{
	List *clauses = aggregate->aggdistinct != NIL ? aggregate->aggdistinct : aggregate->aggorder;
	DistinctSetSpec spec = {.filter =
								arguments_add_filter(&context->arguments, aggregate->aggfilter)};

	foreach_ptr(TargetEntry, entry, aggregate->args)
	{
		spec.values =
			lappend(spec.values, arguments_add(&context->arguments, entry->expr, spec.filter));
		spec.operators = lappend_oid(
			spec.operators, get_sortgroupref_clause(entry->ressortgroupref, clauses)->eqop);
	}

	foreach_ptr(DistinctSetSpec, set, assignments->sets)
	{
		if (same_members(set->values, spec.values) && equal(set->operators, spec.operators))
			return set;
	}
	assignments->sets = lappend(assignments->sets, palloc_copy(spec));
	return llast(assignments->sets);
}

static void
assign_to_set(Pipeline *pipeline, DistinctSetSpec *set, Aggref *aggregate, Route route,
			  Argument *weight)
{
	PartContext *context = &pipeline->context;
	AccumulatorInput input = {NIL, NO_COLUMN, NO_COLUMN};
	int column = list_length(context->group_row);

	while (list_length(input.arguments) < list_length(set->values))
		input.arguments = lappend_int(input.arguments, column++);
	if (route != ROUTE_DISTINCT)
	{
		set->counts = true;
		set->weight = weight;
		input.weight = column;
	}
	if (route == ROUTE_PERCENTILE)
		set->percentiles = lappend(set->percentiles, aggregate);
	else
		set->accumulators = lappend(
			set->accumulators,
			accumulator_create(aggregate, input, context->evaluator->node, &context->hidden_aggs));
}

static void
assign_aggregate(Pipeline *pipeline, Assignments *assignments, Aggref *aggregate, Route route,
				 Expr *weight_expr)
{
	PartContext *context = &pipeline->context;
	Argument *weight = arguments_add(&context->arguments, weight_expr, NULL);

	if (weight)
		pipeline->weights = list_append_unique_ptr(pipeline->weights, weight);
	if (route == ROUTE_SORTED)
	{
		assignments->sorted = lappend(assignments->sorted, aggregate);
		assignments->sorted_weight = weight;
	}
	else if (route == ROUTE_COMBINE || route == ROUTE_FIRST)
		assignments->combined = lappend(
			assignments->combined,
			create_plain_accumulator(context, &assignments->combined_row, aggregate, weight));
	else
		assign_to_set(pipeline, find_set(context, assignments, aggregate), aggregate, route,
					  weight);
}

/* A group exists because some part sends its rows, and a set with a filter may send none. */
static bool
every_group_arrives(const Assignments *assignments)
{
	foreach_ptr(DistinctSetSpec, set, assignments->sets)
	{
		if (set->filter == NULL)
			return true;
	}
	return assignments->sorted != NIL;
}

/* States that can be combined live in the grouping's tables, so its two stages do all the work. */
static void
add_to_combined(Part *part, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	first_stage_add(part->feed, columns, selection, hashes);
}

static void
create_parts(Pipeline *pipeline, const Assignments *assignments)
{
	PartContext *context = &pipeline->context;

	if (assignments->sorted != NIL)
		pipeline->inputs = list_make1(
			sorted_aggregates_create(context, assignments->sorted, assignments->sorted_weight));
	if (assignments->combined != NIL || !every_group_arrives(assignments))
	{
		Part *part = palloc_copy((Part){.add = add_to_combined, .row = assignments->combined_row});

		part->feed = grouping_add_feed(context->groups, part->row, assignments->combined);
		pipeline->inputs = lappend(pipeline->inputs, part);
	}
	foreach_ptr(DistinctSetSpec, set, assignments->sets)
		pipeline->distinct_sets =
			lappend(pipeline->distinct_sets, distinct_set_create(context, *set));
	pipeline->inputs = list_concat(pipeline->inputs, pipeline->distinct_sets);
	foreach_ptr(Feed, feed, context->groups->feeds)
		pipeline->accumulators = list_concat(pipeline->accumulators, feed->accumulators);
	context->nexchanges += list_length(context->groups->feeds);
}

Pipeline *
pipeline_create(const AggregatePlan *plan, Evaluator *evaluator, const Bitmapset *output_columns)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	PartContext *context = &pipeline->context;
	Assignments assignments = {0};
	int widest_row = list_length(plan->keys);
	ListCell *cell;

	context->evaluator = evaluator;
	add_keys(pipeline, plan);
	shape_groups(pipeline, plan, output_columns);

	assignments.combined_row = list_copy(context->group_row);
	for (int i = 0; i < list_length(plan->aggregates); i++)
		assign_aggregate(pipeline, &assignments, list_nth(plan->aggregates, i),
						 list_nth_int(plan->routes, i),
						 plan->weights ? list_nth(plan->weights, i) : NULL);
	create_parts(pipeline, &assignments);
	if (plan->sets != NIL)
	{
		pipeline->sets = grouping_sets_create(context, plan);
		foreach(cell, pipeline->inputs)
			lfirst(cell) = in_every_set(pipeline->sets, lfirst(cell), pipeline->key_row);
	}
	arguments_compile(evaluator, &context->arguments);

	foreach_ptr(Part, part, pipeline->inputs)
		widest_row = Max(widest_row, list_length(part->row));
	pipeline->columns = palloc(widest_row * sizeof(Column));
	return pipeline;
}
