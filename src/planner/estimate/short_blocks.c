/*
 * short_blocks.c
 *	  Recognizes a join that is short whichever keys turn up.
 *
 *		FROM orders o JOIN items i ON i.order_id = o.id JOIN products p ON p.id = i.product
 *		WHERE o.id = 7
 *
 * Core tries hundreds of joins for eight such tables, most of them large and all but a few of them
 * hopeless.  To trace hot keys and price our own for each would take longer than the query runs.
 * So we first look for one cheap chain of index lookups, in which each fetches its hottest key.
 */
#include "postgres.h"

#include <math.h>

#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/cost/margins.h"
#include "planner/estimate/estimates.h"
#include "planner/estimate/late_keys.h"
#include "planner/estimate/trace.h"
#include "settings.h"

/* A table's part in the chain. */
typedef struct Link
{
	int relid;
	double rows; /* for each row so far */
	Cost cost;	 /* for all of them */
} Link;

/* Whether a filter names the outer table's one row, and its key is not hot in the column. */
static bool
names_cold_key(PlannerInfo *root, List *classes, const JoinColumn *outer, JoinColumn *column)
{
	const JoinClass *class = column->class;
	const AttStatsSlot *common;
	const Const *key;
	Const **row;

	if (outer->rel->rows > 1 || !peek_at_pinned_row(root, classes, outer->rel, &row) ||
		!may_see_sources(find_sources(root, (Node *) column->var)))
		return false;
	root->glob->dependsOnRole = true;
	key = row ? row[outer->var->varattno] : NULL;
	if (key == NULL || key->constisnull)
		return row == NULL || key != NULL;

	common = common_values_of(root, column);
	for (int i = 0; i < common->nvalues && share_misleads(common->numbers[i], column->distinct);
		 i++)
	{
		if (datum_image_eq(common->values[i], key->constvalue, class->by_value, class->length))
			return false;
	}
	return true;
}

/* The most rows of one lookup.  A path that equates no columns is taken to fetch them all. */
static double
most_rows_of(PlannerInfo *root, List *classes, const Path *lookup, bool may_peek)
{
	const RelOptInfo *rel = lookup->parent;
	double share = 1;

	foreach_ptr(const JoinClass, class, classes)
	{
		JoinColumn *own = class_column_in(class, rel->relids);
		const JoinColumn *outer = own ? class_column_in(class, PATH_REQ_OUTER(lookup)) : NULL;

		if (outer == NULL)
			continue;
		if (own->hottest_share == 0 || (may_peek && names_cold_key(root, classes, outer, own)))
			return lookup->rows;
		share = Min(share, own->hottest_share);
	}
	return Max(lookup->rows, share * Max(rel->tuples, rel->rows));
}

/* The cheapest way to add one of the tables that are left.  Its relid is 0 if all are too dear. */
static Link
next_link(PlannerInfo *root, List *classes, Relids left, double rows, Cost budget, bool may_peek)
{
	Link best = {0};

	for (int relid = -1; (relid = bms_next_member(left, relid)) >= 0;)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		foreach_ptr(const Path, path, rel->pathlist)
		{
			Link link = {relid};

			if (path->total_cost > TRIVIAL_COST || bms_overlap(PATH_REQ_OUTER(path), left))
				continue;
			link.rows = path->param_info ? most_rows_of(root, classes, path, may_peek) :
										   fmax(rel->rows, unknown_key_rows(root, rel->relids));
			link.cost = rows * (path->startup_cost + (path->total_cost - path->startup_cost) *
														 link.rows / Max(path->rows, 1));
			if (link.cost <= budget && rows * link.rows < MAX_SHORT_ROWS &&
				(best.relid == 0 || link.rows < best.rows))
				best = link;
		}
	}
	return best;
}

bool
has_short_chain(PlannerInfo *root)
{
	Relids left = bms_copy(root->all_baserels);
	List *classes = block_join_classes(root);
	Cost budget = MAX_CHAIN_COST;
	double rows = 1;

	/* The estimate of a function's or a subquery's rows is no bound. */
	for (int relid = -1; (relid = bms_next_member(left, relid)) >= 0;)
	{
		if (root->simple_rel_array[relid]->rtekind != RTE_RELATION)
			return false;
	}
	while (!bms_is_empty(left))
	{
		Link link = next_link(root, classes, left, rows, budget, false);

		if (link.relid == 0 && skewsalt_enable_estimates)
			link = next_link(root, classes, left, rows, budget, true);
		if (link.relid == 0)
			return false;
		left = bms_del_member(left, link.relid);
		rows *= Max(link.rows, 1);
		budget -= link.cost;
	}
	return true;
}
