/*
 * first_stage.h
 *	  Aggregates a grouping's rows as they are read, for as long as that saves work.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_FIRST_STAGE_H
#define SKEWSALT_AGGREGATE_GROUPING_FIRST_STAGE_H

#include "aggregate/grouping/grouping.h"

/* Not for a feed that collects.  Each row updates the table, or goes to its group's owner. */
extern void first_stage_add(Feed *feed, const Column *columns, const Selection *selection,
							const uint32 *hashes);

/* Publishes all that this participant holds.  More rows may follow, and then another call. */
extern void first_stage_finish(Grouping *grouping);

#endif
