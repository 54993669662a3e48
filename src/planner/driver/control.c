/*
 * control.c
 *	  The control group: executions that skewsalt.control_rate leaves to core's plan.
 *
 * Only a statement whose plan has a salted node takes part.  So the two groups get the same mix of
 * parameters, and other prepared statements keep their plans.
 *
 * A plan has no field for an extension's use, but it lists the functions that it depends on, by
 * hash.  A made-up hash in that list marks the plan, and lets us invalidate just the marked ones.
 * Should a real function have that hash, the cost is some needless planning.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat.h"
#include "planner/driver/driver.h"
#include "settings.h"

bool control_suspended = false;

#define DRAWN_MARK 0x5a17ed01
#define CONTROL_MARK 0x5a17ed02

static void
add_mark(PlannedStmt *plan, uint32 mark)
{
	PlanInvalItem *item = makeNode(PlanInvalItem);

	item->cacheId = PROCOID;
	item->hashValue = mark;
	plan->invalItems = lappend(plan->invalItems, item);
}

static bool
has_mark(const PlannedStmt *plan, uint32 mark)
{
	foreach_ptr(PlanInvalItem, item, plan->invalItems)
	{
		if (item->cacheId == PROCOID && item->hashValue == mark)
			return true;
	}
	return false;
}

bool
control_is_on(void)
{
	return skewsalt_control_rate > 0 && !control_suspended;
}

bool
draw_control(void)
{
	return control_is_on() && pg_prng_double(&pg_global_prng_state) < skewsalt_control_rate;
}

void
mark_drawn_plan(PlannedStmt *plan, bool is_control)
{
	add_mark(plan, DRAWN_MARK);
	if (is_control)
		add_mark(plan, CONTROL_MARK);
}

bool
is_control_plan(const PlannedStmt *plan)
{
	return has_mark(plan, CONTROL_MARK);
}

void
expire_drawn_plan(const PlannedStmt *plan)
{
	if (has_mark(plan, DRAWN_MARK))
		CallSyscacheCallbacks(PROCOID, DRAWN_MARK);
}
