/*
 * family.h
 *	  What a file of kernels is written with.
 *
 * A kernel is written as a function of one row, whose arguments are a, b and c.  The macros wrap it
 * in a loop, into which the compiler inlines it.
 */
#ifndef SKEWSALT_KERNELS_FAMILY_H
#define SKEWSALT_KERNELS_FAMILY_H

#include "utils/fmgroids.h"

#include "batch/bytes.h"
#include "kernels/kernels.h"

/* Each ends with a zeroed entry. */
extern const Kernel integer_kernels[];
extern const Kernel float_kernels[];
extern const Kernel numeric_kernels[];
extern const Kernel division_kernels[];
extern const Kernel text_kernels[];
extern const Kernel like_kernels[];
extern const Kernel datetime_kernels[];
extern const Kernel date_field_kernels[];
extern const Kernel jsonb_kernels[];

/* Returns false to decline the row. */
typedef bool (*RowFunction)(const KernelCall *call, Datum a, Datum b, Datum c, Datum *result);

static pg_attribute_always_inline void
run_rows(const KernelCall *shared_call, RowFunction function)
{
	const KernelCall call = *shared_call; /* a copy that no store can alias */
	int count = call.rows->count;

	for (int i = 0; i < count; i++)
	{
		RowIndex row = call.rows->rows[i];

		if (unlikely(!function(&call, operand_value(call.arguments[0], row),
							   operand_value(call.arguments[1], row),
							   operand_value(call.arguments[2], row), &call.result.values[row])))
			call.declined->rows[call.declined->count++] = row;
	}
}

#define ROW_FUNCTION(name)                                                                         \
	static inline bool name(const KernelCall *call, Datum a, Datum b, Datum c, Datum *result)

#define ROW_KERNEL(name)                                                                           \
	ROW_FUNCTION(name##_row);                                                                      \
	static void name(KernelCall *call)                                                             \
	{                                                                                              \
		run_rows(call, name##_row);                                                                \
	}                                                                                              \
	ROW_FUNCTION(name##_row)

/* Returns any bit to decline the row, which a loop can gather without a branch. */
typedef uint64 (*WordFunction)(int result_length, Datum a, Datum b, Datum *result);

/* A loop that the compiler can vectorize.  Returns false if it must be redone row by row. */
static pg_attribute_always_inline bool
run_dense(const KernelCall *call, WordFunction function)
{
	const Datum *left = call->arguments[0].column.values;
	const Datum *right = call->arguments[1].column.values;
	Datum *restrict result = call->result.values;
	Datum constant = right[0];
	int length = call->result_length;
	int count = call->rows->count;
	uint64 declined = 0;

	if (!call->dense || operand_is_uniform(call->arguments[0]))
		return false;
	if (operand_is_uniform(call->arguments[1]))
	{
		for (int row = 0; row < count; row++)
			declined |= function(length, left[row], constant, &result[row]);
	}
	else
	{
		for (int row = 0; row < count; row++)
			declined |= function(length, left[row], right[row], &result[row]);
	}
	return declined == 0;
}

/* For a function of by-value arguments that takes only a few instructions. */
#define WORD_KERNEL(name)                                                                          \
	static inline uint64 name##_word(int result_length, Datum a, Datum b, Datum *result);          \
	ROW_FUNCTION(name##_row)                                                                       \
	{                                                                                              \
		return name##_word(call->result_length, a, b, result) == 0;                                \
	}                                                                                              \
	static void name(KernelCall *call)                                                             \
	{                                                                                              \
		if (!run_dense(call, name##_word))                                                         \
			run_rows(call, name##_row);                                                            \
	}                                                                                              \
	static inline uint64 name##_word(int result_length, Datum a, Datum b, Datum *result)

/* The same, for one that takes every row. */
#define TOTAL_KERNEL(name, value)                                                                  \
	WORD_KERNEL(name)                                                                              \
	{                                                                                              \
		*result = (value);                                                                         \
		return 0;                                                                                  \
	}

/* Memory that starts as zeros, and lasts from call to call. */
static inline void *
kernel_cache(const KernelCall *call, Size size)
{
	if (*call->cache == NULL)
		*call->cache = MemoryContextAllocZero(call->cache_memory, size);
	return *call->cache;
}

/* Returns NULL, so that the row is declined, once the arena is full. */
static inline void *
kernel_alloc(const KernelCall *call, Size size, Size alignment)
{
	if (unlikely(arena_is_full(call->arena) || size > BATCH_VALUE_BYTES))
		return NULL;
	return arena_alloc(call->arena, size, alignment);
}

static inline bool
return_null(const KernelCall *call, const Datum *result)
{
	call->result.nulls[result - call->result.values] = true;
	return true;
}

static inline bool
return_integer(const KernelCall *call, int128 value, Datum *result)
{
	*result = Int64GetDatum((int64) value);
	return (int64) sign_extend(*result, call->result_length) == value;
}

/* The variant of a comparison is the set of outcomes for which it is true. */
typedef enum Outcome
{
	IF_LESS = 1 << 0,
	IF_EQUAL = 1 << 1,
	IF_GREATER = 1 << 2,
} Outcome;

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

/* The order is -1, 0 or 1. */
static inline bool
return_comparison(const KernelCall *call, int order, Datum *result)
{
	*result = call->variant >> (order + 1) & 1;
	return true;
}

/* clang-format off */
#define EQUALITIES(prefix, suffix, run, ...) \
	{prefix##EQ##suffix, run, IF_EQUAL, __VA_ARGS__}, \
	{prefix##NE##suffix, run, IF_LESS | IF_GREATER, __VA_ARGS__}
#define INEQUALITIES(prefix, suffix, run, ...) \
	{prefix##LT##suffix, run, IF_LESS, __VA_ARGS__}, \
	{prefix##LE##suffix, run, IF_LESS | IF_EQUAL, __VA_ARGS__}, \
	{prefix##GT##suffix, run, IF_GREATER, __VA_ARGS__}, \
	{prefix##GE##suffix, run, IF_GREATER | IF_EQUAL, __VA_ARGS__}
#define COMPARISONS(prefix, suffix, run, prepare) \
	EQUALITIES(prefix, suffix, run, 0, prepare), INEQUALITIES(prefix, suffix, run, 0, prepare)
/* clang-format on */

/* False unless every row has the same such value for that argument. */
static inline bool
read_uniform_bytes(const KernelCall *call, int argument, Bytes *bytes)
{
	return operand_is_uniform(call->arguments[argument]) &&
		   read_bytes(operand_value(call->arguments[argument], 0), bytes);
}

/* Makes the result a varlena, and returns where its contents go, or NULL. */
static inline char *
allocate_varlena(const KernelCall *call, Size length, Datum *result)
{
	char *value = kernel_alloc(call, VARHDRSZ + length, ALIGNOF_INT);

	if (value == NULL)
		return NULL;
	SET_VARSIZE(value, VARHDRSZ + length);
	*result = PointerGetDatum(value);
	return VARDATA(value);
}

static inline bool
return_bytes(const KernelCall *call, const char *start, Size length, Datum *result)
{
	char *contents = allocate_varlena(call, length, result);

	if (contents)
		copy_bytes(contents, start, length);
	return contents != NULL;
}

/* Every server encoding gives ASCII's bytes to ASCII's characters, and to no others. */
static inline bool
is_ascii(const char *start, int length)
{
	uint64 bits = 0;
	int i = 0;

	for (; i + 8 <= length; i += 8)
		bits |= load_word(start + i, 8);
	for (; i < length; i++)
		bits |= (uint8) start[i];
	return (bits & UINT64CONST(0x8080808080808080)) == 0;
}

/* The first of the 26 letters whose case is to change is 'A' or 'a'. */
static inline void
change_ascii_case(char *to, Bytes from, char first)
{
	for (int i = 0; i < from.length; i++)
		to[i] = (char) (from.start[i] ^ ((uint8) (from.start[i] - first) < 26 ? 'a' - 'A' : 0));
}

#endif
