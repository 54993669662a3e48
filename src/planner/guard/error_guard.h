/*
 * error_guard.h
 *	  Tells whether a plan could raise an error that core's plan would not.
 */
#ifndef SKEWSALT_PLANNER_GUARD_ERROR_GUARD_H
#define SKEWSALT_PLANNER_GUARD_ERROR_GUARD_H

#include "planner/guard/exposure.h"

/* Before planning: false only if no plan can have a site that needs proof. */
extern bool may_fail_by_plan(const Query *query);

/* Whether every row that our plan shows to a site that needs proof is one that core's shows it too.
 */
extern bool exposes_no_more(const Exposure *ours, const Exposure *cores);

/*
 * While a statement is planned again, these keep it close to core's plan.  They are no proof: the
 * result must be compared as well.
 */
extern bool is_replaceable_join(const Exposure *cores, const PlannerInfo *root,
								const RelOptInfo *outer_rel, const RelOptInfo *inner_rel);
extern void drop_new_lookups(const Exposure *cores, PlannerInfo *root, RelOptInfo *rel);

#endif
