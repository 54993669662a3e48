/*
 * exposure.h
 *	  What the error guard's own files share.
 */
#ifndef SKEWSALT_PLANNER_GUARD_EXPOSURE_H
#define SKEWSALT_PLANNER_GUARD_EXPOSURE_H

#include "planner/guard/error_guard.h"

/* The rows of a scan, a join or a later step. */
typedef struct RowSet
{
	PlannerInfo *root;
	List *block; /* names the query block alike in every planning of the statement */
	RelOptInfo *rel;
	Path *tried; /* of a gate: a path that is asked for one row even if the gate is shut */
	List *keys;	 /* of a gate, RestrictInfo: a row with a NULL in one does not open it */
} RowSet;

/* Something that may leave rows unread: a LIMIT, a cursor, a merge join, a first match. */
typedef struct Stop
{
	PlannerInfo *root;
	List *block;
	Path *path;			 /* decides where it stops */
	Path *merged;		 /* of a merge join: the input that it may leave unread */
	bool is_of_join;	 /* then its own block's work is judged site by site */
	bool is_assumed;	 /* it stands for parameters that we do not follow */
	List *lazy;			 /* RowSet: its own, and those that are made only as it asks for them */
	bool spares_failure; /* making one of those may fail, or is volatile */
} Stop;

/* A place where a plan evaluates an expression that may fail, and all that keeps rows from it. */
typedef struct Site
{
	PlannerInfo *root;
	List *block;
	Node *expr;		   /* see comparable_form(); an Integer stands for all that a rel computes */
	bool needs_proof;  /* core's plan might show it fewer rows, by another join or another scan */
	bool needs_no_row; /* it is evaluated even if the tables are empty */

	RelOptInfo *scan; /* if set, it sees nothing but this rel's rows */
	int cte_id;	  /* if that reads a CTE, the plan_id; its negative stands for the CTE's start */
	List *inputs; /* RowSet: it sees only combinations of their rows */
	List *conditions; /* RestrictInfo, of which a row has passed the first npassed */
	int npassed;
	Relids clause_relids; /* of the condition that holds it, if one of a scan does */
	List *gates;		  /* RowSet: it sees nothing if one of them is empty */
	List *stoppers;		  /* Stop: each may stop reading before the rows that it would see next */
} Site;

/* How a path is read.  The lists are shared, and so never changed in place. */
typedef struct Reading
{
	Exposure *exposure;
	List **cte_stoppers; /* by plan_id, those of all the CTE's scans */
	PlannerInfo *root;
	List *block;
	bool is_joined;
	bool feeds_custom_path;
	const struct Reading *gather; /* that of the Gather above it, if any */

	List *loops; /* RowSet: the outer sides of the loops that supply its parameters */
	List *keys;	 /* RestrictInfo: those of a join that must look its rows up */
	List *gates;
	List *stoppers;

	/* Those of them that may keep it from being started at all, or started again. */
	List *start_gates;
	List *start_stoppers;
} Reading;

static inline List *
with(const List *list, void *item)
{
	return lappend(list_copy(list), item);
}

/* For an input that is not started as soon as its parent is, or not only then. */
static inline void
start_on_demand(Reading *reading)
{
	reading->start_gates = reading->gates;
	reading->start_stoppers = reading->stoppers;
}

/* exposure.c */
extern void read_path(Reading reading, Path *path);
extern Reading read_whole(Reading reading);
extern RowSet *rows_of(const Reading *reading, const Path *path);
extern Stop *add_stop(Reading *reading, Path *path, bool is_of_join);
extern Site *add_site(const Reading *reading, Node *expr, List *inputs, List *conditions,
					  int npassed);
extern void add_target_sites(const Reading *reading, const Path *path, Path *const *sides,
							 List *conditions);
extern void add_gathered_sites(const Reading *reading, void *exprs);

/* join_shields.c */
extern void read_join(Reading reading, Path *path);

/*
 * fallible.c.  A comparable form is equal() between two plannings of a statement, and has an error
 * among its effects only if evaluating it here can raise one.  The lists hold such forms.
 */
extern Node *comparable_form(Node *expr, PlannerInfo *root);
extern List *fallible_parts_of(PlannerInfo *root, Node *expr_or_restriction);
extern List *fallible_init_plans(PlannerInfo *root, Node *exprs);
extern bool source_may_fail(PlannerInfo *root, const RelOptInfo *rel);
extern bool own_work_may_fail(PlannerInfo *root, Path *path);
extern bool fails_before_first_row(PlannerInfo *root, Path *path);
extern bool is_unordered_grouping(PlannerInfo *root, Path *path);

/* stops.c */
extern bool is_same_class(const EquivalenceClass *ours, const EquivalenceClass *cores);
extern bool is_same_path(PlannerInfo *root, Path *ours, Path *cores, bool ties_matter);
extern bool has_same_stop(const List *ours, const Stop *cores, bool ties_matter);

#endif
