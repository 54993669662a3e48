/*
 * streaming.h
 *	  Finds the groupings and windows that core computes as their rows go by.
 */
#ifndef SKEWSALT_PLANNER_COST_STREAMING_H
#define SKEWSALT_PLANNER_COST_STREAMING_H

#include "planner/aggregate/aggregate_paths.h"
#include "planner/window/window_stage.h"

/* Whether core needs no temporary file, and we would.  The rel has only core's paths so far. */
extern bool core_streams_groups(PlannerInfo *root, const GroupingSpec *spec, const Path *input);
extern bool core_streams_windows(const RelOptInfo *rel, const WindowStage *stage,
								 const Path *input);

#endif
