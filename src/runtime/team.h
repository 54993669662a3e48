/*
 * team.h
 *	  The processes that run one node together: their memory, phases and claims.
 */
#ifndef SKEWSALT_RUNTIME_TEAM_H
#define SKEWSALT_RUNTIME_TEAM_H

#include "storage/barrier.h"
#include "storage/sharedfileset.h"
#include "utils/dsa.h"

#include "runtime/budget.h"
#include "runtime/counters.h"

#define MAX_PHASES 12

/* Means the same to every participant.  Zero is the null pointer. */
typedef uint64 SharedPointer;

typedef struct TeamShared
{
	int planned_size;
	Budget budget;
	dsm_handle segment;
	SharedFileSet files;

	/* These start afresh with each scan. */
	Barrier barrier;
	pg_atomic_uint32 claims[MAX_PHASES];
	pg_atomic_uint64 allocations; /* list of all that must be freed */
	pg_atomic_uint64 objects;	  /* list for team_object() */
} TeamShared;

/* One participant's view. */
typedef struct Team
{
	TeamShared *shared;
	dsa_area *area; /* NULL if it works alone, in private memory and files */
	int member;		/* its number, from zero */
	int phase;
	MemoryContext context;
	pg_atomic_uint64 *next_object;
	Meter *meter;
} Team;

extern void team_shared_init(TeamShared *shared, int planned_size, dsm_segment *segment);
extern void team_shared_attach(TeamShared *shared);
extern void team_shared_reset(TeamShared *shared, dsa_area *area);

extern Team *team_create(TeamShared *shared, dsa_area *area, int member, Meter *meter);
extern Team *team_create_solo(Budget budget, Meter *meter);

/* Memory that every participant can read until the scan ends. */
extern SharedPointer team_alloc(Team *team, Size size);
extern void *team_address(const Team *team, SharedPointer pointer);

/*
 * Every participant's nth call returns the same object, which the first of them initializes, from
 * zeros.  So all must make the same calls in the same order, whichever phase they arrive in.
 */
extern void *team_object(Team *team, Size size, void (*init)(void *object, Size size));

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

/* Hands out 0, 1, 2... within the current phase, or within the last one after team_leave(). */
extern uint32 team_claim(Team *team);

/* For a phase in which one participant works: true for the first that asks. */
extern bool team_elect(Team *team);

extern void team_discount_wait(Team *team, instr_time since);

#endif
