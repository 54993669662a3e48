/*
 * loop_search.c
 *	  Finds the nested loops of a path whose order of rows nobody relies on.
 *
 * One path may lie under several parents, and only some of them may need its order.  So a path of
 * core's whose input is replaced is copied, never changed.  The search leaves out the inner side of
 * a loop, which is run for a few rows at a time, and subqueries, which have had a search of their
 * own.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/context/nodes.h"
#include "planner/join/loop_search.h"

static bool
may_search_below(const Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	if (IsA(path, CustomPath))
		return entry && entry->has_team;
	return !IsA(path, SubqueryScanPath) && !IsA(path, LockRowsPath) && !IsA(path, ModifyTablePath);
}

Path *
replace_loops(PlannerInfo *root, Path *path, Demand demand, LoopReplacer replacer)
{
	ListCell *cell;

	check_stack_depth();
	if (path->param_info || !may_search_below(path))
		return path;

	foreach(cell, input_paths(path))
	{
		InputUse use = input_use(root, path, foreach_current_index(cell));
		Path *input = lfirst(cell);

		if (!use.is_rescanned)
			input = replace_loops(root, input, input_demand(use, demand), replacer);

		/* Our nodes want the same under any parent, so all may share the change. */
		if (IsA(path, CustomPath))
			lfirst(cell) = input;
		else if (input != lfirst(cell))
			path = copy_with_input(path, foreach_current_index(cell), input);
	}

	if (!IsA(path, NestPath) || (demand.in_order && path->pathkeys != NIL))
		return path;
	return replacer(root, (NestPath *) path, demand.may_stop_early);
}
