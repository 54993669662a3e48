/*
 * offer.c
 *	  The one way in which a salted path enters a rel.
 *
 * A path's cost estimates its time.  Where we have a reason to prefer a path, a rule drops the
 * rivals that are only that much cheaper.  The cost stays as it is, so the preference reaches
 * neither the steps above, nor the choice among a statement's forms, nor jit_above_cost.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "planner/analysis/path_tree.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/cost/offer.h"
#include "planner/cost/paths.h"

/* Within this factor, add_path() calls two costs a tie. */
#define CORE_FUZZ 1.01

static bool
is_rival(const Offer *offer, Path *path)
{
	if (path->param_info != NULL)
		return false;
	while (IsA(path, GatherPath) || IsA(path, GatherMergePath) || IsA(path, WindowAggPath))
		path = linitial(input_paths(path));
	return !is_path_of(path, offer->methods) || path->parent != offer->verdict->rel;
}

/* How much cheaper a rival may be, and still lose.  *rule gets the weightiest reason. */
static Cost
credit_for(const Path *path, const Merits *merits, Rule *rule)
{
	Cost credits[] = {[RULE_HOT_PRODUCT] =
						  merits->avoids_hot_product * HOT_PRODUCT_CREDIT * merits->work +
						  merits->insurance,
					  [RULE_STALE_INPUT] = merits->has_stale_input * STALE_CREDIT * merits->work,
					  [RULE_UNBOUNDED_INPUT] = merits->has_unbounded_input * NODE_STARTUP,
					  [RULE_EARLY_STOP] = merits->early_stop,
					  [RULE_TIE] = merits->takes_ties * TIE_CREDIT * path->total_cost};

	for (Rule each = 0; each < lengthof(credits); each++)
	{
		if (credits[each] > credits[*rule])
			*rule = each;
	}
	return Max(credits[RULE_HOT_PRODUCT], credits[RULE_STALE_INPUT]) +
		   credits[RULE_UNBOUNDED_INPUT] + credits[RULE_EARLY_STOP] + credits[RULE_TIE];
}

/* Whether the credit turns the contest.  A rival keeps the worth of its order and early start. */
static bool
loses_by_credit(PlannerInfo *root, const Path *rival, const Path *path, Cost credit)
{
	List *wanted = IS_UPPER_REL(path->parent) ? root->sort_pathkeys : root->query_pathkeys;
	bool has_order = pathkeys_contained_in(wanted, rival->pathkeys);
	Path ours = *path;

	if (is_disabled_path(path) || (has_order && path->parent->consider_startup &&
								   rival->startup_cost * CORE_FUZZ < path->startup_cost - credit))
		return false;
	if (has_order && wanted != NIL)
		ours = create_sort_path(root, path->parent, &ours, wanted, root->limit_tuples)->path;
	return rival->total_cost <= ours.total_cost * CORE_FUZZ &&
		   rival->total_cost > (ours.total_cost - credit) * (rival->pathkeys ? CORE_FUZZ : 1);
}

Rule
drop_rivals(const Offer *offer, const Path *path, const Merits *merits)
{
	RelOptInfo *rel = offer->verdict->rel;
	List **lists[] = {&rel->pathlist, &rel->partial_pathlist};
	Rule rule = RULE_COST;
	Cost credit = merits ? credit_for(path, merits, &rule) : 0;
	bool dropped = false;
	ListCell *cell;

	for (int partial = 0; partial < lengthof(lists) && (offer->required || credit > 0); partial++)
	{
		foreach(cell, *lists[partial])
		{
			if (is_rival(offer, lfirst(cell)) &&
				(offer->required ||
				 (partial == (path->parallel_workers > 0) &&
				  loses_by_credit(offer->verdict->root, lfirst(cell), path, credit))))
			{
				*lists[partial] = foreach_delete_current(*lists[partial], cell);
				dropped = true;
			}
		}
	}
	return offer->required ? RULE_REQUIRED : dropped ? rule : RULE_COST;
}

void
offer_path(const Offer *offer, Path *path, const Merits *merits)
{
	Verdict *verdict = offer->verdict;
	bool is_vetoed = offer->veto != RULE_COST && !offer->required;
	bool is_partial = path->parallel_workers > 0;
	Rule rule;

	/* A rel's paths are listed from the cheapest. */
	foreach_ptr(Path, rival, verdict->rel->pathlist)
	{
		if (verdict->rival_cost == 0 && is_rival(offer, rival))
			verdict->rival_cost = rival->total_cost;
	}

	rule = is_vetoed ? offer->veto : drop_rivals(offer, path, merits);
	if (!is_partial && (verdict->cost == 0 || path->total_cost < verdict->cost))
		verdict->cost = path->total_cost;
	if (rule != RULE_COST)
		verdict->rule = rule;
	if (rule == RULE_STREAMING)
		verdict->refusal = REFUSAL_SORTED_INPUT;
	if (!is_vetoed)
		(is_partial ? add_partial_path : add_path)(verdict->rel, path);
	if (!is_vetoed && verdict->cost * CORE_FUZZ < verdict->rival_cost)
		verdict->rule = RULE_COST;
}
