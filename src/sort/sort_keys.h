/*
 * sort_keys.h
 *	  The one way to order rows: by several columns, each with its direction, nulls and collation.
 *
 * Calling a comparator for every pair of rows is slow, so each value is first normalized to a word:
 * an unsigned integer such that a smaller word always means an earlier value.  Equal words mean
 * equal values only if the word is exact.  Otherwise the value's next word, or in the end the
 * operator's own comparator, decides.  Words mean nothing to another process.
 */
#ifndef SKEWSALT_SORT_SORT_KEYS_H
#define SKEWSALT_SORT_SORT_KEYS_H

#include "utils/sortsupport.h"

#include "batch/batch.h"

typedef struct SortKeySpec
{
	int column;		   /* its position in a row, from zero */
	Oid sort_operator; /* a btree "<" or ">" */
	Oid collation;
	bool nulls_first;
	bool any_order; /* equal values need only be adjacent, so a cheaper order may be used */
} SortKeySpec;

typedef enum WordKind
{
	WORD_INTEGER,
	WORD_UNSIGNED,
	WORD_FLOAT4,
	WORD_FLOAT8,
	WORD_NUMERIC,
	WORD_UUID,
	WORD_BYTES,		   /* bytea, and text in the C collation */
	WORD_PADDED_BYTES, /* char(n) in the C collation */
	WORD_ABBREVIATED,  /* core's abbreviated key, which is never exact */
	WORD_NONE,		   /* every value has the same word */
} WordKind;

typedef struct SortKey
{
	SortKeySpec spec;
	WordKind kind;
	int nwords;		  /* the most that a value has */
	uint64 flip;	  /* all ones if the order descends */
	uint64 null_word; /* the smallest word or the largest */
	SortSupportData support;
	SortSupportData abbreviation;
	MemoryContext scratch; /* for whatever core's functions leak */
} SortKey;

typedef struct SortKeys
{
	int count;
	SortKey keys[FLEXIBLE_ARRAY_MEMBER];
} SortKeys;

extern SortKeys *sort_keys_create(const SortKeySpec *specs, int count);

/* Whether the key's words settle most comparisons, which makes it several times cheaper to sort. */
extern bool sort_key_is_normalized(SortKeySpec spec);

/* Sets words[i] to the nth word of the value in row rows[i] & row_mask, for each i below count. */
extern void sort_key_words(SortKey *key, int nth, Column column, const uint64 *rows,
						   uint64 row_mask, Size count, uint64 *words);

/* Sets words[i] to the first word of the ith selected row. */
extern void sort_key_first_words(SortKey *key, Column column, const Selection *selection,
								 uint64 *words);

extern int sort_key_compare(SortKey *key, NullableDatum left, NullableDatum right);

/* How many leading keys a sorted row shares with the row before it.  It is 0 for the first row. */
typedef uint16 EqualKeys;

/* The memory that sort_rows() needs for each row. */
#define SORT_BYTES_PER_ROW (2 * sizeof(uint64) + sizeof(EqualKeys))

/*
 * sort_rows.c.  Sets order[i] to the number of the row that comes ith, and equal_keys[i] for that
 * row.  order[] must have room for 2 * nrows, as its second half is work space.  Equal rows keep
 * their order.
 */
extern void sort_rows(SortKeys *keys, const Column *columns, uint32 nrows, uint64 *order,
					  EqualKeys *equal_keys);

/* How many of the leading keys are equal in two rows. */
extern int count_equal_keys(SortKeys *keys, const Column *left, Size left_row, const Column *right,
							Size right_row);

static inline NullableDatum
column_value(Column column, Size row)
{
	return (NullableDatum){.value = column.values[row], .isnull = column.nulls[row]};
}

static inline Column
column_from(Column column, Size row)
{
	return (Column){.values = column.values + row, .nulls = column.nulls + row};
}

/* Whether each value has a single word, which is exact and takes no time to make. */
static inline bool
key_is_one_word(const SortKey *key)
{
	return key->kind <= WORD_FLOAT8;
}

/* Whether non-null values are equal if they share this nth word and the words before it. */
static inline bool
word_is_exact(const SortKey *key, int nth, uint64 word)
{
	switch (key->kind)
	{
		case WORD_NUMERIC:
			return (word & 1) == 0;
		case WORD_UUID:
			return nth == 1;
		case WORD_BYTES:
		case WORD_PADDED_BYTES:
			return ((word ^ key->flip) & 0xFF) < sizeof(uint64);
		case WORD_ABBREVIATED:
		case WORD_NONE:
			return false;
		default:
			return true;
	}
}

/* Whether all values with this first word are equal.  NULL shares its word with a value. */
static inline bool
word_settles_tie(const SortKey *key, uint64 word)
{
	return word != key->null_word && word_is_exact(key, 0, word);
}

#endif
