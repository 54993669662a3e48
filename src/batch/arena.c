/*
 * arena.c
 *	  Dense storage for values that are all freed together.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "batch/arena.h"

#define MIN_EXTENT_SIZE ((Size) 2048)
#define MAX_EXTENT_SIZE ((Size) 64 * 1024)

Arena *
arena_create(void)
{
	Arena *arena = palloc0(sizeof(Arena));

	arena->context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt values", ALLOCSET_SMALL_SIZES);
	return arena;
}

void
arena_reset(Arena *arena)
{
	if (arena->spare && !arena->spare_taken)
	{
		pfree(arena->spare);
		arena->spare = NULL;
	}
	arena->spare_taken = false;

	MemoryContextReset(arena->context);
	arena->next = arena->end = NULL;
	arena->used = 0;
	arena->overflowed = false;
}

static void *
alloc_alone(Arena *arena, Size size)
{
	if (size < BATCH_VALUE_BYTES / 2 || arena->spare_taken)
		return MemoryContextAllocHuge(arena->context, size);

	if (arena->spare == NULL || size > arena->spare_size || size < arena->spare_size / 2)
	{
		if (arena->spare)
			pfree(arena->spare);
		arena->spare = NULL;
		arena->spare = MemoryContextAllocHuge(GetMemoryChunkContext(arena), size);
		arena->spare_size = size;
	}
	arena->spare_taken = true;
	return arena->spare;
}

void *
arena_alloc(Arena *arena, Size size, Size alignment)
{
	char *start = (char *) TYPEALIGN(alignment, arena->next);

	arena->used += size;
	if ((uintptr_t) start + size >= (uintptr_t) arena->end)
	{
		Size extent_size = Min(Max(arena->used, MIN_EXTENT_SIZE), MAX_EXTENT_SIZE);

		if (size > extent_size / 4)
			return alloc_alone(arena, size);
		start = MemoryContextAlloc(arena->context, extent_size);
		arena->end = start + extent_size;
	}
	arena->next = start + size;
	return start;
}

Datum
arena_copy(Arena *arena, Datum value, ColumnType type)
{
	const char *bytes = DatumGetPointer(value);
	Size size;
	char *copy;

	if (type.by_value)
		return sign_extend(value, type.length);

	if (type.length == -1 && unlikely(VARATT_IS_EXTERNAL(bytes)) &&
		!VARATT_IS_EXTERNAL_ONDISK(bytes))
	{
		MemoryContext caller = MemoryContextSwitchTo(arena->context);
		struct varlena *flat = detoast_external_attr((struct varlena *) bytes);

		MemoryContextSwitchTo(caller);
		arena->used += VARSIZE_ANY(flat);
		return PointerGetDatum(flat);
	}

	size = value_size(value, type.length);
	copy = arena_alloc(arena, size, type.alignment);
	copy_bytes(copy, bytes, size);
	return PointerGetDatum(copy);
}

/* A very large value is not copied: the two arenas exchange their spares. */
Datum
arena_take(Arena *arena, Arena *other, Datum value, ColumnType type)
{
	char *own_spare = arena->spare;
	Size own_size = arena->spare_size;

	if (type.by_value || DatumGetPointer(value) != other->spare || arena->spare_taken ||
		GetMemoryChunkContext(arena) != GetMemoryChunkContext(other))
		return arena_copy(arena, value, type);

	arena->spare = other->spare;
	arena->spare_size = other->spare_size;
	arena->spare_taken = true;
	arena->used += value_size(value, type.length);
	other->spare = own_spare;
	other->spare_size = own_size;
	return value;
}
