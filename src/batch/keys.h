/*
 * keys.h
 *	  The one way to hash and compare keys.
 */
#ifndef SKEWSALT_BATCH_KEYS_H
#define SKEWSALT_BATCH_KEYS_H

#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "utils/uuid.h"

#include "batch/batch.h"
#include "batch/bytes.h"

typedef enum KeyKind
{
	KEY_WORD,	 /* equal if the Datums are */
	KEY_FLOAT8,	 /* but for signed zeros and NaNs */
	KEY_BYTES,	 /* a varlena, equal if its bytes are */
	KEY_PADDED,	 /* the same, but for trailing spaces */
	KEY_NUMERIC, /* equal whatever their scales */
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

/* As keys_hash_more(), for one value that is not NULL.  A first key continues from zero. */
extern uint32 key_hash_value(KeyColumn *key, Datum value, uint32 hash);
extern uint32 null_key_hash(void);

extern bool key_values_equal_slow(KeyColumn *key, Datum left, Datum right);

/* Runs a statement with the kind as a constant, so that an inlined loop is compiled for each. */
#define FOR_KEY_KIND(name, kind, statement)                                                        \
	switch (kind)                                                                                  \
	{                                                                                              \
		KEY_KIND_CASE(name, KEY_WORD, statement)                                                   \
		KEY_KIND_CASE(name, KEY_BYTES, statement)                                                  \
		KEY_KIND_CASE(name, KEY_PADDED, statement)                                                 \
		KEY_KIND_CASE(name, KEY_UUID, statement)                                                   \
		KEY_KIND_CASE(name, KEY_NUMERIC, statement)                                                \
		KEY_KIND_CASE(name, KEY_FLOAT8, statement)                                                 \
		KEY_KIND_CASE(name, KEY_GENERAL, statement)                                                \
	}
#define KEY_KIND_CASE(name, kind, statement)                                                       \
	case kind:                                                                                     \
	{                                                                                              \
		const KeyKind name = kind;                                                                 \
                                                                                                   \
		statement;                                                                                 \
		break;                                                                                     \
	}

/* Compares two non-null values.  Pass a constant kind to get a loop without the tests of it. */
static pg_attribute_always_inline bool
key_values_equal(KeyColumn *key, KeyKind kind, Datum left, Datum right)
{
	Bytes a;
	Bytes b;

	if (kind == KEY_WORD)
		return left == right;
	if (kind == KEY_UUID)
		return bytes_equal(DatumGetPointer(left), DatumGetPointer(right), UUID_LEN);
	if (kind != KEY_FLOAT8 && kind != KEY_GENERAL &&
		likely(read_bytes(left, &a) && read_bytes(right, &b)))
	{
		if (kind == KEY_PADDED)
			return padded_equal(a, b);
		if (contents_equal(a, b))
			return true;
		if (kind == KEY_BYTES)
			return false;
	}
	return key_values_equal_slow(key, left, right);
}

#endif
