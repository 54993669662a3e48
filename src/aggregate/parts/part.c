/*
 * part.c
 *	  Calls the parts of a list in turn.
 */
#include "postgres.h"

#include "aggregate/parts/part.h"

void
parts_start(List *parts, Size sort_memory)
{
	foreach_ptr(Part, part, parts)
		part->methods->start(part, sort_memory);
}

void
parts_add(List *parts, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	foreach_ptr(Part, part, parts)
		part->methods->add(part, columns, selection, hashes);
}

void
parts_seal(List *parts)
{
	foreach_ptr(Part, part, parts)
		part->methods->seal(part);
}

int
parts_finish(List *parts, int count, Batch *output, Arena *arena)
{
	foreach_ptr(Part, part, parts)
	{
		int finished = part->methods->finish(part, count, output, arena);

		Assert(finished == count || foreach_current_index(part) == 0);
		count = finished;
	}
	return count;
}

void
parts_reset(List *parts)
{
	foreach_ptr(Part, part, parts)
		part->methods->reset(part);
}

void
part_does_nothing(Part *self)
{
}
