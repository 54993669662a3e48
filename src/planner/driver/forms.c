/*
 * forms.c
 *	  Plans a statement as written and in its other forms, and keeps the best.
 */
#include "postgres.h"

#include "optimizer/planmain.h"
#include "rewrite/rewriteManip.h"
#include "utils/memutils.h"

#include "compat.h"
#include "planner/analysis/row_locks.h"
#include "planner/cost/margins.h"
#include "planner/driver/driver.h"
#include "planner/driver/passes.h"
#include "planner/earlystop/early_stop_paths.h"
#include "planner/rewrite/rewrites.h"
#include "settings.h"

/* Each form plans all the subqueries again, with their groups, while the best so far is held. */
#define MAX_SUBPLANS 64

/* A cursor is planned for its first rows. */
static Cost
form_cost(const PlannedStmt *plan)
{
	const Plan *top = plan->planTree;

	if (current_statement->cursor_options & CURSOR_OPT_FAST_PLAN)
		return top->startup_cost + cursor_tuple_fraction * (top->total_cost - top->startup_cost);
	return top->total_cost;
}

bool
is_worth_planning_again(const Form *form)
{
	return skewsalt_force ||
		   form_cost(form->plan) >= Max(TRIVIAL_COST, REPLANNED_SCAN_COST * form->nscans);
}

static bool
is_better_form(const PlannedStmt *other, const PlannedStmt *best)
{
	int other_disabled = disabled_plan_nodes(other->planTree);
	int best_disabled = disabled_plan_nodes(best->planTree);

	if (skewsalt_force)
		return true;
	if (other_disabled != best_disabled)
		return other_disabled < best_disabled;
	return form_cost(other) < FORM_MARGIN * form_cost(best);
}

/* Core forgets a table that it has simplified away, and may do so in one form only. */
static void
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

	foreach_ptr(const RangeTblEntry, entry, plan->rtable)
	{
		if (has_privilege_check(entry))
			tables = list_append_unique_oid(tables, entry->relid);
	}
	return tables;
}

/* Whether the plan would ask for the right to a table that the statement as written does not. */
static bool
adds_checks(const PlannedStmt *plan, const PlannedStmt *written)
{
	return list_difference_oid(checked_tables(plan), checked_tables(written)) != NIL;
}

/* Leaves statement->form at the new form.  Planning uses the query up. */
static Form *
plan_form(Query *query)
{
	Form *form = begin_form(query);

	verify_plan(form->plan, "the paths", false);
	foreach_pass(pass, finish_passes)
	{
		pass->finish(form->plan);
		verify_plan(form->plan, pass->name, pass[1].name == NULL);
	}
	return form;
}

/* Each proposal is judged alone, so that one that loses cannot ride in on another's gain. */
static void
try_other_forms(Statement *statement, const Query *best_query)
{
	Form *written = statement->form;
	Form *best = written;

	statement->known_joins = list_concat(statement->known_joins, written->joins);
	foreach_pass(pass, form_passes)
	{
		MemoryContext caller = CurrentMemoryContext;
		MemoryContext memory;
		Query *query;
		Form *other;

		statement->form = best;
		if (!is_worth_planning_again(best) || list_length(best->plan->subplans) > MAX_SUBPLANS ||
			(query = pass->form(best_query)) == NULL)
			continue;
		memory = AllocSetContextCreate(caller, "skewsalt form", ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(memory);
		other = plan_form(copyObject(query));
		MemoryContextSwitchTo(caller);
		if (!other->is_futile && is_better_form(other->plan, best->plan) &&
			!adds_checks(other->plan, written->plan))
		{
			best = other;
			best->is_steered = true;
			best_query = query;
			statement->known_joins = list_concat(statement->known_joins, best->joins);
		}
		else if (statement->nclients == 0) /* which may have kept its rels */
			MemoryContextDelete(memory);
	}
	if (best != written)
		inherit_checks(best->plan, written->plan);
	statement->form = best;
}

bool
has_part_to_rewrite(Query *block)
{
	return block->hasSubLinks || block->setOperations || block->cteList ||
		   wants_extremes_of_join(block) || groups_join_by_many_keys(block);
}

static Query *
rewrite_in_place(const Statement *statement, Query *query)
{
	foreach_pass(pass, statement->has_inner_tables ? rewrite_passes : NULL)
		pass->rewrite(query);
	return query;
}

void
plan_forms(Statement *statement, Query *query)
{
	plan_form(rewrite_in_place(statement, query));
	if (statement->unplanned && statement->has_other_forms && !statement->as_written &&
		row_locks_allow(USE_OTHER_FORM, NULL) && is_worth_planning_again(statement->form))
		try_other_forms(statement, rewrite_in_place(statement, copyObject(statement->unplanned)));
}
