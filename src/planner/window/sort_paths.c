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

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/reruns.h"
#include "planner/cost/offer.h"
#include "planner/cost/paths.h"
#include "planner/window/window_costs.h"
#include "planner/window/window_paths.h"

static Node *
limit_exprs(const PlannerInfo *root)
{
	return (Node *) list_make2(root->parse->limitCount, root->parse->limitOffset);
}

/* Whether the path has its order from a full sort, and not from an index. */
static bool
sorts_in_full(PlannerInfo *root, Path *path)
{
	while (input_paths(path) != NIL && !IsA(path, SubqueryScanPath))
	{
		if (input_use(root, path, 0).appetite == READS_ALL)
			return IsA(path, SortPath);
		path = linitial(input_paths(path));
	}
	return false;
}

/* An index's plan may stop far sooner than its cost says, so we compete only with a full sort. */
static bool
suits_core(PlannerInfo *root, const RelOptInfo *rel, const Path *input)
{
	double fraction = root->tuple_fraction / (root->tuple_fraction >= 1 ? input->rows : 1);
	Path *best = linitial(rel->pathlist);

	foreach_ptr(Path, path, rel->pathlist)
	{
		if (compare_fractional_path_costs(path, best, fraction) < 0)
			best = path;
	}
	return !sorts_in_full(root, best) ||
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
refuse_sort(PlannerInfo *root, const RelOptInfo *rel, const Path *input, bool required)
{
	Node *limits = limit_exprs(root);

	if (!required && suits_core(root, rel, input))
		return REFUSAL_SORTED_INPUT;
	if (root->parse->rowMarks != NIL)
		return REFUSAL_ROW_LOCKS;
	if (input->param_info != NULL)
		return REFUSAL_LATERAL;
	if (reads_rows(limits, NULL) || contain_volatile_functions(limits) ||
		(!required && has_outer_limit(root)))
		return REFUSAL_UNKNOWN_LIMIT;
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
		stage->plan.page =
			(PagePlan){.offset = query->limitOffset,
					   .count = query->limitCount,
					   .with_ties = query->limitOption == LIMIT_OPTION_WITH_TIES,
					   .may_skip = query->limitOffset != NULL && !may_fail(postponed),
					   .sends_cutoff = query->limitCount != NULL &&
									   sort_key_is_normalized(stage->plan.keys[0]) &&
									   !has_effects_in_plan(root, below, EFFECTS_ANY_ERROR)};
	return stage;
}

static Path *
create_salted_sort_path(PlannerInfo *root, RelOptInfo *rel, const WindowStage *stage, Path *input)
{
	SaltedWindowPath *salted = palloc(sizeof(SaltedWindowPath));

	init_salted_path(&salted->path, &sort_path_methods, rel, stage->target, list_make1(input),
					 input->parallel_workers);
	salted->stage = stage;
	salted->ordered = true;
	salted->path.path.pathkeys = root->sort_pathkeys;
	cost_salted_sort(root, &salted->path.path, stage, input);
	return &salted->path.path;
}

/* Where the leader takes part it emits all the rows, so none passes through a queue. */
static Path *
gather_sorted(PlannerInfo *root, Path *sort, double rows)
{
	double sent = parallel_leader_participation ? 0 : rows;
	GatherMergePath *gather = create_gather_merge_path(root, sort->parent, sort, sort->pathtarget,
													   sort->pathkeys, NULL, &sent);

	gather->path.rows = rows;
	return &gather->path;
}

void
add_sort_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, void *extra)
{
	Path *input = input_rel->cheapest_total_path;
	Path *partial = input_rel->partial_pathlist ? linitial(input_rel->partial_pathlist) : NULL;
	PathOptions options = get_path_options(root, NULL, NULL);
	Verdict verdict = {OPERATION_SORT, root, rel, input_rel, .refusal = options.forbidden};
	Offer offer = {&verdict, &sort_path_methods, options.required,
				   may_run_again(root) ? RULE_RERUNS : RULE_COST};

	/* The columns of the last two cannot be told apart by their expressions. */
	if (root->sort_pathkeys == NIL ||
		refuse_at_a_glance(root, &(PathOptions){.required = options.required}, input->rows) ||
		root->parse->groupingSets != NIL || root->parse->setOperations != NULL)
		return;

	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal = refuse_sort(root, rel, input, options.required);
	verdict.serial_cause = is_parallel_safe(root, limit_exprs(root)) ?
							   find_serial_cause(root, rel, &options, partial != NULL) :
							   SERIAL_UNSAFE;
	if (verdict.refusal == REFUSAL_NONE)
	{
		WindowStage *stage = create_sort_stage(root, input);

		note_windows();
		offer_path(&offer, create_salted_sort_path(root, rel, stage, input), NULL);
		if (verdict.serial_cause == SERIAL_NONE && partial != NULL)
			offer_path(&offer,
					   gather_sorted(root, create_salted_sort_path(root, rel, stage, partial),
									 input->rows),
					   NULL);
	}
	report_verdict(&verdict);
}

/* A copy of the path whose SaltedSort skips the OFFSET, or NULL. */
static Path *
copy_with_skip(Path *path)
{
	SaltedWindowPath *sort;
	WindowStage *stage;

	if (IsA(path, GatherMergePath))
	{
		Path *input = copy_with_skip(((GatherMergePath *) path)->subpath);

		return input ? copy_with_input(path, 0, input) : NULL;
	}
	if (!is_path_of(path, &sort_path_methods) ||
		!((SaltedWindowPath *) path)->stage->plan.page.may_skip)
		return NULL;
	sort = memcpy(palloc(sizeof(SaltedWindowPath)), path, sizeof(SaltedWindowPath));
	sort->stage = stage = memcpy(palloc(sizeof(WindowStage)), sort->stage, sizeof(WindowStage));
	stage->plan.page.skips = true;
	return &sort->path.path;
}

/* The Limit is left with LEAST(offset, 0), so that it still refuses a negative one. */
void
move_offset_to_sort(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	foreach_ptr(Path, path, final_rel->pathlist)
	{
		LimitPath *limit = (LimitPath *) path;
		Path *input = IsA(path, LimitPath) ? copy_with_skip(limit->subpath) : NULL;
		MinMaxExpr *least;

		if (input == NULL)
			continue;
		least = makeNode(MinMaxExpr);
		least->minmaxtype = INT8OID;
		least->op = IS_LEAST;
		least->args = list_make2(limit->limitOffset,
								 makeConst(INT8OID, -1, InvalidOid, sizeof(int64), 0, false, true));
		least->location = -1;
		limit->limitOffset = (Node *) least;
		limit->subpath = input;
	}
}
