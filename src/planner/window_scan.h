/*
 * window_scan.h
 *	  Turns a SaltedWindow path into its plan node.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_SCAN_H
#define SKEWSALT_PLANNER_WINDOW_SCAN_H

#include "planner/window_stage.h"

typedef struct SaltedWindowPath
{
	CustomPath path;
	const WindowStage *stage;
	bool ordered;
} SaltedWindowPath;

extern const CustomPathMethods window_path_methods;

extern void finish_window_nodes(PlannedStmt *statement);

#endif
