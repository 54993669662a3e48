/*
 * hooks.c
 *	  Brings the salted paths into the planner.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "planner/aggregate_paths.h"
#include "planner/hooks.h"
#include "planner/join_paths.h"

static create_upper_paths_hook_type previous_upper_paths_hook;
static set_join_pathlist_hook_type previous_join_pathlist_hook;

static void
salted_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
				   RelOptInfo *output_rel, void *extra)
{
	if (previous_upper_paths_hook)
		previous_upper_paths_hook(root, stage, input_rel, output_rel, extra);

	/* Our node partitions its input anyway, so it takes a partitioned table whole. */
	if (stage == UPPERREL_GROUP_AGG && !IS_OTHER_REL(output_rel))
		add_aggregate_paths(root, input_rel, output_rel, extra);
	else if (stage == UPPERREL_DISTINCT)
		add_distinct_paths(root, input_rel, output_rel);
}

static void
salted_join_pathlist(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
					 RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	if (previous_join_pathlist_hook)
		previous_join_pathlist_hook(root, joinrel, outer_rel, inner_rel, jointype, extra);
	add_join_paths(root, joinrel, outer_rel, inner_rel, jointype, extra);
}

void
install_path_hooks(void)
{
	RegisterCustomScanMethods(&salted_aggregate_scan_methods);
	RegisterCustomScanMethods(&salted_join_scan_methods);
	previous_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = salted_upper_paths;
	previous_join_pathlist_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = salted_join_pathlist;
}
