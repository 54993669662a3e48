/*
 * deformer.c
 *	  Takes the columns of heap tuples as they are needed, for the rows that still need them.
 *
 * An attribute's place depends on all those before it, so each tuple has a cursor, which stays
 * where the last call left it.  The cursors of a strip of tuples make one move together: their
 * loads do not wait for each other, and the loop is made for that kind of attribute.  Attributes of
 * fixed width that no tuple of the strip lacks move no cursor, but add to an offset common to all.
 *
 * Fetching the tuples takes about as long as walking over them.  So that the two overlap, a part of
 * the next strip is prefetched before each move.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

#include "scan/deformer.h"
#include "scan/heap_reader.h"

#define STRIP_ROWS 48
#define MASK_BITS 64
#define MAX_PREFETCH_BYTES 512

/* Over one attribute, or over up to eight of one fixed width that are not wanted. */
typedef struct Move
{
	ColumnType type;
	int attribute;
	int count;
	Column column; /* if it is wanted */
} Move;

struct Deformer
{
	Batch *batch;
	TupleDesc row_type;
	const HeapTupleHeader *tuples;

	Move *moves; /* of the current call */
	int nmoves;

	bool *filled;		  /* for each column */
	int *reaches;		  /* from a tuple's flags to the column's end, as lately seen */
	int prefetched;		  /* the bytes of each tuple */
	int farthest;		  /* of the attributes ever wanted */
	int next_attribute;	  /* where the cursors are */
	const char **cursors; /* one for each tuple */
};

typedef struct Strip
{
	const RowIndex *rows;
	int count;
	const char *cursors[STRIP_ROWS];
	Size offset;	/* still to be added to each cursor */
	Size alignment; /* that all cursors have */

	int fewest_attributes;
	bool has_nulls;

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
	deformer->moves = palloc(batch->ncolumns * sizeof(Move));
	deformer->filled = palloc(batch->ncolumns * sizeof(bool));
	deformer->reaches = palloc0(batch->ncolumns * sizeof(int));
	return deformer;
}

void
deformer_start(Deformer *deformer, TupleDesc row_type, const HeapTupleHeader *tuples)
{
	if (deformer->cursors == NULL)
		deformer->cursors =
			MemoryContextAlloc(GetMemoryChunkContext(deformer), BATCH_ROWS * sizeof(char *));
	deformer->row_type = row_type;
	deformer->tuples = tuples;
	deformer->next_attribute = deformer->prefetched = 0;
	memset(deformer->filled, false, deformer->batch->ncolumns * sizeof(bool));
}

static pg_attribute_always_inline void
load_cursors(const Deformer *deformer, Strip *strip, bool restarts)
{
	const HeapTupleHeader *tuples = deformer->tuples;
	const char **saved = deformer->cursors;
	const RowIndex *rows = strip->rows;
	int count = strip->count;
	uint16 common_bits = HEAP_NATTS_MASK;
	uint16 flags = 0;

	UNROLLED
	for (int i = 0; i < count; i++)
	{
		HeapTupleHeader tuple = tuples[rows[i]];

		common_bits &= tuple->t_infomask2;
		flags |= tuple->t_infomask;
		strip->cursors[i] = restarts ? (char *) tuple + tuple->t_hoff : saved[rows[i]];
	}
	strip->offset = 0;
	strip->alignment = restarts ? MAXIMUM_ALIGNOF : 1;

	/* It is no more than any tuple's number, and is exact where they agree. */
	strip->fewest_attributes = common_bits;
	strip->has_nulls = (flags & HEAP_HASNULL) != 0;
}

static void
save_cursors(const Strip *strip, const char **saved)
{
	const RowIndex *rows = strip->rows;
	Size offset = strip->offset;
	int count = strip->count;

	UNROLLED
	for (int i = 0; i < count; i++)
		saved[rows[i]] = strip->cursors[i] + offset;
}

/*
 * A bit for each of so many attributes from the first, set unless it is NULL.  Where there are over
 * eight, either the header's padding or their values leave eight bytes to read.
 */
static inline uint64
not_null_bits(HeapTupleHeader tuple, int first, int count)
{
	uint64 bits = tuple->t_bits[first / 8];

	if (count > 8)
	{
		memcpy(&bits, tuple->t_bits + first / 8, sizeof(bits));
#ifdef WORDS_BIGENDIAN
		bits = pg_bswap64(bits);
#endif
	}
	return bits | ((uint64) (tuple->t_infomask & HEAP_HASNULL) - 1);
}

/* Only the bits up to the last attribute mean anything. */
static pg_attribute_always_inline void
find_present_attributes(const Deformer *deformer, Strip *strip, int first, int last, bool some_old)
{
	const HeapTupleHeader *tuples = deformer->tuples;
	const RowIndex *rows = strip->rows;
	uint64 always = PG_UINT64_MAX;
	int nrows = strip->count;

	UNROLLED
	for (int i = 0; i < nrows; i++)
	{
		HeapTupleHeader tuple = tuples[rows[i]];
		int count = (some_old ? (int) HeapTupleHeaderGetNatts(tuple) : last + 1) - first;
		uint64 bits = some_old && count <= 0 ? 0 : not_null_bits(tuple, first, count);

		if (some_old && count > 0 && count < MASK_BITS)
			bits &= (UINT64CONST(1) << count) - 1;
		strip->present[i] = bits;
		always &= bits;
	}
	strip->always_present = always;
}

static pg_attribute_always_inline void
fetch_at_offset(const Strip *strip, int length, bool by_value, Datum *values)
{
	const RowIndex *rows = strip->rows;
	Size offset = strip->offset;
	int count = strip->count;

	UNROLLED
	for (int i = 0; i < count; i++)
		values[rows[i]] = fetch_att(strip->cursors[i] + offset, by_value, length);
}

/* For attributes of fixed width that every tuple holds. */
static void
move_by_offset(Strip *strip, const Move *move)
{
	ColumnType type = move->type;
	Datum *values = move->column.values;

	if (type.alignment > strip->alignment)
	{
		for (int i = 0, count = strip->count; i < count; i++)
			strip->cursors[i] =
				(const char *) TYPEALIGN(type.alignment, strip->cursors[i] + strip->offset);
		strip->offset = 0;
		strip->alignment = type.alignment;
	}
	strip->offset = TYPEALIGN(type.alignment, strip->offset);

	if (values && !type.by_value)
		fetch_at_offset(strip, type.length, false, values);
	else if (values && type.length == 8)
		fetch_at_offset(strip, 8, true, values);
	else if (values && type.length == 4)
		fetch_at_offset(strip, 4, true, values);
	else if (values && type.length == 2)
		fetch_at_offset(strip, 2, true, values);
	else if (values)
		fetch_at_offset(strip, 1, true, values);
	strip->offset += (Size) type.length * move->count;
}

/* For any attributes.  The callers pass constants, so that each common kind gets its own loop. */
static pg_attribute_always_inline void
move_cursors(Strip *strip, const Move *move, Size alignment, int length, bool by_value,
			 bool may_be_absent, bool stores)
{
	const RowIndex *rows = strip->rows;
	Column column = move->column;
	bool is_run = !stores && length > 0;
	int shift = move->attribute % MASK_BITS;
	uint64 mask = (UINT64CONST(1) << (is_run ? move->count : 1)) - 1;
	Size offset = strip->offset;
	int count = strip->count;

	UNROLLED
	for (int i = 0; i < count; i++)
	{
		uint64 bits = may_be_absent ? strip->present[i] >> shift & mask : 1;
		uintptr_t present = -(uintptr_t) (is_run ? bits != 0 : bits);
		uintptr_t cursor = (uintptr_t) strip->cursors[i] + offset;
		uintptr_t start = length == -1 ? cursor : TYPEALIGN(alignment, cursor);
		const char *bytes = (const char *) ((start & present) | ((uintptr_t) &zeros & ~present));
		Size size;

		if (length != -1)
			size =
				value_size(PointerGetDatum(bytes), length) * (is_run ? pg_number_of_ones[bits] : 1);
		else if (likely((VARATT_IS_1B(bytes) | !present) && !VARATT_IS_1B_E(bytes)))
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
}

/* The greatest power of two that divides it. */
static inline Size
alignment_of(Size number)
{
	return number & -number;
}

static pg_attribute_always_inline void
move_unevenly(Strip *strip, const Move *move, bool stores)
{
	ColumnType type = move->type;
	Size known = alignment_of(strip->alignment | strip->offset);

	if (type.length == -1)
		move_cursors(strip, move, type.alignment, -1, false, true, stores);
	else if (type.length == 8 && type.by_value && known >= type.alignment)
		move_cursors(strip, move, 1, 8, true, true, stores);
	else if (type.length == 4 && type.by_value && known >= type.alignment)
		move_cursors(strip, move, 1, 4, true, true, stores);
	else
		move_cursors(strip, move, type.alignment, type.length, type.by_value, true, stores);
	strip->alignment = type.length > 0 ? alignment_of(known | type.length) : 1;
}

/* Tuples that are older than a column have the default that it was added with. */
static void
fill_missing(const Deformer *deformer, const Strip *strip, int attribute, Column column)
{
	for (int i = 0; i < strip->count; i++)
	{
		RowIndex row = strip->rows[i];

		if (attribute >= HeapTupleHeaderGetNatts(deformer->tuples[row]))
			column.values[row] =
				getmissingattr(deformer->row_type, attribute + 1, &column.nulls[row]);
	}
}

static void
make_move(const Deformer *deformer, Strip *strip, const Move *move)
{
	uint64 mask = (UINT64CONST(1) << move->count) - 1;
	bool all_present = (strip->always_present >> move->attribute % MASK_BITS & mask) == mask;
	Column column = move->column;

	if (all_present && column.values)
		memset(column.nulls + strip->rows[0], false,
			   strip->rows[strip->count - 1] - strip->rows[0] + 1);

	if (all_present && move->type.length > 0)
		move_by_offset(strip, move);
	else if (all_present)
	{
		if (move->type.length != -1)
			move_cursors(strip, move, move->type.alignment, -2, false, false,
						 column.values != NULL);
		else if (column.values)
			move_cursors(strip, move, move->type.alignment, -1, false, false, true);
		else
			move_cursors(strip, move, move->type.alignment, -1, false, false, false);
		strip->alignment = 1;
	}
	else if (column.values)
	{
		move_unevenly(strip, move, true);
		if (move->attribute >= strip->fewest_attributes)
			fill_missing(deformer, strip, move->attribute, column);
	}
	else
		move_unevenly(strip, move, false);
}

/* Prefetches so many bytes of the selected tuples from one position up to another. */
static inline void
prefetch_tuples(const Deformer *deformer, const Selection *selection, int from, int to, int bytes)
{
	const HeapTupleHeader *tuples = deformer->tuples;

	to = bytes > 0 ? Min(to, selection->count) : from;
	for (int i = from; i < to; i++)
	{
		const char *header = (char *) &tuples[selection->rows[i]]->t_infomask2;

		prefetch(header);
		prefetch(header + bytes - 1);
		for (int offset = CACHE_LINE_BYTES; unlikely(offset < bytes); offset += CACHE_LINE_BYTES)
			prefetch(header + offset);
	}
}

static void
deform_strip(Deformer *deformer, const Selection *selection, int position, int last, int reach)
{
	int share = STRIP_ROWS / (deformer->nmoves + 1) + 1;
	int ahead = position + STRIP_ROWS;
	int ahead_end = ahead + STRIP_ROWS;
	ptrdiff_t seen;
	Strip strip;

	strip.rows = selection->rows + position;
	strip.count = Min(selection->count - position, STRIP_ROWS);
	Assert(strip.count > 0);
	prefetch_tuples(deformer, selection, position == 0 ? 0 : ahead, ahead + share, reach);
	if (deformer->moves[0].attribute == 0)
		load_cursors(deformer, &strip, true);
	else
		load_cursors(deformer, &strip, false);
	strip.always_present = PG_UINT64_MAX;

	for (int m = 0; m < deformer->nmoves; m++)
	{
		const Move *move = &deformer->moves[m];
		int first = move->attribute - move->attribute % MASK_BITS;

		ahead += share;
		prefetch_tuples(deformer, selection, ahead, Min(ahead + share, ahead_end), reach);
		if ((m == 0 || move->attribute == first) && strip.fewest_attributes <= last)
			find_present_attributes(deformer, &strip, first, last, true);
		else if ((m == 0 || move->attribute == first) && strip.has_nulls)
			find_present_attributes(deformer, &strip, first, last, false);
		make_move(deformer, &strip, move);
	}

	if (last < deformer->farthest)
		save_cursors(&strip, deformer->cursors);

	/* It soon forgets a long tuple, but stays above most. */
	seen = strip.cursors[0] + strip.offset - (char *) &deformer->tuples[strip.rows[0]]->t_infomask2;
	deformer->reaches[last] = (int) Max(Min(seen, MAX_PREFETCH_BYTES), deformer->reaches[last] - 4);
}

static void
plan_moves(Deformer *deformer, int first, int last, const Bitmapset *columns)
{
	Move *move = NULL;

	deformer->nmoves = 0;
	for (int c = first; c <= last; c++)
	{
		Form_pg_attribute form = TupleDescAttr(deformer->row_type, c);
		ColumnType type = {form->attlen, form->attbyval, att_align_nominal(1, form->attalign)};
		bool wanted = !deformer->filled[c] && bms_is_member(c, columns);

		deformer->filled[c] |= wanted;
		if (move && !wanted && !move->column.values && move->count < BITS_PER_BYTE &&
			c % MASK_BITS != 0 && type.length > 0 && type.length == move->type.length &&
			type.alignment == move->type.alignment && type.length % type.alignment == 0)
			move->count++;
		else
		{
			move = &deformer->moves[deformer->nmoves++];
			*move = (Move){type, c, 1, wanted ? deformer->batch->columns[c] : (Column){0}};
		}
	}
}

void
deformer_fill(Deformer *deformer, const Selection *selection, const Bitmapset *columns)
{
	int first = deformer->next_attribute;
	int last = -1;
	int reach;

	/* A column that was passed over costs a new start. */
	for (int c = -1; (c = bms_next_member(columns, c)) >= 0;)
	{
		if (deformer->filled[c])
			continue;
		first = c < first ? 0 : first;
		last = c;
	}
	if (last < 0)
		return;

	plan_moves(deformer, first, last, columns);
	reach = Max(deformer->reaches[last], 1);
	for (int position = 0; position < selection->count; position += STRIP_ROWS)
		deform_strip(deformer, selection, position, last, reach > deformer->prefetched ? reach : 0);
	deformer->prefetched = Max(deformer->prefetched, reach + CACHE_LINE_BYTES / 4);
	deformer->next_attribute = last < deformer->farthest ? last + 1 : 0;
	deformer->farthest = Max(deformer->farthest, last);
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
