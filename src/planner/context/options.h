/*
 * options.h
 *	  How settings and hints steer the choice of salted paths.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_OPTIONS_H
#define SKEWSALT_PLANNER_CONTEXT_OPTIONS_H

#include "nodes/pathnodes.h"

#include "join/join_plan.h"
#include "planner/context/refusals.h"

typedef struct PathOptions
{
	Refusal forbidden;			   /* why no salted path may be added, or REFUSAL_NONE */
	bool required;				   /* as skewsalt.force, for this call only */
	JoinDistribution distribution; /* the build side is always the inner rel */
	int max_workers;			   /* starts as max_parallel_workers_per_gather */
	List *declared_skew;		   /* DeclaredSkew, see stats/hot_keys.h */
} PathOptions;

/*
 * The options for a join of the two rels, or for a grouping of outer_rel if inner_rel is NULL.
 * Any other node passes NULL for both.  Only a pass may ask.
 */
extern PathOptions get_path_options(PlannerInfo *root, RelOptInfo *outer_rel,
									RelOptInfo *inner_rel);

#endif
