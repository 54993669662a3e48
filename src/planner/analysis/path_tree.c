/*
 * path_tree.c
 *	  The inputs of each kind of path, and what it wants from them.
 *
 * This is the only list of core's kinds of path.  One that is not here counts as a scan.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/context/nodes.h"

typedef struct PathKind
{
	NodeTag tag;
	bool has_list; /* the first offset is that of a List of inputs, which are all used alike */
	Size size;
	Size offsets[2];  /* of its inputs; 0 if there is no second */
	InputUse uses[2]; /* input_use() has the exceptions */
} PathKind;

/* clang-format off */
#define ONE(type, field, ...) \
	{T_##type, false, sizeof(type), {offsetof(type, field)}, {{__VA_ARGS__}}}
#define TWO(type, first, second, ...) \
	{T_##type, false, sizeof(type), {offsetof(type, first), offsetof(type, second)}, {__VA_ARGS__}}
#define JOIN(type, ...) TWO(type, jpath.outerjoinpath, jpath.innerjoinpath, __VA_ARGS__)
#define MANY(type, field, ...) \
	{T_##type, true, sizeof(type), {offsetof(type, field)}, {{__VA_ARGS__}}}

static const PathKind path_kinds[] = {
	JOIN(NestPath, {PASSES_ORDER, READS_AS_ASKED}, {NEEDS_NO_ORDER, READS_AS_ASKED, true}),
	JOIN(HashPath, {NEEDS_NO_ORDER, READS_AS_ASKED}, {NEEDS_NO_ORDER, READS_ALL}),
	JOIN(MergePath, {NEEDS_ORDER, MAY_STOP_ITSELF}, {NEEDS_ORDER, MAY_STOP_ITSELF}),
	ONE(AggPath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(GatherMergePath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(GatherPath, subpath, NEEDS_NO_ORDER, READS_AS_ASKED),
	ONE(GroupPath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(GroupingSetsPath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(IncrementalSortPath, spath.subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(LimitPath, subpath, NEEDS_ORDER, MAY_STOP_ITSELF),
	ONE(LockRowsPath, subpath, PASSES_ORDER, READS_AS_ASKED),
	ONE(MaterialPath, subpath, PASSES_ORDER, READS_AS_ASKED),
	ONE(MemoizePath, subpath, PASSES_ORDER, READS_AS_ASKED, true),
	ONE(ModifyTablePath, subpath, PASSES_ORDER, READS_ALL),
	ONE(ProjectSetPath, subpath, PASSES_ORDER, READS_AS_ASKED),
	ONE(ProjectionPath, subpath, PASSES_ORDER, READS_AS_ASKED),
	ONE(SortPath, subpath, NEEDS_NO_ORDER, READS_ALL),
	ONE(SubqueryScanPath, subpath, PASSES_ORDER, READS_AS_ASKED),
	ONE(UniquePath, subpath, NEEDS_ORDER, READS_ALL),
	ONE(UpperUniquePath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	ONE(WindowAggPath, subpath, NEEDS_ORDER, READS_AS_ASKED),
	TWO(RecursiveUnionPath, leftpath, rightpath,
		{PASSES_ORDER, READS_AS_ASKED}, {PASSES_ORDER, READS_AS_ASKED, true}),
	{T_SetOpPath, false, sizeof(SetOpPath), {SET_OPERATION_INPUT_OFFSETS},
	 {{NEEDS_ORDER, READS_AS_ASKED}, {NEEDS_ORDER, READS_AS_ASKED}}},
	MANY(AppendPath, subpaths, PASSES_ORDER, READS_AS_ASKED),
	MANY(MergeAppendPath, subpaths, NEEDS_ORDER, READS_AS_ASKED),
	MANY(CustomPath, custom_paths, NEEDS_ORDER, READS_ALL),
};
/* clang-format on */

static const PathKind *
kind_with_tag(NodeTag tag)
{
	for (Size i = 0; i < lengthof(path_kinds); i++)
	{
		if (path_kinds[i].tag == tag)
			return &path_kinds[i];
	}
	return NULL;
}

static void **
field_at(Path *path, Size offset)
{
	return (void **) ((char *) path + offset);
}

/* It counts as its first way alone, since the second shows no new row to what can fail. */
static bool
is_early_stop(const Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	return entry && entry->operation == OPERATION_EARLY_STOP;
}

List *
input_paths(Path *path)
{
	const PathKind *kind = kind_with_tag(nodeTag(path));
	void *first = kind ? *field_at(path, kind->offsets[0]) : NULL;

	if (IsA(path, CustomPath) && is_early_stop(path))
		return list_make1(linitial((List *) first));
	if (kind == NULL || kind->has_list)
		return first;
	return kind->offsets[1] ? list_make2(first, *field_at(path, kind->offsets[1])) :
							  list_make1(first);
}

Path *
copy_with_input(Path *path, int position, Path *input)
{
	const PathKind *kind = kind_with_tag(nodeTag(path));
	Path *copy = memcpy(palloc(kind->size), path, kind->size);
	void **field = field_at(copy, kind->offsets[kind->has_list ? 0 : position]);

	Assert(!IsA(path, CustomPath));
	if (kind->has_list)
	{
		*field = list_copy(*field);
		field = &lfirst(list_nth_cell(*field, position));
	}
	*field = input;
	return copy;
}

static bool
fixes_column(const IndexPath *path, const IndexOptInfo *index, int column)
{
	foreach_node(IndexClause, clause, path->indexclauses)
	{
		if (!clause->lossy && index->indexkeys[column] > 0 &&
			path->indexinfo->indexkeys[clause->indexcol] == index->indexkeys[column] &&
			path->indexinfo->indexcollations[clause->indexcol] == index->indexcollations[column] &&
			list_member_oid(clause->rinfo->mergeopfamilies, index->opfamily[column]))
			return true;
	}
	return false;
}

/* Whether the path searches an index for all the columns of a unique key. */
static bool
finds_one_row(const Path *path)
{
	foreach_node(IndexOptInfo, index, IsA(path, IndexPath) ? path->parent->indexlist : NIL)
	{
		bool is_fixed = index->unique && index->immediate && index->indpred == NIL;

		for (int column = 0; column < index->nkeycolumns && is_fixed; column++)
			is_fixed = fixes_column((const IndexPath *) path, index, column);
		if (is_fixed)
			return true;
	}
	return false;
}

InputUse
input_use(PlannerInfo *root, Path *path, int position)
{
	const PathKind *kind = kind_with_tag(nodeTag(path));
	const NodeEntry *entry = entry_of_path(path);
	Operation operation = entry ? entry->operation : OPERATION_NONE;
	InputUse use = kind->uses[kind->has_list ? 0 : position];

	/* From 16, an aggregate with ORDER BY or DISTINCT may count on sorted input. */
	if (IsA(path, AggPath) && ((AggPath *) path)->aggstrategy != AGG_SORTED)
		use = (InputUse){((AggPath *) path)->aggstrategy == AGG_PLAIN && root->group_pathkeys ?
							 NEEDS_ORDER :
							 NEEDS_NO_ORDER,
						 READS_ALL};
	if (entry && entry->has_team)
		use.order = NEEDS_NO_ORDER;

	if ((IsA(path, GroupingSetsPath) && ((GroupingSetsPath *) path)->aggstrategy == AGG_HASHED) ||
		(IsA(path, MergePath) && position == 1 && ((MergePath *) path)->innersortkeys) ||
		(IsA(path, MergePath) && position == 0 && ((MergePath *) path)->outersortkeys &&
		 ((JoinPath *) path)->outerjoinpath->pathkeys == NIL))
		use.appetite = READS_ALL;
	else if ((operation == OPERATION_JOIN && position == 0) || operation == OPERATION_EARLY_STOP ||
			 (IsA(path, UniquePath) && ((UniquePath *) path)->umethod == UNIQUE_PATH_NOOP) ||
			 (IsA(path, LimitPath) && ((LimitPath *) path)->limitCount == NULL))
		use.appetite = READS_AS_ASKED;
	else if ((IsA(path, WindowAggPath) && run_conditions((WindowAggPath *) path) != NIL &&
			  ((WindowAggPath *) path)->winclause->partitionClause == NIL) ||
			 (IsA(path, NestPath) && position == 1 &&
			  (((JoinPath *) path)->jointype == JOIN_SEMI ||
			   ((JoinPath *) path)->jointype == JOIN_ANTI || ((JoinPath *) path)->inner_unique) &&
			  !finds_one_row(((JoinPath *) path)->innerjoinpath)))
		use.appetite = MAY_STOP_ITSELF;
	return use;
}

Appetite
appetite_for_outer_plan(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
			return ((Agg *) plan)->aggstrategy == AGG_PLAIN ||
						   ((Agg *) plan)->aggstrategy == AGG_HASHED ?
					   READS_ALL :
					   MAY_STOP_ITSELF;
		case T_Hash:
			return kind_with_tag(T_HashPath)->uses[1].appetite;
		case T_HashJoin:
			return kind_with_tag(T_HashPath)->uses[0].appetite;
		case T_NestLoop:
			return kind_with_tag(T_NestPath)->uses[0].appetite;
		case T_Gather:
			return kind_with_tag(T_GatherPath)->uses[0].appetite;
		case T_ModifyTable:
			return kind_with_tag(T_ModifyTablePath)->uses[0].appetite;
		case T_Sort:
			return kind_with_tag(T_SortPath)->uses[0].appetite;
		default:
			return MAY_STOP_ITSELF;
	}
}

Path *
chosen_path(PlannerInfo *root)
{
	/* A LIMIT has changed the fraction that the block's caller chose by, but is in the costs. */
	double fraction = root->parse->limitCount ? 0 : root->tuple_fraction;

	return get_cheapest_fractional_path(fetch_upper_rel(root, UPPERREL_FINAL, NULL), fraction);
}
