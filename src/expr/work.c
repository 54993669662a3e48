/*
 * work.c
 *	  Prices the reading of values by their size.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "batch/bytes.h"
#include "batch/decimal.h"
#include "expr/work.h"

#define SAMPLED_ROWS 8

#define BYTE_COST 0.25

/* In plain bytes that could be read for the same cost. */
#define TOASTED_BYTE_WEIGHT 4
#define TOAST_FETCH_WEIGHT 8192

static inline uint64
weight_of(Datum value)
{
	Bytes bytes;

	if (decimal_is_packed(value))
		return 0;
	if (likely(read_bytes(value, &bytes)))
		return bytes.length;
	return (uint64) toast_raw_datum_size(value) * TOASTED_BYTE_WEIGHT +
		   (VARATT_IS_EXTERNAL(DatumGetPointer(value)) ? TOAST_FETCH_WEIGHT : 0);
}

double
reading_cost(Operand values, const Selection *rows, bool sample)
{
	int stride = sample ? rows->count / SAMPLED_ROWS + 1 : 1;
	uint64 weight = 0;
	int weighed = 0;

	if (operand_is_uniform(values))
		stride = BATCH_ROWS;
	for (int i = 0; i < rows->count; i += stride, weighed++)
	{
		if (!operand_is_null(values, rows->rows[i]))
			weight += weight_of(operand_value(values, rows->rows[i]));
	}
	return BYTE_COST * (double) weight * rows->count / Max(weighed, 1);
}
