/*
 * pruned_loops.h
 *	  Recognizes the nested loops that are far faster than their cost says.
 */
#ifndef SKEWSALT_PLANNER_JOIN_PRUNED_LOOPS_H
#define SKEWSALT_PLANNER_JOIN_PRUNED_LOOPS_H

#include "planner/join/join_paths.h"

/* Whether core is likely to choose such a loop for this join, and it would cost less than that. */
extern bool pruned_loop_beats(const JoinSpec *spec, Cost cost);

/* Whether core's loop may well take less time than reading its inner side once. */
extern bool loop_may_be_short(const JoinSpec *spec);

#endif
