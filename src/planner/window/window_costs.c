/*
 * window_costs.c
 *	  The costs of SaltedWindow paths, in core's units.
 */
#include "postgres.h"

#include <math.h>

#include "compat.h"
#include "planner/cost/costs.h"
#include "planner/window/window_stage.h"
#include "sort/top_rows.h"
#include "window/rank_limit.h"

/* For each row: a radix sort by one key, and one function. */
#define NORMALIZED_SORT (2 * cpu_operator_cost)
#define FUNCTION_STEP (0.5 * cpu_operator_cost)

/* What core's cost_sort() charges. */
#define CORE_SPILLED_PAGE (1.5 * seq_page_cost + 0.5 * random_page_cost)

/* The share of the rows that pass a rank limit's cutoffs, and are stored. */
#define SHARE_PAST_CUTOFFS 0.25

double
rows_within_limit(const WindowStage *stage, double rows)
{
	return stage->plan.limit.rank > 0 ? Min(rows, stage->partitions * stage->plan.limit.rank) :
										rows;
}

/* For each row.  Keys that are not normalized cost the comparisons that core would make. */
static Cost
sort_cost(const WindowStage *stage, double rows, bool ordered, double routed_share)
{
	double comparisons =
		log2(Max(rows / USUAL_PARTITIONS, 2)) + routed_share * log2(USUAL_PARTITIONS);
	Cost cost = 0;

	for (int k = 0; k < stage->plan.nkeys; k++)
	{
		SortKeySpec key = stage->plan.keys[k];

		key.any_order &= !ordered;
		if (!sort_key_is_normalized(key))
			return cost + comparisons * CORE_COMPARISON / (k + 1);
		cost += NORMALIZED_SORT / (k + 1);
	}
	return cost;
}

/* Wide rows cost us as much to write and read as they cost core's sort, and we do it more often. */
static Cost
storing_cost(double rows, int width)
{
	double spilled = Max(rows * width - (double) memory_budget().store, 0);

	return rows * EXCHANGE_TRIP + spilled / BLCKSZ * CORE_SPILLED_PAGE;
}

void
cost_salted_window(PlannerInfo *root, Path *path, const WindowStage *stage, const Path *input,
				   bool ordered)
{
	const WindowPlan *plan = &stage->plan;
	double sharers = count_sharers(path);
	double all_rows = input->rows * sharers;
	double emitted = rows_within_limit(stage, all_rows) / sharers;
	double stored = input->rows;
	double split_share =
		Max(hot_share(&stage->skew), Min(USUAL_PARTITIONS / 4.0 / stage->partitions, 1));
	double routed_share;
	Cost startup = NODE_STARTUP + stage->target->cost.startup;
	Cost per_input = KERNEL_KEY * plan->nkeys;
	Cost work;

	/* The child has computed the keys. */
	per_input += expression_cost(root, list_copy_tail(stage->columns, plan->nkeys), &startup);
	if (plan->limit.rank > 0 && plan->hashable)
	{
		stored *= stage->partitions < MAX_PARTITIONS_TRACKED ? SHARE_PAST_CUTOFFS :
															   1 - hot_share(&stage->skew);
		stored = Max(stored, emitted);
	}
	routed_share = ordered || !plan->hashable ? 1 : split_share;

	/* Rows are stored again in their ranges, and a third time if those split a window partition. */
	work = input->rows * per_input +
		   storing_cost(stored * (1 + routed_share + split_share), input->pathtarget->width) +
		   stored * sort_cost(stage, stored * sharers, ordered, routed_share);

	/* Core's estimate ignores a run condition, which the outer query may still apply again. */
	path->rows = stage->is_distinct_on ? clamp_row_est(emitted) : input->rows;
	path->startup_cost = startup + cost_with_input(input, work);
	path->total_cost =
		path->startup_cost +
		emitted * (KERNEL_STEP + plan->nfunctions * FUNCTION_STEP + stage->target->cost.per_tuple);
}

/* Storing rows as they are read, and again in ranges, takes about as long as core's runs do. */
void
cost_salted_sort(PlannerInfo *root, Path *path, const WindowStage *stage, const Path *input)
{
	double sharers = count_sharers(path);
	double wanted = root->limit_tuples > 0 ? Min(root->limit_tuples, input->rows) : input->rows;
	double stored = keeps_top_rows(wanted, input->rows) ? wanted : input->rows;
	double sorted = stored < input->rows ? wanted * (1 + log(input->rows / wanted)) : wanted;
	Cost postponed = Max(stage->target->cost.per_tuple - input->pathtarget->cost.per_tuple, 0);
	Cost work = input->rows * KERNEL_STEP + sorted * sort_cost(stage, sorted * sharers, true, 1) +
				storing_cost(stored, input->pathtarget->width) + (stored + wanted) * EXCHANGE_TRIP;

	path->rows = input->rows;
	path->startup_cost = NODE_STARTUP + stage->target->cost.startup + cost_with_input(input, work);
	path->total_cost = path->startup_cost + input->rows * sharers * (cpu_operator_cost + postponed);
}

/* Whoever has the largest window partition may have more than its share of the work. */
void
cost_core_window(WindowAggPath *path, const WindowAggPath *original, const WindowStage *stage)
{
	const Path *input = path->subpath;
	double share = Max(1 / count_sharers(input), largest_share(&stage->skew, stage->partitions));
	Cost work = original->path.total_cost - original->subpath->total_cost;

	path->path.rows = input->rows;
	path->path.startup_cost = input->startup_cost;
	path->path.total_cost = input->total_cost + work * share;
	inherit_disabled_nodes(&path->path, input);
}

bool
core_streams_windows(const RelOptInfo *rel, const WindowStage *stage, const Path *input)
{
	return only_we_spill(rel, stage->plan.partition_keys, input,
						 largest_share(&stage->skew, stage->partitions),
						 rows_within_limit(stage, input->rows) * input->pathtarget->width);
}
