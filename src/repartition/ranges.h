/*
 * ranges.h
 *	  Divides keys into ranges that hold about equal numbers of rows.
 */
#ifndef SKEWSALT_REPARTITION_RANGES_H
#define SKEWSALT_REPARTITION_RANGES_H

#include "runtime/run_reader.h"
#include "repartition/repartition_plan.h"

typedef struct Ranges Ranges;

extern Ranges *ranges_create(const RepartitionPlan *plan, const ColumnType *row_types);

/* Chooses the bounds from a sample of the spool, whose partitions must each be a random sample. */
extern SharedPointer ranges_choose_bounds(Ranges *ranges, Exchange *spool, RunReader *reader);

/* Every participant that routes rows must first load what that returned. */
extern void ranges_load_bounds(Ranges *ranges, Team *team, SharedPointer bounds);
extern void ranges_route(Ranges *ranges, const Batch *batch, PartitionIndex *partitions);

#endif
