/*
 * work_queue.h
 *	  Shares numbered units of work among a team, each to the first participant that asks.
 */
#ifndef SKEWSALT_RUNTIME_WORK_QUEUE_H
#define SKEWSALT_RUNTIME_WORK_QUEUE_H

#include "runtime/team.h"

typedef struct WorkQueue
{
	pg_atomic_uint64 next_unit;
} WorkQueue;

/* The tag identifies the queue within the team, as for team_object(). */
static inline WorkQueue *
work_queue_create(Team *team, const char *tag)
{
	return team_object(team, tag, sizeof(WorkQueue), clear_atomics);
}

/* Takes the lowest free unit, or returns false if all nunits are taken. */
static inline bool
work_queue_claim(WorkQueue *queue, uint32 nunits, uint32 *unit)
{
	uint64 claimed = pg_atomic_fetch_add_u64(&queue->next_unit, 1);

	*unit = (uint32) Min(claimed, nunits);
	return claimed < nunits;
}

#endif
