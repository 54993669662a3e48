/*
 * division.c
 *	  Kernels for the quotient and the remainder of numerics.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/numeric.h"

#include "kernels/family.h"
#include "kernels/wide_decimal.h"

/* The number of decimal digits that so many bits have, or one fewer. */
#define DIGITS_OF_BITS(bits) ((bits) *1233 >> 12)

/* The first limb of a number as core would store it, and that limb's weight. */
static inline int
first_limb(Wide number, int *weight)
{
	int128 units = (int128) magnitude(number.units);
	int digits = Min(DIGITS_OF_BITS(bit_length(units)), WIDE_DIGITS);
	int dropped;

	*weight = 0;
	if (units == 0)
		return 0;
	digits += units >= power_of_ten(digits);
	*weight = (digits - 1 - number.places) >> 2;
	dropped = *weight * LIMB_DIGITS + number.places;
	return (int) (dropped <= 0 ? units * powers_of_ten[-dropped] :
								 divide_units(units, power_of_ten(dropped)));
}

/* Core shows a quotient to at least 16 significant digits, as estimated from the first limbs. */
static inline int
quotient_scale(Wide dividend, Wide divisor)
{
	int dividend_weight;
	int divisor_weight;
	bool below_one = first_limb(dividend, &dividend_weight) <= first_limb(divisor, &divisor_weight);
	int scale =
		NUMERIC_MIN_SIG_DIGITS - (dividend_weight - divisor_weight - below_one) * LIMB_DIGITS;

	return Max(scale, Max(dividend.scale, divisor.scale));
}

/* A quotient by this divisor ends within so many places, if it ends at all. */
static inline int
terminating_places(uint64 divisor)
{
	int twos = pg_rightmost_one_pos64(divisor);
	int fives = 0;

	for (; divisor % 5 == 0; divisor /= 5)
		fives++;
	return Max(twos, fives);
}

/* The truncated quotient with that many places, and the remainder. */
static inline bool
divide_to_places(Wide dividend, Wide divisor, int places, int128 *quotient, int128 *remainder)
{
	if (!shift_left(&dividend.units, places - dividend.places + divisor.places))
		return false;
	*quotient = divide_units(dividend.units, divisor.units);
	*remainder = dividend.units - *quotient * divisor.units;
	return true;
}

ROW_FUNCTION(divide_row)
{
	Wide dividend;
	Wide divisor;
	Wide quotient;
	int128 remainder;

	if (!read_wide(a, &dividend) || !read_wide(b, &divisor) || divisor.units == 0 ||
		Max(magnitude(dividend.units), magnitude(divisor.units)) >=
			(uint128) power_of_ten(WIDE_DIGITS))
		return false;
	quotient.scale = quotient_scale(dividend, divisor);

	/* Without its trailing zeros, an exact quotient stays packed. */
	if (decimal_is_packed(b))
	{
		quotient.places = dividend.places - divisor.places +
						  terminating_places((uint64) magnitude(divisor.units));
		quotient.places = Max(quotient.places, 0);
		if (quotient.places <= quotient.scale &&
			divide_to_places(dividend, divisor, quotient.places, &quotient.units, &remainder) &&
			remainder == 0)
			return return_wide(call->arena, quotient, result);
	}

	quotient.places = quotient.scale;
	if (!divide_to_places(dividend, divisor, quotient.places, &quotient.units, &remainder))
		return false;
	if (magnitude(remainder) * 2 >= magnitude(divisor.units))
		quotient.units += (dividend.units < 0) == (divisor.units < 0) ? 1 : -1;
	return return_wide(call->arena, quotient, result);
}

/* A divisor such as 100 or 0.25, whose reciprocal is exact. */
typedef struct Reciprocal
{
	Decimal value;
	int divisor_limb;
	int divisor_weight;
} Reciprocal;

static bool
find_reciprocal(Datum value, Reciprocal *reciprocal)
{
	Decimal divisor = decimal_fields(value);
	int places;

	if (!decimal_is_packed(value) || divisor.units == 0)
		return false;
	places = terminating_places((uint64) magnitude(divisor.units));
	if (places > MAX_POWER_OF_TEN || places < divisor.places ||
		powers_of_ten[places] % divisor.units != 0)
		return false;
	reciprocal->value =
		(Decimal){powers_of_ten[places] / divisor.units, places - divisor.places, divisor.scale};
	reciprocal->divisor_limb =
		first_limb((Wide){divisor.units, divisor.places}, &reciprocal->divisor_weight);
	return true;
}

/* The shortcut of divide_row(), which compares the first limbs without finding the dividend's. */
ROW_FUNCTION(multiply_by_reciprocal)
{
	const Reciprocal *reciprocal = call->setup;
	Decimal dividend = decimal_fields(a);
	Decimal quotient = {0, dividend.places + reciprocal->value.places};
	int64 units = (int64) magnitude(dividend.units);
	int digits = DIGITS_OF_BITS(pg_leftmost_one_pos64(units | 1) + 1);
	int weight = units == 0 ? 0 : (digits - (units < powers_of_ten[digits]) - dividend.places) >> 2;
	int dropped = weight * LIMB_DIGITS + dividend.places;
	bool below_one = units * powers_of_ten[Max(-dropped, 0)] <
					 (int128) (reciprocal->divisor_limb + 1) * powers_of_ten[Max(dropped, 0)];

	quotient.scale =
		NUMERIC_MIN_SIG_DIGITS - (weight - reciprocal->divisor_weight - below_one) * LIMB_DIGITS;
	quotient.scale = Max(quotient.scale, Max(dividend.scale, reciprocal->value.scale));
	if (unlikely(!decimal_is_packed(a) || quotient.places > quotient.scale ||
				 pg_mul_s64_overflow(dividend.units, reciprocal->value.units, &quotient.units) ||
				 !decimal_fits(quotient)))
		return divide_row(call, a, b, c, result);
	*result = decimal_word(quotient);
	return true;
}

static void
decimal_divide(KernelCall *call)
{
	Reciprocal reciprocal;

	call->setup = &reciprocal;
	if (operand_is_uniform(call->arguments[1]) &&
		find_reciprocal(operand_value(call->arguments[1], 0), &reciprocal))
		run_rows(call, multiply_by_reciprocal);
	else
		run_rows(call, divide_row);
	call->setup = NULL;
}

ROW_KERNEL(decimal_modulo)
{
	Wide left;
	Wide right;

	if (!read_aligned(a, b, &left, &right) || right.units == 0)
		return false;
	left.units -= divide_units(left.units, right.units) * right.units;
	left.scale = Max(left.scale, right.scale);
	return return_wide(call->arena, left, result);
}

const Kernel division_kernels[] = {{F_NUMERIC_DIV, decimal_divide},
								   {F_NUMERIC_MOD, decimal_modulo},
								   {F_MOD_NUMERIC_NUMERIC, decimal_modulo},
								   {0}};
