/*
 * visibility.h
 *	  Who may see a key's values.  They are table data, so the rule is that of pg_stats.
 */
#ifndef SKEWSALT_STATS_VISIBILITY_H
#define SKEWSALT_STATS_VISIBILITY_H

#include "nodes/pathnodes.h"

/* Whether pg_stats would show this column to the current user. */
extern bool may_see_column(Oid relid, AttrNumber attnum);

/* The columns and functions that expressions are computed from, in a form that a plan can hold. */
extern List *find_sources(PlannerInfo *root, Node *exprs);

/* Every table that can decide which rows a query block has, its CTEs' and subplans' included. */
extern List *find_all_sources(PlannerInfo *root);

extern List *column_as_sources(Oid relid, AttrNumber attnum);
extern bool may_see_sources(List *sources);

#endif
