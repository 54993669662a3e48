/*
 * salted_scan.h
 *	  The SaltedScan node.
 */
#ifndef SKEWSALT_SCAN_SALTED_SCAN_H
#define SKEWSALT_SCAN_SALTED_SCAN_H

#include "nodes/extensible.h"

extern const CustomScanMethods salted_scan_methods;

/*
 * A node that returns the rows of a finished plan.  may_stop_early says that the statement's caller
 * decides how many of them are read.
 */
extern Plan *make_salted_scan(Plan *input, int plan_node_id, bool may_stop_early);

#endif
