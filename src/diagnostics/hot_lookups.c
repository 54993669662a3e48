/*
 * hot_lookups.c
 *	  Finds repeated scans that are costed for an average key, but that a hot one will reach.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "diagnostics/hot_lookups.h"

/* A hot key counts if the outer side is more likely than not to hold it. */
#define MIN_EXPECTED_ROWS 0.5

/* Estimates the rows of a relation that pass both its own filters and the test. */
static double
expected_rows(RelOptInfo *rel, PlannerInfo *root, Expr *test)
{
	List *known = list_make1(test);
	List *conditions = list_make1(test);

	/* The planner would take a filter on the key itself to be independent of the test. */
	foreach_ptr(RestrictInfo, filter, rel->baserestrictinfo)
	{
		if (predicate_refuted_by(list_make1(filter->clause), known, true))
			return 0;
		if (!predicate_implied_by(list_make1(filter->clause), known, false))
			conditions = lappend(conditions, filter);
	}
	return rel->tuples * clauselist_selectivity(root, conditions, 0, JOIN_INNER, NULL);
}

/* Whether the outer side probably holds the hot key.  Without statistics, assume that it does. */
static bool
will_be_looked_up(HotKey *hot_key, OpExpr *condition, int key_side, const OuterValue *outer)
{
	VariableStatData variable;
	bool has_statistics;
	OpExpr *test;

	if (!hot_key->values)
		return true;
	if (linitial_node(Const, hot_key->values)->constisnull)
		return false;

	examine_variable(outer->root, outer->expression, 0, &variable);
	has_statistics = HeapTupleIsValid(variable.statsTuple);
	ReleaseVariableStats(variable);
	if (!has_statistics)
		return true;

	test = copyObject(condition);
	lfirst(list_nth_cell(test->args, key_side)) = linitial(hot_key->values);
	lfirst(list_nth_cell(test->args, 1 - key_side)) = outer->expression;
	return expected_rows(variable.rel, outer->root, (Expr *) test) >= MIN_EXPECTED_ROWS;
}

/* Where an operand gets its value, if that changes from one scan to the next. */
static bool
find_outer_value(PlannerInfo *root, Node *operand, Path *scan, List *outer_values,
				 OuterValue *found)
{
	Node *bare = IsA(operand, RelabelType) ? (Node *) castNode(RelabelType, operand)->arg : operand;
	Relids relids = pull_varnos(root, operand);
	ListCell *cell;

	if (!bms_is_empty(relids))
	{
		*found = (OuterValue){.root = root, .expression = operand};
		return !bms_overlap(relids, scan->parent->relids);
	}
	if (!IsA(bare, Param) || castNode(Param, bare)->paramkind != PARAM_EXEC)
		return false;

	foreach(cell, outer_values)
	{
		*found = *(OuterValue *) lfirst(cell);
		if (found->param_id == castNode(Param, bare)->paramid)
			return true;
	}
	return false;
}

static HotLookup *
examine_condition(PlannerInfo *root, Path *scan, OpExpr *condition, int key_side,
				  List *outer_values)
{
	Node *key = list_nth(condition->args, key_side);
	OuterValue outer;
	List *hot_keys;
	ListCell *cell;

	if (!bms_overlap(pull_varnos(root, key), scan->parent->relids) ||
		!find_outer_value(root, list_nth(condition->args, 1 - key_side), scan, outer_values,
						  &outer))
		return NULL;

	hot_keys = estimate_key_skew(root, list_make1(key), NIL).hot_keys;
	foreach(cell, hot_keys)
	{
		if (will_be_looked_up(lfirst(cell), condition, key_side, &outer))
		{
			HotLookup *lookup = palloc(sizeof(HotLookup));

			*lookup = (HotLookup){key, lfirst(cell), .correlated = outer.root != root};
			return lookup;
		}
	}
	return NULL;
}

static bool
is_equality(Expr *clause)
{
	return IsA(clause, OpExpr) && list_length(castNode(OpExpr, clause)->args) == 2 &&
		   get_mergejoin_opfamilies(castNode(OpExpr, clause)->opno) != NIL;
}

List *
find_hot_lookups(PlannerInfo *root, Path *scan, List *outer_values, bool stops_at_match)
{
	List *conditions = list_concat_copy(scan->parent->baserestrictinfo,
										scan->param_info ? scan->param_info->ppi_clauses : NIL);
	List *lookups = NIL;

	/* With no other condition to fail, a hot key's first row ends the scan. */
	if (stops_at_match && list_length(conditions) == 1)
		return NIL;

	foreach_node(RestrictInfo, info, conditions)
	{
		Expr *clause = info->clause;

		for (int key_side = 0; key_side < 2 && is_equality(clause); key_side++)
		{
			HotLookup *lookup =
				examine_condition(root, scan, (OpExpr *) clause, key_side, outer_values);

			if (lookup)
				lookups = lappend(lookups, lookup);
		}
	}
	return lookups;
}
