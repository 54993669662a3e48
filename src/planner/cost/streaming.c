/*
 * streaming.c
 *	  Finds the groupings and windows that core computes as their rows go by.
 *
 *		SELECT order_id, sum(price) FROM items GROUP BY order_id  -- with an index on order_id
 *
 * Given rows in the order of their keys, as from an index, core holds one group at a time.  We
 * would store them all first.  Costs cannot weigh that, since a temporary file is not only slow: it
 * can fail.  So we leave these to core, unless a group is so large that it may spill there too.
 */
#include "postgres.h"

#include "batch/budget.h"
#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/cost/costs.h"
#include "runtime/store.h"

static bool
fits_work_mem(const Path *path, double share)
{
	return path->rows * share * path->pathtarget->width <= work_mem * 1024.0;
}

/* Whether the path never holds more than a small table, or the rows that agree in nkeys keys. */
static bool
streams(Path *path, int nkeys)
{
	check_stack_depth();
	if (IsA(path, SortPath) || IsA(path, GroupingSetsPath) || IsA(path, CustomPath) ||
		(IsA(path, AggPath) && ((AggPath *) path)->aggstrategy != AGG_SORTED) ||
		(IsA(path, IncrementalSortPath) && ((IncrementalSortPath *) path)->nPresortedCols < nkeys))
		return false;
	if (IsA(path, MergePath))
	{
		const MergePath *merge = (MergePath *) path;

		if ((merge->outersortkeys != NIL && !fits_work_mem(merge->jpath.outerjoinpath, 1)) ||
			(merge->innersortkeys != NIL && !fits_work_mem(merge->jpath.innerjoinpath, 1)))
			return false;
	}
	foreach_ptr(Path, input, input_paths(path))
	{
		/* A MergeAppend has no path for the sort of a member that lacks its order. */
		if (IsA(path, MergeAppendPath) && input->pathkeys == NIL && !fits_work_mem(input, 1))
			return false;
		if (!streams(input, nkeys))
			return false;
	}
	return true;
}

/* A rel's paths are listed from the cheapest. */
bool
only_we_spill(const RelOptInfo *rel, int nkeys, const Path *input, double largest, double stored)
{
	return nkeys > 0 && rel->pathlist != NIL && stored > (double) memory_budget().store &&
		   fits_work_mem(input, largest) && streams(linitial(rel->pathlist), nkeys);
}

/* A wrong guess at what the conditions leave must not end in an error, so they are not trusted. */
bool
may_store_rows_of(const PlannerInfo *root, double rows, int width)
{
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (root->simple_rel_array[i] != NULL)
			rows = Max(rows, root->simple_rel_array[i]->tuples);
	}
	return may_add_files(rows * width);
}
