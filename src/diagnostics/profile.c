/*
 * profile.c
 *	  skewsalt.profile(): each node's work, by participant.
 *
 * The figures are those of EXPLAIN ANALYZE, which never shows the leader alone: the executor adds
 * the workers' figures to the leader's, and this takes them off again.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "utils/builtins.h"
#include "utils/float.h"

#include "diagnostics/display.h"
#include "diagnostics/node_groups.h"
#include "diagnostics/user_query.h"
#include "planner/context/nodes.h"
#include "runtime/salted_node.h"

/* Participants are numbered as workers are, so the leader comes before 0. */
#define LEADER (-1)

typedef struct Work
{
	double rows_in;
	double rows_out;
	double seconds;
} Work;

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
	List *children = children_of(node);
	ListCell *cell;

	check_stack_depth();
	InstrEndLoop(node->instrument);

	/* Two nodes can share a subplan. */
	if (list_member_ptr(nodes, node) || (is_optional && node->instrument->nloops == 0))
		return nodes;
	nodes = lappend(nodes, node);
	foreach(cell, children)
		nodes = list_nodes(nodes, lfirst(cell),
						   entry && entry->count_method_changes && !entry->has_team);
	return nodes;
}

/* NULL for a node that the profile leaves out. */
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
	if (is_scan(plan) && ((Scan *) plan)->scanrelid > 0)
		return psprintf(
			"%s on %s", name,
			quote_identifier(
				exec_rt_fetch(((Scan *) plan)->scanrelid, node->state)->eref->aliasname));
	return name;
}

static Work
recorded_work(const Instrumentation *recorded)
{
	return (Work){.rows_in = recorded->ntuples + recorded->nfiltered1 + recorded->nfiltered2,
				  .rows_out = recorded->ntuples,
				  .seconds = recorded->total};
}

/* The time includes the node's children, and rows_in is right only for a scan. */
static Work
inclusive_work(PlanState *node, int participant)
{
	WorkerInstrumentation *workers = node->worker_instrument;
	int worker_count = workers ? workers->num_workers : 0;
	Work work;

	if (participant != LEADER)
		return participant < worker_count ? recorded_work(&workers->instrument[participant]) :
											(Work){0};

	work = recorded_work(node->instrument);
	for (int worker = 0; worker < worker_count; worker++)
	{
		Work share = recorded_work(&workers->instrument[worker]);

		work.rows_in -= share.rows_in;
		work.rows_out -= share.rows_out;
		work.seconds -= share.seconds;
	}
	return work;
}

static bool
is_init_plan(PlanState *parent, PlanState *child)
{
	foreach_node(SubPlanState, subplan, parent->initPlan)
	{
		if (subplan->planstate == child)
			return true;
	}
	return false;
}

/* Participants of a salted node wait for each other, which would make their work look even. */
static double
seconds_waited(PlanState *node, int participant)
{
	const NodeEntry *entry = entry_of_plan(node->plan);
	const NodeCounters *counters =
		entry && entry->has_team ? ((SaltedNode *) node)->counters : NULL;
	int member = participant - LEADER;

	if (!counters || member >= counters->nparticipants)
		return 0;
	return counters->participants[member].waited_ms / 1000;
}

static Work
own_work(PlanState *node, int participant)
{
	Work work = inclusive_work(node, participant);
	List *children = children_of(node);
	double rows_from_inputs = 0;

	work.seconds -= seconds_waited(node, participant);
	foreach_ptr(PlanState, child, children)
	{
		Work below = inclusive_work(child, participant);

		/* An init plan runs inside whichever node first needs it, not inside its owner. */
		if (is_init_plan(node, child))
			continue;
		work.seconds -= below.seconds;
		/* Building the table is the join's work. */
		if (IsA(child, HashState))
			work.seconds += own_work(child, participant).seconds;
		if (!list_member_ptr(node->state->es_subplanstates, child))
			rows_from_inputs += below.rows_out;
	}
	if (!is_scan(node->plan))
		work.rows_in = rows_from_inputs;

	/* Subtraction leaves rounding errors, which must not make an idle leader look busy. */
	if (work.seconds < 1e-9)
		work.seconds = 0;
	return work;
}

static Work
group_work(const NodeGroup *group, int participant)
{
	Work total = {0};
	ListCell *cell;

	foreach(cell, group->nodes)
	{
		Work work = own_work(lfirst(cell), participant);

		total.rows_in += work.rows_in;
		total.rows_out += work.rows_out;
		total.seconds += work.seconds;
	}
	return total;
}

/* A serial plan is shown beside the workers that it could have had. */
static int
count_workers(List *nodes)
{
	int workers = 0;

	foreach_ptr(PlanState, node, nodes)
	{
		Plan *plan = node->plan;

		if (IsA(plan, Gather))
			workers = Max(workers, castNode(Gather, plan)->num_workers);
		else if (IsA(plan, GatherMerge))
			workers = Max(workers, castNode(GatherMerge, plan)->num_workers);
	}
	return workers > 0 ? workers : max_parallel_workers_per_gather;
}

static int
compare_seconds(const void *a, const void *b)
{
	return float8_cmp_internal(((const Work *) a)->seconds, ((const Work *) b)->seconds);
}

/* Infinite if most participants were idle, and NaN if all were. */
static double
max_to_median(const Work *work, int count)
{
	Work *sorted = memcpy(palloc(count * sizeof(Work)), work, count * sizeof(Work));

	qsort(sorted, count, sizeof(Work), compare_seconds);
	return 2 * sorted[count - 1].seconds /
		   (sorted[(count - 1) / 2].seconds + sorted[count / 2].seconds);
}

static void
return_group(ReturnSetInfo *result, int node_id, const NodeGroup *group, int workers,
			 double longest)
{
	Work *work = palloc((workers + 1) * sizeof(Work));
	double imbalance;

	for (int participant = LEADER; participant < workers; participant++)
		work[participant - LEADER] = group_work(group, participant);
	imbalance = max_to_median(work, workers + 1);

	for (int participant = LEADER; participant < workers; participant++)
	{
		Work own = work[participant - LEADER];
		NullableDatum row[] = {
			{Int32GetDatum(node_id)},
			text_field(group->label),
			text_field(participant == LEADER ? "leader" : psprintf("worker %d", participant)),
			{Int64GetDatum((int64) own.rows_in)},
			{Int64GetDatum((int64) own.rows_out)},
			{rounded_numeric(1000 * own.seconds, 3)},
			text_field(draw_bar(own.seconds, longest)),
			{rounded_numeric(imbalance, 2), .isnull = isnan(imbalance)},
		};

		return_row(result, row, lengthof(row));
	}
}

static void
return_profile(ReturnSetInfo *result, PlanState *top)
{
	List *nodes = list_nodes(NIL, top, false);
	int workers = count_workers(nodes);
	List *groups = NIL;
	double longest = 0;
	ListCell *cell;

	foreach(cell, nodes)
	{
		const char *label = node_label(lfirst(cell));

		if (label)
			groups = add_to_node_group(groups, lfirst(cell), label);
	}
	foreach(cell, groups)
	{
		for (int participant = LEADER; participant < workers; participant++)
			longest = Max(longest, group_work(lfirst(cell), participant).seconds);
	}
	foreach(cell, groups)
		return_group(result, foreach_current_index(cell) + 1, lfirst(cell), workers, longest);
}

static void
profile_query(void *call)
{
	FunctionCallInfo fcinfo = call;
	UserQuery *statement = parse_user_query(fcinfo);
	QueryDesc *running;

	XactReadOnly = true;
	running =
		run_user_query(statement, plan_user_query(statement, reading_query(statement, "profile")),
					   None_Receiver, INSTRUMENT_ROWS | INSTRUMENT_TIMER);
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
