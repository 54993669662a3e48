/*
 * window_paths.c
 *	  Offers SaltedWindow paths for window functions and DISTINCT ON.
 *
 *		SELECT rank() OVER (PARTITION BY customer ORDER BY total) FROM orders
 *		SELECT DISTINCT ON (customer) * FROM orders ORDER BY customer, placed DESC
 *
 * Core lets no worker compute a window function, because two workers that each sorted all the rows
 * might order ties differently.  In a partial path of ours each row is sorted once, by one
 * participant, so the answer is one that core could give.  A complete path stays out of workers.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/reruns.h"
#include "planner/cost/costs.h"
#include "planner/cost/offer.h"
#include "planner/cost/paths.h"
#include "planner/estimate/estimates.h"
#include "planner/window/window_paths.h"

typedef struct WindowOffer
{
	Offer terms;
	PlannerInfo *root;
	RelOptInfo *rel;
	List *stages;
	List *pathkeys; /* of the top stage's keys */
} WindowOffer;

static List *
stage_pathkeys(PlannerInfo *root, const WindowStage *stage)
{
	return make_pathkeys_for_sortclauses(root, stage->clauses, root->processed_tlist);
}

static Path *
create_stage_path(const WindowOffer *offer, const WindowStage *stage, Path *input, bool partial,
				  bool ordered)
{
	SaltedWindowPath *salted = palloc(sizeof(SaltedWindowPath));
	Path *path = &salted->path.path;

	init_salted_path(&salted->path, &window_path_methods, offer->rel, stage->target,
					 list_make1(input), partial ? input->parallel_workers : 0);
	salted->stage = stage;
	salted->ordered = ordered;
	path->pathkeys = ordered ? offer->pathkeys : NIL;
	path->parallel_safe &= partial || !offer->root->parse->hasWindowFuncs;
	cost_salted_window(offer->root, path, stage, input, ordered);

	foreach_node(WindowAggPath, original, stage->core_paths)
	{
		WindowAggPath *window = palloc_copy(*original);

		window->subpath = path;
		window->path = (Path){.type = T_WindowAggPath,
							  .pathtype = T_WindowAgg,
							  .parent = offer->rel,
							  .pathtarget = window->path.pathtarget,
							  .parallel_safe = path->parallel_safe,
							  .parallel_workers = path->parallel_workers,
							  .pathkeys = path->pathkeys};
		cost_core_window(window, original, stage);
		path = &window->path;
	}
	return path;
}

static Path *
stack_stages(const WindowOffer *offer, Path *path, bool partial, bool ordered)
{
	foreach_ptr(WindowStage, stage, offer->stages)
		path = create_stage_path(offer, stage, path, partial,
								 ordered && stage == llast(offer->stages));
	return path;
}

static void
offer_over(const WindowOffer *offer, Path *complete, Path *partial, bool ordered)
{
	Path *serial = stack_stages(offer, complete, false, ordered);
	double rows = serial->rows;
	double sent = rows_within_limit(llast(offer->stages), complete->rows);
	Path *gather;

	offer_path(&offer->terms, serial, NULL);
	if (partial == NULL || !offer->rel->consider_parallel)
		return;

	/* The Gather gets its own copy of the partial path, as one that loses is freed. */
	gather = stack_stages(offer, partial, true, ordered);
	if (ordered && offer->pathkeys != NIL)
		gather = (Path *) create_gather_merge_path(
			offer->root, offer->rel, gather, gather->pathtarget, offer->pathkeys, NULL, &sent);
	else
		gather = (Path *) create_gather_path(offer->root, offer->rel, gather, gather->pathtarget,
											 NULL, &sent);
	gather->rows = rows;
	offer_path(&offer->terms, gather, NULL);

	/* Core would put a set-returning function over it, and then find that unsafe. */
	if (!ordered && !offer->root->parse->hasTargetSRFs)
		offer_path(&offer->terms, stack_stages(offer, partial, true, false), NULL);
}

/* Whether sorted output costs about as little as any. */
static bool
order_comes_cheap(const WindowStage *stage)
{
	for (int k = 0; k < stage->plan.partition_keys; k++)
	{
		SortKeySpec key = stage->plan.keys[k];

		key.any_order = false;
		if (!sort_key_is_normalized(key))
			return false;
	}
	return true;
}

static void
offer_paths(const WindowOffer *offer, Path *complete, Path *partial)
{
	PlannerInfo *root = offer->root;
	const WindowStage *top = llast(offer->stages);
	bool is_last_step = top->is_distinct_on || root->parse->distinctClause == NIL;
	bool sorted;
	bool unsorted;

	if (root->parse->sortClause == NIL)
	{
		sorted = is_last_step && row_order_may_show(root);
		unsorted = !sorted;
	}
	else
	{
		/* A Sort above us would look cheap whenever the window partitions are underestimated. */
		sorted = is_last_step && pathkeys_contained_in(root->sort_pathkeys, offer->pathkeys);
		unsorted = !sorted || !order_comes_cheap(top) || !row_order_may_show(root);
	}

	if (unsorted)
		offer_over(offer, complete, partial, false);
	if (sorted)
		offer_over(offer, complete, partial, true);
}

/* All that the stages evaluate. */
static List *
stage_expressions(List *stages)
{
	List *exprs = NIL;

	foreach_ptr(const WindowStage, stage, stages)
	{
		exprs = lappend(exprs, list_make3(stage->columns, stage->target->exprs, stage->conditions));
		foreach_ptr(const WindowAggPath, path, stage->core_paths)
		{
			exprs = lappend(exprs,
							list_make4(path->path.pathtarget->exprs, run_conditions(path),
									   path->winclause->startOffset, path->winclause->endOffset));
		}
	}
	return exprs;
}

/* Whether core needs no full sort, and so does better than its cost suggests. */
static bool
suits_core(PlannerInfo *root, const WindowStage *stage, const RelOptInfo *input_rel)
{
	List *pathkeys = stage_pathkeys(root, stage);

	/* It then keeps tied rows in the order of a sorted subquery, which users rely on. */
	if (pathkeys_contained_in(pathkeys, input_rel->cheapest_total_path->pathkeys))
		return true;

	/* "rank() OVER (ORDER BY x) <= 10" ends an index scan as LIMIT would, but lowers no cost. */
	foreach_ptr(const Path, path, stage->stops_early ? input_rel->pathlist : NIL)
	{
		if (path->pathkeys != NIL && linitial(path->pathkeys) == linitial(pathkeys))
			return true;
	}
	return false;
}

static Refusal
refuse_stages(PlannerInfo *root, List *stages, const RelOptInfo *input_rel, bool required)
{
	const WindowStage *lowest = linitial(stages);
	const Path *input = input_rel->cheapest_total_path;

	if (input->param_info != NULL)
		return REFUSAL_LATERAL;
	if (list_length(stages) > MAX_WINDOW_STAGES)
		return REFUSAL_MANY_SORTS;
	if (lowest->clauses == NIL ||
		(!required && list_length(stages) == 1 && suits_core(root, lowest, input_rel)))
		return REFUSAL_SORTED_INPUT;

	return refuse_expressions(root, input->pathtarget->exprs, stage_expressions(stages));
}

/*
 * A window in a correlated subquery is priced for an average key.  For a key with a few rows, the
 * time goes on starting our node.
 */
static bool
core_restarts_faster(PlannerInfo *root, const RelOptInfo *input_rel)
{
	return may_run_again(root) && rel_varies(root, input_rel) && execution_may_be_short(input_rel);
}

/* Returns a stage whose keys a SKEW hint covers, or NULL. */
static WindowStage *
estimate_stages(PlannerInfo *root, List *stages, double rows, List *declared_skew)
{
	WindowStage *declared = NULL;

	foreach_ptr(WindowStage, stage, stages)
	{
		stage->partitions = estimate_groups(root, partition_exprs(stage), rows);
		stage->skew = estimate_key_skew(root, partition_exprs(stage), declared_skew);
		if (stage->skew.declared)
			declared = stage;

		/* The statistics describe the rows before they are grouped. */
		if (root->parse->groupClause != NIL && !stage->skew.declared)
			stage->skew.hot_keys = NIL;
	}
	return declared;
}

static void
offer_stages(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, List *stages,
			 Operation operation)
{
	PathOptions options = get_path_options(root, NULL, NULL);
	Path *input = input_rel->cheapest_total_path;
	Path *partial = input_rel->partial_pathlist ? linitial(input_rel->partial_pathlist) : NULL;
	Verdict verdict = {.operation = operation,
					   .root = root,
					   .rel = rel,
					   .outer_rel = input_rel,
					   .outer_keys = partition_exprs(linitial(stages))};
	RelOptInfo with_workers = *rel;

	note_windows();
	if (options.declared_skew != NIL)
	{
		const WindowStage *hinted =
			estimate_stages(root, stages, input->rows, options.declared_skew);

		options.required |= hinted != NULL;
		if (hinted)
			verdict.outer_keys = partition_exprs(hinted);
	}
	verdict.refusal = refuse_at_a_glance(root, &options, input->rows);
	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal = refuse_stages(root, stages, input_rel, options.required);
	if (verdict.refusal == REFUSAL_NONE && options.declared_skew == NIL)
		estimate_stages(root, stages, input->rows, NIL);

	with_workers.consider_parallel =
		input_rel->consider_parallel && verdict.refusal != REFUSAL_MANY_SORTS &&
		is_parallel_safe(root, as_plain_calls((Node *) stage_expressions(stages), NULL));
	verdict.serial_cause = find_serial_cause(root, &with_workers, &options, partial != NULL);

	if (verdict.refusal == REFUSAL_NONE)
	{
		WindowOffer offer = {{&verdict, &window_path_methods, options.required,
							  core_restarts_faster(root, input_rel) ? RULE_RERUNS : RULE_COST},
							 root,
							 rel,
							 stages,
							 stage_pathkeys(root, llast(stages))};

		if (!options.required && core_streams_windows(rel, linitial(stages), input))
			offer.terms.veto = RULE_STREAMING;
		else if (verdict.serial_cause == SERIAL_NONE)
			rel->consider_parallel = true;
		offer_paths(&offer, input, verdict.serial_cause == SERIAL_NONE ? partial : NULL);
	}
	report_verdict(&verdict);
}

void
add_window_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *window_rel, void *extra)
{
	foreach_ptr(WindowAggPath, path, window_rel->pathlist)
	{
		if (IsA(path, WindowAggPath))
		{
			offer_stages(root, input_rel, window_rel, window_stages(root, path), OPERATION_WINDOW);
			return;
		}
	}
}

void
add_distinct_on_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *distinct_rel,
					  void *extra)
{
	/* Where every key is constant, core needs only the first row. */
	if (root->parse->hasDistinctOn && root->distinct_pathkeys != NIL)
		offer_stages(
			root, input_rel, distinct_rel,
			list_make1(distinct_on_stage(root, input_rel->cheapest_total_path->pathtarget)),
			OPERATION_DISTINCT);
}

/*
 * DISTINCT ON needs its ORDER BY to choose the rows, but an outer aggregate seldom needs them in
 * that order.  It can then go on in parallel with our partial path, which core's sort has left
 * behind.
 */
void
add_unsorted_distinct_on(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
						 void *extra)
{
	List *partial_paths;

	if (!root->parse->hasDistinctOn || root->parse->sortClause == NIL ||
		!final_rel->consider_parallel || row_order_may_show(root))
		return;

	partial_paths = fetch_upper_rel(root, UPPERREL_DISTINCT, NULL)->partial_pathlist;
	if (partial_paths != NIL && is_path_of(linitial(partial_paths), &window_path_methods))
		offer_path(&(Offer){&(Verdict){OPERATION_DISTINCT, root, final_rel}, &window_path_methods},
				   (Path *) create_projection_path(root, final_rel, linitial(partial_paths),
												   root->upper_targets[UPPERREL_FINAL]),
				   NULL);
}
