/*
 * ties.h
 *	  Whether it is safe for a LIMIT or an OFFSET to choose other rows among ties than core's would.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_TIES_H
#define SKEWSALT_PLANNER_ANALYSIS_TIES_H

#include "nodes/pathnodes.h"

/* Of the block's columns, those in "computed" are worked out for all rows before any is chosen. */
extern bool ties_may_fail(PlannerInfo *root, const List *columns, const List *computed);

#endif
