/*
 * serial_paths.c
 *	  Turns a partial path of joins into one that a single process runs.
 *
 * A rel's own serial paths will not do.  They may join in another order, which the error guard
 * could refuse, and the steps above a block's last join have taken its paths and freed the losers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "planner/cost/costs.h"
#include "planner/cost/paths.h"
#include "planner/join/loop_paths.h"

/* Another kind of scan might check the table's conditions in another order. */
static Path *
serial_scan(PlannerInfo *root, const Path *partial, bool in_order)
{
	RelOptInfo *rel = partial->parent;
	Path *scan;

	if (rel->rtekind != RTE_RELATION || IsA(partial, CustomPath) ||
		partial->pathtarget != rel->reltarget)
		return NULL;
	if (rel_may_fail(root, rel))
		return partial->pathtype == T_SeqScan ? create_seqscan_path(root, rel, NULL, 0) : NULL;
	scan = get_cheapest_path_for_pathkeys(rel->pathlist, in_order ? partial->pathkeys : NIL, NULL,
										  TOTAL_COST, true);
	return scan && !is_disabled_path(scan) ? scan : NULL;
}

Path *
as_serial_path(PlannerInfo *root, Path *partial, Demand demand)
{
	bool is_ours = is_path_of(partial, &salted_join_path_methods);
	double sharers = count_sharers(partial);
	List *inputs = input_paths(partial);
	Path *serial = partial;
	Path *sides[NSIDES];

	check_stack_depth();
	if (partial->parallel_workers == 0)
		return partial;
	if (IS_SIMPLE_REL(partial->parent))
		return serial_scan(root, partial, demand.in_order);
	if (!is_ours && !IsA(partial, NestPath) && !IsA(partial, HashPath) && !IsA(partial, SortPath) &&
		!IsA(partial, ProjectionPath))
		return NULL;

	for (int i = 0; i < list_length(inputs); i++)
	{
		sides[i] = as_serial_path(root, list_nth(inputs, i),
								  input_demand(input_use(root, partial, i), demand));
		if (sides[i] == NULL)
			return NULL;
		serial = is_ours ? serial : copy_with_input(serial, i, sides[i]);
	}
	if (is_ours)
	{
		SaltedJoinPath *join = palloc_copy(*(SaltedJoinPath *) partial);

		join->path.custom_paths = list_make2(sides[PROBE], sides[BUILD]);
		join->is_partial[PROBE] = join->is_partial[BUILD] = false;
		serial = &join->path.path;
	}
	serial->parallel_aware = false;
	serial->parallel_workers = 0;
	serial->rows = clamp_row_est(serial->rows * sharers);
	serial->total_cost *= sharers;
	return serial;
}
