/*
 * options.h
 *	  How a caller steers the choice of salted paths.  Hints use this.
 */
#ifndef SKEWSALT_PLANNER_OPTIONS_H
#define SKEWSALT_PLANNER_OPTIONS_H

#include "nodes/pathnodes.h"

#include "join/join_plan.h"

typedef struct PathOptions
{
	bool forbidden;				   /* add no salted path */
	bool required;				   /* as skewsalt.force, for this call only */
	JoinDistribution distribution; /* the build side is always the inner rel */
	int max_workers;			   /* starts as max_parallel_workers_per_gather */
	List *declared_skew;		   /* DeclaredSkew, see stats/hot_keys.h */
} PathOptions;

/*
 * Adjusts the default options before paths are added to a join of the two rels, or to a grouping
 * of outer_rel, in which case inner_rel is NULL.
 */
typedef void (*PathOptionsHook)(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
								PathOptions *options);

extern PathOptionsHook path_options_hook;

extern PathOptions get_path_options(PlannerInfo *root, RelOptInfo *outer_rel,
									RelOptInfo *inner_rel);

#endif
