/*
 * team.c
 *	  The processes that run one node together: their memory, phases and claims.
 *
 * Why the barrier cannot deadlock.  A worker that emits rows may block on its tuple queue until
 * the leader reads it, so nobody may wait for a process that might be emitting.  A participant is
 * attached to the barrier only from team_enter() to team_leave(), within a single call of its node,
 * and emits nothing in that time.  While attached it runs either our own bounded work or a child
 * plan, whose rows come to us and never to a queue.  A child that has a barrier of its own waits
 * only for processes that are inside that child, and by induction those arrive.  The barrier counts
 * no process before it attaches, so one that starts late, or never, holds nobody up.  Nothing ever
 * waits for memory: what does not fit is written to a file.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "runtime/team.h"

/* Precedes each allocation, and each object within its allocation. */
typedef struct Link
{
	pg_atomic_uint64 next;
} Link;

static void
start_scan(TeamShared *shared)
{
	BarrierInit(&shared->barrier, 0);
	for (int i = 0; i < MAX_PHASES; i++)
		pg_atomic_init_u32(&shared->claims[i], 0);
	pg_atomic_init_u64(&shared->allocations, 0);
	pg_atomic_init_u64(&shared->objects, 0);
}

void
team_shared_init(TeamShared *shared, int planned_size, dsm_segment *segment)
{
	shared->planned_size = planned_size;
	shared->budget = memory_budget();
	shared->segment = dsm_segment_handle(segment);
	SharedFileSetInit(&shared->files, segment);
	start_scan(shared);
}

void
team_shared_attach(TeamShared *shared)
{
	SharedFileSetAttach(&shared->files, dsm_find_mapping(shared->segment));
}

/* The leader calls this between scans, when no worker is running. */
void
team_shared_reset(TeamShared *shared, dsa_area *area)
{
	dsa_pointer allocation = pg_atomic_read_u64(&shared->allocations);

	while (DsaPointerIsValid(allocation))
	{
		dsa_pointer next = pg_atomic_read_u64(&((Link *) dsa_get_address(area, allocation))->next);

		dsa_free(area, allocation);
		allocation = next;
	}
	SharedFileSetDeleteAll(&shared->files);
	start_scan(shared);
}

Team *
team_create(TeamShared *shared, dsa_area *area, int member, Meter *meter)
{
	Team *team = palloc0(sizeof(Team));

	team->shared = shared;
	team->area = area;
	team->member = member;
	team->context = CurrentMemoryContext;
	team->next_object = &shared->objects;
	team->meter = meter;
	return team;
}

Team *
team_create_solo(Budget budget, Meter *meter)
{
	TeamShared *shared = palloc0(sizeof(TeamShared));

	shared->planned_size = 1;
	shared->budget = budget;
	start_scan(shared);
	return team_create(shared, NULL, 0, meter);
}

SharedPointer
team_alloc(Team *team, Size size)
{
	dsa_pointer allocation;
	Link *link;

	if (team->area == NULL)
		return PointerGetDatum(MemoryContextAllocHuge(team->context, size));

	allocation = dsa_allocate_extended(team->area, sizeof(Link) + size, DSA_ALLOC_HUGE);
	link = dsa_get_address(team->area, allocation);
	pg_atomic_init_u64(&link->next, pg_atomic_exchange_u64(&team->shared->allocations, allocation));
	team->meter->shared_bytes += size;
	return allocation + sizeof(Link);
}

void *
team_address(const Team *team, SharedPointer pointer)
{
	return team->area ? dsa_get_address(team->area, pointer) : DatumGetPointer(pointer);
}

void *
team_object(Team *team, Size size, void (*init)(void *object, Size size))
{
	SharedPointer published = pg_atomic_read_u64(team->next_object);
	Link *link;

	if (published == 0)
	{
		SharedPointer mine = team_alloc(team, sizeof(Link) + size);

		link = team_address(team, mine);
		pg_atomic_init_u64(&link->next, 0);
		memset(link + 1, 0, size);
		if (init)
			init(link + 1, size);
		if (pg_atomic_compare_exchange_u64(team->next_object, &published, mine))
			published = mine;
	}
	pg_read_barrier();

	link = team_address(team, published);
	team->next_object = &link->next;
	return link + 1;
}

void
clear_atomics(void *array, Size size)
{
	for (Size i = 0; i < size / sizeof(pg_atomic_uint64); i++)
		pg_atomic_init_u64((pg_atomic_uint64 *) array + i, 0);
}

void
team_enter(Team *team)
{
	team->phase = BarrierAttach(&team->shared->barrier);
}

void
team_discount_wait(Team *team, instr_time since)
{
	instr_time waited;

	INSTR_TIME_SET_CURRENT(waited);
	INSTR_TIME_SUBTRACT(waited, since);
	team->meter->own->waited_ms += INSTR_TIME_GET_MILLISEC(waited);
	team->meter->own->busy_ms -= INSTR_TIME_GET_MILLISEC(waited);
}

void
team_finish_phase(Team *team)
{
	instr_time arrived;

	meter_note_memory(team->meter);
	INSTR_TIME_SET_CURRENT(arrived);
	BarrierArriveAndWait(&team->shared->barrier, PG_WAIT_EXTENSION);
	team_discount_wait(team, arrived);
	team->phase++;
	Assert(team->phase < MAX_PHASES);
}

void
team_leave(Team *team)
{
	BarrierDetach(&team->shared->barrier);
}

uint32
team_claim(Team *team)
{
	return pg_atomic_fetch_add_u32(&team->shared->claims[team->phase], 1);
}

bool
team_elect(Team *team)
{
	return team_claim(team) == 0;
}
