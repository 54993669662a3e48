/*
 * wide_decimal.h
 *	  Decimals as 128-bit scaled integers, in which the kernels for numeric calculate.
 *
 * A function that returns false has met a number that does not fit.
 */
#ifndef SKEWSALT_KERNELS_WIDE_DECIMAL_H
#define SKEWSALT_KERNELS_WIDE_DECIMAL_H

#include "port/pg_bitutils.h"

#include "batch/decimal.h"

/* Units of this many bits can be added, or doubled, without overflow. */
#define WIDE_BITS 125
#define WIDE_LIMBS 9
#define WIDE_DIGITS (WIDE_LIMBS * LIMB_DIGITS)

/* As Decimal. */
typedef struct Wide
{
	int128 units;
	int places;
	int scale;
} Wide;

static inline uint128
magnitude(int128 units)
{
	return units < 0 ? -(uint128) units : (uint128) units;
}

static inline int
bit_length(int128 units)
{
	uint128 bits = magnitude(units) | 1;

	return bits >> 64 ? 65 + pg_leftmost_one_pos64(bits >> 64) : 1 + pg_leftmost_one_pos64(bits);
}

/* Up to WIDE_DIGITS. */
static inline int128
power_of_ten(int exponent)
{
	return (int128) powers_of_ten[exponent / 2] * powers_of_ten[exponent - exponent / 2];
}

static inline bool
multiply_units(int128 *units, int128 factor)
{
	if (bit_length(*units) + bit_length(factor) > WIDE_BITS)
		return false;
	*units *= factor;
	return true;
}

static inline bool
shift_left(int128 *units, int digits)
{
	return digits <= WIDE_DIGITS && multiply_units(units, power_of_ten(digits));
}

/* Truncates.  The library's 128-bit division is worth avoiding. */
static inline int128
divide_units(int128 dividend, int128 divisor)
{
	if ((magnitude(dividend) | magnitude(divisor)) >> 63 == 0)
		return (int64) dividend / (int64) divisor;
	return dividend / divisor;
}

static inline bool
read_unpacked(Datum value, Wide *number)
{
	Limbs limbs;

	if (!read_short_numeric(value, &limbs) || limbs.count > WIDE_LIMBS)
		return false;
	*number = (Wide){0, (limbs.count - 1 - limbs.weight) * LIMB_DIGITS, limbs.scale};
	for (int i = 0; i < limbs.count; i++)
		number->units = number->units * LIMB_BASE + limb_at(&limbs, i);
	if (limbs.negative)
		number->units = -number->units;

	if (number->places > number->scale)
		number->units = divide_units(number->units, powers_of_ten[number->places - number->scale]);
	else if (number->places < 0 && !shift_left(&number->units, -number->places))
		return false;
	number->places = Max(Min(number->places, number->scale), 0);
	return true;
}

static inline bool
read_wide(Datum value, Wide *number)
{
	Decimal packed = decimal_fields(value);

	*number = (Wide){packed.units, packed.places, packed.scale};
	return likely(decimal_is_packed(value)) || read_unpacked(value, number);
}

/* Gives both the same places. */
static inline bool
read_aligned(Datum a, Datum b, Wide *left, Wide *right)
{
	Wide *coarser;
	int places;

	if (!read_wide(a, left) || !read_wide(b, right))
		return false;
	coarser = left->places < right->places ? left : right;
	places = Max(left->places, right->places);
	if (!shift_left(&coarser->units, places - coarser->places))
		return false;
	coarser->places = places;
	return true;
}

static inline bool
return_wide(Arena *arena, Wide number, Datum *result)
{
	if (number.scale > DECIMAL_MAX_SCALE)
		return false;
	*result = decimal_from_units(number.units, number.places, number.scale, arena);
	return true;
}

#endif
