/*
 * driver.c
 *	  Owns core's planner hooks, and leads the nodes and clients through a statement's planning.
 *
 * Each client is first asked whether it follows the statement.  Then come three stages:
 *
 * 1. Rewrite.  Nodes change the query in place, or propose another form of it.
 * 2. Paths.  Core plans each form, and calls our hooks for each rel.  An extension that was loaded
 *	  earlier hears of the rel first, then the nodes in the registry's order, then the clients.
 * 3. Finish.  The nodes, and then the clients, see the plan of the form that was kept.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "utils/memutils.h"

#include "compat.h"
#include "planner/control.h"
#include "planner/driver.h"
#include "planner/exclusion.h"
#include "planner/plan_format.h"
#include "planner/query_search.h"
#include "planner/registry.h"
#include "settings.h"

/* A plan that costs less runs in about the time that it would take to plan another form. */
#define MIN_COST_FOR_OTHER_FORM 1000.0

/* The other form must cost less than this share of the first, as estimates are rough. */
#define OTHER_FORM_MARGIN 0.9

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
refuse_statement(const Query *query, const char *source)
{
	if (!skewsalt_enabled)
		return REFUSAL_DISABLED;
	return is_excluded(query, source) ? REFUSAL_EXCLUDED : REFUSAL_NONE;
}

/* Whether the node is on, for the callback that is about to be called. */
static bool
enter_node(const NodeEntry *entry)
{
	Statement *statement = current_statement;

	statement->node_refusal = statement->refusal;
	if (statement->refusal == REFUSAL_NONE && entry->enabled && !*entry->enabled)
		statement->node_refusal = REFUSAL_NODE_DISABLED;
	return statement->node_refusal == REFUSAL_NONE;
}

/* There is no statement if the library was loaded while core was planning this one. */
static bool
enter_node_for_paths(const NodeEntry *entry)
{
	return current_statement &&
		   (enter_node(entry) || (entry->reports_when_off && current_statement->nclients > 0));
}

static void
drive_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	if (previous_relation_info_hook)
		previous_relation_info_hook(root, relid, inherited, rel);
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
	if (previous_rel_pathlist_hook)
		previous_rel_pathlist_hook(root, rel, relid, rte);
	foreach_entry_with(entry, base_paths)
	{
		if (enter_node_for_paths(entry))
			entry->base_paths(root, rel, relid, rte);
	}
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

static void
drive_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				 RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra)
{
	for (int i = 0; current_statement && i < current_statement->nclients; i++)
	{
		const PlannerClient *client = current_statement->clients[i];

		if (client->intercept_join &&
			client->intercept_join(root, joinrel, outer_rel, inner_rel, jointype, extra))
			return;
	}

	if (previous_join_pathlist_hook)
		previous_join_pathlist_hook(root, joinrel, outer_rel, inner_rel, jointype, extra);
	foreach_entry_with(entry, join_paths)
	{
		if (enter_node_for_paths(entry))
			entry->join_paths(root, joinrel, outer_rel, inner_rel, jointype, extra);
	}
}

static void
drive_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
				  RelOptInfo *output_rel, void *extra)
{
	if (previous_upper_paths_hook)
		previous_upper_paths_hook(root, stage, input_rel, output_rel, extra);

	/* Our nodes partition their input anyway, so they take a partitioned table whole. */
	if (IS_OTHER_REL(output_rel) || current_statement == NULL)
		return;

	foreach_entry_with(entry, upper_paths[stage])
	{
		if (enter_node_for_paths(entry))
			entry->upper_paths[stage](root, input_rel, output_rel, extra);
	}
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

static bool
has_inner_blocks(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			return true;
	}
	return query->hasSubLinks || query->cteList != NIL;
}

/* Returns the other form, or NULL.  Each proposal builds on the last, so there is only one. */
static Query *
rewrite_statement(const Statement *statement, Query *query)
{
	Query *other = NULL;

	if (!has_inner_blocks(query))
		return NULL;
	foreach_entry_with(entry, rewrite)
	{
		if (enter_node(entry))
			entry->rewrite(query);
	}
	foreach_entry_with(entry, other_form)
	{
		if (!statement->as_written && enter_node(entry))
		{
			Query *proposal = entry->other_form(other ? other : query);

			other = proposal ? proposal : other;
		}
	}
	return other;
}

static void
plan_form(Statement *statement, Form *form, Query *query)
{
	statement->form = form;
	form->plan =
		next_planner(query, statement->source, statement->cursor_options, statement->params);
}

/* A cursor is planned for its first rows. */
static Cost
form_cost(const Statement *statement, const Form *form)
{
	const Plan *top = form->plan->planTree;
	double fraction = statement->cursor_options & CURSOR_OPT_FAST_PLAN ? cursor_tuple_fraction : 1;

	return top->startup_cost + fraction * (top->total_cost - top->startup_cost);
}

static bool
is_better_form(const Statement *statement, const Form *other, const Form *first)
{
	int other_disabled = disabled_plan_nodes(other->plan->planTree);
	int first_disabled = disabled_plan_nodes(first->plan->planTree);

	if (other_disabled != first_disabled)
		return other_disabled < first_disabled;
	return form_cost(statement, other) < OTHER_FORM_MARGIN * form_cost(statement, first);
}

/* Leaves statement->form at the one to keep. */
static void
plan_forms(Statement *statement, Form *forms, Query *query, Query *other)
{
	plan_form(statement, &forms[0], other && skewsalt_force ? other : query);
	if (other == NULL || skewsalt_force ||
		form_cost(statement, &forms[0]) < MIN_COST_FOR_OTHER_FORM)
		return;

	plan_form(statement, &forms[1], other);
	if (!is_better_form(statement, &forms[1], &forms[0]))
		statement->form = &forms[0];
}

static void
finish_statement(const Form *kept)
{
	foreach_entry_with(entry, finish)
	{
		if (enter_node(entry))
			entry->finish(kept->plan);
	}
	NOTIFY_CLIENTS(finish, kept);
	stamp_plan_format(kept->plan);
}

static PlannedStmt *
plan_statement(Query *query, const char *source, int cursor_options, ParamListInfo params,
			   Refusal refusal)
{
	Statement *outer_statement = current_statement;
	Form forms[2] = {0};
	Statement statement = {.source = source,
						   .cursor_options = cursor_options,
						   .params = params,
						   .context = CurrentMemoryContext,
						   .refusal = refusal,
						   .began_with_hash_joins = enable_hashjoin,
						   .locks_rows = refusal == REFUSAL_NONE && any_block(query, has_row_marks),
						   .form = &forms[0]};

	current_statement = &statement;
	PG_TRY();
	{
		begin_clients(&statement, query);
		plan_forms(&statement, forms, query, rewrite_statement(&statement, query));
		finish_statement(statement.form);
	}
	PG_FINALLY();
	{
		NOTIFY_CLIENTS(end);
		current_statement = outer_statement;
	}
	PG_END_TRY();
	return statement.form->plan;
}

static PlannedStmt *
drive_planner(Query *query, const char *source, int cursor_options, ParamListInfo params)
{
	Refusal refusal = refuse_statement(query, source);
	Query *control = refusal == REFUSAL_NONE && draw_control() ? copyObject(query) : NULL;
	PlannedStmt *plan = plan_statement(query, source, cursor_options, params, refusal);

	if (control_is_on() && has_salted_node(plan))
	{
		if (control)
			plan = plan_statement(control, source, cursor_options, params, REFUSAL_DISABLED);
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
