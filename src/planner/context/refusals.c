/*
 * refusals.c
 *	  The reasons for offering no salted path, and how each is put to the user.
 */
#include "postgres.h"

#include "planner/context/refusals.h"

/* clang-format off */
static const RefusalText texts[NREFUSALS] = {
	[REFUSAL_NONE] = {
		.cause = "skewsalt.advise() gives the reason"},
	[REFUSAL_DISABLED] = {
		"disabled", "skewsalt.enabled is off",
		"Set skewsalt.enabled to on."},
	[REFUSAL_NODE_DISABLED] = {
		"node disabled", "its skewsalt.enable_* setting is off",
		"Set the node's skewsalt.enable_* setting to on."},
	[REFUSAL_EXCLUDED] = {
		"excluded", "its id is in skewsalt.excluded_queries",
		"Take the query's id out of skewsalt.excluded_queries."},
	[REFUSAL_LARGE_STATEMENT] = {
		"large statement", "the statement has more than 1,000 query blocks",
		"Split the statement, or give it fewer subqueries and branches."},
	[REFUSAL_CHANGING_SETTINGS] = {
		"changing settings", "the statement reads settings that may change between its rows",
		"Do the heavy work in a plain SELECT that calls no volatile function.",
		SUSPECT_VOLATILE},
	[REFUSAL_HINT] = {
		"hint", "NO_SKEW overrides it",
		"Remove the hint that rules the node out."},
	[REFUSAL_SMALL_INPUT] = {
		"small input", "there are too few rows to repay the set-up",
		"Nothing: there are too few rows for skew to matter."},
	[REFUSAL_ROW_LOCKS] = {
		"row locks", "the statement locks rows, or changes those of a view or foreign table",
		"Do the heavy work in a SELECT that neither locks nor changes rows."},
	[REFUSAL_VOLATILE] = {
		"volatile function", "an expression is volatile",
		"Call the volatile function in an outer query.", SUSPECT_VOLATILE},
	[REFUSAL_EARLY_STOP] = {
		"early stop", "an expression could fail on rows that the query may never read",
		"Compute the expression that can fail in an outer query, above the LIMIT. "
		"If it is in a condition, store its value in a column instead."},
	[REFUSAL_MAY_FAIL] = {
		"may fail", "an expression could fail on rows that PostgreSQL's own plan keeps from it",
		"Move the expression that can fail out of the join, or store its value in a column."},
	[REFUSAL_NOT_TABLES] = {
		"not tables", "the query block reads something other than plain tables",
		"Put the ORDER BY and LIMIT in a subquery that reads only the tables."},
	[REFUSAL_RECORD_COLUMN] = {
		"record column", "a column is an anonymous record",
		"Cast the anonymous record to a named type, or select its fields."},
	[REFUSAL_UNHASHABLE_KEY] = {
		"no hashable key", "there is no hashable key",
		"Group or join by equality, on a type that has a hash function."},
	[REFUSAL_LATERAL] = {
		"lateral reference", "an input has a lateral reference",
		"Rewrite the LATERAL item as a plain join."},
	[REFUSAL_JOIN_TYPE] = {
		"join type", "the join is of a type that it cannot run",
		"Nothing: one side is made unique, which removes its skew."},
	[REFUSAL_CONSTANT_QUAL] = {
		"constant condition", "the join has a condition on no column",
		"Move the condition that uses no column to an outer query."},
	[REFUSAL_GROUPING_SETS] = {
		"grouping sets", "a key of the grouping sets is constant, repeated or a direct argument",
		"Give each key of the grouping sets its own column of a subquery."},
	[REFUSAL_SORTED_INPUT] = {
		"sorted input", "the rows need no sort",
		"Nothing: the rows already arrive in the order that is needed."},
	[REFUSAL_UNKNOWN_LIMIT] = {
		"unknown limit", "the sort cannot tell how many of its rows are wanted",
		"Put the LIMIT beside the ORDER BY, and make it and the OFFSET constants or parameters."},
	[REFUSAL_MANY_SORTS] = {
		"many sorts", "the windows need too many different sorts",
		"Let more of the windows share their keys, or divide them among subqueries."},
	[REFUSAL_WINDOW_INPUT] = {
		"window input", "DISTINCT is over window functions, and skewsalt.enable_window is off",
		"Set skewsalt.enable_window to on, or move the DISTINCT to an outer query."},
	[REFUSAL_UNSAFE_AGGREGATE] = {
		"unsafe aggregate", "an aggregate is PARALLEL UNSAFE",
		"Use a parallel-safe aggregate.", SUSPECT_NOT_PARALLEL_SAFE},
	[REFUSAL_DIRECT_SUBQUERY] = {
		"subquery in direct argument", "an aggregate has a subquery in a direct argument",
		"Pass the aggregate a constant or a parameter instead."},
	[REFUSAL_EVERY_ROW] = {
		"every row", "a set-returning function, or an aggregate of ordered rows, needs each row",
		"Call the function in an outer query, or give the aggregate its own ORDER BY."},
	[REFUSAL_KEY_TYPE] = {
		"key type", "rows would have to be compared by a column of a type such as name or timetz",
		"Join and group by columns of other types."},
	[REFUSAL_CTE_USE] = {
		"cte use", "the order of the CTE's rows could show, or only some of them may be read",
		"Nothing: only PostgreSQL's own CTE Scan can serve those readers."},
};
/* clang-format on */

const RefusalText *
refusal_text(Refusal refusal)
{
	Assert(texts[refusal].cause != NULL);
	return &texts[refusal];
}
