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
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "compat.h"
#include "diagnostics/activation.h"
#include "diagnostics/display.h"
#include "diagnostics/reasons.h"
#include "settings.h"
#include "stats/hot_keys.h"

const Reason hot_window_reason = {
	"hot window partition",
	"The partition is sorted in parallel, but one process computes this function over all of it. "
	"Filter the hot key out, or use a function and a frame that SaltedWindow splits."};
const Reason hot_nested_loop_reason = {
	"hot nested loop",
	"A lookup of the hot key reads all its rows, and this loop cannot change its method. "
	"Filter the hot key out, or ask for a hash join with a SHUFFLE_HASH hint."};
const Reason hot_subquery_reason = {
	"hot correlated subquery",
	"Each run for the hot key reads all its rows. The subquery is not cached if it is volatile, locks rows or "
	"returns a record, if the statement looks cheap, or if skewsalt.enable_subquery is off. "
	"Filter the hot key out, or rewrite the subquery as a join."};
const Reason distributed_reason = {
	"distributed",
	"Citus plans each task on a worker. Take a task's text from EXPLAIN (VERBOSE), and ask there."};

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

KeySkew
skew_of_keys(const Verdict *verdict, List *keys)
{
	const Query *block = verdict->root->parse;

	/* The statistics describe the rows before they are grouped. */
	if (keys == NIL ||
		(verdict->operation == OPERATION_WINDOW && (block->groupClause || block->hasAggs)))
		return (KeySkew){.has_statistics = true};
	return estimate_key_skew(verdict->root, keys, NIL);
}

/* CREATE STATISTICS cannot describe what a subquery or a function returns. */
static bool
all_from_tables(PlannerInfo *root, List *columns)
{
	foreach_node(Var, var, columns)
	{
		if (planner_rt_fetch(var->varno, root)->rtekind != RTE_RELATION)
			return false;
	}
	return true;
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

	/* Without keys, a window, a sort or a DISTINCT or ordered aggregate has one hot group. */
	bool hot = !verdict->outer_keys &&
			   (verdict->operation == OPERATION_WINDOW || verdict->operation == OPERATION_SORT ||
				(verdict->operation == OPERATION_AGGREGATE && verdict->root->numOrderedAggs > 0));

	for (int side = 0; side < lengthof(sides); side++)
	{
		KeySkew skew = skew_of_keys(verdict, sides[side]);

		hot |= skew.hot_keys != NIL;
		unknown |= !skew.has_statistics;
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
		return (Reason){
			"cost",
			psprintf("The planner expects its own plan to %s. To try ours, %s.",
					 verdict->root->parse->limitCount ? "reach the LIMIT sooner" : "be faster",
					 how_to_try_ours(keys))};
	if (unknown && !all_from_tables(verdict->root, columns))
		return (Reason){"unknown skew",
						"The key comes from a subquery or a function, and so has no statistics. "
						"To try our plan, set skewsalt.force for this query."};
	if (unknown)
		return (Reason){
			"unknown skew",
			psprintf("The key has no statistics of its own. Use CREATE STATISTICS on its "
					 "expression and run ANALYZE, or %s.",
					 how_to_try_ours(keys))};
	return (Reason){"no skew", "Nothing: no key is hot."};
}

Reason
reason_not_chosen(const LoggedVerdict *logged, Query *query)
{
	const Verdict *verdict = &logged->verdict;

	if (logged->hides_hot_key)
		return (Reason){
			"average key",
			"The planner expects few rows, as for an average key, but a hot key would bring "
			"many more. Filter on the key's own value, or add a SKEW hint."};
	if (verdict->refusal == REFUSAL_SMALL_INPUT)
		return (Reason){
			refusal_text(verdict->refusal)->name,
			psprintf(
				"Nothing, if the planner's estimate of rows=%.0f is about right. Otherwise run ANALYZE, or add a SKEW hint.",
				logged->rows)};
	if (verdict->refusal != REFUSAL_NONE)
		return refusal_reason(verdict->refusal, query);
	return cost_reason(verdict, query);
}

Reason
reason_not_reduced(const Verdict *verdict, Query *query)
{
	if (verdict->unreduced != REFUSAL_NONE)
		return refusal_reason(verdict->unreduced, query);
	if (verdict->refusal != REFUSAL_NONE && verdict->refusal != REFUSAL_SORTED_INPUT)
		return refusal_reason(verdict->refusal, query);
	return (Reason){
		"pairs needed",
		"The keys, the conditions or an aggregate need so many of this join's pairs that reducing it "
		"seemed not to pay. Let each aggregate read one table, and group by fewer columns."};
}

Reason
set_operation_reason(const PlanningLog *log)
{
	if (log->refusal != REFUSAL_NONE)
		return refusal_reason(log->refusal, log->query);
	if (!skewsalt_enable_aggregate)
		return refusal_reason(REFUSAL_NODE_DISABLED, log->query);
	return (Reason){"set operation",
					"Core's form seemed about as cheap, or the operation cannot be run as a "
					"grouping. If it can, skewsalt.force picks ours."};
}

/* Calling advise() loaded the library, so this plan may not be the one that the user saw. */
static Reason
unless_inactive(Reason reason)
{
	if (is_activated())
		return reason;
	return (Reason){"not activated", "Run SELECT skewsalt.activate(): new connections do not "
									 "load skewsalt, and so do not get this plan."};
}

Reason
adaptive_reason(void)
{
	return unless_inactive((Reason){
		"adaptive",
		"Nothing: a salted join stands in for the nested loop, and uses the index only while that is cheaper."});
}

Reason
reason_held_back(const Verdict *verdict, const Path *path, bool in_workers, Query *query)
{
	if (in_workers)
		return unless_inactive((Reason){0});
	if (verdict->serial_cause != SERIAL_NONE)
		return unless_inactive(serial_reason(verdict->serial_cause, query));
	if (path->rows * parallel_tuple_cost <= parallel_setup_cost)
		return unless_inactive((Reason){
			"serial by cost",
			"Nothing, or lower parallel_setup_cost: the work seems too small to start workers for."});
	return unless_inactive((Reason){
		"many rows to gather",
		psprintf(
			"The planner expects %.0f rows, and workers would have to send each to the leader. If far fewer come, "
			"use CREATE STATISTICS on the keys and run ANALYZE. Otherwise lower parallel_tuple_cost.",
			path->rows)});
}
