/*
 * join_bounds.c
 *	  Chooses the conditions by which a join searches the build rows of a key.
 *
 *		FROM sessions s JOIN clicks c ON c.site = s.site AND c.at BETWEEN s.began AND s.ended
 *
 * A bound's operands are computed before the other conditions are checked, and those may be there
 * to prevent an error.  So an operand must be one that can be computed without raising any.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "expr/expr.h"
#include "join/bounds.h"
#include "planner/cost/paths.h"
#include "planner/join/join_bounds.h"

typedef struct Candidate
{
	OpExpr *clause; /* with the build side on its left */
	BoundKind kind;
} Candidate;

static bool
share_columns(Node *first, Node *second)
{
	return list_intersection(pull_var_clause(first, PVC_INCLUDE_PLACEHOLDERS),
							 pull_var_clause(second, PVC_INCLUDE_PLACEHOLDERS)) != NIL;
}

/* The search keeps every row's operand, so a computed one must be small. */
static bool
can_search_by(Node *operand)
{
	Oid type = exprType(operand);

	return as_column(operand) != NULL ||
		   ((get_typlen(type) > 0 || type == NUMERICOID) && can_eval_safely((Expr *) operand));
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
	ListCell *cell;

	foreach(cell, conditions)
	{
		OpExpr *clause = with_build_on_left(lfirst(cell), spec->rels);
		BoundKind kind = clause ? describe_bound(clause).kind : BOUND_NONE;
		Candidate *candidate;

		/* "a.x <> b.x" passes nearly every pair, so it helps only to find a first match. */
		if (kind == BOUND_NONE || (kind == BOUND_EXCLUSION && !stops_at_first_match(&rules)) ||
			!can_search_by(linitial(clause->args)) || !can_search_by(lsecond(clause->args)))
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
