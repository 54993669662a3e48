/*
 * groups.c
 *	  Estimates the number of groups, for keys that are expressions too.
 *
 * Core gives an expression as many groups as its columns, so it expects a group for each row of
 * GROUP BY date_trunc('day', t).  An expression that sorts a column into buckets has no more values
 * than the column's range has buckets.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "expr/call_effects.h"
#include "expr/expr.h"
#include "planner/estimate/estimates.h"
#include "settings.h"

/* Both a range and a count of values are infinite where nothing is known. */
#define UNBOUNDED HUGE_VAL

#define SECS_PER_WEEK (7.0 * SECS_PER_DAY)
#define SECS_PER_MONTH (SECS_PER_YEAR / 12.0)

/* For a column of times with no histogram that the query may use. */
#define USUAL_TIME_RANGE (10.0 * SECS_PER_YEAR)

/* A function or an operator of which all arguments but one are constants. */
typedef struct UnaryCall
{
	Oid function;
	List *args;
	Node *operand; /* NULL if the expression is not such a call */
} UnaryCall;

/* From the finest to the coarsest, which is the order in which patterns must be tried. */
static const struct TimeUnit
{
	int token;
	const char *pattern; /* what every to_char() pattern for it contains */
	double seconds;
	double cycle; /* the values that extract() can give, if they repeat */
} time_units[] = {
	{DTK_SECOND, "s", 1, UNBOUNDED},
	{DTK_MINUTE, "mi", SECS_PER_MINUTE, MINS_PER_HOUR},
	{DTK_HOUR, "hh", SECS_PER_HOUR, HOURS_PER_DAY},
	{DTK_DAY, "d", SECS_PER_DAY, 31},
	{DTK_DOY, "j", SECS_PER_DAY, 366},
	{DTK_DOW, NULL, SECS_PER_DAY, 7},
	{DTK_ISODOW, NULL, SECS_PER_DAY, 7},
	{DTK_WEEK, "w", SECS_PER_WEEK, 53},
	{DTK_MONTH, "m", SECS_PER_MONTH, MONTHS_PER_YEAR},
	{DTK_QUARTER, "q", 3 * SECS_PER_MONTH, 4},
	{DTK_YEAR, "y", SECS_PER_YEAR, UNBOUNDED},
	{DTK_ISOYEAR, NULL, SECS_PER_YEAR, UNBOUNDED},
};

static bool
is_time(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static UnaryCall
as_unary_call(Node *expr)
{
	UnaryCall call = {0};
	ListCell *cell;

	if (IsA(expr, FuncExpr))
		call = (UnaryCall){((FuncExpr *) expr)->funcid, ((FuncExpr *) expr)->args};
	else if (IsA(expr, OpExpr))
		call = (UnaryCall){get_opcode(((OpExpr *) expr)->opno), ((OpExpr *) expr)->args};
	else if (IsA(expr, CoerceViaIO))
		call.args = list_make1(((CoerceViaIO *) expr)->arg);

	foreach(cell, call.args)
	{
		if (IsA(lfirst(cell), Const) && !((Const *) lfirst(cell))->constisnull)
			continue;
		if (call.operand)
			return (UnaryCall){0};
		call.operand = lfirst(cell);
	}
	return call;
}

/* NaN if the argument is not a constant number. */
static double
number_argument(const UnaryCall *call, int position)
{
	Const *argument = list_nth(call->args, position);

	return (Node *) argument == call->operand ?
			   NAN :
			   fabs(as_number(argument->consttype, argument->constvalue));
}

/* The argument in lower case; empty if it is not a constant. */
static char *
text_argument(const UnaryCall *call, int position)
{
	Const *argument = list_nth(call->args, position);
	char *word = (Node *) argument == call->operand ? pstrdup("") :
													  TextDatumGetCString(argument->constvalue);

	for (char *c = word; *c; c++)
		*c = (char) pg_ascii_tolower(*c);
	return word;
}

static double
column_range(PlannerInfo *root, Node *column)
{
	double range = is_time(exprType(column)) ? USUAL_TIME_RANGE : UNBOUNDED;
	VariableStatData variable;
	AttStatsSlot bounds;

	examine_variable(root, column, 0, &variable);
	if (HeapTupleIsValid(variable.statsTuple) && variable.acl_ok &&
		get_attstatsslot(&bounds, variable.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
						 ATTSTATSSLOT_VALUES))
	{
		range = as_number(bounds.valuetype, bounds.values[bounds.nvalues - 1]) -
				as_number(bounds.valuetype, bounds.values[0]);
		free_attstatsslot(&bounds);
	}
	ReleaseVariableStats(variable);
	return range;
}

static bool
is_division(Node *expr)
{
	return IsA(expr, OpExpr) && strcmp(get_opname(((OpExpr *) expr)->opno), "/") == 0;
}

static bool
is_cast(Node *expr)
{
	return IsA(expr, FuncExpr) && (((FuncExpr *) expr)->funcformat == COERCE_EXPLICIT_CAST ||
								   ((FuncExpr *) expr)->funcformat == COERCE_IMPLICIT_CAST);
}

/* The distance from the least value to the greatest.  It may be NaN, if they are not numbers. */
static double
value_range(PlannerInfo *root, Node *expr)
{
	UnaryCall call = as_unary_call(expr);

	check_stack_depth();
	if (call.operand == NULL)
		return as_column(expr) ? column_range(root, expr) : UNBOUNDED;
	if (is_division(expr))
		return value_range(root, call.operand) / number_argument(&call, list_length(call.args) - 1);

	/* Changing a time's zone or type, truncating it and adding to it all keep its range. */
	if (is_cast(expr) || (is_time(exprType(expr)) && is_time(exprType(call.operand))))
		return value_range(root, call.operand);
	return UNBOUNDED;
}

static const struct TimeUnit *
find_named_unit(char *name)
{
	int token;

	if (DecodeUnits(0, name, &token) != UNITS && DecodeSpecial(0, name, &token) != UNITS)
		return NULL;
	for (int i = 0; i < lengthof(time_units); i++)
	{
		if (time_units[i].token == token)
			return &time_units[i];
	}
	return NULL;
}

static const struct TimeUnit *
find_finest_unit(const char *format)
{
	for (int i = 0; i < lengthof(time_units); i++)
	{
		if (time_units[i].pattern && strstr(format, time_units[i].pattern))
			return &time_units[i];
	}
	return NULL;
}

static double
count_buckets(PlannerInfo *root, Node *expr, double width)
{
	return ceil(value_range(root, expr) / width) + 1;
}

static double
count_time_buckets(PlannerInfo *root, Node *time, const struct TimeUnit *unit, bool repeats)
{
	if (unit == NULL)
		return UNBOUNDED;
	return fmin(count_buckets(root, time, unit->seconds), repeats ? unit->cycle : UNBOUNDED);
}

/* The most values that this function can give, however many its operand has. */
static double
count_results(PlannerInfo *root, Node *expr, const UnaryCall *call)
{
	switch (call->function)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return count_time_buckets(root, call->operand, find_named_unit(text_argument(call, 0)),
									  false);
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
			return count_time_buckets(root, call->operand, find_named_unit(text_argument(call, 0)),
									  true);
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
			return count_time_buckets(root, call->operand, find_finest_unit(text_argument(call, 1)),
									  false);
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return count_buckets(root, call->operand, number_argument(call, 0));
		case F_INT2MOD:
		case F_INT4MOD:
		case F_INT8MOD:
			return number_argument(call, 1);
		case F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4:
		case F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4:
			return number_argument(call, 3) + 2;
		case F_FLOOR_FLOAT8:
		case F_FLOOR_NUMERIC:
		case F_CEIL_FLOAT8:
		case F_CEIL_NUMERIC:
			return count_buckets(root, call->operand, 1);
		default:
			if (exprType(expr) == DATEOID)
				return count_buckets(root, expr, SECS_PER_DAY);
			return is_integer(exprType(expr)) ? count_buckets(root, expr, 1) : UNBOUNDED;
	}
}

static double
count_values(PlannerInfo *root, Node *expr)
{
	UnaryCall call = as_unary_call(expr);
	double count;

	check_stack_depth();
	if (IsA(expr, Const))
		return 1;
	if (IsA(expr, RelabelType))
		return count_values(root, (Node *) ((RelabelType *) expr)->arg);

	/* fmin() passes over a NaN. */
	if (call.operand)
		return fmin(count_values(root, call.operand), count_results(root, expr, &call));
	if (!IsA(expr, CaseExpr))
		return UNBOUNDED;

	count = count_values(root, (Node *) ((CaseExpr *) expr)->defresult);
	foreach_node(CaseWhen, when, ((CaseExpr *) expr)->args)
		count += count_values(root, (Node *) when->result);
	return count;
}

double
estimate_groups(PlannerInfo *root, List *keys, double input_rows)
{
	double groups = estimate_num_groups(root, keys, input_rows, NULL, NULL);
	double combinations = 1;
	List *unbounded = NIL;

	if (!skewsalt_enable_estimates)
		return groups;
	foreach_ptr(Node, key, keys)
	{
		double count = count_values(root, key);

		if (isfinite(count) &&
			count < estimate_num_groups(root, list_make1(key), input_rows, NULL, NULL))
			combinations *= Max(count, 1);
		else
			unbounded = lappend(unbounded, key);
	}
	if (list_length(unbounded) == list_length(keys))
		return groups;
	return Min(groups, combinations * estimate_num_groups(root, unbounded, input_rows, NULL, NULL));
}
