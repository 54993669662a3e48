/*
 * explain.h
 *	  Shows a SaltedWindow's keys and functions in EXPLAIN.
 */
#ifndef SKEWSALT_WINDOW_EXPLAIN_H
#define SKEWSALT_WINDOW_EXPLAIN_H

#include "runtime/salted_node.h"
#include "window/window_plan.h"

extern void explain_window_plan(SaltedNode *node, const WindowPlan *plan, List *ancestors,
								ExplainState *es);

#endif
