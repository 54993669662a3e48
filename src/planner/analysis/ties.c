/*
 * ties.c
 *	  Whether it is safe for a LIMIT or an OFFSET to choose other rows among ties than core's would.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/context/statement.h"

/* Rows that tie have the same sort keys, and so the same row of a table whose key is among them. */
static bool
ties_may_change(PlannerInfo *root, Node *column)
{
	List *keys = get_sortgrouplist_exprs(root->parse->sortClause, root->processed_tlist);
	Relids tables = bms_intersect(pull_varnos(root, column), root->all_baserels);
	List *constraints = NIL;

	if (list_member(keys, column))
		return false;
	for (int relid = -1; (relid = bms_next_member(tables, relid)) >= 0;)
	{
		const RangeTblEntry *rte = root->simple_rte_array[relid];

		if ((rte->inh && rte->relkind != RELKIND_PARTITIONED_TABLE) ||
			!check_functional_grouping(rte->relid, relid, 0, keys, &constraints))
			return true;
	}
	return false;
}

/* An enclosing block may do anything with a column, so all that can fail counts. */
bool
ties_may_fail(PlannerInfo *root, const List *columns, const List *computed)
{
	bool reader_may_fail =
		root->parent_root && has_effects((Node *) current_statement->unplanned, EFFECTS_ROW_ERROR);

	foreach_ptr(Node, column, columns)
	{
		bool may_fail_here =
			!list_member(computed, column) && has_effects_in_plan(root, column, EFFECTS_ANY_ERROR);

		if ((reader_may_fail || may_fail_here) && ties_may_change(root, column))
			return true;
	}
	return false;
}
