/*
 * hooks.c
 *	  Owns core's planner hooks, and calls the passes and the clients from them.
 *
 * An extension that was loaded earlier hears of each rel first, then the passes, then the clients.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "optimizer/geqo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"

#include "compat.h"
#include "planner/analysis/row_locks.h"
#include "planner/driver/driver.h"
#include "planner/driver/passes.h"
#include "planner/estimate/late_keys.h"
#include "planner/guard/error_guard.h"
#include "planner/join/join_paths.h"
#include "planner/rewrite/rewrites.h"

static get_relation_info_hook_type previous_relation_info_hook;
static get_relation_stats_hook_type previous_relation_stats_hook;
static set_rel_pathlist_hook_type previous_rel_pathlist_hook;
static join_search_hook_type previous_join_search_hook;
static set_join_pathlist_hook_type previous_join_pathlist_hook;
static create_upper_paths_hook_type previous_upper_paths_hook;

static uint64
add_paths_to_digest(uint64 digest, const List *paths)
{
	foreach_ptr(const Path, path, paths)
	{
		uint64 numbers[2];

		memcpy(numbers, (double[]){path->total_cost, path->rows}, sizeof(numbers));
		digest = hash_combine64(hash_combine64(digest + (uintptr_t) path, numbers[0]), numbers[1]);
	}
	return digest;
}

/* Tells whether the passes have changed the rel's size, its paths or their costs. */
static uint64
digest_rel(const RelOptInfo *rel)
{
	if (current_statement->unplanned == NULL || current_statement->refusal != REFUSAL_NONE ||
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

	if (current_statement)
		note_row_locks(root);
	NOTIFY_CLIENTS(open_table, root);
}

static pg_noinline bool
describe_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
				VariableStatData *variable)
{
	return (previous_relation_stats_hook &&
			previous_relation_stats_hook(root, rte, column, variable)) ||
		   (current_statement && (describe_set_column(root, rte, column, variable) ||
								  describe_late_column(root, rte, column, variable)));
}

/* Core asks for each element of an IN list, so the usual answer must need no stack frame. */
static bool
drive_column_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
						VariableStatData *variable)
{
	if (previous_relation_stats_hook == NULL &&
		(current_statement == NULL || !(rte->inh || current_statement->knows_late_keys)))
		return false;
	return describe_column(root, rte, column, variable);
}

/* While a statement is planned again for safety, turns off what must not touch this rel. */
static void
restrict_passes(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer_rel, RelOptInfo *inner_rel)
{
	Statement *statement = current_statement;
	const Exposure *cores = statement ? statement->core_exposure : NULL;

	if (cores == NULL)
		return;
	statement->unsafe_passes = statement->caution == KEEP_JOINS ? PASS_ESTIMATES : 0;
	statement->unsafe_reason = REFUSAL_MAY_FAIL;
	if (outer_rel && statement->caution >= KEEP_JOIN_ORDER &&
		is_among_blocks(statement->exposed_blocks, root) &&
		(statement->caution >= KEEP_JOINS ||
		 !is_replaceable_join(cores, root, outer_rel, inner_rel)))
		statement->unsafe_passes |= PASS_REPLACES_JOIN;
	if (statement->caution == KEEP_PATHS)
		statement->unsafe_passes = PASS_REPORTS | PASS_ESTIMATES | PASS_REPLACES_JOIN;
	if (is_below_kept_stop(cores, root, rel))
	{
		statement->unsafe_passes = PASS_REPORTS | PASS_ESTIMATES | PASS_REPLACES_JOIN;
		statement->unsafe_reason = REFUSAL_EARLY_STOP;
	}
}

static void
drive_base_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	uint64 digest;

	if (previous_rel_pathlist_hook)
		previous_rel_pathlist_hook(root, rel, relid, rte);
	if (current_statement == NULL)
		return;
	current_statement->form->nscans++;
	restrict_passes(root, rel, NULL, NULL);
	digest = digest_rel(rel);
	foreach_pass(pass, base_passes)
		pass->base(root, rel, relid, rte);
	note_steering(rel, digest);
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	RelOptInfo *top_rel;

	if (previous_join_search_hook)
		return previous_join_search_hook(root, levels_needed, initial_rels);
	if (current_statement && current_statement->known_joins &&
		(top_rel = follow_known_joins(root, initial_rels)) != NULL)
		return top_rel;
	return enable_geqo && levels_needed >= geqo_threshold ?
			   geqo(root, levels_needed, initial_rels) :
			   standard_join_search(root, levels_needed, initial_rels);
}

static RelOptInfo *
drive_join_search(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	Statement *statement = current_statement;
	RelOptInfo *top_rel;

	NOTIFY_CLIENTS(begin_join_search, root);
	top_rel = search_joins(root, levels_needed, initial_rels);
	NOTIFY_CLIENTS(end_join_search, root, top_rel);
	if (statement && statement->unplanned && !statement->is_hinted &&
		statement->form->short_block != root)
		statement->form->joins =
			list_concat(statement->form->joins, surviving_joins(root, top_rel, initial_rels));
	return top_rel;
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
	if (current_statement == NULL)
		return;
	if (current_statement->form->short_block == root && !current_statement->is_hinted)
	{
		foreach_pass(pass, root->tuple_fraction > 0 ? short_join_passes : NULL)
			pass->join(root, joinrel, outer_rel, inner_rel, jointype, extra);

		/* A pass that is off only gives its verdict. */
		current_statement->pass_refusal = REFUSAL_SMALL_INPUT;
		if (current_statement->nclients > 0)
			add_join_paths(root, joinrel, outer_rel, inner_rel, jointype, extra);
		return;
	}
	current_statement->form->npairs++;
	digest = digest_rel(joinrel);
	restrict_passes(root, joinrel, outer_rel, inner_rel);
	foreach_pass(pass, join_passes)
		pass->join(root, joinrel, outer_rel, inner_rel, jointype, extra);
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

	/*
	 * Nor have they work in a "(SELECT expression)", unless a rewrite has left them a note there.
	 */
	if (root->parent_root && !current_statement->has_inner_tables &&
		current_statement->nclients == 0 && list_length(root->parse->rtable) == 1 &&
		linitial_node(RangeTblEntry, root->parse->rtable)->rtekind == RTE_RESULT)
		return;

	digest = digest_rel(output_rel);

	/* The only node that the last stage adds is for a DISTINCT ON. */
	if (stage == UPPERREL_FINAL && root->parse->hasDistinctOn)
		restrict_passes(root, fetch_upper_rel(root, UPPERREL_DISTINCT, NULL), NULL, NULL);
	else
		restrict_passes(root, output_rel, NULL, NULL);
	foreach_pass(pass, upper_passes[stage])
		pass->upper(root, input_rel, output_rel, extra);
	note_steering(output_rel, digest);
	NOTIFY_CLIENTS(upper_paths, root, stage, input_rel, output_rel, extra);
	if (stage == UPPERREL_FINAL && root->parent_root == NULL)
		current_statement->form->root = root;
}

bool
driver_hears_joins_first(void)
{
	return set_join_pathlist_hook == drive_join_paths;
}

void
install_planner_hooks(void)
{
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
