/*
 * sort_paths.c
 *	  Offers SaltedSort paths for ORDER BY.
 *
 *		SELECT * FROM sales ORDER BY shop, total DESC LIMIT 50 OFFSET 300000
 *
 * The node evaluates the LIMIT and OFFSET itself, to sort only the rows that they leave.  Core's
 * Limit stays above it, and checks both.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_statistic.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "expr/effects.h"
#include "planner/analysis/row_locks.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/reruns.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/cost/offer.h"
#include "planner/cost/paths.h"
#include "planner/window/window_paths.h"

#define LARGE_LIMIT 8192

/* Core is as fast on rows that are stored in order, unless we can leave most of them out. */
static bool
is_stored_in_order(PlannerInfo *root)
{
	PathKey *first = linitial(root->sort_pathkeys);
	Expr *key = linitial_node(EquivalenceMember, first->pk_eclass->ec_members)->em_expr;
	VariableStatData column;
	AttStatsSlot slot;
	bool in_order;

	if (root->parse->limitOffset || (root->parse->limitCount && root->limit_tuples < LARGE_LIMIT))
		return false;
	examine_variable(root, (Node *) key, 0, &column);
	in_order = HeapTupleIsValid(column.statsTuple) &&
			   ((Form_pg_statistic) GETSTRUCT(column.statsTuple))->stadistinct < 0 &&
			   get_attstatsslot(&slot, column.statsTuple, STATISTIC_KIND_CORRELATION, InvalidOid,
								ATTSTATSSLOT_NUMBERS) &&
			   fabsf(slot.numbers[0]) > 0.99;
	ReleaseVariableStats(column);
	return in_order;
}

/* An index's plan may stop far sooner than its cost says, so we compete only with a full sort. */
static bool
suits_core(PlannerInfo *root, const RelOptInfo *rel, const Path *input)
{
	double fraction = root->tuple_fraction / (root->tuple_fraction >= 1 ? input->rows : 1);
	Path *best = linitial(rel->pathlist);
	bool is_close;

	/* A walk of groups needs us as its way out. */
	foreach_ptr(Path, path,
				root->parse->groupClause && root->parse->limitCount ? NIL : rel->pathlist)
	{
		if (compare_fractional_path_costs(path, best, fraction) < 0)
			best = path;
	}

	/* A join above core's sort stops early too, so it loses less if it has far more rows. */
	is_close = fraction > 0 && best->startup_cost < EARLY_STOP_MARGIN * input->total_cost;
	while (input_paths(best) != NIL && !IsA(best, SubqueryScanPath) &&
		   input_use(root, best, 0).appetite != READS_ALL &&
		   !(is_close && (IsA(best, NestPath) || IsA(best, MergePath))))
		best = linitial(input_paths(best));
	return !IsA(best, SortPath) || (!IS_UPPER_REL(input->parent) && is_stored_in_order(root)) ||
		   (input->pathkeys != NIL && linitial(input->pathkeys) == linitial(root->sort_pathkeys));
}

/* Core hands a LIMIT down to a subquery's Sort at run time, but not to a node of ours. */
static bool
has_outer_limit(const PlannerInfo *root)
{
	while (root->parse->limitCount == NULL && root->parent_root != NULL)
	{
		root = root->parent_root;
		if (root->parse->hasAggs || root->parse->groupClause != NIL)
			return false;
		if (root->parse->limitCount != NULL)
			return true;
	}
	return false;
}

static Refusal
refuse_sort(PlannerInfo *root, const RelOptInfo *rel, const Path *input, Node *limits,
			bool required)
{
	if (!required && suits_core(root, rel, input))
		return REFUSAL_SORTED_INPUT;
	if (!row_locks_allow(USE_BOUND, root))
		return REFUSAL_ROW_LOCKS;
	if (reads_rows(limits, NULL) || contain_volatile_functions(limits) ||
		(!required && has_outer_limit(root)))
		return REFUSAL_UNKNOWN_LIMIT;
	if (!required && limit_needed(root->parse) &&
		ties_may_fail(root, root->upper_targets[UPPERREL_ORDERED]->exprs, input->pathtarget->exprs))
		return REFUSAL_MAY_FAIL;
	return refuse_expressions(root, input->pathtarget->exprs, input->pathtarget->exprs);
}

/* Rows are left out early only where that spares no error and no volatile call. */
static WindowStage *
create_sort_stage(PlannerInfo *root, const Path *input)
{
	Query *query = root->parse;
	PathTarget *target = root->upper_targets[UPPERREL_ORDERED];
	Node *postponed = (Node *) list_difference(target->exprs, input->pathtarget->exprs);
	Node *below = (Node *) list_make2(input->pathtarget->exprs, query->jointree);
	List *clauses = NIL;
	WindowStage *stage;

	/* A key that is constant needs no sorting. */
	foreach_node(SortGroupClause, clause, query->sortClause)
	{
		if (make_pathkeys_for_sortclauses(root, list_make1(clause), root->processed_tlist) != NIL)
			clauses = lappend(clauses, clause);
	}
	stage = create_stage(root, clauses, target);
	use_keys(root, stage, 0, list_length(clauses));
	stage->plan.is_order_by = true;
	if (!query->hasTargetSRFs)
		stage->plan.page = (PagePlan){
			.offset = query->limitOffset,
			.count = query->limitCount,
			.with_ties = query->limitOption == LIMIT_OPTION_WITH_TIES,
			.may_skip = query->limitOffset != NULL && limit_needed(query) && !may_fail(postponed),
			.sends_cutoff = query->limitCount != NULL &&
							sort_key_is_normalized(stage->plan.keys[0]) &&
							!has_effects_in_plan(root, below, EFFECTS_ANY_ERROR)};
	return stage;
}

/* A leader that takes part emits all the rows, so none passes through a queue. */
static void
offer_sort(const Offer *offer, const WindowStage *stage, Path *input, double rows)
{
	PlannerInfo *root = offer->verdict->root;
	SaltedWindowPath *salted = palloc(sizeof(SaltedWindowPath));
	Path *path = &salted->path.path;
	double sent = parallel_leader_participation ? 0 : rows;

	init_salted_path(&salted->path, &sort_path_methods, offer->verdict->rel, stage->target,
					 list_make1(input), input->parallel_workers);
	salted->stage = stage;
	salted->ordered = true;
	path->pathkeys = root->sort_pathkeys;
	cost_salted_sort(root, path, stage, input);
	if (path->parallel_workers > 0)
		path = (Path *) create_gather_merge_path(root, path->parent, path, path->pathtarget,
												 path->pathkeys, NULL, &sent);
	path->rows = rows;
	offer_path(offer, path, NULL);
}

/*
 * The input of core's serial sort, if that has survived.  The input rel's own list is not safe to
 * read: core has passed each sorted path to add_path(), which frees those that lose.
 */
static Path *
unsorted_input(const RelOptInfo *rel)
{
	foreach_ptr(Path, path, rel->pathlist)
	{
		Path *top = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;

		if (IsA(top, SortPath) || IsA(top, IncrementalSortPath))
			return ((SortPath *) top)->subpath;
	}
	return NULL;
}

void
add_sort_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, void *extra)
{
	Path *complete = unsorted_input(rel);
	Path *partial = input_rel->partial_pathlist ? linitial(input_rel->partial_pathlist) : NULL;
	Path *input = complete ? complete : partial;
	double rows = complete ? complete->rows :
				  partial  ? partial->rows * count_sharers(partial) :
							 ((Path *) linitial(rel->pathlist))->rows;
	Node *limits = (Node *) list_make2(root->parse->limitCount, root->parse->limitOffset);
	PathOptions options = get_path_options(root, NULL, NULL);
	Verdict verdict = {OPERATION_SORT, root, rel, input_rel, .refusal = options.forbidden};
	Offer offer = {&verdict, &sort_path_methods, options.required,
				   may_run_again(root) ? RULE_RERUNS : RULE_COST};

	/* The columns of the last two cannot be told apart by their expressions. */
	if (root->sort_pathkeys == NIL ||
		refuse_at_a_glance(root, &(PathOptions){.required = options.required}, rows) ||
		root->parse->groupingSets != NIL || root->parse->setOperations != NULL)
		return;

	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal =
			input ? refuse_sort(root, rel, input, limits, options.required) : REFUSAL_SORTED_INPUT;
	verdict.serial_cause = is_parallel_safe(root, limits) ?
							   find_serial_cause(root, rel, &options, partial != NULL) :
							   SERIAL_UNSAFE;
	if (verdict.refusal == REFUSAL_NONE)
	{
		WindowStage *stage = create_sort_stage(root, input);

		note_windows();
		if (complete != NULL)
			offer_sort(&offer, stage, complete, rows);
		if (verdict.serial_cause == SERIAL_NONE && partial != NULL)
			offer_sort(&offer, stage, partial, rows);
	}
	report_verdict(&verdict);
}
