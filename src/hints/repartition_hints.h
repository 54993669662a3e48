/*
 * repartition_hints.h
 *	  Applies REPARTITION, REPARTITION_BY_RANGE and REBALANCE.
 */
#ifndef SKEWSALT_HINTS_REPARTITION_HINTS_H
#define SKEWSALT_HINTS_REPARTITION_HINTS_H

#include "optimizer/planner.h"

/* Takes the arguments of create_upper_paths_hook, and needs current_hints. */
extern void apply_repartition_hint(PlannerInfo *root, UpperRelationKind stage,
								   RelOptInfo *input_rel, RelOptInfo *output_rel, void *extra);

#endif
