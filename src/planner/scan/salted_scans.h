/*
 * salted_scans.h
 *	  Puts a SaltedScan above the large filtered scans of a finished plan.
 */
#ifndef SKEWSALT_PLANNER_SCAN_SALTED_SCANS_H
#define SKEWSALT_PLANNER_SCAN_SALTED_SCANS_H

#include "scan/salted_scan.h"

extern void add_salted_scans(PlannedStmt *statement);

#endif
