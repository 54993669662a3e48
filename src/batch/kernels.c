/*
 * kernels.c
 *	  Builtin functions that run over a whole column at a time.
 *
 * Integers of every width are sign-extended words, so one loop serves all their combinations.
 * The loops avoid branches so that the compiler can vectorize them.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/kernels.h"
#include "batch/keys.h"

#define KERNEL(name)                                                                               \
	static bool name(Column result, const Datum *left, const Datum *right, int nrows,              \
					 int result_length)

#define COMPARISON_KERNEL(name, test)                                                              \
	KERNEL(name)                                                                                   \
	{                                                                                              \
		for (int i = 0; i < nrows; i++)                                                            \
			result.values[i] = (int64) left[i] test(int64) right[i];                               \
		return true;                                                                               \
	}

COMPARISON_KERNEL(integer_eq, ==)
COMPARISON_KERNEL(integer_ne, !=)
COMPARISON_KERNEL(integer_lt, <)
COMPARISON_KERNEL(integer_le, <=)
COMPARISON_KERNEL(integer_gt, >)
COMPARISON_KERNEL(integer_ge, >=)

static bool
all_fit(const Datum *values, int nrows, int length)
{
	int bits = length * BITS_PER_BYTE;
	uint64 excess = 0;

	if (length == sizeof(int64))
		return true;
	for (int i = 0; i < nrows; i++)
		excess |= values[i] + (UINT64CONST(1) << (bits - 1));
	return excess >> bits == 0;
}

KERNEL(integer_add)
{
	uint64 overflow = 0;

	for (int i = 0; i < nrows; i++)
	{
		uint64 sum = left[i] + right[i];

		overflow |= (sum ^ left[i]) & (sum ^ right[i]);
		result.values[i] = sum;
	}
	return (int64) overflow >= 0 && all_fit(result.values, nrows, result_length);
}

KERNEL(integer_subtract)
{
	uint64 overflow = 0;

	for (int i = 0; i < nrows; i++)
	{
		uint64 difference = left[i] - right[i];

		overflow |= (left[i] ^ right[i]) & (left[i] ^ difference);
		result.values[i] = difference;
	}
	return (int64) overflow >= 0 && all_fit(result.values, nrows, result_length);
}

KERNEL(integer_multiply)
{
	bool overflow = false;

	for (int i = 0; i < nrows; i++)
		overflow |=
			pg_mul_s64_overflow((int64) left[i], (int64) right[i], (int64 *) &result.values[i]);
	return !overflow && all_fit(result.values, nrows, result_length);
}

/* A positive divisor can neither fail nor overflow. */
static pg_attribute_always_inline bool
divide(Column result, const Datum *left, const Datum *right, int nrows, bool remainder)
{
	for (int i = 0; i < nrows; i++)
	{
		int64 divisor = result.nulls[i] ? 1 : (int64) right[i];

		if (divisor <= 0)
			return false;
		result.values[i] = remainder ? (int64) left[i] % divisor : (int64) left[i] / divisor;
	}
	return true;
}

KERNEL(integer_divide)
{
	return divide(result, left, right, nrows, false);
}

KERNEL(integer_modulo)
{
	return divide(result, left, right, nrows, true);
}

KERNEL(integer_abs)
{
	uint64 signs = 0;

	for (int i = 0; i < nrows; i++)
	{
		result.values[i] = (int64) left[i] < 0 ? -left[i] : left[i];
		signs |= result.values[i];
	}
	return (int64) signs >= 0 && all_fit(result.values, nrows, result_length);
}

KERNEL(integer_cast)
{
	memcpy(result.values, left, nrows * sizeof(Datum));
	return all_fit(result.values, nrows, result_length);
}

KERNEL(integer_to_float8)
{
	for (int i = 0; i < nrows; i++)
		result.values[i] = Float8GetDatum((float8) (int64) left[i]);
	return true;
}

static bool
compare_text(Column result, const Datum *left, const Datum *right, int nrows, bool if_equal)
{
	for (int i = 0; i < nrows; i++)
	{
		if (result.nulls[i])
			continue;
		if (!varlena_is_plain(DatumGetPointer(left[i])) ||
			!varlena_is_plain(DatumGetPointer(right[i])))
			return false;
		result.values[i] = key_values_equal(NULL, KEY_BYTES, left[i], right[i]) == if_equal;
	}
	return true;
}

KERNEL(text_eq)
{
	return compare_text(result, left, right, nrows, true);
}

KERNEL(text_ne)
{
	return compare_text(result, left, right, nrows, false);
}

/* clang-format off */
#define INTEGER_CASES(op) \
	case F_INT2##op: case F_INT24##op: case F_INT28##op: \
	case F_INT42##op: case F_INT4##op: case F_INT48##op: \
	case F_INT82##op: case F_INT84##op: case F_INT8##op
#define COMPARISON_CASES(op) \
	INTEGER_CASES(op): case F_DATE_##op: case F_TIMESTAMP_##op: case F_TIMESTAMPTZ_##op

Kernel
find_kernel(Oid function, Oid collation)
{
	switch (function)
	{
		COMPARISON_CASES(EQ): return integer_eq;
		COMPARISON_CASES(NE): return integer_ne;
		COMPARISON_CASES(LT): return integer_lt;
		COMPARISON_CASES(LE): return integer_le;
		COMPARISON_CASES(GT): return integer_gt;
		COMPARISON_CASES(GE): return integer_ge;
		INTEGER_CASES(PL): return integer_add;
		INTEGER_CASES(MI): return integer_subtract;
		INTEGER_CASES(MUL): return integer_multiply;
		INTEGER_CASES(DIV): return integer_divide;
		case F_INT2MOD: case F_INT4MOD: case F_INT8MOD:
			return integer_modulo;
		case F_ABS_INT2: case F_ABS_INT4: case F_ABS_INT8:
			return integer_abs;
		case F_INT2_INT4: case F_INT2_INT8: case F_INT4_INT2:
		case F_INT4_INT8: case F_INT8_INT2: case F_INT8_INT4:
			return integer_cast;
		case F_FLOAT8_INT2: case F_FLOAT8_INT4: case F_FLOAT8_INT8:
			return integer_to_float8;
		case F_TEXTEQ: case F_TEXTNE:
			if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
				return NULL;
			return function == F_TEXTEQ ? text_eq : text_ne;
		default:
			return NULL;
	}
}
/* clang-format on */
