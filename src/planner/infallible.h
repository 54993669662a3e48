/*
 * infallible.h
 *	  Tells whether evaluating something on rows that nobody asked about is harmless.
 */
#ifndef SKEWSALT_PLANNER_INFALLIBLE_H
#define SKEWSALT_PLANNER_INFALLIBLE_H

#include "nodes/nodes.h"

/*
 * For an expression or a Query, before or after planning: false only if no row can make it raise an
 * error, and the same rows always give the same result.
 */
extern bool may_fail(Node *node);

#endif
