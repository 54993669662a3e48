/*
 * routes.c
 *	  Which way through the node each aggregate takes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "aggregate/accumulator_kinds.h"
#include "aggregate/percentile.h"
#include "aggregate/routes.h"

typedef struct Traits
{
	bool combines;
	bool is_extreme;	/* like min and max */
	bool ignores_order; /* to the last digit */
} Traits;

/* Their states are as large as their input, so combining them early saves nothing. */
static bool
concatenates(Oid function)
{
	return function == F_ARRAY_AGG_ANYNONARRAY || function == F_ARRAY_AGG_ANYARRAY ||
		   function == F_STRING_AGG_TEXT_TEXT || function == F_STRING_AGG_BYTEA_BYTEA;
}

static Traits
look_up_traits(const Aggref *aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));
	bool builtin = aggregate->aggfnoid < FirstGenbkiObjectId;
	bool rounds =
		aggregate->aggfnoid != F_COUNT_ANY && (list_member_oid(aggregate->aggargtypes, FLOAT4OID) ||
											   list_member_oid(aggregate->aggargtypes, FLOAT8OID));
	Form_pg_aggregate form;
	Traits traits;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);

	traits.combines = OidIsValid(form->aggcombinefn) && !concatenates(aggregate->aggfnoid) &&
					  (form->aggtranstype != INTERNALOID ||
					   (OidIsValid(form->aggserialfn) && OidIsValid(form->aggdeserialfn)));
	traits.is_extreme = builtin && OidIsValid(form->aggsortop);

	/* The catalog does not say so of a user's aggregate.  any_value() has a polymorphic state. */
	traits.ignores_order =
		traits.is_extreme || (builtin && !rounds && !IsPolymorphicType(form->aggtranstype));
	ReleaseSysCache(tuple);
	return traits;
}

static Route
ordered_set_route(const Aggref *aggregate)
{
	if (!grouping_is_hashable(aggregate->aggorder))
		return ROUTE_SORTED;
	if (aggregate->aggfnoid == F_MODE)
		return ROUTE_MODE;
	if (is_percentile(aggregate->aggfnoid) &&
		!contain_var_clause((Node *) aggregate->aggdirectargs))
		return ROUTE_PERCENTILE;
	return ROUTE_SORTED;
}

Route
aggregate_route(const Aggref *aggregate, bool keeps_order)
{
	Traits traits;

	if (aggregate->aggkind != AGGKIND_NORMAL)
		return ordered_set_route(aggregate);

	traits = look_up_traits(aggregate);
	if (!traits.combines || aggregate->aggorder != NIL)
		return ROUTE_SORTED;
	if (aggregate->aggdistinct == NIL)
		return keeps_order && !traits.ignores_order ? ROUTE_SORTED : ROUTE_COMBINE;

	/* Core sorts DISTINCT arguments, and that order may show in the result. */
	return traits.ignores_order && grouping_is_hashable(aggregate->aggdistinct) ? ROUTE_DISTINCT :
																				  ROUTE_SORTED;
}

bool
aggregate_takes_weight(const Aggref *aggregate)
{
	Route route = aggregate_route(aggregate, false);

	if (route != ROUTE_COMBINE)
		return route != ROUTE_SORTED;
	return has_kernel(aggregate->aggfnoid) || look_up_traits(aggregate).is_extreme;
}
