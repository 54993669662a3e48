/*
 * shared_area.h
 *	  The memory that the nodes under one Gather share with their workers.
 */
#ifndef SKEWSALT_RUNTIME_SHARED_AREA_H
#define SKEWSALT_RUNTIME_SHARED_AREA_H

#include "access/parallel.h"
#include "nodes/execnodes.h"

/* Means the same to every participant.  Zero is the null pointer. */
typedef uint64 SharedPointer;

/* One process's view.  It lasts until the process detaches from the Gather's segment. */
typedef struct SharedArea SharedArea;

/* The leader calls these two for each node, which adds its allowance.  A worker then attaches. */
extern void shared_area_estimate(ParallelContext *context);
extern SharedArea *shared_area_contribute(ParallelContext *context, Size allowance);
extern SharedArea *shared_area_attach(shm_toc *toc, dsm_segment *segment);

/* Frees what all the nodes have allocated.  No worker may be running. */
extern void shared_area_reset(SharedArea *area);

/* Unless it is required, returns zero past the allowance, or if the server has none to spare. */
extern SharedPointer shared_area_alloc(SharedArea *area, Size size, bool required);
extern void *shared_area_address(SharedArea *area, SharedPointer pointer);
extern SharedPointer shared_area_pointer(const SharedArea *area, const char *address);

/*
 * For what each participant would otherwise have a copy of.  Returns zero if the server is short.
 * The caller keeps one such thing within the maximum, which stays the same while the area lasts.
 */
extern SharedPointer shared_area_alloc_common(SharedArea *area, Size size);
extern Size shared_area_max_common(const SharedArea *area);

/* A segment with a pinned mapping, or NULL if the server has none to spare. */
extern dsm_segment *try_create_segment(Size size);

/* Counts a parallel node among its statement's. */
extern void allowance_enroll(const EState *estate);

/* The bytes that each of those nodes adds to its Gather's shared area. */
extern Size allowance_of_one_node(const EState *estate);

#endif
