/*
 * error_guard.h
 *	  Tells whether a plan could raise an error that core's plan would not.
 */
#ifndef SKEWSALT_PLANNER_GUARD_ERROR_GUARD_H
#define SKEWSALT_PLANNER_GUARD_ERROR_GUARD_H

#include "nodes/pathnodes.h"

/* The inputs of a join. */
typedef struct InputPair
{
	PlannerInfo *root;
	Relids outer;
	Relids inner;
	NodeTag method; /* the type of its plan, or T_Invalid for any */
} InputPair;

/* Which rows a plan shows to the expressions that may fail. */
typedef struct Exposure
{
	List *sites;
	bool needs_proof; /* some site does */
	List *stops;

	/* These are lists of InputPair, by which another planning can stay close to this plan. */
	List *joins;
	List *replaceable; /* a SaltedJoin of the two would show no site more rows */
} Exposure;

/* Before planning: false only if no plan can have a site that needs proof. */
extern bool may_fail_by_plan(const Query *query);

/* Before planning: false only if no stop of core's can spare a failure that we would meet. */
extern bool may_stop_before_failure(const Query *query, int nblocks);

/* Describes the plan that was made for a statement's outermost block, with its subplans. */
extern Exposure *find_exposure(PlannerInfo *root);

/* The blocks where our plan may show a site a row that core's would not, and their readers. */
extern List *find_exposed_blocks(const Exposure *ours, const Exposure *cores);

/* Whether our plan has each stop of core's that spares a failure. */
extern bool keeps_stops(const Exposure *ours, const Exposure *cores);

/*
 * While a statement is planned again, these keep it close to core's plan.  They are no proof: the
 * result must be compared as well.
 */
extern bool is_same_block(const PlannerInfo *one, const PlannerInfo *other);
extern bool is_among_blocks(const List *blocks, const PlannerInfo *root);
extern bool is_below_kept_stop(const Exposure *cores, const PlannerInfo *root,
							   const RelOptInfo *rel);
extern bool is_replaceable_join(const Exposure *cores, const PlannerInfo *root,
								const RelOptInfo *outer_rel, const RelOptInfo *inner_rel);

#endif
