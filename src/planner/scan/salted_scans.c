/*
 * salted_scans.c
 *	  Puts a SaltedScan above the large filtered scans of a finished plan.
 *
 *		SELECT * FROM events WHERE kind = 'error' AND message LIKE '%timeout%' ORDER BY at
 *
 * The node does the same work as the scan, only faster, so it needs no path and changes no choice
 * of core's.  What decides is how the rows are used, which only the finished plan tells.  A batch
 * reads ahead, so the search starts at each node that takes all of its input in one forward pass,
 * and goes down through Gathers and the outer sides of hash joins and loops, which pass that
 * demand on.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "planner/analysis/path_tree.h"
#include "planner/analysis/plan_walk.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/nodes.h"
#include "planner/context/statement.h"
#include "planner/scan/salted_scans.h"
#include "scan/scan_source.h"
#include "planner/cost/margins.h"
#include "settings.h"

typedef struct Search
{
	PlannedStmt *statement;
	int last_node_id; /* 0 until it is needed */
	bool may_stop_early;
} Search;

/* The rows that a scan's qual sees, or -1 if the scan cannot be read in batches. */
static double
filtered_rows(const Search *search, const Plan *plan)
{
	HeapTuple tuple;
	Form_pg_class table;
	double rows;

	if (!(IsA(plan, SeqScan) || IsA(plan, BitmapHeapScan) || IsA(plan, IndexScan)) ||
		!scan_source_supports_expressions(plan))
		return -1;

	tuple = SearchSysCache1(
		RELOID,
		ObjectIdGetDatum(rt_fetch(((Scan *) plan)->scanrelid, search->statement->rtable)->relid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for a scanned relation");
	table = (Form_pg_class) GETSTRUCT(tuple);

	if (table->relam != HEAP_TABLE_AM_OID)
		rows = -1;
	else if (plan->qual == NIL || IsA(plan, IndexScan))
		rows = 0;
	else
		rows = IsA(plan, SeqScan) ? Max(table->reltuples, 0) : outerPlan(plan)->plan_rows;
	ReleaseSysCache(tuple);
	return rows;
}

static bool
is_large_filtered_scan(const Search *search, Plan *plan)
{
	List *scans = IsA(plan, Append) ? ((Append *) plan)->appendplans : list_make1(plan);
	double total = 0;
	ListCell *cell;

	if (plan->total_cost < skewsalt_min_scan_rows * MIN_COST_PER_ROW ||
		disabled_plan_nodes(plan) > 0)
		return false;

	foreach(cell, scans)
	{
		double rows = filtered_rows(search, lfirst(cell));

		if (rows < 0)
			return false;
		total += rows;
	}
	return total > 0 && total >= skewsalt_min_scan_rows;
}

static Plan *
note_node_id(Plan *plan, void *last_id)
{
	*(int *) last_id = Max(*(int *) last_id, plan->plan_node_id);
	return plan;
}

/* All of the plan's rows are wanted.  Returns the plan, or a SaltedScan above it. */
static Plan *
search_plan(Search *search, Plan *plan)
{
	check_stack_depth();
	if (is_large_filtered_scan(search, plan))
	{
		if (search->last_node_id == 0)
			walk_statement(search->statement, note_node_id, &search->last_node_id);
		return make_salted_scan(plan, ++search->last_node_id, search->may_stop_early);
	}

	if (appetite_for_outer_plan(plan) == READS_AS_ASKED)
		outerPlan(plan) = search_plan(search, outerPlan(plan));
	return plan;
}

/* The children of one of our nodes that it reads ahead of what its parent asks for. */
static List *
inputs_read_ahead(const Plan *plan)
{
	const NodeEntry *entry = entry_of_plan(plan);
	const CustomScan *node = (const CustomScan *) plan;

	if (entry == NULL)
		return NIL;

	/* A join may ask its build side for just a few rows. */
	if (node->methods == &salted_join_scan_methods &&
		load_plan(JoinPlan, node).portioning == PORTIONS_GROWING)
		return NIL;
	return entry->has_team ? node->custom_plans : NIL;
}

static Plan *
search_below(Plan *plan, void *search)
{
	ListCell *cell;

	if (appetite_for_outer_plan(plan) == READS_ALL)
		outerPlan(plan) = search_plan(search, outerPlan(plan));

	/* A salted node reads its own scans in batches, but not those below a node of core's. */
	foreach(cell, inputs_read_ahead(plan))
	{
		if (appetite_for_outer_plan(lfirst(cell)) == READS_AS_ASKED)
			search_plan(search, lfirst(cell));
	}
	return plan;
}

void
add_salted_scans(PlannedStmt *statement)
{
	Search search = {.statement = statement};
	int options = current_statement->cursor_options;

	if (!row_locks_allow(USE_SALTED_SCAN, NULL) ||
		statement->planTree->total_cost < skewsalt_min_scan_rows * MIN_COST_PER_ROW)
		return;

	walk_statement(statement, search_below, &search);

	/* Core allows workers only where there is no cursor, which might go back or name its row. */
	search.may_stop_early = true;
	if ((options & CURSOR_OPT_PARALLEL_OK) &&
		!(options & (CURSOR_OPT_SCROLL | CURSOR_OPT_FAST_PLAN)))
		statement->planTree = search_plan(&search, statement->planTree);
}
