/*
 * cursors.c
 *	  Plans a cursor so that it can do all that it could with core's plan.
 *
 *		DECLARE c CURSOR FOR SELECT * FROM a JOIN b USING (k); FETCH 10 c; FETCH PRIOR c
 *
 * Core decides by the shape of the plan whether a cursor can go back, and whether it can name its
 * row for an UPDATE or DELETE.  Applications rely on both without asking for them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/driver/driver.h"

/* Whether a cursor that says neither SCROLL nor NO SCROLL would be able to go back. */
static bool
scrolls_by_default(const PlannedStmt *plan, int cursor_options)
{
	return !(cursor_options & (CURSOR_OPT_SCROLL | CURSOR_OPT_NO_SCROLL)) &&
		   plan->rowMarks == NIL && ExecSupportsBackwardScan(plan->planTree);
}

/* Follows search_plan_tree(), which is private and needs a running plan. */
static List *
add_scanned_tables(List *tables, const Plan *plan, List *rtable)
{
	check_stack_depth();
	switch (plan ? nodeTag(plan) : T_Invalid)
	{
		case T_SeqScan:
		case T_SampleScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_ForeignScan:
		case T_CustomScan:
			if (((const Scan *) plan)->scanrelid == 0)
				return tables;
			return lappend_oid(tables, rt_fetch(((const Scan *) plan)->scanrelid, rtable)->relid);
		case T_Append:
			foreach_ptr(Plan, child, ((const Append *) plan)->appendplans)
				tables = add_scanned_tables(tables, child, rtable);
			return tables;
		case T_Result:
		case T_Limit:
			return add_scanned_tables(tables, outerPlan(plan), rtable);
		case T_SubqueryScan:
			return add_scanned_tables(tables, ((const SubqueryScan *) plan)->subplan, rtable);
		default:
			return tables;
	}
}

/* The OIDs of the tables in which WHERE CURRENT OF can find the cursor's row without a row lock. */
static List *
tables_with_current_row(const PlannedStmt *plan)
{
	return add_scanned_tables(NIL, plan->planTree, plan->rtable);
}

PlannedStmt *
plan_cursor(Query *query, const Statement *request)
{
	PlannedStmt *core = plan_as_core(copyObject(query), request);
	List *tables = tables_with_current_row(core);
	Statement cursor = *request;
	PlannedStmt *plan;

	/* Scans that must stay as they are leave us nothing but their subqueries. */
	if (tables != NIL && core->subplans == NIL)
		return core;
	cursor.as_written = tables != NIL;
	if (scrolls_by_default(core, cursor.cursor_options))
		cursor.cursor_options |= CURSOR_OPT_SCROLL;
	plan = plan_statement(query, &cursor);
	return list_difference_oid(tables, tables_with_current_row(plan)) == NIL ? plan : core;
}
