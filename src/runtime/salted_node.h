/*
 * salted_node.h
 *	  What every salted node does in the same way: shared memory, rescans and clean-up.
 */
#ifndef SKEWSALT_RUNTIME_SALTED_NODE_H
#define SKEWSALT_RUNTIME_SALTED_NODE_H

#include "nodes/extensible.h"
#include "utils/resowner.h"

#include "runtime/settings_watch.h"
#include "runtime/store.h"
#include "scan/batch_node.h"
#include "scan/input.h"

typedef struct SaltedNode SaltedNode;
typedef struct KeptRows KeptRows;

/* All but begin, explain and end run in scan_context, which is emptied after stop(). */
typedef struct ScanMethods
{
	/* Makes what lasts as long as the node, in its context.  The inputs are ready. */
	void (*begin)(SaltedNode *node, int eflags);

	/* Runs when the first row is asked for, with the team and the store ready. */
	void (*start)(SaltedNode *node);

	/* As BatchNode.next_batch.  It is not called again once it has returned NULL. */
	Batch *(*next_batch)(SaltedNode *node, int max_rows);

	void (*explain)(CustomScanState *state, List *ancestors, ExplainState *es);

	/* Optional: releases what is not memory.  Shared memory may be gone. */
	void (*stop)(SaltedNode *node);

	/* Optional: the parent may ask for no more rows, though the scan must be able to go on. */
	void (*pause)(SaltedNode *node);

	/*
	 * Optional, and only without workers: starts the scan again with what it made of all its inputs
	 * but the first, which alone is rescanned.  It returns false if those may have changed.
	 */
	bool (*rewind)(SaltedNode *node);

	/* Optional: releases what begin() made. */
	void (*end)(SaltedNode *node);

	bool begins_late; /* begin() may wait for salted_node_prepare() */
} ScanMethods;

struct SaltedNode
{
	BatchNode base;
	CustomExecMethods exec_methods;
	const ScanMethods *methods;
	int eflags;
	ResourceOwner owner; /* when the plan was started */
	Oid user;			 /* likewise */
	bool is_prepared;
	List *inputs; /* BatchInput, one for each child */

	TeamShared *shared; /* NULL without workers to share with */
	SharedArea *area;
	const ParallelContext *gather; /* in the leader, while it has those */
	dsm_segment *segment;		   /* in the leader, until salted_node_shutdown() */
	NodeCounters *counters;		   /* NULL if the node never ran */

	MemoryContext context;		/* all of its private memory, which the meter counts */
	MemoryContext scan_context; /* the part that lasts for one scan */
	Team *team;					/* NULL between scans */
	Store *store;
	bool finished;
	bool expects_rewind; /* so a finished scan is not stopped */
	SettingsWatch settings;

	/*
	 * Set by the begin() of a node that gives far fewer rows than it works on.  Without workers, a
	 * rescan then replays them, unless a parameter has changed that its inputs or custom_exprs
	 * read.
	 */
	bool keeps_result;
	Bitmapset *own_params; /* that custom_exprs read */
	bool has_subplans;	   /* in custom_exprs, which may read any parameter */
	bool expects_replay;   /* so the next scan is to keep its rows */
	KeptRows *kept;		   /* or NULL */
};

extern Node *salted_node_create(const CustomScan *scan, Size size, const ScanMethods *methods);
extern void salted_node_begin(CustomScanState *state, EState *estate, int eflags);
extern void salted_node_rescan(CustomScanState *state);

/* Makes the inputs and calls begin(), unless that is done.  Until then a node has no memory. */
extern void salted_node_prepare(SaltedNode *node);

/* For next_batch() of a node without workers: starts it again, where its inputs are. */
extern void salted_node_start_over(SaltedNode *node);

extern char *salted_node_deparse(SaltedNode *node, Node *expr, List *ancestors, ExplainState *es);

/* Prints expressions of the node's plan as one EXPLAIN property; nothing if there are none. */
extern void salted_node_explain_list(SaltedNode *node, const char *label, List *exprs,
									 List *ancestors, ExplainState *es);
extern void salted_node_explain_condition(SaltedNode *node, const char *label, List *conditions,
										  List *ancestors, ExplainState *es);

/* kept_rows.c: keeps the columns that the node must fill.  Rows past the memory go to a file. */
extern KeptRows *kept_rows_create(const BatchNode *node, Size memory);
extern void kept_rows_destroy(KeptRows *kept);

/* Appends a batch that follows the last one replayed. */
extern void kept_rows_add(KeptRows *kept, const Batch *batch);

/* Returns the next rows in their first order, or NULL when all have been replayed. */
extern Batch *kept_rows_replay(KeptRows *kept, int max_rows);
extern void kept_rows_rewind(KeptRows *kept);

#endif
