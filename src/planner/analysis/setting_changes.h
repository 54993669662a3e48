/*
 * setting_changes.h
 *	  Finds the statements whose rows depend on settings that may change from one row to the next.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_SETTING_CHANGES_H
#define SKEWSALT_PLANNER_ANALYSIS_SETTING_CHANGES_H

#include "nodes/parsenodes.h"

extern bool depends_on_changing_settings(const Query *query, int cursor_options);

#endif
