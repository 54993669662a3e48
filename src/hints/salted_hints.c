/*
 * salted_hints.c
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "compat.h"
#include "hints/binding.h"
#include "hints/coalesce.h"
#include "hints/join_hints.h"
#include "hints/salted_hints.h"
#include "hints/skew_values.h"
#include "planner/verdict.h"

static VerdictHook previous_verdict_hook;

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

/* The SKEW hints on the keys of the GROUP BY or DISTINCT that reads this rel. */
static List *
grouping_skew_hints(PlannerInfo *root, const RelOptInfo *input_rel)
{
	bool is_distinct = IS_UPPER_REL(input_rel) || root->parse->groupClause == NIL;
	List *keys = get_sortgrouplist_exprs(
		is_distinct ? distinct_clauses(root) : grouping_clauses(root), root->processed_tlist);
	List *hints = NIL;
	int relid = -1;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		ListCell *cell;

		foreach(cell, relation_hints(root, relid))
		{
			BoundHint *bound = lfirst(cell);

			if (bound->skew != NIL && skew_covers_keys(root, bound->skew, relid, keys))
				hints = lappend(hints, bound);
		}
	}
	return hints;
}

static void
hinted_path_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
					PathOptions *options)
{
	int relid = -1;

	if (current_hints == NULL)
		return;

	options->max_workers = Min(options->max_workers, block_max_workers(root));
	if (find_hint(block_hints(root), HINT_NO_SKEW) ||
		(inner_rel && (is_all_no_skew(root, outer_rel) || is_all_no_skew(root, inner_rel))))
		options->forbidden = true;
	if (inner_rel)
		apply_join_hint_options(options);
	else if (grouping_skew_hints(root, outer_rel) != NIL)
		options->required = true;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		ListCell *cell;

		foreach(cell, relation_hints(root, relid))
			options->declared_skew =
				list_concat(options->declared_skew,
							place_declared_skew(((BoundHint *) lfirst(cell))->skew, relid));
	}
}

const char *
describe_refusal(Refusal refusal)
{
	switch (refusal)
	{
		case REFUSAL_HINT:
			return "NO_SKEW overrides it";
		case REFUSAL_ROW_LOCKS:
			return "the statement locks or changes rows";
		case REFUSAL_VOLATILE:
			return "an expression is volatile";
		case REFUSAL_RECORD_COLUMN:
			return "a column is an anonymous record";
		case REFUSAL_UNHASHABLE_KEY:
			return "there is no hashable key";
		case REFUSAL_LATERAL:
			return "an input has a lateral reference";
		case REFUSAL_JOIN_TYPE:
			return "the join is of a type that it cannot run";
		case REFUSAL_CONSTANT_QUAL:
			return "the join has a condition on no column";
		case REFUSAL_GROUPING_SETS:
			return "the query has grouping sets";
		case REFUSAL_DISTINCT_ON:
			return "the query has DISTINCT ON";
		case REFUSAL_WINDOW_INPUT:
			return "DISTINCT is over window functions";
		case REFUSAL_UNSAFE_AGGREGATE:
			return "an aggregate is PARALLEL UNSAFE";
		case REFUSAL_DIRECT_SUBQUERY:
			return "an aggregate has a subquery in a direct argument";
		default:
			return "skewsalt.advise() gives the reason";
	}
}

static void
note_grouping_verdict(const Verdict *verdict)
{
	ListCell *cell;

	foreach(cell, grouping_skew_hints(verdict->root, verdict->outer_rel))
	{
		BoundHint *bound = lfirst(cell);

		if (verdict->refusal == REFUSAL_NONE)
			bound->applied = true;
		else
			bound->cause = psprintf("SaltedAggregate cannot group \"%s\": %s", bound->relation,
									describe_refusal(verdict->refusal));
	}
}

static void
note_verdict(const Verdict *verdict)
{
	if (previous_verdict_hook)
		previous_verdict_hook(verdict);
	if (current_hints == NULL)
		return;
	if (verdict->operation == OPERATION_JOIN)
		note_join_refusal(verdict->refusal);
	else
		note_grouping_verdict(verdict);
}

void
install_salted_hints(void)
{
	path_options_hook = hinted_path_options;
	previous_verdict_hook = verdict_hook;
	verdict_hook = note_verdict;
}
