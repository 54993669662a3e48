/*
 * options.c
 *	  How a caller steers the choice of salted paths.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "planner/options.h"
#include "settings.h"

PathOptionsHook path_options_hook = NULL;

PathOptions
get_path_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel)
{
	PathOptions options = {.required = skewsalt_force,
						   .distribution = DISTRIBUTION_AUTO,
						   .max_workers = max_parallel_workers_per_gather};

	if (path_options_hook && skewsalt_enabled)
		path_options_hook(root, outer_rel, inner_rel, &options);
	return options;
}
