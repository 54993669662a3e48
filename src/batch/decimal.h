/*
 * decimal.h
 *	  Numerics of everyday size, packed into a word as scaled integers.
 *
 * A "decimal" is a Datum that is either such a word or a pointer to a numeric.  The word has its
 * top bit set, which no address has.  So a column of numerics is also a column of decimals, and a
 * value that does not fit costs only its own row the fast path.
 *
 * Core keeps the format of numeric private, but it is the on-disk format, which pg_upgrade relies
 * on.
 */
#ifndef SKEWSALT_BATCH_DECIMAL_H
#define SKEWSALT_BATCH_DECIMAL_H

#include "batch/arena.h"
#include "batch/bytes.h"

/* A limb is a digit in base 10,000. */
#define LIMB_BASE 10000
#define LIMB_DIGITS 4

/* From the top, a word holds a one, its scale, its places and its units. */
#define DECIMAL_UNIT_BITS 53
#define DECIMAL_MAX_PLACES 15
#define DECIMAL_MAX_SCALE 63

/* The value units / 10^places, shown with scale decimal places, which are no fewer. */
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

static inline uint16
short_numeric_header(bool negative, int scale, int weight)
{
	return 0x8000 | (negative ? 0x2000 : 0) | scale << 7 | (weight & 0x7F);
}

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

	memcpy(&limb, number->limbs + position * (ptrdiff_t) sizeof(int16), sizeof(limb));
	return limb;
}

/* Sets only the limbs and their count, as if the header were short.  False for a toasted value. */
static inline bool
find_limbs(Datum value, Limbs *number)
{
	Bytes bytes;

	if (unlikely(!read_bytes(value, &bytes)))
		return false;
	number->limbs = bytes.start + sizeof(uint16);
	number->count = (int) ((uint32) bytes.length / sizeof(int16)) - 1;
	return true;
}

/* False for NaN, the infinities, a long header and a toasted value. */
static inline bool
read_short_numeric(Datum value, Limbs *number)
{
	uint16 header;

	if (!find_limbs(value, number))
		return false;
	header = limb_at(number, -1);
	number->weight = (header & 0x3F) - (header & 0x40);
	number->scale = (header >> 7) & 0x3F;
	number->negative = (header & 0x2000) != 0;
	return (header & 0xC000) == 0x8000;
}

/* For any numeric that is not toasted.  False for NaN and the infinities. */
extern bool read_numeric(Datum value, Limbs *number);

#define MAX_PACKED_LIMBS 4

/*
 * How to pack the numerics that have one header and one number of limbs.  A column has few such
 * shapes, so each is worked out once and remembered.
 */
typedef struct NumericShape
{
	uint32 key;
	uint16 format; /* or zero if they do not fit */
	uint8 shift;
	int8 positions[MAX_PACKED_LIMBS];
	uint64 factors[MAX_PACKED_LIMBS];
} NumericShape;

#define REMEMBERED_SHAPES 512
extern NumericShape numeric_shapes[REMEMBERED_SHAPES];
extern void learn_numeric_shape(NumericShape *shape, uint32 key, Datum example);

static inline uint64
shape_term(const NumericShape *shape, const Limbs *number, int term)
{
	return (uint16) limb_at(number, shape->positions[term]) * shape->factors[term];
}

/* Packs a decimal if it fits, and otherwise returns it as it is. */
static pg_attribute_always_inline Datum
decimal_pack(Datum value)
{
	NumericShape *shape;
	Limbs number;
	uint64 total;
	uint32 key;
	int64 units;

	if (decimal_is_packed(value) || unlikely(!find_limbs(value, &number)))
		return value;
	key = (uint16) limb_at(&number, -1) | (uint32) number.count << 16;
	shape = &numeric_shapes[(key + (key >> 5) + (key >> 11)) % REMEMBERED_SHAPES];
	if (unlikely(shape->key != key))
		learn_numeric_shape(shape, key, value);

	total = shape_term(shape, &number, 0) + shape_term(shape, &number, 1) +
			shape_term(shape, &number, 2) + shape_term(shape, &number, 3);
	units = (int64) total >> shape->shift;
	if (unlikely(shape->format == 0 || !decimal_units_fit(units)))
		return value;
	return decimal_with_format(units, shape->format);
}

#endif
