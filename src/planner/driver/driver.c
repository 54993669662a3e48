/*
 * driver.c
 *	  Owns core's planner hooks, and leads the nodes and clients through a statement's planning.
 *
 * Each client is first asked whether it follows the statement.  Then come three stages:
 *
 * 1. Rewrite.  Nodes change the query in place.
 * 2. Paths.  Core plans it, and calls our hooks for each rel.  An extension that was loaded
 *	  earlier hears of the rel first, then the nodes in the registry's order, then the clients.
 * 3. Finish.  The nodes adjust the plan.
 *
 * If that plan is dear, each node may propose another form of the best query so far, which goes
 * through the last two stages too.  The clients see the plan of the form that was kept.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "utils/memutils.h"

#include "planner/analysis/query_search.h"
#include "planner/analysis/setting_changes.h"
#include "planner/driver/control.h"
#include "planner/driver/cursors.h"
#include "planner/driver/driver.h"
#include "planner/driver/exclusion.h"
#include "planner/driver/forms.h"
#include "planner/driver/plan_format.h"
#include "planner/driver/registry.h"
#include "planner/guard/error_guard.h"
#include "settings.h"

/* Some of our searches of a statement take time in the square of its query blocks. */
#define MAX_BLOCKS 1000

static const PlannerClient *clients[MAX_PLANNER_CLIENTS];
static int nclients = 0;

/*
 * For each callback, the entries that have it and then NULL, so that a point query skips the rest.
 */
typedef const NodeEntry **Entries;

static struct
{
	Entries rewrite, other_form, column_statistics, base_paths, join_paths, finish;
	Entries upper_paths[UPPERREL_FINAL + 1];
} entries_with;

#define foreach_entry_with(entry, callback)                                                        \
	for (const NodeEntry **next_ = entries_with.callback, *(entry); ((entry) = *next_) != NULL;    \
		 next_++)

#define LIST_ENTRIES_WITH(callback)                                                                \
	do                                                                                             \
	{                                                                                              \
		Entries next = entries_with.callback = MemoryContextAllocZero(                             \
			TopMemoryContext, (node_registry_length + 1) * sizeof(NodeEntry *));                   \
		foreach_node_entry(entry)                                                                  \
		{                                                                                          \
			if (entry->callback)                                                                   \
				*next++ = entry;                                                                   \
		}                                                                                          \
	} while (0)

static planner_hook_type next_planner;
static get_relation_info_hook_type previous_relation_info_hook;
static get_relation_stats_hook_type previous_relation_stats_hook;
static set_rel_pathlist_hook_type previous_rel_pathlist_hook;
static join_search_hook_type previous_join_search_hook;
static set_join_pathlist_hook_type previous_join_pathlist_hook;
static create_upper_paths_hook_type previous_upper_paths_hook;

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

/* Whether the node is on, for the callback that is about to be called. */
static bool
enter_node(const NodeEntry *entry)
{
	Statement *statement = current_statement;

	CHECK_FOR_INTERRUPTS();
	statement->node_refusal = statement->refusal;
	if (statement->refusal == REFUSAL_NONE && entry->enabled && !*entry->enabled)
		statement->node_refusal = REFUSAL_NODE_DISABLED;
	else if (statement->core_exposure && !statement->may_replace_joins &&
			 entry->enabled == &skewsalt_enable_estimates)
		statement->node_refusal = REFUSAL_MAY_FAIL;
	return statement->node_refusal == REFUSAL_NONE;
}

/* There is no statement if the library was loaded while core was planning this one. */
static bool
enter_node_for_paths(const NodeEntry *entry)
{
	return current_statement &&
		   (enter_node(entry) || (entry->reports_when_off && current_statement->nclients > 0));
}

static uint64
add_paths_to_digest(uint64 digest, const List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
		digest = hash_bytes_extended(lfirst(cell), sizeof(Path), digest ^ (uintptr_t) lfirst(cell));
	return digest;
}

/* Tells whether the nodes have changed the rel's size, its paths or their costs. */
static uint64
digest_rel(const RelOptInfo *rel)
{
	if (current_statement == NULL || current_statement->unplanned == NULL ||
		current_statement->form->is_steered)
		return 0;
	return add_paths_to_digest(add_paths_to_digest((uint64) rel->rows, rel->pathlist),
							   rel->partial_pathlist);
}

static void
note_steering(const RelOptInfo *rel, uint64 digest_before)
{
	if (digest_rel(rel) != digest_before)
		current_statement->form->is_steered = true;
}

static void
drive_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	if (previous_relation_info_hook)
		previous_relation_info_hook(root, relid, inherited, rel);

	/* The block may be the body of a function that core has inlined since we searched the query. */
	if (current_statement && has_row_marks(root->parse))
		current_statement->locks_rows = true;
	NOTIFY_CLIENTS(open_table, root);
}

static bool
drive_column_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
						VariableStatData *variable)
{
	if (previous_relation_stats_hook && previous_relation_stats_hook(root, rte, column, variable))
		return true;

	/* This may be called within another node's callback, so it does not enter a node of its own. */
	foreach_entry_with(entry, column_statistics)
	{
		if (entry->column_statistics(root, rte, column, variable))
			return true;
	}
	return false;
}

static void
drive_base_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	uint64 digest;

	if (previous_rel_pathlist_hook)
		previous_rel_pathlist_hook(root, rel, relid, rte);
	if (current_statement && current_statement->core_exposure)
		drop_new_lookups(current_statement->core_exposure, root, rel);
	digest = digest_rel(rel);
	foreach_entry_with(entry, base_paths)
	{
		if (enter_node_for_paths(entry))
			entry->base_paths(root, rel, relid, rte);
	}
	note_steering(rel, digest);
}

static RelOptInfo *
drive_join_search(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	RelOptInfo *top_rel;

	NOTIFY_CLIENTS(begin_join_search, root);
	if (previous_join_search_hook)
		top_rel = previous_join_search_hook(root, levels_needed, initial_rels);
	else if (enable_geqo && levels_needed >= geqo_threshold)
		top_rel = geqo(root, levels_needed, initial_rels);
	else
		top_rel = standard_join_search(root, levels_needed, initial_rels);
	NOTIFY_CLIENTS(end_join_search, root, top_rel);
	return top_rel;
}

/* Whether the node must not hear of this join.  One that reports hears of it as a refusal. */
static bool
keeps_core_join(const NodeEntry *entry, PlannerInfo *root, RelOptInfo *outer_rel,
				RelOptInfo *inner_rel)
{
	Statement *statement = current_statement;

	if (statement->core_exposure == NULL || entry->enabled != &skewsalt_enable_join ||
		statement->node_refusal != REFUSAL_NONE ||
		(statement->may_replace_joins &&
		 is_replaceable_join(statement->core_exposure, root, outer_rel, inner_rel)))
		return false;
	statement->node_refusal = REFUSAL_MAY_FAIL;
	return !entry->reports_when_off || statement->nclients == 0;
}

static void
drive_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				 RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	uint64 digest;

	for (int i = 0; current_statement && i < current_statement->nclients; i++)
	{
		const PlannerClient *client = current_statement->clients[i];

		if (client->intercept_join &&
			client->intercept_join(root, joinrel, outer_rel, inner_rel, jointype, extra))
			return;
	}

	if (previous_join_pathlist_hook)
		previous_join_pathlist_hook(root, joinrel, outer_rel, inner_rel, jointype, extra);
	digest = digest_rel(joinrel);
	foreach_entry_with(entry, join_paths)
	{
		if (enter_node_for_paths(entry) && !keeps_core_join(entry, root, outer_rel, inner_rel))
			entry->join_paths(root, joinrel, outer_rel, inner_rel, jointype, extra);
	}
	note_steering(joinrel, digest);
}

static void
drive_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
				  RelOptInfo *output_rel, void *extra)
{
	uint64 digest;

	if (previous_upper_paths_hook)
		previous_upper_paths_hook(root, stage, input_rel, output_rel, extra);

	/* Our nodes partition their input anyway, so they take a partitioned table whole. */
	if (IS_OTHER_REL(output_rel) || current_statement == NULL)
		return;

	digest = digest_rel(output_rel);
	foreach_entry_with(entry, upper_paths[stage])
	{
		if (enter_node_for_paths(entry))
			entry->upper_paths[stage](root, input_rel, output_rel, extra);
	}
	note_steering(output_rel, digest);
	NOTIFY_CLIENTS(upper_paths, root, stage, input_rel, output_rel, extra);
	if (stage == UPPERREL_FINAL && root->parent_root == NULL)
		current_statement->form->root = root;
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

/* Leaves statement->form at the new form.  Planning uses the query up. */
static Form *
plan_form(Statement *statement, Query *query)
{
	Form *form = statement->form = palloc0(sizeof(Form));

	form->plan =
		next_planner(query, statement->source, statement->cursor_options, statement->params);
	foreach_entry_with(entry, finish)
	{
		if (enter_node(entry))
			entry->finish(form->plan);
	}
	return form;
}

/* Each proposal is judged alone, so that one that loses cannot ride in on another's gain. */
static void
try_other_forms(Statement *statement, const Query *best_query)
{
	Form *written = statement->form;
	Form *best = written;

	foreach_entry_with(entry, other_form)
	{
		Query *query;
		Form *other;

		if (!enter_node(entry) || !is_worth_another_form(best->plan) ||
			(query = entry->other_form(best_query)) == NULL)
			continue;
		other = plan_form(statement, copyObject(query));
		if (is_better_form(other->plan, best->plan) && !adds_checks(other->plan, written->plan))
		{
			best = other;
			best->is_steered = true;
			best_query = query;
		}
	}
	if (best != written)
		inherit_checks(best->plan, written->plan);
	statement->form = best;
}

/* Leaves statement->form at the one to keep. */
static void
plan_forms(Statement *statement, Query *query)
{
	Query *unplanned = NULL;

	if (statement->refusal == REFUSAL_NONE && statement->nblocks > 1)
	{
		foreach_entry_with(entry, rewrite)
		{
			if (enter_node(entry))
				entry->rewrite(query);
		}
		if (!statement->as_written && may_have_other_forms(query))
			unplanned = copyObject(query);
	}
	plan_form(statement, query);
	if (unplanned && !statement->locks_rows)
		try_other_forms(statement, unplanned);
}

/* No node and no client hears of it. */
static Form *
plan_core_form(Statement *statement, Query *query)
{
	Statement unheard = {.source = statement->source,
						 .cursor_options = statement->cursor_options,
						 .params = statement->params,
						 .context = statement->context,
						 .refusal = REFUSAL_DISABLED};
	Form *form;

	current_statement = &unheard;
	form = plan_form(&unheard, query);
	current_statement = statement;
	return form;
}

Form *
core_form(void)
{
	Statement *statement = current_statement;

	if (statement->core_form == NULL && statement->unplanned != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(statement->context);

		statement->core_form = plan_core_form(statement, copyObject(statement->unplanned));
		MemoryContextSwitchTo(caller);
	}
	return statement->core_form;
}

static bool
is_safe_with_core_joins(Statement *statement, Query *query, const Exposure *cores,
						bool may_replace_joins)
{
	statement->as_written = true;
	statement->core_exposure = cores;
	statement->may_replace_joins = may_replace_joins;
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

/* The request is a Statement whose planning has not begun. */
static PlannedStmt *
plan_statement(Query *query, const Statement *request)
{
	Statement *outer_statement = current_statement;
	Statement statement = *request;

	statement.locks_rows = statement.refusal == REFUSAL_NONE && any_block(query, has_row_marks);
	current_statement = &statement;
	PG_TRY();
	{
		bool is_guarded;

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

static PlannedStmt *
plan_as_core(Query *query, const Statement *request)
{
	Statement disabled = *request;

	disabled.refusal = REFUSAL_DISABLED;
	return plan_statement(query, &disabled);
}

/* A cursor must be able to do all that it could with core's plan, which only that plan tells. */
static PlannedStmt *
plan_cursor(Query *query, const Statement *request)
{
	PlannedStmt *core = plan_as_core(copyObject(query), request);
	List *tables = tables_with_current_row(core);
	Statement cursor = *request;
	PlannedStmt *plan;

	/* Scans that must stay as they are leave us nothing but their subqueries. */
	if (tables != NIL && core->subplans == NIL)
		return core;
	cursor.as_written = tables != NIL;
	if (scrolls_by_default(core, cursor.cursor_options))
		cursor.cursor_options |= CURSOR_OPT_SCROLL;
	plan = plan_statement(query, &cursor);
	return list_difference_oid(tables, tables_with_current_row(plan)) == NIL ? plan : core;
}

static PlannedStmt *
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

bool
driver_hears_joins_first(void)
{
	return set_join_pathlist_hook == drive_join_paths;
}

void
add_planner_client(const PlannerClient *client)
{
	Assert(nclients < MAX_PLANNER_CLIENTS);
	clients[nclients++] = client;
}

void
install_planner_driver(void)
{
	foreach_node_entry(entry)
	{
		if (entry->scan_methods)
			RegisterCustomScanMethods(entry->scan_methods);
	}

	LIST_ENTRIES_WITH(rewrite);
	LIST_ENTRIES_WITH(other_form);
	LIST_ENTRIES_WITH(column_statistics);
	LIST_ENTRIES_WITH(base_paths);
	LIST_ENTRIES_WITH(join_paths);
	LIST_ENTRIES_WITH(finish);
	for (int stage = 0; stage <= UPPERREL_FINAL; stage++)
		LIST_ENTRIES_WITH(upper_paths[stage]);

	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = drive_planner;
	previous_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = drive_relation_info;
	previous_relation_stats_hook = get_relation_stats_hook;
	get_relation_stats_hook = drive_column_statistics;
	previous_rel_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = drive_base_paths;
	previous_join_search_hook = join_search_hook;
	join_search_hook = drive_join_search;
	previous_join_pathlist_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = drive_join_paths;
	previous_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = drive_upper_paths;
}
