/*
 * client.c
 *	  Brings hints into the planner, as a client of its driver.
 *
 * A statement's hints are read and bound before it is planned.  Planning marks those that it
 * follows, and the rest are reported afterwards, so that none can be dropped in silence.
 *
 * COALESCE caps the workers of its query block, and of the blocks inside it.  Core's paths take
 * their limit from max_parallel_workers_per_gather, so that variable follows the planner from block
 * to block.  It is set when a block opens a table, and again for the parent when a block is done.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"

#include "compat.h"
#include "hints/statement_hints.h"
#include "planner/exchange/exchange_paths.h"
#include "stats/hot_keys.h"

/* A NULL root stands for the session. */
static int
block_max_workers(const PlannerInfo *root)
{
	int workers = current_hints->session_max_workers;

	for (; root != NULL; root = root->parent_root)
	{
		const BoundHint *coalesce = find_hint(block_hints(root), HINT_COALESCE);

		if (coalesce)
			workers = Min(workers, coalesce->hint->count - 1);
	}
	return workers;
}

static void
use_worker_limit_of(PlannerInfo *root)
{
	max_parallel_workers_per_gather = block_max_workers(root);

	/* Parallel Append assumes that a parallel statement may have at least one worker. */
	enable_parallel_append = current_hints->session_parallel_append &&
							 (root == NULL || max_parallel_workers_per_gather > 0);
}

static void
finish_coalesced_block(PlannerInfo *root, RelOptInfo *final_rel)
{
	/* Under its parent's Gather, the block would have as many participants as the parent. */
	if (root->parent_root && block_max_workers(root) < block_max_workers(root->parent_root))
	{
		final_rel->consider_parallel = false;
		final_rel->partial_pathlist = NIL;
		foreach_ptr(Path, path, final_rel->pathlist)
			path->parallel_safe = false;
	}
	use_worker_limit_of(root->parent_root);
}

static RepartitionPlan
describe_exchange(const PlannerInfo *root, const BoundHint *bound)
{
	bool by_range = bound->hint->kind == HINT_REPARTITION_BY_RANGE;
	RepartitionPlan plan = {.scheme = SCHEME_ROUND_ROBIN,
							.npartitions = bound->hint->count,
							.rebalance = bound->hint->kind == HINT_REBALANCE,
							.keys = palloc(list_length(bound->keys) * sizeof(SortKeySpec))};

	foreach_ptr(SortGroupClause, key, bound->keys)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(key, root->processed_tlist);

		plan.scheme = by_range ? SCHEME_RANGE : SCHEME_HASH;
		plan.keys[plan.nkeys++] =
			(SortKeySpec){entry->resno - 1, by_range ? key->sortop : key->eqop,
						  exprCollation((Node *) entry->expr)};
	}
	return plan;
}

/* Under EXISTS, core drops the select list, or replaces it with one that has no references. */
static bool
has_lost_keys(const PlannerInfo *root, const BoundHint *bound)
{
	foreach_node(TargetEntry, entry, root->processed_tlist)
	{
		if (entry->ressortgroupref != 0)
			return false;
	}
	return bound->keys != NIL;
}

static void
repartition(PlannerInfo *root, BoundHint *bound, RelOptInfo *final_rel, bool has_limit)
{
	if (find_hint(block_hints(root), HINT_NO_SKEW))
		bound->cause = "NO_SKEW overrides it";
	else if (root->parse->rowMarks != NIL)
		bound->cause = "its query block locks rows";
	else if (has_lost_keys(root, bound))
		bound->cause = "EXISTS has no use for its columns";
	else
	{
		require_exchange(root, final_rel, has_limit ? NULL : bound->unordered_rel,
						 describe_exchange(root, bound));
		bound->applied = true;
	}
}

static void
apply_partition_hint(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
					 RelOptInfo *output_rel, void *extra)
{
	foreach_ptr(BoundHint, bound, block_hints(root))
	{
		if (stage == (root->parse->sortClause ? UPPERREL_ORDERED : UPPERREL_FINAL))
			bound->unordered_rel = input_rel;
		if (stage == UPPERREL_FINAL && bound->hint->kind == HINT_COALESCE)
			bound->applied = true;
		else if (stage == UPPERREL_FINAL && is_partitioning_hint(bound->hint))
			repartition(root, bound, output_rel, ((FinalPathExtraData *) extra)->limit_needed);
	}
	if (stage == UPPERREL_FINAL)
		finish_coalesced_block(root, output_rel);
}

/* Whether the rel is made only of relations from blocks with NO_SKEW. */
static bool
is_all_no_skew(PlannerInfo *root, const RelOptInfo *rel)
{
	Relids relids = bms_intersect(parent_relids(rel), root->all_baserels);

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		if (!find_hint(relation_hints(root, relid), HINT_NO_SKEW))
			return false;
	}
	return !bms_is_empty(relids);
}

/* The keys of the GROUP BY or DISTINCT that reads this rel. */
static List *
grouping_keys(PlannerInfo *root, const RelOptInfo *input_rel)
{
	bool is_distinct = IS_UPPER_REL(input_rel) || root->parse->groupClause == NIL;

	return get_sortgrouplist_exprs(is_distinct ? distinct_clauses(root) : grouping_clauses(root),
								   root->processed_tlist);
}

/* Copies of a hint's DeclaredSkews, for the relation as the planner numbers it. */
static List *
place_declared_skew(List *declared, int relid, bool with_values)
{
	List *placed = NIL;

	foreach_ptr(const DeclaredSkew, skew, declared)
	{
		placed = lappend(placed, palloc_copy((DeclaredSkew){relid, skew->attnum,
															with_values ? skew->values : NIL}));
	}
	return placed;
}

/* The values would only slow the answer down. */
bool
skew_covers_keys(PlannerInfo *root, List *declared, int relid, List *keys)
{
	return declared != NIL && keys != NIL &&
		   estimate_key_skew(root, keys, place_declared_skew(declared, relid, false)).declared;
}

static List *
skew_hints_on(PlannerInfo *root, List *keys)
{
	List *hints = NIL;

	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
		{
			if (skew_covers_keys(root, bound->skew, relid, keys))
				hints = lappend(hints, bound);
		}
	}
	return hints;
}

static void
apply_hint_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
				   PathOptions *options)
{
	options->max_workers = Min(options->max_workers, block_max_workers(root));

	/* A setting that is off is the more useful reason to give, so it stays. */
	if (options->forbidden == REFUSAL_NONE &&
		(find_hint(block_hints(root), HINT_NO_SKEW) ||
		 (inner_rel && (is_all_no_skew(root, outer_rel) || is_all_no_skew(root, inner_rel)))))
		options->forbidden = REFUSAL_HINT;
	if (inner_rel)
		apply_forced_method(options);
	else if (outer_rel && skew_hints_on(root, grouping_keys(root, outer_rel)) != NIL)
		options->required = true;

	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
			options->declared_skew =
				list_concat(options->declared_skew, place_declared_skew(bound->skew, relid, true));
	}
}

static void
note_hinted_verdict(const Verdict *verdict)
{
	bool is_window =
		verdict->operation == OPERATION_WINDOW ||
		(verdict->operation == OPERATION_DISTINCT && verdict->root->parse->hasDistinctOn);

	if (verdict->operation == OPERATION_JOIN)
	{
		note_join_refusal(verdict->refusal);
		return;
	}
	foreach_ptr(BoundHint, bound,
				verdict->outer_keys ? skew_hints_on(verdict->root, verdict->outer_keys) : NIL)
	{
		bound->applied |= verdict->refusal == REFUSAL_NONE;
		bound->cause =
			psprintf("%s \"%s\": %s",
					 is_window ? "SaltedWindow cannot partition" : "SaltedAggregate cannot group",
					 bound->relation, refusal_text(verdict->refusal)->cause);
	}
}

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
