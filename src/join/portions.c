/*
 * portions.c
 *	  Divides a join's build side into portions, each of which is joined by itself.
 *
 * A nested loop gives its first rows at once, and writes no file however many outer rows it has.  A
 * join in its place keeps both virtues by taking those rows in portions.  That gives the same
 * result unless the join must know which probe rows have matched, and no loop needs to.
 *
 * Each portion reads the probe side again, which is cheap for as long as an index serves.  Once the
 * portions have spent what reading it whole costs, the next is made large enough to repay a
 * scan, even if it must spill.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "join/pass.h"

#define GROWTH 4

/*
 * The part of the table's memory that a portion is meant to fill, which leaves room for its keys.
 */
#define PORTION_LOAD 0.4

/* Storing a build row and loading it, perhaps from a file. */
#define BUILD_ROW_COST (20 * cpu_tuple_cost)

double
portion_begin(Joiner *joiner, double expected_rows)
{
	const JoinPlan *plan = joiner->plan;
	Portions *portions = &joiner->portions;
	Cost probe_cost = child_plan(joiner, PROBE)->total_cost;
	const Plan *build = child_plan(joiner, BUILD);
	Size bytes = build->plan_width + joiner->inputs[BUILD]->layout->fixed_size;
	double fitting = Max(PORTION_LOAD / join_table_load(joiner->table, 1, bytes), 1);

	/* If the parent may stop, the rows of a portion may also have been made for nothing. */
	Cost wasted =
		plan->portioning == PORTIONS_GROWING ? build->total_cost - build->startup_cost : 0;
	double worth_a_scan = probe_cost / (BUILD_ROW_COST + wasted / Max(build->plan_rows, 1));

	portions->number = portions->continues ? portions->number + 1 : 0;
	portions->spent = portions->continues ? portions->spent : 0;
	portions->continues = false;
	portions->nrows = 0;

	portions->max_rows =
		plan->portioning == PORTIONS_NONE ? HUGE_VAL :
		plan->portioning == PORTIONS_FULL ? fitting :
											Min(pow(GROWTH, portions->number), fitting);
	if (portions->number == 0 || portions->spent < probe_cost ||
		worth_a_scan <= portions->max_rows || OidIsValid(plan->required_index))
		return Min(expected_rows, portions->max_rows);

	portions->max_rows = plan->portioning == PORTIONS_FULL ? HUGE_VAL : worth_a_scan;
	return Min(Max(expected_rows, worth_a_scan), portions->max_rows);
}

bool
portion_end(Joiner *joiner)
{
	Portions *portions = &joiner->portions;

	portions->spent +=
		child_plan(joiner, PROBE)->total_cost - (joiner->keys ? joiner->keys->saving : 0);
	portions->continues = portions->nrows >= portions->max_rows;
	return portions->continues;
}
