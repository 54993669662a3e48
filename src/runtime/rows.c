/*
 * rows.c
 *	  Packs columns into stored rows, and unpacks them.
 */
#include "postgres.h"

#include "access/tupmacs.h"

#include "runtime/rows.h"

RowLayout *
row_layout_create(const ColumnType *types, int ncolumns)
{
	RowLayout *layout = palloc0(sizeof(RowLayout));

	layout->ncolumns = ncolumns;
	layout->types = palloc(ncolumns * sizeof(ColumnType));
	layout->offsets = palloc0(ncolumns * sizeof(int));
	for (int i = 0; i < ncolumns; i++)
	{
		layout->types[i] = types[i];
		layout->varies |= !types[i].by_value;
	}

	/* The bitmap is never empty, so that even a row of no columns has an address. */
	layout->bitmap_offset = layout->varies ? sizeof(RowSize) : 0;
	layout->fixed_size = layout->bitmap_offset + Max((ncolumns + 7) / 8, 1);
	for (int i = 0; i < ncolumns; i++)
	{
		if (!types[i].by_value)
			continue;
		layout->offsets[i] = layout->fixed_size;
		layout->fixed_size += types[i].length;
	}
	return layout;
}

/* As in a heap tuple, a varlena with a short header is not aligned, and padding is zero. */
static inline bool
needs_alignment(ColumnType type, const char *bytes)
{
	return type.length != -1 || !VARATT_IS_1B(bytes);
}

void
rows_measure(const RowLayout *layout, const Column *columns, const RowIndex *rows, int count,
			 Size *sizes)
{
	for (int i = 0; i < count; i++)
		sizes[i] = layout->fixed_size;

	for (int c = 0; c < layout->ncolumns; c++)
	{
		ColumnType type = layout->types[c];
		Column column = columns[c];

		for (int i = 0; i < count && !type.by_value; i++)
		{
			Datum value = column.values[rows[i]];

			if (column.nulls[rows[i]])
				continue;
			sizes[i] += value_size(value, type.length);
			if (needs_alignment(type, DatumGetPointer(value)))
				sizes[i] += type.alignment - 1;
		}
	}
}

/* A by-value Datum of any width, in a place that fetch_att() can read. */
typedef union Word
{
	int64 alignment;
	char bytes[sizeof(Datum)];
} Word;

static pg_attribute_always_inline void
encode_words(Column column, int length, int offset, const RowIndex *rows, int count,
			 char *const *stored)
{
	for (int i = 0; i < count; i++)
	{
		Word word;

		store_att_byval(word.bytes, column.values[rows[i]], length);
		memcpy(stored[i] + offset, word.bytes, length);
	}
}

static void
encode_references(Column column, ColumnType type, const RowIndex *rows, int count, char **cursors)
{
	for (int i = 0; i < count; i++)
	{
		Datum value = column.values[rows[i]];
		char *cursor = cursors[i];
		Size size;

		if (column.nulls[rows[i]])
			continue;
		if (needs_alignment(type, DatumGetPointer(value)))
		{
			while (cursor != (char *) TYPEALIGN(type.alignment, cursor))
				*cursor++ = 0;
		}
		size = value_size(value, type.length);
		copy_bytes(cursor, DatumGetPointer(value), size);
		cursors[i] = cursor + size;
	}
}

static void
encode_bitmaps(const RowLayout *layout, const Column *columns, const RowIndex *rows, int count,
			   char *const *stored)
{
	uint8 bits[BATCH_ROWS];

	for (int first = 0; first < layout->ncolumns; first += 8)
	{
		int offset = layout->bitmap_offset + first / 8;

		memset(bits, 0, count);
		for (int c = first; c < Min(first + 8, layout->ncolumns); c++)
		{
			const bool *nulls = columns[c].nulls;

			for (int i = 0; i < count; i++)
				bits[i] |= nulls[rows[i]] << (c - first);
		}
		for (int i = 0; i < count; i++)
			stored[i][offset] = (char) bits[i];
	}
}

void
rows_encode(const RowLayout *layout, const Column *columns, const RowIndex *rows, int count,
			const Size *sizes, char *const *stored)
{
	char *cursors[BATCH_ROWS];

	for (int i = 0; i < count; i++)
		cursors[i] = stored[i] + layout->fixed_size;
	for (int i = 0; i < count && layout->varies; i++)
	{
		RowSize size = (RowSize) sizes[i];

		memcpy(stored[i], &size, sizeof(size));
	}
	encode_bitmaps(layout, columns, rows, count, stored);

	for (int c = 0; c < layout->ncolumns; c++)
	{
		ColumnType type = layout->types[c];

		if (!type.by_value)
			encode_references(columns[c], type, rows, count, cursors);
		else if (type.length == 8)
			encode_words(columns[c], 8, layout->offsets[c], rows, count, stored);
		else if (type.length == 4)
			encode_words(columns[c], 4, layout->offsets[c], rows, count, stored);
		else
			encode_words(columns[c], type.length, layout->offsets[c], rows, count, stored);
	}
}

static pg_attribute_always_inline void
decode_words(const RowLayout *layout, int c, int length, char *const *stored, int count,
			 Column column)
{
	int offset = layout->offsets[c];
	int bitmap_offset = layout->bitmap_offset + c / 8;
	int bit = c % 8;

	for (int i = 0; i < count; i++)
	{
		const char *row = stored[i];
		Word word;

		memcpy(word.bytes, row + offset, length);
		column.values[i] = fetch_att(word.bytes, true, length);
		column.nulls[i] = (row[bitmap_offset] >> bit) & 1;
	}
}

static void
decode_references(const RowLayout *layout, int c, char *const *stored, int count, Column column,
				  char **cursors)
{
	ColumnType type = layout->types[c];
	int bitmap_offset = layout->bitmap_offset + c / 8;
	int bit = c % 8;

	for (int i = 0; i < count; i++)
	{
		bool isnull = (stored[i][bitmap_offset] >> bit) & 1;
		char *value = NULL;

		if (!isnull)
		{
			value = cursors[i];
			if (type.length != -1 || !VARATT_NOT_PAD_BYTE(value))
				value = (char *) TYPEALIGN(type.alignment, value);
			cursors[i] = value + value_size(PointerGetDatum(value), type.length);
		}
		column.values[i] = PointerGetDatum(value);
		column.nulls[i] = isnull;
	}
}

void
rows_decode(const RowLayout *layout, char *const *stored, int count, const Column *columns)
{
	char *cursors[BATCH_ROWS];

	for (int i = 0; i < count; i++)
		cursors[i] = stored[i] + layout->fixed_size;

	for (int c = 0; c < layout->ncolumns; c++)
	{
		ColumnType type = layout->types[c];

		if (!type.by_value)
			decode_references(layout, c, stored, count, columns[c], cursors);
		else if (type.length == 8)
			decode_words(layout, c, 8, stored, count, columns[c]);
		else if (type.length == 4)
			decode_words(layout, c, 4, stored, count, columns[c]);
		else
			decode_words(layout, c, type.length, stored, count, columns[c]);
	}
}
