/*
 * grouping_set_plans.c
 *	  Plans a query's grouping sets and GROUPING() calls for a SaltedAggregate.
 *
 *		SELECT region, city, GROUPING(city), sum(amount) FROM sales GROUP BY ROLLUP (region, city)
 *
 * By now core has expanded ROLLUP and CUBE into lists of the keys' sortgrouprefs.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/aggregate/aggregate_paths.h"
#include "planner/estimate/estimates.h"

static List *
output_keys(PlannerInfo *root)
{
	return get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist);
}

/*
 * Grouping sets make a key NULL in some rows, whatever its expression.  Core's nodes then tell the
 * keys apart by number, but setrefs.c finds a CustomScan's columns by their expressions.  It would
 * take two equal keys for one, and would not look for a constant at all.
 */
bool
has_indistinct_keys(PlannerInfo *root)
{
	List *seen = NIL;

	foreach_ptr(Node, key, (List *) before_grouping(root, (Node *) output_keys(root)))
	{
		if (pull_var_clause(key, PVC_RECURSE_PLACEHOLDERS) == NIL || list_member(seen, key))
			return true;
		seen = lappend(seen, key);
	}
	return false;
}

static List *
key_positions(const Query *query, List *set)
{
	List *positions = NIL;

	foreach_node(SortGroupClause, clause, query->groupClause)
	{
		if (list_member_int(set, (int) clause->tleSortGroupRef))
			positions = lappend_int(positions, foreach_current_index(clause));
	}
	return positions;
}

/* A bit for each argument, the last one's lowest, which is set if the set lacks it. */
static int
grouping_value(const GroupingFunc *call, List *set)
{
	int value = 0;

	for (int i = 0; i < list_length(call->refs); i++)
		value = value << 1 | !list_member_int(set, list_nth_int(call->refs, i));
	return value;
}

void
plan_grouping_sets(PlannerInfo *root, AggregatePlan *plan)
{
	const Query *query = root->parse;

	foreach_ptr(List, set, query->groupingSets)
		plan->sets = lappend(plan->sets, key_positions(query, set));
	foreach_node(GroupingFunc, call, plan->grouping_calls)
	{
		List *values = NIL;

		foreach_ptr(List, set, query->groupingSets)
			values = lappend_int(values, grouping_value(call, set));
		plan->grouping_values = lappend(plan->grouping_values, values);
	}
}

double
estimate_plan_groups(PlannerInfo *root, const AggregatePlan *plan, double rows)
{
	double groups = 0;

	if (plan->sets == NIL)
		return estimate_groups(root, plan->keys, rows);
	foreach_ptr(List, set, plan->sets)
		groups += estimate_groups(root, keys_of_set(plan, set), rows);
	return groups;
}

typedef struct KeyForms
{
	List *input;
	List *output;
} KeyForms;

static Node *
to_output_form(Node *node, void *argument)
{
	const KeyForms *forms = argument;
	ListCell *input;
	ListCell *output;

	forboth(input, forms->input, output, forms->output)
	{
		if (equal(node, lfirst(input)))
			return copyObject(lfirst(output));
	}

	/* These are whole columns of the scan tuple, which must stay equal to the output's. */
	if (node == NULL || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, PlaceHolderVar))
		return node;
	return expression_tree_mutator(node, to_output_form, argument);
}

/*
 * From PostgreSQL 18, the Vars of a key that some set lacks are marked as nullable in the output,
 * and not in the input.  Both are one column of our scan tuple, and setrefs.c allows it one form.
 */
void
match_output_keys(PlannerInfo *root, CustomScan *scan)
{
	KeyForms forms = {.output = output_keys(root)};

	forms.input = (List *) before_grouping(root, (Node *) forms.output);
	scan->custom_exprs = (List *) to_output_form((Node *) scan->custom_exprs, &forms);
	foreach_ptr(TargetEntry, column, scan->custom_scan_tlist)
	{
		if (list_member(forms.input, column->expr))
			column->expr = (Expr *) to_output_form((Node *) column->expr, &forms);
	}
}
