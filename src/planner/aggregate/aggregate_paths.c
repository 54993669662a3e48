/*
 * aggregate_paths.c
 *	  Offers SaltedAggregate paths for GROUP BY, aggregates and DISTINCT.
 *
 * A partial path of ours gives finished groups.  So core can sort and limit them in the workers,
 * and an outer query can go on in parallel.
 */
#include "postgres.h"

#include <math.h>

#include <limits.h>

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "planner/aggregate/reduction.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/reruns.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/cost/paths.h"
#include "planner/estimate/estimates.h"
#include "settings.h"
#include "stats/planned_skew.h"

/* Past this LIMIT, filtering groups before the Sort saves little. */
#define MAX_TOP_ROWS 1024

/* That of a LIMIT or OFFSET, or -1 if it is unknown or large. */
static int64
constant_count(const Node *expr)
{
	const Const *count = (const Const *) expr;

	if (!IsA(expr, Const) || count->constisnull ||
		(uint64) DatumGetInt64(count->constvalue) > MAX_TOP_ROWS)
		return -1;
	return DatumGetInt64(count->constvalue);
}

/* Every group that we emit must go straight to the sort. */
static TopBound
find_top_bound(PlannerInfo *root, const GroupingSpec *spec, List *scan_tlist)
{
	const Query *query = root->parse;
	int64 limit = query->limitCount ? constant_count(query->limitCount) : -1;
	int64 offset = query->limitOffset ? constant_count(query->limitOffset) : 0;
	SortGroupClause *first;
	TargetEntry *key;

	if (query->sortClause == NIL || limit < 0 || offset < 0 || spec->having != NIL ||
		query->hasWindowFuncs || query->hasTargetSRFs || query->distinctClause != NIL)
		return (TopBound){0};
	first = linitial(query->sortClause);
	key = tlist_member((Expr *) get_sortgroupclause_expr(first, root->processed_tlist), scan_tlist);

	/* Before 18, core may not sort by a key that WHERE fixes, although a set makes it NULL. */
	if (key == NULL || IsA(key->expr, GroupingFunc) ||
		(query->groupingSets != NIL && !IsA(key->expr, Aggref)))
		return (TopBound){0};
	return (TopBound){(int) (limit + offset), key->resno - 1, first->sortop, first->nulls_first};
}

/*
 * Where core can hash, it keeps its groups for a rescan whatever made them.  Elsewhere it reads its
 * input again, and users count on that to draw a new random sample for each outer row.
 */
static bool
may_keep_result(PlannerInfo *root, const AggregatePlan *plan)
{
	return (plan->keys != NIL && root->numOrderedAggs == 0) || !block_is_volatile(root);
}

/*
 * A filter may let through some of a group's rows.  Such a group never joins, but on its way there
 * nothing may fail on its totals.
 */
static bool
may_take_filters(PlannerInfo *root)
{
	bool may = !may_run_again(root);

	for (; root && may; root = root->parent_root)
		may = !has_effects_in_plan(root, (Node *) root->parse, EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
	return may;
}

static Plan *
create_aggregate_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
					  List *clauses, List *children)
{
	const GroupingSpec *spec = &((SaltedAggregatePath *) path)->spec;
	AggregatePlan plan = spec->plan;
	CustomScan *scan = makeNode(CustomScan);

	scan->flags = path->flags;
	scan->custom_plans = reprice_inputs(path, children);
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = order_conditions(root, spec->having);

	plan.keeps_result = may_keep_result(root, &plan);
	plan.takes_filters = plan.sets == NIL && may_take_filters(root);
	plan.participants = path->path.parallel_workers + 1;
	plan.groups = (int) Min(spec->groups, INT_MAX);
	plan.skew = pack_skew(root, &spec->skew);
	plan.top = find_top_bound(root, spec, aggregate_scan_tlist(&plan, linitial(children)));
	store_aggregate_plan(&plan, scan);
	if (plan.sets != NIL)
		match_output_keys(root, scan);
	return &scan->scan.plan;
}

static const CustomPathMethods aggregate_path_methods = {.CustomName = "SaltedAggregate",
														 .PlanCustomPath = create_aggregate_plan};

/* The path is partial if its input is. */
static Path *
create_salted_aggregate_path(PlannerInfo *root, const GroupingSpec *spec, Path *input, bool partial)
{
	SaltedAggregatePath *path = palloc(sizeof(SaltedAggregatePath));

	init_salted_path(&path->path, &aggregate_path_methods, spec->rel, spec->target,
					 list_make1(input), partial ? input->parallel_workers : 0);
	path->spec = *spec;
	path->spec.plan.routes = choose_routes(root, spec, partial);
	path->merits = cost_salted_aggregate(root, &path->path.path, &path->spec, input);
	return &path->path.path;
}

/* Lists the aggregates and GROUPING() calls in the spec, once each, unless one is refused. */
static Refusal
collect_aggregates(const Query *query, GroupingSpec *spec)
{
	List *parts = pull_var_clause((Node *) list_make2(spec->target->exprs, spec->having),
								  PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	Bitmapset *numbers = NULL;

	foreach_ptr(Aggref, aggregate, parts)
	{
		if (IsA(aggregate, GroupingFunc))
			spec->plan.grouping_calls = list_append_unique(spec->plan.grouping_calls, aggregate);
		if (!IsA(aggregate, Aggref))
			continue;
		if (func_parallel(aggregate->aggfnoid) == PROPARALLEL_UNSAFE)
			return REFUSAL_UNSAFE_AGGREGATE;
		if (contain_subplans((Node *) aggregate->aggdirectargs))
			return REFUSAL_DIRECT_SUBQUERY;

		/* A direct argument would have to see its key as each set does. */
		if (query->groupingSets != NIL && contain_var_clause((Node *) aggregate->aggdirectargs))
			return REFUSAL_GROUPING_SETS;

		/* Core gave equal aggregates one number, which spares a wide pivot most comparisons. */
		if (!bms_is_member(aggregate->aggno, numbers) ||
			!list_member(spec->plan.aggregates, aggregate))
			spec->plan.aggregates = lappend(spec->plan.aggregates, aggregate);
		numbers = bms_add_member(numbers, aggregate->aggno);
	}
	return REFUSAL_NONE;
}

static Refusal
refuse_grouping(PlannerInfo *root, GroupingSpec *spec, Operation operation, List *clauses,
				const Path *input)
{
	const Query *query = root->parse;
	Refusal refusal;

	/* EXPLAIN needs finish_window_nodes() to replace the window functions among our columns. */
	if (operation == OPERATION_DISTINCT && query->hasWindowFuncs && !skewsalt_enable_window)
		return REFUSAL_WINDOW_INPUT;
	if (query->groupingSets != NIL && has_indistinct_keys(root))
		return REFUSAL_GROUPING_SETS;
	if (!clauses_hash_exactly(clauses, root->processed_tlist))
		return REFUSAL_UNHASHABLE_KEY;

	refusal = refuse_expressions(root, input->pathtarget->exprs,
								 list_make3(spec->plan.keys, spec->target->exprs, spec->having));
	if (refusal == REFUSAL_NONE && operation == OPERATION_AGGREGATE)
		refusal = collect_aggregates(query, spec);
	return refusal;
}

static void
offer_over(const Offer *offer, const GroupingSpec *spec, Path *complete, Path *partial)
{
	PlannerInfo *root = offer->verdict->root;
	Path *path = create_salted_aggregate_path(root, spec, complete, false);
	double rows = path->rows;
	Merits merits = ((SaltedAggregatePath *) path)->merits;

	offer_path(offer, path, &merits);
	if (partial == NULL)
		return;

	/*
	 * Core added its Gathers before it called us, so we add our own.  It gets a copy of the partial
	 * path, since one that loses is freed.
	 */
	path = create_salted_aggregate_path(root, spec, partial, true);
	merits = ((SaltedAggregatePath *) path)->merits;
	offer_path(offer, gather_salted_rows(root, path, rows), &merits);
	offer_path(offer, create_salted_aggregate_path(root, spec, partial, true), &merits);
}

/* Returns whether they beat our paths over the plain input, which offer_path() would keep. */
static bool
offer_over_reductions(const Offer *offer, const GroupingSpec *spec, Path *plain, int max_workers)
{
	Verdict *verdict = offer->verdict;
	PlannerInfo *root = verdict->root;
	GroupingSpec weighted = *spec;
	ReducedInput input;

	if (!verdict->multiplying_join && !(IS_JOIN_REL(verdict->outer_rel) && rows_may_multiply(root)))
		return false;
	input = reduce_joins(root, spec, verdict->outer_rel, max_workers);
	verdict->unreduced = input.refusal;
	if (input.paths.complete == NULL)
		return false;
	weighted.plan.weights = input.weights;
	weighted.insurance = input.insurance;
	offer_over(offer, &weighted, input.paths.complete, input.paths.partial);
	return create_salted_aggregate_path(root, &weighted, input.paths.complete, false)->total_cost -
			   input.insurance <
		   create_salted_aggregate_path(root, spec, plain, false)->total_cost;
}

static void
offer_grouping(PlannerInfo *root, GroupingSpec *spec, Operation operation, List *clauses,
			   RelOptInfo *input_rel)
{
	PathOptions options = get_path_options(root, input_rel, NULL);
	Path *input = input_rel->cheapest_total_path;
	Path *partial = input_rel->partial_pathlist ? linitial(input_rel->partial_pathlist) : NULL;
	Verdict verdict = {.operation = operation,
					   .root = root,
					   .rel = spec->rel,
					   .outer_rel = input_rel,
					   .refusal = refuse_at_a_glance(
						   root, &options, takes_any_size(root, input) ? INFINITY : input->rows),
					   .serial_cause = find_serial_cause(root, spec->rel, &options, true)};

	if (verdict.serial_cause != SERIAL_NONE)
		options.max_workers = 0;
	else if (partial == NULL)
		verdict.serial_cause = SERIAL_SERIAL_INPUT;

	verdict.multiplying_join = find_multiplying_join(input_rel);
	spec->plan.keys = get_sortgrouplist_exprs(clauses, root->processed_tlist);
	foreach_node(SortGroupClause, clause, clauses)
		spec->plan.key_operators = lappend_oid(spec->plan.key_operators, clause->eqop);
	if (operation == OPERATION_AGGREGATE && root->parse->groupingSets != NIL)
		spec->plan.keys = (List *) before_grouping(root, (Node *) spec->plan.keys);
	verdict.outer_keys = spec->plan.keys;
	if (verdict.refusal == REFUSAL_NONE && input->param_info != NULL)
		verdict.refusal = REFUSAL_LATERAL;
	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal = refuse_grouping(root, spec, operation, clauses, input);

	if (verdict.refusal == REFUSAL_NONE)
	{
		Offer offer = {&verdict, &aggregate_path_methods, options.required};

		if (operation == OPERATION_AGGREGATE)
			plan_grouping_sets(root, &spec->plan);
		spec->skew = estimate_key_skew(root, spec->plan.keys, options.declared_skew);
		spec->groups = estimate_plan_groups(root, &spec->plan, input->rows);
		spec->input_rows = input->rows;
		if (!offer_over_reductions(&offer, spec, input, options.max_workers))
		{
			if (core_spares_files(root, spec, input))
				offer.veto = RULE_STREAMING;
			offer_over(&offer, spec, input, options.max_workers > 0 ? partial : NULL);
		}
	}
	report_verdict(&verdict);
}

void
add_aggregate_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *grouped_rel,
					void *stage_extra)
{
	GroupPathExtraData *extra = stage_extra;
	GroupingSpec spec = {.rel = grouped_rel,
						 .target = grouped_rel->reltarget,
						 .having = (List *) extra->havingQual,
						 .plan = {.has_group_by = root->parse->groupClause != NIL ||
												  root->parse->groupingSets != NIL}};

	offer_grouping(root, &spec, OPERATION_AGGREGATE, grouping_clauses(root), input_rel);
}

void
add_distinct_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *distinct_rel, void *extra)
{
	GroupingSpec spec = {.rel = distinct_rel,
						 .target = input_rel->cheapest_total_path->pathtarget,
						 .plan = {.has_group_by = true}};

	if (root->parse->hasDistinctOn)
		return;

	/* Where every key is constant, core needs only the first row. */
	if (root->distinct_pathkeys != NIL || !grouping_is_sortable(root->parse->distinctClause))
		offer_grouping(root, &spec, OPERATION_DISTINCT, distinct_clauses(root), input_rel);
}
