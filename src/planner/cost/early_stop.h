/*
 * early_stop.h
 *	  Judges the plans that stop early under a LIMIT.
 */
#ifndef SKEWSALT_PLANNER_COST_EARLY_STOP_H
#define SKEWSALT_PLANNER_COST_EARLY_STOP_H

#include "nodes/pathnodes.h"

/* Makes core's sorted groupings pay at the start for the hot groups that come within the LIMIT. */
extern void charge_for_early_hot_groups(PlannerInfo *root, RelOptInfo *input_rel,
										RelOptInfo *grouped_rel, void *extra);

/* Restores core's plan that stops early, unless ours is expected to be far cheaper. */
extern void keep_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							void *extra);

#endif
