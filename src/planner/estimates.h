/*
 * estimates.h
 *	  Corrects core's row estimates for hot keys.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATES_H
#define SKEWSALT_PLANNER_ESTIMATES_H

#include "nodes/pathnodes.h"

/* The result of find_join_classes(), which is called once for each query block. */
extern List *block_join_classes(PlannerInfo *root);

#endif
