/*
 * float.c
 *	  Kernels for real and double precision.
 */
#include "postgres.h"

#include "utils/float.h"

#include "kernels/family.h"

/* NaN equals itself, and is greater than any number. */
static inline int
float_order(float8 left, float8 right)
{
	if (unlikely(isnan(left) || isnan(right)))
		return (isnan(left) != 0) - (isnan(right) != 0);
	return ORDER_OF(left, right);
}

/* A result that is not finite, or is zero where that may be an underflow, is core's to judge. */
#define ARITHMETIC_KERNEL(name, Left, Right, Result, Type, op, may_underflow)                      \
	WORD_KERNEL(name)                                                                              \
	{                                                                                              \
		Type left = DatumGet##Left(a);                                                             \
		Type right = DatumGet##Right(b);                                                           \
		Type value = left op right;                                                                \
                                                                                                   \
		*result = Result##GetDatum(value);                                                         \
		return (isfinite(value) == 0) | ((value == 0) & (may_underflow));                          \
	}

#define OPERATOR_KERNELS(name, Left, Right, Result, Type)                                          \
	ARITHMETIC_KERNEL(name##_add, Left, Right, Result, Type, +, false)                             \
	ARITHMETIC_KERNEL(name##_subtract, Left, Right, Result, Type, -, false)                        \
	ARITHMETIC_KERNEL(name##_multiply, Left, Right, Result, Type, *, (left != 0) & (right != 0))   \
	ARITHMETIC_KERNEL(name##_divide, Left, Right, Result, Type, /, left != 0)                      \
	ROW_KERNEL(name##_compare)                                                                     \
	{                                                                                              \
		return return_comparison(call, float_order(DatumGet##Left(a), DatumGet##Right(b)),         \
								 result);                                                          \
	}

OPERATOR_KERNELS(reals, Float4, Float4, Float4, float4)
OPERATOR_KERNELS(real_double, Float4, Float8, Float8, float8)
OPERATOR_KERNELS(double_real, Float8, Float4, Float8, float8)
OPERATOR_KERNELS(doubles, Float8, Float8, Float8, float8)

TOTAL_KERNEL(integer_to_real, Float4GetDatum((float4) (int64) a))
TOTAL_KERNEL(integer_to_double, Float8GetDatum((float8) (int64) a))
TOTAL_KERNEL(real_to_double, Float8GetDatum(DatumGetFloat4(a)))
TOTAL_KERNEL(real_abs, Float4GetDatum(fabsf(DatumGetFloat4(a))))
TOTAL_KERNEL(real_negate, Float4GetDatum(-DatumGetFloat4(a)))
TOTAL_KERNEL(double_abs, Float8GetDatum(fabs(DatumGetFloat8(a))))
TOTAL_KERNEL(double_negate, Float8GetDatum(-DatumGetFloat8(a)))
TOTAL_KERNEL(double_round, Float8GetDatum(rint(DatumGetFloat8(a))))
TOTAL_KERNEL(double_floor, Float8GetDatum(floor(DatumGetFloat8(a))))
TOTAL_KERNEL(double_ceiling, Float8GetDatum(ceil(DatumGetFloat8(a))))

ROW_KERNEL(double_to_real)
{
	float4 value = (float4) DatumGetFloat8(a);

	*result = Float4GetDatum(value);
	return isfinite(value) && (value != 0 || DatumGetFloat8(a) == 0);
}

ROW_KERNEL(double_to_integer)
{
	float8 value = rint(DatumGetFloat8(a));

	return !isnan(value) && FLOAT8_FITS_IN_INT64(value) &&
		   return_integer(call, (int64) value, result);
}

/* clang-format off */
#define OPERATORS(prefix, name) \
	COMPARISONS(prefix, , name##_compare, NULL), \
	{prefix##PL, name##_add}, {prefix##MI, name##_subtract}, \
	{prefix##MUL, name##_multiply}, {prefix##DIV, name##_divide}
#define CASTS(type) \
	{F_FLOAT4_##type, integer_to_real}, {F_FLOAT8_##type, integer_to_double}, \
	{F_##type##_FLOAT8, double_to_integer}

const Kernel float_kernels[] = {
	OPERATORS(F_FLOAT4, reals), OPERATORS(F_FLOAT48, real_double),
	OPERATORS(F_FLOAT84, double_real), OPERATORS(F_FLOAT8, doubles),
	CASTS(INT2), CASTS(INT4), CASTS(INT8),
	{F_FLOAT8_FLOAT4, real_to_double}, {F_FLOAT4_FLOAT8, double_to_real},
	{F_ABS_FLOAT4, real_abs}, {F_FLOAT4UM, real_negate},
	{F_ABS_FLOAT8, double_abs}, {F_FLOAT8UM, double_negate},
	{F_ROUND_FLOAT8, double_round}, {F_FLOOR_FLOAT8, double_floor},
	{F_CEIL_FLOAT8, double_ceiling}, {F_CEILING_FLOAT8, double_ceiling},
	{0}};
/* clang-format on */
