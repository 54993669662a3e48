/*
 * set_estimates.c
 *	  Estimates the rows of a set operation that was rewritten as a grouping.
 *
 *		FROM (SELECT id FROM a EXCEPT ALL SELECT id FROM b) rest JOIN c USING (id)
 *
 * Left to itself, core would expect 200 groups of any UNION ALL, and 1,000 copies of each.  It
 * could then neither compare the two forms of the query, nor plan what lies above the operation.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "compat.h"
#include "planner/rewrite/rewrites.h"

/* A branch about which nothing is known may have no duplicates at all. */
static double
count_branch_values(PlannerInfo *root, const AppendRelInfo *branch, AttrNumber column)
{
	const RelOptInfo *rel = root->simple_rel_array[branch->child_relid];
	Node *expr = list_nth(branch->translated_vars, column - 1);
	VariableStatData variable;
	bool is_default;
	double values;

	if (rel == NULL || IsA(expr, Const))
		return 1;
	examine_variable(root, expr, 0, &variable);
	values = get_variable_numdistinct(&variable, &is_default);
	ReleaseVariableStats(variable);
	return is_default ? rel->rows : Min(values, rel->rows);
}

static HeapTuple
make_statistics(double distinct_values)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum values[Natts_pg_statistic] = {[Anum_pg_statistic_stadistinct - 1] =
											Float4GetDatum((float4) distinct_values)};
	bool nulls[Natts_pg_statistic] = {0};
	HeapTuple tuple;

	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		nulls[i] = true;
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	table_close(catalog, AccessShareLock);
	return tuple;
}

bool
describe_set_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
					VariableStatData *variable)
{
	double values = 0;

	if (!rte->inh || column <= 0 || !is_set_operation_input(rte) || root->simple_rel_array == NULL)
		return false;
	foreach_ptr(const AppendRelInfo, branch, root->append_rel_list)
	{
		if (planner_rt_fetch(branch->parent_relid, root) == rte)
			values += count_branch_values(root, branch, column);
	}
	variable->statsTuple = make_statistics(clamp_row_est(values));
	variable->freefunc = heap_freetuple;
	return true;
}

/* Takes back what create_set_projection_path() charged for the copies that will not be made. */
static void
correct_copies(Path *path, double copies)
{
	ProjectSetPath *series = (ProjectSetPath *) path;
	double surplus;

	if (!IsA(path, ProjectSetPath))
		return;
	surplus = Max(path->rows - series->subpath->rows * copies, 0);
	path->rows -= surplus;
	path->total_cost -= surplus * cpu_tuple_cost / 2;
}

void
correct_set_copies(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	double copies;

	if (!root->parse->hasTargetSRFs || root->parse->rtable == NIL ||
		!is_set_operation_input(linitial(root->parse->rtable)) || root->simple_rel_array[1] == NULL)
		return;

	/* A group's copies are about the rows that one side gives it. */
	copies = root->simple_rel_array[1]->rows / 2 /
			 estimate_num_groups(
				 root, get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist),
				 root->simple_rel_array[1]->rows, NULL, NULL);
	foreach_ptr(Path, path, list_concat_copy(final_rel->pathlist, final_rel->partial_pathlist))
		correct_copies(path, Max(copies, 1));
}
