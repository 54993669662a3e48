/*
 * client.c
 *	  Brings hints into the planner, as a client of its driver.
 *
 * A statement's hints are read and bound before it is planned.  Planning marks those that it
 * follows, and the rest are reported afterwards, so that none can be dropped in silence.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "utils/guc.h"

#include "compat.h"
#include "hints/statement_hints.h"

/*
 * Hints write these variables directly.  A function that runs during planning could save such a
 * value, and core would bring it back later.  So the true values are saved beneath it.
 */
static int
save_planner_settings(void)
{
	static const char *const names[] = {"max_parallel_workers_per_gather",
										"enable_parallel_append",
										"enable_hashjoin",
										"enable_mergejoin",
										"enable_nestloop",
										"enable_sort"};
	int nest_level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(names); i++)
		set_config_option(names[i], GetConfigOption(names[i], false, false), PGC_USERSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return nest_level;
}

static void *
begin_hints(Statement *statement, Query *query)
{
	StatementHints *hints;

	if (statement->refusal != REFUSAL_NONE || statement->source == NULL ||
		!may_have_hints(query, statement->source))
		return NULL;
	hints = bind_hints(query, statement->source);
	if (hints == NULL)
		return NULL;

	/* Another form might not have the joins and blocks that the hints speak of. */
	statement->as_written = statement->is_hinted = true;
	hints->session_max_workers = max_parallel_workers_per_gather;
	hints->session_parallel_append = enable_parallel_append;
	hints->settings_level = save_planner_settings();
	hints->outer = current_hints;
	current_hints = hints;
	return hints;
}

static void
finish_hints(const Form *kept)
{
	restore_aliases(kept->plan);
	kept->plan->dependsOnRole |= current_hints->depends_on_role;
	foreach_ptr(const BoundHint, bound, current_hints->all)
	{
		if (!bound->applied)
			warn_hint_ignored(bound->hint->text, bound->cause);
	}

	/* After an error this is left to the abort, which must restore the user id first. */
	AtEOXact_GUC(true, current_hints->settings_level);
}

static void
end_hints(void)
{
	current_hints = current_hints->outer;
}

const PlannerClient hints_client = {
	.begin = begin_hints,
	.open_table = use_worker_limit_of,
	.begin_join_search = begin_hinted_join_search,
	.end_join_search = end_hinted_join_search,
	.intercept_join = intercept_hinted_join,
	.upper_paths = apply_partition_hint,
	.adjust_options = apply_hint_options,
	.note_verdict = note_hinted_verdict,
	.finish = finish_hints,
	.end = end_hints,
};
