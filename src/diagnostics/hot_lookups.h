/*
 * hot_lookups.h
 *	  Finds repeated scans that are costed for an average key, but that a hot one will reach.
 */
#ifndef SKEWSALT_DIAGNOSTICS_HOT_LOOKUPS_H
#define SKEWSALT_DIAGNOSTICS_HOT_LOOKUPS_H

#include "nodes/pathnodes.h"

#include "stats/hot_keys.h"

/* A value that an outer query block passes to a subquery for each of its rows. */
typedef struct OuterValue
{
	int param_id;
	PlannerInfo *root;
	Node *expression;
} OuterValue;

typedef struct HotLookup
{
	Node *key;		 /* the scanned relation's side of the condition */
	HotKey *hot_key; /* the hottest that will be looked up */
	bool correlated; /* by a subquery's parameter, rather than a nested loop's */
} HotLookup;

/*
 * Returns a HotLookup for each such condition of a scan.  stops_at_match says that its caller
 * wants only one row.
 */
extern List *find_hot_lookups(PlannerInfo *root, Path *scan, List *outer_values,
							  bool stops_at_match);

#endif
