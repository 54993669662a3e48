/*
 * decimal.c
 *	  Reads and writes core's format of numeric.
 */
#include "postgres.h"

#include "batch/decimal.h"

/* Of a 128-bit number and its padding. */
#define MAX_LIMBS 12

/* clang-format off */
const int64 powers_of_ten[MAX_POWER_OF_TEN + 1] = {
	1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000,
	100000000000, 1000000000000, 10000000000000, 100000000000000, 1000000000000000,
	10000000000000000, 100000000000000000, 1000000000000000000};
/* clang-format on */

NumericShape numeric_shapes[REMEMBERED_SHAPES];

/*
 * The last limb may end in zeros that are beyond the places.  Dividing by 10^n to drop them is
 * exact, so it can be a multiplication by the inverse of 5^n modulo 2^64, and a shift by n.
 */
void
learn_numeric_shape(NumericShape *shape, uint32 key, Datum example)
{
	static const uint64 inverses_of_five[LIMB_DIGITS] = {1, UINT64CONST(0xCCCCCCCCCCCCCCCD),
														 UINT64CONST(0x8F5C28F5C28F5C29),
														 UINT64CONST(0x1CAC083126E978D5)};
	Limbs number;
	int stored_places;
	int places;
	uint64 factor;

	*shape = (NumericShape){.key = key};
	memset(shape->positions, -1, sizeof(shape->positions)); /* the header, which is always there */
	if (!read_short_numeric(example, &number))
		return;

	/* A column's values share their places, unless that would fill the word with zeros. */
	stored_places = (number.count - 1 - number.weight) * LIMB_DIGITS;
	places = number.scale;
	if (places > 2 * LIMB_DIGITS)
		places = Min(places, Max(stored_places, 0));
	if (number.count > MAX_PACKED_LIMBS || places > DECIMAL_MAX_PLACES ||
		(number.weight + 1) * LIMB_DIGITS + places > MAX_POWER_OF_TEN)
		return;

	shape->format = decimal_format(decimal_word((Decimal){0, places, number.scale}));
	shape->shift = Max(stored_places - places, 0);
	factor = shape->shift > 0 ? inverses_of_five[shape->shift] :
								(uint64) powers_of_ten[places - stored_places];
	for (int i = number.count - 1; i >= 0; i--, factor *= LIMB_BASE)
	{
		shape->positions[i] = (int8) i;
		shape->factors[i] = number.negative ? -factor : factor;
	}
}

bool
read_numeric(Datum value, Limbs *number)
{
	uint16 header;

	if (read_short_numeric(value, number))
		return true;

	/* A long header has the sign and the scale, and the weight follows it. */
	header = limb_at(number, -1);
	if ((header & 0xC000) == 0xC000)
		return false;
	number->negative = (header & 0x4000) != 0;
	number->scale = header & 0x3FFF;
	number->weight = limb_at(number, 0);
	number->limbs += sizeof(int16);
	number->count--;
	return true;
}

Datum
numeric_from_units(int128 units, int places, int scale, Arena *arena)
{
	int fraction_limbs = (places + LIMB_DIGITS - 1) / LIMB_DIGITS;
	int64 padding = powers_of_ten[fraction_limbs * LIMB_DIGITS - places];
	uint128 magnitude = units < 0 ? -(uint128) units : (uint128) units;
	uint16 words[1 + MAX_LIMBS] = {0}; /* the header and the limbs, filled from the end */
	uint16 *end = words + lengthof(words);
	uint16 *first = end;
	int weight;
	char *result;

	Assert(places <= scale && scale <= DECIMAL_MAX_SCALE);
	if (unlikely(magnitude > PG_UINT64_MAX / LIMB_BASE))
	{
		*--first = (uint16) (magnitude % (LIMB_BASE / padding) * padding);
		for (magnitude /= LIMB_BASE / padding; magnitude > PG_UINT64_MAX; magnitude /= LIMB_BASE)
			*--first = (uint16) (magnitude % LIMB_BASE);
		padding = 1;
	}
	for (uint64 rest = (uint64) magnitude * padding; rest != 0; rest /= LIMB_BASE)
		*--first = rest % LIMB_BASE;

	weight = units == 0 ? 0 : (int) (end - first) - 1 - fraction_limbs;
	while (end > first && end[-1] == 0)
		end--;
	*--first = short_numeric_header(units < 0, scale, weight);

	result = arena_alloc(arena, VARHDRSZ + (end - first) * sizeof(uint16), ALIGNOF_INT);
	SET_VARSIZE(result, VARHDRSZ + (end - first) * sizeof(uint16));
	copy_bytes(VARDATA(result), (char *) first, (end - first) * sizeof(uint16));
	return PointerGetDatum(result);
}

void
decimals_pack(Column to, Column from, const Selection *selection)
{
	int count = selection->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = selection->rows[i];

		to.nulls[row] = from.nulls[row];
		if (!from.nulls[row])
			to.values[row] = decimal_pack(from.values[row]);
	}
}

void
decimals_to_numerics(Column column, const Selection *selection, Arena *arena)
{
	foreach_selected(row, selection)
	{
		if (!column.nulls[row])
			column.values[row] = decimal_to_numeric(column.values[row], arena);
	}
}
