/*
 * node_groups.h
 *	  Folds the nodes that do the same work on different partitions.
 */
#ifndef SKEWSALT_DIAGNOSTICS_NODE_GROUPS_H
#define SKEWSALT_DIAGNOSTICS_NODE_GROUPS_H

#include "nodes/execnodes.h"

typedef struct NodeGroup
{
	const char *label;
	List *nodes;		/* PlanState */
	Bitmapset *scanned; /* the range table entries that they and their inputs scan */
	Bitmapset *tables;	/* the same, with each partition's topmost parent in its place */
} NodeGroup;

/* Puts the node in a group of the list, or in a new one at its end. */
extern List *add_to_node_group(List *groups, PlanState *node, const char *label);

#endif
