/*
 * loop_search.h
 *	  Finds the nested loops of a path whose order of rows nobody relies on.
 */
#ifndef SKEWSALT_PLANNER_JOIN_LOOP_SEARCH_H
#define SKEWSALT_PLANNER_JOIN_LOOP_SEARCH_H

#include "planner/analysis/demand.h"

/* Returns a path to take the loop's place, or the loop itself. */
typedef Path *(*LoopReplacer)(PlannerInfo *root, NestPath *loop, bool may_stop_early);

/* Returns the path with its loops replaced, from the bottom up. */
extern Path *replace_loops(PlannerInfo *root, Path *path, Demand demand, LoopReplacer replacer);

#endif
