/*
 * bounds.h
 *	  The join conditions by which a key's build rows can be searched.
 *
 * A bound is a btree comparison with an expression of the build side on its left, and one of the
 * probe side on its right.  A join has at most one ceiling, and one bound of another kind.
 */
#ifndef SKEWSALT_JOIN_BOUNDS_H
#define SKEWSALT_JOIN_BOUNDS_H

#include "nodes/primnodes.h"

#define MAX_BOUNDS 2

/* A key with fewer build rows than this is not worth sorting, so all its pairs are tried. */
#define MIN_SEARCHED_ROWS 24

typedef enum BoundKind
{
	BOUND_NONE,
	BOUND_CEILING,	 /* < or <= */
	BOUND_FLOOR,	 /* > or >= */
	BOUND_EXCLUSION, /* <> */
} BoundKind;

typedef struct BoundOperator
{
	BoundKind kind;
	bool admits_equal;
	Oid sort_operator; /* orders two build values */
	Oid comparator;	   /* compares a build value with a probe value */
	bool shares_words; /* probe values can be normalized as if they were build values */
} BoundOperator;

/* The kind is BOUND_NONE unless the operator belongs to its left type's default btree family. */
extern BoundOperator describe_bound(const OpExpr *clause);

#endif
