/*
 * join_shields.c
 *	  Tells which rows each method of joining keeps from its inputs and its conditions.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "compat.h"
#include "expr/expr.h"
#include "planner/cost/paths.h"
#include "planner/guard/exposure.h"
#include "planner/join/loop_paths.h"

/* A join of any method.  Its outer side counts as the probe side. */
typedef struct JoinShape
{
	Path *path;
	Path *sides[NSIDES];
	Reading readings[NSIDES];
	JoinType type;
	JoinRules rules;
	List *keys;		/* RestrictInfo, whose operands are computed for all rows of their side */
	List *enforced; /* RestrictInfo, which every pair has passed */
	List *conditions;
} JoinShape;

static RowSet *
add_gate(JoinShape *join, Side side)
{
	Reading *reading = &join->readings[side];
	RowSet *gate = rows_of(reading, join->sides[other_side(side)]);

	if (!join->rules.sides[side].preserved)
		reading->gates = with(reading->gates, gate);
	return gate;
}

static InputPair *
pair_of(const JoinShape *join, Side outer)
{
	return palloc_copy((InputPair){join->readings[outer].root, join->sides[outer]->parent->relids,
								   join->sides[other_side(outer)]->parent->relids,
								   join->path->pathtype});
}

static void
shape_nested_loop(JoinShape *join)
{
	Reading *reading = &join->readings[BUILD];
	Path *inner = join->sides[BUILD];
	RelOptInfo *rel = inner->parent;

	add_gate(join, BUILD);

	/* Without parameters it runs for the first outer row, and later only over the same rows. */
	if (inner->param_info)
		start_on_demand(reading);
	if (bms_overlap(PATH_REQ_OUTER(inner), join->sides[PROBE]->parent->relids))
	{
		reading->loops = with(reading->loops, rows_of(reading, join->sides[PROBE]));
		join->enforced = inner->param_info->ppi_clauses;

		/* We do not follow them into a join or a UNION ALL.  LATERAL ones go where written. */
		if (!IS_SIMPLE_REL(rel) ||
			(rel->rtekind != RTE_RELATION && reading->root->simple_rte_array[rel->relid]->inh))
		{
			add_stop(reading, inner, true)->is_assumed = true;
			start_on_demand(reading);
		}
	}
	if (input_use(reading->root, join->path, 1).appetite == MAY_STOP_ITSELF)
		add_stop(reading, inner, true);
}

static void
shape_merge_join(JoinShape *join)
{
	join->keys = join->enforced = ((MergePath *) join->path)->path_mergeclauses;
	add_gate(join, BUILD)->keys = join->keys;
	foreach_side(side)
	{
		Reading *reading = &join->readings[side];

		if (input_use(reading->root, join->path, side == BUILD).appetite == READS_ALL)
			*reading = read_whole(*reading);
		else if (!join->rules.sides[side].preserved)
			add_stop(reading, join->path, true)->merged = join->sides[side];
	}
}

/* As ExecHashJoinImpl() decides whether to fetch an outer row before it builds its table. */
static bool
looks_before_building(const JoinShape *join)
{
	if (IsA(join->path, CustomPath))
		return should_look_first(join->readings[BUILD].root, (SaltedJoinPath *) join->path);
	return IsA(join->path, HashPath) && !join->path->parallel_aware &&
		   !join->rules.sides[BUILD].preserved &&
		   (join->rules.sides[PROBE].preserved ||
			join->sides[PROBE]->startup_cost < join->sides[BUILD]->total_cost);
}

/* Those that has_probe_row() tests. */
static List *
keys_looked_for(const JoinShape *join)
{
	List *found = NIL;

	if (!IsA(join->path, CustomPath) || join->rules.sides[PROBE].preserved)
		return NIL;
	foreach_ptr(Node, key, join_keys(((SaltedJoinPath *) join->path)->spec.key_clauses, PROBE))
	{
		if (as_column(key))
			found = lappend(found, list_nth(join->keys, foreach_current_index(key)));
	}
	return found;
}

static void
shape_hash_join(JoinShape *join, List *keys)
{
	bool looks_first = looks_before_building(join);
	RowSet *build_rows = add_gate(join, PROBE);

	join->keys = join->enforced = keys;
	join->readings[BUILD] = read_whole(join->readings[BUILD]);
	build_rows->tried = looks_first ? join->sides[PROBE] : NULL;
	build_rows->keys = join->rules.sides[BUILD].preserved ? NIL : keys;
	if (looks_first)
		add_gate(join, BUILD)->keys = keys_looked_for(join);
}

static JoinShape
shape_join(Reading reading, Path *path)
{
	const JoinSpec *spec = IsA(path, CustomPath) ? &((SaltedJoinPath *) path)->spec : NULL;
	List *sides = input_paths(path);
	JoinShape join = {.path = path,
					  .sides = {linitial(sides), lsecond(sides)},
					  .readings = {reading, reading},
					  .type = spec ? spec->type : ((JoinPath *) path)->jointype};
	List *filters = NIL;

	join.rules = join_rules(join.type);
	if (IsA(path, NestPath))
		shape_nested_loop(&join);
	else if (IsA(path, MergePath))
		shape_merge_join(&join);
	else
		shape_hash_join(&join, spec ? spec->key_infos : ((HashPath *) path)->path_hashclauses);

	/* Its probe side is a table, of which it reads only the rows that have its keys. */
	if (spec && OidIsValid(spec->required_index))
	{
		join.readings[PROBE].keys = spec->key_infos;
		join.readings[PROBE].loops = with(reading.loops, rows_of(&reading, join.sides[BUILD]));
	}

	foreach_ptr(RestrictInfo, info,
				spec ? list_concat_copy(spec->conditions, spec->filters) :
					   list_difference_ptr(((JoinPath *) path)->joinrestrictinfo, join.keys))
	{
		if (is_outer_join(&join.rules) && RINFO_IS_PUSHED_DOWN(info, path->parent->relids))
			filters = lappend(filters, info);
		else
			join.conditions = lappend(join.conditions, info);
	}
	join.conditions = list_concat(
		list_concat_copy(join.enforced, order_conditions(reading.root, join.conditions)),
		order_conditions(reading.root, filters));
	return join;
}

/* Whether a first match may keep from a condition some pairs that pass those before it. */
static bool
may_leave_pairs_untried(const JoinShape *join, int position)
{
	ListCell *cell;

	if (stops_at_first_match(&join->rules))
		return true;
	if (!IsA(join->path, NestPath) || !((JoinPath *) join->path)->inner_unique)
		return false;

	/* Once the equalities that make the match unique are passed, there is no second pair. */
	for_each_from(cell, join->conditions, position)
	{
		if (lfirst_node(RestrictInfo, cell)->mergeopfamilies != NIL)
			return true;
	}
	return false;
}

static void
add_join_sites(const Reading *reading, const JoinShape *join)
{
	List *inputs =
		list_make2(rows_of(reading, join->sides[PROBE]), rows_of(reading, join->sides[BUILD]));
	ListCell *cell;

	for_each_from(cell, join->conditions, join->keys ? 0 : list_length(join->enforced))
	{
		int position = foreach_current_index(cell);

		foreach_ptr(Node, part, fallible_parts_of(reading->root, lfirst(cell)))
		{
			Relids reads = pull_varnos(reading->root, part);
			Side side = bms_is_subset(reads, join->sides[PROBE]->parent->relids) ? PROBE : BUILD;
			bool has_one_side = bms_is_subset(reads, join->sides[side]->parent->relids);
			Reading pairs = *reading;

			if (position < list_length(join->keys) && has_one_side)
			{
				add_site(&join->readings[side], part, list_make1(list_nth(inputs, side)),
						 join->conditions, position);
				continue;
			}

			/* Which rows are tried before a first match depends on the method. */
			if (may_leave_pairs_untried(join, position) &&
				!(has_one_side && join->rules.sides[side].matches_once))
				add_stop(&pairs, join->path, true);
			add_site(&pairs, part, inputs, join->conditions, position);
		}
	}
}

/* Reads one side, and tells whether it has a site that would stay there under any method. */
static bool
read_side(const JoinShape *join, Side side)
{
	Exposure *exposure = join->readings[side].exposure;
	int first_site = list_length(exposure->sites);
	ListCell *cell;

	read_path(join->readings[side], join->sides[side]);
	for_each_from(cell, exposure->sites, first_site)
	{
		const Site *site = lfirst(cell);

		if (site->root != join->readings[side].root ||
			!bms_overlap(site->clause_relids, join->sides[other_side(side)]->parent->relids))
			return true;
	}
	return false;
}

/* A SaltedJoin reads both sides whole, but spares the probe side if the build side is empty. */
static void
note_replaceable(const Reading *reading, const JoinShape *join, const bool *has_sites)
{
	bool may_build[NSIDES];

	foreach_side(side)
	{
		const Reading *own = &join->readings[side];

		if (has_sites[side] && (own->stoppers != NIL || own->loops != NIL))
			return;
		may_build[side] =
			!has_sites[side] || own->gates == NIL ||
			((RowSet *) llast(own->gates))->rel != join->sides[other_side(side)]->parent;
	}
	foreach_side(side)
	{
		if (may_build[other_side(side)])
			reading->exposure->replaceable =
				lappend(reading->exposure->replaceable, pair_of(join, side));
	}
}

void
read_join(Reading reading, Path *path)
{
	Exposure *exposure = reading.exposure;
	Reading within = reading;
	bool has_sites[NSIDES];
	JoinShape join;
	int first_site;
	ListCell *cell;

	within.is_joined = true;
	join = shape_join(within, path);
	exposure->joins = lappend(exposure->joins, pair_of(&join, PROBE));
	add_gathered_sites(&reading, join.conditions);
	foreach_side(side)
		has_sites[side] = read_side(&join, side);
	first_site = list_length(exposure->sites);
	add_join_sites(&within, &join);
	add_target_sites(&reading, path, join.sides, NIL);

	for_each_from(cell, exposure->sites, first_site)
	{
		if (((Site *) lfirst(cell))->stoppers != NIL)
			return;
	}
	if (reading.stoppers == NIL || !(has_sites[PROBE] || has_sites[BUILD]))
		note_replaceable(&reading, &join, has_sites);
}
