/*
 * salted_lookup.h
 *	  The plan of a SaltedLookup.
 */
#ifndef SKEWSALT_SUBQUERY_SALTED_LOOKUP_H
#define SKEWSALT_SUBQUERY_SALTED_LOOKUP_H

#include "nodes/extensible.h"

/* The outer plan is a Seq Scan, whose filter has equalities between its columns and parameters. */
typedef struct LookupPlan
{
	List *columns;	  /* for EXPLAIN */
	List *row_key;	  /* key parts over the table's row */
	List *sought_key; /* key parts over the parameters */
	int forced_scans; /* if not zero, the number of scans decides and not their cost */
} LookupPlan;

extern const CustomScanMethods salted_lookup_scan_methods;

extern void store_lookup_plan(const LookupPlan *plan, CustomScan *scan);

#endif
