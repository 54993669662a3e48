/*
 * coalesce.h
 *	  Caps the workers of a query block that has COALESCE, and of the blocks inside it.
 */
#ifndef SKEWSALT_HINTS_COALESCE_H
#define SKEWSALT_HINTS_COALESCE_H

#include "nodes/pathnodes.h"

/* These need current_hints.  A NULL root stands for the session. */
extern int block_max_workers(const PlannerInfo *root);
extern void use_worker_limit_of(PlannerInfo *root);

/* To be called when a block's final paths are complete. */
extern void finish_coalesced_block(PlannerInfo *root, RelOptInfo *final_rel);

#endif
