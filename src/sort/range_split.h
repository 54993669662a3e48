/*
 * range_split.h
 *	  Salts an exchange's large partitions by range, so that a team can sort them together.
 *
 * The result is a list of pieces.  A piece is either a whole partition or one range of it.  The
 * ranges of a partition are consecutive and in order, and the largest partitions come first.
 */
#ifndef SKEWSALT_SORT_RANGE_SPLIT_H
#define SKEWSALT_SORT_RANGE_SPLIT_H

#include "runtime/exchange.h"
#include "sort/sorter.h"

typedef struct RangeSplit RangeSplit;

typedef struct Piece
{
	Partition contents;
	int partition;	   /* of the source */
	bool whole_groups; /* no group has rows both in it and in another piece */
} Piece;

/*
 * A group is the rows that are equal in the first group_keys keys.  The sorter is the one that will
 * sort the pieces, and tells how large they may be.
 */
extern RangeSplit *range_split_create(Exchange *source, SortKeys *keys, int group_keys,
									  const Sorter *sorter);

/*
 * Three phases, after the one that seals the source.  One participant plans, and all take part in
 * the other two.  has_hot_key tells for each partition whether the planner expected one in it.
 *
 * A caller that can sort a partition of any size sets only_hot.  The only pieces are then the
 * ranges of skewed partitions with well over one participant's share, or far more than the sorter
 * can hold.
 */
extern void range_split_plan(RangeSplit *split, const bool *has_hot_key, bool only_hot);
extern void range_split_sample(RangeSplit *split);
extern void range_split_route(RangeSplit *split);

/* Valid once the split is planned. */
extern int range_split_count(const RangeSplit *split);
extern int range_split_count_of(const RangeSplit *split, int partition);

/* Valid once the rows are routed.  A piece may be empty. */
extern Piece range_split_piece(RangeSplit *split, int index);

#endif
