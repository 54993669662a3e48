/*
 * adaptive_join.h
 *	  What others may ask of an AdaptiveJoin node.
 */
#ifndef SKEWSALT_ADAPTIVE_ADAPTIVE_JOIN_H
#define SKEWSALT_ADAPTIVE_ADAPTIVE_JOIN_H

#include "nodes/execnodes.h"

/* In how many of its scans the node changed its method; zero for any other kind of node. */
extern uint64 adaptive_join_changes(const PlanState *node);

#endif
