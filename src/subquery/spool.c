/*
 * spool.c
 *	  Records that are appended, and read back by their offsets, from memory or a file.
 *
 * The first records stay in memory and all later ones go to the file.  A tuplestore would do the
 * same, but cannot go straight to a row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/tablespace.h"
#include "storage/buffile.h"

#include "subquery/spool.h"

#define INITIAL_BYTES 1024

typedef struct Bytes
{
	char *bytes;
	Size capacity;
} Bytes;

struct Spool
{
	MemoryContext context;
	Size memory_limit;
	Bytes memory;
	uint64 memory_size;
	uint64 size;
	BufFile *file;
	Bytes record; /* the latest one read from the file */
};

Spool *
spool_create(Size memory_limit)
{
	Spool *spool = palloc(sizeof(Spool));

	*spool = (Spool){.context = CurrentMemoryContext,
					 .memory_limit = memory_limit,
					 .memory = {palloc(INITIAL_BYTES), INITIAL_BYTES},
					 .record = {palloc(INITIAL_BYTES), INITIAL_BYTES}};
	return spool;
}

void
spool_close(Spool *spool)
{
	if (spool->file)
		BufFileClose(spool->file);
	spool->file = NULL;
}

static void
reserve(Bytes *buffer, Size size, Size limit)
{
	if (size <= buffer->capacity)
		return;
	buffer->capacity = Max(size, Min(2 * buffer->capacity, limit));
	buffer->bytes = repalloc_huge(buffer->bytes, buffer->capacity);
}

static void
seek_in_file(Spool *spool, uint64 offset)
{
	if (BufFileSeek(spool->file, 0, (off_t) (offset - spool->memory_size), SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in temporary file"));
}

uint64
spool_append(Spool *spool, const void *record, Size size)
{
	static char padding[MAXIMUM_ALIGNOF];
	uint64 offset = spool->size;
	MemoryContext caller;

	spool->size += MAXALIGN(size);
	if (spool->size <= spool->memory_limit)
	{
		reserve(&spool->memory, spool->size, spool->memory_limit);
		memcpy(spool->memory.bytes + offset, record, size);
		spool->memory_size = spool->size;
		return offset;
	}

	caller = MemoryContextSwitchTo(spool->context);
	if (spool->file == NULL)
	{
		PrepareTempTablespaces();
		spool->file = BufFileCreateTemp(false);
	}
	seek_in_file(spool, offset);
	BufFileWrite(spool->file, unconstify(void *, record), size);
	BufFileWrite(spool->file, padding, MAXALIGN(size) - size);
	MemoryContextSwitchTo(caller);
	return offset;
}

const void *
spool_read(Spool *spool, uint64 offset, Size size)
{
	Assert(offset + size <= spool->size);
	if (offset < spool->memory_size)
		return spool->memory.bytes + offset;

	reserve(&spool->record, size, size);
	seek_in_file(spool, offset);
	if (BufFileRead(spool->file, spool->record.bytes, size) != size)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read from temporary file"));
	return spool->record.bytes;
}

uint64
spool_append_row(Spool *spool, TupleTableSlot *slot)
{
	bool is_copy;
	MinimalTuple row = ExecFetchSlotMinimalTuple(slot, &is_copy);
	uint64 offset = spool_append(spool, row, row->t_len);

	if (is_copy)
		pfree(row);
	return offset;
}

MinimalTuple
spool_read_row(Spool *spool, uint64 offset)
{
	uint32 length = *(const uint32 *) spool_read(spool, offset, sizeof(uint32));

	return (MinimalTuple) spool_read(spool, offset, length);
}

uint64
spool_size(const Spool *spool)
{
	return spool->size;
}

uint64
spool_file_size(const Spool *spool)
{
	return spool->size - spool->memory_size;
}
