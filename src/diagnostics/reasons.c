/*
 * reasons.c
 *	  The reasons that skewsalt.advise() gives, and what to do about each.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_proc.h"
#include "commands/vacuum.h"
#include "lib/stringinfo.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "diagnostics/activation.h"
#include "diagnostics/display.h"
#include "diagnostics/reasons.h"
#include "stats/hot_keys.h"

const Reason hot_window_reason = {
	"hot window partition",
	"One process sorts and scans the whole partition, which skewsalt does not cure. "
	"Filter the hot key out, or use an aggregate instead."};
const Reason hot_nested_loop_reason = {
	"hot nested loop", "Each lookup is costed for an average key, which skewsalt does not cure. "
					   "Filter the hot key out, or ask for a hash join with a SHUFFLE_HASH hint."};
const Reason hot_subquery_reason = {
	"hot correlated subquery",
	"Each run is costed for an average key, which skewsalt does not cure. "
	"Filter the hot key out, or rewrite the subquery as a join."};
const Reason set_operation_reason = {"set operation",
									 "Write UNION as SELECT DISTINCT over a UNION ALL."};

/* Collects the user-defined functions of a query that have a property. */
typedef struct FunctionSearch
{
	bool (*has_property)(Oid function);
	List *functions;
} FunctionSearch;

static bool
is_volatile(Oid function)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
is_not_parallel_safe(Oid function)
{
	return func_parallel(function) != PROPARALLEL_SAFE;
}

static bool
note_function(Oid function, void *context)
{
	FunctionSearch *search = context;

	if (function >= FirstNormalObjectId && search->has_property(function))
		search->functions = list_append_unique_oid(search->functions, function);
	return false;
}

static bool
search_functions(Node *node, void *search)
{
	if (!node)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_functions, search, 0);
	check_functions_in_node(node, note_function, search);
	return expression_tree_walker(node, search_functions, search);
}

/* Advises marking the functions to blame, if there are any that a user can alter. */
static Reason
blame_functions(Reason reason, Query *query, Suspects suspects)
{
	FunctionSearch search = {suspects == SUSPECT_VOLATILE ? is_volatile : is_not_parallel_safe};
	StringInfoData names;
	ListCell *cell;

	if (suspects != SUSPECT_NONE)
		search_functions((Node *) query, &search);
	if (!search.functions)
		return reason;

	initStringInfo(&names);
	foreach(cell, search.functions)
		appendStringInfo(&names, "%s%s", names.len ? ", " : "", format_procedure(lfirst_oid(cell)));
	reason.advice = psprintf("Mark %s %sPARALLEL SAFE, if that is true.", names.data,
							 suspects == SUSPECT_VOLATILE ? "STABLE or IMMUTABLE, and " : "");
	return reason;
}

static Reason
refusal_reason(Refusal refusal, Query *query)
{
	const RefusalText *text = refusal_text(refusal);

	return blame_functions((Reason){text->name, text->advice}, query, text->suspects);
}

static Reason
serial_reason(SerialCause cause, Query *query)
{
	switch (cause)
	{
		case SERIAL_NONE:
			break;
		case SERIAL_NO_WORKERS:
			return (Reason){"no workers", "Allow workers: raise max_parallel_workers_per_gather, "
										  "or the number in a COALESCE hint."};
		case SERIAL_UNSAFE:
			return blame_functions(
				(Reason){
					"not parallel safe",
					"Keep what workers cannot run out of this part of the query: writes, temporary "
					"or foreign tables, CTE scans, and subqueries that are correlated or have a LIMIT."},
				query, SUSPECT_NOT_PARALLEL_SAFE);
		case SERIAL_RERUN:
			return (Reason){"serial rerun",
							"Move it out of the correlated subquery or recursive term."};
		case SERIAL_SERIAL_INPUT:
			return (Reason){"serial input", "Read from a plain table that is larger than "
											"min_parallel_table_scan_size."};
	}
	return (Reason){0};
}

static int
statistics_target(Oid relid, AttrNumber attnum)
{
	HeapTuple tuple = SearchSysCacheAttNum(relid, attnum);
	int target = -1;

	if (HeapTupleIsValid(tuple))
	{
		bool isnull;
		Datum value = SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attstattarget, &isnull);

		target = isnull ? -1 : DatumGetInt16(value);
		ReleaseSysCache(tuple);
	}
	return target < 0 ? default_statistics_target : target;
}

/* What ANALYZE could tell the planner about a column, and has not. */
static Reason
column_reason(PlannerInfo *root, Var *column)
{
	RangeTblEntry *table = planner_rt_fetch(column->varno, root);
	const char *table_name;
	KeySkew skew;

	if (table->rtekind != RTE_RELATION || column->varattno <= 0)
		return (Reason){0};
	table_name = quote_identifier(get_rel_name(table->relid));
	skew = estimate_key_skew(root, list_make1(column), NIL);

	/* A list of common values that hot keys fill may have had no room for others. */
	if (list_length(skew.hot_keys) >= statistics_target(table->relid, column->varattno))
		return (Reason){
			"statistics target",
			psprintf("Raise the statistics target of %s.%s, then run ANALYZE.", table_name,
					 quote_identifier(get_attname(table->relid, column->varattno, false)))};
	if (!skew.has_statistics)
		return (Reason){"no statistics", psprintf("Run ANALYZE %s.", table_name)};
	if (skew.stale)
		return (Reason){"stale statistics", psprintf("Run ANALYZE %s.", table_name)};
	return (Reason){0};
}

/* A SKEW hint names a column, so it cannot reach a key of expressions alone. */
static const char *
how_to_try_ours(List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		if (IsA(strip_implicit_coercions(lfirst(cell)), Var))
			return "add a SKEW hint";
	}
	return "set skewsalt.force for this query";
}

/* The planner was offered a salted path, and found another cheaper. */
static Reason
cost_reason(const Verdict *verdict, Query *query)
{
	List *sides[] = {verdict->outer_keys, verdict->inner_keys};
	List *keys = list_concat_copy(sides[0], sides[1]);
	List *columns = key_columns(keys);
	bool unknown = false;
	ListCell *cell;

	/* Without GROUP BY, a DISTINCT or ordered aggregate has the whole input as one hot group. */
	bool hot = verdict->operation == OPERATION_AGGREGATE && !verdict->outer_keys &&
			   verdict->root->numOrderedAggs > 0;

	for (int side = 0; side < lengthof(sides); side++)
	{
		if (sides[side])
		{
			KeySkew skew = estimate_key_skew(verdict->root, sides[side], NIL);

			hot |= skew.hot_keys != NIL;
			unknown |= !skew.has_statistics;
		}
	}

	if (hot && verdict->serial_cause != SERIAL_NONE)
		return serial_reason(verdict->serial_cause, query);
	foreach(cell, columns)
	{
		Reason reason = column_reason(verdict->root, lfirst(cell));

		if (reason.name)
			return reason;
	}
	if (hot)
		return (Reason){"cost",
						psprintf("The planner expects its own plan to be faster. To try ours, %s.",
								 how_to_try_ours(keys))};
	if (unknown)
		return (Reason){
			"unknown skew",
			psprintf("The key has no statistics of its own. Use CREATE STATISTICS on its "
					 "expression and run ANALYZE, or %s.",
					 how_to_try_ours(keys))};
	return (Reason){"no skew", "Nothing: no key is hot."};
}

Reason
reason_for_verdict(const Verdict *verdict, bool chosen, Query *query)
{
	if (!chosen)
		return verdict->refusal != REFUSAL_NONE ? refusal_reason(verdict->refusal, query) :
												  cost_reason(verdict, query);

	/* Calling advise() loaded the library, so this plan may not be the one that the user saw. */
	if (!is_activated())
		return (Reason){"not activated", "Run SELECT skewsalt.activate(): new connections do not "
										 "load skewsalt, and so do not get this plan."};
	return serial_reason(verdict->serial_cause, query);
}
