/*
 * integer.c
 *	  Kernels for integers, and for the types that compare as integers do.
 *
 * Integers of every width are sign-extended words, so one loop serves all their combinations.
 */
#include "postgres.h"

#include "common/int.h"

#include "kernels/family.h"

TOTAL_KERNEL(word_eq, (int64) a == (int64) b)
TOTAL_KERNEL(word_ne, (int64) a != (int64) b)
TOTAL_KERNEL(word_lt, (int64) a < (int64) b)
TOTAL_KERNEL(word_le, (int64) a <= (int64) b)
TOTAL_KERNEL(word_gt, (int64) a > (int64) b)
TOTAL_KERNEL(word_ge, (int64) a >= (int64) b)
TOTAL_KERNEL(integer_and, (a & b))

/* Core numbers an enum's labels evenly for as long as the numbers are in the labels' order. */
ROW_KERNEL(enum_order)
{
	return ((a | b) & 1) == 0 &&
		   return_comparison(call, ORDER_OF(DatumGetObjectId(a), DatumGetObjectId(b)), result);
}

/* Zero if the value fits in that many bytes. */
static inline uint64
excess_bits(Datum value, int length)
{
	uint64 half = UINT64CONST(1) << (length * BITS_PER_BYTE - 1);

	return (value + half) & -(half * 2);
}

WORD_KERNEL(integer_add)
{
	*result = a + b;
	return ((*result ^ a) & (*result ^ b)) >> 63 | excess_bits(*result, result_length);
}

WORD_KERNEL(integer_subtract)
{
	*result = a - b;
	return ((a ^ b) & (a ^ *result)) >> 63 | excess_bits(*result, result_length);
}

WORD_KERNEL(integer_multiply)
{
	int64 product;
	bool overflow = pg_mul_s64_overflow((int64) a, (int64) b, &product);

	*result = product;
	return overflow | excess_bits(product, result_length);
}

/* Only these two divisors can fail. */
static inline bool
is_zero_or_minus_one(Datum divisor)
{
	return divisor + 1 <= 1;
}

/* On many processors, 32 bits divide several times as fast as 64. */
ROW_KERNEL(integer_divide)
{
	if (is_zero_or_minus_one(b))
		return false;
	*result = (a | b) >> 32 == 0 ? (uint32) a / (uint32) b : (int64) a / (int64) b;
	return true;
}

ROW_KERNEL(integer_modulo)
{
	if (is_zero_or_minus_one(b))
		return false;
	*result = (a | b) >> 32 == 0 ? (uint32) a % (uint32) b : (int64) a % (int64) b;
	return true;
}

WORD_KERNEL(integer_negate)
{
	return integer_subtract_word(result_length, 0, a, result);
}

WORD_KERNEL(integer_abs)
{
	*result = (int64) a < 0 ? -a : a;
	return *result >> 63 | excess_bits(*result, result_length);
}

WORD_KERNEL(integer_cast)
{
	*result = a;
	return excess_bits(a, result_length);
}

/* clang-format off */
#define WORD_TEST(function, run, outcomes) {function, run, outcomes, KERNEL_COMPARES_WORDS}
#define WORD_EQUALITIES(prefix) \
	WORD_TEST(prefix##EQ, word_eq, IF_EQUAL), WORD_TEST(prefix##NE, word_ne, IF_LESS | IF_GREATER)
#define WORD_COMPARISONS(prefix) \
	WORD_EQUALITIES(prefix), \
	WORD_TEST(prefix##LT, word_lt, IF_LESS), WORD_TEST(prefix##LE, word_le, IF_LESS | IF_EQUAL), \
	WORD_TEST(prefix##GT, word_gt, IF_GREATER), \
	WORD_TEST(prefix##GE, word_ge, IF_GREATER | IF_EQUAL)
#define INTEGER_OPERATORS(prefix) \
	WORD_COMPARISONS(prefix), \
	{prefix##PL, integer_add}, {prefix##MI, integer_subtract}, \
	{prefix##MUL, integer_multiply}, {prefix##DIV, integer_divide}
#define INTEGER_FUNCTIONS(type) \
	{F_##type##MOD, integer_modulo}, {F_MOD_##type##_##type, integer_modulo}, \
	{F_##type##UM, integer_negate}, {F_##type##ABS, integer_abs}, {F_ABS_##type, integer_abs}, \
	{F_##type##AND, integer_and}

const Kernel integer_kernels[] = {
	INTEGER_OPERATORS(F_INT2), INTEGER_OPERATORS(F_INT24), INTEGER_OPERATORS(F_INT28),
	INTEGER_OPERATORS(F_INT42), INTEGER_OPERATORS(F_INT4), INTEGER_OPERATORS(F_INT48),
	INTEGER_OPERATORS(F_INT82), INTEGER_OPERATORS(F_INT84), INTEGER_OPERATORS(F_INT8),
	INTEGER_FUNCTIONS(INT2), INTEGER_FUNCTIONS(INT4), INTEGER_FUNCTIONS(INT8),
	{F_INT2_INT4, integer_cast}, {F_INT2_INT8, integer_cast}, {F_INT4_INT8, integer_cast},
	{F_INT4_INT2, integer_cast}, {F_INT8_INT2, integer_cast}, {F_INT8_INT4, integer_cast},
	{F_INT4_BOOL, integer_cast},

	WORD_COMPARISONS(F_BOOL), WORD_COMPARISONS(F_DATE_), WORD_COMPARISONS(F_TIME_),
	WORD_COMPARISONS(F_TIMESTAMP_), WORD_COMPARISONS(F_TIMESTAMPTZ_),
	WORD_EQUALITIES(F_CHAR), WORD_EQUALITIES(F_OID), WORD_EQUALITIES(F_ENUM_),
	INEQUALITIES(F_ENUM_, , enum_order, 0),
	{0}};
/* clang-format on */
