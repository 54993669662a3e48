/*
 * proxy.h
 *	  What the nodes share that stand in for a finished plan, and may answer for it from an index.
 */
#ifndef SKEWSALT_SUBQUERY_PROXY_H
#define SKEWSALT_SUBQUERY_PROXY_H

#include "nodes/pathnodes.h"

#include "subquery/key_index.h"
#include "subquery/subquery_plan.h"

typedef struct Proxy
{
	CustomScanState css;

	/* These are set by the node's begin. */
	void (*fill)(struct Proxy *node); /* adds the entries to the index */
	Size index_memory;
	TupleTableSlot *slot; /* for the index's rows; NULL if it has only their places */

	List *row_values; /* the side of each match that reads a row */
	List *row_key;
	List *sought_key;

	KeyIndex *index; /* NULL until it is obtained.  A Gather may take it away between calls. */
	MemoryContext index_context;
	Cost spent;					/* for want of it, by all participants */
	struct SharedIndex *shared; /* NULL without workers to share with */
	SharedArea *area;

	uint64 scans;		  /* calls that the child answered */
	uint64 lookups;		  /* and those that the index did */
	uint64 nindexes;	  /* that it has had */
	IndexSummary summary; /* of the latest */
} Proxy;

/* A node with the child's columns, costs and parameters.  The child's references are resolved. */
extern CustomScan *make_proxy(PlannerGlobal *glob, const CustomScanMethods *methods, Plan *child);

extern Node *proxy_create_state(Size size, const CustomExecMethods *methods);

/* Starts the child as the outer plan.  The node may then return the child's slots, or its own. */
extern void proxy_begin(Proxy *node, int eflags, List *matches, void (*fill)(Proxy *node));

/* A slot for stored rows of that plan. */
extern TupleTableSlot *proxy_slot_for(PlanState *plan);

/* The child's first row for the current parameters. */
extern TupleTableSlot *proxy_first_row(PlanState *child);

/* These return false if a value of the key is NULL, and so equals nothing. */
extern bool hash_row(Proxy *node, TupleTableSlot *row, uint32 *hash);
extern bool seek_key(Proxy *node);

/* The slot's row, which may be a copy that lasts until the next is hashed. */
extern MinimalTuple row_of_slot(Proxy *node, TupleTableSlot *slot);

extern void spend_without_index(Proxy *node, Cost cost);

/* Gets the index if it is due, or another participant has found it so.  True if it did. */
extern bool obtain_index(Proxy *node, bool is_due);
extern void forget_index(Proxy *node);

extern void proxy_explain_list(Proxy *node, const char *label, List *exprs, List *ancestors,
							   ExplainState *es);
extern void explain_index_size(const Proxy *node, ExplainState *es);
extern void explain_lookups(CustomScanState *state, List *ancestors, ExplainState *es);

extern void proxy_end(CustomScanState *state);
extern Size proxy_estimate_dsm(CustomScanState *state, ParallelContext *context);
extern void proxy_initialize_dsm(CustomScanState *state, ParallelContext *context, void *space);
extern void proxy_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *space);
extern void proxy_initialize_worker(CustomScanState *state, shm_toc *toc, void *space);
extern void proxy_shutdown(CustomScanState *state);

#define PROXY_EXEC_METHODS(name, begin, next_row, rescan, explain)                                 \
	{                                                                                              \
		.CustomName = (name), .BeginCustomScan = (begin), .ExecCustomScan = (next_row),            \
		.ReScanCustomScan = (rescan), .EndCustomScan = proxy_end, .ExplainCustomScan = (explain),  \
		.EstimateDSMCustomScan = proxy_estimate_dsm,                                               \
		.InitializeDSMCustomScan = proxy_initialize_dsm,                                           \
		.ReInitializeDSMCustomScan = proxy_reinitialize_dsm,                                       \
		.InitializeWorkerCustomScan = proxy_initialize_worker,                                     \
		.ShutdownCustomScan = proxy_shutdown                                                       \
	}

#endif
