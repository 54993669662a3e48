/*
 * window_functions.c
 *	  Decides which window functions a SaltedWindow computes itself, and how.
 *
 * It takes those whose result is exactly the same wherever a partition is cut.  Sums of floats are
 * not among them, as their last digits depend on the order of the additions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/rewrite/query_builder.h"
#include "planner/window/window_stage.h"

/* Each slab holds this many of its neighbours' rows in memory, at most. */
#define MAX_OFFSET 1000

static bool
find_kind(const WindowFunc *function, FunctionPlan *plan)
{
	static const struct
	{
		Oid function;
		FunctionKind kind;
		int direction;
	} known[] = {
		{F_ROW_NUMBER, FUNCTION_ROW_NUMBER},
		{F_RANK_, FUNCTION_RANK},
		{F_DENSE_RANK_, FUNCTION_DENSE_RANK},
		{F_PERCENT_RANK_, FUNCTION_PERCENT_RANK},
		{F_CUME_DIST_, FUNCTION_CUME_DIST},
		{F_NTILE, FUNCTION_NTILE},
		{F_LAG_ANYELEMENT, FUNCTION_SHIFT, -1},
		{F_LAG_ANYELEMENT_INT4, FUNCTION_SHIFT, -1},
		{F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, FUNCTION_SHIFT, -1},
		{F_LEAD_ANYELEMENT, FUNCTION_SHIFT, 1},
		{F_LEAD_ANYELEMENT_INT4, FUNCTION_SHIFT, 1},
		{F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, FUNCTION_SHIFT, 1},
		{F_COUNT_, FUNCTION_COUNT},
		{F_COUNT_ANY, FUNCTION_COUNT},
		{F_SUM_INT2, FUNCTION_SUM_INTEGER},
		{F_SUM_INT4, FUNCTION_SUM_INTEGER},
		{F_SUM_INT8, FUNCTION_SUM_INTEGER},
		{F_AVG_INT2, FUNCTION_AVG_INTEGER},
		{F_AVG_INT4, FUNCTION_AVG_INTEGER},
		{F_AVG_INT8, FUNCTION_AVG_INTEGER},
		{F_SUM_NUMERIC, FUNCTION_SUM_NUMERIC},
		{F_AVG_NUMERIC, FUNCTION_AVG_NUMERIC},
		{F_FIRST_VALUE, FUNCTION_FIRST_VALUE},
		{F_LAST_VALUE, FUNCTION_LAST_VALUE},
	};

	for (int i = 0; i < lengthof(known); i++)
	{
		if (known[i].function == function->winfnoid)
		{
			plan->kind = known[i].kind;
			plan->frame[HEAD].offset = plan->frame[TAIL].offset = known[i].direction;
			return true;
		}
	}
	plan->kind = FUNCTION_EXTREME;
	plan->sort_operator = function->winagg ? extreme_operator(function->winfnoid) : InvalidOid;
	return OidIsValid(plan->sort_operator);
}

static bool
constant_between(const Node *expr, int least, int greatest, int *result)
{
	const Const *constant = (const Const *) expr;
	int64 value;

	if (!IsA(expr, Const) || constant->constisnull)
		return false;
	value = (int64) sign_extend(constant->constvalue, constant->constlen);
	*result = (int) value;
	return value >= least && value <= greatest;
}

static bool
read_bound(const WindowClause *window, End end, FrameBound *bound)
{
	const Node *offset = end == HEAD ? window->startOffset : window->endOffset;
	int options = window->frameOptions;
	bool counts_rows = (options & FRAMEOPTION_ROWS) != 0;

	*bound = (FrameBound){.kind = counts_rows ? BOUND_OFFSET : BOUND_PEERS};
	if (options &
		(end == HEAD ? FRAMEOPTION_START_UNBOUNDED_PRECEDING : FRAMEOPTION_END_UNBOUNDED_FOLLOWING))
		bound->kind = BOUND_PARTITION;
	if (offset == NULL)
		return true;
	if (!counts_rows || !constant_between(offset, 0, MAX_OFFSET, &bound->offset))
		return false;
	if (options &
		(end == HEAD ? FRAMEOPTION_START_OFFSET_PRECEDING : FRAMEOPTION_END_OFFSET_PRECEDING))
		bound->offset = -bound->offset;
	return true;
}

/* A tally of the rows beyond a slab is all or nothing, so no frame may end within one. */
static bool
frame_fits_tallies(const FunctionPlan *plan)
{
	FrameBound head = plan->frame[HEAD];
	FrameBound tail = plan->frame[TAIL];

	if (head.kind == BOUND_PARTITION)
		return tail.offset >= -1;
	return tail.kind != BOUND_PARTITION || head.offset <= 1;
}

static int
add_column(FunctionInputs *inputs, Expr *expr)
{
	foreach_ptr(Node, column, inputs->columns)
	{
		if (equal(column, expr))
			return foreach_current_index(column);
	}
	inputs->columns = lappend(inputs->columns, expr);
	return list_length(inputs->columns) - 1;
}

/*
 * We evaluate the arguments for every row, but core only for the rows that it needs.  Unless that
 * is every row too, they must be unable to raise an error.
 */
static bool
may_evaluate_early(const WindowFunc *function, const FunctionPlan *plan,
				   const FunctionInputs *inputs)
{
	if (function->winagg && !inputs->may_skip_rows && plan->frame[HEAD].offset <= 0 &&
		plan->frame[TAIL].offset >= 0)
		return true;
	foreach_ptr(Node, expr, lappend(list_copy(function->args), function->aggfilter))
	{
		if (!list_member(inputs->available, expr) && may_fail(expr))
			return false;
	}
	return true;
}

static bool
plan_shift(List *args, FunctionInputs *inputs, FunctionPlan *plan)
{
	int distance = 1;

	if (list_length(args) > 1 &&
		!constant_between(lsecond(args), -MAX_OFFSET, MAX_OFFSET, &distance))
		return false;
	plan->frame[HEAD].offset *= distance;
	plan->frame[TAIL].offset *= distance;
	plan->argument = add_column(inputs, linitial(args));
	if (list_length(args) > 2)
		plan->fallback = add_column(inputs, lthird(args));
	return true;
}

bool
plan_window_function(const WindowFunc *function, const WindowClause *window, FunctionInputs *inputs,
					 FunctionPlan *plan)
{
	FrameBound frame[NENDS];

	*plan = (FunctionPlan){.function = function->winfnoid,
						   .partition_keys = list_length(window->partitionClause),
						   .argument = NO_ARGUMENT,
						   .fallback = NO_ARGUMENT};
	plan->peer_keys = plan->partition_keys + list_length(window->orderClause);

	/* Core rejects a bad offset even where the function ignores the frame. */
	if (!find_kind(function, plan) || !read_bound(window, HEAD, &frame[HEAD]) ||
		!read_bound(window, TAIL, &frame[TAIL]))
		return false;
	if (function_has_frame(plan->kind))
		memcpy(plan->frame, frame, sizeof(frame));
	if (!may_evaluate_early(function, plan, inputs))
		return false;

	if (plan->kind == FUNCTION_NTILE)
		return constant_between(linitial(function->args), 1, PG_INT32_MAX, &plan->ntiles);
	if (plan->kind == FUNCTION_SHIFT)
		return plan_shift(function->args, inputs, plan);
	if (!function_has_frame(plan->kind))
		return true;

	/* The aggregates that we compute ignore NULLs, so a row that FILTER rejects becomes a NULL. */
	if (function->aggfilter)
		plan->argument =
			add_column(inputs, make_case_when(function->aggfilter, function->args ?
																	   linitial(function->args) :
																	   makeBoolConst(true, false)));
	else if (function->args != NIL)
		plan->argument = add_column(inputs, linitial(function->args));
	return (window->frameOptions & FRAMEOPTION_EXCLUSION) == 0 && frame_fits_tallies(plan);
}
