/*
 * join_conditions.c
 *	  Finds what a join can do with its conditions, other than check them on every pair.
 *
 *		FROM tags t JOIN posts p ON p.tags ILIKE '%<' || t.name || '>%'
 *
 * The pattern and both lower-case forms can be computed once for each row, by the inputs.  The join
 * then has two columns, which fingerprints.c can search by.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/placeholder.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "expr/expr.h"
#include "join/search.h"
#include "planner/cost/paths.h"
#include "planner/join/join_paths.h"

/*
 * lower(body) may take long, and core computes it only for the pairs that pass the keys and the
 * earlier conditions.  So an input computes it only if each of its rows is in this many pairs.  A
 * later condition may see none of them, but then core's loop has spent as much on the first.
 */
#define PAIRS_FOR_FIRST_CONDITION 2
#define PAIRS_FOR_LATER_CONDITION 500

typedef struct Hoister
{
	PlannerInfo *root;
	const JoinSpec *spec;
	List **hoisted;
	int min_pairs;
} Hoister;

static Node *hoist(Node *node, Hoister *hoister);

/* A copy of the condition, or NULL unless it compares a value of one side with one of the other. */
static OpExpr *
with_build_on_left(const RestrictInfo *info, RelOptInfo *const *rels)
{
	Side left = bms_is_subset(info->left_relids, rels[BUILD]->relids) ? BUILD : PROBE;
	OpExpr *clause = (OpExpr *) info->clause;

	if (!info->can_join || !bms_is_subset(info->left_relids, rels[left]->relids) ||
		!bms_is_subset(info->right_relids, rels[other_side(left)]->relids) ||
		(left == PROBE && !OidIsValid(get_commutator(clause->opno))))
		return NULL;
	clause = copyObject(clause);
	if (left == PROBE)
		CommuteOpExpr(clause);
	return clause;
}

OpExpr *
as_key_clause(const RestrictInfo *info, RelOptInfo *const *rels)
{
	OpExpr *clause = with_build_on_left(info, rels);

	return clause && is_hashable_equality((Node *) clause) ? clause : NULL;
}

static bool
is_column(Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) || IsA(node, PlaceHolderVar);
}

/* Whether that side's input gives the value, or could compute it for rows that join nothing. */
static bool
input_can_give(PlannerInfo *root, const JoinSpec *spec, Side side, Node *node)
{
	Relids relids = pull_varnos(root, node);

	return !bms_is_empty(relids) && bms_is_subset(relids, spec->rels[side]->relids) &&
		   get_typtype(exprType(node)) != TYPTYPE_PSEUDO && !contain_subplans(node) &&
		   !has_effects_in_plan(root, node, EFFECTS_MAY_FAIL);
}

static bool
inputs_can_give(PlannerInfo *root, const JoinSpec *spec, List *operands)
{
	foreach_side(side)
	{
		if (input_can_give(root, spec, side, linitial(operands)) &&
			input_can_give(root, spec, other_side(side), lsecond(operands)))
			return true;
	}
	return false;
}

static bool
has_pairs_per_row(const JoinSpec *spec, Side side, int min_pairs)
{
	return spec->pairs >= min_pairs * spec->input_rows[side];
}

static bool
repays_reading_all_rows(const JoinSpec *spec, bool is_first)
{
	int min_pairs = is_first ? PAIRS_FOR_FIRST_CONDITION : PAIRS_FOR_LATER_CONDITION;

	return has_pairs_per_row(spec, PROBE, min_pairs) && has_pairs_per_row(spec, BUILD, min_pairs);
}

/* In a subquery, "x IN (outer.a, outer.b)" is parsed as a test of an array, and not as an OR. */
static Node *
without_list(Node *node)
{
	ScalarArrayOpExpr *test = (ScalarArrayOpExpr *) node;
	ArrayExpr *list = IsA(node, ScalarArrayOpExpr) ? lsecond(test->args) : NULL;
	List *arms = NIL;

	if (list == NULL || !test->useOr || !IsA(list, ArrayExpr) || list->multidims ||
		list_length(list->elements) < 2 || contain_subplans(node))
		return node;
	foreach_ptr(Expr, element, list->elements)
	{
		arms = lappend(arms, make_opclause(test->opno, BOOLOID, false, linitial(test->args),
										   element, InvalidOid, test->inputcollid));
	}
	return (Node *) make_orclause(arms);
}

/* The OR of each arm's key clauses, or NULL if an arm has none. */
static Expr *
as_alternatives(PlannerInfo *root, const JoinSpec *spec, const RestrictInfo *info, bool is_first)
{
	List *arms = NIL;

	if (IsA(info->clause, ScalarArrayOpExpr))
		info = make_simple_restrictinfo(root, (Expr *) without_list((Node *) info->clause));
	if (info->orclause == NULL)
		return NULL;
	foreach_ptr(Expr, arm, ((BoolExpr *) info->orclause)->args)
	{
		List *parts = make_ands_implicit(arm);
		List *keys = NIL;

		foreach_ptr(RestrictInfo, part, parts)
		{
			OpExpr *key = IsA(part, RestrictInfo) ? as_key_clause(part, spec->rels) : NULL;

			if (key && inputs_can_give(root, spec, key->args) &&
				((is_column(linitial(key->args)) && is_column(lsecond(key->args))) ||
				 repays_reading_all_rows(spec, is_first && part == linitial(parts))))
				keys = lappend(keys, key);
		}
		if (keys == NIL)
			return NULL;
		arms = lappend(arms, make_ands_explicit(keys));
	}
	return make_orclause(arms);
}

static bool
compares_bytes(Oid collation)
{
	return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

/* Core's ILIKE is a LIKE of both operands in lower case, which it computes for each pair. */
static Node *
without_ilike(Node *node)
{
	OpExpr *call = (OpExpr *) node;
	ListCell *cell;

	if (!IsA(node, OpExpr) || call->opno != OID_TEXT_ICLIKE_OP ||
		!compares_bytes(call->inputcollid))
		return node;
	call = copyObject(call);
	call->opno = OID_TEXT_LIKE_OP;
	call->opfuncid = F_TEXTLIKE;
	foreach(cell, call->args)
		lfirst(cell) = makeFuncExpr(F_LOWER_TEXT, TEXTOID, list_make1(lfirst(cell)),
									call->inputcollid, call->inputcollid, COERCE_EXPLICIT_CALL);
	return (Node *) call;
}

/* A LIKE, or the strpos() of a test that fails if that is zero.  Otherwise NULL. */
static Expr *
as_text_search(PlannerInfo *root, const JoinSpec *spec, Node *condition)
{
	OpExpr *test = (OpExpr *) without_ilike(condition);
	FuncExpr *call;
	Const *limit;
	Oid function;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2)
		return NULL;
	function = get_opcode(test->opno);
	if (function == F_TEXTLIKE && compares_bytes(test->inputcollid) &&
		inputs_can_give(root, spec, test->args))
		return (Expr *) test;

	call = linitial(test->args);
	limit = lsecond(test->args);
	if (!IsA(call, FuncExpr) ||
		(call->funcid != F_STRPOS && call->funcid != F_POSITION_TEXT_TEXT) || !IsA(limit, Const) ||
		limit->constisnull ||
		!(function == F_INT4GT || function == F_INT4GE || function == F_INT4NE ||
		  function == F_INT4EQ) ||
		DatumGetBool(OidFunctionCall2(function, Int32GetDatum(0), limit->constvalue)))
		return NULL;
	return compares_bytes(call->inputcollid) && inputs_can_give(root, spec, call->args) ?
			   (Expr *) call :
			   NULL;
}

/*
 * A bound's operands are computed before the conditions that may be there to prevent an error.  And
 * the search keeps every row's, so a computed one must be small.
 */
static bool
can_search_by(Node *operand)
{
	Oid type = exprType(operand);

	return as_column(operand) != NULL ||
		   ((get_typlen(type) > 0 || type == NUMERICOID) && can_eval_safely((Expr *) operand));
}

static bool
operands_share_columns(const OpExpr *first, const OpExpr *second, int argument)
{
	return list_intersection(
			   pull_var_clause(list_nth(first->args, argument), PVC_INCLUDE_PLACEHOLDERS),
			   pull_var_clause(list_nth(second->args, argument), PVC_INCLUDE_PLACEHOLDERS)) != NIL;
}

/* A bound may be paired with itself, to stand alone.  Zero means that the two will not do. */
static int
rate_bounds(const OpExpr *first, const OpExpr *second)
{
	BoundKind kind = describe_bound(second).kind;

	if (first == second)
		return kind == BOUND_EXCLUSION ? 1 : 2;
	if (kind == BOUND_CEILING || describe_bound(first).kind != BOUND_CEILING)
		return 0;
	if (kind == BOUND_EXCLUSION)
		return 3;

	/* Two bounds on the same thing are likely to be the ends of a short range. */
	return 4 +
		   (operands_share_columns(first, second, 0) || operands_share_columns(first, second, 1));
}

/* The conditions by which range_search.c is to find a key's rows, as in JoinPlan. */
static List *
choose_bounds(const JoinSpec *spec, List *conditions)
{
	JoinRules rules = join_rules(spec->type);
	List *candidates = NIL;
	List *bounds = NIL;
	int best = 0;

	foreach_node(RestrictInfo, info, conditions)
	{
		OpExpr *clause = with_build_on_left(info, spec->rels);
		BoundKind kind = clause ? describe_bound(clause).kind : BOUND_NONE;

		/* "a.x <> b.x" passes nearly every pair, so it helps only to find a first match. */
		if (kind != BOUND_NONE && (kind != BOUND_EXCLUSION || stops_at_first_match(&rules)) &&
			!contain_subplans((Node *) clause) && can_search_by(linitial(clause->args)) &&
			can_search_by(lsecond(clause->args)))
			candidates = lappend(candidates, clause);
	}
	foreach_ptr(OpExpr, first, candidates)
	{
		foreach_ptr(OpExpr, second, candidates)
		{
			int rating = rate_bounds(first, second);

			if (rating > best)
				bounds = first == second ? list_make1(first) : list_make2(first, second);
			best = Max(best, rating);
		}
	}
	return bounds;
}

/* An OR of equalities is likely to leave the fewest pairs, then a range with two ends. */
void
choose_search(PlannerInfo *root, JoinSpec *spec)
{
	List *conditions = order_conditions(root, spec->conditions);

	spec->bounds = choose_bounds(spec, conditions);
	spec->search_cond = NULL;
	foreach_node(RestrictInfo, info, conditions)
	{
		bool is_first = info == linitial(conditions);
		Expr *alternatives = as_alternatives(root, spec, info, is_first);

		if (alternatives)
			spec->search_cond = alternatives;
		else if (spec->search_cond == NULL && list_length(spec->bounds) < MAX_BOUNDS &&
				 repays_reading_all_rows(spec, is_first))
			spec->search_cond = as_text_search(root, spec, (Node *) info->clause);
	}
	if (spec->search_cond)
		spec->bounds = NIL;
}

/* NULL if it is not worth a column. */
static Node *
hoist_to(Hoister *hoister, Side side, Node *node)
{
	PlaceHolderVar *column;

	foreach_node(PlaceHolderVar, earlier, hoister->hoisted[side])
	{
		if (equal(earlier->phexpr, node))
			return (Node *) earlier;
	}
	if (!has_pairs_per_row(hoister->spec, side, hoister->min_pairs))
		return NULL;
	column = make_placeholder_expr(hoister->root, (Expr *) node, hoister->spec->rels[side]->relids);
	hoister->hoisted[side] = lappend(hoister->hoisted[side], column);
	return (Node *) column;
}

static List *
hoist_in_turn(List *conditions, Hoister hoister)
{
	List *result = NIL;

	foreach_ptr(Node, condition, conditions)
	{
		result = lappend(result, hoist(condition, &hoister));

		/* A search needs all of its operands. */
		if (hoister.min_pairs > 0)
			hoister.min_pairs = PAIRS_FOR_LATER_CONDITION;
	}
	return result;
}

/* It enters only calls and boolean operators, since a part of a CASE may not stand alone. */
static Node *
hoist(Node *node, Hoister *hoister)
{
	Node *column;

	if (node == NULL || is_column(node))
		return node;
	foreach_side(side)
	{
		if (!IsA(node, List) && input_can_give(hoister->root, hoister->spec, side, node) &&
			(column = hoist_to(hoister, side, node)) != NULL)
			return column;
	}
	node = without_list(without_ilike(node));
	if (IsA(node, BoolExpr))
		return (Node *) makeBoolExpr(((BoolExpr *) node)->boolop,
									 hoist_in_turn(((BoolExpr *) node)->args, *hoister), -1);
	if (IsA(node, List) || IsA(node, OpExpr) || IsA(node, FuncExpr))
		return expression_tree_mutator(node, hoist, hoister);
	return node;
}

List *
hoist_operands(PlannerInfo *root, JoinSpec *spec, List *conditions, List **hoisted)
{
	Hoister hoister = {root, spec, hoisted};

	spec->bounds = hoist_in_turn(spec->bounds, hoister);
	spec->search_cond = (Expr *) hoist((Node *) spec->search_cond, &hoister);
	hoister.min_pairs = PAIRS_FOR_FIRST_CONDITION;
	return hoist_in_turn(conditions, hoister);
}
