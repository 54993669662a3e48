/*
 * allowance.h
 *	  Holds a statement's shared memory to skewsalt.max_shared_memory.
 */
#ifndef SKEWSALT_RUNTIME_ALLOWANCE_H
#define SKEWSALT_RUNTIME_ALLOWANCE_H

#include "access/parallel.h"
#include "nodes/execnodes.h"

/* The shared memory that the nodes under one Gather may still take.  It lives in its segment. */
typedef struct Allowance Allowance;

/* Counts a parallel node among its statement's, until the current memory context goes. */
extern void allowance_enroll(const EState *estate);

/* The leader calls these two for each node, and a worker then finds the allowance. */
extern void allowance_estimate(ParallelContext *context);
extern Allowance *allowance_contribute(const EState *estate, ParallelContext *context);
extern Allowance *allowance_find(shm_toc *toc);

/* Takes size bytes if that many are left. */
extern bool allowance_try_take(Allowance *allowance, Size size);

/* Takes bytes that cannot go to a file, so that less is left for those that can. */
extern void allowance_take(Allowance *allowance, Size size);
extern void allowance_give_back(Allowance *allowance, Size size);

#endif
