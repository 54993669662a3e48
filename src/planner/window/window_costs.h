/*
 * window_costs.h
 *	  The costs of SaltedWindow paths, in core's units.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_COSTS_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_COSTS_H

#include "planner/window/window_stage.h"

/* Both set the rows too.  The second prices a copy of core's path over a new input. */
extern void cost_salted_window(PlannerInfo *root, Path *path, const WindowStage *stage,
							   const Path *input, bool ordered);
extern void cost_core_window(WindowAggPath *path, const WindowAggPath *original,
							 const WindowStage *stage);

extern void cost_salted_sort(PlannerInfo *root, Path *path, const WindowStage *stage,
							 const Path *input);

/* How many of the whole input's rows the stage's rank limit lets through. */
extern double rows_within_limit(const WindowStage *stage, double rows);

/* See only_we_spill(). */
extern bool core_streams_windows(const RelOptInfo *rel, const WindowStage *stage,
								 const Path *input);

#endif
