/*
 * weighted_join.c
 *	  Lets a grouping over a join count duplicate rows rather than multiply them.
 *
 *		SELECT v.page, sum(o.total) FROM visits v JOIN orders o USING (customer) GROUP BY v.page
 *
 * Rows of one side that agree in every column that the query needs will meet the same partners and
 * give the same joined rows.  So a SaltedAggregate below the join keeps one of them with their
 * count, and the one above takes that count as the row's weight.  Every expression sees the same
 * values as before, and so raises the same errors.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "aggregate/routes.h"
#include "batch/keys.h"
#include "planner/aggregate/aggregate_routes.h"
#include "planner/aggregate/weighted_join.h"
#include "planner/cost/margins.h"
#include "planner/cost/paths.h"

/* Returns the path with the grouping's input columns, and the join that makes its rows. */
static Path *
find_salted_join(RelOptInfo *joinrel, const JoinSpec **spec)
{
	foreach_ptr(Path, path, list_concat_copy(joinrel->pathlist, joinrel->partial_pathlist))
	{
		Path *join = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;

		if (is_path_of(join, &salted_join_path_methods))
		{
			*spec = &((SaltedJoinPath *) join)->spec;
			return path;
		}
	}
	return NULL;
}

static bool
allows_weights(PlannerInfo *root, const GroupingSpec *grouping, const JoinSpec *join)
{
	JoinRules rules = join_rules(join->type);
	List *routes = choose_routes(root, grouping, false);
	ListCell *cell;
	ListCell *route;

	/* If the serial routes take a weight, so do those of a partial path. */
	forboth(cell, grouping->plan.aggregates, route, routes)
	{
		if (!aggregate_takes_weight(lfirst(cell), lfirst_int(route)))
			return false;
	}
	return !rules.sides[PROBE].matches_once && !rules.sides[BUILD].matches_once;
}

/* Returns NIL unless equal values of each column are identical, as 1.0 and 1.00 are not. */
static List *
find_identity_operators(List *columns)
{
	List *operators = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		Oid equality = lookup_type_cache(exprType(lfirst(cell)), TYPECACHE_EQ_OPR)->eq_opr;
		KeyKind kind =
			OidIsValid(equality) ? key_kind(equality, exprCollation(lfirst(cell))) : KEY_GENERAL;

		if (!key_kind_is_exact(kind))
			return NIL;
		operators = lappend_oid(operators, equality);
	}
	return operators;
}

/* How many of a key's rows, for a typical pair, turn out to be duplicates of one another. */
static double
estimate_reduction(PlannerInfo *root, const JoinSpec *join, Side side)
{
	List *keys =
		pull_var_clause((Node *) join_keys(join->key_clauses, side), PVC_INCLUDE_PLACEHOLDERS);
	List *payload = list_difference(join->rels[side]->reltarget->exprs, keys);
	double key_rows = join->pairs / Max(join->input_rows[other_side(side)], 1);

	if (join->skew[PROBE].hot_keys != NIL && join->skew[BUILD].hot_keys != NIL)
	{
		const HotKey *hottest = linitial(join->skew[side].hot_keys);

		key_rows = Max(key_rows, hottest->share * join->input_rows[side]);
	}
	return key_rows / estimate_num_groups(root, payload, join->input_rows[side], NULL, NULL);
}

/* No aggregate of the query has the number -1, so setrefs.c cannot take this count for one. */
static Aggref *
make_row_count(void)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = F_COUNT_;
	count->aggtype = count->aggtranstype = INT8OID;
	count->aggstar = true;
	count->aggkind = AGGKIND_NORMAL;
	count->aggsplit = AGGSPLIT_SIMPLE;
	count->aggno = count->aggtransno = -1;
	count->location = -1;
	return count;
}

/* A row that an outer join adds for this side stands for itself. */
static Expr *
make_weight(Aggref *count, const JoinSpec *join, Side side)
{
	CoalesceExpr *weight = makeNode(CoalesceExpr);

	if (!join_rules(join->type).sides[other_side(side)].preserved)
		return (Expr *) count;
	weight->coalescetype = INT8OID;
	weight->args = list_make2(
		count, makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true));
	weight->location = -1;
	return (Expr *) weight;
}

static PathTarget *
with_count(PathTarget *target, Aggref *count)
{
	target = copy_pathtarget(target);
	add_column_to_pathtarget(target, (Expr *) count, 0);
	target->width += sizeof(int64);
	return target;
}

/*
 * Counting the duplicates leaves a hot key with few rows, so the statistics no longer apply.  Keys
 * that a SKEW hint declares are kept, since the user asked for them.
 */
static List *
only_declared(List *hot_keys)
{
	List *declared = NIL;

	foreach_ptr(HotKey, key, hot_keys)
	{
		if (key->declared)
			declared = lappend(declared, key);
	}
	return declared;
}

static InputPaths
count_duplicates(PlannerInfo *root, const GroupingSpec *counting, InputPaths input)
{
	input.complete = create_salted_aggregate_path(root, counting, input.complete, false);
	if (input.parallel_safe)
		input.parallel_safe =
			create_salted_aggregate_path(root, counting, input.parallel_safe, false);
	if (input.partial)
		input.partial = create_salted_aggregate_path(root, counting, input.partial, true);
	return input;
}

WeightedJoin
plan_weighted_join(PlannerInfo *root, const GroupingSpec *grouping, RelOptInfo *joinrel, Side side,
				   int max_workers)
{
	const JoinSpec *plain = NULL;
	Path *found = IS_JOIN_REL(joinrel) ? find_salted_join(joinrel, &plain) : NULL;
	Aggref *count = make_row_count();
	GroupingSpec counting = {.rel = grouping->rel};
	InputPaths inputs[NSIDES];
	JoinSpec join;
	List *columns;
	double reduction;

	if (found == NULL || !allows_weights(root, grouping, plain))
		return (WeightedJoin){0};

	columns = plain->rels[side]->reltarget->exprs;
	reduction = estimate_reduction(root, plain, side);
	counting.plan = (AggregatePlan){.keys = columns,
									.key_operators = find_identity_operators(columns),
									.aggregates = list_make1(count),
									.has_group_by = true};
	if (counting.plan.key_operators == NIL || reduction < MIN_REDUCTION)
		return (WeightedJoin){0};
	counting.target = with_count(plain->rels[side]->reltarget, count);
	counting.skew = estimate_key_skew(root, columns, NIL);
	counting.input_rows = plain->input_rows[side];
	counting.groups = estimate_num_groups(root, columns, plain->input_rows[side], NULL, NULL);

	join = *plain;
	join.target = with_count(found->pathtarget, count);
	join.input_rows[side] = counting.groups;
	join.skew[side].hot_keys = only_declared(plain->skew[side].hot_keys);
	join.pairs /= reduction;
	join.rows = Max(join.rows / reduction, Min(join.rows, join.input_rows[other_side(side)]));

	foreach_side(each)
		inputs[each] = input_paths_of(join.rels[each]);
	inputs[side] = count_duplicates(root, &counting, inputs[side]);
	return (WeightedJoin){
		.weight = make_weight(count, &join, side),
		.credit = credit_for(inputs[side].complete,
							 &((SaltedAggregatePath *) inputs[side].complete)->merits,
							 &(Rule){RULE_COST}),
		.complete = (Path *) create_serial_join_path(root, &join, inputs),
		.partial = max_workers > 0 ?
					   (Path *) create_partial_join_path(root, &join, inputs, max_workers) :
					   NULL};
}
