/*
 * join_paths.c
 *	  Offers SaltedJoin paths.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/reruns.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/statement.h"
#include "planner/cost/paths.h"
#include "planner/estimate/estimates.h"
#include "planner/join/write_joins.h"
#include "settings.h"

/* A join gets a worker at this many pairs and, like core's scans, another each time they triple. */
#define PAIRS_FOR_A_WORKER 1e6

JoinSpec
describe_join(RelOptInfo *joinrel, RelOptInfo *outer_rel, RelOptInfo *inner_rel, JoinType jointype,
			  List *restrictlist)
{
	JoinSpec spec = {.rel = joinrel,
					 .rels = {outer_rel, inner_rel},
					 .target = joinrel->reltarget,
					 .columns = joinrel->reltarget->exprs,
					 .type = jointype,
					 .input_rows = {outer_rel->rows, inner_rel->rows},
					 .rows = joinrel->rows};
	JoinRules rules = join_rules(jointype);

	foreach_ptr(RestrictInfo, info, restrictlist)
	{
		OpExpr *key;

		if (is_outer_join(&rules) && RINFO_IS_PUSHED_DOWN(info, joinrel->relids))
			spec.filters = lappend(spec.filters, info);
		else if (OidIsValid(info->hashjoinoperator) &&
				 (key = as_key_clause(info, spec.rels)) != NULL)
		{
			spec.key_clauses = lappend(spec.key_clauses, key);
			spec.key_infos = lappend(spec.key_infos, info);
		}
		else
			spec.conditions = lappend(spec.conditions, info);
	}
	return spec;
}

/*
 * Without a key, all rows are joined as those of one hot key are.  That is no use for a cross join,
 * or where core can hash or merge by an equality.  And core refuses such a full join.
 */
static bool
may_do_without_key(const JoinSpec *spec)
{
	foreach_node(RestrictInfo, info, spec->conditions)
	{
		if (info->can_join && (OidIsValid(info->hashjoinoperator) || info->mergeopfamilies != NIL))
			return false;
	}
	return spec->conditions != NIL && spec->type != JOIN_FULL;
}

Refusal
refuse_join(PlannerInfo *root, const JoinSpec *spec)
{
	const RelOptInfo *outer_rel = spec->rels[PROBE];
	const RelOptInfo *inner_rel = spec->rels[BUILD];
	List *infos = list_concat(list_concat_copy(spec->key_infos, spec->conditions), spec->filters);

	if (join_rules(spec->type).name == NULL)
		return REFUSAL_JOIN_TYPE;
	if (!row_locks_allow(USE_JOIN, root) || has_copied_identity(spec))
		return REFUSAL_ROW_LOCKS;
	if (outer_rel->cheapest_total_path->param_info || inner_rel->cheapest_total_path->param_info ||
		!bms_is_empty(spec->rel->lateral_relids))
		return REFUSAL_LATERAL;
	if (extract_actual_clauses(infos, true) != NIL)
		return REFUSAL_CONSTANT_QUAL;
	if (spec->key_clauses == NIL && !may_do_without_key(spec))
		return REFUSAL_UNHASHABLE_KEY;
	return refuse_expressions(
		root,
		without_marked_rows(
			root, list_concat_copy(outer_rel->reltarget->exprs, inner_rel->reltarget->exprs)),
		list_make2(infos, spec->columns));
}

SaltedJoinPath *
create_join_path(PlannerInfo *root, const JoinSpec *spec, Path *const *inputs,
				 const bool *is_partial, int workers)
{
	SaltedJoinPath *path = palloc0(sizeof(SaltedJoinPath));

	init_salted_path(&path->path, &salted_join_path_methods, spec->rel, spec->target,
					 list_make2(inputs[PROBE], inputs[BUILD]), workers);
	path->spec = *spec;
	memcpy(path->is_partial, is_partial, sizeof(path->is_partial));
	cost_salted_join(root, path);
	return path;
}

bool
has_salted_join(Path *path)
{
	List *inputs = input_paths(path);

	check_stack_depth();
	foreach_ptr(Path, input, inputs)
	{
		if (has_salted_join(input))
			return true;
	}
	return is_path_of(path, &salted_join_path_methods);
}

InputPaths
input_paths_of(RelOptInfo *rel)
{
	return (InputPaths){.complete = rel->cheapest_total_path,
						.parallel_safe = get_cheapest_parallel_safe_total_inner(rel->pathlist),
						.partial = rel->partial_pathlist ? linitial(rel->partial_pathlist) : NULL};
}

SaltedJoinPath *
create_serial_join_path(PlannerInfo *root, const JoinSpec *spec, const InputPaths *inputs)
{
	Path *complete[NSIDES] = {inputs[PROBE].complete, inputs[BUILD].complete};

	return create_join_path(root, spec, complete, (bool[NSIDES]){false}, 0);
}

static int
workers_for_pairs(double pairs)
{
	return pairs < PAIRS_FOR_A_WORKER ? 0 : 1 + (int) (log(pairs / PAIRS_FOR_A_WORKER) / log(3));
}

SaltedJoinPath *
create_partial_join_path(PlannerInfo *root, const JoinSpec *spec, const InputPaths *inputs,
						 int max_workers)
{
	int workers = workers_for_pairs(spec->key_clauses ? spec->pairs : count_tried_pairs(spec));
	Path *chosen[NSIDES];
	bool is_partial[NSIDES];

	foreach_side(side)
	{
		is_partial[side] = inputs[side].partial != NULL;
		chosen[side] = is_partial[side] ? inputs[side].partial : inputs[side].parallel_safe;
		if (chosen[side] == NULL)
			return NULL;
		if (is_partial[side])
			workers = Max(workers, chosen[side]->parallel_workers);
	}
	if (workers == 0)
		return NULL;
	return create_join_path(root, spec, chosen, is_partial, Min(workers, max_workers));
}

static SaltedJoinPath *
copy_join_path(const SaltedJoinPath *path)
{
	return palloc_copy(*path);
}

/*
 * After a rule has preferred our path, core goes on to add cheaper ones for other pairs of inputs,
 * so the rule is applied again.  add_path() keeps a path that has fewer rows than its rivals, so
 * offer_join() shaves the serial path's estimate.  add_partial_path() makes no such exception, so
 * the serial path carries a copy of the partial one.
 */
static void
defend_join(PlannerInfo *root, RelOptInfo *joinrel, bool required)
{
	Offer offer = {&(Verdict){.root = root, .rel = joinrel}, &salted_join_path_methods, required};
	List *defended = NIL;
	ListCell *cell;

	foreach(cell, joinrel->pathlist)
	{
		if (is_path_of(lfirst(cell), offer.methods) &&
			(required || ((SaltedJoinPath *) lfirst(cell))->is_defended))
			defended = lappend(defended, lfirst(cell));
	}
	foreach_ptr(SaltedJoinPath, join, defended)
	{
		drop_rivals(&offer, &join->path.path, &join->merits);
		if (join->partial_twin)
			offer_path(&offer, (Path *) copy_join_path(join->partial_twin),
					   &join->partial_twin->merits);
	}
}

/* As add_path_precheck(), but one of our own paths also wins a tie. */
static bool
is_beaten(const List *paths, Cost least_total, Cost least_startup)
{
	foreach_ptr(const Path, path, paths)
	{
		bool is_ours = is_path_of(path, &salted_join_path_methods);

		if (path->param_info == NULL && !is_disabled_path(path) &&
			path->total_cost < least_total * (is_ours ? 1.01 : 1) &&
			(!path->parent->consider_startup || path->startup_cost < least_startup))
			return true;
	}
	return false;
}

/* Most pairs of inputs lose by the cost of reading them, and to stop here keeps planning short. */
static bool
may_beat_rivals(PlannerInfo *root, const JoinSpec *spec, const List *clauses, int max_workers)
{
	Path *inputs[NSIDES] = {spec->rels[PROBE]->cheapest_total_path,
							spec->rels[BUILD]->cheapest_total_path};
	Cost reading = inputs[PROBE]->total_cost + inputs[BUILD]->total_cost;
	bool reruns = may_run_again(root);

	if (is_beaten(spec->rel->pathlist, reading / (reruns ? 1 : max_workers + 1), INFINITY))
		return false;

	/* A kept table or a search for pairs changes our work too much to tell. */
	foreach_node(RestrictInfo, clause, clauses)
	{
		if (reruns || !OidIsValid(clause->hashjoinoperator))
			return true;
	}
	if (!is_beaten(spec->rel->pathlist, least_join_cost(spec, inputs), inputs[BUILD]->total_cost))
		return true;
	if (max_workers == 0 || !spec->rel->consider_parallel)
		return false;

	foreach_side(side)
	{
		if (spec->rels[side]->partial_pathlist != NIL)
			inputs[side] = linitial(spec->rels[side]->partial_pathlist);
	}
	return workers_for_pairs(spec->rel->rows) > 0 ||
		   (inputs[PROBE]->parallel_workers + inputs[BUILD]->parallel_workers > 0 &&
			!is_beaten(spec->rel->partial_pathlist, least_join_cost(spec, inputs), INFINITY));
}

static SerialCause
offer_join(PlannerInfo *root, const JoinSpec *spec, const PathOptions *options, Verdict *verdict)
{
	Offer offer = {verdict, &salted_join_path_methods, options->required, find_join_veto(spec)};
	InputPaths inputs[NSIDES] = {input_paths_of(spec->rels[PROBE]),
								 input_paths_of(spec->rels[BUILD])};
	SaltedJoinPath *serial = create_serial_join_path(root, spec, inputs);
	SaltedJoinPath *partial = NULL;

	if (find_serial_cause(root, spec->rel, options, true) == SERIAL_NONE)
		partial = create_partial_join_path(root, spec, inputs, options->max_workers);

	serial->is_defended = serial->merits.has_stale_input || serial->merits.avoids_hot_product ||
						  serial->merits.insurance > 0;
	if (serial->is_defended || options->required)
	{
		serial->path.path.rows = nextafter(serial->path.path.rows, 0);
		serial->partial_twin = partial ? copy_join_path(partial) : NULL;
	}
	offer_path(&offer, &serial->path.path, &serial->merits);
	if (partial)
		offer_path(&offer, &partial->path.path, &partial->merits);
	return find_serial_cause(root, spec->rel, options, partial != NULL);
}

static double
estimate_pairs(PlannerInfo *root, List *key_infos, RelOptInfo *const *rels)
{
	SpecialJoinInfo inner_join = {.type = T_SpecialJoinInfo,
								  .min_lefthand = rels[PROBE]->relids,
								  .min_righthand = rels[BUILD]->relids,
								  .syn_lefthand = rels[PROBE]->relids,
								  .syn_righthand = rels[BUILD]->relids,
								  .jointype = JOIN_INNER};

	return rels[PROBE]->rows * rels[BUILD]->rows *
		   clauselist_selectivity(root, key_infos, 0, JOIN_INNER, &inner_join);
}

void
estimate_join(PlannerInfo *root, JoinSpec *spec, List *declared_skew)
{
	double core_rows;

	foreach_side(side)
	{
		if (spec->key_clauses != NIL)
			spec->skew[side] =
				cached_key_skew(root, join_keys(spec->key_clauses, side), declared_skew);
	}
	spec->pairs = estimate_pairs(root, spec->key_infos, spec->rels);

	/*
	 * Core's joins pay for the pairs that core expects, even where the rel's rows have been
	 * corrected for hot keys.  The rest must not count against ours, or the larger the join, the
	 * surer it would be to lose.
	 */
	core_rows = Max(spec->pairs, spec->input_rows[PROBE] + spec->input_rows[BUILD]);
	spec->unseen_share = Max(1 - core_rows / Max(spec->rows, 1), 0);
	if (spec->rows > core_rows)
		spec->pairs = spec->rows;
	choose_search(root, spec);
}

void
add_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType jointype, JoinPathExtraData *extra)
{
	PathOptions options = get_path_options(root, outer_rel, inner_rel);
	JoinSpec spec = {.rel = joinrel, .rels = {outer_rel, inner_rel}, .type = jointype};
	bool may_win;
	Verdict verdict = {.operation = OPERATION_JOIN,
					   .root = root,
					   .rel = joinrel,
					   .outer_rel = outer_rel,
					   .inner_rel = inner_rel,
					   .refusal = refuse_at_a_glance(
						   root, &options, outer_rel->rows + inner_rel->rows + joinrel->rows)};

	/* Tests of the joins that replace loops need those to win. */
	if (skewsalt_debug_loop_rows >= 0)
		return;

	if (!options.required && !options.forbidden)
		defend_join(root, joinrel, false);

	/* Unless a hint or advise() wants the verdict, a join that must lose is not even described. */
	may_win = options.required ||
			  (verdict.refusal == REFUSAL_NONE &&
			   may_beat_rivals(root, &spec, extra->restrictlist, options.max_workers));
	if (!may_win && current_statement->nclients == 0)
		return;

	spec = describe_join(joinrel, outer_rel, inner_rel, jointype, extra->restrictlist);
	spec.distribution = options.distribution;
	spec.reruns = !options.required && may_run_again(root);
	spec.build_is_unique = extra->inner_unique && spec.conditions == NIL;
	verdict.outer_keys = join_keys(spec.key_clauses, PROBE);
	verdict.inner_keys = join_keys(spec.key_clauses, BUILD);
	if (verdict.refusal == REFUSAL_NONE)
		verdict.refusal = refuse_join(root, &spec);

	if (verdict.refusal == REFUSAL_NONE && may_win)
	{
		estimate_join(root, &spec, options.declared_skew);
		if (!extra->inner_unique)
			join_targets_once(root, &spec);
		foreach_side(side)
			spec.is_constant[side] = spec.reruns && !rel_varies(root, spec.rels[side]);
		verdict.serial_cause = offer_join(root, &spec, &options, &verdict);
	}
	else if (options.required && !options.forbidden)
		defend_join(root, joinrel, true);

	report_verdict(&verdict);
}
