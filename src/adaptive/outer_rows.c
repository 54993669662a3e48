/*
 * outer_rows.c
 *	  The OuterRows node, which stands for the outer side in each method of an AdaptiveJoin.
 *
 * A plan is a tree, so two joins cannot share a child.  Each has one of these instead, which finds
 * the real child's owner as a WorkTable Scan finds its Recursive Union: through a parameter.
 */
#include "postgres.h"

#include "adaptive/outer_rows.h"
#include "scan/batch_node.h"

typedef struct OuterRows
{
	BatchNode base;
	RowFeed feed;
} OuterRows;

void
offer_row_feed(EState *estate, int param, RowFeed *feed)
{
	estate->es_param_exec_vals[param].value = PointerGetDatum(feed);
}

static Batch *
next_batch(BatchNode *node, int max_rows)
{
	const RowFeed *feed = &((OuterRows *) node)->feed;

	return feed->next(feed->owner, max_rows);
}

static void
begin(CustomScanState *state, EState *estate, int eflags)
{
	OuterRows *self = (OuterRows *) state;
	int param = linitial_int(castNode(CustomScan, state->ss.ps.plan)->custom_private);

	batch_node_init(&self->base, next_batch);
	self->feed = *(RowFeed *) DatumGetPointer(estate->es_param_exec_vals[param].value);
}

/* The feed's owner decides when the rows start again, and it ends the real child. */
static void
forget_rows(CustomScanState *state)
{
	batch_node_forget_batch((BatchNode *) state);
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "OuterRows",
											  .BeginCustomScan = begin,
											  .ExecCustomScan = batch_node_next_row,
											  .EndCustomScan = forget_rows,
											  .ReScanCustomScan = forget_rows};
	CustomScanState *state = (CustomScanState *) newNode(sizeof(OuterRows), T_CustomScanState);

	state->methods = &methods;
	return (Node *) state;
}

const CustomScanMethods outer_rows_scan_methods = {"OuterRows", create_state};
