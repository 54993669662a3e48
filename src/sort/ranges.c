/*
 * ranges.c
 *	  Divides rows into ranges of their sort keys that hold about equal numbers of rows.
 *
 * A bound is the greatest key of its range, and the last range has none.  A bound that ends a group
 * has values only for the group's keys, and follows every row of that group.  Where ties are split,
 * several bounds are the same, and the rows that equal them go to their ranges in turn.
 *
 * Rows are routed one key at a time.  Each row starts with all the bounds as candidates, and each
 * key narrows those to the ones that equal the row so far, until none is left.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"

#include "sort/ranges.h"

/* RangeBounds.data is one of these for each bound, then their values from datumSerialize(). */
typedef struct BoundHeader
{
	uint16 nkeys; /* that it has values for */
	EqualKeys equal_keys;
	bool ends_group;
} BoundHeader;

/* The bounds' values for one key. */
typedef struct BoundColumn
{
	Column values;
	uint64 *words;
	uint16 *word_end;  /* the next bound that differs in an earlier key or in this one's word */
	uint16 *value_end; /* the next that differs in an earlier key or in this one */
} BoundColumn;

struct Ranges
{
	SortKeys *keys;
	int nbounds;
	BoundHeader *headers;
	BoundColumn *columns;
	uint32 turn;
};

typedef struct SortedSample
{
	int count;
	uint64 *order;
	EqualKeys *equal_keys;
} SortedSample;

/* The rows from start up to end. */
typedef struct Span
{
	int start;
	int end;
} Span;

Sample
sample_create(const ColumnType *types, int ncolumns, double share, Size memory)
{
	Sample sample = {.rows = row_buffer_create(types, ncolumns), .share = share, .memory = memory};

	pg_prng_seed(&sample.random, 0);
	return sample;
}

void
sample_rows(Sample *sample, const Column *columns, const Selection *selection)
{
	for (int i = 0; i < selection->count && sample->rows->values->used < sample->memory; i++)
	{
		if (pg_prng_double(&sample->random) < sample->share)
			row_buffer_append(sample->rows, columns, &selection->rows[i], 1);
	}
}

void
sample_run(Sample *sample, RunReader *reader, Store *store, Run run)
{
	const Batch *batch;
	Selection all;

	run_reader_start(reader, store, run);
	while (sample->rows->values->used < sample->memory && (batch = run_reader_next(reader)) != NULL)
	{
		select_all(&all, batch->nrows);
		sample_rows(sample, batch->columns, &all);
	}
}

/* The rows within the limits that share nkeys keys with the row before the cut. */
static Span
span_of_equals(const SortedSample *sample, Span limits, int cut, int nkeys)
{
	Span span = {cut - 1, cut};

	while (span.start > limits.start && sample->equal_keys[span.start] >= nkeys)
		span.start--;
	while (span.end < limits.end && sample->equal_keys[span.end] >= nkeys)
		span.end++;
	return span;
}

/* Where to end the range that begins at first, if it should have that many sampled rows. */
static int
choose_cut(const SortedSample *sample, int nkeys, RangeOptions options, int first, int size,
		   BoundHeader *header)
{
	int aim = first + size;
	Span nearby = {Max(first - 1, 0), Min(aim + size, sample->count)};
	Span span = span_of_equals(sample, nearby, aim, options.group_keys);

	header->ends_group =
		options.group_keys > 0 && (span.end - span.start <= size || span.end == aim);
	header->nkeys = header->ends_group ? options.group_keys : nkeys;
	if (options.split_ties && !header->ends_group)
		return aim;

	/* The equal rows go to whichever side of the cut leaves the smaller error. */
	span = span_of_equals(sample, (Span){first, sample->count}, aim, header->nkeys);
	return span.start > first && aim - span.start < span.end - aim ? span.start : span.end;
}

static RangeBounds *
serialize_bounds(SortKeys *keys, const RowBuffer *sample, const BoundHeader *headers,
				 const uint64 *rows, int nbounds)
{
	StringInfoData bytes;

	initStringInfo(&bytes);
	bytes.len = offsetof(RangeBounds, data);
	appendBinaryStringInfo(&bytes, (const char *) headers, nbounds * (int) sizeof(BoundHeader));
	for (int i = 0; i < nbounds; i++)
	{
		for (int k = 0; k < headers[i].nkeys; k++)
		{
			int c = keys->keys[k].spec.column;

			append_value(&bytes, column_value(sample->columns[c], rows[i]), sample->types[c]);
		}
	}
	((RangeBounds *) bytes.data)->size = bytes.len;
	((RangeBounds *) bytes.data)->nranges = nbounds + 1;
	return (RangeBounds *) bytes.data;
}

RangeBounds *
ranges_choose(SortKeys *keys, const RowBuffer *sample, RangeOptions options)
{
	SortedSample sorted = {.count = (int) sample->nrows,
						   .order = palloc(sample->nrows * sizeof(uint64) * 2),
						   .equal_keys = palloc(sample->nrows * sizeof(EqualKeys))};
	BoundHeader *headers = palloc0(options.nranges * sizeof(BoundHeader));
	RangeBounds *bounds;
	int nbounds = 0;

	sort_rows(keys, sample->columns, sample->nrows, sorted.order, sorted.equal_keys);
	for (int first = 0; nbounds < options.nranges - 1 && first < sorted.count; nbounds++)
	{
		BoundHeader *header = &headers[nbounds];
		int size = Max((sorted.count - first) / (options.nranges - nbounds), 1);
		int cut = choose_cut(&sorted, keys->count, options, first, size, header);

		header->equal_keys = header->nkeys;
		for (; first < cut; first++)
			header->equal_keys = Min(header->equal_keys, sorted.equal_keys[first]);

		/* The front of the array has been read, so it can hold the bounds' rows. */
		sorted.order[nbounds] = sorted.order[cut - 1];
	}

	bounds = serialize_bounds(keys, sample, headers, sorted.order, nbounds);
	pfree(headers);
	pfree(sorted.order);
	pfree(sorted.equal_keys);
	return bounds;
}

SharedPointer
sample_share_ranges(const Sample *sample, SortKeys *keys, int nranges, Team *team)
{
	RangeBounds *bounds = ranges_choose(keys, sample->rows, (RangeOptions){.nranges = nranges});
	SharedPointer shared = team_alloc(team, bounds->size);

	memcpy(team_address(team, shared), bounds, bounds->size);
	meter_note_memory(team->meter);
	pfree(bounds);
	return shared;
}

bool
range_has_whole_groups(const RangeBounds *bounds, int range)
{
	const BoundHeader *headers = (const BoundHeader *) bounds->data;

	return (range == 0 || headers[range - 1].ends_group) &&
		   (range == bounds->nranges - 1 || headers[range].ends_group);
}

static void
index_bounds(Ranges *ranges, int k)
{
	BoundColumn *column = &ranges->columns[k];
	int nbounds = ranges->nbounds;

	for (int i = nbounds - 1; i >= 0; i--)
	{
		uint64 row = i;
		int equal_keys = i + 1 < nbounds ? ranges->headers[i + 1].equal_keys : -1;

		if (k < ranges->headers[i].nkeys)
			sort_key_words(&ranges->keys->keys[k], 0, column->values, &row, PG_UINT64_MAX, 1,
						   &column->words[i]);
		else
			column->words[i] = PG_UINT64_MAX;

		column->value_end[i] = equal_keys > k ? column->value_end[i + 1] : i + 1;
		column->word_end[i] = equal_keys >= k && column->words[i] == column->words[i + 1] ?
								  column->word_end[i + 1] :
								  i + 1;
	}
}

Ranges *
ranges_load(SortKeys *keys, const RangeBounds *bounds)
{
	Ranges *ranges = palloc0(sizeof(Ranges));
	int nbounds = bounds->nranges - 1;
	Size headers_size = nbounds * sizeof(BoundHeader);
	char *cursor = unconstify(char *, &bounds->data[headers_size]);

	ranges->keys = keys;
	ranges->nbounds = nbounds;
	ranges->headers = memcpy(palloc(headers_size), bounds->data, headers_size);
	ranges->columns = palloc(keys->count * sizeof(BoundColumn));
	for (int k = 0; k < keys->count; k++)
		ranges->columns[k] = (BoundColumn){
			.values = {palloc(nbounds * sizeof(Datum)), palloc(nbounds * sizeof(bool))},
			.words = palloc0((nbounds + 1) * sizeof(uint64)),
			.word_end = palloc0((nbounds + 1) * sizeof(uint16)),
			.value_end = palloc(nbounds * sizeof(uint16))};

	for (int i = 0; i < nbounds; i++)
	{
		for (int k = 0; k < ranges->headers[i].nkeys; k++)
		{
			Column values = ranges->columns[k].values;

			values.values[i] = datumRestore(&cursor, &values.nulls[i]);
		}
	}
	for (int k = 0; k < keys->count; k++)
		index_bounds(ranges, k);
	return ranges;
}

/* Narrows candidates that all have the value's word to those that equal it. */
static Span
narrow_by_comparator(Ranges *ranges, int k, NullableDatum value, Span span)
{
	const BoundColumn *column = &ranges->columns[k];

	CHECK_FOR_INTERRUPTS();
	while (span.start < span.end)
	{
		int middle = (span.start + span.end) / 2;
		int order = k >= ranges->headers[middle].nkeys ?
						-1 :
						sort_key_compare(&ranges->keys->keys[k], value,
										 column_value(column->values, middle));

		if (order > 0)
			span.start = column->value_end[middle];
		else if (order < 0)
			span.end = middle;
		else if (column->value_end[span.start] > middle)
			return (Span){span.start, column->value_end[middle]};
		else
			span.start = column->value_end[span.start];
	}
	return span;
}

/*
 * Narrows each row's candidates to those that have its word.  If none does, it tells where they
 * would be.  The binary searches go in step, so that none waits for its own last comparison.
 */
static void
narrow_by_words(const BoundColumn *column, const uint64 *words, int count, Span *spans)
{
	const uint64 *bounds = column->words;
	uint32 widest = 0;

	for (int i = 0; i < count; i++)
		widest |=
			spans[i].end - column->word_end[spans[i].start] > 0 ? spans[i].end - spans[i].start : 0;
	for (int step = widest > 0 ? (int) pg_prevpower2_32(widest) : 0; step > 0; step /= 2)
	{
		for (int i = 0; i < count; i++)
		{
			int skipped = Min(step, spans[i].end - 1 - spans[i].start);

			spans[i].start += skipped & -(bounds[spans[i].start + skipped] < words[i]);
		}
	}

	/* Each span now starts with the last word that is less than the row's, if it has one. */
	for (int i = 0; i < count; i++)
	{
		int first = spans[i].start;
		int is_equal;

		first += (column->word_end[first] - first) & -(bounds[first] < words[i]);
		is_equal = (first < spans[i].end) & (bounds[first] == words[i]);
		spans[i] = (Span){first, first + ((column->word_end[first] - first) & -is_equal)};
	}
}

void
ranges_route(Ranges *ranges, const Column *columns, const Selection *selection, uint16 *range_of)
{
	Selection undecided = *selection;
	Span spans[BATCH_ROWS] = {0};
	uint64 words[BATCH_ROWS];

	for (int i = 0; i < selection->count; i++)
	{
		range_of[selection->rows[i]] = 0;
		spans[i] = (Span){0, ranges->nbounds};
	}
	if (ranges->nbounds == 0)
		return;

	for (int k = 0; k < ranges->keys->count; k++)
	{
		SortKey *key = &ranges->keys->keys[k];
		Column column = columns[key->spec.column];
		int count = undecided.count;
		int left = 0;

		sort_key_first_words(key, column, &undecided, words);
		narrow_by_words(&ranges->columns[k], words, count, spans);
		for (int i = 0; i < count; i++)
		{
			RowIndex row = undecided.rows[i];
			Span span = spans[i];

			/* The two extreme words also stand for NULL, and for the end of a group. */
			if ((words[i] == 0 || words[i] == PG_UINT64_MAX || !word_is_exact(key, 0, words[i])) &&
				span.start < span.end)
				span = narrow_by_comparator(ranges, k, column_value(column, row), span);

			range_of[row] = span.start;
			undecided.rows[left] = row;
			spans[left] = span;
			left += span.start < span.end;
		}
		undecided.count = left;
	}

	for (int i = 0; i < undecided.count && spans[i].start < spans[i].end; i++)
		range_of[undecided.rows[i]] += ranges->turn++ % (uint32) (spans[i].end - spans[i].start);
}
