/*
 * adaptive_plan.c
 *	  Stores an AdaptivePlan as nodes, which core can copy and send to workers.
 */
#include "postgres.h"

#include "adaptive/adaptive_plan.h"

static Float *
pack_cost(Cost cost)
{
	return makeFloat(psprintf("%.6e", cost));
}

List *
pack_adaptive_plan(const AdaptivePlan *plan)
{
	return list_make5(makeInteger(plan->feed_param), makeInteger(plan->outer_side),
					  makeBoolean(plan->may_stop_early), pack_cost(plan->hash_fixed_cost),
					  pack_cost(plan->hash_row_cost));
}

AdaptivePlan
unpack_adaptive_plan(const List *packed)
{
	return (AdaptivePlan){.feed_param = intVal(list_nth(packed, 0)),
						  .outer_side = intVal(list_nth(packed, 1)),
						  .may_stop_early = boolVal(list_nth(packed, 2)),
						  .hash_fixed_cost = floatVal(list_nth(packed, 3)),
						  .hash_row_cost = floatVal(list_nth(packed, 4))};
}
