/*
 * store.h
 *	  Keeps chunks of bytes where the whole team can read them: in memory, then in a file.
 */
#ifndef SKEWSALT_RUNTIME_STORE_H
#define SKEWSALT_RUNTIME_STORE_H

#include "runtime/team.h"

#define IN_MEMORY (-1)

typedef struct ChunkRef
{
	uint64 address; /* a SharedPointer, or an offset in the file */
	uint32 size;
	int32 file; /* the member that wrote it, or IN_MEMORY */
} ChunkRef;

typedef struct Store
{
	Team *team;

	Size memory_limit; /* starts as the budget's share */
	Size memory_used;
	SharedPointer slab; /* its unused part */
	Size slab_left;

	File *files; /* by member; zero until opened */
	uint64 file_size;
	char *buffer; /* holds the last bytes of our file */
	Size buffer_size;
	Size buffered;
} Store;

extern Store *store_create(Team *team);

/* Lets it keep this much in memory, if that is more than it may already. */
extern void store_raise_limit(Store *store, Size memory_limit);

/* Whether to keep about this many bytes where core keeps none, given temp_file_limit. */
extern bool may_add_files(double bytes);

/* Each store_reserve() is followed by the store_write() that fills it.  Sizes are MAXALIGNed. */
extern ChunkRef store_reserve(Store *store, Size size);
extern void store_write(Store *store, ChunkRef chunk, const char *bytes);

/* Makes all that was written readable. */
extern void store_flush(Store *store);

/* Returns a chunk's first size bytes: in place if it is in memory, else read into the buffer. */
extern char *store_read(Store *store, ChunkRef chunk, Size size, char *buffer);

/* store_get() returns a palloc'd copy of what store_put() was given. */
extern ChunkRef store_put(Store *store, const void *bytes, Size size);
extern void *store_get(Store *store, ChunkRef chunk);

/* Touches no shared memory, which may be gone by now. */
extern void store_close(Store *store);

#endif
