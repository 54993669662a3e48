/*
 * routes.c
 *	  Which way through the node an aggregate can take.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "aggregate/accumulators/accumulator.h"
#include "aggregate/aggregate_plan.h"
#include "batch/hashable.h"

typedef struct Traits
{
	bool combines;
	bool builds_list;
	bool is_extreme;	 /* like min and max */
	bool ignores_order;	 /* to the last digit */
	bool picks_by_order; /* perhaps, like any_value() and a user's first() */
} Traits;

/*
 * A list's state is as large as its input, so combining it early saves nothing, and would lose the
 * input's order.  Nor can core serialize an array whose elements have no send function.  Users make
 * aggregates of their own from these functions.
 */
static bool
builds_list(Oid transition)
{
	return transition == F_ARRAY_AGG_TRANSFN || transition == F_ARRAY_AGG_ARRAY_TRANSFN ||
		   transition == F_STRING_AGG_TRANSFN || transition == F_BYTEA_STRING_AGG_TRANSFN ||
		   transition == F_ARRAY_APPEND || transition == F_ARRAY_CAT || transition == F_TEXTCAT ||
		   transition == F_JSONB_CONCAT;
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

	traits.builds_list = builds_list(form->aggtransfn);
	traits.combines = OidIsValid(form->aggcombinefn) &&
					  (form->aggtranstype != INTERNALOID ||
					   (OidIsValid(form->aggserialfn) && OidIsValid(form->aggdeserialfn)));
	traits.is_extreme = builtin && OidIsValid(form->aggsortop);

	/* A state that can be of any type can do little but hold some of the inputs. */
	traits.picks_by_order = !traits.is_extreme && IsPolymorphicType(form->aggtranstype);

	/* The catalog does not say whether order matters, so we assume that it does to a user's. */
	traits.ignores_order = traits.is_extreme || (builtin && !rounds && !traits.picks_by_order);
	ReleaseSysCache(tuple);
	return traits;
}

static Route
ordered_set_route(const Aggref *aggregate)
{
	switch (clauses_hash_exactly(aggregate->aggorder, aggregate->args) ? aggregate->aggfnoid : 0)
	{
		case F_MODE:
			return ROUTE_MODE;
		case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
		case F_PERCENTILE_DISC__FLOAT8_ANYELEMENT:
		case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
		case F_PERCENTILE_CONT__FLOAT8_FLOAT8:
		case F_PERCENTILE_CONT_FLOAT8_INTERVAL:
		case F_PERCENTILE_CONT__FLOAT8_INTERVAL:
			if (!contain_var_clause((Node *) aggregate->aggdirectargs))
				return ROUTE_PERCENTILE;
	}
	return ROUTE_SORTED;
}

Route
aggregate_route(const Aggref *aggregate, bool has_ordered_input, bool partial)
{
	Traits traits = look_up_traits(aggregate);

	if (aggregate->aggkind != AGGKIND_NORMAL)
		return ordered_set_route(aggregate);
	if (!traits.combines || traits.builds_list || aggregate->aggorder != NIL)
		return ROUTE_SORTED;

	/* Core sorts DISTINCT arguments, and that order may show in the result. */
	if (aggregate->aggdistinct != NIL)
		return traits.ignores_order &&
					   clauses_hash_exactly(aggregate->aggdistinct, aggregate->args) ?
				   ROUTE_DISTINCT :
				   ROUTE_SORTED;

	if (has_ordered_input && (partial ? traits.picks_by_order : !traits.ignores_order))
		return ROUTE_SORTED;
	return ROUTE_COMBINE;
}

bool
can_combine_strings(const Aggref *aggregate)
{
	return aggregate->aggfnoid == F_STRING_AGG_TEXT_TEXT && aggregate->aggorder == NIL &&
		   aggregate->aggdistinct == NIL && look_up_traits(aggregate).combines;
}

bool
ignores_weight(const Aggref *aggregate, Route route)
{
	return route == ROUTE_FIRST || aggregate->aggdistinct != NIL ||
		   look_up_traits(aggregate).is_extreme;
}

bool
repeats_weighted_rows(const Aggref *aggregate, Route route)
{
	return !ignores_weight(aggregate, route) &&
		   (route == ROUTE_SORTED || (route == ROUTE_COMBINE && !honours_weight(aggregate)));
}
