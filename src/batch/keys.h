/*
 * keys.h
 *	  The one way to hash and compare keys.
 */
#ifndef SKEWSALT_BATCH_KEYS_H
#define SKEWSALT_BATCH_KEYS_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

#include "batch/batch.h"

typedef enum KeyKind
{
	KEY_WORD,	 /* equal if the Datums are */
	KEY_FLOAT8,	 /* but for signed zeros and NaNs */
	KEY_BYTES,	 /* a varlena, equal if its bytes are */
	KEY_UUID,	 /* sixteen bytes */
	KEY_GENERAL, /* the operator's own functions decide */
} KeyKind;

/* Which argument of a possibly cross-type equality operator a key column is. */
typedef enum KeySide
{
	KEY_LEFT,
	KEY_RIGHT,
} KeySide;

typedef struct KeyColumn
{
	KeyKind kind;
	Oid collation;
	FmgrInfo hash;
	FmgrInfo equal;
	MemoryContext scratch; /* for whatever those functions leak */
} KeyColumn;

/* Raises core's error if the user may not call a function that a kernel stands in for. */
extern void check_execute_permission(ObjectType type, Oid function);

extern KeyKind key_kind(Oid equality_operator, Oid collation);
extern void key_column_init(KeyColumn *key, Oid equality_operator, Oid collation, KeySide side);

/*
 * Set hashes[row] for the selected rows.  keys_hash_more() continues from an earlier result, as if
 * its key columns had followed the earlier ones.  NULL hashes as a value of its own.
 */
extern void keys_hash(KeyColumn *keys, int nkeys, const Column *columns, const Selection *selection,
					  uint32 *hashes);
extern void keys_hash_more(KeyColumn *keys, int nkeys, const Column *columns,
						   const Selection *selection, uint32 *hashes);

extern bool key_values_equal_slow(KeyColumn *key, Datum left, Datum right);

/* memcmp, without the call for short values. */
static inline bool
bytes_equal(const char *left, const char *right, Size size)
{
	if (size > 16)
		return memcmp(left, right, size) == 0;
	if (size >= 8)
		return (memcmp(left, right, 8) == 0) & (memcmp(left + size - 8, right + size - 8, 8) == 0);
	if (size >= 4)
		return (memcmp(left, right, 4) == 0) & (memcmp(left + size - 4, right + size - 4, 4) == 0);
	return size == 0 || ((left[0] == right[0]) & (left[size / 2] == right[size / 2]) &
						 (left[size - 1] == right[size - 1]));
}

static inline bool
varlena_is_plain(const char *value)
{
	return VARATT_IS_1B(value) ? !VARATT_IS_1B_E(value) : VARATT_IS_4B_U(value);
}

/* Compares two non-null values.  Pass a constant kind to get a loop without the switch. */
static pg_attribute_always_inline bool
key_values_equal(KeyColumn *key, KeyKind kind, Datum left, Datum right)
{
	if (kind == KEY_WORD)
		return left == right;
	if (kind == KEY_BYTES)
	{
		const char *a = DatumGetPointer(left);
		const char *b = DatumGetPointer(right);

		if (likely(varlena_is_plain(a) && varlena_is_plain(b)))
			return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
				   bytes_equal(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a));
	}
	return key_values_equal_slow(key, left, right);
}

#endif
