/*
 * short_numeric.h
 *	  Reads the numerics of everyday size as 128-bit fixed-point numbers.
 *
 * Core keeps the format private, but it is the on-disk format, which pg_upgrade relies on.
 */
#ifndef SKEWSALT_BATCH_SHORT_NUMERIC_H
#define SKEWSALT_BATCH_SHORT_NUMERIC_H

#include "batch/keys.h"

/* A limb is a digit in base 10,000. */
#define LIMB_BASE 10000
#define LIMB_DIGITS 4
#define MAX_LIMBS 7

typedef struct ShortNumeric
{
	const char *limbs; /* int16, unaligned, most significant first */
	int nlimbs;
	int weight; /* the power of LIMB_BASE that the first limb counts */
	int scale;	/* decimal places shown */
	bool negative;
} ShortNumeric;

static inline int
fraction_limbs(int scale)
{
	return (scale + LIMB_DIGITS - 1) / LIMB_DIGITS;
}

/* False for NaN, the infinities, a long header and a toasted value. */
static inline bool
short_numeric_read(Datum value, ShortNumeric *number)
{
	const char *bytes = DatumGetPointer(value);
	uint16 header;

	if (!varlena_is_plain(bytes))
		return false;
	memcpy(&header, VARDATA_ANY(bytes), sizeof(header));
	number->limbs = VARDATA_ANY(bytes) + sizeof(header);
	number->nlimbs = (int) (VARSIZE_ANY_EXHDR(bytes) / sizeof(int16)) - 1;
	number->weight = (header & 0x3F) - (header & 0x40);
	number->scale = (header >> 7) & 0x3F;
	number->negative = (header & 0x2000) != 0;
	return (header & 0xC000) == 0x8000;
}

/* The number times LIMB_BASE^shift.  False unless that is a whole number within MAX_LIMBS. */
static inline bool
short_numeric_units(const ShortNumeric *number, int shift, int128 *units)
{
	int width = number->weight + 1 + shift;
	int128 magnitude = 0;

	if (width > MAX_LIMBS || width < number->nlimbs)
		return false;
	for (int i = 0; i < width; i++)
	{
		bool stored = i < number->nlimbs;
		int16 limb;

		/* Trailing zeros are not stored.  Reading the header instead saves a branch. */
		memcpy(&limb, number->limbs + (stored ? i : -1) * (int) sizeof(int16), sizeof(limb));
		magnitude = magnitude * LIMB_BASE + (stored ? limb : 0);
	}
	*units = number->negative ? -magnitude : magnitude;
	return true;
}

#endif
