/*
 * window_plan.h
 *	  What the planner tells a SaltedWindow node.
 *
 * The node's child is its outer plan, and its scan tuple is the child's columns followed by one for
 * each function.  custom_exprs has the sort keys, in order, and then the functions' arguments.  The
 * node stores and sorts rows of those, followed by whichever other columns it must pass on.
 *
 * A node with no function only sorts.  It gives each window partition whole to one participant, for
 * a WindowAgg of core's above it.  A SaltedSort is such a node with no window partitions.
 */
#ifndef SKEWSALT_WINDOW_WINDOW_PLAN_H
#define SKEWSALT_WINDOW_WINDOW_PLAN_H

#include "nodes/extensible.h"

#include "runtime/plan_fields.h"
#include "sort/sort_keys.h"

#define NO_ARGUMENT (-1)

typedef enum FunctionKind
{
	/* These depend on a row's place in its partition. */
	FUNCTION_ROW_NUMBER,
	FUNCTION_RANK,
	FUNCTION_DENSE_RANK,
	FUNCTION_PERCENT_RANK,
	FUNCTION_CUME_DIST,
	FUNCTION_NTILE,
	FUNCTION_SHIFT, /* lag and lead */

	/* These reduce the row's frame to a FrameState. */
	FUNCTION_COUNT,
	FUNCTION_SUM_INTEGER,
	FUNCTION_AVG_INTEGER,
	FUNCTION_SUM_NUMERIC,
	FUNCTION_AVG_NUMERIC,
	FUNCTION_EXTREME, /* min, max, bool_and and bool_or */
	FUNCTION_FIRST_VALUE,
	FUNCTION_LAST_VALUE,
} FunctionKind;

/* The two ends of a frame, a window partition or a slab. */
typedef enum End
{
	HEAD,
	TAIL,
	NENDS
} End;

typedef enum BoundKind
{
	BOUND_OFFSET,	 /* so many rows from the current one */
	BOUND_PEERS,	 /* that end of the current row's peer group */
	BOUND_PARTITION, /* that end of the window partition */
} BoundKind;

typedef struct FrameBound
{
	BoundKind kind;
	int offset; /* negative if the row precedes */
} FrameBound;

typedef struct FunctionPlan
{
	FunctionKind kind;
	Oid function;
	int partition_keys; /* the rows of a window partition are equal in this many leading keys */
	int peer_keys;		/* and peers in this many */
	int argument;		/* a column of the stored row, or NO_ARGUMENT */
	int fallback;		/* likewise, for a shift that leaves the window partition */
	int ntiles;
	Oid sort_operator;		 /* that puts an extreme first */
	FrameBound frame[NENDS]; /* for a shift, just the row that it reads */
} FunctionPlan;

/* Rows that rank above a limit are filtered out anyway, so the node may drop them early. */
typedef struct RankLimit
{
	int rank; /* zero if there is no limit */
	FunctionKind kind;
	int peer_keys;
} RankLimit;

/* The LIMIT and OFFSET above a SaltedSort.  Either may be NULL, and neither reads a row. */
typedef struct PagePlan
{
	Node *offset;
	Node *count;
	bool with_ties;
	bool may_skip;	   /* the rows before the offset need not be emitted */
	bool skips;		   /* and are not, so the Limit has no offset of its own */
	bool sends_cutoff; /* to the scans below */
} PagePlan;

typedef struct WindowPlan
{
	int nkeys;
	SortKeySpec *keys;
	int partition_keys; /* the least of any window */
	bool hashable;		/* are all of those? */
	bool ordered;		/* must each participant emit its rows in order? */
	bool keeps_result;	/* from one scan to the next */
	int nfunctions;
	FunctionPlan *functions;
	RankLimit limit;
	bool is_order_by; /* it is a SaltedSort */
	PagePlan page;
	int participants;
	List *skew; /* see stats/planned_skew.h */
} WindowPlan;

extern const CustomScanMethods salted_window_scan_methods;
extern const CustomScanMethods salted_sort_scan_methods;

static inline List *
pack_window_plan(const WindowPlan *plan)
{
	return pack_plan(plan, ARRAY_FIELD(plan->keys, plan->nkeys),
					 ARRAY_FIELD(plan->functions, plan->nfunctions), NODE_FIELD(plan->skew),
					 NODE_FIELD(plan->page.offset), NODE_FIELD(plan->page.count));
}

static inline bool
function_has_frame(FunctionKind kind)
{
	return kind >= FUNCTION_COUNT;
}

/* How many rows past that end of a slab the function reads. */
static inline int
function_margin(const FunctionPlan *function, End end)
{
	int offset = function->frame[end].offset;

	return Max(end == HEAD ? -offset : offset, 0);
}

/* Whether rows leave the frame while others stay in it. */
static inline bool
frame_slides(const FunctionPlan *function)
{
	return function->frame[HEAD].kind == BOUND_OFFSET ||
		   function->frame[HEAD].kind < function->frame[TAIL].kind;
}

#endif
