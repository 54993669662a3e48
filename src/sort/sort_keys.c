/*
 * sort_keys.c
 *	  Normalizes values to words that sort as the values do.
 *
 * The operator picks the normalization, not the type, so a user's own order on a builtin type goes
 * through its comparator.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"

#include "batch/keys.h"
#include "sort/sort_keys.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* A string's word is seven of its bytes, then how many it had left, counting up to eight. */
#define STRING_WORD_BYTES 7

/* Strings that agree for longer than this are left to the comparator. */
#define MAX_STRING_WORDS 10

/* The on-disk format of a numeric, whose digits are in base 10,000. */
#define NUMERIC_FORMAT_MASK 0xC000
#define NUMERIC_LONG_NEGATIVE 0x4000
#define NUMERIC_SHORT 0x8000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SPECIAL 0xC000
#define NUMERIC_MINUS_INFINITY 0xF000

/* A numeric's word is a sign, six bits of weight, four digits, and a bit that tells of more. */
#define NUMERIC_WORD_DIGITS 4
#define NUMERIC_DIGIT_BITS 14
#define NUMERIC_WEIGHT_LIMIT 32

static WordKind
string_kind(WordKind kind, Oid collation)
{
	return OidIsValid(collation) && collation_sorts_bytes(collation) ? kind : WORD_NONE;
}

static WordKind
word_kind(SortKeySpec spec)
{
	bool descends;
	Oid less = spec.sort_operator;

	if (OidIsValid(get_equality_op_for_ordering_op(less, &descends)) && descends)
		less = get_commutator(less);

	switch (get_opcode(less))
	{
		case F_BOOLLT:
		case F_CASH_LT:
		case F_DATE_LT:
		case F_INT2LT:
		case F_INT4LT:
		case F_INT8LT:
		case F_TIMESTAMPTZ_LT:
		case F_TIMESTAMP_LT:
		case F_TIME_LT:
			return WORD_INTEGER;
		case F_OIDLT:
		case F_PG_LSN_LT:
			return WORD_UNSIGNED;
		case F_FLOAT4LT:
			return WORD_FLOAT4;
		case F_FLOAT8LT:
			return WORD_FLOAT8;
		case F_NUMERIC_LT:
			return WORD_NUMERIC;
		case F_UUID_LT:
			return WORD_UUID;
		case F_BYTEALT:
			return WORD_BYTES;
		case F_TEXT_LT:
			return string_kind(WORD_BYTES, spec.collation);
		case F_BPCHARLT:
			return string_kind(WORD_PADDED_BYTES, spec.collation);
		default:
			return WORD_NONE;
	}
}

/* An order with the same equal values, which needs no collation and no catalog. */
static SortKeySpec
cheapest_order(SortKeySpec spec)
{
	if (!spec.any_order)
		return spec;

	switch (get_opcode(get_equality_op_for_ordering_op(spec.sort_operator, NULL)))
	{
		case F_BPCHAREQ:
		case F_TEXTEQ:
			if (OidIsValid(spec.collation) && get_collation_isdeterministic(spec.collation))
				spec.collation = C_COLLATION_OID;
			break;
		case F_ENUM_EQ:
			spec.sort_operator = Int4LessOperator;
			break;
		default:
			break;
	}
	return spec;
}

bool
sort_key_is_normalized(SortKeySpec spec)
{
	return word_kind(cheapest_order(spec)) != WORD_NONE;
}

static void
prepare_support(SortSupport support, SortKeySpec spec, bool abbreviate)
{
	support->ssup_cxt = CurrentMemoryContext;
	support->ssup_collation = spec.collation;
	support->ssup_nulls_first = spec.nulls_first;
	support->abbreviate = abbreviate;
	PrepareSortSupportFromOrderingOp(spec.sort_operator, support);
}

static void
sort_key_init(SortKey *key, SortKeySpec spec)
{
	key->spec = spec;
	key->kind = word_kind(spec);
	prepare_support(&key->support, spec, false);
	if (key->kind == WORD_NONE)
	{
		prepare_support(&key->abbreviation, spec, true);
		if (key->abbreviation.abbrev_converter &&
			key->abbreviation.comparator == ssup_datum_unsigned_cmp)
			key->kind = WORD_ABBREVIATED;
	}

	if (key->kind == WORD_BYTES || key->kind == WORD_PADDED_BYTES)
		key->nwords = MAX_STRING_WORDS;
	else
		key->nwords = key->kind == WORD_UUID ? 2 : 1;
	key->flip = key->support.ssup_reverse ? PG_UINT64_MAX : 0;
	key->null_word = spec.nulls_first ? 0 : PG_UINT64_MAX;
}

SortKeys *
sort_keys_create(const SortKeySpec *specs, int count)
{
	SortKeys *keys = palloc0(offsetof(SortKeys, keys) + count * sizeof(SortKey));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt comparisons", ALLOCSET_SMALL_SIZES);

	keys->count = count;
	for (int i = 0; i < count; i++)
	{
		sort_key_init(&keys->keys[i], cheapest_order(specs[i]));
		keys->keys[i].scratch = scratch;
	}
	return keys;
}

static inline void
leave_scratch(SortKey *key, MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	reset_if_used(key->scratch);
}

static inline uint64
float_word(float8 value)
{
	uint64 bits;

	/* All NaNs are equal and follow every number, and the two zeros are equal. */
	if (isnan(value))
		return PG_UINT64_MAX;
	if (value == 0)
		return SIGN_BIT;
	memcpy(&bits, &value, sizeof(bits));
	return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* Its lowest bit is set unless it is exact, whichever the direction. */
static inline uint64
numeric_word(const char *data, Size size, bool descends)
{
	uint16 header;
	int16 weight;
	bool negative;
	Size ndigits;
	uint64 magnitude;

	memcpy(&header, data, sizeof(header));
	if ((header & NUMERIC_FORMAT_MASK) == NUMERIC_SPECIAL)
		return (header == NUMERIC_MINUS_INFINITY) != descends ? 1 : PG_UINT64_MAX;
	if ((header & NUMERIC_FORMAT_MASK) == NUMERIC_SHORT)
	{
		negative = (header & NUMERIC_SHORT_NEGATIVE) != 0;
		weight = (int16) ((header & 0x3F) - (header & 0x40));
		ndigits = size / sizeof(int16) - 1;
	}
	else
	{
		negative = (header & NUMERIC_FORMAT_MASK) == NUMERIC_LONG_NEGATIVE;
		memcpy(&weight, data + sizeof(header), sizeof(weight));
		ndigits = size / sizeof(int16) - 2;
	}

	if (ndigits == 0)
		magnitude = 0;
	else if (weight < -NUMERIC_WEIGHT_LIMIT)
		magnitude = 1;
	else if (weight >= NUMERIC_WEIGHT_LIMIT)
		magnitude = SIGN_BIT - 1;
	else
	{
		const char *digits = data + size - ndigits * sizeof(int16);

		magnitude = weight + NUMERIC_WEIGHT_LIMIT;
		for (Size i = 0; i < NUMERIC_WORD_DIGITS; i++)
		{
			uint16 digit = 0;

			if (i < ndigits)
				memcpy(&digit, digits + i * sizeof(int16), sizeof(digit));
			magnitude = magnitude << NUMERIC_DIGIT_BITS | digit;
		}
		magnitude = magnitude << 1 | (ndigits > NUMERIC_WORD_DIGITS);
	}
	return negative != descends ? SIGN_BIT - magnitude : SIGN_BIT + magnitude;
}

static inline uint64
load_big_endian(const char *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return pg_ntoh64(word);
}

static inline uint64
string_word(const char *data, Size size, int nth)
{
	const uint8 *bytes = (const uint8 *) data + (Size) nth * STRING_WORD_BYTES;
	Size left = size - (Size) nth * STRING_WORD_BYTES;
	uint64 word = left;

	if (left > STRING_WORD_BYTES)
		return (load_big_endian((const char *) bytes) & ~UINT64CONST(0xFF)) | sizeof(uint64);
	for (Size i = 0; i < left; i++)
		word |= (uint64) bytes[i] << (56 - 8 * i);
	return word;
}

static pg_attribute_always_inline uint64
varlena_word(const SortKey *key, WordKind kind, int nth, const char *value)
{
	const char *data = VARDATA_ANY(value);
	Size size = VARSIZE_ANY_EXHDR(value);

	if (kind == WORD_NUMERIC)
		return numeric_word(data, size, key->flip != 0);
	while (kind == WORD_PADDED_BYTES && size > 0 && data[size - 1] == ' ')
		size--;
	return string_word(data, size, nth) ^ key->flip;
}

/* For the values that need core's help: toasted ones, and those that it abbreviates. */
static pg_noinline uint64
slow_word(SortKey *key, int nth, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(key->scratch);
	uint64 word;

	CHECK_FOR_INTERRUPTS();
	if (key->kind == WORD_ABBREVIATED)
		word = key->abbreviation.abbrev_converter(value, &key->abbreviation) ^ key->flip;
	else
		word = varlena_word(key, key->kind, nth, (const char *) PG_DETOAST_DATUM_PACKED(value));
	leave_scratch(key, caller);
	return word;
}

static pg_attribute_always_inline uint64
value_word(SortKey *key, WordKind kind, int nth, Datum value)
{
	switch (kind)
	{
		case WORD_INTEGER:
			return value ^ SIGN_BIT ^ key->flip;
		case WORD_UNSIGNED:
			return value ^ key->flip;
		case WORD_FLOAT4:
			return float_word(DatumGetFloat4(value)) ^ key->flip;
		case WORD_FLOAT8:
			return float_word(DatumGetFloat8(value)) ^ key->flip;
		case WORD_UUID:
			return load_big_endian(DatumGetPointer(value) + nth * sizeof(uint64)) ^ key->flip;
		case WORD_NUMERIC:
		case WORD_BYTES:
		case WORD_PADDED_BYTES:
			if (likely(varlena_is_plain(DatumGetPointer(value))))
				return varlena_word(key, kind, nth, DatumGetPointer(value));
			return slow_word(key, nth, value);
		case WORD_ABBREVIATED:
			return slow_word(key, nth, value);
		case WORD_NONE:
			return SIGN_BIT;
	}
	pg_unreachable();
}

static pg_attribute_always_inline void
words_of_kind(SortKey *key, WordKind kind, int nth, Column column, const uint64 *rows,
			  uint64 row_mask, Size count, uint64 *words)
{
	for (Size i = 0; i < count; i++)
	{
		Size row = rows[i] & row_mask;

		words[i] =
			column.nulls[row] ? key->null_word : value_word(key, kind, nth, column.values[row]);
	}
}

void
sort_key_words(SortKey *key, int nth, Column column, const uint64 *rows, uint64 row_mask,
			   Size count, uint64 *words)
{
	if (key->kind == WORD_INTEGER)
		words_of_kind(key, WORD_INTEGER, nth, column, rows, row_mask, count, words);
	else if (key->kind == WORD_BYTES)
		words_of_kind(key, WORD_BYTES, nth, column, rows, row_mask, count, words);
	else
		words_of_kind(key, key->kind, nth, column, rows, row_mask, count, words);
}

void
sort_key_first_words(SortKey *key, Column column, const Selection *selection, uint64 *words)
{
	for (int i = 0; i < selection->count; i++)
		words[i] = selection->rows[i];
	sort_key_words(key, 0, column, words, PG_UINT64_MAX, selection->count, words);
}

int
sort_key_compare(SortKey *key, NullableDatum left, NullableDatum right)
{
	MemoryContext caller = MemoryContextSwitchTo(key->scratch);
	int order =
		ApplySortComparator(left.value, left.isnull, right.value, right.isnull, &key->support);

	leave_scratch(key, caller);
	return order;
}

int
count_equal_keys(SortKeys *keys, const Column *left, Size left_row, const Column *right,
				 Size right_row)
{
	int count = 0;

	for (SortKey *key = keys->keys; count < keys->count; key++, count++)
	{
		if (sort_key_compare(key, column_value(left[key->spec.column], left_row),
							 column_value(right[key->spec.column], right_row)) != 0)
			break;
	}
	return count;
}
