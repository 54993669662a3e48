/*
 * loop_search.c
 *	  Finds the nested loops of a path whose order of rows nobody relies on.
 *
 * One path may lie under several parents, and only some of them may need its order.  So a path of
 * core's whose input is replaced is copied, never changed.  The search leaves out what it does not
 * know, the inner side of a loop, which is run for a few rows at a time, and subqueries, which have
 * had a search of their own.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/context/nodes.h"
#include "planner/join/loop_search.h"

typedef struct Search
{
	PlannerInfo *root;
	LoopReplacer replacer;
} Search;

static const Demand all_rows = {.in_order = false, .may_stop_early = false};

static Path *search_path(const Search *search, Path *path, Demand demand);

static void *
copy_path(const Path *path, Size size)
{
	return memcpy(palloc(size), path, size);
}

/* Searches the input at this offset in a path of this size. */
static Path *
search_input(const Search *search, Path *path, Size size, Size offset, Demand demand)
{
	Path *input = *(Path **) ((char *) path + offset);
	Path *replaced = search_path(search, input, demand);

	if (replaced != input)
	{
		path = copy_path(path, size);
		*(Path **) ((char *) path + offset) = replaced;
	}
	return path;
}

#define SEARCH_INPUT(type, field, demand)                                                          \
	search_input(search, path, sizeof(type), offsetof(type, field), demand)

static Path *
search_append(const Search *search, AppendPath *append, Demand demand)
{
	AppendPath *copy = NULL;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		Path *replaced = search_path(search, lfirst(cell), demand);

		if (replaced == lfirst(cell))
			continue;
		if (copy == NULL)
		{
			copy = copy_path(&append->path, sizeof(AppendPath));
			copy->subpaths = list_copy(append->subpaths);
		}
		lfirst(list_nth_cell(copy->subpaths, foreach_current_index(cell))) = replaced;
	}
	return copy ? &copy->path : &append->path;
}

/* Our joins and groupings never rely on an input's order, so any parent may share the change. */
static void
search_salted_path(const Search *search, CustomPath *path, Demand demand)
{
	const NodeEntry *entry = entry_of_path(&path->path);
	ListCell *cell;

	if (entry == NULL || !entry->has_team)
		return;
	foreach(cell, path->custom_paths)
	{
		bool streams = entry->operation == OPERATION_JOIN && foreach_current_index(cell) == 0;
		bool any_order = entry->operation == OPERATION_JOIN ||
						 entry->operation == OPERATION_AGGREGATE ||
						 entry->operation == OPERATION_WINDOW;

		lfirst(cell) = search_path(
			search, lfirst(cell),
			(Demand){.in_order = !any_order, .may_stop_early = streams && demand.may_stop_early});
	}
}

static Demand
aggregate_demand(const PlannerInfo *root, const AggPath *path, Demand demand)
{
	if (path->aggstrategy == AGG_HASHED)
		return all_rows;

	/* From 16, an aggregate with ORDER BY or DISTINCT may count on sorted input. */
	if (path->aggstrategy == AGG_PLAIN)
		return (Demand){.in_order = root->group_pathkeys != NIL};
	return (Demand){.in_order = true, .may_stop_early = demand.may_stop_early};
}

static Path *
search_path(const Search *search, Path *path, Demand demand)
{
	Demand ordered = {.in_order = true, .may_stop_early = demand.may_stop_early};
	Demand unordered = {.in_order = false, .may_stop_early = demand.may_stop_early};
	Demand first_in_order = {.in_order = true, .may_stop_early = true};

	check_stack_depth();
	if (path->param_info)
		return path;

	switch (nodeTag(path))
	{
		case T_NestPath:
			path = SEARCH_INPUT(NestPath, jpath.outerjoinpath, demand);
			if (demand.in_order && path->pathkeys != NIL)
				return path;
			return search->replacer(search->root, (NestPath *) path, demand.may_stop_early);
		case T_HashPath:
			path = SEARCH_INPUT(HashPath, jpath.outerjoinpath, unordered);
			return SEARCH_INPUT(HashPath, jpath.innerjoinpath, all_rows);
		case T_MergePath:
			path = SEARCH_INPUT(MergePath, jpath.outerjoinpath, first_in_order);
			return SEARCH_INPUT(MergePath, jpath.innerjoinpath, first_in_order);
		case T_AppendPath:
			return search_append(search, (AppendPath *) path, demand);
		case T_CustomPath:
			search_salted_path(search, (CustomPath *) path, demand);
			return path;
		case T_ProjectionPath:
			return SEARCH_INPUT(ProjectionPath, subpath, demand);
		case T_ProjectSetPath:
			return SEARCH_INPUT(ProjectSetPath, subpath, demand);
		case T_MaterialPath:
			return SEARCH_INPUT(MaterialPath, subpath, demand);
		case T_LimitPath:
			return SEARCH_INPUT(LimitPath, subpath, first_in_order);
		case T_SortPath:
			return SEARCH_INPUT(SortPath, subpath, all_rows);
		case T_UniquePath:
			return SEARCH_INPUT(UniquePath, subpath, ordered);
		case T_AggPath:
			return SEARCH_INPUT(AggPath, subpath,
								aggregate_demand(search->root, (AggPath *) path, demand));
		case T_GatherPath:
			return SEARCH_INPUT(GatherPath, subpath, unordered);
		case T_GatherMergePath:
			return SEARCH_INPUT(GatherMergePath, subpath, ordered);
		case T_IncrementalSortPath:
			return SEARCH_INPUT(IncrementalSortPath, spath.subpath, ordered);
		case T_GroupPath:
			return SEARCH_INPUT(GroupPath, subpath, ordered);
		case T_GroupingSetsPath:
			return SEARCH_INPUT(GroupingSetsPath, subpath, ordered);
		case T_UpperUniquePath:
			return SEARCH_INPUT(UpperUniquePath, subpath, ordered);
		case T_WindowAggPath:
			return SEARCH_INPUT(WindowAggPath, subpath, ordered);
		default:
			return path;
	}
}

Path *
replace_loops(PlannerInfo *root, Path *path, Demand demand, LoopReplacer replacer)
{
	return search_path(&(Search){.root = root, .replacer = replacer}, path, demand);
}
