/*
 * join_orders.c
 *	  Spares a statement that is planned again the search for its join orders.
 *
 * For a dozen tables that search is nearly all of planning.  So the joins of the paths that survive
 * it are noted, and a later planning of the same block makes only those.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/driver/driver.h"
#include "planner/guard/error_guard.h"

/* make_join_rel() tries both directions, so they count as one. */
static bool
has_pair(const List *pairs, const InputPair *wanted)
{
	foreach_ptr(const InputPair, pair, pairs)
	{
		if (pair->method == wanted->method &&
			((bms_equal(pair->outer, wanted->outer) && bms_equal(pair->inner, wanted->inner)) ||
			 (bms_equal(pair->outer, wanted->inner) && bms_equal(pair->inner, wanted->outer))))
			return true;
	}
	return false;
}

static List *
add_joins_of(List *joins, PlannerInfo *root, Path *path, const List *initial_rels)
{
	List *inputs = input_paths(path);
	InputPair pair = {root};

	if (path->parent->reloptkind != RELOPT_JOINREL || list_member_ptr(initial_rels, path->parent))
		return joins;
	foreach_ptr(Path, input, inputs)
		joins = add_joins_of(joins, root, input, initial_rels);
	if (list_length(inputs) != 2 || IsA(path, AppendPath) || IsA(path, MergeAppendPath))
		return joins;

	pair.outer = ((Path *) linitial(inputs))->parent->relids;
	pair.inner = ((Path *) lsecond(inputs))->parent->relids;
	return has_pair(joins, &pair) ? joins : lappend(joins, palloc_copy(pair));
}

List *
surviving_joins(PlannerInfo *root, const RelOptInfo *top_rel, const List *initial_rels)
{
	List *joins = NIL;

	foreach_ptr(Path, path, list_concat_copy(top_rel->pathlist, top_rel->partial_pathlist))
		joins = add_joins_of(joins, root, path, initial_rels);
	return joins;
}

/* Without the numbers of outer joins, which a rel has from 16. */
static int
count_tables(const PlannerInfo *root, Relids relids)
{
	return bms_num_members(bms_intersect(relids, root->all_baserels));
}

static RelOptInfo *
find_rel(const List *rels, Relids relids)
{
	foreach_ptr(RelOptInfo, rel, rels)
	{
		if (bms_equal(rel->relids, relids))
			return rel;
	}
	return NULL;
}

static RelOptInfo *
join_by_method(PlannerInfo *root, RelOptInfo *outer, RelOptInfo *inner, NodeTag method)
{
	bool enabled[] = {enable_nestloop, enable_mergejoin, enable_hashjoin,
					  current_statement->began_with_hash_joins};
	RelOptInfo *join;

	PG_TRY();
	{
		enable_nestloop &= method == T_Invalid || method == T_NestLoop;
		enable_mergejoin &= method == T_Invalid || method == T_MergeJoin;
		enable_hashjoin &= method == T_Invalid || method == T_HashJoin;
		current_statement->began_with_hash_joins &= method == T_Invalid; /* it is no hint */
		join = make_join_rel(root, outer, inner);
	}
	PG_FINALLY();
	{
		enable_nestloop = enabled[0];
		enable_mergejoin = enabled[1];
		enable_hashjoin = enabled[2];
		current_statement->began_with_hash_joins = enabled[3];
	}
	PG_END_TRY();
	return join;
}

/* As a level of standard_join_search(), for the known joins of this many tables. */
static List *
join_level(PlannerInfo *root, const List *known, const List *rels, int ntables)
{
	List *level = NIL;

	foreach_ptr(InputPair, pair, known)
	{
		RelOptInfo *outer;
		RelOptInfo *inner;
		RelOptInfo *join;

		if (count_tables(root, pair->outer) + count_tables(root, pair->inner) == ntables &&
			(outer = find_rel(rels, pair->outer)) != NULL &&
			(inner = find_rel(rels, pair->inner)) != NULL &&
			(join = join_by_method(root, outer, inner, pair->method)) != NULL)
			level = list_append_unique_ptr(level, join);
	}
	foreach_ptr(RelOptInfo, join, level)
	{
		generate_partitionwise_join_paths(root, join);
		if (!bms_is_subset(root->all_baserels, join->relids))
			generate_useful_gather_paths(root, join, false);
		set_cheapest(join);
	}
	return level;
}

RelOptInfo *
follow_known_joins(PlannerInfo *root, List *initial_rels)
{
	int earlier_rels = list_length(root->join_rel_list);
	List *rels = list_copy(initial_rels);
	List *known = NIL;
	List *level = NIL;
	int all = 0;

	foreach_ptr(InputPair, pair, current_statement->known_joins)
	{
		if (is_same_block(pair->root, root) && !has_pair(known, pair))
			known = lappend(known, pair);
	}
	foreach_ptr(RelOptInfo, rel, initial_rels)
		all += count_tables(root, rel->relids);
	for (int ntables = 2; known != NIL && ntables <= all; ntables++)
	{
		level = join_level(root, known, rels, ntables);
		rels = list_concat(rels, level);
	}
	if (level != NIL)
		return linitial(level);

	/* They do not add up, so the rels are forgotten, as those of a GEQO trial are. */
	root->join_rel_list = list_truncate(root->join_rel_list, earlier_rels);
	root->join_rel_hash = NULL;
	return NULL;
}
