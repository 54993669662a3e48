/*
 * range_search.h
 *	  Finds, among the many build rows of one key, those within a probe row's bounds.
 */
#ifndef SKEWSALT_JOIN_RANGE_SEARCH_H
#define SKEWSALT_JOIN_RANGE_SEARCH_H

#include "join/bounds.h"
#include "join/join_table.h"
#include "join/marks.h"
#include "sort/sort_keys.h"

typedef struct Bound
{
	BoundOperator op;
	SortKeys *order; /* of one column of build values */
	FmgrInfo comparator;
	BatchExpr *operands[NSIDES];
	bool may_fail[NSIDES];
	ColumnType copied_type; /* by value unless the build operand computes by-reference values */

	/* The operands of the current batch, which while a search lasts is of probe rows. */
	Column values;
	uint64 words[BATCH_ROWS];
} Bound;

typedef struct RangeSearch
{
	JoinInput *const *inputs;
	int nbounds;
	Bound bounds[MAX_BOUNDS]; /* a ceiling comes first */
	Arena *values[NSIDES];	  /* of the operands */
	Bitmapset *build_columns; /* those that the build operands read */
	Batch *build_rows;
	bool is_undecided[BATCH_ROWS]; /* of the current batch: an operand might fail, so all pairs are
									  tried */
} RangeSearch;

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

/* Returns NULL if there are no bounds. */
extern RangeSearch *range_search_create(PlanState *node, List *bounds, JoinInput *const *inputs);

/*
 * Starts a search for each of these probe rows, which join_table_find() has found.  A key's rows
 * are sorted when first needed.  A row's link leads to its next candidate, or is zero if it has
 * none.
 */
extern void range_search_start(RangeSearch *search, JoinTable *table, const Selection *rows,
							   uint32 *links);

/*
 * Lists the probe row's next candidates, and returns how many: max_rows, unless there are no more.
 * It leaves out the rows that are marked in skipped, which must be the same for a whole table.
 */
extern int range_search_next(RangeSearch *search, const JoinTable *table, RowIndex probe_row,
							 uint32 *link, Marks skipped, BuildRow *rows, int max_rows);

/* Whether any bound narrows an extent.  The second sets those of a side's current rows. */
extern bool range_search_has_extents(const RangeSearch *search);
extern void range_search_extents(RangeSearch *search, Side side, Extent *extents);

#endif
