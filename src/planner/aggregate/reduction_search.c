/*
 * reduction_search.c
 *	  Chooses a join order, and which inputs of its joins to reduce.
 *
 * The best order without reductions says little about the best with them.  So we note each pair of
 * inputs that core joins, and once the grouping is known, go through those pairs again in core's
 * order.  That keeps to core's rules for outer joins, and takes a fixed time for each pair.  Only
 * rough costs are compared here, and no path is made.
 *
 * Estimates of joins run low just where rows multiply: users with a high reputation have more than
 * their share of everything.  So each branch also counts the rows that are to be feared, and pays a
 * premium for them.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/selfuncs.h"

#include "aggregate/salted_reduce.h"
#include "compat.h"
#include "planner/aggregate/reduction.h"
#include "planner/context/statement.h"
#include "planner/cost/costs.h"
#include "planner/estimate/estimates.h"
#include "planner/join/loop_paths.h"
#include "planner/cost/margins.h"
#include "settings.h"

/* A join multiplies if it gives this many times the rows of its larger input. */
#define MIN_GROWTH 1.25

/* Duplicates are dropped ahead of a reduction that keeps them, if that leaves this share. */
#define MAX_MERGED_SHARE 0.5

/* A key that has only this many values left needs no followers. */
#define FEW_VALUES 2

/* What the steps above a branch are taken to spend on each of its rows. */
#define LATER_WORK (2 * cpu_operator_cost)
#define PAIR_WORK (KERNEL_STEP + JOINED_ROW)

/* A row is feared to meet this many times its estimated partners, where nothing limits them. */
#define FEARED_FACTOR 24

/* The share of a branch's cost that is added each time its feared work doubles beside that cost. */
#define PREMIUM 0.15

/* Reductions are not worth offering unless they leave less than this share of the feared work. */
#define MAX_WORK_LEFT 0.8

/* Over so many rows a table of this many keys has left the cache, whatever the estimate says. */
#define LARGE_INPUT 1e6
#define MANY_KEYS 10000
#define CACHE_MISS (4.5 * cpu_operator_cost)

typedef struct JoinNotes
{
	List *pairs;
	Relids unique_tables; /* each is joined by a unique key somewhere, or only tested */
} JoinNotes;

typedef struct Choices
{
	RelOptInfo *rel;
	Branch *plain;
	Branch *best;	 /* until it is complete, the best but for that one */
	Branch *reduced; /* the same under a reduction, or NULL if there can be none */
	Refusal refusal; /* if all of its pairs are refused */
	bool is_complete;
} Choices;

typedef struct Search
{
	const Needs *needs;
	HTAB *choices;
	MemoryContext scratch;
	Refusal refusal;
} Search;

static JoinNotes *
notes_of(PlannerInfo *root)
{
	return form_state(&root->join_rel_list, sizeof(JoinNotes));
}

void
note_join_pair(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
			   JoinType jointype, JoinPathExtraData *extra)
{
	const Query *query = root->parse;
	JoinNotes *notes;
	JoinPair *pair;
	JoinPair *last;

	/* GEQO frees the rels of its trials, and builds those of the best one again. */
	if (!(query->hasAggs || query->groupClause || query->groupingSets || query->distinctClause) ||
		joinrel->reloptkind != RELOPT_JOINREL || CurrentMemoryContext != root->planner_cxt ||
		join_rules(jointype).name == NULL)
		return;
	pair = palloc_copy((JoinPair){.rel = joinrel,
								  .target = joinrel->reltarget,
								  .inputs = {outer_rel, inner_rel},
								  .type = jointype,
								  .clauses = extra->restrictlist,
								  .is_unique[BUILD] = extra->inner_unique,
								  .options = get_path_options(root, outer_rel, inner_rel)});
	if (!skewsalt_enable_join)
		pair->options.forbidden = REFUSAL_NODE_DISABLED;

	/* Core tries the two directions one after the other. */
	notes = notes_of(root);
	last = notes->pairs ? llast(notes->pairs) : NULL;
	if (last && last->inputs[PROBE] == inner_rel && last->inputs[BUILD] == outer_rel)
	{
		pair->is_unique[PROBE] = last->is_unique[BUILD];
		last->is_unique[PROBE] = pair->is_unique[BUILD];
	}
	if (extra->inner_unique || join_rules(jointype).sides[PROBE].matches_once)
		notes->unique_tables = bms_add_members(notes->unique_tables, inner_rel->relids);
	notes->pairs = lappend(notes->pairs, pair);
}

/* The tables in which one of these columns seems to be unique. */
static Relids
tables_identified_by(PlannerInfo *root, List *columns)
{
	Relids tables = NULL;

	foreach_ptr(Node, column, columns)
	{
		VariableStatData statistics;

		examine_variable(root, column, 0, &statistics);
		if (statistics.rel && IS_SIMPLE_REL(statistics.rel) &&
			get_variable_numdistinct(&statistics, &(bool){false}) >= statistics.rel->tuples)
			tables = bms_add_members(tables, statistics.rel->relids);
		ReleaseVariableStats(statistics);
	}
	return tables;
}

bool
rows_may_multiply(PlannerInfo *root)
{
	Relids others = bms_difference(root->all_baserels, notes_of(root)->unique_tables);
	int count = bms_num_members(others);

	for (int relid = -1; count > 1 && (relid = bms_next_member(others, relid)) >= 0;)
		count -=
			tables_identified_by(root, joining_columns(root, find_base_rel(root, relid))) != NULL;
	return count > 1;
}

static void
note_growth(Path *path, RelOptInfo **worst, double *most)
{
	double largest = 1;
	List *inputs = IS_JOIN_REL(path->parent) ? input_paths(path) : NIL;

	check_stack_depth();
	foreach_ptr(Path, input, inputs)
	{
		largest = Max(largest, input->parent->rows);
		note_growth(input, worst, most);
	}
	if (list_length(inputs) == NSIDES && path->parent->rows > *most * largest)
	{
		*worst = path->parent;
		*most = path->parent->rows / largest;
	}
}

RelOptInfo *
find_multiplying_join(RelOptInfo *top_rel)
{
	RelOptInfo *worst = skewsalt_debug_reduce && IS_JOIN_REL(top_rel) ? top_rel : NULL;

	note_growth(top_rel->cheapest_total_path, &worst, &(double){MIN_GROWTH});
	return worst;
}

Cost
reduction_work(const Branch *reduction, double rows)
{
	double input_rows = all_rows(reduction->inputs[0]->expected);
	double delegates = reduction->expected.delegates;

	return rows * (KERNEL_STEP + list_length(reduction->keys) * KERNEL_KEY +
				   delegates / input_rows * FINISHED_GROUP + reduction->keeps_rows * KERNEL_STEP +
				   (input_rows > LARGE_INPUT && delegates > MANY_KEYS) * CACHE_MISS);
}

static RowCount
count_reduced(RowCount input, double groups, bool keeps_rows)
{
	RowCount count = {Min(input.delegates, groups)};

	if (keeps_rows || input.followers > 0)
		count.followers =
			Max((keeps_rows ? all_rows(input) : Min(groups, all_rows(input))) - count.delegates, 1);
	return count;
}

static Branch *
reduce(Search *search, Branch *input, List *keys, double groups, bool keeps_rows)
{
	Branch branch = {.rel = input->rel, .inputs = {input}, .keys = keys, .keeps_rows = keeps_rows};

	foreach_ptr(Node, key, keys)
	{
		if (!can_reduce_by(exprType(key)))
		{
			search->refusal = REFUSAL_KEY_TYPE;
			return NULL;
		}
	}
	branch.expected = count_reduced(input->expected, groups, keeps_rows);
	branch.feared = count_reduced(input->feared, groups, keeps_rows);

	/* However many keys there are, a few may have nearly all the rows. */
	if (keeps_rows)
		branch.feared.followers = all_rows(input->feared);
	branch.cost = input->cost + NODE_STARTUP + reduction_work(&branch, all_rows(input->expected));
	branch.feared_work = input->feared_work;
	return palloc_copy(branch);
}

/* Rows that no aggregate can tell apart are dropped, and the rest are kept from multiplying. */
static Branch *
reduce_fully(Search *search, Branch *input)
{
	PlannerInfo *root = search->needs->root;
	List *keys = deciding_columns(search->needs, input->rel);
	List *values = aggregated_values(search->needs, input->rel, keys);
	double rows = all_rows(input->feared);
	double nkeys = estimate_groups(root, keys, rows);
	double nvalues = estimate_groups(root, values, rows);

	/* Core has the values nearly follow from the keys.  We guess halfway to independence. */
	double both = Max(sqrt(nkeys * Min(nkeys * nvalues, Max(input->rel->rows, nkeys))), nvalues);
	Branch *merged = reduce(search, input, list_concat_copy(keys, values), both, false);

	if (merged && nvalues <= FEW_VALUES)
		return merged;
	if (merged && all_rows(merged->feared) <= MAX_MERGED_SHARE * rows)
		input = merged;
	return reduce(search, input, keys, nkeys, true);
}

static Choices *
find_choices(Search *search, RelOptInfo *rel)
{
	bool found;
	Choices *choices = hash_search(search->choices, &rel, HASH_ENTER, &found);

	if (!found)
		*choices = (Choices){rel};
	return choices;
}

static Cost
expected_cost(const Branch *branch)
{
	return branch->cost + all_rows(branch->expected) * LATER_WORK;
}

static Cost
feared_work(const Branch *branch)
{
	return branch->feared_work + all_rows(branch->feared) * LATER_WORK;
}

static Cost
premium(const Branch *branch)
{
	return expected_cost(branch) * PREMIUM * log2(1 + feared_work(branch) / expected_cost(branch));
}

static bool
is_better(const Branch *branch, const Branch *other)
{
	return other == NULL ||
		   expected_cost(branch) + premium(branch) < expected_cost(other) + premium(other);
}

/* Of the rel's own path we know the cost, and fear no more than of its safest join order. */
static Branch *
plain_branch(RelOptInfo *rel, const Branch *safest)
{
	double rows = Max(rel->rows, 1);

	return palloc_copy((Branch){.rel = rel,
								.expected = {rows},
								.feared = {safest ? Max(all_rows(safest->feared), rows) : rows},
								.cost = cost_with_input(rel->cheapest_total_path, 0),
								.feared_work = safest ? safest->feared_work : 0});
}

/* Core has finished with a rel before it joins it to another. */
static const Choices *
complete_choices(Search *search, RelOptInfo *rel)
{
	Choices *choices = find_choices(search, rel);

	if (!choices->is_complete)
	{
		search->refusal = choices->refusal ? choices->refusal : search->refusal;
		choices->plain = plain_branch(rel, choices->plain);
		if (choices->best == NULL ||
			(is_better(choices->plain, choices->best) && !skewsalt_debug_reduce))
			choices->best = choices->plain;
		choices->reduced = reduce_fully(search, choices->best);
		choices->is_complete = true;
	}
	return choices;
}

/* How many delegates of a reduced side a row of the other side can meet, however hot its key. */
static double
most_partners(PlannerInfo *root, const JoinSpec *spec, const Branch *reduced, Side side)
{
	List *join_columns = join_keys(spec->key_clauses, side);
	List *others = NIL;
	double delegates;

	if (reduced == NULL || join_columns == NIL)
		return INFINITY;
	foreach_ptr(Node, key, reduced->keys)
	{
		if (!find_same_column(join_columns, key))
			others = lappend(others, key);
	}

	/* The other keys may just follow from the join's. */
	delegates = reduced->expected.delegates;
	if (others == NIL ||
		bms_is_subset(bms_intersect(pull_varnos(root, (Node *) others), root->all_baserels),
					  tables_identified_by(root, join_columns)) ||
		(delegates * MIN_GROWTH < reduced->rel->rows &&
		 delegates < MIN_GROWTH * estimate_groups(root, join_columns, reduced->rel->rows)))
		return 1;
	return estimate_groups(root, others, delegates);
}

/* The rel's own estimate, less the pairs that the reductions have spared it. */
static RowCount
count_joined(const Branch *join, const double *limits, bool is_feared)
{
	const JoinPair *pair = join->pair;
	JoinRules rules = join_rules(pair->type);
	double density = Max(pair->rel->rows, 1) / Max(pair->inputs[PROBE]->rows, 1) /
					 Max(pair->inputs[BUILD]->rows, 1) * (is_feared ? FEARED_FACTOR : 1);
	RowCount count = {INFINITY};
	RowCount inputs[NSIDES];
	double least = 1;

	foreach_side(side)
		inputs[side] = is_feared ? join->inputs[side]->feared : join->inputs[side]->expected;
	foreach_side(side)
	{
		Side other = other_side(side);
		double partners = inputs[other].delegates * Min(density, 1);

		if (rules.sides[side].matches_once)
		{
			partners = Min(density * Max(pair->inputs[other]->rows, 1), 1);
			return (RowCount){Max(inputs[side].delegates * partners, 1),
							  inputs[side].followers * partners};
		}

		if (pair->is_unique[other])
			partners = Min(partners, 1);
		else if (is_reduction(join->inputs[other]))
			partners = Min(partners, limits[other]);
		if (rules.sides[side].preserved)
		{
			partners = Max(partners, 1);
			least = Max(least, Min(inputs[side].delegates, pair->rel->rows));
		}
		count.delegates = Min(count.delegates, inputs[side].delegates * partners);
		count.followers += inputs[side].followers * partners;
	}
	count.delegates = Max(count.delegates, least);
	if (join->copied_side < 0)
		count.followers += inputs[PROBE].followers * inputs[BUILD].followers * density;
	return count;
}

static Branch
join_branches(JoinPair *pair, Branch *probe, Branch *build, const double *limits,
			  double probed_share)
{
	JoinRules rules = join_rules(pair->type);
	Branch join = {pair->rel, {probe, build}, pair, probed_share, .copied_side = -1};
	double rows[NSIDES] = {all_rows(probe->expected), all_rows(build->expected)};

	foreach_side(side)
	{
		if (probe->expected.followers > 0 && build->expected.followers > 0 &&
			is_reduction(join.inputs[side]) && !stops_at_first_match(&rules) &&
			(pair->type == JOIN_FULL ? is_reduction(join.inputs[other_side(side)]) :
									   !rules.sides[side].preserved))
			join.copied_side = side;
	}
	if (join.copied_side >= 0)
		rows[join.copied_side] += join.inputs[join.copied_side]->expected.delegates;

	join.expected = count_joined(&join, limits, false);
	join.feared = count_joined(&join, limits, true);
	join.cost = (probe->cost + rows[PROBE] * KERNEL_KEY) * probed_share + build->cost +
				NODE_STARTUP + rows[BUILD] * (KERNEL_KEY + EXCHANGE_TRIP + TABLE_INSERT) +
				all_rows(join.expected) * PAIR_WORK;
	if (pair->tries_all_rows)
		join.cost += rows[PROBE] * rows[BUILD] * KERNEL_STEP;
	join.feared_work = probe->feared_work + build->feared_work + all_rows(join.feared) * PAIR_WORK;
	return join;
}

JoinSpec
describe_pair(const JoinPair *pair)
{
	JoinSpec spec = describe_join(pair->rel, pair->inputs[PROBE], pair->inputs[BUILD], pair->type,
								  pair->clauses);

	spec.target = pair->target;
	spec.columns = pair->target->exprs;
	spec.distribution = pair->options.distribution;
	spec.build_is_unique = pair->is_unique[BUILD] && spec.conditions == NIL;
	return spec;
}

/* A table can look up the build side's keys in an index, with or without a reduction above it. */
static double
probed_share(PlannerInfo *root, JoinSpec spec, const Branch *reduced_build)
{
	const Path *scan = spec.rels[PROBE]->cheapest_total_path;

	if (reduced_build)
		spec.input_rows[BUILD] = reduced_build->expected.delegates;
	spec.pairs = spec.rows * spec.input_rows[BUILD] / Max(spec.rels[BUILD]->rows, 1);
	return fmin(cost_by_keys(root, &spec, scan, &(double){0}) / scan->total_cost, 1);
}

/* There are thousands of pairs, so what it takes to study one is freed at once. */
static Refusal
study_pair(Search *search, JoinPair *pair, const Choices *const *sides, double *limits,
		   double *share)
{
	PlannerInfo *root = search->needs->root;
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	JoinSpec spec = describe_pair(pair);
	Refusal refusal = pair->options.forbidden ? pair->options.forbidden : refuse_join(root, &spec);

	if (refusal == REFUSAL_NONE)
	{
		pair->tries_all_rows = spec.key_clauses == NIL;
		*share = probed_share(root, spec, sides[BUILD]->reduced);
		foreach_side(side)
			limits[side] = most_partners(root, &spec, sides[side]->reduced, side);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return refusal;
}

static void
try_pair(Search *search, JoinPair *pair)
{
	Choices *result = find_choices(search, pair->rel);
	const Choices *sides[NSIDES] = {complete_choices(search, pair->inputs[PROBE]),
									complete_choices(search, pair->inputs[BUILD])};
	double limits[NSIDES] = {0};
	double share = 1;
	Branch join = join_branches(pair, sides[PROBE]->plain, sides[BUILD]->plain, limits, share);
	Refusal refusal = study_pair(search, pair, sides, limits, &share);

	if (result->plain == NULL || result->refusal != REFUSAL_NONE)
		result->refusal = refusal;
	if (result->plain == NULL || feared_work(&join) < feared_work(result->plain))
		result->plain = palloc_copy(join);
	if (refusal != REFUSAL_NONE)
		return;

	for (int reduced = 0; reduced < 1 << NSIDES; reduced++)
	{
		Branch *inputs[NSIDES];

		foreach_side(side)
		{
			bool wanted = (reduced & 1 << side) || skewsalt_debug_reduce;

			inputs[side] =
				wanted && sides[side]->reduced ? sides[side]->reduced : sides[side]->best;
		}
		if (inputs[PROBE] == sides[PROBE]->plain && inputs[BUILD] == sides[BUILD]->plain)
			continue;
		join = join_branches(pair, inputs[PROBE], inputs[BUILD], limits, share);
		if (is_better(&join, result->best))
			result->best = palloc_copy(join);
	}
}

Branch *
find_best_branch(const Needs *needs, RelOptInfo *top_rel, ReducedInput *outcome)
{
	HASHCTL control = {.keysize = sizeof(RelOptInfo *),
					   .entrysize = sizeof(Choices),
					   .hcxt = CurrentMemoryContext};
	Search search = {needs, hash_create("skewsalt branches", 16, &control,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	const Choices *top = find_choices(&search, top_rel);
	List *pairs = notes_of(needs->root)->pairs;
	Branch *plain;

	outcome->refusal = REFUSAL_SMALL_INPUT;
	if (top_rel->cheapest_total_path->total_cost < list_length(pairs) * MIN_COST_PER_PAIR &&
		!skewsalt_debug_reduce)
		return NULL;
	search.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt pair", ALLOCSET_DEFAULT_SIZES);
	foreach_ptr(JoinPair, pair, pairs)
	{
		CHECK_FOR_INTERRUPTS();
		if (!IS_DUMMY_REL(pair->rel))
			try_pair(&search, pair);
	}
	MemoryContextDelete(search.scratch);
	plain = plain_branch(top_rel, top->plain);
	outcome->refusal = top->refusal ? top->refusal : search.refusal;
	if (top->best == NULL ||
		(feared_work(top->best) > MAX_WORK_LEFT * feared_work(plain) && !skewsalt_debug_reduce))
		return NULL;
	outcome->refusal = REFUSAL_NONE;
	outcome->insurance =
		skewsalt_debug_reduce ? INFINITY : Max(premium(plain) - premium(top->best), 0);
	return top->best;
}
