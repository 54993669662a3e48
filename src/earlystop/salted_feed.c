/*
 * salted_feed.c
 *	  Reads only the first rows of each key, where an index has each key's rows in the wanted order.
 *
 *		SELECT * FROM posts WHERE community IN (1, 7, 90) ORDER BY score DESC LIMIT 20
 *
 * No community can have more than 20 of the top 20.  A Sort above picks them from what we pass on.
 * In a join the loop above gives us one key at a time.  A list of keys we take apart ourselves.
 *
 * It gives one row more than that, so that a SaltedEarlyStop can see whether the last one ties.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "earlystop/early_stop_plan.h"
#include "earlystop/way.h"
#include "subquery/proxy.h"

typedef struct SaltedFeed
{
	CustomScanState css;
	FeedPlan plan;
	RowBound bound;
	PlanState *input;

	ExprState *list; /* NULL in a join */
	ExprContext *list_context;
	FmgrInfo compare_keys;
	Oid collation;

	/* Of one execution. */
	bool has_begun;
	int64 rows_per_key;
	int64 rows_left;
	Datum *keys;
	int keys_left;
} SaltedFeed;

/* The place of "column = ANY (list)" among the index's conditions. */
static ListCell *
find_list(Plan *scan)
{
	ListCell *cell;

	while (outerPlan(scan))
		scan = outerPlan(scan);
	foreach(cell, IsA(scan, IndexScan) ? ((IndexScan *) scan)->indexqual :
										 castNode(IndexOnlyScan, scan)->indexqual)
	{
		if (IsA(lfirst(cell), ScalarArrayOpExpr))
			return cell;
	}
	elog(ERROR, "a feed's scan has no list of keys");
}

/*
 * Starts a copy of the input with "column = parameter" in that place.  Neither core's planner nor
 * EXPLAIN lets a custom node pass a parameter to its child, so they must not see it.
 */
static PlanState *
start_with_one_key(SaltedFeed *node, Plan *input, int eflags)
{
	EState *estate = node->css.ss.ps.state;
	ListCell *place = find_list(input = copyObject(input));
	ScalarArrayOpExpr *any = lfirst(place);
	Param *key = makeNode(Param);
	PlanState *started;

	node->list = ExecInitExpr(lsecond(any->args), &node->css.ss.ps);
	node->list_context = CreateExprContext(estate);
	node->collation = any->inputcollid;
	fmgr_info(node->plan.compare_keys, &node->compare_keys);

	key->paramkind = PARAM_EXEC;
	key->paramid = node->plan.param_id;
	key->paramtype = get_base_element_type(exprType(lsecond(any->args)));
	key->paramtypmod = -1;
	lfirst(place) = make_opclause(any->opno, BOOLOID, false, linitial(any->args), (Expr *) key,
								  InvalidOid, any->inputcollid);
	set_opfuncid(lfirst(place));
	started = ExecInitNode(input, estate, eflags);
	lfirst(place) = any;
	return started;
}

static void
begin(CustomScanState *state, EState *estate, int eflags)
{
	SaltedFeed *node = (SaltedFeed *) state;
	Plan *input = linitial(((CustomScan *) state->ss.ps.plan)->custom_plans);

	eflags &= ~EXEC_FLAG_REWIND;
	node->plan = load_plan(FeedPlan, state->ss.ps.plan);
	node->bound.user = GetUserId();
	node->input = OidIsValid(node->plan.compare_keys) ? start_with_one_key(node, input, eflags) :
														ExecInitNode(input, estate, eflags);
	state->custom_ps = list_make1(node->input);
}

static int
compare_keys(const void *left, const void *right, void *argument)
{
	SaltedFeed *node = argument;

	return DatumGetInt32(FunctionCall2Coll(&node->compare_keys, node->collation,
										   *(const Datum *) left, *(const Datum *) right));
}

/* Each key once, and no NULL. */
static void
find_keys(SaltedFeed *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->list_context->ecxt_per_tuple_memory);
	bool is_null;
	Datum list;

	ResetExprContext(node->list_context);
	list = ExecEvalExpr(node->list, node->list_context, &is_null);
	node->keys_left = 0;
	if (!is_null)
	{
		ArrayType *array = DatumGetArrayTypeP(list);
		ArrayIterator elements = array_create_iterator(array, 0, NULL);

		node->keys = palloc((ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) + 1) * sizeof(Datum));
		while (array_iterate(elements, &node->keys[node->keys_left], &is_null))
			node->keys_left += !is_null;
		qsort_interruptible(node->keys, node->keys_left, sizeof(Datum), compare_keys, node);
		node->keys_left =
			(int) qunique_arg(node->keys, node->keys_left, sizeof(Datum), compare_keys, node);
	}
	MemoryContextSwitchTo(caller);
}

static bool
start_next_key(SaltedFeed *node)
{
	if (node->keys_left == 0)
		return false;
	node->keys_left--;
	if (node->list)
		node->css.ss.ps.state->es_param_exec_vals[node->plan.param_id] =
			(ParamExecData){.value = node->keys[node->keys_left]};

	ExecReScan(node->input);
	ExecSetTupleBound(node->rows_per_key, node->input);
	node->rows_left = node->rows_per_key;
	return true;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedFeed *node = (SaltedFeed *) state;
	ExprContext *context = state->ss.ps.ps_ExprContext;
	TupleTableSlot *slot = NULL;

	ResetExprContext(context);
	if (!node->has_begun)
	{
		node->has_begun = true;
		node->rows_per_key = current_bound(&node->bound, state);
		node->rows_per_key += node->rows_per_key != NO_BOUND && node->rows_per_key < PG_INT64_MAX;
		node->rows_left = 0;
		node->keys_left = 1;
		if (node->list)
			find_keys(node);
	}
	while (TupIsNull(slot))
	{
		if (node->rows_left == 0 && !start_next_key(node))
			return NULL;
		slot = ExecProcNode(node->input);
		node->rows_left = TupIsNull(slot) ? 0 : node->rows_left - 1;
	}

	context->ecxt_scantuple = ExecCopySlot(state->ss.ss_ScanTupleSlot, slot);
	return state->ss.ps.ps_ProjInfo ? ExecProject(state->ss.ps.ps_ProjInfo) :
									  context->ecxt_scantuple;
}

static void
rescan(CustomScanState *state)
{
	SaltedFeed *node = (SaltedFeed *) state;

	UpdateChangedParamSet(node->input, state->ss.ps.chgParam);
	node->has_begun = false;
}

static void
end(CustomScanState *state)
{
	ExecEndNode(((SaltedFeed *) state)->input);
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "SaltedFeed",
											  .BeginCustomScan = begin,
											  .ExecCustomScan = next_row,
											  .EndCustomScan = end,
											  .ReScanCustomScan = rescan};

	return proxy_create_state(sizeof(SaltedFeed), &methods);
}

const CustomScanMethods salted_feed_scan_methods = {"SaltedFeed", create_state};
