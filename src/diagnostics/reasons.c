/*
 * reasons.c
 *	  Puts the planner's verdicts into words, with what to do about each.
 *
 * test/regress/sql/advise_followed.sql follows each piece of advice.  None is to add a hint, since
 * whether one can reach the operation depends on the statement's text.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "compat.h"
#include "diagnostics/advise.h"
#include "diagnostics/display.h"
#include "settings.h"
#include "stats/hot_keys.h"

#define TRY_OURS "To try ours, set skewsalt.force for this query."

const Reason adaptive_reason = {
	"adaptive",
	"Nothing: a salted join stands in for the nested loop, and uses the index only while that is cheaper."};
const Reason hot_window_reason = {
	"hot window partition",
	"The partition is sorted in parallel, but one process computes this function over all of it. "
	"Filter the hot key out, or use a function and a frame that SaltedWindow splits."};
const Reason second_plan_reason = {
	"second plan",
	"This plan is for an average key. A hot one gets another as the statement starts: pass the parameters to see it."};
const Reason distributed_reason = {
	"distributed",
	"Citus plans each task on a worker. Take a task's text from EXPLAIN (VERBOSE), and ask there."};
const Reason inactive_reason = {
	"not activated",
	"Run SELECT skewsalt.activate(): new connections do not load skewsalt, and so do not get this plan."};

typedef struct FunctionSearch
{
	Suspects suspects;
	List *seen;
	StringInfo names;
} FunctionSearch;

static bool
note_function(Oid function, void *context)
{
	FunctionSearch *search = context;

	if (function < FirstNormalObjectId || list_member_oid(search->seen, function))
		return false;
	search->seen = lappend_oid(search->seen, function);
	if (search->suspects == SUSPECT_VOLATILE ? func_volatile(function) == PROVOLATILE_VOLATILE :
											   func_parallel(function) != PROPARALLEL_SAFE)
		appendStringInfo(search->names, "%s%s", search->names->len ? ", " : "",
						 format_procedure(function));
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
blame_functions(const char *name, const char *advice, Query *query, Suspects suspects)
{
	FunctionSearch search = {suspects, NIL, makeStringInfo()};

	if (suspects != SUSPECT_NONE)
		search_functions((Node *) query, &search);
	if (search.names->len > 0)
		advice = psprintf("Mark %s %sPARALLEL SAFE, if that is true.", search.names->data,
						  suspects == SUSPECT_VOLATILE ? "STABLE or IMMUTABLE, and " : "");
	return (Reason){name, advice};
}

Reason
refusal_reason(Refusal refusal, Query *query)
{
	const RefusalText *text = refusal_text(refusal);

	/* See cursors.c. */
	if (refusal == REFUSAL_DISABLED && skewsalt_enabled)
		return (Reason){"cursor", "Nothing: WHERE CURRENT OF needs core's scans."};
	return blame_functions(text->name, text->advice, query, text->suspects);
}

/* The planner preferred its own path, perhaps for want of statistics. */
static Reason
cost_reason(const Verdict *verdict)
{
	foreach_node(Var, column,
				 key_columns(list_concat_copy(verdict->outer_keys, verdict->inner_keys)))
	{
		RangeTblEntry *table = planner_rt_fetch(column->varno, verdict->root);
		KeySkew skew = estimate_key_skew(verdict->root, list_make1(column), NIL);

		if (table->rtekind == RTE_RELATION && column->varattno > 0 &&
			(skew.stale || !skew.has_statistics))
			return (Reason){
				skew.has_statistics ? "stale statistics" : "no statistics",
				psprintf("Run ANALYZE %s.", quote_identifier(get_rel_name(table->relid)))};
	}
	if (verdict->cost > 0 && verdict->cost < verdict->rival_cost)
		return (Reason){
			"cost",
			"Core's path starts sooner, gives a useful order, has workers or is faster than its cost says. " TRY_OURS};
	return (Reason){"cost", "The planner expects core's path to be faster. " TRY_OURS};
}

Reason
reason_not_chosen(const LoggedVerdict *logged, Query *query)
{
	Refusal refusal = logged->verdict.refusal;

	if (refusal == REFUSAL_NONE)
		return cost_reason(&logged->verdict);
	if (refusal == REFUSAL_SMALL_INPUT && logged->hides_hot_key)
		return (Reason){
			"average key",
			"The planner expects few rows, as for an average key, but a hot key would bring many more. Ask again with the hot key's own value."};
	if (refusal == REFUSAL_SMALL_INPUT && logged->rows > 0)
		return (Reason){
			refusal_text(refusal)->name,
			psprintf(
				"Nothing, if the planner's estimate of rows=%.0f is about right. Otherwise run ANALYZE.",
				logged->rows)};
	return refusal_reason(refusal, query);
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
reason_for_no_workers(const Verdict *verdict, const Path *path, Query *query)
{
	switch (verdict->serial_cause)
	{
		case SERIAL_NO_WORKERS:
			return (Reason){"no workers", "Allow workers: raise max_parallel_workers_per_gather, "
										  "or the number in a COALESCE hint."};
		case SERIAL_UNSAFE:
			return blame_functions(
				"not parallel safe",
				"Keep what workers cannot run out of this part of the query: writes, cursors, temporary "
				"or foreign tables, CTE scans, and subqueries that are correlated or have a LIMIT.",
				query, SUSPECT_NOT_PARALLEL_SAFE);
		case SERIAL_RERUN:
			return (Reason){"serial rerun",
							"Move it out of the correlated subquery or recursive term."};
		case SERIAL_SERIAL_INPUT:
			return (Reason){
				"serial input",
				"Read from a plain table that is larger than min_parallel_table_scan_size."};
		case SERIAL_NONE:
			break;
	}
	if (path->rows * parallel_tuple_cost <= parallel_setup_cost)
		return (Reason){
			"serial by cost",
			"Nothing, or lower parallel_setup_cost: the work seems too small to start workers for."};
	return (Reason){
		"many rows to gather",
		psprintf(
			"The planner expects %.0f rows, and workers would have to send each to the leader. If far fewer come, "
			"use CREATE STATISTICS on the keys and run ANALYZE. Otherwise lower parallel_tuple_cost.",
			path->rows)};
}

Reason
reason_not_cached(const VerdictLog *log, PlannerInfo *root, bool has_hot_key)
{
	const LoggedVerdict *logged = find_verdict(log, root, NULL, NULL);
	Refusal refusal = logged && logged->verdict.refusal ? logged->verdict.refusal : log->uncached;

	return reason_not_chosen(&(LoggedVerdict){{.refusal = refusal}, 0, has_hot_key}, log->query);
}

Reason
set_operation_reason(const VerdictLog *log)
{
	if (log->refusal || !skewsalt_enable_aggregate)
		return refusal_reason(log->refusal ? log->refusal : REFUSAL_NODE_DISABLED, log->query);
	return (Reason){
		"set operation",
		"Core's form seemed about as cheap, or the operation cannot be run as a grouping. If it can, skewsalt.force picks ours."};
}

const char *
advice_with_costs(Reason reason, const Verdict *verdict)
{
	if (verdict == NULL || verdict->cost == 0 || verdict->rival_cost == 0)
		return reason.advice;
	return psprintf("%s Our path costs %.0f, and core's %.0f.",
					reason.advice ? reason.advice : "Nothing.", verdict->cost, verdict->rival_cost);
}
