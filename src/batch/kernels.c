/*
 * kernels.c
 *	  Builtin functions that run over a whole column at a time.
 *
 * Integers of every width are sign-extended words, so one loop serves all their combinations.
 * The loops avoid branches so that the compiler can vectorize them.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/kernels.h"
#include "batch/short_numeric.h"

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

#define FLOAT_COMPARISON_KERNEL(test)                                                              \
	KERNEL(double_##test)                                                                          \
	{                                                                                              \
		for (int i = 0; i < nrows; i++)                                                            \
			result.values[i] = float8_##test(DatumGetFloat8(left[i]), DatumGetFloat8(right[i]));   \
		return true;                                                                               \
	}

/* A result that is infinite, or zero where that may be an underflow, is core's to judge. */
#define FLOAT_ARITHMETIC_KERNEL(name, op, may_underflow)                                           \
	KERNEL(name)                                                                                   \
	{                                                                                              \
		bool doubtful = false;                                                                     \
                                                                                                   \
		for (int i = 0; i < nrows; i++)                                                            \
		{                                                                                          \
			float8 a = DatumGetFloat8(left[i]);                                                    \
			float8 b = DatumGetFloat8(right[i]);                                                   \
			float8 value = a op b;                                                                 \
                                                                                                   \
			doubtful |= !result.nulls[i] && (!isfinite(value) || (value == 0 && (may_underflow))); \
			memcpy(&result.values[i], &value, sizeof(value));                                      \
		}                                                                                          \
		return !doubtful;                                                                          \
	}

FLOAT_COMPARISON_KERNEL(eq)
FLOAT_COMPARISON_KERNEL(ne)
FLOAT_COMPARISON_KERNEL(lt)
FLOAT_COMPARISON_KERNEL(le)
FLOAT_COMPARISON_KERNEL(gt)
FLOAT_COMPARISON_KERNEL(ge)
FLOAT_ARITHMETIC_KERNEL(double_add, +, false)
FLOAT_ARITHMETIC_KERNEL(double_subtract, -, false)
FLOAT_ARITHMETIC_KERNEL(double_multiply, *, a != 0 && b != 0)
FLOAT_ARITHMETIC_KERNEL(double_divide, /, a != 0)

/* Leaves -1, 0 or 1 in each row of the result. */
static bool
compare_numerics(Column result, const Datum *left, const Datum *right, int nrows)
{
	for (int i = 0; i < nrows; i++)
	{
		ShortNumeric a;
		ShortNumeric b;
		int128 a_units;
		int128 b_units;
		int shift;

		if (result.nulls[i])
			continue;
		if (!short_numeric_read(left[i], &a) || !short_numeric_read(right[i], &b))
			return false;
		shift = fraction_limbs(Max(a.scale, b.scale));
		if (!short_numeric_units(&a, shift, &a_units) || !short_numeric_units(&b, shift, &b_units))
			return false;
		result.values[i] = (int64) (a_units > b_units) - (a_units < b_units);
	}
	return true;
}

#define NUMERIC_COMPARISON_KERNEL(test)                                                            \
	KERNEL(decimal_##test)                                                                         \
	{                                                                                              \
		return compare_numerics(result, left, right, nrows) &&                                     \
			   integer_##test(result, result.values, zeros, nrows, result_length);                 \
	}

static const Datum zeros[BATCH_ROWS];

NUMERIC_COMPARISON_KERNEL(eq)
NUMERIC_COMPARISON_KERNEL(ne)
NUMERIC_COMPARISON_KERNEL(lt)
NUMERIC_COMPARISON_KERNEL(le)
NUMERIC_COMPARISON_KERNEL(gt)
NUMERIC_COMPARISON_KERNEL(ge)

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
#define COMPARISON_CASES(OP, op) \
	INTEGER_CASES(OP): case F_DATE_##OP: case F_TIMESTAMP_##OP: case F_TIMESTAMPTZ_##OP: \
		return integer_##op; \
	case F_FLOAT8##OP: return double_##op; \
	case F_NUMERIC_##OP: return decimal_##op

Kernel
find_kernel(Oid function, Oid collation)
{
	switch (function)
	{
		COMPARISON_CASES(EQ, eq);
		COMPARISON_CASES(NE, ne);
		COMPARISON_CASES(LT, lt);
		COMPARISON_CASES(LE, le);
		COMPARISON_CASES(GT, gt);
		COMPARISON_CASES(GE, ge);
		INTEGER_CASES(PL): return integer_add;
		INTEGER_CASES(MI): return integer_subtract;
		INTEGER_CASES(MUL): return integer_multiply;
		INTEGER_CASES(DIV): return integer_divide;
		case F_FLOAT8PL: return double_add;
		case F_FLOAT8MI: return double_subtract;
		case F_FLOAT8MUL: return double_multiply;
		case F_FLOAT8DIV: return double_divide;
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
