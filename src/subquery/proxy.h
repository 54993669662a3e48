/*
 * proxy.h
 *	  What the nodes share that stand in for a finished plan, and may answer for it from an index.
 */
#ifndef SKEWSALT_SUBQUERY_PROXY_H
#define SKEWSALT_SUBQUERY_PROXY_H

#include "nodes/pathnodes.h"

#include "scan/input.h"
#include "subquery/key_index.h"
#include "subquery/subquery_plan.h"

typedef struct Proxy
{
	CustomScanState css;

	/* The rows to index, and their keys. */
	BatchInput *input;
	List *key_exprs; /* BatchExpr */
	KeyColumn *row_keys;
	List *row_values; /* the side of each match that reads a row */
	List *sought_key;

	/* The node may set these.  An entry starts with place zero, and only if its key has no NULL. */
	void (*open_input)(struct Proxy *node); /* if it has none at first */
	void (*arrange)(struct Proxy *node, const Batch *batch, IndexEntries *entries);
	int kept_columns;
	Size index_memory;
	TupleTableSlot *slot; /* for the index's rows */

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

/* The same for a Proxy.  It adds the methods that end the node and share its index. */
extern Node *create_indexing_state(const CustomScan *scan, Size size, CustomExecMethods methods);

/* The node may then return its children's slots, or its own. */
extern void proxy_begin(Proxy *node, List *matches);

/* Starts the plan whose rows are to be indexed by those expressions, and returns it. */
extern PlanState *proxy_open_input(Proxy *node, Plan *plan, List *keys, int eflags);

/* A slot for stored rows of that plan. */
extern TupleTableSlot *proxy_slot_for(PlanState *plan);

/* The child's first row for the current parameters. */
extern TupleTableSlot *proxy_first_row(PlanState *child);

/* Returns false if a value of the key is NULL, and so equals nothing. */
extern bool seek_key(Proxy *node);

extern void spend_without_index(Proxy *node, Cost cost);

/* Gets the index if it is due, or another participant has found it so.  True if it did. */
extern bool obtain_index(Proxy *node, bool is_due);
extern void forget_index(Proxy *node);

extern void proxy_explain_list(Proxy *node, const char *label, List *exprs, List *ancestors,
							   ExplainState *es);
extern void explain_index_size(const Proxy *node, ExplainState *es);
extern void explain_lookups(CustomScanState *state, List *ancestors, ExplainState *es);

#endif
