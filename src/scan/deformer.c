/*
 * deformer.c
 *	  Takes the columns of heap tuples as they are needed, for the rows that still need them.
 *
 * An attribute's place depends on all those before it, so each tuple has a cursor, which stays
 * where the last call left it.  The cursors of a strip of tuples step over one attribute together:
 * their loads do not wait for each other, and the loop is made for that kind of attribute.
 * Attributes of fixed width that no tuple of the strip lacks move no cursor, but add to an offset
 * common to all.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "port/pg_bswap.h"

#include "scan/deformer.h"
#include "scan/heap_reader.h"

/* So few tuples stay in the first-level cache from one attribute to the next. */
#define STRIP_ROWS 64

#define MASK_BITS 64

/* How many rows ahead tuples are prefetched, and how much of each at most. */
#define PREFETCH_DISTANCE 32
#define MAX_PREFETCH_BYTES 512

struct Deformer
{
	Batch *batch;
	TupleDesc row_type;
	const HeapTupleHeader *tuples;

	bool *filled;		  /* for each column */
	bool *wanted;		  /* by the current call */
	int next_attribute;	  /* where the cursors are */
	int first_reach;	  /* the bytes of a tuple that the first walk over it is expected to read */
	const char **cursors; /* one for each tuple */
};

typedef struct Strip
{
	const RowIndex *rows;
	int count;
	const char *cursors[STRIP_ROWS];
	Size offset;	/* still to be added to each cursor */
	Size alignment; /* that all cursors have */

	/* For 64 attributes at a time: those that each tuple holds, and those that all do. */
	uint64 present[STRIP_ROWS];
	uint64 always_present;
} Strip;

/* Read in place of an absent attribute, to save a branch that could not be predicted. */
static const uint64 zeros = 0;

Deformer *
deformer_create(Batch *batch)
{
	Deformer *deformer = palloc0(sizeof(Deformer));

	deformer->batch = batch;
	deformer->filled = palloc(batch->ncolumns * sizeof(bool));
	deformer->wanted = palloc(batch->ncolumns * sizeof(bool));
	return deformer;
}

void
deformer_start(Deformer *deformer, TupleDesc row_type, const HeapTupleHeader *tuples)
{
	if (deformer->cursors == NULL)
		deformer->cursors =
			MemoryContextAllocZero(GetMemoryChunkContext(deformer), BATCH_ROWS * sizeof(char *));
	deformer->row_type = row_type;
	deformer->tuples = tuples;
	deformer->next_attribute = 0;
	memset(deformer->filled, false, deformer->batch->ncolumns * sizeof(bool));
}

/* A bit for each attribute from the first, set if it is neither NULL nor newer than the tuple. */
static inline uint64
present_attributes(HeapTupleHeader tuple, int first)
{
	int count = (int) HeapTupleHeaderGetNatts(tuple) - first;
	uint64 bits = PG_UINT64_MAX;

	if (count <= 0)
		return 0;

	/* The header's padding leaves eight bytes to read wherever the bitmap has two. */
	if ((tuple->t_infomask & HEAP_HASNULL) && count > 8)
	{
		memcpy(&bits, tuple->t_bits + first / 8, sizeof(bits));
#ifdef WORDS_BIGENDIAN
		bits = pg_bswap64(bits);
#endif
	}
	else if (tuple->t_infomask & HEAP_HASNULL)
		bits = tuple->t_bits[first / 8];
	return count >= MASK_BITS ? bits : bits & ((UINT64CONST(1) << count) - 1);
}

static void
find_present_attributes(const Deformer *deformer, Strip *strip, int first)
{
	uint64 always = PG_UINT64_MAX;

	for (int i = 0; i < strip->count; i++)
	{
		strip->present[i] = present_attributes(deformer->tuples[strip->rows[i]], first);
		always &= strip->present[i];
	}
	strip->always_present = always;
}

static inline void
prefetch_tuple(HeapTupleHeader tuple, int bytes)
{
	prefetch(&tuple->t_infomask);
	for (int offset = bytes - 1; offset > CACHE_LINE_BYTES / 2; offset -= CACHE_LINE_BYTES)
		prefetch((char *) tuple + offset);
}

/* Returns whether any tuple may lack an attribute up to the last. */
static bool
load_cursors(const Deformer *deformer, Strip *strip, int first, int last)
{
	int count = strip->count;
	int prefetch_end = deformer->next_attribute == 0 ? deformer->batch->nrows : 0;
	bool may_lack = false;

	for (int i = 0; i < count; i++)
	{
		HeapTupleHeader tuple = deformer->tuples[strip->rows[i]];

		if (strip->rows[i] + PREFETCH_DISTANCE < prefetch_end)
			prefetch_tuple(deformer->tuples[strip->rows[i] + PREFETCH_DISTANCE],
						   deformer->first_reach);
		strip->cursors[i] =
			first == 0 ? (char *) tuple + tuple->t_hoff : deformer->cursors[strip->rows[i]];
		may_lack |=
			((tuple->t_infomask & HEAP_HASNULL) != 0) | (HeapTupleHeaderGetNatts(tuple) <= last);
	}
	strip->offset = 0;
	strip->alignment = first == 0 ? MAXIMUM_ALIGNOF : 1;
	strip->always_present = PG_UINT64_MAX;
	return may_lack;
}

static pg_attribute_always_inline void
fetch_at_offset(const Strip *strip, int length, bool by_value, Datum *values)
{
	Size offset = strip->offset;
	int count = strip->count;

	for (int i = 0; i < count; i++)
		values[strip->rows[i]] = fetch_att(strip->cursors[i] + offset, by_value, length);
}

/* For an attribute of fixed width that every tuple holds. */
static void
step_by_offset(Strip *strip, ColumnType type, Column column)
{
	if (type.alignment > strip->alignment)
	{
		for (int i = 0; i < strip->count; i++)
			strip->cursors[i] =
				(const char *) TYPEALIGN(type.alignment, strip->cursors[i] + strip->offset);
		strip->offset = 0;
		strip->alignment = type.alignment;
	}
	strip->offset = TYPEALIGN(type.alignment, strip->offset);

	if (column.values && !type.by_value)
		fetch_at_offset(strip, type.length, false, column.values);
	else if (column.values && type.length == 8)
		fetch_at_offset(strip, 8, true, column.values);
	else if (column.values && type.length == 4)
		fetch_at_offset(strip, 4, true, column.values);
	else if (column.values)
		fetch_at_offset(strip, type.length, true, column.values);
	strip->offset += type.length;
}

/* For any attribute.  The callers pass constants, so that each common kind gets its own loop. */
static pg_attribute_always_inline void
step_cursors(Strip *strip, int bit, Size alignment, int length, bool by_value, bool may_be_absent,
			 bool stores, Column column)
{
	const RowIndex *rows = strip->rows;
	Size offset = strip->offset;
	int count = strip->count;

	for (int i = 0; i < count; i++)
	{
		uintptr_t present = may_be_absent ? -(strip->present[i] >> bit & 1) : UINTPTR_MAX;
		uintptr_t cursor = (uintptr_t) strip->cursors[i] + offset;
		uintptr_t start = length == -1 ? cursor : TYPEALIGN(alignment, cursor);
		const char *bytes = (const char *) ((start & present) | ((uintptr_t) &zeros & ~present));
		Size size;

		if (length != -1)
			size = value_size(PointerGetDatum(bytes), length);
		else if (likely((VARATT_IS_1B(bytes) & !VARATT_IS_1B_E(bytes)) | !present))
			size = VARSIZE_1B(bytes);
		else
		{
			start = VARATT_IS_1B(bytes) ? start : TYPEALIGN(alignment, start);
			bytes = (const char *) start;
			size = VARSIZE_ANY(bytes);
		}

		strip->cursors[i] = (const char *) (cursor + ((start + size - cursor) & present));
		if (stores)
			column.values[rows[i]] = fetch_att(bytes, by_value, length) & present;
		if (stores && may_be_absent)
			column.nulls[rows[i]] = !present;
	}
	strip->offset = 0;
	strip->alignment = 1;
}

static pg_attribute_always_inline void
step_over_kind(Strip *strip, int bit, ColumnType type, bool may_be_absent, bool stores,
			   Column column)
{
	if (type.length == -1)
		step_cursors(strip, bit, type.alignment, -1, false, may_be_absent, stores, column);
	else if (type.length == 8 && type.by_value)
		step_cursors(strip, bit, type.alignment, 8, true, may_be_absent, stores, column);
	else if (type.length == 4 && type.by_value)
		step_cursors(strip, bit, type.alignment, 4, true, may_be_absent, stores, column);
	else
		step_cursors(strip, bit, type.alignment, type.length, type.by_value, may_be_absent, stores,
					 column);
}

/* Tuples that are older than a column have the default that it was added with. */
static void
fill_missing(const Deformer *deformer, const Strip *strip, int attribute, Column column)
{
	foreach_selected(row, strip)
	{
		if (attribute >= HeapTupleHeaderGetNatts(deformer->tuples[row]))
			column.values[row] =
				getmissingattr(deformer->row_type, attribute + 1, &column.nulls[row]);
	}
}

static void
step_over(const Deformer *deformer, Strip *strip, int attribute)
{
	Form_pg_attribute form = TupleDescAttr(deformer->row_type, attribute);
	ColumnType type = {form->attlen, form->attbyval, att_align_nominal(1, form->attalign)};
	bool stores = deformer->wanted[attribute];
	Column column = stores ? deformer->batch->columns[attribute] : (Column){0};
	int bit = attribute % MASK_BITS;

	if (strip->always_present >> bit & 1)
	{
		if (stores)
			memset(column.nulls + strip->rows[0], false,
				   strip->rows[strip->count - 1] - strip->rows[0] + 1);
		if (type.length > 0)
			step_by_offset(strip, type, column);
		else if (stores)
			step_over_kind(strip, bit, type, false, true, column);
		else
			step_over_kind(strip, bit, type, false, false, column);
	}
	else if (stores)
	{
		step_over_kind(strip, bit, type, true, true, column);
		if (form->atthasmissing)
			fill_missing(deformer, strip, attribute, column);
	}
	else
		step_over_kind(strip, bit, type, true, false, column);
}

static void
deform_strip(Deformer *deformer, Strip *strip, int first, int last)
{
	bool may_lack = load_cursors(deformer, strip, first, last);

	for (int attribute = first; attribute <= last; attribute++)
	{
		if (may_lack && (attribute == first || attribute % MASK_BITS == 0))
			find_present_attributes(deformer, strip, attribute - attribute % MASK_BITS);
		step_over(deformer, strip, attribute);
	}
	for (int i = 0; i < strip->count; i++)
		deformer->cursors[strip->rows[i]] = strip->cursors[i] + strip->offset;
}

void
deformer_fill(Deformer *deformer, const Selection *selection, const Bitmapset *needed,
			  const Bitmapset *welcome)
{
	int first = deformer->next_attribute;
	int last = -1;
	Strip strip;

	/* A column that was passed over costs a new start. */
	for (int c = -1; (c = bms_next_member(needed, c)) >= 0;)
	{
		if (deformer->filled[c])
			continue;
		first = c < first ? 0 : first;
		last = c;
	}
	if (last < 0)
		return;

	for (int c = first; c <= last; c++)
	{
		deformer->wanted[c] =
			!deformer->filled[c] && (bms_is_member(c, needed) || bms_is_member(c, welcome));
		deformer->filled[c] |= deformer->wanted[c];
	}
	for (int done = 0; done < selection->count; done += STRIP_ROWS)
	{
		strip.rows = selection->rows + done;
		strip.count = Min(selection->count - done, STRIP_ROWS);
		deform_strip(deformer, &strip, first, last);
	}
	if (deformer->next_attribute == 0 && selection->count > 0)
	{
		RowIndex row = selection->rows[0];

		deformer->first_reach =
			(int) Min(deformer->cursors[row] - (char *) deformer->tuples[row], MAX_PREFETCH_BYTES);
	}
	deformer->next_attribute = last + 1;
}

double
deformer_cost(const Deformer *deformer, int from, int to)
{
	double cost = 0;

	for (int c = from; c < to; c++)
	{
		Form_pg_attribute form = TupleDescAttr(deformer->row_type, c);

		cost += form->attlen < 0 ? 1 : form->attnotnull ? 0 : 0.5;
	}
	return cost;
}
