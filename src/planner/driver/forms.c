/*
 * forms.c
 *	  Compares the plans of a statement's forms.
 */
#include "postgres.h"

#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/context/statement.h"
#include "planner/driver/form_costs.h"
#include "planner/driver/forms.h"
#include "settings.h"

/* A plan that costs less runs in about the time that it would take to plan another form. */
#define MIN_COST 1000.0
#define MIN_COST_PER_BLOCK 250.0

/* Another form must cost less than this share of the best, as estimates are rough. */
#define MARGIN 0.9

bool
is_worth_another_form(const PlannedStmt *best)
{
	return skewsalt_force ||
		   form_cost(best) >= Max(MIN_COST, MIN_COST_PER_BLOCK * current_statement->nblocks);
}

bool
is_better_form(const PlannedStmt *other, const PlannedStmt *best)
{
	int other_disabled = disabled_plan_nodes(other->planTree);
	int best_disabled = disabled_plan_nodes(best->planTree);

	if (skewsalt_force)
		return true;
	if (other_disabled != best_disabled)
		return other_disabled < best_disabled;
	return form_cost(other) < MARGIN * form_cost(best);
}

/* Core forgets a table that it has simplified away, and may do so in one form only. */
void
inherit_checks(PlannedStmt *plan, PlannedStmt *written)
{
	append_range_table(plan, written);
	plan->relationOids = list_concat(plan->relationOids, written->relationOids);
	plan->invalItems = list_concat(plan->invalItems, written->invalItems);
	plan->dependsOnRole |= written->dependsOnRole;
	plan->transientPlan |= written->transientPlan;
}

static List *
checked_tables(const PlannedStmt *plan)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (has_privilege_check(entry))
			tables = list_append_unique_oid(tables, entry->relid);
	}
	return tables;
}

bool
adds_checks(const PlannedStmt *plan, const PlannedStmt *written)
{
	return list_difference_oid(checked_tables(plan), checked_tables(written)) != NIL;
}
