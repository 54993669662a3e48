/*
 * team.h
 *	  The processes that run one node together: their memory and phases.
 */
#ifndef SKEWSALT_RUNTIME_TEAM_H
#define SKEWSALT_RUNTIME_TEAM_H

#include "storage/barrier.h"
#include "storage/sharedfileset.h"

#include "batch/budget.h"
#include "runtime/counters.h"
#include "runtime/shared_area.h"

typedef struct TeamShared
{
	int planned_size;
	Budget budget;
	dsm_handle segment;
	SharedFileSet files;

	/* These start afresh with each scan. */
	Barrier barrier;
	pg_atomic_uint32 elections; /* the last phase that had one, plus one */
	pg_atomic_uint64 objects;	/* list for team_object() */
} TeamShared;

/* One participant's view. */
typedef struct Team
{
	TeamShared *shared;
	SharedArea *area; /* NULL if it works alone, in private memory and files */
	int member;		  /* its number, from zero */
	int phase;
	MemoryContext context;
	bool entered;		  /* others may be waiting for it at the barrier */
	List *latest_objects; /* of each tag, the last that team_object() gave it */
	Meter *meter;
} Team;

extern void team_shared_init(TeamShared *shared, int planned_size, dsm_segment *segment);
extern SharedArea *team_shared_attach(TeamShared *shared, shm_toc *toc);
extern void team_shared_reset(TeamShared *shared);

extern Team *team_create(TeamShared *shared, SharedArea *area, int member, Meter *meter);
extern Team *team_create_solo(Budget budget, Meter *meter);

/* Memory that every participant can read until the scan ends. */
extern SharedPointer team_alloc(Team *team, Size size);

/* The same for what could go to a file instead.  Returns zero if memory is short. */
extern SharedPointer team_try_alloc(Team *team, Size size);
extern void *team_address(const Team *team, SharedPointer pointer);

/*
 * Every participant's nth call with a tag returns the same object, which the first of them
 * initializes, from zeros.  Calls with other tags do not count, so a latecomer may skip a tag
 * altogether.  It is an error if participants disagree on an object's size.
 */
extern void *team_object(Team *team, const char *tag, Size size,
						 void (*init)(void *object, Size size));

/* Sets an array of pg_atomic_uint64 to zeros.  It can serve as an init function. */
extern void clear_atomics(void *array, Size size);

/*
 * Phases.  Write, for each in turn:
 *
 *		if (team->phase == MINE) { work; team_finish_phase(team); }
 *
 * A latecomer skips those that are over.  No row may be emitted between enter and leave.
 */
extern void team_enter(Team *team);
extern void team_finish_phase(Team *team);
extern void team_leave(Team *team);

/* For a phase in which one participant works: true for the first that asks. */
extern bool team_elect(Team *team);

extern void team_discount_wait(Team *team, instr_time since);

/* Shares numbered units of work among a team, each to the first participant that asks. */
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
