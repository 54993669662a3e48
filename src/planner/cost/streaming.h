/*
 * streaming.h
 *	  Finds the groupings and windows that core computes as their rows go by.
 */
#ifndef SKEWSALT_PLANNER_COST_STREAMING_H
#define SKEWSALT_PLANNER_COST_STREAMING_H

#include "nodes/pathnodes.h"

/*
 * Whether core needs no temporary file, and we would for that many stored bytes.  largest is the
 * largest group's share of the input.  The rel has only core's paths so far.
 */
extern bool only_we_spill(const RelOptInfo *rel, int nkeys, const Path *input, double largest,
						  double stored);

#endif
