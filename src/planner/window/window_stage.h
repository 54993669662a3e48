/*
 * window_stage.h
 *	  The stages of a query's windows, each of which needs one sort and one SaltedWindow.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_STAGE_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_STAGE_H

#include "nodes/pathnodes.h"

#include "stats/hot_keys.h"
#include "window/window_plan.h"

/*
 * Each stage has batches for the results of all those below it, so their memory grows with the
 * square of their number.  A block that needs more is left to core.
 */
#define MAX_WINDOW_STAGES 12

typedef struct WindowStage
{
	List *clauses;		/* SortGroupClause, one for each sort key */
	PathTarget *target; /* of the SaltedWindow */
	WindowPlan plan;
	List *columns;	  /* what the node computes before it sorts: the keys, then the arguments */
	List *functions;  /* WindowFunc, one for each of the plan's */
	List *conditions; /* the node's filter */
	List *core_paths; /* WindowAggPath, lowest first, where core computes the functions */
	bool is_distinct_on;
	bool stops_early; /* core would read no more rows once a run condition fails */
	KeySkew skew;	  /* of the partition's keys */
	double partitions;
} WindowStage;

extern WindowStage *create_stage(PlannerInfo *root, List *clauses, PathTarget *target);

/* Notes that a window is partitioned by so many of the keys, and ordered by those up to nkeys. */
extern void use_keys(PlannerInfo *root, WindowStage *stage, int partition_keys, int nkeys);

/* The stages, lowest first, that do the work of one of core's paths for the windows. */
extern List *window_stages(PlannerInfo *root, const WindowAggPath *top);

/* DISTINCT ON is a filter on row_number(). */
extern WindowStage *distinct_on_stage(PlannerInfo *root, PathTarget *target);

static inline List *
partition_exprs(const WindowStage *stage)
{
	return list_copy_head(stage->columns, stage->plan.partition_keys);
}

/* window_functions.c */
typedef struct FunctionInputs
{
	List *available;	/* the expressions that the node's child computes */
	List *columns;		/* those that the node computes and stores; it grows */
	bool may_skip_rows; /* a run condition or a LIMIT lets core skip rows */
} FunctionInputs;

/* Returns false if the function is left to core. */
extern bool plan_window_function(const WindowFunc *function, const WindowClause *window,
								 FunctionInputs *inputs, FunctionPlan *plan);

/* window_costs.c.  Both set the rows too.  The second prices a copy of core's path over a new
 * input. */
extern void cost_salted_window(PlannerInfo *root, Path *path, const WindowStage *stage,
							   const Path *input, bool ordered);
extern void cost_core_window(WindowAggPath *path, const WindowAggPath *original,
							 const WindowStage *stage);

extern void cost_salted_sort(PlannerInfo *root, Path *path, const WindowStage *stage,
							 const Path *input);

/* How many of the whole input's rows the stage's rank limit lets through. */
extern double rows_within_limit(const WindowStage *stage, double rows);

/* See only_we_spill(). */
extern bool core_streams_windows(const RelOptInfo *rel, const WindowStage *stage,
								 const Path *input);

#endif
