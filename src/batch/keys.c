/*
 * keys.c
 *	  The one way to hash and compare keys.
 *
 * The operator picks the kernel, not the type, so both sides of a cross-type join agree on it and
 * a user's own equality on a builtin type takes the general path.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/decimal.h"
#include "batch/keys.h"

/* Arbitrary odd constants with about half of their bits set. */
#define MIX_A UINT64CONST(0x9E3779B97F4A7C15)
#define MIX_B UINT64CONST(0xD6E8FEB86659FD93)
#define MIX_C UINT64CONST(0xA24BAED4963EE407)
#define NULL_WORD UINT64CONST(0x7C5B1D2E94A3F681)

void
check_execute_permission(ObjectType type, Oid function)
{
	AclResult result = function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, type, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

KeyKind
key_kind(Oid equality_operator, Oid collation)
{
	Oid function = get_opcode(equality_operator);

	switch (function)
	{
		case F_BOOLEQ:
		case F_CHAREQ:
		case F_DATE_EQ:
		case F_ENUM_EQ:
		case F_INT24EQ:
		case F_INT28EQ:
		case F_INT2EQ:
		case F_INT42EQ:
		case F_INT48EQ:
		case F_INT4EQ:
		case F_INT82EQ:
		case F_INT84EQ:
		case F_INT8EQ:
		case F_OIDEQ:
		case F_TIMESTAMPTZ_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIME_EQ:
			return KEY_WORD;
		case F_FLOAT8EQ:
			return KEY_FLOAT8;
		case F_BYTEAEQ:
			return KEY_BYTES;
		case F_BPCHAREQ:
		case F_TEXTEQ:
			/* Without a collation, the general path raises core's error. */
			if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
				return KEY_GENERAL;
			return function == F_TEXTEQ ? KEY_BYTES : KEY_PADDED;
		case F_NUMERIC_EQ:
			return KEY_NUMERIC;
		case F_UUID_EQ:
			return KEY_UUID;
		default:
			return KEY_GENERAL;
	}
}

void
key_column_init(KeyColumn *key, Oid equality_operator, Oid collation, KeySide side)
{
	RegProcedure left_hash;
	RegProcedure right_hash;

	if (!get_op_hash_functions(equality_operator, &left_hash, &right_hash))
		elog(ERROR, "could not find hash function for hash operator %u", equality_operator);

	check_execute_permission(OBJECT_FUNCTION, get_opcode(equality_operator));
	key->kind = key_kind(equality_operator, collation);
	key->collation = collation;
	fmgr_info(side == KEY_LEFT ? left_hash : right_hash, &key->hash);
	fmgr_info(get_opcode(equality_operator), &key->equal);
	key->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt key", ALLOCSET_START_SMALL_SIZES);
}

static inline uint64
multiply_and_fold(uint64 a, uint64 b)
{
	uint128 product = (uint128) a * b;

	return (uint64) product ^ (uint64) (product >> 64);
}

/* Reduces bytes to a word. */
static inline uint64
digest_bytes(const char *bytes, Size size)
{
	uint64 digest = size * MIX_C;

	for (Size offset = 0; offset + 8 < size; offset += 8)
		digest = multiply_and_fold(digest ^ load_word(bytes + offset, 8), MIX_B) + MIX_A;
	return digest ^ last_bytes(bytes, size);
}

/* Equal numerics have the same limbs, since none has a zero at either end. */
static inline uint64
digest_numeric(Datum value)
{
	Limbs number;

	if (!read_short_numeric(value, &number) && !read_numeric(value, &number))
		return 0;
	return digest_bytes(number.limbs, number.count * sizeof(int16)) +
		   (number.weight * 2 + number.negative) * MIX_B;
}

/* For a varlena that is not toasted. */
static pg_attribute_always_inline uint64
digest_varlena(KeyKind kind, Datum value)
{
	Bytes contents;

	if (kind == KEY_NUMERIC)
		return digest_numeric(value);
	read_bytes(value, &contents);
	if (kind == KEY_PADDED)
		contents = without_padding(contents);
	return digest_bytes(contents.start, contents.length);
}

static uint64
digest_slow(KeyColumn *key, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(key->scratch);
	uint64 digest;

	if (key->kind == KEY_GENERAL)
		digest = DatumGetUInt32(FunctionCall1Coll(&key->hash, key->collation, value));
	else
		digest = digest_varlena(key->kind, PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(key->scratch);
	return digest;
}

static pg_attribute_always_inline uint64
digest_value(KeyColumn *key, KeyKind kind, Datum value)
{
	if (kind == KEY_WORD)
		return value;
	if (kind == KEY_FLOAT8)
		return DatumGetFloat8(value) == 0 || isnan(DatumGetFloat8(value)) ? 0 : value;
	if (kind == KEY_UUID)
		return digest_bytes(DatumGetPointer(value), UUID_LEN);
	if (kind != KEY_GENERAL && likely(varlena_is_plain(DatumGetPointer(value))))
		return digest_varlena(kind, value);
	return digest_slow(key, value);
}

static inline uint32
mix_digest(uint32 hash, uint64 digest)
{
	return (multiply_and_fold(digest + (hash + 1) * MIX_A, MIX_B) * MIX_C) >> 32;
}

uint32
key_hash_value(KeyColumn *key, Datum value, uint32 hash)
{
	return mix_digest(hash, digest_value(key, key->kind, value));
}

uint32
null_key_hash(void)
{
	return mix_digest(0, NULL_WORD);
}

static pg_attribute_always_inline void
hash_column(KeyColumn *key, KeyKind kind, Column column, const Selection *selection, uint32 *hashes)
{
	int count = selection->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = selection->rows[i];
		uint64 digest = column.nulls[row] ? NULL_WORD : digest_value(key, kind, column.values[row]);

		hashes[row] = mix_digest(hashes[row], digest);
	}
}

void
keys_hash_more(KeyColumn *keys, int nkeys, const Column *columns, const Selection *selection,
			   uint32 *hashes)
{
	for (int i = 0; i < nkeys; i++)
		FOR_KEY_KIND(kind, keys[i].kind,
					 hash_column(&keys[i], kind, columns[i], selection, hashes));
}

void
keys_hash(KeyColumn *keys, int nkeys, const Column *columns, const Selection *selection,
		  uint32 *hashes)
{
	memset(hashes, 0, BATCH_ROWS * sizeof(uint32));
	keys_hash_more(keys, nkeys, columns, selection, hashes);
}

bool
key_values_equal_slow(KeyColumn *key, Datum left, Datum right)
{
	LOCAL_FCINFO(call, 2);
	MemoryContext caller;
	Limbs a;
	Limbs b;
	bool equal;

	if (key->kind == KEY_FLOAT8)
		return float8_eq(DatumGetFloat8(left), DatumGetFloat8(right));
	if (key->kind == KEY_NUMERIC && read_short_numeric(left, &a) && read_short_numeric(right, &b))
		return a.negative == b.negative && a.weight == b.weight && a.count == b.count &&
			   bytes_equal(a.limbs, b.limbs, a.count * sizeof(int16));

	InitFunctionCallInfoData(*call, &key->equal, 2, key->collation, NULL, NULL);
	call->args[0] = (NullableDatum){.value = left};
	call->args[1] = (NullableDatum){.value = right};

	caller = MemoryContextSwitchTo(key->scratch);
	equal = DatumGetBool(FunctionCallInvoke(call)) && !call->isnull;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(key->scratch);
	return equal;
}
