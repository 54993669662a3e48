/*
 * store.c
 *	  Keeps chunks of bytes where the whole team can read them: in memory, then in a file.
 *
 * Each participant appends to one file.  BufFile is not used, because it moves 8kB at a time and
 * cannot be read by others while it is still being written.
 */
#include "postgres.h"

#include <fcntl.h>

#include "commands/tablespace.h"
#include "executor/instrument.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "runtime/store.h"

#define MIN_SLAB_SIZE ((Size) 16 * 1024)
#define MAX_SLAB_SIZE ((Size) 1000 * 1024)
#define MAX_BUFFER_SIZE ((Size) 256 * 1024)

/* The array of files outlives the shared memory, so it ends with a mark of its own. */
#define NO_MORE_FILES (-1)

/* For wrong estimates, and rows that are written more than once. */
#define FILE_LIMIT_MARGIN 8

bool
may_add_files(double bytes)
{
	return temp_file_limit < 0 ||
		   bytes * FILE_LIMIT_MARGIN < Max(temp_file_limit * 1024.0, get_hash_memory_limit());
}

Store *
store_create(Team *team)
{
	Store *store = palloc0(sizeof(Store));

	store->team = team;
	store->memory_limit = team->shared->budget.store;
	store->files = palloc0((team->shared->planned_size + 1) * sizeof(File));
	store->files[team->shared->planned_size] = NO_MORE_FILES;
	store->buffer_size = Min(team->shared->budget.total / 32, MAX_BUFFER_SIZE);
	return store;
}

void
store_raise_limit(Store *store, Size memory_limit)
{
	store->memory_limit = Max(store->memory_limit, MAXALIGN_DOWN(memory_limit));
}

void
store_close(Store *store)
{
	for (File *file = store->files; *file != NO_MORE_FILES; file++)
	{
		if (*file != 0)
			FileClose(*file);
		*file = 0;
	}
}

static File
open_file(Store *store, int member)
{
	Team *team = store->team;
	char name[16];
	File file = store->files[member];

	if (file != 0)
		return file;

	pg_ltoa(member, name);
	if (team->area == NULL)
	{
		PrepareTempTablespaces();
		file = OpenTemporaryFile(false);
	}
	else if (member == team->member)
		file = FileSetCreate(&team->shared->files.fs, name);
	else
		file = FileSetOpen(&team->shared->files.fs, name, O_RDONLY);

	if (file <= 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open temporary file: %m"));
	return store->files[member] = file;
}

static bool
find_memory(Store *store, Size size)
{
	Size left = store->memory_limit - store->memory_used;
	Size slab_size = Min(Max(MAXALIGN(store->memory_used / 4), MIN_SLAB_SIZE), MAX_SLAB_SIZE);
	SharedPointer slab;

	if (size <= store->slab_left)
		return true;
	if (size > left)
		return false;

	slab_size = Min(Max(slab_size, size), left);
	slab = team_try_alloc(store->team, slab_size);
	if (slab == 0)
	{
		store->memory_limit = store->memory_used;
		return false;
	}

	store->slab = slab;
	store->slab_left = slab_size;
	store->memory_used += slab_size;
	return true;
}

ChunkRef
store_reserve(Store *store, Size size)
{
	ChunkRef chunk = {.address = store->file_size, .size = size, .file = store->team->member};

	Assert(size == MAXALIGN(size) && AllocSizeIsValid(size));
	if (find_memory(store, size))
	{
		chunk.address = store->slab;
		chunk.file = IN_MEMORY;
		store->slab += size;
		store->slab_left -= size;
	}
	return chunk;
}

static void
write_to_file(Store *store, const char *bytes, Size size, uint64 offset)
{
	File file = open_file(store, store->team->member);

	if (FileWrite(file, unconstify(char *, bytes), (int) size, (off_t) offset,
				  WAIT_EVENT_BUFFILE_WRITE) != (int) size)
	{
		/* A short write sets no errno. */
		if (errno == 0)
			errno = ENOSPC;
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(file)));
	}
	pgBufferUsage.temp_blks_written += (int64) ((offset + size) / BLCKSZ - offset / BLCKSZ);
	store->team->meter->own->spilled_bytes += size;
}

void
store_flush(Store *store)
{
	if (store->buffered > 0)
		write_to_file(store, store->buffer, store->buffered, store->file_size - store->buffered);
	store->buffered = 0;
}

void
store_write(Store *store, ChunkRef chunk, const char *bytes)
{
	if (chunk.file == IN_MEMORY)
	{
		memcpy(team_address(store->team, chunk.address), bytes, chunk.size);
		return;
	}

	if (store->buffered + chunk.size > store->buffer_size)
		store_flush(store);
	if (chunk.size > store->buffer_size)
		write_to_file(store, bytes, chunk.size, chunk.address);
	else
	{
		if (store->buffer == NULL)
			store->buffer = MemoryContextAlloc(store->team->context, store->buffer_size);
		memcpy(store->buffer + store->buffered, bytes, chunk.size);
		store->buffered += chunk.size;
	}
	store->file_size += chunk.size;
}

char *
store_read(Store *store, ChunkRef chunk, Size size, char *buffer)
{
	File file;
	ssize_t got;

	if (chunk.file == IN_MEMORY)
		return team_address(store->team, chunk.address);

	file = open_file(store, chunk.file);
	got = FileRead(file, buffer, (int) size, (off_t) chunk.address, WAIT_EVENT_BUFFILE_READ);
	if (got < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(file)));
	if ((Size) got != size)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("could not read file \"%s\": read only %zd of %zu bytes", FilePathName(file),
					   got, size));
	pgBufferUsage.temp_blks_read +=
		(int64) ((chunk.address + size) / BLCKSZ - chunk.address / BLCKSZ);
	return buffer;
}

ChunkRef
store_put(Store *store, const void *bytes, Size size)
{
	char *padded = memcpy(palloc0(MAXALIGN(size)), bytes, size);
	ChunkRef chunk = store_reserve(store, MAXALIGN(size));

	store_write(store, chunk, padded);
	pfree(padded);
	return chunk;
}

void *
store_get(Store *store, ChunkRef chunk)
{
	char *copy = palloc(chunk.size);

	return memmove(copy, store_read(store, chunk, chunk.size, copy), chunk.size);
}
