/*
 * subquery_plan.c
 *	  Keeps the plan of a SaltedSubquery in lists, which core can copy and send to workers.
 */
#include "postgres.h"

#include "subquery/subquery_plan.h"

void
store_subquery_plan(const SubqueryPlan *plan, CustomScan *scan)
{
	const GroupsPlan *groups = &plan->groups;

	scan->custom_private =
		list_make5(plan->keys,
				   list_make4_int(plan->use, groups->all_groups_time, groups->first_miss_time,
								  groups->forced_misses),
				   list_make3(groups->row_hashes, groups->key_hashes, groups->matches),
				   list_make3(groups->empty_row, groups->having, groups->outputs),
				   list_make2(groups->hot_hashes, groups->hot_times));
}

SubqueryPlan
load_subquery_plan(const CustomScan *scan)
{
	List *numbers = lsecond(scan->custom_private);
	List *search = lthird(scan->custom_private);
	List *result = lfourth(scan->custom_private);
	List *hot = llast(scan->custom_private);

	return (SubqueryPlan){.keys = linitial(scan->custom_private),
						  .use = linitial_int(numbers),
						  .groups = {.all_groups_time = lsecond_int(numbers),
									 .first_miss_time = lthird_int(numbers),
									 .forced_misses = lfourth_int(numbers),
									 .row_hashes = linitial(search),
									 .key_hashes = lsecond(search),
									 .matches = lthird(search),
									 .empty_row = linitial(result),
									 .having = lsecond(result),
									 .outputs = lthird(result),
									 .hot_hashes = linitial(hot),
									 .hot_times = lsecond(hot)}};
}
