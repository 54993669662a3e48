/*
 * exposure.h
 *	  Tells which rows a plan shows to the expressions that may fail.
 */
#ifndef SKEWSALT_PLANNER_GUARD_EXPOSURE_H
#define SKEWSALT_PLANNER_GUARD_EXPOSURE_H

#include "nodes/pathnodes.h"

/* The rows of a scan, a join or a later step. */
typedef struct RowSet
{
	PlannerInfo *root;
	List *block; /* names the query block alike in every planning of the statement */
	RelOptInfo *rel;
} RowSet;

/* Something that may leave rows unread: a LIMIT, a cursor, a merge join, a first match. */
typedef struct Stop
{
	PlannerInfo *root;
	List *block;
	Path *path;			 /* decides where it stops */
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
	Node *expr;		  /* see comparable_form(); an Integer stands for all that a rel computes */
	bool needs_proof; /* core's plan might show it fewer rows, by another join or another scan */

	List *inputs;	  /* RowSet: it sees only combinations of their rows */
	List *conditions; /* RestrictInfo, of which a row has passed the first npassed */
	int npassed;
	Relids clause_relids; /* of the condition that holds it, if one of a scan does */
	List *gates;		  /* RowSet: it sees nothing if one of them is empty */
	List *stoppers;		  /* Stop: each may stop reading before the rows that it would see next */
} Site;

/* The inputs of a join. */
typedef struct InputPair
{
	PlannerInfo *root;
	Relids outer;
	Relids inner;
} InputPair;

typedef struct Exposure
{
	List *sites;
	bool needs_proof; /* some site does */
	List *stops;

	/* These are lists of InputPair, by which another planning can stay close to this plan. */
	List *replaceable; /* a SaltedJoin of the two would show no site more rows */
	List *lookups;	   /* a loop gives parameters to the inner one */
} Exposure;

/* Describes the plan that was made for a statement's outermost block, with its subplans. */
extern Exposure *find_exposure(PlannerInfo *root);

/*
 * A copy that is equal() between two plannings of a statement, and that has an error among its
 * effects only if evaluating it here can raise one.
 */
extern Node *comparable_form(PlannerInfo *root, Node *expr);

#endif
