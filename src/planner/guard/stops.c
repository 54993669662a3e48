/*
 * stops.c
 *	  Keeps the early stops of core's plan that spare an expression that can fail.
 *
 * Our nodes read an input whole or by batches, and seldom keep its order.  Core's plan for
 *
 *	  SELECT k, sum(a / b) FROM t GROUP BY k ORDER BY k LIMIT 5
 *
 * may walk an index and divide only in five groups.  Our plan must then have the same paths below
 * that LIMIT, down to those that read their input whole.  What lies below these is free.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/nodes.h"
#include "planner/guard/error_guard.h"

typedef struct OwnWork
{
	List *computed; /* by the path's inputs */
	bool computes_arguments;
} OwnWork;

/* A copy with plain columns in place of what the path does not compute row by row. */
static Node *
keep_own_work(Node *node, OwnWork *work)
{
	if (node == NULL)
		return NULL;
	if (list_member(work->computed, node))
		return (Node *) makeVar(1, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
	if (IsA(node, Aggref) && !work->computes_arguments)
	{
		Aggref *aggregate = (Aggref *) copyObject(node);

		aggregate->aggfilter = NULL;
		foreach_ptr(TargetEntry, argument, aggregate->args)
		{
			argument->expr = (Expr *) keep_own_work((Node *) argument->expr,
													&(OwnWork){list_make1(argument->expr)});
		}
		return (Node *) aggregate;
	}
	return expression_tree_mutator(node, keep_own_work, work);
}

/* It returns its groups in no promised order, so no query can count on a stop to spare some. */
static bool
is_unordered_grouping(PlannerInfo *root, Path *path)
{
	return (IsA(path, AggPath) || IsA(path, GroupingSetsPath)) &&
		   input_use(root, path, 0).appetite == READS_ALL;
}

bool
own_work_may_fail(PlannerInfo *root, Path *path)
{
	RelOptInfo *rel = path->parent;
	List *inputs = IsA(path, SubqueryScanPath) ? NIL : input_paths(path);
	OwnWork work = {.computes_arguments =
						!IsA(path, AggPath) || !DO_AGGSPLIT_COMBINE(((AggPath *) path)->aggsplit)};
	Node *having = NULL;
	List *others = NIL;
	ListCell *cell;

	if (IsA(path, AppendPath) || IsA(path, MergeAppendPath) || is_unordered_grouping(root, path))
		return false;
	foreach(cell, inputs)
		work.computed = list_concat(work.computed, ((Path *) lfirst(cell))->pathtarget->exprs);

	if (IsA(path, AggPath))
		having = (Node *) ((AggPath *) path)->qual;
	else if (IsA(path, GroupPath) || IsA(path, GroupingSetsPath))
		having = root->parse->havingQual;
	else if (IsA(path, MinMaxAggPath))
		others = list_make1(root->parse->jointree);
	else if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath))
		others = ((JoinPath *) path)->joinrestrictinfo;
	else if (inputs == NIL && IS_SIMPLE_REL(rel))
		others = list_make3(rel->baserestrictinfo,
							path->param_info ? path->param_info->ppi_clauses : NIL,
							rel->rtekind == RTE_VALUES || rel->rtekind == RTE_TABLEFUNC ||
									(rel->rtekind == RTE_FUNCTION && path->param_info) ?
								root->simple_rte_array[rel->relid] :
								NULL);
	return has_effects_in_plan(
		root,
		(Node *) list_make2(
			keep_own_work((Node *) list_make2(path->pathtarget->exprs, having), &work), others),
		EFFECTS_ANY_ERROR | EFFECT_VOLATILE);
}

static bool
is_same_order(const List *ours, const List *cores)
{
	ListCell *our_cell;
	ListCell *core_cell;

	forboth(our_cell, ours, core_cell, cores)
	{
		if (!is_same_class(lfirst_node(PathKey, our_cell)->pk_eclass,
						   lfirst_node(PathKey, core_cell)->pk_eclass))
			return false;
	}
	return list_length(ours) == list_length(cores);
}

static bool
is_same_node(const Path *ours, const Path *cores)
{
	if (ours->pathtype != cores->pathtype || nodeTag(ours) != nodeTag(cores) ||
		!bms_equal(ours->parent->relids, cores->parent->relids) ||
		!bms_equal(PATH_REQ_OUTER(ours), PATH_REQ_OUTER(cores)) ||
		!is_same_order(ours->pathkeys, cores->pathkeys))
		return false;
	if (IsA(ours, IndexPath))
		return ((const IndexPath *) ours)->indexinfo->indexoid ==
				   ((const IndexPath *) cores)->indexinfo->indexoid &&
			   ((const IndexPath *) ours)->indexscandir ==
				   ((const IndexPath *) cores)->indexscandir;
	return !IsA(ours, CustomPath) ||
		   ((const CustomPath *) ours)->methods == ((const CustomPath *) cores)->methods;
}

/*
 * Whether the two read the same rows in the same order, and so stop at the same one.  How an input
 * that is read whole was made decides only the order of ties, which a sorted grouping hides.
 */
static bool
is_same_path(PlannerInfo *root, Path *ours, Path *cores, bool ties_matter)
{
	const NodeEntry *entry = entry_of_path(ours);
	List *our_inputs = input_paths(ours);
	List *core_inputs = input_paths(cores);

	check_stack_depth();
	if (!ties_matter && is_unordered_grouping(root, cores))
		return true;

	/* One only marks a LATERAL subquery, and the other's second way changes only the ties. */
	if (!ties_matter && entry &&
		(entry->operation == OPERATION_SUBQUERY || entry->operation == OPERATION_EARLY_STOP))
		return is_same_path(root, linitial(our_inputs), cores, ties_matter);
	if (!is_same_node(ours, cores) || list_length(our_inputs) != list_length(core_inputs))
		return false;

	for (int i = 0; i < list_length(core_inputs); i++)
	{
		Path *input = list_nth(core_inputs, i);
		Appetite appetite = input_use(root, cores, i).appetite;
		bool hides_ties =
			IsA(input, SortPath) && cores->pathkeys != NIL &&
			(IsA(cores, AggPath) || IsA(cores, GroupPath) || IsA(cores, UpperUniquePath));

		if (appetite != input_use(root, ours, i).appetite)
			return false;
		if ((ties_matter || appetite != READS_ALL) &&
			!is_same_path(root, list_nth(our_inputs, i), input, ties_matter && !hides_ties))
			return false;
	}
	return true;
}

bool
has_same_stop(const List *ours, const Stop *cores, bool ties_matter)
{
	foreach_ptr(const Stop, stop, ours)
	{
		if (equal(stop->block, cores->block) &&
			is_same_path(cores->root, stop->path, cores->path, ties_matter))
			return true;
	}
	return false;
}

bool
keeps_stops(const Exposure *ours, const Exposure *cores)
{
	foreach_ptr(const Stop, stop, cores->stops)
	{
		CHECK_FOR_INTERRUPTS();
		if (stop->spares_failure && !has_same_stop(ours->stops, stop, false))
			return false;
	}
	return true;
}

static int
stage_of(const PlannerInfo *root, const RelOptInfo *rel)
{
	int stage = UPPERREL_FINAL;

	while (stage >= 0 && !list_member_ptr(root->upper_rels[stage], rel))
		stage--;
	return stage;
}

bool
is_below_kept_stop(const Exposure *cores, const PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *stop;
	ListCell *cell;

	foreach(stop, cores->stops)
	{
		foreach(cell, ((Stop *) lfirst(stop))->spares_failure ? ((Stop *) lfirst(stop))->lazy : NIL)
		{
			const RowSet *lazy = lfirst(cell);

			if (is_same_block(lazy->root, root) &&
				stage_of(lazy->root, lazy->rel) == stage_of(root, rel) &&
				(IS_UPPER_REL(rel) || bms_is_subset(lazy->rel->relids, rel->relids) ||
				 bms_overlap(lazy->rel->top_parent_relids, rel->relids)))
				return true;
		}
	}
	return false;
}
