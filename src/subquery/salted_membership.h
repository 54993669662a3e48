/*
 * salted_membership.h
 *	  The plan of a SaltedMembership.
 */
#ifndef SKEWSALT_SUBQUERY_SALTED_MEMBERSHIP_H
#define SKEWSALT_SUBQUERY_SALTED_MEMBERSHIP_H

#include "nodes/extensible.h"

/* The outer plan is the subquery of an IN, NOT IN or <> ALL. */
typedef struct MembershipPlan
{
	List *row_key;	  /* key parts over the subquery's row */
	List *sought_key; /* key parts over the parameters in which the caller passes its values */
	List *key_ids;	  /* of those parameters */

	/*
	 * A parameter that the node sets once it has a row.  Until then the caller passes NULLs, since
	 * core does not evaluate the values for an empty subquery, and they could fail.
	 */
	int has_rows_id;

	bool filters_rows; /* on each call, in core's plan; otherwise it stores them as they are */
	bool forced;	   /* search from the second call on, however little the first one read */
} MembershipPlan;

extern const CustomScanMethods salted_membership_scan_methods;

extern void store_membership_plan(const MembershipPlan *plan, CustomScan *scan);

#endif
