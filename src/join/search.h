/*
 * search.h
 *	  Finds, among the many build rows of one key, those that may match a probe row.
 *
 * A search only proposes pairs.  All of the join's conditions are still checked on each.
 */
#ifndef SKEWSALT_JOIN_SEARCH_H
#define SKEWSALT_JOIN_SEARCH_H

#include "join/join_table.h"
#include "join/marks.h"

/*
 * A bound is a btree comparison with an expression of the build side on its left, and one of the
 * probe side on its right.  A join has at most one ceiling, and one bound of another kind.
 */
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

typedef struct Search
{
	/*
	 * Starts one for each of these probe rows, which join_table_find() has found.  A key's rows are
	 * prepared when first needed.  A row's link leads to its next candidate, or is zero if it has
	 * none.
	 */
	void (*start)(struct Search *search, JoinTable *table, const Selection *rows, uint32 *links);

	/*
	 * Lists the probe row's next candidates, and returns how many: max_rows, unless there are no
	 * more. It leaves out the rows that are marked in skipped, which must be the same for a whole
	 * table.
	 */
	int (*next)(struct Search *search, const JoinTable *table, RowIndex probe_row, uint32 *link,
				Marks skipped, BuildRow *rows, int max_rows);
} Search;

extern Search *fingerprints_create(Expr *search_cond, JoinInput *const *inputs);
extern Search *range_search_create(PlanState *node, List *bounds, JoinInput *const *inputs);

/*
 * What the bounds say of a row, or of all the rows of a slice, in the words of sort/sort_keys.h.
 * Two rows can match only if their extents overlap.
 */
typedef struct Extent
{
	uint64 low;
	uint64 high;
} Extent;

#define FULL_EXTENT ((Extent){0, PG_UINT64_MAX})
#define EMPTY_EXTENT ((Extent){PG_UINT64_MAX, 0})

static inline bool
extents_overlap(Extent left, Extent right)
{
	return left.low <= right.high && right.low <= left.high;
}

/* Whether any bound narrows an extent.  The second sets those of a side's current rows. */
extern bool range_search_has_extents(const Search *search);
extern void range_search_extents(Search *search, Side side, Extent *extents);

#endif
