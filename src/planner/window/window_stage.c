/*
 * window_stage.c
 *	  Divides a query's windows into stages, each of which needs one sort and one SaltedWindow.
 *
 *		sum(x) OVER (PARTITION BY a ORDER BY b), count(*) OVER (PARTITION BY a)  -- one stage
 *		sum(x) OVER (PARTITION BY a ORDER BY b), count(*) OVER (PARTITION BY b)  -- two
 *
 * Core keeps its list of windows private, so they are read from its own path, which has one
 * WindowAgg for each.  It orders them so that a window whose keys are a prefix of another's follows
 * that one.  Such windows share a stage, and so see tied rows in the same order, as SQL requires.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "planner/window/window_stage.h"

WindowStage *
create_stage(PlannerInfo *root, List *clauses, PathTarget *target)
{
	WindowStage *stage = palloc0(sizeof(WindowStage));

	stage->clauses = clauses;
	stage->target = target;
	stage->columns = get_sortgrouplist_exprs(clauses, root->processed_tlist);
	stage->plan.nkeys = stage->plan.partition_keys = list_length(clauses);
	stage->plan.keys = palloc0(stage->plan.nkeys * sizeof(SortKeySpec));
	foreach_ptr(const SortGroupClause, clause, clauses)
	{
		int k = foreach_current_index(clause);

		stage->plan.keys[k] = (SortKeySpec){.column = k,
											.sort_operator = clause->sortop,
											.collation = exprCollation(list_nth(stage->columns, k)),
											.nulls_first = clause->nulls_first,
											.any_order = true};
	}
	return stage;
}

void
use_keys(PlannerInfo *root, WindowStage *stage, int partition_keys, int nkeys)
{
	WindowPlan *plan = &stage->plan;

	plan->partition_keys = Min(plan->partition_keys, partition_keys);
	for (int k = partition_keys; k < nkeys; k++)
		plan->keys[k].any_order = false;

	plan->hashable = clauses_hash_exactly(list_copy_head(stage->clauses, plan->partition_keys),
										  root->processed_tlist);
}

/* The windows of core's path, lowest first.  They are copies, as add_path() may free the path. */
static List *
list_windows(const WindowAggPath *top)
{
	List *windows = NIL;

	for (const Path *path = &top->path;;)
	{
		if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
			path = ((const SortPath *) path)->subpath;
		if (!IsA(path, WindowAggPath))
			return windows;
		windows = lcons(palloc_copy(*(const WindowAggPath *) path), windows);
		path = ((const WindowAggPath *) path)->subpath;
	}
}

/* The N of a condition "function <= N" or the like, or zero. */
static int
rank_allowed_by(const OpExpr *condition)
{
	bool function_first = IsA(linitial(condition->args), WindowFunc);
	Const *bound = function_first ? lsecond(condition->args) : linitial(condition->args);
	Oid operator= function_first ? condition->opno : get_commutator(condition->opno);
	int64 rank;

	if (!IsA(bound, Const) || bound->constisnull)
		return 0;
	rank = (int64) sign_extend(bound->constvalue, bound->constlen);
	if (rank < 1 || rank > PG_INT32_MAX)
		return 0;

	switch (get_opcode(operator))
	{
		case F_INT82LE:
		case F_INT84LE:
		case F_INT8LE:
			return (int) rank;
		case F_INT82LT:
		case F_INT84LT:
		case F_INT8LT:
			return (int) rank - 1;
		default:
			return 0;
	}
}

/* Dropping a partition's last rows must change no result, so the stage may have only ranks. */
static RankLimit
find_rank_limit(const WindowStage *stage)
{
	const WindowPlan *plan = &stage->plan;
	RankLimit limit = {0};

	for (int i = 0; i < plan->nfunctions; i++)
	{
		const FunctionPlan *function = &plan->functions[i];

		if (function->kind > FUNCTION_DENSE_RANK ||
			function->partition_keys != plan->partition_keys)
			return (RankLimit){0};

		foreach_node(OpExpr, condition, stage->conditions)
		{
			int rank = list_member(condition->args, list_nth(stage->functions, i)) ?
						   rank_allowed_by(condition) :
						   0;

			if (rank > 0 && (limit.rank == 0 || rank < limit.rank))
				limit = (RankLimit){.rank = rank,
									.kind = function->kind,
									.peer_keys = function->kind == FUNCTION_ROW_NUMBER ?
													 plan->nkeys :
													 function->peer_keys};
		}
	}
	return limit;
}

/* Takes the stage's functions over from core, if the node can compute them all. */
static void
take_functions(PlannerInfo *root, WindowStage *stage, List *conditions)
{
	Node *users = (Node *) list_make2(root->processed_tlist, conditions);
	WindowFuncLists *lists = find_window_functions(users, list_length(root->parse->windowClause));
	FunctionPlan *plans = palloc0(lists->numWindowFuncs * sizeof(FunctionPlan));
	FunctionInputs inputs = {.available = stage->target->exprs,
							 .columns = list_copy(stage->columns),
							 .may_skip_rows = conditions != NIL};
	List *functions = NIL;

	foreach_node(WindowAggPath, path, stage->core_paths)
	{
		foreach_node(WindowFunc, function,
					 list_concat_unique(NIL, lists->windowFuncs[path->winclause->winref]))
		{
			if (!plan_window_function(function, path->winclause, &inputs,
									  &plans[list_length(functions)]))
				return;
			functions = lappend(functions, function);
		}
	}

	stage->plan.functions = plans;
	stage->plan.nfunctions = list_length(functions);
	stage->functions = functions;
	stage->columns = inputs.columns;
	stage->target = llast_node(WindowAggPath, stage->core_paths)->path.pathtarget;
	stage->core_paths = NIL;
}

static bool
has_run_condition(const WindowStage *stage)
{
	foreach_node(WindowAggPath, window, stage->core_paths)
	{
		if (run_conditions(window) != NIL)
			return true;
	}
	return false;
}

List *
window_stages(PlannerInfo *root, const WindowAggPath *top)
{
	List *stages = NIL;
	List *conditions = NIL;
	WindowStage *stage = NULL;

	foreach_ptr(WindowAggPath, path, list_windows(top))
	{
		List *clauses =
			list_concat_copy(path->winclause->partitionClause, path->winclause->orderClause);

		if (stage == NULL || !equal(clauses, list_copy_head(stage->clauses, list_length(clauses))))
		{
			stage = create_stage(root, clauses, path->subpath->pathtarget);
			stages = lappend(stages, stage);
		}
		use_keys(root, stage, list_length(path->winclause->partitionClause), list_length(clauses));
		stage->core_paths = lappend(stage->core_paths, path);
		conditions = list_concat(conditions, run_conditions(path));
		stage->stops_early = run_conditions(path) != NIL && path->winclause->partitionClause == NIL;
	}
	if (stage == NULL || list_length(stages) > MAX_WINDOW_STAGES)
		return stages;
	take_functions(root, stage, conditions);

	/*
	 * Core's top window computes the outputs before it filters.  It relies on a lower window to
	 * give NULLs for the rows that a run condition excludes.
	 */
	foreach_ptr(WindowStage, lower, stages)
	{
		if (lower != stage && (stage->core_paths == NIL || !has_run_condition(lower)))
			take_functions(root, lower, conditions);
	}

	/*
	 * Core may have removed these conditions from the outer query, so they must be applied.  Only
	 * the top stage can do that, since the windows of the others need every row.
	 */
	if (stage->core_paths == NIL)
	{
		stage->conditions = conditions;
		stage->plan.limit = find_rank_limit(stage);
	}
	return stages;
}

WindowStage *
distinct_on_stage(PlannerInfo *root, PathTarget *target)
{
	int partition_keys = list_length(root->parse->distinctClause);
	List *clauses =
		list_concat_unique(list_copy(root->parse->distinctClause), root->parse->sortClause);
	WindowStage *stage = create_stage(root, clauses, target);
	WindowFunc *number = makeNode(WindowFunc);
	Const *one = makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true);

	number->winfnoid = F_ROW_NUMBER;
	number->wintype = INT8OID;
	number->location = -1;
	stage->is_distinct_on = true;
	stage->functions = list_make1(number);
	stage->conditions =
		list_make1(make_opclause(get_negator(get_commutator(Int8LessOperator)), BOOLOID, false,
								 (Expr *) number, (Expr *) one, InvalidOid, InvalidOid));

	use_keys(root, stage, partition_keys, list_length(clauses));
	stage->plan.nfunctions = 1;
	stage->plan.functions = palloc_copy((FunctionPlan){.kind = FUNCTION_ROW_NUMBER,
													   .partition_keys = partition_keys,
													   .peer_keys = list_length(clauses),
													   .argument = NO_ARGUMENT,
													   .fallback = NO_ARGUMENT});
	stage->plan.limit = find_rank_limit(stage);
	return stage;
}
