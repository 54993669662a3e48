/*
 * join_rows.h
 *	  Estimates a join's rows, counting each traced key by itself.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_JOIN_ROWS_H
#define SKEWSALT_PLANNER_ESTIMATE_JOIN_ROWS_H

#include "planner/estimate/hot_trace.h"

/* A table or a join, and its rows for each traced value. */
typedef struct KeyProfile
{
	Relids relids;
	double rows;
	double *value_rows; /* by TracedValue.id */
	List *unique_keys;
} KeyProfile;

/* What is known of a block's joins. */
typedef struct TracedBlock
{
	PlannerInfo *root;
	List *classes; /* JoinClass */
	List *values;  /* TracedValue */
} TracedBlock;

extern KeyProfile profile_base_rel(const TracedBlock *block, RelOptInfo *rel);

/* The join's rows are still core's estimate.  The outer side is the one that sjinfo has on its
 * left. */
extern KeyProfile profile_join(const TracedBlock *block, const RelOptInfo *join,
							   const KeyProfile *outer, const KeyProfile *inner,
							   SpecialJoinInfo *sjinfo, List *clauses);

#endif
