/*
 * driver.c
 *	  Decides how often a statement is planned, and which of its plans is returned.
 *
 * The stages of one planning are in forms.c.  See also ../README.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/plan_walk.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/nodes.h"
#include "planner/cost/margins.h"
#include "planner/driver/second_plan.h"
#include "planner/guard/error_guard.h"
#include "settings.h"

/* Some of our searches of a statement take time in the square of its query blocks. */
#define MAX_BLOCKS 1000

/* Core's own limit for a search that is quick: the default of join_collapse_limit. */
#define MAX_TABLES_SEARCHED_TWICE 8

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

/* Whether it reads one table or list at most, and does nothing with the rows but return them. */
static bool
is_bare_scan(const Query *query)
{
	const List *from = query->jointree ? query->jointree->fromlist : NIL;
	const RangeTblRef *first = from ? linitial(from) : NULL;

	if (first && (list_length(from) > 1 || !IsA(first, RangeTblRef) ||
				  rt_fetch(first->rtindex, query->rtable)->rtekind == RTE_SUBQUERY))
		return false;
	return !(query->hasAggs || query->hasWindowFuncs || query->groupClause || query->groupingSets ||
			 query->distinctClause || query->sortClause || query->setOperations || query->cteList);
}

/* No pass has work for a list of rows to insert, and to search a long one would take a while. */
static bool
only_inserts_values(const Query *query)
{
	return query->commandType == CMD_INSERT && !query->hasSubLinks && is_bare_scan(query);
}

static bool
joins_many_tables(const Query *block)
{
	int ntables = 0;

	foreach_node(RangeTblEntry, entry, block->rtable)
		ntables += entry->rtekind != RTE_JOIN && entry->inFromCl;
	return ntables > MAX_TABLES_SEARCHED_TWICE;
}

static void
examine_statement(const Query *query, Statement *request)
{
	Dependence dependence = find_dependence(query, request->cursor_options);

	request->nblocks = list_length(dependence.blocks);
	foreach_node(Query, block, dependence.blocks)
	{
		request->has_inner_tables |= block != query && block->rtable != NIL;
		request->has_other_forms |= has_part_to_rewrite(block);
		request->joins_many_tables |= joins_many_tables(block);
	}
	request->row_locks = find_row_locks(dependence.blocks, request->has_inner_tables);
	if (request->nblocks > MAX_BLOCKS)
		request->refusal = REFUSAL_LARGE_STATEMENT;
	else if (dependence.on_changing_settings)
		request->refusal = REFUSAL_CHANGING_SETTINGS;
	request->doubtful_parents = dependence.on_children_of;

	/* A cursor's plan decides what it can do, so it gets no other. */
	if (!(request->cursor_options & CURSOR_OPT_FAST_PLAN))
		request->seeks_late_keys = (dependence.on_parameters && request->params == NULL) ||
								   (dependence.on_identity && !is_bare_scan(query));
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

/* No pass and no client hears of it. */
static Form *
plan_core_form(Statement *statement)
{
	Statement unheard = {.source = statement->source,
						 .cursor_options = statement->cursor_options,
						 .params = statement->is_second_plan ? NULL : statement->params,
						 .context = statement->context,
						 .unplanned = statement->unplanned,
						 .is_hinted = statement->is_hinted,
						 .refusal = REFUSAL_DISABLED};

	current_statement = &unheard;
	begin_form(copyObject(statement->unplanned));
	current_statement = statement;
	return unheard.form;
}

static bool
joins_need_guard(const Statement *statement, const Query *query)
{
	/* Hints and the settings for tests ask for joins of their own. */
	if (statement->is_hinted || skewsalt_force || skewsalt_debug_loop_rows >= 0)
		return false;
	return may_fail_by_plan(query) ||
		   (statement->knows_late_keys && has_effects((Node *) query->jointree, EFFECTS_ANY_ERROR));
}

/* In the exposed blocks the joins of core's plan, and elsewhere any that core or we have found. */
static List *
joins_to_follow(const Statement *statement, const Form *core)
{
	List *joins = NIL;

	foreach_ptr(InputPair, pair,
				list_concat(list_concat_copy(core->joins, statement->core_exposure->joins),
							list_concat_copy(statement->known_joins, statement->form->joins)))
	{
		bool is_pinned = statement->caution >= KEEP_JOIN_ORDER &&
						 is_among_blocks(statement->exposed_blocks, pair->root);

		if (is_pinned == (pair->method != T_Invalid))
			joins = list_append_unique_ptr(joins, pair);
	}
	return joins;
}

/*
 * Replaces statement->form if it could raise an error that core's plan would not.  Each attempt
 * stays closer to that plan, and the last resort is the plan itself.  core may be NULL.
 */
static void
guard_errors(Statement *statement, Form *core)
{
	bool guards_joins;
	bool guards_stops;
	Exposure *ours;
	Exposure *cores;

	/* Most short queries get core's own plan.  Another extension's planner may make no paths. */
	if (statement->form->root == NULL ||
		!(statement->form->is_steered || statement->knows_late_keys ||
		  has_salted_node(statement->form->plan)))
		return;
	guards_joins = joins_need_guard(statement, statement->unplanned);
	guards_stops = may_stop_before_failure(statement->unplanned, statement->nblocks);
	if (!guards_joins && !guards_stops)
		return;
	ours = find_exposure(statement->form->root);
	if (!guards_stops && !ours->needs_proof)
		return;
	core = core ? core : plan_core_form(statement);
	statement->core_exposure = cores = find_exposure(core->root);
	statement->as_written = true;

	for (;;)
	{
		List *exposed = guards_joins ? find_exposed_blocks(ours, cores) : NIL;
		bool has_stops = keeps_stops(ours, cores);

		if (exposed == NIL && has_stops)
			return;

		/* What still differs once our nodes have left the stops alone, a hint has asked for. */
		if (statement->is_hinted && statement->caution == KEEP_STOPS)
			return;
		if (statement->caution == (core->plan->subplans ? KEEP_PATHS : KEEP_JOINS) ||
			!(statement->is_hinted || is_worth_planning_again(core) ||
			  is_worth_planning_again(statement->form)))
			break;
		if (statement->caution == KEEP_NOTHING && !has_stops)
			statement->caution = KEEP_STOPS;
		else if (statement->caution < KEEP_JOIN_ORDER && exposed != NIL &&
				 cores->replaceable != NIL)
			statement->caution = KEEP_JOIN_ORDER;
		else
			statement->caution = Max(statement->caution + 1, KEEP_JOINS);
		statement->exposed_blocks = list_concat(statement->exposed_blocks, exposed);
		statement->known_joins = joins_to_follow(statement, core);
		plan_forms(statement, copyObject(statement->unplanned));
		ours = find_exposure(statement->form->root);
	}
	statement->form = core;
}

/* A hint, a corrected estimate or another form may have changed it, and left no node of ours. */
static bool
differs_from_core(Statement *statement)
{
	const Form *ours = statement->form;

	return has_salted_node(ours->plan) ||
		   ((ours->is_steered || statement->is_hinted) &&
			shape_of_plan(ours->plan) != shape_of_plan(plan_core_form(statement)->plan));
}

/*
 * The guard will want core's plan, so that is made first, and ours follows its joins unless it runs
 * long enough to repay a second search.  Hot keys may show that only once we have planned it.
 */
static Form *
plan_after_core(Statement *statement, Query *query)
{
	Form *core = plan_core_form(statement);
	Cost least = REPLANNED_PAIR_COST * core->npairs;

	if (core->plan->planTree->total_cost < least)
	{
		statement->known_joins = list_copy(core->joins);
		plan_forms(statement, query);
		if (statement->form->plan->planTree->total_cost < least)
			return core;
		statement->known_joins = NIL;
	}
	plan_forms(statement, copyObject(statement->unplanned));
	return core;
}

/* The names of a wide table's columns are most of a short query, and only hints change them. */
static Query *
copy_without_names(const Query *query)
{
	Query shell = *query;
	Query *copy;

	shell.rtable = NIL;
	copy = copyObject(&shell);
	foreach_node(RangeTblEntry, entry, query->rtable)
	{
		RangeTblEntry nameless = *entry;

		nameless.eref = NULL;
		copy->rtable = lappend(copy->rtable, copyObject(&nameless));
		llast_node(RangeTblEntry, copy->rtable)->eref = entry->eref;
	}
	return copy;
}

/* Leaves statement->form at the plan to return. */
static void
plan_safely(Statement *statement, Query *query)
{
	bool is_ours = statement->refusal == REFUSAL_NONE && !only_inserts_values(query);
	bool may_be_on_trial = is_ours && control_is_on() && !statement->knows_late_keys;
	double planning_ms = 0;
	instr_time start = {0};
	Query *without_hints = NULL;
	Form *core = NULL;

	if (may_be_on_trial)
	{
		INSTR_TIME_SET_CURRENT(start);
		without_hints = copyObject(query);
	}
	begin_clients(statement, query);
	statement->seeks_late_keys &= !statement->is_hinted;

	/* Where there is a copy in any case, the search for what can fail waits until we need it. */
	if (may_be_on_trial && !statement->is_hinted)
		statement->unplanned = without_hints;
	else if (is_ours &&
			 (may_be_on_trial || statement->seeks_late_keys || statement->doubtful_parents ||
			  statement->has_other_forms || joins_need_guard(statement, query) ||
			  may_stop_before_failure(query, statement->nblocks)))
		statement->unplanned = statement->is_hinted ? copyObject(query) : copy_without_names(query);
	if (statement->unplanned && statement->joins_many_tables && joins_need_guard(statement, query))
		core = plan_after_core(statement, query);
	else
		plan_forms(statement, query);
	if (statement->unplanned == NULL)
		return;

	guard_errors(statement, core);

	/* There may be thousands of partitions, so only a plan with our nodes is worth the search. */
	if (statement->doubtful_parents && has_salted_node(statement->form->plan) &&
		children_may_change_settings(statement->doubtful_parents, statement->form->plan))
	{
		statement->refusal = REFUSAL_CHANGING_SETTINGS;
		statement->known_joins = NIL;
		plan_forms(statement, copyObject(statement->unplanned));
		return;
	}
	if (may_be_on_trial)
	{
		planning_ms = ms_since(start);
		statement->unplanned = without_hints; /* which have changed the query */
	}
	prepare_second_plan(statement, may_be_on_trial && differs_from_core(statement), planning_ms);
}

PlannedStmt *
plan_statement(Query *query, const Statement *request)
{
	Statement *outer_statement = current_statement;
	Statement statement = *request;

	current_statement = &statement;
	PG_TRY();
	{
		plan_safely(&statement, query);
		NOTIFY_CLIENTS(finish, statement.form);
		stamp_plan_format(statement.form->plan);
	}
	PG_FINALLY();
	{
		current_statement = &statement; /* an error may have come from plan_core_form() */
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

static PlannedStmt *
plan_request(Query *query, const char *source, int cursor_options, ParamListInfo params)
{
	bool is_generic = false;
	PlanPurpose purpose = take_purpose(source, &is_generic);
	Statement request = {.source = source,
						 .cursor_options = cursor_options,
						 .params = params,
						 .context = CurrentMemoryContext,
						 .nblocks = 1,
						 .began_with_hash_joins = enable_hashjoin,
						 .may_be_pinned =
							 planner_hook != drive_planner || next_planner != standard_planner,
						 .knows_late_keys = purpose == PLAN_FOR_KEYS || control_suspended,
						 .is_second_plan = is_generic};

	if (purpose == PLAN_CONTROL || !skewsalt_enabled)
		request.refusal = REFUSAL_DISABLED;
	else if (is_excluded(query, source))
		request.refusal = REFUSAL_EXCLUDED;
	else if (!only_inserts_values(query))
		examine_statement(query, &request);

	/* The cursors of SQL and of PL/pgSQL ask for a fast start. */
	return request.refusal == REFUSAL_NONE && (cursor_options & CURSOR_OPT_FAST_PLAN) ?
			   plan_cursor(query, &request) :
			   plan_statement(query, &request);
}

PlannedStmt *
drive_planner(Query *query, const char *source, int cursor_options, ParamListInfo params)
{
	/* While there is no current statement, our other hooks return at once. */
	if (!skewsalt_enabled && current_statement == NULL && !control_suspended)
		return next_planner(query, source, cursor_options, params);
	return plan_request(query, source, cursor_options, params);
}
