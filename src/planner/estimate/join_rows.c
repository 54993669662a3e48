/*
 * join_rows.c
 *	  Estimates a join's rows, counting each traced key by itself.
 *
 * A traced key gives the product of its rows on the two sides, and the cold rows that are left join
 * as core expects.  The result keeps its own count for each traced value, so that the join above
 * can do the same.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "planner/estimate/trace.h"

/* Rows of a join for each that a LIMIT wants. */
#define PLENTY_FOR_LIMIT 10000

/* Core expects no row of an anti join whose inner side has as many keys as its outer side. */
#define MIN_UNMATCHED_SHARE 0.05

typedef struct UniqueKey
{
	Bitmapset *classes;
	double table_rows;
} UniqueKey;

/* A join, seen as one on a single class with the other clauses as filters. */
typedef struct JoinModel
{
	const TracedBlock *block;
	const KeyProfile *outer;
	const KeyProfile *inner;
	JoinType type;
	double core_rows;			/* before the late filters */
	double filter_selectivity;	/* of the join clauses that are on no class */
	double late_selectivity;	/* of the filters that follow an outer join */
	const UniqueKey *outer_key; /* if the join's classes cover one */
	const UniqueKey *inner_key;

	const RestrictInfo *clause;
	const JoinClass *class; /* NULL if no clause has traced values */
	double clause_selectivity;
	double other_selectivity; /* of all the other join clauses */
	double rows;			  /* before the late filters */
} JoinModel;

static int
class_id_of(List *classes, const RelOptInfo *rel, int attnum)
{
	foreach_ptr(JoinClass, class, classes)
	{
		const JoinColumn *column = class_column_in(class, rel->relids);

		if (column && column->var->varattno == attnum)
			return column->class->id;
	}
	return -1;
}

/* NULL unless the index is unique, and all its key columns are joined on. */
static UniqueKey *
as_unique_key(List *classes, const RelOptInfo *rel, const IndexOptInfo *index)
{
	UniqueKey key = {.table_rows = Max(rel->tuples, rel->rows)};

	if (!index->unique || index->indpred != NIL)
		return NULL;
	for (int i = 0; i < index->nkeycolumns; i++)
	{
		int id = class_id_of(classes, rel, index->indexkeys[i]);

		if (id < 0)
			return NULL;
		key.classes = bms_add_member(key.classes, id);
	}
	return palloc_copy(key);
}

static KeyProfile
make_profile(const TracedBlock *block, const RelOptInfo *rel)
{
	return (KeyProfile){.relids = bms_copy(rel->relids),
						.rows = rel->rows,
						.value_rows = palloc0(list_length(block->values) * sizeof(double))};
}

KeyProfile
profile_base_rel(const TracedBlock *block, RelOptInfo *rel)
{
	KeyProfile profile = make_profile(block, rel);

	foreach_ptr(const TracedValue, value, block->values)
	{
		const JoinColumn *column = class_column_in(value->class, rel->relids);

		if (column)
			profile.value_rows[value->id] = value->counts[column->position].rows;
	}
	foreach_ptr(IndexOptInfo, index, rel->indexlist)
	{
		UniqueKey *key = as_unique_key(block->classes, rel, index);

		if (key)
			profile.unique_keys = lappend(profile.unique_keys, key);
	}
	return profile;
}

static const UniqueKey *
find_covered_key(const KeyProfile *side, const Bitmapset *classes)
{
	foreach_ptr(UniqueKey, key, side->unique_keys)
	{
		if (bms_is_subset(key->classes, classes))
			return key;
	}
	return NULL;
}

/* A side that is unique on the join's columns cannot multiply the other's rows. */
static double
limit_pairs(const JoinModel *join, double pairs, double outer_rows, double inner_rows)
{
	pairs = join->inner_key ? Min(pairs, outer_rows) : pairs;
	return join->outer_key ? Min(pairs, inner_rows) : pairs;
}

static double
rows_from_pairs(JoinType type, double pairs, double outer_rows)
{
	switch (type)
	{
		case JOIN_INNER:
			return pairs;
		case JOIN_SEMI:
			return Min(pairs, outer_rows);
		case JOIN_ANTI:
			return Max(outer_rows - pairs, outer_rows * MIN_UNMATCHED_SHARE);
		default:
			return Max(pairs, outer_rows);
	}
}

static double
joined_value_rows(const JoinModel *join, const TracedValue *value)
{
	double outer = join->outer->value_rows[value->id];
	double inner = join->inner->value_rows[value->id];
	double pairs = limit_pairs(join, outer * inner * join->other_selectivity, outer, inner);

	return rows_from_pairs(join->type, pairs, outer);
}

/* The clause's selectivity between two rows that hold no traced value. */
static double
cold_selectivity(const JoinModel *join)
{
	const JoinColumn *left = class_column_in(join->class, join->clause->left_relids);
	const JoinColumn *right = class_column_in(join->class, join->clause->right_relids);
	double selectivity = join->clause_selectivity;
	double left_cold = 1;
	double right_cold = 1;

	foreach_ptr(const TracedValue, value, join->class->values)
	{
		double left_share = value->counts[left->position].share;
		double right_share = value->counts[right->position].share;

		selectivity -= left_share * right_share;
		left_cold -= left_share;
		right_cold -= right_share;
	}
	selectivity /= Max(left_cold, 1e-6) * Max(right_cold, 1e-6);
	CLAMP_PROBABILITY(selectivity);
	return selectivity;
}

/*
 * Core multiplies the selectivities of a key's columns, unless a foreign key is declared.  The join
 * is far more likely to follow an undeclared one, and find a row of the table for each of its own.
 */
static double
pairs_by_foreign_key(const JoinModel *join, double outer_rows, double inner_rows)
{
	const UniqueKey *key = join->inner_key ? join->inner_key : join->outer_key;

	if (key == NULL || bms_num_members(key->classes) < 2)
		return 0;
	return outer_rows * inner_rows / Max(key->table_rows, 1) * join->filter_selectivity;
}

static double
joined_cold_rows(const JoinModel *join, double outer, double inner)
{
	double core_share = join->core_rows / Max(join->outer->rows, 1);
	double pairs;

	if (join->type == JOIN_SEMI)
		return outer * core_share;
	if (join->type == JOIN_ANTI)
		return outer * Max(core_share, MIN_UNMATCHED_SHARE);

	pairs = Max(outer * inner * cold_selectivity(join) * join->other_selectivity,
				pairs_by_foreign_key(join, outer, inner));
	return rows_from_pairs(join->type, limit_pairs(join, pairs, outer, inner), outer);
}

static double
joined_rows(const JoinModel *join)
{
	double outer_cold = join->outer->rows;
	double inner_cold = join->inner->rows;
	double rows = 0;

	foreach_ptr(const TracedValue, value, join->class->values)
	{
		rows += joined_value_rows(join, value);
		outer_cold -= join->outer->value_rows[value->id];
		inner_cold -= join->inner->value_rows[value->id];
	}
	rows += joined_cold_rows(join, Max(outer_cold, 0), Max(inner_cold, 0));
	return join->type == JOIN_FULL ? Max(rows, join->inner->rows) : rows;
}

/*
 * Counts the values of a class that one side has and the join is not on.  Where such a value and a
 * joined one come together in a row, the first shares the fate of the second.  The side's other
 * rows multiply alike.
 */
static void
carry_class(const JoinModel *join, const KeyProfile *side, const JoinClass *class,
			KeyProfile *result)
{
	double *untied = palloc(list_length(join->block->values) * sizeof(double));
	double other_rows_in = side->rows;
	double other_rows_out = result->rows;

	memcpy(untied, side->value_rows, list_length(join->block->values) * sizeof(double));
	foreach_ptr(const TracedValue, joined, join->class ? join->class->values : NIL)
	{
		const TracedValue *tied = implied_value(joined, class, side->relids);

		if (tied == NULL || side->value_rows[joined->id] == 0)
			continue;
		result->value_rows[tied->id] += result->value_rows[joined->id];
		untied[tied->id] -= side->value_rows[joined->id];
		other_rows_in -= side->value_rows[joined->id];
		other_rows_out -= result->value_rows[joined->id];
	}

	foreach_ptr(const TracedValue, value, class->values)
	{
		const TracedValue *joined =
			join->class ? implied_value(value, join->class, side->relids) : NULL;
		double growth = joined && side->value_rows[joined->id] > 0 ?
							result->value_rows[joined->id] / side->value_rows[joined->id] :
							Max(other_rows_out, 0) / Max(other_rows_in, 1);

		result->value_rows[value->id] += Max(untied[value->id], 0) * growth;
	}
	pfree(untied);
}

static void
count_values(const JoinModel *join, KeyProfile *result)
{
	bool keeps_inner = join->type != JOIN_SEMI && join->type != JOIN_ANTI;

	foreach_ptr(TracedValue, value, join->class ? join->class->values : NIL)
		result->value_rows[value->id] = joined_value_rows(join, value) * join->late_selectivity;

	foreach_ptr(const JoinClass, class, join->block->classes)
	{
		bool in_outer = bms_overlap(class->relids, join->outer->relids);
		bool in_inner = keeps_inner && bms_overlap(class->relids, join->inner->relids);

		/* If both sides have the class, follow the one whose rows are not repeated. */
		if (class != join->class && class->values != NIL && (in_outer || in_inner))
			carry_class(join,
						in_outer && !(in_inner && join->outer_key) ? join->outer : join->inner,
						class, result);
	}
}

/* The share of all pairs of rows that pass, whatever the join then does with them. */
static double
pair_selectivity(const JoinModel *join, List *clauses)
{
	SpecialJoinInfo inner_join = {.type = T_SpecialJoinInfo,
								  .min_lefthand = join->outer->relids,
								  .min_righthand = join->inner->relids,
								  .syn_lefthand = join->outer->relids,
								  .syn_righthand = join->inner->relids,
								  .jointype = JOIN_INNER};

	return clauses ?
			   clauselist_selectivity(join->block->root, clauses, 0, JOIN_INNER, &inner_join) :
			   1;
}

/* Divides the clauses, and returns those that equate the columns of a class. */
static List *
classify_clauses(JoinModel *join, const RelOptInfo *rel, SpecialJoinInfo *sjinfo, List *clauses)
{
	PlannerInfo *root = join->block->root;
	List *equalities = NIL;
	List *filters = NIL;
	List *late_filters = NIL;
	Bitmapset *classes = NULL;

	foreach_ptr(RestrictInfo, clause, clauses)
	{
		JoinClass *class = class_of_clause(join->block->classes, clause);

		if (IS_OUTER_JOIN(join->type) && RINFO_IS_PUSHED_DOWN(clause, rel->relids))
			late_filters = lappend(late_filters, clause);
		else if (class == NULL)
			filters = lappend(filters, clause);
		else
		{
			equalities = lappend(equalities, clause);
			classes = bms_add_member(classes, class->id);
		}
	}
	join->outer_key = find_covered_key(join->outer, classes);
	join->inner_key = find_covered_key(join->inner, classes);
	join->filter_selectivity = pair_selectivity(join, filters);
	join->late_selectivity = clauselist_selectivity(root, late_filters, 0, join->type, sjinfo);
	return equalities;
}

/* Hot keys in several columns tend to be in the same rows, so the largest estimate is taken. */
static JoinModel
choose_class(const JoinModel *join, List *equalities)
{
	JoinModel best = *join;
	ListCell *cell;

	foreach(cell, equalities)
	{
		JoinModel candidate = *join;
		List *others = list_delete_ptr(list_copy(equalities), lfirst(cell));

		candidate.clause = lfirst(cell);
		candidate.class = class_of_clause(join->block->classes, candidate.clause);
		if (candidate.class->values == NIL)
			continue;
		candidate.clause_selectivity = pair_selectivity(join, list_make1(lfirst(cell)));
		candidate.other_selectivity = pair_selectivity(join, others) * join->filter_selectivity;
		candidate.rows = joined_rows(&candidate);
		if (best.class == NULL || candidate.rows > best.rows)
			best = candidate;
	}
	return best;
}

/* Whether filters leave so few of a large table's rows that they may well lack its hot keys. */
static bool
may_lack_hot_keys(const JoinColumn *column)
{
	return column->hottest_share > 0 &&
		   column->rel->rows < Min(MIN_SKEWED_ROWS, column->rel->tuples / 100);
}

/* Core expects to stop at once.  More rows would only make the first ones of a bad loop look free.
 */
static bool
far_exceeds_limit(const PlannerInfo *root, double core_rows)
{
	const Query *query = root->parse;

	return root->tuple_fraction >= 1 && core_rows > PLENTY_FOR_LIMIT * root->tuple_fraction &&
		   !query->hasAggs && !query->groupClause && !query->distinctClause &&
		   !query->hasWindowFuncs;
}

/* Hot keys that may not be there are no reason to leave core's plan.  The join will find out. */
static void
limit_guess(const JoinModel *join, double core_rows, KeyProfile *result)
{
	bool keeps_cores = far_exceeds_limit(join->block->root, core_rows);

	foreach_ptr(const JoinColumn, column, join->class ? join->class->columns : NIL)
		keeps_cores |=
			may_lack_hot_keys(column) && bms_is_member(column->var->varno, result->relids);
	if (!keeps_cores || result->rows <= core_rows)
		return;
	for (int i = 0; i < list_length(join->block->values); i++)
		result->value_rows[i] *= core_rows / result->rows;
	result->rows = core_rows;
}

KeyProfile
profile_join(const TracedBlock *block, const RelOptInfo *rel, const KeyProfile *outer,
			 const KeyProfile *inner, SpecialJoinInfo *sjinfo, List *clauses)
{
	KeyProfile result = make_profile(block, rel);
	JoinModel join = {.block = block, .outer = outer, .inner = inner, .type = sjinfo->jointype};
	List *equalities = classify_clauses(&join, rel, sjinfo, clauses);

	join.core_rows = rel->rows / Max(join.late_selectivity, 1e-10);
	join = choose_class(&join, equalities);
	if (join.class)
		result.rows = clamp_row_est(join.rows * join.late_selectivity);
	count_values(&join, &result);
	limit_guess(&join, rel->rows, &result);

	if (join.inner_key || join.type == JOIN_SEMI || join.type == JOIN_ANTI)
		result.unique_keys = list_copy(outer->unique_keys);
	if (join.outer_key && join.type == JOIN_INNER)
		result.unique_keys = list_concat(result.unique_keys, inner->unique_keys);
	return result;
}
