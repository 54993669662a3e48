/*
 * window_createplan.h
 *	  Turns a SaltedWindow path into its plan node.
 */
#ifndef SKEWSALT_PLANNER_WINDOW_WINDOW_CREATEPLAN_H
#define SKEWSALT_PLANNER_WINDOW_WINDOW_CREATEPLAN_H

#include "planner/window/window_stage.h"

typedef struct SaltedWindowPath
{
	CustomPath path;
	const WindowStage *stage;
	bool ordered;
} SaltedWindowPath;

extern const CustomPathMethods window_path_methods;
extern const CustomPathMethods sort_path_methods;

/* A mutator that makes each WindowFunc a plain call of its function, or of its aggregate. */
extern Node *as_plain_calls(Node *node, void *context);

/* The first must be called for each query block whose plan the second should visit. */
extern void note_windows(void);
extern void finish_window_nodes(PlannedStmt *statement);

#endif
