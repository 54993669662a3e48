/*
 * percentile.c
 *	  Which ranks a percentile needs, and its result from the values of those ranks.
 *
 * The arithmetic, and the order of the checks, follow core's final functions.  Those cannot be
 * called, since they read their own sort of every row.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/accumulators/percentile.h"
#include "batch/keys.h"

static bool
is_discrete(Oid function)
{
	return function == F_PERCENTILE_DISC_FLOAT8_ANYELEMENT ||
		   function == F_PERCENTILE_DISC__FLOAT8_ANYELEMENT;
}

bool
is_percentile(Oid function)
{
	return is_discrete(function) || function == F_PERCENTILE_CONT_FLOAT8_FLOAT8 ||
		   function == F_PERCENTILE_CONT__FLOAT8_FLOAT8 ||
		   function == F_PERCENTILE_CONT_FLOAT8_INTERVAL ||
		   function == F_PERCENTILE_CONT__FLOAT8_INTERVAL;
}

Percentile *
percentile_create(const Aggref *aggregate, PlanState *node)
{
	Percentile *percentile = palloc0(sizeof(Percentile));

	check_execute_permission(OBJECT_AGGREGATE, aggregate->aggfnoid);
	percentile->continuous = !is_discrete(aggregate->aggfnoid);
	percentile->takes_array = linitial_oid(aggregate->aggargtypes) != FLOAT8OID;
	percentile->value_type = lsecond_oid(aggregate->aggargtypes);
	percentile->argument = ExecInitExpr(linitial(aggregate->aggdirectargs), node);
	percentile->output_column = aggregate->aggno;
	return percentile;
}

static double
checked_fraction(const Percentile *percentile, int i)
{
	double fraction = DatumGetFloat8(percentile->fractions[i]);

	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("percentile value %g is not between 0 and 1", fraction));
	return fraction;
}

void
percentile_load(Percentile *percentile, ExprContext *econtext)
{
	Datum argument =
		ExecEvalExprSwitchContext(percentile->argument, econtext, &percentile->argument_is_null);

	percentile->nfractions = 0;
	if (percentile->argument_is_null)
		return;

	if (percentile->takes_array)
		percentile->array = DatumGetArrayTypePCopy(argument);
	else
		percentile->array =
			construct_array(&argument, 1, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE);
	deconstruct_array(percentile->array, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE,
					  &percentile->fractions, &percentile->nulls, &percentile->nfractions);

	/* A lone fraction is checked even for a group with no values. */
	if (!percentile->takes_array)
		checked_fraction(percentile, 0);
}

/* Weights can make a count too large for a double, which may then round it up. */
static int64
clamp_rank(double rank, int64 last)
{
	return rank < (double) last ? (int64) rank : last;
}

void
percentile_ranks(const Percentile *percentile, int64 nvalues, int64 *ranks)
{
	for (int i = 0; i < percentile->nfractions; i++, ranks += RANKS_PER_FRACTION)
	{
		double fraction = percentile->nulls[i] ? 0 : checked_fraction(percentile, i);

		if (percentile->continuous)
		{
			ranks[0] = clamp_rank(floor(fraction * (double) (nvalues - 1)), nvalues - 1);
			ranks[1] = clamp_rank(ceil(fraction * (double) (nvalues - 1)), nvalues - 1);
		}
		else
			ranks[0] = ranks[1] =
				Max(clamp_rank(ceil(fraction * (double) nvalues), nvalues), 1) - 1;
	}
}

static Datum
value_at_fraction(const Percentile *percentile, int i, int64 nvalues, const Datum *ranked_values)
{
	Datum below = ranked_values[(Size) i * RANKS_PER_FRACTION];
	Datum above = ranked_values[(Size) i * RANKS_PER_FRACTION + 1];
	double position = DatumGetFloat8(percentile->fractions[i]) * (double) (nvalues - 1);
	double proportion = position - floor(position);
	Datum gap;

	if (!percentile->continuous || percentile->nulls[i] || proportion == 0)
		return below;
	if (percentile->value_type == FLOAT8OID)
		return Float8GetDatum(DatumGetFloat8(below) +
							  proportion * (DatumGetFloat8(above) - DatumGetFloat8(below)));

	gap = DirectFunctionCall2(interval_mi, above, below);
	return DirectFunctionCall2(
		interval_pl, DirectFunctionCall2(interval_mul, gap, Float8GetDatum(proportion)), below);
}

NullableDatum
percentile_result(const Percentile *percentile, int64 nvalues, const Datum *ranked_values)
{
	ArrayType *shape = percentile->array;
	Datum *elements;
	int16 length;
	bool by_value;
	char alignment;

	if (percentile->argument_is_null || nvalues == 0)
		return (NullableDatum){.isnull = true};
	if (!percentile->takes_array)
		return (NullableDatum){.value = value_at_fraction(percentile, 0, nvalues, ranked_values)};

	elements = palloc(percentile->nfractions * sizeof(Datum));
	for (int i = 0; i < percentile->nfractions; i++)
		elements[i] = value_at_fraction(percentile, i, nvalues, ranked_values);
	get_typlenbyvalalign(percentile->value_type, &length, &by_value, &alignment);
	return (NullableDatum){
		.value = PointerGetDatum(construct_md_array(
			elements, percentile->nulls, ARR_NDIM(shape), ARR_DIMS(shape), ARR_LBOUND(shape),
			percentile->value_type, length, by_value, alignment))};
}
