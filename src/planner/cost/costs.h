/*
 * costs.h
 *	  The costs of salted paths, in core's units.
 */
#ifndef SKEWSALT_PLANNER_COST_COSTS_H
#define SKEWSALT_PLANNER_COST_COSTS_H

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "stats/hot_keys.h"

/* These come from the benchmark's "costs" experiment; see bench/calibration.py. */
#define NODE_STARTUP (3000 * cpu_operator_cost)

/* For each row.  The experiment's SCANNED_ROW includes its pages, which core prices for us. */
#define SCANNED_ROW (0.4 * cpu_operator_cost)
#define KERNEL_STEP (0.4 * cpu_operator_cost)
#define KERNEL_KEY (0.15 * cpu_operator_cost)
#define GENERAL_KEY (0.25 * cpu_operator_cost)
#define EXCHANGE_TRIP (0.6 * cpu_operator_cost)
#define TABLE_INSERT (1.1 * cpu_operator_cost)
#define JOINED_ROW (0.3 * cpu_operator_cost)
#define FINISHED_GROUP (0.45 * cpu_operator_cost)
#define SORT_COMPARISON (1.8 * cpu_operator_cost)

/* What core's cost_sort() charges. */
#define CORE_COMPARISON (2 * cpu_operator_cost)

/* The parts from which each node's cost is made. */
extern double count_sharers(const Path *path);
extern Cost expression_cost(PlannerInfo *root, void *expr, Cost *startup);
extern Cost key_cost(Oid operator, Oid collation);
extern double hot_share(const KeySkew *skew);
extern double largest_share(const KeySkew *skew, double groups);
extern Cost exchange_cost(double rows, int width);

/* The input's rows that come from such nodes through projections, subqueries and Appends. */
extern double count_rows_from(NodeTag source, const Path *input);

/* The cost of reading the input in batches, and of that work on its rows. */
extern Cost cost_with_input(const Path *input, Cost work);

/* Gives the plans of a path's inputs the costs at which cost_with_input() counted them. */
extern List *reprice_inputs(const CustomPath *path, List *children);

/* A Gather for the given number of rows, at the price that we have measured. */
extern Path *gather_salted_rows(PlannerInfo *root, Path *partial, double rows);

/* Whether some parameters would make the rel cost so little that starting a node takes longer. */
extern bool execution_may_be_short(const RelOptInfo *rel);

/* workers.c.  A finishing pass. */
extern void limit_workers(PlannedStmt *statement);

/*
 * streaming.c.  Whether core needs no temporary file, and we would for that many stored bytes.
 * largest is the largest group's share of the input.  The rel has only core's paths so far.
 */
extern bool only_we_spill(const RelOptInfo *rel, int nkeys, const Path *input, double largest,
						  double stored);

/* Whether temp_file_limit leaves ample room for so many rows, made from the block's tables. */
extern bool may_store_rows_of(const PlannerInfo *root, double rows, int width);

#endif
