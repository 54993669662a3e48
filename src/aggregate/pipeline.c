/*
 * pipeline.c
 *	  Connects the parts of a SaltedAggregate to suit its keys and aggregates.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "aggregate/accumulator_kinds.h"
#include "aggregate/combined_aggregates.h"
#include "aggregate/distinct_set.h"
#include "aggregate/pipeline.h"
#include "aggregate/ranking.h"
#include "aggregate/sorted_aggregates.h"
#include "aggregate/value_order.h"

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
	List *combined_row; /* Argument */
	List *combined;		/* Accumulator */
	List *sets;			/* SetUsers */
} Assignments;

/*
 * A column that the output shows but that is no key depends on the keys, so any row's value will
 * do.
 */
static void
shape_groups(Pipeline *pipeline, const AggregatePlan *plan, const Bitmapset *output_columns)
{
	PartContext *context = &pipeline->context;
	List *scan_tlist = castNode(CustomScan, context_node(context)->plan)->custom_scan_tlist;
	int ninputs = list_length(scan_tlist) - list_length(plan->aggregates);
	GroupShape shape = {.nkeys = list_length(plan->keys)};
	int column = -1;

	shape.keys = palloc(shape.nkeys * sizeof(KeyColumn));
	pipeline->key_types = palloc(shape.nkeys * sizeof(Oid));
	for (int i = 0; i < shape.nkeys; i++)
	{
		Node *key = list_nth(plan->keys, i);

		key_column_init(&shape.keys[i], list_nth_oid(plan->key_operators, i), exprCollation(key),
						KEY_LEFT);
		pipeline->key_types[i] = exprType(key);
		context->group_row =
			lappend(context->group_row, arguments_add(&context->arguments, (Expr *) key, NULL));
	}

	pipeline->output = batch_create_view(list_length(scan_tlist));
	pipeline->output_of_group = palloc((shape.nkeys + ninputs) * sizeof(Column));
	for (int i = 0; i < shape.nkeys; i++)
		pipeline->output_of_group[i] = column_create();
	while ((column = bms_next_member(output_columns, column)) >= 0 && column < ninputs)
	{
		Var *var = makeVarFromTargetEntry(INDEX_VAR, list_nth(scan_tlist, column));
		int position = row_position(&context->group_row,
									arguments_add(&context->arguments, (Expr *) var, NULL));

		if (position >= shape.nkeys)
			pipeline->output_of_group[position] = column_create();
		pipeline->output->columns[column] = pipeline->output_of_group[position];
	}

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
create_plain_accumulator(PartContext *context, List **row, const Aggref *aggregate)
{
	Arguments *arguments = &context->arguments;
	Argument *filter = arguments_add_filter(arguments, aggregate->aggfilter);
	AccumulatorInput input = {.weight = row_position(row, context->weight)};
	ListCell *cell;

	foreach(cell, aggregate->args)
	{
		Expr *expr = lfirst_node(TargetEntry, cell)->expr;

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

	foreach(cell, aggregate->args)
	{
		TargetEntry *entry = lfirst(cell);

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
	ListCell *cell;

	foreach(cell, users->rankings)
	{
		Outputs *ranking = lfirst(cell);

		if (ordering_operator(linitial(ranking->aggregates)) == ordering_operator(aggregate))
			return ranking;
	}
	users->spec.counts = true;
	users->rankings = lappend(users->rankings, palloc0(sizeof(Outputs)));
	return llast(users->rankings);
}

static void
assign_aggregate(Pipeline *pipeline, Assignments *assignments, Aggref *aggregate, Route route,
				 int column)
{
	PartContext *context = &pipeline->context;
	Accumulator *accumulator = NULL;

	switch (route)
	{
		case ROUTE_COMBINE:
			accumulator = create_plain_accumulator(context, &assignments->combined_row, aggregate);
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
	ListCell *cell;

	if (spec.counts)
		row = lappend(row, supplied_argument(INT8OID));
	if (users->accumulators != NIL)
		spec.consumers = list_make1(combined_aggregates_create(
			context, row_types(row, 0), list_length(row), users->accumulators));
	if (users->rankings != NIL)
		spec.sample = palloc0(sizeof(ValueSample));
	foreach(cell, users->rankings)
	{
		const Outputs *ranking = lfirst(cell);

		spec.consumers = lappend(spec.consumers, ranking_create(context, ranking->aggregates,
																ranking->columns, spec.sample));
	}
	return distinct_set_create(context, spec);
}

/* A group exists because some part sends its rows, and a set with a filter may send none. */
static bool
every_group_arrives(const Assignments *assignments)
{
	ListCell *cell;

	foreach(cell, assignments->sets)
	{
		if (((SetUsers *) lfirst(cell))->spec.filter == NULL)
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
		pipeline->parts = list_make1(sorted_aggregates_create(
			context, assignments->sorted.aggregates, assignments->sorted.columns));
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
	int widest_row = 0;
	int column;
	ListCell *cell;
	ListCell *route;

	context->arguments.evaluator = evaluator;
	shape_groups(pipeline, plan, output_columns);
	context->weight = arguments_add(&context->arguments, plan->weight, NULL);

	assignments.combined_row = list_copy(context->group_row);
	column = pipeline->output->ncolumns - list_length(plan->aggregates);
	forboth(cell, plan->aggregates, route, plan->routes)
	{
		pipeline->output->columns[column] = column_create();
		assign_aggregate(pipeline, &assignments, lfirst(cell), lfirst_int(route), column++);
	}
	create_parts(pipeline, &assignments);
	arguments_compile(&context->arguments);

	foreach(cell, pipeline->parts)
		widest_row = Max(widest_row, list_length(((Part *) lfirst(cell))->row));
	pipeline->columns = palloc(widest_row * sizeof(Column));
	return pipeline;
}

int
pipeline_count_exchanges(const Pipeline *pipeline)
{
	return pipeline->context.nexchanges + list_length(pipeline->context.groups->feeds);
}
