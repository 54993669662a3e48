/*
 * join_bounds.c
 *	  Chooses the conditions by which a join searches the build rows of a key.
 *
 * As with core's index conditions, a bound's operands are computed before the other conditions are
 * checked.  But a condition that comes earlier may be there to prevent an error, so an operand that
 * follows one must be plain arithmetic, on columns that no such condition tests.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "batch/expr.h"
#include "batch/infallible.h"
#include "join/bounds.h"
#include "planner/join_bounds.h"
#include "planner/paths.h"

typedef struct Candidate
{
	OpExpr *clause; /* with the build side on its left */
	BoundKind kind;
} Candidate;

static bool
can_only_overflow(const Node *node)
{
	const char *name;

	if (!IsA(node, OpExpr) || ((const OpExpr *) node)->opno >= FirstGenbkiObjectId)
		return false;
	name = get_opname(((const OpExpr *) node)->opno);
	return strcmp(name, "+") == 0 || strcmp(name, "-") == 0 || strcmp(name, "*") == 0;
}

static bool
is_leaky(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

/* Whether the expression could raise any error but an overflow, outside the computed parts. */
static bool
fails_beyond_overflow(Node *node, List *computed)
{
	if (!may_fail(node) || list_member(computed, node))
		return false;
	if (IsA(node, OpExpr) || IsA(node, FuncExpr))
	{
		if (!can_only_overflow(node) && check_functions_in_node(node, is_leaky, NULL))
			return true;
	}
	else if (!IsA(node, List) && !IsA(node, RelabelType) && !IsA(node, CoalesceExpr) &&
			 !IsA(node, PlaceHolderVar))
		return true;
	return expression_tree_walker(node, fails_beyond_overflow, computed);
}

static bool
share_columns(Node *first, Node *second)
{
	return list_intersection(pull_var_clause(first, PVC_INCLUDE_PLACEHOLDERS),
							 pull_var_clause(second, PVC_INCLUDE_PLACEHOLDERS)) != NIL;
}

/* A test such as "isfinite(p.until)" may be what keeps a sum of its column from overflowing. */
static bool
computes_on_tested_column(const OpExpr *clause, List *tests)
{
	ListCell *cell;

	foreach(cell, clause->args)
	{
		if (as_column(lfirst(cell)) == NULL && share_columns(lfirst(cell), (Node *) tests))
			return true;
	}
	return false;
}

/* The search keeps every row's operand, so a computed one must be small. */
static bool
can_keep(Node *operand)
{
	Oid type = exprType(operand);

	return as_column(operand) != NULL || get_typlen(type) > 0 || type == NUMERICOID;
}

/* Returns NULL unless the condition compares a value of one side with a value of the other. */
static OpExpr *
with_build_on_left(const RestrictInfo *info, RelOptInfo *const *rels)
{
	OpExpr *clause;

	if (!info->can_join || contain_subplans((Node *) info->clause))
		return NULL;
	clause = (OpExpr *) copyObject(info->clause);
	if (bms_is_subset(info->left_relids, rels[BUILD]->relids) &&
		bms_is_subset(info->right_relids, rels[PROBE]->relids))
		return clause;
	if (!bms_is_subset(info->left_relids, rels[PROBE]->relids) ||
		!bms_is_subset(info->right_relids, rels[BUILD]->relids) ||
		!OidIsValid(get_commutator(clause->opno)))
		return NULL;
	CommuteOpExpr(clause);
	return clause;
}

static List *
list_candidates(PlannerInfo *root, const JoinSpec *spec)
{
	JoinRules rules = join_rules(spec->type);
	List *conditions = order_conditions(root, spec->conditions);
	List *candidates = NIL;
	List *tests = NIL;	  /* the conditions so far that do not compare the two sides */
	List *computed = NIL; /* the first condition's operands */
	ListCell *cell;

	foreach(cell, conditions)
	{
		OpExpr *clause = with_build_on_left(lfirst(cell), spec->rels);
		BoundKind kind = clause ? describe_bound(clause).kind : BOUND_NONE;
		Candidate *candidate;

		if (clause == NULL)
			tests = lappend(tests, lfirst_node(RestrictInfo, cell)->clause);

		/* An exclusion passes nearly every pair, so it helps only to find a first match. */
		if (kind == BOUND_NONE || (kind == BOUND_EXCLUSION && !stops_at_first_match(&rules)) ||
			!can_keep(linitial(clause->args)) || !can_keep(lsecond(clause->args)))
			continue;

		/* Any earlier condition may be its guard, even the other bound. */
		if (foreach_current_index(cell) == 0)
			computed = clause->args;
		else if (fails_beyond_overflow((Node *) clause->args, computed) ||
				 computes_on_tested_column(clause, tests))
			continue;
		candidate = palloc(sizeof(Candidate));
		*candidate = (Candidate){.clause = clause, .kind = kind};
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

static bool
operands_share_columns(const Candidate *first, const Candidate *second, int argument)
{
	return share_columns(list_nth(first->clause->args, argument),
						 list_nth(second->clause->args, argument));
}

/* A candidate may be paired with itself, to stand alone.  Zero means that the two will not do. */
static int
rate_pair(const Candidate *first, const Candidate *second)
{
	if (first == second)
		return first->kind == BOUND_EXCLUSION ? 1 : 2;
	if (first->kind != BOUND_CEILING || second->kind == BOUND_CEILING)
		return 0;
	if (second->kind == BOUND_EXCLUSION)
		return 3;

	/* Two bounds on the same thing are likely to be the ends of a short range. */
	return operands_share_columns(first, second, 0) || operands_share_columns(first, second, 1) ?
			   5 :
			   4;
}

List *
choose_bounds(PlannerInfo *root, const JoinSpec *spec)
{
	List *candidates = list_candidates(root, spec);
	List *bounds = NIL;
	int best = 0;
	ListCell *outer;
	ListCell *inner;

	foreach(outer, candidates)
	{
		foreach(inner, candidates)
		{
			const Candidate *first = lfirst(outer);
			const Candidate *second = lfirst(inner);
			int rating = rate_pair(first, second);

			if (rating <= best)
				continue;
			best = rating;
			bounds = first == second ? list_make1(first->clause) :
									   list_make2(first->clause, second->clause);
		}
	}
	return bounds;
}
