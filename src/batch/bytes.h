/*
 * bytes.h
 *	  Reads and compares the contents of varlenas in place.
 */
#ifndef SKEWSALT_BATCH_BYTES_H
#define SKEWSALT_BATCH_BYTES_H

#include "compat.h"

#define EIGHT_SPACES UINT64CONST(0x2020202020202020)

typedef struct Bytes
{
	const char *start;
	int length;
} Bytes;

static inline uint64
load_word(const char *bytes, Size size)
{
	uint64 word = 0;

	memcpy(&word, bytes, size);
	return word;
}

/* For a size from one width to two.  Zero if the bytes are equal. */
static inline uint64
difference_at_ends(const char *left, const char *right, Size size, Size width)
{
	return (load_word(left, width) ^ load_word(right, width)) |
		   (load_word(left + size - width, width) ^ load_word(right + size - width, width));
}

/* memcmp, without the call for short values. */
static inline bool
bytes_equal(const char *left, const char *right, Size size)
{
	if (size > 16)
		return memcmp(left, right, size) == 0;
	if (size >= 8)
		return difference_at_ends(left, right, size, 8) == 0;
	if (size >= 4)
		return difference_at_ends(left, right, size, 4) == 0;
	return size == 0 || ((left[0] == right[0]) & (left[size / 2] == right[size / 2]) &
						 (left[size - 1] == right[size - 1]));
}

/* A word that tells apart the strings of one size up to eight.  Of longer ones, the last eight. */
static inline uint64
last_bytes(const char *bytes, Size size)
{
	if (size >= 8)
		return load_word(bytes + size - 8, 8);
	if (size >= 4)
		return load_word(bytes, 4) << 32 | load_word(bytes + size - 4, 4);
	if (size > 0)
		return (uint8) bytes[0] << 16 | (uint8) bytes[size / 2] << 8 | (uint8) bytes[size - 1];
	return 0;
}

static inline bool
varlena_is_plain(const char *value)
{
	return VARATT_IS_1B(value) ? !VARATT_IS_1B_E(value) : VARATT_IS_4B_U(value);
}

/* False if the value is compressed or out of line. */
static inline bool
read_bytes(Datum value, Bytes *bytes)
{
	const char *header = DatumGetPointer(value);

	if (likely(VARATT_IS_1B(header)))
	{
		*bytes = (Bytes){VARDATA_1B(header), (int) (VARSIZE_1B(header) - VARHDRSZ_SHORT)};
		return !VARATT_IS_1B_E(header);
	}
	*bytes = (Bytes){VARDATA_4B(header), (int) VARSIZE_4B(header) - VARHDRSZ};
	return VARATT_IS_4B_U(header);
}

static inline bool
contents_equal(Bytes left, Bytes right)
{
	return left.length == right.length && bytes_equal(left.start, right.start, left.length);
}

/* A char(n) ignores its trailing spaces. */
static inline Bytes
without_padding(Bytes text)
{
	while (text.length >= 8 && load_word(text.start + text.length - 8, 8) == EIGHT_SPACES)
		text.length -= 8;
	while (text.length > 0 && text.start[text.length - 1] == ' ')
		text.length--;
	return text;
}

static inline bool
is_all_spaces(const char *start, int length)
{
	static const char spaces[] = "                ";

	if (length < (int) sizeof(spaces))
		return bytes_equal(start, spaces, length);
	return without_padding((Bytes){start, length}).length == 0;
}

static inline bool
padded_equal(Bytes left, Bytes right)
{
	Bytes longer = left.length > right.length ? left : right;
	int common = Min(left.length, right.length);

	return bytes_equal(left.start, right.start, common) &&
		   (longer.length == common ||
			is_all_spaces(longer.start + common, longer.length - common));
}

#endif
