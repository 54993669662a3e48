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
#include "aggregate/pipeline.h"
#include "aggregate/ranking.h"
#include "aggregate/routes.h"

static PlanState *
node_of(const Pipeline *pipeline)
{
	return pipeline->arguments.evaluator->node;
}

/*
 * A column that the output shows but that is no key depends on the keys, so any row's value will
 * do.
 */
static void
shape_groups(Pipeline *pipeline, const AggregatePlan *plan, const Bitmapset *output_columns)
{
	List *scan_tlist = castNode(CustomScan, node_of(pipeline)->plan)->custom_scan_tlist;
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
		pipeline->group_row =
			lappend(pipeline->group_row, arguments_add(&pipeline->arguments, (Expr *) key, NULL));
	}

	pipeline->output = batch_create_view(list_length(scan_tlist));
	pipeline->output_of_group = palloc((shape.nkeys + ninputs) * sizeof(Column));
	for (int i = 0; i < shape.nkeys; i++)
		pipeline->output_of_group[i] = column_create();
	while ((column = bms_next_member(output_columns, column)) >= 0 && column < ninputs)
	{
		Var *var = makeVarFromTargetEntry(INDEX_VAR, list_nth(scan_tlist, column));
		int position = row_position(&pipeline->group_row,
									arguments_add(&pipeline->arguments, (Expr *) var, NULL));

		if (position >= shape.nkeys)
			pipeline->output_of_group[position] = column_create();
		pipeline->output->columns[column] = pipeline->output_of_group[position];
	}

	shape.types = row_types(pipeline->group_row, 0);
	shape.ncolumns = list_length(pipeline->group_row);
	pipeline->groups = grouping_create(shape);
	pipeline->groups->always_has_group = !plan->has_group_by;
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

static Accumulator *
create_plain_accumulator(Pipeline *pipeline, const Aggref *aggregate)
{
	Arguments *arguments = &pipeline->arguments;
	Argument *filter = arguments_add_filter(arguments, aggregate->aggfilter);
	AccumulatorInput input = {.weight = row_position(&pipeline->input_row, pipeline->weight)};
	ListCell *cell;

	foreach(cell, aggregate->args)
	{
		Expr *expr = lfirst_node(TargetEntry, cell)->expr;

		/* Only the presence of count's argument has to cross the exchange. */
		if (aggregate->aggfnoid == F_COUNT_ANY)
			filter = arguments_add(arguments, make_not_null_test(expr), filter);
		else
			input.arguments =
				lappend_int(input.arguments, row_position(&pipeline->input_row,
														  arguments_add(arguments, expr, filter)));
	}
	input.filter = row_position(&pipeline->input_row, filter);
	return accumulator_create(aggregate, input, node_of(pipeline), &pipeline->hidden_aggs);
}

static bool
same_members(const List *left, const List *right)
{
	return list_length(left) == list_length(right) &&
		   memcmp(left->elements, right->elements, list_length(left) * sizeof(ListCell)) == 0;
}

/* Aggregates over the same values share one set. */
static DistinctSet *
find_distinct_set(Pipeline *pipeline, const Aggref *aggregate, List *clauses)
{
	Argument *filter = arguments_add_filter(&pipeline->arguments, aggregate->aggfilter);
	DistinctSet *set = palloc0(sizeof(DistinctSet));
	ListCell *cell;

	set->filter = filter;
	foreach(cell, aggregate->args)
	{
		TargetEntry *entry = lfirst(cell);

		set->values =
			lappend(set->values, arguments_add(&pipeline->arguments, entry->expr, filter));
		set->operators = lappend_oid(
			set->operators, get_sortgroupref_clause(entry->ressortgroupref, clauses)->eqop);
	}

	foreach(cell, pipeline->distinct_sets)
	{
		DistinctSet *other = lfirst(cell);

		if (same_members(other->values, set->values) && equal(other->operators, set->operators))
			return other;
	}
	pipeline->distinct_sets = lappend(pipeline->distinct_sets, set);
	return set;
}

static Accumulator *
create_distinct_accumulator(Pipeline *pipeline, const Aggref *aggregate, bool is_mode)
{
	DistinctSet *set = find_distinct_set(pipeline, aggregate,
										 is_mode ? aggregate->aggorder : aggregate->aggdistinct);
	AccumulatorInput input = {NIL, NO_COLUMN, NO_COLUMN};
	int column = list_length(pipeline->group_row);
	Accumulator *accumulator;

	while (list_length(input.arguments) < list_length(set->values))
		input.arguments = lappend_int(input.arguments, column++);
	if (is_mode)
	{
		set->counts = true;
		input.weight = column;
		accumulator = mode_accumulator_create(aggregate, input);
	}
	else
		accumulator =
			accumulator_create(aggregate, input, node_of(pipeline), &pipeline->hidden_aggs);
	set->accumulators = lappend(set->accumulators, accumulator);
	return accumulator;
}

static Ranking *
find_ranking(Pipeline *pipeline, const Aggref *aggregate)
{
	DistinctSet *set = find_distinct_set(pipeline, aggregate, aggregate->aggorder);
	Ranking *ranking;
	ListCell *cell;

	foreach(cell, set->rankings)
	{
		if (ranking_has_order(lfirst(cell), aggregate))
			return lfirst(cell);
	}
	ranking = ranking_create(pipeline->groups, aggregate, pipeline->arguments.evaluator);
	set->counts = true;
	set->rankings = lappend(set->rankings, ranking);
	pipeline->rankings = lappend(pipeline->rankings, ranking);
	return ranking;
}

/* Returns the accumulators that the input updates directly. */
static List *
route_aggregates(Pipeline *pipeline, const AggregatePlan *plan)
{
	int first_column = pipeline->output->ncolumns - list_length(plan->aggregates);
	List *plain = NIL;
	List *sorted = NIL;
	List *sorted_columns = NIL;
	ListCell *cell;

	foreach(cell, plan->aggregates)
	{
		Aggref *aggregate = lfirst(cell);
		Route route = aggregate_route(aggregate, plan->keeps_order);
		int column = first_column + foreach_current_index(cell);
		Accumulator *accumulator = NULL;

		pipeline->output->columns[column] = column_create();
		switch (route)
		{
			case ROUTE_COMBINE:
				accumulator = create_plain_accumulator(pipeline, aggregate);
				plain = lappend(plain, accumulator);
				break;
			case ROUTE_DISTINCT:
			case ROUTE_MODE:
				accumulator = create_distinct_accumulator(pipeline, aggregate, route == ROUTE_MODE);
				break;
			case ROUTE_PERCENTILE:
				ranking_add_percentile(find_ranking(pipeline, aggregate), aggregate, column);
				break;
			case ROUTE_SORTED:
				sorted = lappend(sorted, aggregate);
				sorted_columns = lappend_int(sorted_columns, column);
				break;
		}
		if (accumulator)
		{
			accumulator->output_column = column;
			pipeline->accumulators = lappend(pipeline->accumulators, accumulator);
		}
	}

	if (sorted != NIL)
		pipeline->sorted =
			sorted_aggregates_create(pipeline->groups, pipeline->group_row, &pipeline->arguments,
									 sorted, sorted_columns, &pipeline->hidden_aggs);
	return plain;
}

Pipeline *
pipeline_create(const AggregatePlan *plan, Evaluator *evaluator, const Bitmapset *output_columns)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	bool all_groups_arrive;
	List *plain;
	ListCell *cell;

	pipeline->arguments.evaluator = evaluator;
	shape_groups(pipeline, plan, output_columns);
	pipeline->weight = arguments_add(&pipeline->arguments, plan->weight, NULL);
	pipeline->input_row = list_copy(pipeline->group_row);
	plain = route_aggregates(pipeline, plan);

	all_groups_arrive = pipeline->sorted != NULL;
	foreach(cell, pipeline->distinct_sets)
	{
		DistinctSet *set = lfirst(cell);

		distinct_set_connect(set, pipeline->groups, pipeline->group_row, pipeline->weight);
		pipeline->nexchanges += list_length(set->pairs->feeds);
		all_groups_arrive |= set->filter == NULL;
	}

	pipeline->input_columns = palloc(list_length(pipeline->input_row) * sizeof(Column));
	if (plain != NIL || !all_groups_arrive)
		pipeline->input = grouping_add_feed(pipeline->groups, row_types(pipeline->input_row, 0),
											list_length(pipeline->input_row), plain, true);
	pipeline->nexchanges +=
		list_length(pipeline->groups->feeds) + list_length(pipeline->rankings) * RANKING_EXCHANGES;
	return pipeline;
}
