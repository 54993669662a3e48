/*
 * limb_sum.c
 *	  An exact sum of numerics of any size.
 *
 * Each power of 10,000 has a signed total of its own, wide enough that nothing is carried until the
 * result is wanted.
 */
#include "postgres.h"

#include "fmgr.h"

#include "batch/numeric_sum.h"

/* The most that a total has, and so the most that carrying can add. */
#define INT128_LIMBS 10

/* Signs, as a numeric's long header has them. */
#define SIGN_NEGATIVE 0x4000
#define SIGN_NAN 0xC000

/* A short header has seven bits for the weight. */
#define SHORT_WEIGHT_LIMIT 64

struct LimbSum
{
	int32 vl_len_;
	int lowest; /* the power of LIMB_BASE that the first total counts */
	int count;
	uint16 scale;
	uint16 special; /* the sign of a sum that is not finite, or zero */
	int128 totals[FLEXIBLE_ARRAY_MEMBER];
};

static pg_noinline LimbSum *
widen(LimbSum *old, int lowest, int count, MemoryContext context)
{
	LimbSum *sum;
	Size size;

	if (old && old->count > 0)
	{
		count = Max(lowest + count, old->lowest + old->count) - Min(lowest, old->lowest);
		lowest = Min(lowest, old->lowest);
	}
	size = offsetof(LimbSum, totals) + count * sizeof(int128);
	sum = MemoryContextAllocZero(context, size);
	SET_VARSIZE(sum, size);
	sum->lowest = lowest;
	sum->count = count;
	if (old)
	{
		sum->scale = old->scale;
		sum->special = old->special;
		for (int i = 0; i < old->count; i++)
			sum->totals[old->lowest - lowest + i] = old->totals[i];
		pfree(old);
	}
	return sum;
}

/* Makes sure that the sum exists, and has totals for count powers from lowest up. */
static inline LimbSum *
cover(LimbSum **sum, int lowest, int count, MemoryContext context)
{
	LimbSum *old = *sum;

	if (old == NULL ||
		(count > 0 && (lowest < old->lowest || lowest + count > old->lowest + old->count)))
		*sum = widen(old, lowest, count, context);
	return *sum;
}

static void
add_special(LimbSum *sum, uint16 sign)
{
	sum->special = sum->special == 0 || sum->special == sign ? sign : SIGN_NAN;
}

void
limb_sum_add(LimbSum **sum, Datum numeric, int64 weight, MemoryContext context)
{
	Datum plain = varlena_is_plain(DatumGetPointer(numeric)) ?
					  numeric :
					  PointerGetDatum(PG_DETOAST_DATUM(numeric));
	Limbs number;

	if (read_short_numeric(plain, &number) || read_numeric(plain, &number))
	{
		LimbSum *wide = cover(sum, number.weight - number.count + 1, number.count, context);
		int top = number.weight - wide->lowest;
		int64 factor = number.negative ? -weight : weight;

		wide->scale = Max(wide->scale, number.scale);
		for (int i = 0; i < number.count; i++)
			wide->totals[top - i] += (int128) limb_at(&number, i) * factor;
	}
	else
		add_special(cover(sum, 0, 0, context), limb_at(&number, -1));

	if (plain != numeric)
		pfree(DatumGetPointer(plain));
}

/* Adds units / 10^places, and leaves the scale as it is. */
void
limb_sum_add_units(LimbSum **sum, int128 units, int places, MemoryContext context)
{
	int fraction_limbs = (places + LIMB_DIGITS - 1) / LIMB_DIGITS;
	int64 padding = powers_of_ten[fraction_limbs * LIMB_DIGITS - places];
	LimbSum *wide = cover(sum, -fraction_limbs, INT128_LIMBS, context);

	for (int i = -fraction_limbs - wide->lowest; units != 0; i++, units /= LIMB_BASE)
		wide->totals[i] += units % LIMB_BASE * padding;
}

void
limb_sum_merge(LimbSum **sum, Datum other, MemoryContext context)
{
	bool is_aligned = other == MAXALIGN(other) && VARATT_IS_4B_U(DatumGetPointer(other));
	LimbSum *part =
		is_aligned ? (LimbSum *) DatumGetPointer(other) : (LimbSum *) PG_DETOAST_DATUM_COPY(other);
	LimbSum *whole = cover(sum, part->lowest, part->count, context);

	whole->scale = Max(whole->scale, part->scale);
	if (part->special)
		add_special(whole, part->special);
	for (int i = 0; i < part->count; i++)
		whole->totals[part->lowest - whole->lowest + i] += part->totals[i];
	if (!is_aligned)
		pfree(part);
}

void
limb_sum_take_digits(LimbSum **sum, LimbSum **part, int sign, MemoryContext context)
{
	LimbSum *old = *part;
	LimbSum *whole = cover(sum, old->lowest, old->count, context);

	for (int i = 0; i < old->count; i++)
		whole->totals[old->lowest - whole->lowest + i] += old->totals[i] * sign;
	old->count = 0;
	*part = widen(old, 0, 0, context);
}

/* Sets the limbs of the sum times sign, lowest first, and returns their number.  -1 if negative. */
static int
carry_totals(const LimbSum *sum, int sign, int16 *limbs)
{
	int128 carry = 0;
	int i;

	for (i = 0; i < sum->count || carry > 0; i++)
	{
		int128 total = carry + (i < sum->count ? sum->totals[i] * sign : 0);

		carry = total == (int64) total ? (int64) total / LIMB_BASE : total / LIMB_BASE;
		carry -= total < carry * LIMB_BASE;
		limbs[i] = (int16) (total - carry * LIMB_BASE);
	}
	return carry == 0 ? i : -1;
}

Datum
limb_sum_result(const LimbSum *sum)
{
	int16 *limbs = palloc((sum->count + INT128_LIMBS) * sizeof(int16));
	int count = sum->special ? 0 : carry_totals(sum, 1, limbs);
	bool negative = count < 0;
	int lowest = 0;
	int weight;
	char *result;
	uint16 *next;

	if (negative)
		count = carry_totals(sum, -1, limbs);
	while (count > 0 && limbs[count - 1] == 0)
		count--;
	while (lowest < count && limbs[lowest] == 0)
		lowest++;
	weight = count > 0 ? sum->lowest + count - 1 : 0;
	if (weight > PG_INT16_MAX)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value overflows numeric format"));

	result = palloc(VARHDRSZ + (2 + count) * sizeof(uint16));
	next = (uint16 *) VARDATA(result);
	if (sum->special)
		*next++ = sum->special;
	else if (sum->scale <= DECIMAL_MAX_SCALE && weight >= -SHORT_WEIGHT_LIMIT &&
			 weight < SHORT_WEIGHT_LIMIT)
		*next++ = short_numeric_header(negative, sum->scale, weight);
	else
	{
		*next++ = (negative ? SIGN_NEGATIVE : 0) | sum->scale;
		*next++ = (uint16) weight;
	}
	while (count > lowest)
		*next++ = limbs[--count];
	SET_VARSIZE(result, (char *) next - result);
	pfree(limbs);
	return PointerGetDatum(result);
}
