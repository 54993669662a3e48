/*
 * path_tree.c
 *	  Finds the paths that the planner made its plan from.
 *
 * Paths still point to their rels and query blocks, which the finished plan does not.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"

Path *
chosen_path(PlannerInfo *root)
{
	/* A LIMIT has changed the fraction that the block's caller chose by, but is in the costs. */
	double fraction = root->parse->limitCount ? 0 : root->tuple_fraction;

	return get_cheapest_fractional_path(fetch_upper_rel(root, UPPERREL_FINAL, NULL), fraction);
}

#define SUBPATH_CASE(type)                                                                         \
	case T_##type:                                                                                 \
		return list_make1(((type *) path)->subpath)

List *
input_paths(Path *path)
{
	switch (nodeTag(path))
	{
		SUBPATH_CASE(AggPath);
		SUBPATH_CASE(GatherMergePath);
		SUBPATH_CASE(GatherPath);
		SUBPATH_CASE(GroupPath);
		SUBPATH_CASE(GroupingSetsPath);
		SUBPATH_CASE(LimitPath);
		SUBPATH_CASE(LockRowsPath);
		SUBPATH_CASE(MaterialPath);
		SUBPATH_CASE(MemoizePath);
		SUBPATH_CASE(ModifyTablePath);
		SUBPATH_CASE(ProjectSetPath);
		SUBPATH_CASE(ProjectionPath);
		SUBPATH_CASE(SubqueryScanPath);
		SUBPATH_CASE(UniquePath);
		SUBPATH_CASE(UpperUniquePath);
		SUBPATH_CASE(WindowAggPath);
		case T_SortPath:
		case T_IncrementalSortPath:
			return list_make1(((SortPath *) path)->subpath);
		case T_NestPath:
		case T_MergePath:
		case T_HashPath:
			return list_make2(((JoinPath *) path)->outerjoinpath,
							  ((JoinPath *) path)->innerjoinpath);
		case T_AppendPath:
			return castNode(AppendPath, path)->subpaths;
		case T_MergeAppendPath:
			return castNode(MergeAppendPath, path)->subpaths;
		case T_CustomPath:
			return castNode(CustomPath, path)->custom_paths;
		case T_SetOpPath:
			return set_operation_inputs(castNode(SetOpPath, path));
		case T_RecursiveUnionPath:
			return list_make2(castNode(RecursiveUnionPath, path)->leftpath,
							  castNode(RecursiveUnionPath, path)->rightpath);
		default:
			return NIL;
	}
}
