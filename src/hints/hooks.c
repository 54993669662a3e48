/*
 * hooks.c
 *	  Brings hints into the planner.
 *
 * A statement's hints are read and bound before it is planned.  Planning marks those that it
 * follows, and the rest are reported afterwards, so that none can be dropped in silence.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "hints/binding.h"
#include "hints/coalesce.h"
#include "hints/comments.h"
#include "hints/hooks.h"
#include "hints/join_hints.h"
#include "hints/repartition_hints.h"
#include "hints/salted_hints.h"
#include "planner/exchange_paths.h"
#include "settings.h"

static planner_hook_type next_planner;
static get_relation_info_hook_type previous_relation_info_hook;
static create_upper_paths_hook_type previous_upper_paths_hook;

static void
finish_statement(const StatementHints *hints, PlannedStmt *plan)
{
	ListCell *cell;

	finish_exchange_nodes(hints->exchange_nodes);
	plan->dependsOnRole |= hints->depends_on_role;
	foreach(cell, hints->all)
	{
		const BoundHint *bound = lfirst(cell);

		if (!bound->applied)
			warn_hint_ignored(bound->hint->text, bound->cause);
	}
}

/* Planning nests when it evaluates a function.  The inner statement has its own hints or none. */
static PlannedStmt *
plan_with_hints(StatementHints *hints, Query *query, const char *source, int cursor_options,
				ParamListInfo params)
{
	StatementHints *outer_hints = current_hints;
	int max_workers = max_parallel_workers_per_gather;
	bool parallel_append = enable_parallel_append;
	PlannedStmt *plan;

	if (hints)
	{
		hints->session_max_workers = max_workers;
		hints->session_parallel_append = parallel_append;
	}
	current_hints = hints;
	PG_TRY();
	{
		plan = next_planner(query, source, cursor_options, params);
	}
	PG_FINALLY();
	{
		current_hints = outer_hints;
		max_parallel_workers_per_gather = max_workers;
		enable_parallel_append = parallel_append;
	}
	PG_END_TRY();

	if (hints)
		finish_statement(hints, plan);
	return plan;
}

static PlannedStmt *
hinted_planner(Query *query, const char *source, int cursor_options, ParamListInfo params)
{
	StatementHints *hints = NULL;

	if (skewsalt_enabled && source && may_have_hints(query, source))
		hints = bind_hints(query, source);
	if (hints || current_hints)
		return plan_with_hints(hints, query, source, cursor_options, params);
	return next_planner(query, source, cursor_options, params);
}

static void
hinted_relation_info(PlannerInfo *root, Oid relid, bool inherited, RelOptInfo *rel)
{
	if (previous_relation_info_hook)
		previous_relation_info_hook(root, relid, inherited, rel);
	if (current_hints)
		use_worker_limit_of(root);
}

static void
hinted_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
				   RelOptInfo *output_rel, void *extra)
{
	if (previous_upper_paths_hook)
		previous_upper_paths_hook(root, stage, input_rel, output_rel, extra);
	if (current_hints == NULL)
		return;
	apply_repartition_hint(root, stage, input_rel, output_rel, extra);
	if (stage == UPPERREL_FINAL)
		finish_coalesced_block(root, output_rel);
}

void
install_hint_hooks(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = hinted_planner;
	previous_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = hinted_relation_info;
	previous_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = hinted_upper_paths;
	RegisterCustomScanMethods(&salted_exchange_scan_methods);
	install_join_hints();
	install_salted_hints();
}
