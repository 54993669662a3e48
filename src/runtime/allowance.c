/*
 * allowance.c
 *	  Holds a statement's shared memory to skewsalt.max_shared_memory.
 *
 * Each parallel node of a statement has an equal share.  The nodes under one Gather pool theirs, so
 * a join that stores little leaves more for the aggregate above it.  Different Gathers have no
 * memory in common, so they cannot lend to each other.
 */
#include "postgres.h"

#include "lib/ilist.h"

#include "runtime/shared_area.h"
#include "settings.h"

typedef struct Enrollment
{
	dlist_node link;
	const EState *estate;
	MemoryContextCallback withdrawal;
} Enrollment;

/* The parallel nodes of all statements that are open in this process. */
static dlist_head enrollments = DLIST_STATIC_INIT(enrollments);

static void
withdraw(void *enrollment)
{
	dlist_delete(&((Enrollment *) enrollment)->link);
}

void
allowance_enroll(const EState *estate)
{
	Enrollment *enrollment = palloc(sizeof(Enrollment));

	*enrollment =
		(Enrollment){.estate = estate, .withdrawal = {.func = withdraw, .arg = enrollment}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &enrollment->withdrawal);
	dlist_push_tail(&enrollments, &enrollment->link);
}

Size
allowance_of_one_node(const EState *estate)
{
	int nnodes = 0;
	dlist_iter iter;

	dlist_foreach(iter, &enrollments)
	{
		nnodes += dlist_container(Enrollment, link, iter.cur)->estate == estate;
	}
	return (Size) skewsalt_max_shared_memory * 1024 / Max(nnodes, 1);
}
