/*
 * nodes.h
 *	  The list of skewsalt's executor nodes.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_NODES_H
#define SKEWSALT_PLANNER_CONTEXT_NODES_H

#include "nodes/extensible.h"

#include "planner/context/verdict.h"

typedef struct NodeEntry
{
	const CustomScanMethods *scan_methods; /* its paths' methods must have the same CustomName */
	const char *task;					   /* in the column "operation" of advise() */
	Operation operation;				   /* what advise() and profile() take the node for */
	bool has_team;						   /* its executor state is a SaltedNode */

	/* After a run: how often the node gave up one method for another.  May be NULL. */
	uint64 (*count_method_changes)(const PlanState *node);
} NodeEntry;

extern void register_nodes(void);

/* NULL for core's paths and plans, and for those of other extensions. */
extern const NodeEntry *entry_of_path(const Path *path);
extern const NodeEntry *entry_of_plan(const Plan *plan);

#endif
