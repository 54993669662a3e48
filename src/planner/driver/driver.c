/*
 * driver.c
 *	  Decides how often a statement is planned, and which of its plans is returned.
 *
 * The stages of one planning are in forms.c.  See also ../README.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "planner/analysis/plan_walk.h"
#include "planner/analysis/query_search.h"
#include "planner/analysis/row_locks.h"
#include "planner/analysis/setting_changes.h"
#include "planner/context/nodes.h"
#include "planner/driver/driver.h"
#include "planner/driver/passes.h"
#include "planner/guard/error_guard.h"
#include "settings.h"

/* Some of our searches of a statement take time in the square of its query blocks. */
#define MAX_BLOCKS 1000

static const PlannerClient *clients[MAX_PLANNER_CLIENTS];
static int nclients = 0;

void
add_planner_client(const PlannerClient *client)
{
	Assert(nclients < MAX_PLANNER_CLIENTS);
	clients[nclients++] = client;
}

static Plan *
note_salted_node(Plan *plan, void *found)
{
	*(bool *) found |= entry_of_plan(plan) != NULL;
	return plan;
}

bool
has_salted_node(PlannedStmt *plan)
{
	bool found = false;

	walk_statement(plan, note_salted_node, &found);
	return found;
}

/* Why the whole statement is left to core, if it is. */
static Refusal
refuse_statement(const Query *query, const Statement *statement)
{
	if (!skewsalt_enabled)
		return REFUSAL_DISABLED;
	if (is_excluded(query, statement->source))
		return REFUSAL_EXCLUDED;
	if (statement->nblocks > MAX_BLOCKS)
		return REFUSAL_LARGE_STATEMENT;
	if (depends_on_changing_settings(query, statement->cursor_options))
		return REFUSAL_CHANGING_SETTINGS;
	return REFUSAL_NONE;
}

static void
begin_clients(Statement *statement, Query *query)
{
	for (int i = 0; i < nclients; i++)
	{
		void *state = clients[i]->begin(statement, query);

		if (state)
		{
			statement->clients[statement->nclients] = clients[i];
			statement->client_states[statement->nclients++] = state;
		}
	}
}

static bool
is_safe_with_core_joins(Statement *statement, Query *query, const Exposure *cores,
						bool may_replace_joins)
{
	statement->as_written = true;
	statement->core_exposure = cores;
	statement->may_replace_joins = may_replace_joins;
	statement->unsafe_passes = may_replace_joins ? 0 : PASS_ESTIMATES;
	plan_forms(statement, copyObject(query));
	return exposes_no_more(find_exposure(statement->form->root), cores);
}

/*
 * Replaces statement->form if it could raise an error that core's plan would not.  Each attempt
 * stays closer to that plan: first its joins may be replaced only in their places, then
 * none of its joins, and at last nothing.
 */
static void
guard_errors(Statement *statement, Query *query)
{
	Exposure *ours;
	Exposure *cores;
	Form *core;

	/* Most short queries get core's own plan.  Another extension's planner may have made no paths.
	 */
	if (statement->form->root == NULL ||
		!(statement->form->is_steered || has_salted_node(statement->form->plan)))
		return;
	ours = find_exposure(statement->form->root);
	if (!ours->needs_proof)
		return;
	core = core_form();
	cores = find_exposure(core->root);
	if (exposes_no_more(ours, cores) ||
		(cores->replaceable != NIL && is_safe_with_core_joins(statement, query, cores, true)) ||
		is_safe_with_core_joins(statement, query, cores, false))
		return;
	statement->form = core;
}

/* Hints and the settings for tests ask for a plan of their own. */
static bool
needs_guard(const Statement *statement, const Query *query)
{
	return statement->refusal == REFUSAL_NONE && !statement->is_hinted && !skewsalt_force &&
		   skewsalt_debug_loop_rows < 0 && may_fail_by_plan(query);
}

/* In a block of one table, core's own paths tell whether it would stop early. */
static bool
may_ask_about_stops(const Statement *statement, const Query *query)
{
	return statement->refusal == REFUSAL_NONE && !statement->is_hinted &&
		   (statement->nblocks > 1 || (query->limitCount && list_length(query->rtable) > 1));
}

PlannedStmt *
plan_statement(Query *query, const Statement *request)
{
	Statement *outer_statement = current_statement;
	Statement statement = *request;

	current_statement = &statement;
	PG_TRY();
	{
		bool is_guarded;

		if (statement.refusal == REFUSAL_NONE)
			find_row_locks(query);
		begin_clients(&statement, query);
		is_guarded = needs_guard(&statement, query);
		if (is_guarded || may_ask_about_stops(&statement, query))
			statement.unplanned = copyObject(query);
		plan_forms(&statement, query);
		if (is_guarded)
			guard_errors(&statement, statement.unplanned);
		NOTIFY_CLIENTS(finish, statement.form);
		stamp_plan_format(statement.form->plan);
	}
	PG_FINALLY();
	{
		current_statement = &statement; /* an error may have come from core_form() */
		NOTIFY_CLIENTS(end);
		current_statement = outer_statement;
	}
	PG_END_TRY();
	return statement.form->plan;
}

PlannedStmt *
plan_as_core(Query *query, const Statement *request)
{
	Statement disabled = *request;

	disabled.refusal = REFUSAL_DISABLED;
	return plan_statement(query, &disabled);
}

PlannedStmt *
drive_planner(Query *query, const char *source, int cursor_options, ParamListInfo params)
{
	Statement request = {.source = source,
						 .cursor_options = cursor_options,
						 .params = params,
						 .context = CurrentMemoryContext,
						 .nblocks = skewsalt_enabled ? count_blocks(query) : 0,
						 .began_with_hash_joins = enable_hashjoin};
	Query *control;
	PlannedStmt *plan;

	request.refusal = refuse_statement(query, &request);
	if (request.refusal != REFUSAL_NONE)
		return plan_statement(query, &request);

	/* The cursors of SQL and of PL/pgSQL ask for a fast start. */
	control = draw_control() ? copyObject(query) : NULL;
	plan = cursor_options & CURSOR_OPT_FAST_PLAN ? plan_cursor(query, &request) :
												   plan_statement(query, &request);
	if (control_is_on() && has_salted_node(plan))
	{
		if (control)
			plan = plan_as_core(control, &request);
		mark_drawn_plan(plan, control != NULL);
	}
	return plan;
}
