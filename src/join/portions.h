/*
 * portions.h
 *	  Divides a join's build side into portions, each of which is joined by itself.
 */
#ifndef SKEWSALT_JOIN_PORTIONS_H
#define SKEWSALT_JOIN_PORTIONS_H

#include "join/join_table.h"

typedef struct Portions
{
	const JoinPlan *plan;
	Cost probe_cost; /* of reading that side whole */
	bool continues;	 /* the next portion is not the first of a scan */

	int number;
	Cost spent; /* on the probe side, for the earlier ones */
	double max_rows;
	double nrows;
} Portions;

/* Returns how many rows to expect in it, given those of the whole build side. */
extern double portion_begin(Portions *portions, const JoinTable *table, double expected_rows);

/* Returns whether another follows.  The saving is that of the probe side's scans on this one. */
extern bool portion_end(Portions *portions, Cost saving);

/* Returns whether it is full. */
static inline bool
portion_add_rows(Portions *portions, int nrows)
{
	portions->nrows += nrows;
	return portions->nrows >= portions->max_rows;
}

static inline bool
portion_is_whole(const Portions *portions)
{
	return portions->number == 0 && portions->nrows < portions->max_rows;
}

#endif
