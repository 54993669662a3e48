/*
 * allowance.h
 *	  Holds a statement's shared memory to skewsalt.max_shared_memory.
 */
#ifndef SKEWSALT_RUNTIME_ALLOWANCE_H
#define SKEWSALT_RUNTIME_ALLOWANCE_H

#include "nodes/execnodes.h"

/* Counts a parallel node among its statement's, until the current memory context goes. */
extern void allowance_enroll(const EState *estate);

/* The bytes that each of those nodes adds to its Gather's shared area. */
extern Size allowance_of_one_node(const EState *estate);

#endif
