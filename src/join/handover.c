/*
 * handover.c
 *	  Passes a join from its probe stage to its tiles, without a barrier.
 *
 * Why this cannot deadlock.  Probers emit rows, so one may be blocked on its tuple queue until the
 * leader reads it, or be stopped for good by a LIMIT.  A barrier after the probe stage would wait
 * for it.  Instead the last prober cuts the tiles, and will run every one that nobody else claims.
 * So the answer never depends on anyone's waiting, and the others wait only in order to help.
 *
 * They wait while some prober is inside the node, where it runs our bounded work or its child and
 * touches no queue.  That child may wait in turn, but only for processes that are inside it, which
 * the waiter is not.  Once every prober has stayed outside the node for a while, they give up.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "storage/condition_variable.h"
#include "utils/wait_event.h"

#include "join/pass.h"

/* The low bits of Handover.activity count the probers inside the node, the rest their visits. */
#define ONE_VISIT (UINT64CONST(1) << 16)

/*
 * A waiter gives up after so many periods in which no prober entered the node.  The leader gives up
 * first, because the probers may be blocked until it reads their rows.
 */
#define PERIOD_MS 20
#define LEADER_PATIENCE 1
#define WORKER_PATIENCE 4

struct Handover
{
	slock_t mutex;
	int probers;
	bool closed;
	bool abandoned;
	SharedPointer tiles;

	pg_atomic_uint64 activity;
	ConditionVariable changed;
};

static void
init_handover(void *object, Size size)
{
	Handover *handover = object;

	SpinLockInit(&handover->mutex);
	pg_atomic_init_u64(&handover->activity, 0);
	ConditionVariableInit(&handover->changed);
}

Handover *
handover_create(Team *team)
{
	return team_object(team, "handover", sizeof(Handover), init_handover);
}

void
handover_step_in(Handover *handover)
{
	pg_atomic_fetch_add_u64(&handover->activity, 1);
}

void
handover_step_out(Handover *handover)
{
	pg_atomic_fetch_add_u64(&handover->activity, ONE_VISIT - 1);
}

bool
handover_begin_probing(Handover *handover, bool exclusive)
{
	bool admitted;

	SpinLockAcquire(&handover->mutex);
	admitted = !handover->closed && !(exclusive && handover->probers > 0);
	handover->probers += admitted;
	SpinLockRelease(&handover->mutex);

	if (admitted)
		handover_step_in(handover);
	return admitted;
}

/* A prober has seen the end of the input, so nothing is left for one that has not begun. */
bool
handover_end_probing(Handover *handover)
{
	bool last;

	SpinLockAcquire(&handover->mutex);
	last = handover->closed = --handover->probers == 0;
	SpinLockRelease(&handover->mutex);

	if (!last)
		handover_step_out(handover);
	return last;
}

void
handover_publish(Handover *handover, SharedPointer tiles)
{
	SpinLockAcquire(&handover->mutex);
	handover->tiles = tiles;
	SpinLockRelease(&handover->mutex);
	ConditionVariableBroadcast(&handover->changed);
}

void
handover_abandon(Handover *handover)
{
	SpinLockAcquire(&handover->mutex);
	handover->abandoned = true;
	SpinLockRelease(&handover->mutex);
	ConditionVariableBroadcast(&handover->changed);
}

SharedPointer
handover_await(Handover *handover, Team *team)
{
	int patience = IsParallelWorker() ? WORKER_PATIENCE : LEADER_PATIENCE;
	int idle_periods = 0;
	instr_time since;
	SharedPointer tiles;

	Assert(!team->entered);
	INSTR_TIME_SET_CURRENT(since);
	for (;;)
	{
		uint64 activity = pg_atomic_read_u64(&handover->activity);
		bool abandoned;

		SpinLockAcquire(&handover->mutex);
		tiles = handover->tiles;
		abandoned = handover->abandoned;
		SpinLockRelease(&handover->mutex);
		if (tiles != 0 || abandoned || idle_periods == patience)
			break;

		if (ConditionVariableTimedSleep(&handover->changed, PERIOD_MS,
										named_wait_event("SkewsaltHandover")) &&
			activity % ONE_VISIT == 0 && activity == pg_atomic_read_u64(&handover->activity))
			idle_periods++;
		else
			idle_periods = 0;
	}
	ConditionVariableCancelSleep();
	team_discount_wait(team, since);
	return tiles;
}
