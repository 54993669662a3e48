/*
 * part.c
 *	  Calls the parts of a list in turn.
 */
#include "postgres.h"

#include "aggregate/parts/part.h"

void
parts_start(List *parts, Size sort_memory)
{
	ListCell *cell;

	foreach(cell, parts)
		((Part *) lfirst(cell))->methods->start(lfirst(cell), sort_memory);
}

void
parts_add(List *parts, const Column *columns, const Selection *selection, const uint32 *hashes)
{
	ListCell *cell;

	foreach(cell, parts)
		((Part *) lfirst(cell))->methods->add(lfirst(cell), columns, selection, hashes);
}

void
parts_seal(List *parts)
{
	ListCell *cell;

	foreach(cell, parts)
		((Part *) lfirst(cell))->methods->seal(lfirst(cell));
}

int
parts_finish(List *parts, int count, Batch *output, Arena *arena)
{
	ListCell *cell;

	foreach(cell, parts)
	{
		int finished = ((Part *) lfirst(cell))->methods->finish(lfirst(cell), count, output, arena);

		Assert(finished == count || foreach_current_index(cell) == 0);
		count = finished;
	}
	return count;
}

void
parts_reset(List *parts)
{
	ListCell *cell;

	foreach(cell, parts)
		((Part *) lfirst(cell))->methods->reset(lfirst(cell));
}

void
part_does_nothing(Part *self)
{
}
