/*
 * membership_plans.h
 *	  Its declarations are in subquery_plans.h.
 */
#include "planner/subquery/subquery_plans.h"
