/*
 * decimal.h
 *	  Numerics of everyday size, packed into a word as scaled integers.
 *
 * A "decimal" is a Datum that is either such a word or a pointer to a numeric.  The word has its
 *top bit set, which no address has.  So a column of numerics is also a column of decimals, and a
 *value that does not fit costs only its own row the fast path.
 *
 * Core keeps the format of numeric private, but it is the on-disk format, which pg_upgrade relies
 *on.
 */
#ifndef SKEWSALT_KERNELS_DECIMAL_H
#define SKEWSALT_KERNELS_DECIMAL_H

#include "batch/arena.h"
#include "batch/bytes.h"

/* A limb is a digit in base 10,000. */
#define LIMB_BASE 10000
#define LIMB_DIGITS 4

/* From the top, a word holds a one, its scale, its places and its units. */
#define DECIMAL_UNIT_BITS 53
#define DECIMAL_MAX_PLACES 15
#define DECIMAL_MAX_SCALE 63

/* The value units / 10^places, shown with scale decimal places.  The scale is no less than places.
 */
typedef struct Decimal
{
	int64 units;
	int places;
	int scale;
} Decimal;

/* A finite numeric, in place. */
typedef struct Limbs
{
	const char *limbs; /* int16, unaligned, most significant first, with no zero at either end */
	int count;
	int weight; /* the power of LIMB_BASE that the first limb counts */
	int scale;
	bool negative;
} Limbs;

#define MAX_POWER_OF_TEN 18
extern const int64 powers_of_ten[MAX_POWER_OF_TEN + 1];

/* The same three fields as a Decimal's, of any size that a numeric's short header can describe. */
extern Datum numeric_from_units(int128 units, int places, int scale, Arena *arena);

/* These convert the selected rows, the second in place. */
extern void decimals_pack(Column to, Column from, const Selection *selection);
extern void decimals_to_numerics(Column column, const Selection *selection, Arena *arena);

static inline bool
decimal_is_packed(Datum value)
{
	return (int64) value < 0;
}

/* Equal for two packed decimals if their places and scales are. */
static inline uint32
decimal_format(Datum value)
{
	return value >> DECIMAL_UNIT_BITS;
}

static inline int64
decimal_units(Datum value)
{
	return (int64) (value << (64 - DECIMAL_UNIT_BITS)) >> (64 - DECIMAL_UNIT_BITS);
}

static inline Decimal
decimal_fields(Datum value)
{
	return (Decimal){decimal_units(value), (int) (decimal_format(value) & DECIMAL_MAX_PLACES),
					 (int) (decimal_format(value) >> 4 & DECIMAL_MAX_SCALE)};
}

static inline bool
decimal_units_fit(int64 units)
{
	return decimal_units(units) == units;
}

static inline bool
decimal_fits(Decimal number)
{
	return decimal_units_fit(number.units) & (number.places <= DECIMAL_MAX_PLACES) &
		   (number.scale <= DECIMAL_MAX_SCALE);
}

static inline Datum
decimal_with_format(int64 units, uint32 format)
{
	return (Datum) format << DECIMAL_UNIT_BITS |
		   (units & ((UINT64CONST(1) << DECIMAL_UNIT_BITS) - 1));
}

static inline Datum
decimal_word(Decimal number)
{
	return decimal_with_format(number.units, 1 << 10 | number.scale << 4 | number.places);
}

static inline Datum
decimal_from_units(int128 units, int places, int scale, Arena *arena)
{
	Decimal number = {(int64) units, places, scale};

	if (likely(number.units == units && decimal_fits(number)))
		return decimal_word(number);
	return numeric_from_units(units, places, scale, arena);
}

static inline Datum
decimal_to_numeric(Datum value, Arena *arena)
{
	Decimal number = decimal_fields(value);

	if (!decimal_is_packed(value))
		return value;
	return numeric_from_units(number.units, number.places, number.scale, arena);
}

static inline int16
limb_at(const Limbs *number, int position)
{
	int16 limb;

	memcpy(&limb, number->limbs + position * (int) sizeof(int16), sizeof(limb));
	return limb;
}

/* False for NaN, the infinities, a long header and a toasted value. */
static inline bool
read_short_numeric(Datum value, Limbs *number)
{
	const char *bytes = DatumGetPointer(value);
	uint16 header;

	if (likely(VARATT_IS_1B(bytes) && !VARATT_IS_1B_E(bytes)))
	{
		number->limbs = bytes + VARHDRSZ_SHORT + sizeof(header);
		number->count = (int) ((VARSIZE_1B(bytes) - VARHDRSZ_SHORT) / sizeof(int16)) - 1;
	}
	else if (VARATT_IS_4B_U(bytes))
	{
		number->limbs = bytes + VARHDRSZ + sizeof(header);
		number->count = (int) ((VARSIZE_4B(bytes) - VARHDRSZ) / sizeof(int16)) - 1;
	}
	else
		return false;
	header = limb_at(number, -1);
	number->weight = (header & 0x3F) - (header & 0x40);
	number->scale = (header >> 7) & 0x3F;
	number->negative = (header & 0x2000) != 0;
	return (header & 0xC000) == 0x8000;
}

/* For any numeric that is not toasted.  False for NaN and the infinities. */
extern bool read_numeric(Datum value, Limbs *number);

/* The last limb but so many, or zero.  Reading the header in place of a missing limb saves a
 * branch. */
static inline uint64
limb_from_end(const Limbs *number, int distance)
{
	int position = Max(number->count - 1 - distance, -1);

	return (uint16) limb_at(number, position) & ~(position >> 31);
}

/* Packs a decimal if it fits, and otherwise returns it as it is. */
static pg_attribute_always_inline Datum
decimal_pack(Datum value)
{
	/* A multiple of 5^n is divided by it through its inverse modulo 2^64. */
	static const uint64 inverses_of_five[LIMB_DIGITS] = {1, UINT64CONST(0xCCCCCCCCCCCCCCCD),
														 UINT64CONST(0x8F5C28F5C28F5C29),
														 UINT64CONST(0x1CAC083126E978D5)};
	Limbs number;
	int stored_places;
	int places;
	int padding;
	uint64 units;

	if (decimal_is_packed(value) || unlikely(!read_short_numeric(value, &number)))
		return value;

	/* A column's values share their places, unless that would fill the word with zeros. */
	stored_places = (number.count - 1 - number.weight) * LIMB_DIGITS;
	places = number.scale;
	if (unlikely(places > 2 * LIMB_DIGITS))
		places = Min(places, Max(stored_places, 0));
	if (unlikely(number.count > 4 || places > DECIMAL_MAX_PLACES ||
				 (number.weight + 1) * LIMB_DIGITS + places > MAX_POWER_OF_TEN))
		return value;

	units = limb_from_end(&number, 0) + limb_from_end(&number, 1) * LIMB_BASE +
			(limb_from_end(&number, 2) + limb_from_end(&number, 3) * LIMB_BASE) *
				(LIMB_BASE * LIMB_BASE);
	padding = Max(stored_places - places, 0);
	units = (units >> padding) * inverses_of_five[padding % LIMB_DIGITS] *
			powers_of_ten[places - stored_places + padding];
	if (unlikely(units >> (DECIMAL_UNIT_BITS - 1) != 0))
		return value;
	return decimal_word(
		(Decimal){number.negative ? -(int64) units : (int64) units, places, number.scale});
}

#endif
