/*
 * profile.c
 *	  skewsalt.profile(): each node's work, by participant.
 *
 * The figures are those of EXPLAIN ANALYZE, in which a node's include its inputs' time, and the
 * leader's include the workers'.  This takes both off again.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "utils/builtins.h"
#include "utils/float.h"

#include "compat.h"
#include "cte/salted_cte.h"
#include "diagnostics/display.h"
#include "diagnostics/user_query.h"
#include "planner/context/nodes.h"
#include "runtime/salted_node.h"

/* The leader is participant 0, and worker n is participant n + 1. */
#define LEADER 0

typedef struct Work
{
	double rows_in;
	double rows_out;
	double seconds;
} Work;

/* A node, and then any others that do the same work on different partitions. */
typedef struct Step
{
	PlanState *node;
	const char *label;	/* NULL if the profile leaves it out */
	Bitmapset *scanned; /* the range table entries that it and its inputs scan */
	Bitmapset *tables;	/* the same, with each partition's topmost parent in its place */
	Work work[FLEXIBLE_ARRAY_MEMBER];
} Step;

PG_FUNCTION_INFO_V1(skewsalt_profile);

static bool
append_child(PlanState *child, void *children)
{
	*(List **) children = list_append_unique_ptr(*(List **) children, child);
	return false;
}

/* A node's inputs, and the subplans that it owns. */
static List *
children_of(PlanState *node)
{
	List *children = NIL;

	planstate_tree_walker(node, append_child, &children);
	return children;
}

/* Lists the nodes from the top down, without a method that its parent never changed to. */
static List *
list_nodes(List *nodes, PlanState *node, bool is_optional)
{
	const NodeEntry *entry = entry_of_plan(node->plan);

	check_stack_depth();
	InstrEndLoop(node->instrument);

	/* Two nodes can share a subplan. */
	if (list_member_ptr(nodes, node) || (is_optional && node->instrument->nloops == 0))
		return nodes;
	nodes = lappend(nodes, node);
	foreach_ptr(PlanState, child, children_of(node))
		nodes = list_nodes(nodes, child, entry && entry->count_method_changes && !entry->has_team);
	return nodes;
}

static const char *
node_label(PlanState *node)
{
	Plan *plan = node->plan;
	const char *name = IsA(plan, CustomScan) ? castNode(CustomScan, plan)->methods->CustomName :
											   core_node_name(nodeTag(plan));

	if (IsA(plan, Agg))
	{
		Agg *agg = castNode(Agg, plan);
		const char *stage = DO_AGGSPLIT_SKIPFINAL(agg->aggsplit) ? "Partial " :
							DO_AGGSPLIT_COMBINE(agg->aggsplit)	 ? "Finalize " :
																   "";

		return psprintf("%s%s", stage, agg_node_name(agg->aggstrategy));
	}
	if (is_core_scan(plan) && ((Scan *) plan)->scanrelid > 0)
		return psprintf(
			"%s on %s", name,
			quote_identifier(
				exec_rt_fetch(((Scan *) plan)->scanrelid, node->state)->eref->aliasname));
	return name;
}

static void
add_work(Work *work, const PlanState *node, const Instrumentation *recorded, double sign)
{
	double by_keys = IsA(node, IndexOnlyScanState) ? 0 : recorded->ntuples2; /* see scan_source.c */

	work->rows_in +=
		sign * (recorded->ntuples + recorded->nfiltered1 + recorded->nfiltered2 + by_keys);
	work->rows_out += sign * recorded->ntuples;
	work->seconds += sign * recorded->total;
}

/* The time includes the node's children, and rows_in is right only for a scan. */
static Work
inclusive_work(PlanState *node, int participant)
{
	WorkerInstrumentation *workers = node->worker_instrument;
	Work work = {0};

	if (participant == LEADER)
		add_work(&work, node, node->instrument, 1);
	for (int worker = 0; workers && worker < workers->num_workers; worker++)
		add_work(&work, node, &workers->instrument[worker],
				 participant == LEADER ? -1 : participant == worker + 1);
	return work;
}

static Work
own_work(PlanState *node, int participant)
{
	const NodeEntry *entry = entry_of_plan(node->plan);
	const NodeCounters *counters =
		entry && entry->has_team ? ((SaltedNode *) node)->counters : NULL;
	Work work = inclusive_work(node, participant);
	List *children = children_of(node);
	double rows_from_inputs = 0;

	/* Participants of a salted node wait for each other, which would make their work look even. */
	if (counters && participant < counters->nparticipants)
		work.seconds -= counters->participants[participant].waited_ms / 1000;

	/* See discount_init_plan(). */
	foreach_node(SubPlanState, subplan, node->initPlan)
		children = list_delete_ptr(children, subplan->planstate);
	foreach_ptr(PlanState, child, children)
	{
		Work below = inclusive_work(child, participant);

		work.seconds -= below.seconds;
		/* Building the table is the join's work. */
		if (IsA(child, HashState))
			work.seconds += own_work(child, participant).seconds;
		if (!list_member_ptr(node->state->es_subplanstates, child))
			rows_from_inputs += below.rows_out;
	}
	if (!is_core_scan(node->plan) && children != NIL)
		work.rows_in = rows_from_inputs;
	return work;
}

static bool
may_run(const Plan *plan, const SubPlan *init_plan)
{
	if (IsA(plan, CteScan) && ((const CteScan *) plan)->ctePlanId == init_plan->plan_id)
		return true;

	/* A Gather computes a shared CTE before its workers start. */
	if (init_plan->subLinkType == CTE_SUBLINK)
		return IsA(plan, Gather) || IsA(plan, GatherMerge) ||
			   (IsA(plan, CustomScan) &&
				((const CustomScan *) plan)->methods == &salted_cte_scan_methods);
	return bms_is_member(linitial_int(init_plan->setParam), plan->allParam);
}

/*
 * An init plan or a CTE runs within whichever nodes first need it, and nothing records which those
 * were.  Its time is taken from the longest of those that could have been.
 */
static void
discount_init_plan(List *steps, const SubPlanState *init_plan, int participant)
{
	double seconds = inclusive_work(init_plan->planstate, participant).seconds;
	List *own_nodes = list_nodes(NIL, init_plan->planstate, false);

	while (seconds > 0)
	{
		Work *longest = &(Work){0};
		double taken;

		foreach_ptr(Step, step, steps)
		{
			if (step->work[participant].seconds > longest->seconds &&
				may_run(step->node->plan, init_plan->subplan) &&
				!list_member_ptr(own_nodes, step->node))
				longest = &step->work[participant];
		}
		taken = Min(seconds, longest->seconds);
		longest->seconds -= taken;
		seconds = taken > 0 ? seconds - taken : 0;
	}
}

static Step *
make_step(PlanState *node, int participants)
{
	Step *step = palloc(sizeof(Step) + participants * sizeof(Work));
	List *links = node->state->es_plannedstmt->appendRelations;

	step->node = node;
	step->label = node_label(node);
	step->scanned = scanned_relids(node->plan);
	step->tables = bms_copy(step->scanned);

	/* A child's link comes after its parent's, so one pass from the end climbs every level. */
	for (int i = list_length(links) - 1; i >= 0; i--)
	{
		AppendRelInfo *link = list_nth(links, i);

		if (OidIsValid(link->parent_reloid) && bms_is_member((int) link->child_relid, step->tables))
			step->tables = bms_add_member(bms_del_member(step->tables, (int) link->child_relid),
										  (int) link->parent_relid);
	}
	for (int participant = 0; participant < participants; participant++)
		step->work[participant] = own_work(node, participant);
	return step;
}

/*
 * Nodes of one kind are added up if they read the same tables, but no partition in common.  That
 * covers partitionwise joins and groupings too, and keeps the branches of a UNION ALL apart.
 */
static List *
fold_step(List *shown, Step *step, int participants)
{
	foreach_ptr(Step, known, bms_is_empty(step->tables) ? NIL : shown)
	{
		if (!bms_equal(known->tables, step->tables) || bms_overlap(known->scanned, step->scanned) ||
			strcmp(known->label, step->label) != 0)
			continue;
		known->scanned = bms_add_members(known->scanned, step->scanned);
		for (int participant = 0; participant < participants; participant++)
		{
			known->work[participant].rows_in += step->work[participant].rows_in;
			known->work[participant].rows_out += step->work[participant].rows_out;
			known->work[participant].seconds += step->work[participant].seconds;
		}
		return shown;
	}
	return lappend(shown, step);
}

/* A serial plan is shown beside the workers that it could have had. */
static int
count_participants(List *nodes)
{
	int workers = 0;

	foreach_ptr(PlanState, node, nodes)
	{
		if (IsA(node->plan, Gather))
			workers = Max(workers, ((Gather *) node->plan)->num_workers);
		else if (IsA(node->plan, GatherMerge))
			workers = Max(workers, ((GatherMerge *) node->plan)->num_workers);
	}
	return 1 + (workers > 0 ? workers : max_parallel_workers_per_gather);
}

static int
compare_seconds(const void *a, const void *b)
{
	return float8_cmp_internal(((const Work *) a)->seconds, ((const Work *) b)->seconds);
}

static void
return_step(ReturnSetInfo *result, int node_id, const Step *step, int count, double longest)
{
	Work *sorted = memcpy(palloc(count * sizeof(Work)), step->work, count * sizeof(Work));
	double max_to_median;

	/* Infinite if most participants were idle, and NaN if all were. */
	qsort(sorted, count, sizeof(Work), compare_seconds);
	max_to_median = 2 * sorted[count - 1].seconds /
					(sorted[(count - 1) / 2].seconds + sorted[count / 2].seconds);

	for (int participant = 0; participant < count; participant++)
	{
		Work own = step->work[participant];
		NullableDatum row[] = {
			{Int32GetDatum(node_id)},
			text_field(step->label),
			text_field(participant == LEADER ? "leader" : psprintf("worker %d", participant - 1)),
			{Int64GetDatum((int64) own.rows_in)},
			{Int64GetDatum((int64) own.rows_out)},
			{rounded_numeric(1000 * own.seconds, 3)},
			text_field(draw_bar(own.seconds, longest)),
			{rounded_numeric(max_to_median, 2), .isnull = isnan(max_to_median)},
		};

		return_row(result, row, lengthof(row));
	}
}

static void
return_profile(ReturnSetInfo *result, PlanState *top)
{
	List *nodes = list_nodes(NIL, top, false);
	int participants = count_participants(nodes);
	List *steps = NIL;
	List *init_plans = NIL;
	List *shown = NIL;
	double longest = 0;

	foreach_ptr(PlanState, node, nodes)
	{
		steps = lappend(steps, make_step(node, participants));
		init_plans = list_concat(init_plans, node->initPlan);
	}
	for (int participant = 0; participant < participants; participant++)
	{
		foreach_node(SubPlanState, init_plan, init_plans)
			discount_init_plan(steps, init_plan, participant);
	}
	foreach_ptr(Step, step, steps)
	{
		/* Subtraction leaves rounding errors, which must not make an idle leader look busy. */
		for (Work *work = step->work; work < step->work + participants; work++)
			work->seconds = work->seconds < 1e-9 ? 0 : work->seconds;
		shown = step->label ? fold_step(shown, step, participants) : shown;
	}
	foreach_ptr(Step, step, shown)
	{
		for (int participant = 0; participant < participants; participant++)
			longest = Max(longest, step->work[participant].seconds);
	}
	foreach_ptr(Step, step, shown)
		return_step(result, foreach_current_index(step) + 1, step, participants, longest);
}

static void
profile_query(void *call)
{
	FunctionCallInfo fcinfo = call;
	UserQuery *statement = parse_user_query(fcinfo);
	QueryDesc *running = run_user_query(statement, reading_query(statement, "profile"),
										None_Receiver, PROFILE_INSTRUMENTS, &(instr_time){0});

	return_profile((ReturnSetInfo *) fcinfo->resultinfo, running->planstate);
	end_user_query(running);
}

Datum
skewsalt_profile(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	call_without_trace(profile_query, fcinfo);
	return (Datum) 0;
}
