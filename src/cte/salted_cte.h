/*
 * salted_cte.h
 *	  The nodes that store a CTE once, for the leader and for workers to read.
 */
#ifndef SKEWSALT_CTE_SALTED_CTE_H
#define SKEWSALT_CTE_SALTED_CTE_H

#include "nodes/extensible.h"

/* The same for all three nodes. */
typedef struct CtePlan
{
	int plan_id;	  /* of the subplan whose top is the SaltedCte */
	int participants; /* that may write; 0 if no worker either writes or reads */
} CtePlan;

extern const CustomScanMethods salted_cte_methods;
extern const CustomScanMethods salted_cte_write_methods;
extern const CustomScanMethods salted_cte_scan_methods;

#endif
