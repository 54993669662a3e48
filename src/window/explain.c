/*
 * explain.c
 *	  Shows a SaltedWindow's keys and functions in EXPLAIN.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "window/explain.h"

static char *
describe_sort_key(SortKeySpec key, char *column)
{
	bool descends;
	const char *nulls = "";

	get_equality_op_for_ordering_op(key.sort_operator, &descends);
	if (key.nulls_first != descends)
		nulls = key.nulls_first ? " NULLS FIRST" : " NULLS LAST";
	return psprintf("%s%s%s", column, descends ? " DESC" : "", nulls);
}

void
explain_window_plan(SaltedNode *node, const WindowPlan *plan, List *ancestors, ExplainState *es)
{
	CustomScan *scan = castNode(CustomScan, node->base.css.ss.ps.plan);
	List *columns = get_tlist_exprs(scan->custom_scan_tlist, true);
	List *context = set_deparse_context_plan(es->deparse_cxt, &scan->scan.plan, ancestors);
	List *partition_keys = NIL;
	List *order_keys = NIL;

	for (int k = 0; k < plan->nkeys; k++)
	{
		char *column = deparse_expression(list_nth(scan->custom_exprs, k), context,
										  explain_qualifies_names(es), false);

		if (k < plan->partition_keys)
			partition_keys = lappend(partition_keys, column);
		else
			order_keys = lappend(order_keys, describe_sort_key(plan->keys[k], column));
	}
	if (partition_keys != NIL)
		ExplainPropertyList("Partition Key", partition_keys, es);
	if (order_keys != NIL)
		ExplainPropertyList(plan->is_order_by ? "Sort Key" : "Order Key", order_keys, es);

	salted_node_explain_list(node, "Functions",
							 list_copy_tail(columns, list_length(columns) - plan->nfunctions),
							 ancestors, es);
	if (plan->limit.rank > 0)
		ExplainPropertyInteger("Rank Limit", NULL, plan->limit.rank, es);
	if (plan->page.skips)
		ExplainPropertyText("Offset", salted_node_deparse(node, plan->page.offset, ancestors, es),
							es);
	if (plan->page.count)
		ExplainPropertyText("Limit", salted_node_deparse(node, plan->page.count, ancestors, es),
							es);
	if (!plan->is_order_by && (plan->ordered || es->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyBool("Sorted Output", plan->ordered, es);
}
