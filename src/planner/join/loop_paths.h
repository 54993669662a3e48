/*
 * loop_paths.h
 *	  Puts a SaltedJoin in the place of a nested loop that could grow large.
 */
#ifndef SKEWSALT_PLANNER_JOIN_LOOP_PATHS_H
#define SKEWSALT_PLANNER_JOIN_LOOP_PATHS_H

#include "planner/analysis/demand.h"
#include "planner/join/join_paths.h"

extern void note_nested_loops(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							  RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
extern void replace_risky_loops(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
								void *extra);

/* serial_paths.c.  A partial path's joins, in the same order, for one process.  Or NULL. */
extern Path *as_serial_path(PlannerInfo *root, Path *partial, Demand demand);

/* keyed_paths.c */

/* Whether the settings let a join hand its keys to scans. */
extern bool may_offer_keys(void);
extern bool has_row_security(const PlannerInfo *root);

/* Whether a scan of the rel evaluates anything that can fail. */
extern bool rel_may_fail(PlannerInfo *root, RelOptInfo *rel);

/* What the probe side's scan costs through an index, or HUGE_VAL, and the rows that it gives. */
extern Cost cost_by_keys(PlannerInfo *root, const JoinSpec *spec, const Path *scan, double *rows);

/* Whether the join should spare its build side if the probe side is empty, as core's does. */
extern bool should_look_first(PlannerInfo *root, const SaltedJoinPath *join);

/*
 * A scan of the join's probe side that, given its keys, can do as well as a loop's inner path. NULL
 * if there is none.  Where the loop could skip rows, it must cost no more than is affordable.  It
 * is partial if that is allowed and possible.  It may set required_index.
 */
extern Path *scan_for_keys(PlannerInfo *root, JoinSpec *spec, Path *lookup, Cost affordable,
						   bool may_be_partial);

#endif
