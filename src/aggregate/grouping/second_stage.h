/*
 * second_stage.h
 *	  Finishes a grouping's groups, a partition at a time.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_SECOND_STAGE_H
#define SKEWSALT_AGGREGATE_GROUPING_SECOND_STAGE_H

#include "aggregate/grouping/grouping.h"

/*
 * An oversized partition of these feeds holds a hot key that was noticed late.  Its slices are
 * reduced to partial states in parallel.  Every participant must call this between the stages, even
 * if it is too late to take part, to learn which partitions those are.
 */
extern void split_oversized_partitions(Grouping *grouping, FeedKind kind, bool take_part);

/* Follows the end of every participant's first stage. */
extern void second_stage_start(Grouping *grouping, Size table_limit);

/* Fills the table with more complete groups, claiming units as needed.  False if none is left. */
extern bool second_stage_fill_table(Grouping *grouping);

/* Ends the grouping's scan, in whichever stage it is.  Touches no shared memory. */
extern void second_stage_stop(Grouping *grouping);

#endif
