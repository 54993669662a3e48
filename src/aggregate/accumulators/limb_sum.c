/*
 * limb_sum.c
 *	  An exact sum of numerics of any size.
 *
 * Each power of 10,000 has a signed total of its own, wide enough that nothing is carried until the
 * result is wanted.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/builtins.h"

#include "aggregate/accumulators/limb_sum.h"

/* The most that a total has, and so the most that carrying can add. */
#define INT128_LIMBS 10

/* Signs, as both a numeric's header and numeric_send() have them. */
#define SIGN_NEGATIVE 0x4000
#define SIGN_NAN 0xC000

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
	LimbSum *part = (LimbSum *) PG_DETOAST_DATUM_COPY(other); /* which aligns it */
	LimbSum *whole = cover(sum, part->lowest, part->count, context);

	whole->scale = Max(whole->scale, part->scale);
	if (part->special)
		add_special(whole, part->special);
	for (int i = 0; i < part->count; i++)
		whole->totals[part->lowest - whole->lowest + i] += part->totals[i];
	pfree(part);
}

/* Sets the limbs of the sum times sign, lowest first.  False if that is negative. */
static bool
carry_totals(const LimbSum *sum, int sign, int16 *limbs)
{
	int128 carry = 0;

	for (int i = 0; i < sum->count + INT128_LIMBS; i++)
	{
		int128 total = carry + (i < sum->count ? sum->totals[i] * sign : 0);

		carry = total == (int64) total ? (int64) total / LIMB_BASE : total / LIMB_BASE;
		carry -= total < carry * LIMB_BASE;
		limbs[i] = (int16) (total - carry * LIMB_BASE);
	}
	return carry == 0;
}

Datum
limb_sum_result(const LimbSum *sum)
{
	int count = sum->special ? 0 : sum->count + INT128_LIMBS;
	int16 *limbs = palloc((sum->count + INT128_LIMBS) * sizeof(int16));
	uint16 sign = sum->special;
	StringInfoData message;
	Datum result;

	if (!sum->special && !carry_totals(sum, 1, limbs))
	{
		carry_totals(sum, -1, limbs);
		sign = SIGN_NEGATIVE;
	}
	while (count > 0 && limbs[count - 1] == 0)
		count--;
	if (sum->lowest + count - 1 > PG_INT16_MAX)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value overflows numeric format"));

	initStringInfo(&message);
	pq_sendint16(&message, count);
	pq_sendint16(&message, count > 0 ? sum->lowest + count - 1 : 0);
	pq_sendint16(&message, sign);
	pq_sendint16(&message, sum->scale);
	while (count > 0)
		pq_sendint16(&message, limbs[--count]);
	result = DirectFunctionCall3(numeric_recv, PointerGetDatum(&message),
								 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	pfree(message.data);
	pfree(limbs);
	return result;
}
