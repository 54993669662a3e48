/*
 * indexing_node.h
 *	  What the nodes share that may build a KeyIndex: once, for all the participants of a Gather.
 */
#ifndef SKEWSALT_SUBQUERY_INDEXING_NODE_H
#define SKEWSALT_SUBQUERY_INDEXING_NODE_H

#include "nodes/extensible.h"

#include "subquery/key_index.h"

typedef struct IndexingNode IndexingNode;

struct IndexingNode
{
	CustomScanState css;

	/* These are set by the node's begin. */
	void (*fill)(IndexingNode *node); /* adds the entries to node->index */
	Size index_memory;
	bool indexes_rows; /* and not their places */

	KeyIndex *index; /* NULL until it is obtained.  A Gather may take it away between calls. */
	MemoryContext index_context;
	Cost spent;					/* for want of it */
	struct SharedIndex *shared; /* NULL without workers to share with */
	SharedArea *area;

	uint64 nindexes;	  /* that it has had */
	IndexSummary summary; /* of the latest */
};

/* Adds to what has been spent for want of the index, and returns the sum for all participants. */
extern Cost spend_without_index(IndexingNode *node, Cost cost);

/* Gets the index if it is due, or another participant has found it so.  True if there is one. */
extern bool obtain_index(IndexingNode *node, bool is_due);
extern void forget_index(IndexingNode *node);

extern Size indexing_estimate_dsm(CustomScanState *state, ParallelContext *context);
extern void indexing_initialize_dsm(CustomScanState *state, ParallelContext *context, void *space);
extern void indexing_reinitialize_dsm(CustomScanState *state, ParallelContext *context,
									  void *space);
extern void indexing_initialize_worker(CustomScanState *state, shm_toc *toc, void *space);
extern void indexing_shutdown(CustomScanState *state);

#define INDEXING_EXEC_METHODS                                                                      \
	.EstimateDSMCustomScan = indexing_estimate_dsm,                                                \
	.InitializeDSMCustomScan = indexing_initialize_dsm,                                            \
	.ReInitializeDSMCustomScan = indexing_reinitialize_dsm,                                        \
	.InitializeWorkerCustomScan = indexing_initialize_worker,                                      \
	.ShutdownCustomScan = indexing_shutdown

extern void explain_index_size(const IndexingNode *node, ExplainState *es);

/* For the list of nodes. */
extern uint64 count_indexes(const PlanState *state);

#endif
