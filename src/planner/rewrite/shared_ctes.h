/*
 * shared_ctes.h
 *	  Lets each reader of a cheap CTE compute it for itself.
 */
#ifndef SKEWSALT_PLANNER_REWRITE_SHARED_CTES_H
#define SKEWSALT_PLANNER_REWRITE_SHARED_CTES_H

#include "nodes/parsenodes.h"

/* Returns a copy with such CTEs marked NOT MATERIALIZED, or NULL if there is none. */
extern Query *inline_shared_ctes(const Query *query);

#endif
