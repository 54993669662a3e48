/*
 * citus.h
 *	  Recognises the tables and plans whose work Citus does on other servers.
 */
#ifndef SKEWSALT_DIAGNOSTICS_CITUS_H
#define SKEWSALT_DIAGNOSTICS_CITUS_H

#include "nodes/plannodes.h"

/* The OIDs of the tables whose rows are in shards.  NIL without Citus. */
extern List *distributed_tables(void);

/* The name of a node by which Citus runs part of the plan, or NULL. */
extern const char *find_citus_node(PlannedStmt *plan);

#endif
