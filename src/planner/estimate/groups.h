/*
 * groups.h
 *	  Estimates the number of groups, for keys that are expressions too.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_GROUPS_H
#define SKEWSALT_PLANNER_ESTIMATE_GROUPS_H

#include "nodes/pathnodes.h"

/* Use this for core's estimate_num_groups().  It never gives more. */
extern double estimate_groups(PlannerInfo *root, List *keys, double input_rows);

#endif
