/*
 * salted_hints.c
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "compat.h"
#include "hints/join_methods.h"
#include "hints/statement_hints.h"
#include "stats/hot_keys.h"

/* Whether the rel is made only of relations from blocks with NO_SKEW. */
static bool
is_all_no_skew(PlannerInfo *root, const RelOptInfo *rel)
{
	Relids relids = bms_intersect(parent_relids(rel), root->all_baserels);
	int relid = -1;

	while ((relid = bms_next_member(relids, relid)) >= 0)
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
	int relid = -1;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
		{
			if (skew_covers_keys(root, bound->skew, relid, keys))
				hints = lappend(hints, bound);
		}
	}
	return hints;
}

void
apply_hint_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
				   PathOptions *options)
{
	int relid = -1;

	options->max_workers = Min(options->max_workers, block_max_workers(root));
	if (find_hint(block_hints(root), HINT_NO_SKEW) ||
		(inner_rel && (is_all_no_skew(root, outer_rel) || is_all_no_skew(root, inner_rel))))
		forbid_by_hint(options);
	if (inner_rel)
		apply_forced_method(options);
	else if (outer_rel && skew_hints_on(root, grouping_keys(root, outer_rel)) != NIL)
		options->required = true;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
			options->declared_skew =
				list_concat(options->declared_skew, place_declared_skew(bound->skew, relid, true));
	}
}

void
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
