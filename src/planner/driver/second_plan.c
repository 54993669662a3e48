/*
 * second_plan.c
 *	  Gives a statement another plan as it starts, for a hot key or as a control.
 *
 * A cached plan is made for an average key, and a cold key runs it at the price of one lookup.  For
 * a hot key the query is planned again.  A plan kept from an earlier execution would not do: the
 * giant's last hour and its last year need different ones.
 *
 * The values serve only for estimates, so both plans have the same result, tables and privilege
 * checks.  The caller has locked the query's tables, and found it still valid, as it would before
 * planning it itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/context/subtransaction.h"
#include "planner/driver/second_plan.h"
#include "planner/estimate/late_keys.h"

#define NOTES_NAME "SkewsaltPlanNotes"

/* After this many plannings in a row that gain a value nothing, it gets one ever more seldom. */
#define FREE_MISSES 5
#define MAX_SKIPS_LOG2 8

/* A made-up function that a plan depends on, so that we can invalidate it. */
#define HOT_PLAN_MARK 0x5a17ed03

/* The statement that plan_again() is handing to the planner. */
static struct
{
	PlanPurpose purpose;
	const char *source;
	bool is_generic;
} pending;

double
ms_since(instr_time start)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_SUBTRACT(now, start);
	return INSTR_TIME_GET_MILLISEC(now);
}

static void
copy_notes(ExtensibleNode *to, const ExtensibleNode *from)
{
	PlanNotes *copy = memcpy(to, from, sizeof(PlanNotes));
	ListCell *cell;

	copy->node.extnodename = NOTES_NAME;
	copy->query = copyObject(copy->query);
	copy->control = NULL;
	copy->late_keys = list_copy(copy->late_keys);
	foreach(cell, copy->late_keys)
		lfirst(cell) = memcpy(palloc(sizeof(LateKey)), lfirst(cell), sizeof(LateKey));
}

void
register_plan_notes(void)
{
	static const ExtensibleNodeMethods methods = {NOTES_NAME, sizeof(PlanNotes), copy_notes};

	RegisterExtensibleNodeMethods(&methods);
}

/*
 * A plan has no field for an extension's use.  The first entry of its range table is never a join,
 * so core copies that entry's join columns, but neither prints them nor sends them to workers.
 */
PlanNotes *
notes_of(const PlannedStmt *plan)
{
	const List *place =
		plan->rtable ? linitial_node(RangeTblEntry, plan->rtable)->joinaliasvars : NIL;
	ExtensibleNode *node = place ? linitial(place) : NULL;

	return node && IsA(node, ExtensibleNode) && strcmp(node->extnodename, NOTES_NAME) == 0 ?
			   (PlanNotes *) node :
			   NULL;
}

static void
add_notes(PlannedStmt *plan, PlanNotes notes)
{
	PlanNotes *added = palloc_copy(notes);

	added->node = (ExtensibleNode){T_ExtensibleNode, NOTES_NAME};
	linitial_node(RangeTblEntry, plan->rtable)->joinaliasvars = list_make1(added);
}

static bool
is_planned_for_hot_key(const List *late_keys)
{
	foreach_ptr(LateKey, key, late_keys)
	{
		const LateValue *value = find_hot_value(key, NULL);

		if (value && value->is_planned_for)
			return true;
	}
	return false;
}

void
prepare_second_plan(const Statement *statement, bool is_on_trial, double planning_ms)
{
	PlannedStmt *plan = statement->form->plan;
	PlanNotes notes = {.is_on_trial = is_on_trial,
					   .unrecorded_ms = planning_ms,
					   .query = statement->unplanned,
					   .cursor_options = statement->cursor_options,
					   .is_generic = statement->params == NULL,
					   .late_keys = statement->late_keys};

	if ((statement->late_keys == NIL && !is_on_trial) || statement->knows_late_keys)
		return;

	/* Core's estimate sees a setting, so this plan may be our choice for one tenant alone. */
	notes.is_for_hot_key = has_salted_node(plan) && is_planned_for_hot_key(notes.late_keys);
	if (notes.is_for_hot_key)
	{
		PlanInvalItem mark = {T_PlanInvalItem, PROCOID, HOT_PLAN_MARK};

		plan->invalItems = lappend(plan->invalItems, copyObject(&mark));
	}
	add_notes(plan, notes);
}

/* The planner folds only those that are marked constant. */
static ParamListInfo
as_estimates(ParamListInfo params)
{
	ParamListInfo copy = params ? makeParamList(params->numParams) : NULL;

	for (int i = 0; params && i < params->numParams; i++)
	{
		ParamExternData workspace;

		copy->params[i] = params->paramFetch ?
							  *params->paramFetch(params, i + 1, true, &workspace) :
							  params->params[i];
		copy->params[i].pflags = 0;
	}
	return copy;
}

/* A hook that comes before ours may plan a query of its own first. */
PlanPurpose
take_purpose(const char *source, bool *is_generic)
{
	PlanPurpose purpose = source == pending.source ? pending.purpose : PLAN_FIRST;

	if (purpose != PLAN_FIRST)
	{
		*is_generic = pending.is_generic;
		pending.purpose = PLAN_FIRST;
	}
	return purpose;
}

/* Other extensions' hooks hear of this planning as of any.  The plan gets a context of its own. */
PlannedStmt *
plan_again(const QueryDesc *execution, const PlanNotes *first, PlanPurpose purpose)
{
	MemoryContext caller = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "skewsalt second plan", ALLOCSET_DEFAULT_SIZES));
	ParamListInfo generic_params = purpose == PLAN_CONTROL ? NULL : as_estimates(execution->params);
	PlannedStmt *plan;
	instr_time start;

	INSTR_TIME_SET_CURRENT(start);
	pending.purpose = purpose;
	pending.source = execution->sourceText;
	pending.is_generic = first->is_generic;
	PG_TRY();
	{
		plan = pg_plan_query(copyObject(first->query), execution->sourceText, first->cursor_options,
							 first->is_generic ? generic_params : execution->params);
	}
	PG_FINALLY();
	{
		pending.purpose = PLAN_FIRST;
	}
	PG_END_TRY();
	plan->queryId = execution->plannedstmt->queryId;
	add_notes(plan, (PlanNotes){.purpose = purpose,
								.is_on_trial = control_is_on(),
								.unrecorded_ms = ms_since(start),
								.first = execution->plannedstmt,
								.context = CurrentMemoryContext});
	MemoryContextSwitchTo(caller);
	return plan;
}

typedef struct Attempt
{
	const QueryDesc *execution;
	const PlanNotes *notes;
	PlannedStmt *plan;
} Attempt;

/* What a failed planning leaves goes with the subtransaction. */
static void
attempt_plan(void *argument)
{
	Attempt *attempt = argument;
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);

	attempt->plan = plan_again(attempt->execution, attempt->notes, PLAN_FOR_KEYS);
	MemoryContextSetParent(notes_of(attempt->plan)->context, caller);
}

/*
 * To estimate "$1 = 0 OR x > 1 / $1" is to divide, which the first plan never does for zero.  So an
 * error that a value has caused only makes this return NULL.
 */
static PlannedStmt *
try_to_plan_for_keys(const QueryDesc *execution, const PlanNotes *notes)
{
	Attempt attempt = {execution, notes};
	ErrorData *error;

	if (IsInParallelMode() || !(error = call_in_subtransaction(attempt_plan, &attempt, true)))
		return attempt.plan;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_PLPGSQL_ERROR)
		ReThrowError(error);
	FreeErrorData(error);
	return NULL;
}

static PlannedStmt *
plan_for_hot_value(const QueryDesc *execution, PlanNotes *notes, LateValue *value)
{
	PlannedStmt *plan;

	if (value->skips > 0)
	{
		value->skips--;
		return NULL;
	}
	plan = try_to_plan_for_keys(execution, notes);
	if (plan && has_salted_node(plan))
	{
		value->misses = 0;
		return plan;
	}
	if (plan)
	{
		notes->unrecorded_ms += notes_of(plan)->unrecorded_ms;
		MemoryContextDelete(notes_of(plan)->context);
	}
	value->misses = Min(value->misses + 1, FREE_MISSES + MAX_SKIPS_LOG2);
	value->skips = value->misses > FREE_MISSES ? 1 << (value->misses - FREE_MISSES) : 0;
	return NULL;
}

static PlannedStmt *
plan_for_keys(const QueryDesc *execution, PlanNotes *notes)
{
	LateValue *unforeseen = NULL;
	bool is_foreseen = false;

	foreach_ptr(LateKey, key, notes->late_keys)
	{
		LateValue *value = find_hot_value(key, execution->params);

		if (value && value->is_planned_for)
			is_foreseen = true;
		else if (unforeseen == NULL)
			unforeseen = value;
	}
	if (notes->is_for_hot_key && !is_foreseen)
	{
		CallSyscacheCallbacks(PROCOID, HOT_PLAN_MARK);
		return try_to_plan_for_keys(execution, notes);
	}
	return unforeseen ? plan_for_hot_value(execution, notes, unforeseen) : NULL;
}

static PlannedStmt *
choose_plan(const QueryDesc *execution, PlanNotes *notes)
{
	PlannedStmt *second = plan_for_keys(execution, notes);
	PlannedStmt *control = second || notes->is_on_trial ? draw_control(execution, notes) : NULL;

	if (second == NULL)
		return control ? control : execution->plannedstmt;
	if (control)
	{
		MemoryContextDelete(notes_of(second)->context);
		return control;
	}
	notes_of(second)->unrecorded_ms += notes->unrecorded_ms;
	notes->unrecorded_ms = 0;
	return second;
}

void
start_chosen_plan(QueryDesc *execution, int eflags, ExecutorStart_hook_type start)
{
	PlanNotes *notes = notes_of(execution->plannedstmt);
	instr_time began;

	/* The caller has seen from the first plan that it can go back. */
	if (notes && notes->purpose == PLAN_FIRST && !(eflags & EXEC_FLAG_BACKWARD) &&
		ActiveSnapshotSet())
	{
		execution->plannedstmt = choose_plan(execution, notes);
		notes = notes_of(execution->plannedstmt);
	}
	if (notes == NULL || !notes->is_on_trial || (eflags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		start(execution, eflags);
		return;
	}
	INSTR_TIME_SET_CURRENT(began);
	start(execution, eflags);
	notes->unrecorded_ms += ms_since(began);
}

void
release_second_plan(QueryDesc *execution, const PlanNotes *notes)
{
	if (notes == NULL || notes->first == NULL)
		return;
	execution->plannedstmt = notes->first;
	if (notes->context)
		MemoryContextDelete(notes->context);
}
