/*
 * pipeline.c
 *	  Connects the parts of a SaltedAggregate to suit its keys and aggregates.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulators/accumulator_kinds.h"
#include "aggregate/accumulators/value_order.h"
#include "aggregate/parts/distinct_set.h"
#include "aggregate/parts/part.h"
#include "aggregate/pipeline.h"
#include "aggregate/sorted/sorted_aggregates.h"

/* Some of the node's aggregates, and the output column of each. */
typedef struct Outputs
{
	List *aggregates;
	List *columns;
} Outputs;

/* The aggregates that will share one distinct set. */
typedef struct SetUsers
{
	DistinctSetSpec spec;
	List *accumulators;
	List *rankings; /* Outputs, one for each order */
} SetUsers;

/* The aggregates, sorted by the part that will compute them. */
typedef struct Assignments
{
	Outputs sorted;
	Argument *sorted_weight; /* which they all share, or NULL */
	List *combined_row;		 /* Argument */
	List *combined;			 /* Accumulator */
	List *sets;				 /* SetUsers */
} Assignments;

/* With grouping sets, a group's keys are not the input's, and the set's number follows them. */
static GroupShape
shape_keys(Pipeline *pipeline, const AggregatePlan *plan)
{
	PartContext *context = &pipeline->context;
	GroupShape shape = {.keys = palloc((list_length(plan->keys) + 1) * sizeof(KeyColumn))};
	ListCell *cell;
	ListCell *equality;

	pipeline->key_types = palloc(list_length(plan->keys) * sizeof(Oid));
	forboth(cell, plan->keys, equality, plan->key_operators)
	{
		Node *key = lfirst(cell);
		Argument *argument = arguments_add(&context->arguments, (Expr *) key, NULL);

		pipeline->key_types[shape.nkeys] = exprType(key);
		key_column_init(&shape.keys[shape.nkeys++], lfirst_oid(equality), exprCollation(key),
						KEY_LEFT);
		pipeline->key_row = lappend(pipeline->key_row, argument);
		context->group_row = lappend(
			context->group_row, plan->sets != NIL ? supplied_argument(exprType(key)) : argument);
	}
	context->key_operators = list_copy(plan->key_operators);
	if (plan->sets != NIL)
	{
		context->key_operators = lappend_oid(context->key_operators, Int4EqualOperator);
		key_column_init(&shape.keys[shape.nkeys++], Int4EqualOperator, InvalidOid, KEY_LEFT);
		context->group_row = lappend(context->group_row, supplied_argument(INT4OID));
	}
	return shape;
}

/*
 * Finds a column of the input among the group's.  One that is no key depends on the keys, so it is
 * appended, and any row's value will do.
 */
static int
position_in_group(PartContext *context, const AggregatePlan *plan, TargetEntry *column)
{
	Expr *var = (Expr *) makeVarFromTargetEntry(INDEX_VAR, column);
	ListCell *cell;

	foreach(cell, plan->keys)
	{
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varattno == column->resno)
			return foreach_current_index(cell);
	}
	return row_position(&context->group_row, arguments_add(&context->arguments, var, NULL));
}

static void
shape_groups(Pipeline *pipeline, const AggregatePlan *plan, const Bitmapset *output_columns)
{
	PartContext *context = &pipeline->context;
	List *scan_tlist = castNode(CustomScan, context_node(context)->plan)->custom_scan_tlist;
	int ncomputed = list_length(plan->grouping_values) + list_length(plan->aggregates);
	int ninputs = list_length(scan_tlist) - ncomputed;
	GroupShape shape = shape_keys(pipeline, plan);
	Batch *output = pipeline->output = batch_create_view(list_length(scan_tlist));
	int column = -1;

	pipeline->output_of_group = palloc((shape.nkeys + ninputs) * sizeof(Column));
	for (int i = 0; i < shape.nkeys; i++)
		pipeline->output_of_group[i] = column_create();
	while ((column = bms_next_member(output_columns, column)) >= 0 && column < ninputs)
	{
		int position = position_in_group(context, plan, list_nth(scan_tlist, column));

		if (position >= shape.nkeys)
			pipeline->output_of_group[position] = column_create();
		output->columns[column] = pipeline->output_of_group[position];
	}

	/* Without grouping sets, GROUPING() is the zero that its column starts with. */
	pipeline->output_of_calls = output->columns + ninputs;
	for (column = ninputs; column < output->ncolumns; column++)
		output->columns[column] = column_create();

	shape.types = row_types(context->group_row, 0);
	shape.ncolumns = list_length(context->group_row);
	context->groups = grouping_create(shape);
	context->groups->always_has_group = !plan->has_group_by;
}

static Expr *
make_not_null_test(Expr *expr)
{
	NullTest *test = makeNode(NullTest);

	test->arg = expr;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Expr *) test;
}

static void
add_output(Outputs *outputs, Aggref *aggregate, int column)
{
	outputs->aggregates = lappend(outputs->aggregates, aggregate);
	outputs->columns = lappend_int(outputs->columns, column);
}

/* Appends to the row whatever the accumulator reads. */
static Accumulator *
create_plain_accumulator(PartContext *context, List **row, const Aggref *aggregate, Route route,
						 Argument *weight)
{
	Arguments *arguments = &context->arguments;
	Argument *filter = arguments_add_filter(arguments, aggregate->aggfilter);
	AccumulatorInput input = {.weight = row_position(row, weight)};

	foreach_node(TargetEntry, entry, aggregate->args)
	{
		Expr *expr = entry->expr;

		/* Only the presence of count's argument has to cross the exchange. */
		if (aggregate->aggfnoid == F_COUNT_ANY)
			filter = arguments_add(arguments, make_not_null_test(expr), filter);
		else if (takes_decimals(aggregate->aggfnoid))
		{
			input.arguments =
				list_make1_int(row_position(row, arguments_add_decimals(arguments, expr, filter)));
			input.unpacked_values = arguments->evaluator->values;
		}
		else
			input.arguments = lappend_int(
				input.arguments, row_position(row, arguments_add(arguments, expr, filter)));
	}
	input.filter = row_position(row, filter);
	if (route == ROUTE_FIRST)
		return first_element_accumulator_create(aggregate, input);
	return accumulator_create(aggregate, input, context_node(context), &context->hidden_aggs);
}

static bool
same_members(const List *left, const List *right)
{
	return list_length(left) == list_length(right) &&
		   memcmp(left->elements, right->elements, list_length(left) * sizeof(ListCell)) == 0;
}

/* Aggregates over the same values share one set. */
static SetUsers *
find_set(PartContext *context, Assignments *assignments, const Aggref *aggregate)
{
	List *clauses = aggregate->aggdistinct != NIL ? aggregate->aggdistinct : aggregate->aggorder;
	DistinctSetSpec spec = {.filter =
								arguments_add_filter(&context->arguments, aggregate->aggfilter)};
	SetUsers *users;
	ListCell *cell;

	foreach_ptr(TargetEntry, entry, aggregate->args)
	{
		spec.values =
			lappend(spec.values, arguments_add(&context->arguments, entry->expr, spec.filter));
		spec.operators = lappend_oid(
			spec.operators, get_sortgroupref_clause(entry->ressortgroupref, clauses)->eqop);
	}

	foreach(cell, assignments->sets)
	{
		users = lfirst(cell);
		if (same_members(users->spec.values, spec.values) &&
			equal(users->spec.operators, spec.operators))
			return users;
	}
	users = palloc0(sizeof(SetUsers));
	users->spec = spec;
	assignments->sets = lappend(assignments->sets, users);
	return users;
}

static Accumulator *
create_distinct_accumulator(PartContext *context, SetUsers *users, const Aggref *aggregate,
							Route route)
{
	AccumulatorInput input = {NIL, NO_COLUMN, NO_COLUMN};
	int column = list_length(context->group_row);
	Accumulator *accumulator;

	while (list_length(input.arguments) < list_length(users->spec.values))
		input.arguments = lappend_int(input.arguments, column++);
	if (route == ROUTE_MODE)
	{
		users->spec.counts = true;
		input.weight = column;
		accumulator = mode_accumulator_create(aggregate, input);
	}
	else
		accumulator =
			accumulator_create(aggregate, input, context_node(context), &context->hidden_aggs);
	users->accumulators = lappend(users->accumulators, accumulator);
	return accumulator;
}

/* Percentiles in the same order share one ranking. */
static Outputs *
find_ranking(SetUsers *users, const Aggref *aggregate)
{
	foreach_ptr(Outputs, ranking, users->rankings)
	{
		if (ordering_operator(linitial(ranking->aggregates)) == ordering_operator(aggregate))
			return ranking;
	}
	users->spec.counts = true;
	users->rankings = lappend(users->rankings, palloc0(sizeof(Outputs)));
	return llast(users->rankings);
}

static void
assign_aggregate(Pipeline *pipeline, Assignments *assignments, Aggref *aggregate, Route route,
				 Expr *weight_expr, int column)
{
	PartContext *context = &pipeline->context;
	Argument *weight = arguments_add(&context->arguments, weight_expr, NULL);
	Accumulator *accumulator = NULL;

	if (weight)
		pipeline->weights = list_append_unique_ptr(pipeline->weights, weight);
	if (route == ROUTE_MODE || route == ROUTE_PERCENTILE)
		find_set(context, assignments, aggregate)->spec.weight = weight;
	switch (route)
	{
		case ROUTE_COMBINE:
		case ROUTE_FIRST:
			accumulator = create_plain_accumulator(context, &assignments->combined_row, aggregate,
												   route, weight);
			assignments->combined = lappend(assignments->combined, accumulator);
			break;
		case ROUTE_DISTINCT:
		case ROUTE_MODE:
			accumulator = create_distinct_accumulator(
				context, find_set(context, assignments, aggregate), aggregate, route);
			break;
		case ROUTE_PERCENTILE:
			add_output(find_ranking(find_set(context, assignments, aggregate), aggregate),
					   aggregate, column);
			break;
		case ROUTE_SORTED:
			add_output(&assignments->sorted, aggregate, column);
			assignments->sorted_weight = weight;
			break;
	}
	if (accumulator)
	{
		accumulator->output_column = column;
		pipeline->accumulators = lappend(pipeline->accumulators, accumulator);
	}
}

static Part *
create_distinct_set(PartContext *context, const SetUsers *users)
{
	DistinctSetSpec spec = users->spec;
	List *row = list_concat_copy(context->group_row, spec.values);

	if (spec.counts)
		row = lappend(row, supplied_argument(INT8OID));
	if (users->accumulators != NIL)
		spec.consumers = list_make1(combined_aggregates_create(
			context, row_types(row, 0), list_length(row), users->accumulators));
	if (users->rankings != NIL)
		spec.sample = palloc0(sizeof(Sample));
	foreach_ptr(const Outputs, ranking, users->rankings)
	{
		spec.consumers = lappend(spec.consumers, ranking_create(context, ranking->aggregates,
																ranking->columns, spec.sample));
	}
	return distinct_set_create(context, spec);
}

/* A group exists because some part sends its rows, and a set with a filter may send none. */
static bool
every_group_arrives(const Assignments *assignments)
{
	foreach_ptr(SetUsers, users, assignments->sets)
	{
		if (users->spec.filter == NULL)
			return true;
	}
	return assignments->sorted.aggregates != NIL;
}

static void
create_parts(Pipeline *pipeline, const Assignments *assignments)
{
	PartContext *context = &pipeline->context;
	List *row = assignments->combined_row;
	ListCell *cell;

	if (assignments->sorted.aggregates != NIL)
		pipeline->parts = list_make1(
			sorted_aggregates_create(context, assignments->sorted.aggregates,
									 assignments->sorted.columns, assignments->sorted_weight));
	if (assignments->combined != NIL || !every_group_arrives(assignments))
	{
		Part *part = combined_aggregates_create(context, row_types(row, 0), list_length(row),
												assignments->combined);

		part->row = row;
		pipeline->parts = lappend(pipeline->parts, part);
	}
	foreach(cell, assignments->sets)
		pipeline->distinct_sets =
			lappend(pipeline->distinct_sets, create_distinct_set(context, lfirst(cell)));
	pipeline->parts = list_concat(pipeline->parts, pipeline->distinct_sets);
}

Pipeline *
pipeline_create(const AggregatePlan *plan, Evaluator *evaluator, const Bitmapset *output_columns)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	PartContext *context = &pipeline->context;
	Assignments assignments = {0};
	int widest_row = list_length(plan->keys);
	int column;
	ListCell *cell;
	ListCell *route;

	context->arguments.evaluator = evaluator;
	shape_groups(pipeline, plan, output_columns);

	assignments.combined_row = list_copy(context->group_row);
	column = pipeline->output->ncolumns - list_length(plan->aggregates);
	forboth(cell, plan->aggregates, route, plan->routes)
		assign_aggregate(
			pipeline, &assignments, lfirst(cell), lfirst_int(route),
			plan->weights ? list_nth(plan->weights, foreach_current_index(cell)) : NULL, column++);
	create_parts(pipeline, &assignments);
	if (plan->sets != NIL)
	{
		pipeline->sets = grouping_sets_create(context, plan);
		foreach(cell, pipeline->parts)
			lfirst(cell) = in_every_set(pipeline->sets, lfirst(cell), pipeline->key_row);
	}
	arguments_compile(&context->arguments);

	foreach_ptr(Part, part, pipeline->parts)
		widest_row = Max(widest_row, list_length(part->row));
	pipeline->columns = palloc(widest_row * sizeof(Column));
	return pipeline;
}

int
pipeline_count_exchanges(const Pipeline *pipeline)
{
	return pipeline->context.nexchanges + list_length(pipeline->context.groups->feeds);
}
