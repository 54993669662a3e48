/*
 * reduction_paths.c
 *	  Makes the paths and plans of a tree of joins and reductions.
 *
 * A weight is a list of factors, each a column that some SaltedReduce gives.  A join only passes
 * them on, and they are multiplied by the next reduction or by the grouping.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"

#include "aggregate/salted_reduce.h"
#include "compat.h"
#include "planner/aggregate/reduction.h"
#include "planner/analysis/query_search.h"
#include "planner/cost/costs.h"
#include "planner/cost/paths.h"
#include "planner/rewrite/query_builder.h"
#include "scan/batch_node.h"
#include "settings.h"

/* Core's headers do not name it. */
#define Int8Product 686

typedef struct SaltedReducePath
{
	CustomPath path;
	ReducePlan plan;
	List *columns; /* those that it adds to the scan tuple */
} SaltedReducePath;

typedef struct Builder
{
	const Needs *needs;
	int max_workers;
	int ncolumns;
} Builder;

typedef struct Built
{
	InputPaths paths;
	List *count;
	List **weights; /* by reader; NIL where that is the count */
	Expr *pairing_key;
} Built;

/* What the joins above a branch make of its followers. */
typedef enum Pairing
{
	PAIRS_ALL, /* they meet every row, so none need be a follower */
	PAIRS_DELEGATES,
	PAIRS_COPIES, /* and the branch must copy its delegates for the other side's */
} Pairing;

static Built build(Builder *builder, const Branch *branch, Pairing pairing);

/* setrefs.c knows a column by its expression.  No aggregate of the query has a negative number. */
static Expr *
make_column(Builder *builder, Oid type)
{
	Aggref *count = (Aggref *) make_aggregate(type == BOOLOID ? F_BOOL_OR : F_COUNT_, type, NULL);

	count->aggno = count->aggtransno = -++builder->ncolumns;
	return (Expr *) count;
}

static List *
weight_of(const Built *built, int reader)
{
	return built->weights[reader] != NIL ? built->weights[reader] : built->count;
}

static PathTarget *
with_factors(PathTarget *target, List *factors)
{
	int before = list_length(target->exprs);

	target = copy_pathtarget(target);
	add_new_columns_to_pathtarget(target,
								  pull_var_clause((Node *) factors, PVC_INCLUDE_AGGREGATES));
	target->width += (list_length(target->exprs) - before) * (int) sizeof(int64);
	return target;
}

static Plan *
create_reduce_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist,
				   List *clauses, List *children)
{
	SaltedReducePath *path = (SaltedReducePath *) custom;
	CustomScan *scan = makeNode(CustomScan);

	scan->flags = custom->flags;
	scan->methods = &salted_reduce_scan_methods;
	scan->custom_plans = reprice_inputs(custom, children);
	scan->scan.plan.targetlist = tlist;
	scan->custom_scan_tlist = copyObject(((Plan *) linitial(children))->targetlist);
	foreach_ptr(Node, column, path->columns)
		scan->custom_scan_tlist = append_column(scan->custom_scan_tlist, copyObject(column));
	store_plan(scan, &path->plan, EXPR_FIELD(path->plan.keys), EXPR_FIELD(path->plan.weights));
	return &scan->scan.plan;
}

static Path *
create_reduce_path(const SaltedReducePath *model, const Branch *branch, Path *input, bool partial)
{
	static const CustomPathMethods methods = {.CustomName = "SaltedReduce",
											  .PlanCustomPath = create_reduce_plan};
	SaltedReducePath *reduce;
	Path *path;
	double delegates;

	if (input == NULL)
		return NULL;
	reduce = palloc_copy(*model);
	path = &reduce->path.path;
	init_salted_path(&reduce->path, &methods, branch->rel, model->path.path.pathtarget,
					 list_make1(input), partial ? input->parallel_workers : 0);

	/* Each participant may see every key. */
	delegates = Min(branch->expected.delegates, input->rows);
	path->rows = clamp_row_est(
		Min(delegates + branch->expected.followers / count_sharers(path), input->rows) +
		delegates * model->plan.pairs_followers);
	path->startup_cost = path->total_cost =
		NODE_STARTUP + cost_with_input(input, reduction_work(branch, input->rows));
	return path;
}

static Built
build_reduction(Builder *builder, const Branch *branch, Pairing pairing)
{
	bool pairs_followers = pairing == PAIRS_COPIES;
	Built built = build(builder, branch->inputs[0],
						branch->keeps_rows ? PAIRS_ALL : Min(pairing, PAIRS_DELEGATES));
	SaltedReducePath model = {
		.plan = {branch->keys, list_make1(built.count), branch->keeps_rows, pairs_followers},
		.columns = list_make1(make_column(builder, INT8OID))};
	List *shown;

	/* Followers give up their counts, so the aggregates that read them need weights apart. */
	foreach_ptr(Reader, reader, builder->needs->readers)
	{
		if (built.weights[reader->number] == NIL &&
			!(branch->keeps_rows && reader->is_weighted && serves_reader(branch->rel, reader)))
			continue;
		model.plan.weights = lappend(model.plan.weights, weight_of(&built, reader->number));
		model.columns = lappend(model.columns, make_column(builder, INT8OID));
		built.weights[reader->number] = list_make1(llast(model.columns));
	}
	built.count = list_make1(linitial(model.columns));
	built.pairing_key = make_column(builder, BOOLOID);
	shown = list_copy(model.columns);
	model.columns = lappend(model.columns, built.pairing_key);

	model.path.path.pathtarget =
		with_factors(branch->rel->reltarget, pairs_followers ? model.columns : shown);
	built.paths = (InputPaths){create_reduce_path(&model, branch, built.paths.complete, false),
							   create_reduce_path(&model, branch, built.paths.parallel_safe, false),
							   create_reduce_path(&model, branch, built.paths.partial, true)};
	return built;
}

/* The NULLs that an outer join puts in place of a side stand for one row. */
static List *
one_if_padded(List *factors)
{
	List *result = NIL;

	foreach_ptr(Expr, factor, factors)
	{
		CoalesceExpr *padded = makeNode(CoalesceExpr);

		padded->coalescetype = INT8OID;
		padded->args = list_make2(factor, make_integer(INT8OID, 1));
		padded->location = -1;
		result = lappend(result, IsA(factor, CoalesceExpr) ? factor : (Expr *) padded);
	}
	return result;
}

/* What a side adds to the weights of the joined rows.  One that is only tested adds nothing. */
static List *
joined_factors(const JoinRules *rules, Side side, List *factors)
{
	const SideRules *other = &rules->sides[other_side(side)];

	if (other->matches_once)
		return NIL;
	return other->preserved ? one_if_padded(factors) : factors;
}

/*
 * On the copied side the key is true, and false for the copies of the delegates.  On the other side
 * it tells whether the row is a delegate.  So no two followers meet.
 */
static Expr *
make_pairing_clause(const Built *inputs, Side copied)
{
	List *tests = NIL;
	Expr *keys[NSIDES];

	foreach_ptr(Expr, factor, inputs[other_side(copied)].count)
		tests = lappend(tests, make_less_than(make_integer(INT8OID, 0), factor));
	keys[copied] = inputs[copied].pairing_key;
	keys[other_side(copied)] = make_ands_explicit(tests);
	return make_opclause(BooleanEqualOperator, BOOLOID, false, keys[BUILD], keys[PROBE], InvalidOid,
						 InvalidOid);
}

/* A full join would give a copy that meets no follower as a row of its own. */
static List *
drop_lone_copies(PlannerInfo *root, const Built *inputs, Side copied)
{
	Expr *test = make_orclause(
		list_make2(inputs[copied].pairing_key,
				   make_null_test(linitial(inputs[other_side(copied)].count), IS_NOT_NULL)));

	return list_make1(make_simple_restrictinfo(root, test));
}

static JoinSpec
specify_join(PlannerInfo *root, const Branch *branch, const Built *inputs)
{
	JoinSpec spec = describe_pair(branch->pair);
	double rows = all_rows(branch->expected);

	estimate_join(root, &spec, branch->pair->options.declared_skew);
	spec.pairs = rows * Max(spec.pairs / Max(spec.rows, 1), 1);
	spec.rows = rows;
	spec.unseen_share = 0;
	foreach_side(side)
	{
		spec.input_rows[side] = inputs[side].paths.complete->rows;

		/* The statistics are of the rows before any reduction, but a SKEW hint was asked for. */
		if (branch->inputs[side]->inputs[0] != NULL &&
			(branch->copied_side >= 0 || branch->pair->options.declared_skew == NIL))
			spec.skew[side].hot_keys = NIL;
	}
	if (branch->copied_side >= 0)
		spec.key_clauses =
			lappend(list_copy(spec.key_clauses), make_pairing_clause(inputs, branch->copied_side));
	if (branch->copied_side >= 0 && spec.type == JOIN_FULL)
		spec.filters =
			list_concat(drop_lone_copies(root, inputs, branch->copied_side), spec.filters);
	return spec;
}

static Built
build_join(Builder *builder, const Branch *branch, PathTarget *target, Pairing pairing)
{
	PlannerInfo *root = builder->needs->root;
	JoinRules rules = join_rules(branch->pair->type);
	int nreaders = list_length(builder->needs->readers);
	Built built = {.weights = palloc0(nreaders * sizeof(List *))};
	Built inputs[NSIDES];
	InputPaths paths[NSIDES];
	JoinSpec spec;

	if (branch->copied_side >= 0)
		pairing = PAIRS_DELEGATES;
	foreach_side(side)
	{
		inputs[side] = build(builder, branch->inputs[side],
							 branch->copied_side == (int) side ? PAIRS_COPIES : pairing);
		paths[side] = inputs[side].paths;
		built.count = list_concat(built.count, joined_factors(&rules, side, inputs[side].count));
	}

	/* cost_by_keys() does not see through a reduction. */
	if (is_reduction(branch->inputs[PROBE]) && inputs[PROBE].count != NIL)
	{
		Path *probe = paths[PROBE].complete;

		probe->startup_cost = probe->total_cost *= branch->probed_share;
	}
	spec = specify_join(root, branch, inputs);
	spec.target = with_factors(target, built.count);
	for (int reader = 0; reader < nreaders; reader++)
	{
		if (inputs[PROBE].weights[reader] == NIL && inputs[BUILD].weights[reader] == NIL)
			continue;
		foreach_side(side)
			built.weights[reader] =
				list_concat(built.weights[reader],
							joined_factors(&rules, side, weight_of(&inputs[side], reader)));
		spec.target = with_factors(spec.target, built.weights[reader]);
	}

	built.paths.complete = (Path *) create_serial_join_path(root, &spec, paths);
	if (builder->max_workers == 0)
		return built;
	built.paths.partial =
		(Path *) create_partial_join_path(root, &spec, paths, builder->max_workers);
	foreach_side(side)
		paths[side].complete = paths[side].parallel_safe;
	if (paths[PROBE].complete && paths[BUILD].complete)
		built.paths.parallel_safe = (Path *) create_serial_join_path(root, &spec, paths);
	return built;
}

static Built
build(Builder *builder, const Branch *branch, Pairing pairing)
{
	check_stack_depth();
	if (branch->pair)
		return build_join(builder, branch, branch->pair->target, pairing);
	if (branch->keeps_rows && pairing == PAIRS_ALL && !skewsalt_debug_reduce)
		return build(builder, branch->inputs[0], pairing);
	if (is_reduction(branch))
		return build_reduction(builder, branch, pairing);
	return (Built){.paths = input_paths_of(branch->rel),
				   .weights = palloc0(list_length(builder->needs->readers) * sizeof(List *))};
}

static Expr *
make_product(List *factors)
{
	Expr *product = NULL;

	foreach_ptr(Expr, factor, factors)
		product = product ? make_opclause(Int8Product, INT8OID, false, product, factor, InvalidOid,
										  InvalidOid) :
							factor;
	return product;
}

ReducedInput
reduce_joins(PlannerInfo *root, const GroupingSpec *spec, RelOptInfo *joinrel, int max_workers)
{
	Needs needs = find_needs(root, spec);
	ReducedInput input = {0};
	Branch *best;
	Built built;

	if (!skewsalt_enable_reduce)
		return (ReducedInput){.refusal = REFUSAL_NODE_DISABLED};
	if (root->parse->hasTargetSRFs || (needs.repeats_rows && reads_ordered_source(root->parse)))
		return (ReducedInput){.refusal = REFUSAL_EVERY_ROW};
	if ((best = find_best_branch(&needs, joinrel, &input)) == NULL)
		return input;

	built = build_join(&(Builder){&needs, max_workers}, best,
					   joinrel->cheapest_total_path->pathtarget, PAIRS_ALL);
	input.paths = built.paths;
	foreach_ptr(Reader, reader, needs.weighers)
		input.weights =
			lappend(input.weights, reader ? make_product(weight_of(&built, reader->number)) : NULL);
	return input;
}
