/*
 * salted_lookup.h
 *	  Its declarations are in subquery_plan.h.
 */
#include "subquery/subquery_plan.h"
