/*
 * text.c
 *	  Kernels for text, varchar and char(n), and comparisons of bytea and uuid.
 *
 * Those that count characters or change their case take only ASCII.
 */
#include "postgres.h"

#include "utils/uuid.h"

#include "kernels/family.h"

/* For a function of two strings. */
#define PAIR_KERNEL(name)                                                                          \
	static inline bool name##_pair(const KernelCall *call, Bytes left, Bytes right,                \
								   Datum *result);                                                 \
	ROW_KERNEL(name)                                                                               \
	{                                                                                              \
		Bytes left;                                                                                \
		Bytes right;                                                                               \
                                                                                                   \
		return read_bytes(a, &left) && read_bytes(b, &right) &&                                    \
			   name##_pair(call, left, right, result);                                             \
	}                                                                                              \
	static inline bool name##_pair(const KernelCall *call, Bytes left, Bytes right, Datum *result)

PAIR_KERNEL(bytes_equality)
{
	return return_comparison(call, !contents_equal(left, right), result);
}

PAIR_KERNEL(padded_equality)
{
	return return_comparison(call, !padded_equal(left, right), result);
}

PAIR_KERNEL(bytes_order)
{
	int order = memcmp(left.start, right.start, Min(left.length, right.length));

	return return_comparison(
		call, order != 0 ? ORDER_OF(order, 0) : ORDER_OF(left.length, right.length), result);
}

PAIR_KERNEL(padded_order)
{
	return bytes_order_pair(call, without_padding(left), without_padding(right), result);
}

ROW_KERNEL(uuid_equality)
{
	return return_comparison(call, !bytes_equal(DatumGetPointer(a), DatumGetPointer(b), UUID_LEN),
							 result);
}

ROW_KERNEL(uuid_order)
{
	return bytes_order_pair(call, (Bytes){DatumGetPointer(a), UUID_LEN},
							(Bytes){DatumGetPointer(b), UUID_LEN}, result);
}

ROW_KERNEL(padded_to_text)
{
	Bytes text;

	return read_bytes(a, &text) &&
		   return_bytes(call, text.start, without_padding(text).length, result);
}

ROW_KERNEL(character_count)
{
	Bytes text;

	if (!read_bytes(a, &text) || !is_ascii(text.start, text.length))
		return false;
	*result = Int32GetDatum(text.length);
	return true;
}

/* The characters from one position up to another, counted from zero and clipped to the text. */
static inline bool
return_slice(const KernelCall *call, Datum value, int64 from, int64 to, Datum *result)
{
	Bytes text;

	if (!read_bytes(value, &text))
		return false;
	to = Max(Min(to, text.length), 0);
	from = Max(Min(from, to), 0);
	return is_ascii(text.start, (int) to) &&
		   return_bytes(call, text.start + from, to - from, result);
}

ROW_KERNEL(substring_from_for)
{
	int64 from = (int64) b - 1;

	return (int64) c >= 0 && return_slice(call, a, from, from + (int64) c, result);
}

ROW_KERNEL(substring_from)
{
	return return_slice(call, a, (int64) b - 1, PG_INT64_MAX, result);
}

ROW_KERNEL(leftmost)
{
	return (int64) b >= 0 && return_slice(call, a, 0, (int64) b, result);
}

PAIR_KERNEL(concatenate)
{
	char *joined = allocate_varlena(call, (Size) left.length + right.length, result);

	if (joined == NULL)
		return false;
	copy_bytes(joined, left.start, left.length);
	copy_bytes(joined + left.length, right.start, right.length);
	return true;
}

ROW_KERNEL(change_case)
{
	Bytes text;
	char *changed;

	if (!read_bytes(a, &text) || !is_ascii(text.start, text.length))
		return false;
	changed = allocate_varlena(call, text.length, result);
	if (changed)
		change_ascii_case(changed, text, (char) call->variant);
	return changed != NULL;
}

PAIR_KERNEL(has_prefix)
{
	*result = left.length >= right.length && bytes_equal(left.start, right.start, right.length);
	return true;
}

/* clang-format off */
const Kernel text_kernels[] = {
	EQUALITIES(F_TEXT, , bytes_equality, KERNEL_EQUAL_BYTES),
	INEQUALITIES(F_TEXT_, , bytes_order, KERNEL_BYTE_ORDER),
	EQUALITIES(F_BPCHAR, , padded_equality, KERNEL_EQUAL_BYTES),
	INEQUALITIES(F_BPCHAR, , padded_order, KERNEL_BYTE_ORDER),
	EQUALITIES(F_BYTEA, , bytes_equality, 0), INEQUALITIES(F_BYTEA, , bytes_order, 0),
	EQUALITIES(F_UUID_, , uuid_equality, 0), INEQUALITIES(F_UUID_, , uuid_order, 0),
	{F_TEXT_BPCHAR, padded_to_text},
	{F_LENGTH_TEXT, character_count}, {F_CHAR_LENGTH_TEXT, character_count},
	{F_SUBSTRING_TEXT_INT4_INT4, substring_from_for}, {F_SUBSTR_TEXT_INT4_INT4, substring_from_for},
	{F_SUBSTRING_TEXT_INT4, substring_from}, {F_SUBSTR_TEXT_INT4, substring_from},
	{F_LEFT, leftmost}, {F_TEXTCAT, concatenate},
	{F_LOWER_TEXT, change_case, 'A', KERNEL_ASCII_CASE},
	{F_UPPER_TEXT, change_case, 'a', KERNEL_ASCII_CASE},
	{F_STARTS_WITH, has_prefix, 0, KERNEL_EQUAL_BYTES},
	{0}};
/* clang-format on */
