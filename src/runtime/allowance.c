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
#include "port/atomics.h"

#include "runtime/allowance.h"
#include "settings.h"

/* Core's keys in a Gather's segment are plan node numbers, or start with 0xE or 0xF. */
#define ALLOWANCE_KEY UINT64CONST(0x5A17000000000001)

/* A DSA grows in steps of up to half its size, and the unused part of a step takes memory too. */
#define USABLE_FRACTION 0.6

struct Allowance
{
	pg_atomic_uint64 left; /* signed, since allowance_take() may overdraw it */
};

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

static Size
share_of_one_node(const EState *estate)
{
	int nnodes = 0;
	dlist_iter iter;

	dlist_foreach(iter, &enrollments)
	{
		nnodes += dlist_container(Enrollment, link, iter.cur)->estate == estate;
	}
	return (Size) (skewsalt_max_shared_memory * 1024.0 * USABLE_FRACTION / Max(nnodes, 1));
}

void
allowance_estimate(ParallelContext *context)
{
	shm_toc_estimate_chunk(&context->estimator, sizeof(Allowance));
	shm_toc_estimate_keys(&context->estimator, 1);
}

Allowance *
allowance_contribute(const EState *estate, ParallelContext *context)
{
	Allowance *allowance = shm_toc_lookup(context->toc, ALLOWANCE_KEY, true);

	if (allowance == NULL)
	{
		allowance = shm_toc_allocate(context->toc, sizeof(Allowance));
		pg_atomic_init_u64(&allowance->left, 0);
		shm_toc_insert(context->toc, ALLOWANCE_KEY, allowance);
	}
	allowance_give_back(allowance, share_of_one_node(estate));
	return allowance;
}

Allowance *
allowance_find(shm_toc *toc)
{
	return shm_toc_lookup(toc, ALLOWANCE_KEY, false);
}

bool
allowance_try_take(Allowance *allowance, Size size)
{
	uint64 left = pg_atomic_read_u64(&allowance->left);

	while ((int64) left >= (int64) size)
	{
		if (pg_atomic_compare_exchange_u64(&allowance->left, &left, left - size))
			return true;
	}
	return false;
}

void
allowance_take(Allowance *allowance, Size size)
{
	pg_atomic_fetch_sub_u64(&allowance->left, (int64) size);
}

void
allowance_give_back(Allowance *allowance, Size size)
{
	pg_atomic_fetch_add_u64(&allowance->left, (int64) size);
}
