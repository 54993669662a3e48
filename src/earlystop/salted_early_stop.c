/*
 * salted_early_stop.c
 *	  Gets the first rows of a query by whichever of two ways turns out to be faster.
 *
 *		SELECT * FROM events WHERE tenant = 7 ORDER BY id DESC LIMIT 20
 *
 * One way walks the order and tests each row.  The other fetches the tenant's rows and sorts them.
 * No statistics tell where in the order those rows lie, so only a trial can choose.
 *
 * 1. The first way is the planner's choice.  Its rows pass straight through, and while it spends no
 *	  more than expected nothing else happens.
 * 2. Beyond that the second way gets turns, which run from within the first.  The way that core
 *	  would not take does a sixteenth of the other's work, or as much while it should win.
 * 3. If the second way gets all the wanted rows first, the first is stopped.  The second's rows
 *	  follow, less those that have been given.
 *
 * Where it matters which of some tied rows are given, the second way may win only if none of its
 * rows tie.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "commands/explain.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "earlystop/early_stop_plan.h"
#include "earlystop/given_rows.h"
#include "earlystop/way.h"
#include "scan/starting_user.h"
#include "subquery/proxy.h"

/* Of about a hundred rows.  It takes as long to start the second way. */
#define INTERVAL (200 * FETCHED_ROW_COST)

/* The first way is late at this many times the expected cost of its rows, and of some more. */
#define PATIENCE 2
#define GRACE_ROWS 3

/* What a challenger may spend for each unit of core's way, with no evidence that it will win. */
#define PROBE_SHARE (1.0 / 16)

/* A second way that finds no place to pause may spend this many times its allowance. */
#define OVERTIME 1.5

/* What cannot be stopped may take only this share of its estimated cost, if its rows are cached. */
#define CACHED_SHARE 0.3
#define LONG_START_COST 1000

/* All that concerns the second way.  It is made at that way's first turn. */
typedef struct Rival
{
	Way way;
	SortState *sort; /* that we fill for it, or NULL */
	bool is_bounded; /* that gives the way's own rows */
	ExprState *tied; /* compares two of its rows, if ties are refused */
	bool is_under_way;
	Cost lost; /* what it had spent when it was last stopped for good */
	int64 bound;
	Tuplesortstate *sorted; /* its rows so far, if it has a Sort */
	Tuplestorestate *held;	/* or if it has none */
	TupleTableSlot *held_slot;
} Rival;

typedef struct SaltedEarlyStop
{
	CustomScanState css;
	EarlyStopPlan plan;
	RowBound bound;
	Way first;
	Rival *rival;

	/* Of one execution. */
	bool has_begun;
	bool has_changed;
	bool runs_alone;	/* the second way gets no more turns */
	int work_mem;		/* under another, the first way might repeat its ties in another order */
	int64 wanted;		/* by the LIMIT and the OFFSET; zero until that matters */
	int64 unnoted_rows; /* of the first way's rows, all of which have been given */
	GivenRows *given;	/* the others; NULL until rows are noted */

	uint64 trials; /* the executions in which the second way had a turn */
	uint64 changes;
} SaltedEarlyStop;

/* Follows the nodes that only sort or merge sorted rows.  Returns the lowest Sort, or NULL. */
static SortState *
last_sort(PlanState *node)
{
	SortState *sort = NULL;

	for (; node; node = outerPlanState(node))
	{
		if (IsA(node, SortState))
			sort = (SortState *) node;
		else if (!IsA(node, ResultState) && !IsA(node, UniqueState) && !IsA(node, GroupState) &&
				 !(IsA(node, AggState) && ((Agg *) node->plan)->aggstrategy == AGG_SORTED))
			break;
	}
	return sort;
}

/* The LIMIT may call a dear function. */
static int64
wanted_rows(SaltedEarlyStop *node)
{
	if (node->wanted == 0)
		node->wanted = current_bound(&node->bound, &node->css);
	return node->wanted;
}

/* To start core's own choice afresh would make us slower than core, so that one runs on. */
static bool
second_should_stop(Way *way)
{
	const SaltedEarlyStop *node = way->owner;

	return !node->plan.second_is_cores && way->spent >= OVERTIME * way->allowance;
}

static ExprState *
prepare_tie_test(SaltedEarlyStop *node, SortState *sort)
{
	const Sort *keys = (Sort *) sort->ss.ps.plan;
	Oid *equalities = palloc(keys->numCols * sizeof(Oid));

	for (int k = 0; k < keys->numCols; k++)
		equalities[k] = get_equality_op_for_ordering_op(keys->sortOperators[k], NULL);
	return execTuplesMatchPrepare(ExecGetResultType(&sort->ss.ps), keys->numCols, keys->sortColIdx,
								  equalities, keys->collations, &node->css.ss.ps);
}

static Rival *
get_rival(SaltedEarlyStop *node, int eflags)
{
	EState *estate = node->css.ss.ps.state;
	Plan *plan = lsecond(((CustomScan *) node->css.ss.ps.plan)->custom_plans);
	Rival *rival = node->rival;
	Oid reader;

	if (rival)
		return rival;
	reader = switch_user(node->bound.user);
	rival = node->rival = palloc0(sizeof(Rival));
	rival->way = (Way){ExecInitNode(plan, estate, eflags),
					   second_should_stop,
					   node,
					   node->first.interval,
					   node->plan.sizes[1],
					   .can_pause = true};
	rival->sort = last_sort(rival->way.top);
	rival->is_bounded = !node->plan.has_no_ties || &rival->sort->ss.ps == rival->way.top;
	way_init(&rival->way, (PlanState *) rival->sort);
	node->css.custom_ps = lappend(node->css.custom_ps, rival->way.top);
	rival->held_slot = proxy_slot_for(&node->css.ss.ps);
	if (node->plan.refuses_ties)
		rival->tied = prepare_tie_test(node, rival->sort);
	switch_user(reader);
	return rival;
}

static void
drop_rows(Rival *rival)
{
	if (rival->sorted)
		tuplesort_end(rival->sorted);
	if (rival->held)
		tuplestore_end(rival->held);
	rival->sorted = NULL;
	rival->held = NULL;
	rival->is_under_way = false;
}

/* Core's Sort could not pause, so we sort in its stead. */
static void
start_second_way(SaltedEarlyStop *node, Rival *rival)
{
	const Sort *keys = rival->sort ? (Sort *) rival->sort->ss.ps.plan : NULL;
	int64 needed;

	rival->bound = wanted_rows(node);
	needed = node->plan.may_want_more ? NO_BOUND : rival->bound;
	rival->is_under_way = true;
	rival->way.rows = 0;
	way_restart(&rival->way);
	ExecSetTupleBound(needed, rival->way.top);
	if (keys == NULL)
	{
		rival->held = tuplestore_begin_heap(false, false, work_mem);
		return;
	}

	for (PlanState *above = rival->way.top; above != outerPlanState(rival->sort);
		 above = outerPlanState(above))
	{
		if (above->chgParam)
			ExecReScan(above);
	}
	rival->sorted = tuplesort_begin_heap(
		ExecGetResultType(outerPlanState(rival->sort)), keys->numCols, keys->sortColIdx,
		keys->sortOperators, keys->collations, keys->nullsFirst, work_mem, NULL,
		TUPLESORT_ALLOWBOUNDED | (rival->tied ? TUPLESORT_RANDOMACCESS : 0));
	rival->bound = rival->is_bounded && needed != NO_BOUND && needed < INT_MAX ?
					   needed + (rival->tied != NULL) :
					   PG_INT64_MAX;
	tuplesort_set_bound(rival->sorted, rival->bound);
}

static bool
has_ties(SaltedEarlyStop *node, Rival *rival)
{
	ExprContext *context = node->css.ss.ps.ps_ExprContext;
	TupleTableSlot *row = context->ecxt_outertuple = rival->sort->ss.ps.ps_ResultTupleSlot;
	TupleTableSlot *previous = context->ecxt_innertuple = rival->sort->ss.ss_ScanTupleSlot;

	for (int64 n = 0;
		 n < rival->bound && tuplesort_gettupleslot(rival->sorted, true, true, row, NULL); n++)
	{
		CHECK_FOR_INTERRUPTS();
		if (n > 0 && ExecQualAndReset(rival->tied, context))
			return true;
		ExecCopySlot(previous, row);
	}
	tuplesort_rescan(rival->sorted);
	return false;
}

static void
hand_rows_to_sort(Rival *rival)
{
	rival->sort->tuplesortstate = rival->sorted;
	rival->sort->datumSort = false;
	rival->sort->sort_Done = true;
	rival->sorted = NULL;
}

/* Returns whether it has all the rows that are wanted. */
static bool
run_second_way(SaltedEarlyStop *node, Rival *rival)
{
	Way *way = &rival->way;
	PlanState *source = rival->sort ? outerPlanState(rival->sort) : way->top;
	TupleTableSlot *slot;

	if (!rival->is_under_way)
		start_second_way(node, rival);

	/* Nothing else runs in a turn, which ends soon after an interval, so the meter stays on. */
	work_meter_start(&way->meter);
	for (slot = ExecProcNode(source); !way->is_stopped && !TupIsNull(slot);
		 slot = ExecProcNode(source))
	{
		if (rival->sort)
			tuplesort_puttupleslot(rival->sorted, slot);
		else
			tuplestore_puttupleslot(rival->held, slot);
		if (!rival->sort && ++way->rows == rival->bound)
			return true;
		if (way->spent >= way->allowance)
			return false;
	}

	if (way->is_paused)
	{
		way_resume(way);
		return false;
	}
	if (way->is_stopped)
	{
		drop_rows(rival);
		rival->lost = way->spent;
		return false;
	}
	if (rival->sort)
	{
		tuplesort_performsort(rival->sorted);
		if ((node->runs_alone = rival->tied && has_ties(node, rival)))
			return false;
		hand_rows_to_sort(rival);
	}
	rival->bound = NO_BOUND;
	return true;
}

/* If they do not, the second way cannot win. */
static bool
given_rows_fit(const SaltedEarlyStop *node)
{
	Size row_size = SizeofHeapTupleHeader + node->css.ss.ps.plan->plan_width;

	return (node->given ? node->given->bytes : 0) + node->unnoted_rows * row_size <
		   (Size) work_mem * 1024;
}

/* Without ties the given rows need only be counted.  A Sort reads nothing once it has given one. */
static bool
must_know_given_rows(const SaltedEarlyStop *node)
{
	return !node->plan.has_no_ties && !node->plan.refuses_ties && node->first.can_stop &&
		   last_sort(node->first.top) == NULL;
}

static void
begin_to_note_rows(SaltedEarlyStop *node)
{
	if (node->given == NULL && must_know_given_rows(node))
		node->given = given_rows_create(&node->css.ss.ps);
}

static bool
has_pending_init_plan(const PlanState *node)
{
	for (int id = -1; (id = bms_next_member(node->plan->extParam, id)) >= 0;)
	{
		if (node->state->es_param_exec_vals[id].execPlan != NULL)
			return true;
	}
	return false;
}

/*
 * Whether the way that core would not have chosen is on course to finish first.  It must also need
 * no more in all than the other has had, since that one may yet end at any moment.
 */
static bool
challenger_leads(SaltedEarlyStop *node, Cost first_work)
{
	Way *second = node->rival ? &node->rival->way : &(Way){.size = node->plan.sizes[1]};
	double wanted = (double) wanted_rows(node);
	Cost first_left = way_work_left(&node->first, wanted);
	Cost second_left = way_work_left(second, wanted);

	if (node->plan.second_is_cores)
		return first_left < second_left;
	return second_left < first_left &&
		   (second->spent + second_left <= first_work || second->spent_on_rows > second->size);
}

/* Lets the second way catch up with so much of the first's work, if that is enough to help. */
static void
give_turn(SaltedEarlyStop *node, Cost first_work)
{
	double share =
		node->plan.forced_rows > 0 || challenger_leads(node, first_work) ? 1 : PROBE_SHARE;
	Cost allowance = node->plan.second_is_cores ? first_work / share : first_work * share;
	MemoryContext caller;
	Rival *rival;

	if (allowance < node->first.interval || node->runs_alone || node->work_mem != work_mem)
		return;
	caller = MemoryContextSwitchTo(node->css.ss.ps.state->es_query_cxt);
	rival = get_rival(node, 0);

	/* A lead that rests on a few early rows is judged again each time that the work has doubled. */
	if (rival->way.rows > 0 && !node->plan.second_is_cores && rival->lost == 0)
		allowance = Min(allowance, 2 * rival->way.spent + rival->way.interval);
	if (allowance >= Max(rival->way.spent + rival->way.interval, 2 * rival->lost) &&
		(!must_know_given_rows(node) || given_rows_fit(node)) &&
		!(node->plan.awaits_init_plans && has_pending_init_plan(rival->way.top)) &&
		(allowance >= rival->way.least_cost || node->plan.forced_rows > 0))
	{
		node->trials += rival->way.allowance == 0;
		begin_to_note_rows(node);
		rival->way.allowance = allowance;
		node->has_changed = run_second_way(node, rival);
		node->changes += node->has_changed;
	}

	/* The next key may be as easy. */
	if (node->has_changed)
		rival->way.size = Min(rival->way.spent_on_rows, node->plan.sizes[1]);
	MemoryContextSwitchTo(caller);
}

static bool
first_should_stop(Way *way)
{
	SaltedEarlyStop *node = way->owner;
	const EarlyStopPlan *plan = &node->plan;
	Cost expected =
		plan->startup_cost + PATIENCE * plan->row_cost * (double) (way->rows + GRACE_ROWS);
	Cost overrun = way->spent - (plan->first_walks ? expected : 0);

	/* It is only repeating its first rows. */
	if (node->has_changed || overrun <= 0)
		return false;
	give_turn(node, overrun);
	return node->has_changed;
}

/*
 * The first way may allow no turns, so the second has its probe now, and then what that earns it.
 */
static void
give_head_start(SaltedEarlyStop *node)
{
	Way *first = &node->first;
	Cost work = CACHED_SHARE * Min(first->least_cost, node->plan.startup_cost);

	if (!first->can_stop && !node->plan.first_walks)
		first->size = work = Max(work, first->interval / PROBE_SHARE);
	for (double share = PROBE_SHARE; share <= 1 && !node->has_changed; share *= 2)
		give_turn(node, work);
}

static pg_noinline void
begin_execution(SaltedEarlyStop *node)
{
	Way *first = &node->first;

	/* Either way can recheck a row that another transaction has changed, and one is enough. */
	node->runs_alone = node->plan.locks_rows && node->css.ss.ps.state->es_epq_active;
	node->has_begun = true;
	node->work_mem = work_mem;
	if (node->plan.first_sorts)
		ExecSetTupleBound(node->plan.may_want_more ? NO_BOUND : wanted_rows(node), first->top);
	if (!first->repeats_order)
		begin_to_note_rows(node);
	if (first->least_cost >= LONG_START_COST || !(first->can_stop || node->plan.first_walks))
		give_head_start(node);
}

/* To note rows would slow the usual case, so those from before the first turn are read again. */
static void
note_first_rows(SaltedEarlyStop *node)
{
	way_restart(&node->first);
	for (; node->unnoted_rows > 0; node->unnoted_rows--)
	{
		TupleTableSlot *slot = way_next_row(&node->first);

		if (slot == NULL)
			elog(ERROR, "a plan gave fewer rows when it was repeated");
		given_rows_add(node->given, slot);
	}
}

static pg_noinline TupleTableSlot *
next_row_of_second_way(SaltedEarlyStop *node, Rival *rival)
{
	TupleTableSlot *slot;

	if (node->given && node->unnoted_rows > 0)
		note_first_rows(node);
	rival->way.allowance = INFINITY;
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (rival->held && tuplestore_gettupleslot(rival->held, true, false, rival->held_slot))
			slot = rival->held_slot;
		else if (rival->held && rival->bound == NO_BOUND)
			slot = NULL;
		else
			slot = way_next_row(&rival->way);
	} while (slot && (node->given ? given_rows_take(node->given, slot) : node->unnoted_rows-- > 0));
	node->first.rows++;
	return slot;
}

static TupleTableSlot *
next_row(CustomScanState *state)
{
	SaltedEarlyStop *node = (SaltedEarlyStop *) state;
	TupleTableSlot *slot;

	if (unlikely(!node->has_begun))
		begin_execution(node);
	else if (node->first.rows == node->plan.limit)
		return NULL;
	slot = node->has_changed ? NULL : way_next_row(&node->first);
	if (unlikely(node->has_changed))
		return next_row_of_second_way(node, node->rival);

	if (unlikely(node->given) && slot && given_rows_fit(node))
		given_rows_add(node->given, slot);
	else
		node->unnoted_rows++;
	node->runs_alone |= node->work_mem != work_mem;
	node->first.rows++;
	return slot;
}

static void
begin(CustomScanState *state, EState *estate, int eflags)
{
	SaltedEarlyStop *node = (SaltedEarlyStop *) state;
	Plan *first = linitial(((CustomScan *) state->ss.ps.plan)->custom_plans);

	node->plan = load_plan(EarlyStopPlan, state->ss.ps.plan);
	node->bound.user = GetUserId();
	node->first.top = ExecInitNode(first, estate, eflags);
	node->first.should_stop = first_should_stop;
	node->first.owner = node;
	node->first.size = node->plan.sizes[0];
	node->first.interval =
		node->plan.forced_rows > 0 ? node->plan.forced_rows * FETCHED_ROW_COST : INTERVAL;
	way_init(&node->first, NULL);
	state->custom_ps = list_make1(node->first.top);
	state->ss.ps.resultopsfixed = false;
	state->ss.ps.ExecProcNode = (ExecProcNodeMtd) next_row;

	/* EXPLAIN shows only what has been started. */
	if (estate->es_instrument || (eflags & EXEC_FLAG_EXPLAIN_ONLY))
		get_rival(node, eflags & ~EXEC_FLAG_REWIND);
}

static void
rescan(CustomScanState *state)
{
	SaltedEarlyStop *node = (SaltedEarlyStop *) state;
	Way *first = &node->first;
	Rival *rival = node->rival;

	/* A Sort must learn its new bound before it decides whether to keep its rows. */
	UpdateChangedParamSet(first->top, state->ss.ps.chgParam);
	if (node->has_changed || (node->plan.first_sorts && first->top->chgParam == NULL))
		way_restart(first);
	else if (first->top->chgParam == NULL)
		ExecReScan(first->top);

	/* An index would serve all executions, so their work together may justify its making. */
	if (rival && rival->way.has_lookup)
		rival->way.size = Max(rival->way.size - first->spent, 0);
	way_forget_work(first);
	node->has_begun = node->has_changed = false;
	node->wanted = node->unnoted_rows = 0;
	if (node->given)
		MemoryContextDelete(node->given->context);
	node->given = NULL;

	if (rival)
	{
		drop_rows(rival);
		way_forget_work(&rival->way);
		rival->lost = 0;
	}
}

static void
end(CustomScanState *state)
{
	SaltedEarlyStop *node = (SaltedEarlyStop *) state;

	if (node->rival)
		drop_rows(node->rival);
	foreach_ptr(PlanState, way, state->custom_ps)
		ExecEndNode(way);
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	const SaltedEarlyStop *node = (SaltedEarlyStop *) state;

	if (node->plan.limit > 0)
		ExplainPropertyInteger("Limit", NULL, node->plan.limit, es);
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Second Way Tried", NULL, node->trials, es);
	ExplainPropertyUInteger("Second Way Won", NULL, node->changes, es);
}

uint64
early_stop_changes(const PlanState *state)
{
	return ((const SaltedEarlyStop *) state)->changes;
}

static Node *
create_state(CustomScan *scan)
{
	static const CustomExecMethods methods = {.CustomName = "SaltedEarlyStop",
											  .BeginCustomScan = begin,
											  .ExecCustomScan = next_row,
											  .EndCustomScan = end,
											  .ReScanCustomScan = rescan,
											  .ExplainCustomScan = explain};

	return proxy_create_state(sizeof(SaltedEarlyStop), &methods);
}

const CustomScanMethods salted_early_stop_scan_methods = {"SaltedEarlyStop", create_state};
