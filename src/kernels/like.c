/*
 * like.c
 *	  Kernels for LIKE and ILIKE, where every row has the same pattern.
 *
 * The pattern is cut at each % into pieces.  The first must start the text, the last must end it,
 * and each of the others is taken where it is first found.  Pieces are compared as bytes.  That is
 * right for ASCII text, and for any UTF-8 if the pattern has no _ and case matters.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "kernels/family.h"

#define MAX_PATTERN_LENGTH 256
#define MAX_PIECES 16

/* The longest text that ILIKE takes. */
#define MAX_FOLDED_LENGTH 2048

/* Stands for _ in a piece.  No text has this byte. */
#define ANY_CHARACTER '\0'

typedef enum LikeVariant
{
	LIKE_NEGATED = 1 << 0,
	LIKE_IGNORES_CASE = 1 << 1,
} LikeVariant;

typedef struct Pattern
{
	Bytes pieces[MAX_PIECES];
	int npieces;
	bool has_any_character;
	bool needs_ascii;
	char characters[MAX_PATTERN_LENGTH];
	char folded[MAX_FOLDED_LENGTH]; /* the present text, for ILIKE */
} Pattern;

static bool
parse_pattern(KernelCall *call)
{
	Pattern *pattern = call->setup = kernel_cache(call, sizeof(Pattern));
	bool ignores_case = (call->variant & LIKE_IGNORES_CASE) != 0;
	Bytes *piece = pattern->pieces;
	int length = 0;
	Bytes text;

	if (!read_uniform_bytes(call, 1, &text) || text.length > MAX_PATTERN_LENGTH ||
		(ignores_case && !is_ascii(text.start, text.length)))
		return false;
	*piece = (Bytes){pattern->characters, 0};
	pattern->has_any_character = false;
	for (int i = 0; i < text.length; i++)
	{
		char character = text.start[i];

		if (character == '%')
		{
			if (++piece == pattern->pieces + MAX_PIECES)
				return false;
			*piece = (Bytes){pattern->characters + length, 0};
			continue;
		}
		if (character == '\\' && ++i == text.length)
			return false;
		pattern->has_any_character |= character == '_';
		pattern->characters[length++] = (char) (character == '_' ? ANY_CHARACTER : text.start[i]);
		piece->length++;
	}
	if (ignores_case)
		change_ascii_case(pattern->characters, (Bytes){pattern->characters, length}, 'A');

	pattern->npieces = (int) (piece - pattern->pieces) + 1;
	pattern->needs_ascii =
		ignores_case || (pg_database_encoding_max_length() > 1 &&
						 (pattern->has_any_character || GetDatabaseEncoding() != PG_UTF8));
	return true;
}

static inline bool
piece_is_at(const Pattern *pattern, Bytes piece, const char *position)
{
	if (likely(!pattern->has_any_character))
		return bytes_equal(position, piece.start, piece.length);
	for (int i = 0; i < piece.length; i++)
	{
		if (piece.start[i] != position[i] && piece.start[i] != ANY_CHARACTER)
			return false;
	}
	return true;
}

/* Returns the end of the piece's first occurrence, or NULL. */
static inline const char *
find_piece(const Pattern *pattern, Bytes piece, const char *position, const char *end)
{
	for (; end - position >= piece.length; position++)
	{
		if (piece.length > 0 && piece.start[0] != ANY_CHARACTER)
			position = memchr(position, piece.start[0], end - position - piece.length + 1);
		if (position == NULL)
			return NULL;
		if (piece_is_at(pattern, piece, position))
			return position + piece.length;
	}
	return NULL;
}

static inline bool
matches(const Pattern *pattern, Bytes text)
{
	Bytes first = pattern->pieces[0];
	Bytes last = pattern->pieces[pattern->npieces - 1];
	const char *position;
	const char *end;

	if (pattern->npieces == 1)
		return text.length == first.length && piece_is_at(pattern, first, text.start);
	if (text.length < first.length + last.length)
		return false;

	position = text.start + first.length;
	end = text.start + text.length - last.length;
	if (!piece_is_at(pattern, first, text.start) || !piece_is_at(pattern, last, end))
		return false;
	for (int i = 1; i < pattern->npieces - 1 && position != NULL; i++)
		position = find_piece(pattern, pattern->pieces[i], position, end);
	return position != NULL;
}

ROW_KERNEL(like)
{
	Pattern *pattern = call->setup;
	Bytes text;

	if (!read_bytes(a, &text) || (pattern->needs_ascii && !is_ascii(text.start, text.length)))
		return false;
	if (call->variant & LIKE_IGNORES_CASE)
	{
		if (text.length > MAX_FOLDED_LENGTH)
			return false;
		change_ascii_case(pattern->folded, text, 'A');
		text.start = pattern->folded;
	}
	*result = matches(pattern, text) != ((call->variant & LIKE_NEGATED) != 0);
	return true;
}

/* clang-format off */
#define OPERATORS(prefix, variant, flags) \
	{prefix##LIKE, like, variant, flags, parse_pattern}, \
	{prefix##NLIKE, like, (variant) | LIKE_NEGATED, flags, parse_pattern}

const Kernel like_kernels[] = {
	OPERATORS(F_TEXT, 0, KERNEL_EQUAL_BYTES), OPERATORS(F_BPCHAR, 0, KERNEL_EQUAL_BYTES),
	OPERATORS(F_TEXTIC, LIKE_IGNORES_CASE, KERNEL_ASCII_CASE),
	OPERATORS(F_BPCHARIC, LIKE_IGNORES_CASE, KERNEL_ASCII_CASE),
	{0}};
/* clang-format on */
