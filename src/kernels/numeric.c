/*
 * numeric.c
 *	  Kernels for numeric, with core's result to the digit and core's scale.
 *
 * Each operation is written for numbers of up to 128 bits.  The commonest also have a shortcut for
 * two packed decimals.
 */
#include "postgres.h"

#include "common/int.h"

#include "kernels/family.h"
#include "kernels/wide_decimal.h"

/* The shortcut of read_aligned(). */
static inline bool
read_aligned_words(Datum a, Datum b, Decimal *left, Decimal *right)
{
	int places;

	if (unlikely(!decimal_is_packed(a & b)))
		return false;
	*left = decimal_fields(a);
	*right = decimal_fields(b);
	places = Max(left->places, right->places);
	if (unlikely(
			pg_mul_s64_overflow(left->units, powers_of_ten[places - left->places], &left->units) ||
			pg_mul_s64_overflow(right->units, powers_of_ten[places - right->places],
								&right->units)))
		return false;
	left->places = right->places = places;
	return true;
}

static pg_noinline bool
compare_wide(Datum a, Datum b, int *order)
{
	Wide left;
	Wide right;

	if (!read_aligned(a, b, &left, &right))
		return false;
	*order = ORDER_OF(left.units, right.units);
	return true;
}

ROW_KERNEL(decimal_compare)
{
	Decimal left;
	Decimal right;
	int order;

	if (read_aligned_words(a, b, &left, &right))
		return return_comparison(call, ORDER_OF(left.units, right.units), result);
	return compare_wide(a, b, &order) && return_comparison(call, order, result);
}

static pg_noinline bool
add_wide(Arena *arena, Datum a, Datum b, int sign, Datum *result)
{
	Wide left;
	Wide right;

	return read_aligned(a, b, &left, &right) &&
		   return_wide(
			   arena,
			   (Wide){left.units + sign * right.units, left.places, Max(left.scale, right.scale)},
			   result);
}

/* The variant is the sign that the second argument gets. */
ROW_KERNEL(decimal_add)
{
	Decimal left;
	Decimal right;
	int64 sum = 0;

	if (likely(read_aligned_words(a, b, &left, &right) &&
			   !(call->variant > 0 ? pg_add_s64_overflow(left.units, right.units, &sum) :
									 pg_sub_s64_overflow(left.units, right.units, &sum)) &&
			   decimal_units_fit(sum)))
	{
		*result = decimal_word((Decimal){sum, left.places, Max(left.scale, right.scale)});
		return true;
	}
	return add_wide(call->arena, a, b, call->variant, result);
}

static pg_noinline bool
multiply_wide(Arena *arena, Datum a, Datum b, Datum *result)
{
	Wide left;
	Wide right;

	return read_wide(a, &left) && read_wide(b, &right) &&
		   multiply_units(&left.units, right.units) &&
		   return_wide(arena,
					   (Wide){left.units, left.places + right.places, left.scale + right.scale},
					   result);
}

ROW_KERNEL(decimal_multiply)
{
	Decimal left = decimal_fields(a);
	Decimal right = decimal_fields(b);
	Decimal product = {0, left.places + right.places, left.scale + right.scale};

	if (likely(decimal_is_packed(a & b) &&
			   !pg_mul_s64_overflow(left.units, right.units, &product.units) &&
			   decimal_fits(product)))
	{
		*result = decimal_word(product);
		return true;
	}
	return multiply_wide(call->arena, a, b, result);
}

typedef enum Rounding
{
	TO_NEAREST, /* and half away from zero */
	TOWARD_ZERO,
	DOWNWARD,
	UPWARD
} Rounding;

static inline bool
read_rounded(Datum value, int scale, Rounding rounding, Wide *number)
{
	int128 unit;
	int128 whole;
	int128 remainder;

	if (scale < 0 || !read_wide(value, number) || number->places - scale > WIDE_DIGITS)
		return false;
	number->scale = scale;
	if (number->places <= scale)
		return true;

	unit = power_of_ten(number->places - scale);
	whole = divide_units(number->units, unit);
	remainder = number->units - whole * unit;
	if (rounding == TO_NEAREST)
		whole += (remainder * 2 >= unit) - (remainder * 2 <= -unit);
	else
		whole += (rounding == UPWARD && remainder > 0) - (rounding == DOWNWARD && remainder < 0);
	*number = (Wide){whole, scale, scale};
	return true;
}

ROW_KERNEL(decimal_round)
{
	Wide number;

	return read_rounded(a, DatumGetInt32(b), call->variant, &number) &&
		   return_wide(call->arena, number, result);
}

ROW_KERNEL(decimal_round_whole)
{
	return decimal_round_row(call, a, Int32GetDatum(0), c, result);
}

/* The cast to numeric(precision, scale).  A negative scale reads as too large, and is declined. */
ROW_KERNEL(decimal_apply_typmod)
{
	int32 typmod = DatumGetInt32(b) - VARHDRSZ;
	int scale = typmod & 0xFFFF;
	int digits;
	Wide number;

	if (typmod < 0 || !read_rounded(a, scale, TO_NEAREST, &number))
		return false;
	digits = (typmod >> 16) - scale + number.places;
	return digits >= 0 &&
		   magnitude(number.units) < (uint128) power_of_ten(Min(digits, WIDE_DIGITS)) &&
		   return_wide(call->arena, number, result);
}

/* The variant is the sign that a positive argument gets.  A negative one always turns positive. */
ROW_KERNEL(decimal_change_sign)
{
	Wide number;

	if (!read_wide(a, &number))
		return false;
	number.units *= number.units < 0 ? -1 : call->variant;
	return return_wide(call->arena, number, result);
}

ROW_KERNEL(decimal_from_integer)
{
	*result = decimal_from_units((int64) a, 0, 0, call->arena);
	return true;
}

ROW_KERNEL(decimal_to_integer)
{
	Wide number;

	return read_rounded(a, 0, TO_NEAREST, &number) && return_integer(call, number.units, result);
}

/* Both operands are exact, so their quotient is the nearest double, as core's strtod() finds. */
ROW_KERNEL(decimal_to_double)
{
	Decimal number = decimal_fields(a);

	*result = Float8GetDatum((float8) number.units / (float8) powers_of_ten[number.places]);
	return decimal_is_packed(a);
}

/* Takes only digits and a point, after at most a minus sign. */
static inline bool
parse_number(Datum value, Wide *number)
{
	int64 units = 0;
	int point = -1;
	Bytes text;
	bool negative;

	if (!read_bytes(value, &text) || text.length == 0 || text.length > MAX_POWER_OF_TEN ||
		text.start[text.length - 1] < '0')
		return false;
	negative = text.start[0] == '-';
	for (int i = negative; i < text.length; i++)
	{
		if (text.start[i] == '.' && point < 0)
			point = i;
		else if (text.start[i] >= '0' && text.start[i] <= '9')
			units = units * 10 + (text.start[i] - '0');
		else
			return false;
	}
	point = point < 0 ? 0 : text.length - 1 - point;
	*number = (Wide){negative ? -units : units, point, point};
	return true;
}

ROW_KERNEL(decimal_from_text)
{
	Wide number;

	return parse_number(a, &number) && return_wide(call->arena, number, result);
}

ROW_KERNEL(integer_from_text)
{
	Wide number;

	return parse_number(a, &number) && number.places == 0 &&
		   return_integer(call, number.units, result);
}

/* clang-format off */
#define CASTS(type) \
	{F_NUMERIC_##type, decimal_from_integer}, \
	{F_##type##_NUMERIC, decimal_to_integer}, \
	{F_##type##IN, integer_from_text, 0, KERNEL_READS_TEXT}

const Kernel numeric_kernels[] = {
	COMPARISONS(F_NUMERIC_, , decimal_compare, NULL),
	{F_NUMERIC_ADD, decimal_add, 1}, {F_NUMERIC_SUB, decimal_add, -1},
	{F_NUMERIC_MUL, decimal_multiply},
	{F_ABS_NUMERIC, decimal_change_sign, 1}, {F_NUMERIC_UMINUS, decimal_change_sign, -1},
	{F_ROUND_NUMERIC_INT4, decimal_round, TO_NEAREST},
	{F_TRUNC_NUMERIC_INT4, decimal_round, TOWARD_ZERO},
	{F_FLOOR_NUMERIC, decimal_round_whole, DOWNWARD},
	{F_CEIL_NUMERIC, decimal_round_whole, UPWARD}, {F_CEILING_NUMERIC, decimal_round_whole, UPWARD},
	{F_NUMERIC_NUMERIC_INT4, decimal_apply_typmod},
	CASTS(INT2), CASTS(INT4), CASTS(INT8),
	{F_FLOAT8_NUMERIC, decimal_to_double},
	{F_NUMERIC_IN, decimal_from_text, 0, KERNEL_READS_TEXT},
	{0}};
/* clang-format on */
