/*
 * node_groups.c
 *	  Folds the nodes that do the same work on different partitions.
 *
 * Those are nodes of one kind that read the same tables, but no partition in common.  That covers
 * partitionwise joins and groupings too, and keeps the branches of a UNION ALL apart.
 */
#include "postgres.h"

#include "nodes/pathnodes.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "diagnostics/node_groups.h"
#include "planner/analysis/plan_walk.h"

static Plan *
note_scan(Plan *plan, void *scanned)
{
	if ((is_scan(plan) || IsA(plan, CustomScan)) && ((Scan *) plan)->scanrelid > 0)
		*(Bitmapset **) scanned =
			bms_add_member(*(Bitmapset **) scanned, (int) ((Scan *) plan)->scanrelid);
	return plan;
}

/* A child's link comes after its parent's, so one pass from the end climbs every level. */
static Bitmapset *
topmost_parents(const Bitmapset *scanned, List *links)
{
	Bitmapset *tables = bms_copy(scanned);

	for (int i = list_length(links) - 1; i >= 0; i--)
	{
		AppendRelInfo *link = list_nth(links, i);

		if (OidIsValid(link->parent_reloid) && bms_is_member((int) link->child_relid, tables))
			tables = bms_add_member(bms_del_member(tables, (int) link->child_relid),
									(int) link->parent_relid);
	}
	return tables;
}

List *
add_to_node_group(List *groups, PlanState *node, const char *label)
{
	NodeGroup *own = palloc(sizeof(NodeGroup));

	*own = (NodeGroup){label, list_make1(node)};
	walk_plan(node->plan, note_scan, &own->scanned);
	own->tables = topmost_parents(own->scanned, node->state->es_plannedstmt->appendRelations);

	foreach_ptr(NodeGroup, group, groups)
	{
		if (!bms_is_empty(own->tables) && bms_equal(group->tables, own->tables) &&
			!bms_overlap(group->scanned, own->scanned) && strcmp(group->label, label) == 0)
		{
			group->nodes = lappend(group->nodes, node);
			group->scanned = bms_add_members(group->scanned, own->scanned);
			return groups;
		}
	}
	return lappend(groups, own);
}
