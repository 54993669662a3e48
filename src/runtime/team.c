/*
 * team.c
 *	  The processes that run one node together: their memory and phases.
 *
 * Why the barrier cannot deadlock.  A worker that emits rows may block on its tuple queue until
 * the leader reads it, so nobody may wait for a process that might be emitting.  A participant is
 * attached to the barrier only from team_enter() to team_leave(), within a single call of its node,
 * and emits nothing in that time.  While attached it runs either our own bounded work or a child
 * plan, whose rows come to us and never to a queue.  A child that has a barrier of its own waits
 * only for processes that are inside that child, and by induction those arrive.  The barrier counts
 * no process before it attaches, so one that starts late, or never, holds nobody up.  Nothing ever
 * waits for memory: what does not fit is written to a file.
 *
 * Team.entered lets the callers assert their part: that they neither return rows nor wait in any
 * other way while they are attached.
 */
#include "postgres.h"

#include "utils/wait_event.h"

#include "runtime/team.h"

#define TAG_SIZE 32

/* Precedes each object.  The objects form a list, which only grows, at its end. */
typedef struct ObjectHeader
{
	pg_atomic_uint64 next;
	Size size;
	char tag[TAG_SIZE];
} ObjectHeader;

static void
start_scan(TeamShared *shared)
{
	BarrierInit(&shared->barrier, 0);
	pg_atomic_init_u32(&shared->elections, 0);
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

SharedArea *
team_shared_attach(TeamShared *shared, shm_toc *toc)
{
	dsm_segment *segment = dsm_find_mapping(shared->segment);

	SharedFileSetAttach(&shared->files, segment);
	return shared_area_attach(toc, segment);
}

/* The leader calls this between scans, when no worker is running. */
void
team_shared_reset(TeamShared *shared)
{
	SharedFileSetDeleteAll(&shared->files);
	start_scan(shared);
}

Team *
team_create(TeamShared *shared, SharedArea *area, int member, Meter *meter)
{
	return palloc_copy((Team){.shared = shared,
							  .area = area,
							  .member = member,
							  .context = CurrentMemoryContext,
							  .meter = meter});
}

Team *
team_create_solo(Budget budget, Meter *meter)
{
	TeamShared *shared = palloc_copy((TeamShared){.planned_size = 1, .budget = budget});

	start_scan(shared);
	return team_create(shared, NULL, 0, meter);
}

static SharedPointer
allocate(Team *team, Size size, bool required)
{
	SharedPointer pointer;

	if (team->area == NULL)
		return PointerGetDatum(MemoryContextAllocHuge(team->context, size));

	pointer = shared_area_alloc(team->area, size, required);
	if (pointer != 0)
		team->meter->shared_bytes += size;
	return pointer;
}

SharedPointer
team_alloc(Team *team, Size size)
{
	return allocate(team, size, true);
}

SharedPointer
team_try_alloc(Team *team, Size size)
{
	return allocate(team, size, false);
}

void *
team_address(const Team *team, SharedPointer pointer)
{
	return team->area ? shared_area_address(team->area, pointer) : DatumGetPointer(pointer);
}

static SharedPointer
create_object(Team *team, const char *tag, Size size, void (*init)(void *object, Size size))
{
	SharedPointer pointer = team_alloc(team, sizeof(ObjectHeader) + size);
	ObjectHeader *header = team_address(team, pointer);

	pg_atomic_init_u64(&header->next, 0);
	header->size = size;
	strlcpy(header->tag, tag, TAG_SIZE);
	memset(header + 1, 0, size);
	if (init)
		init(header + 1, size);
	return pointer;
}

/* Returns where the search for a tag's next object starts, and forgets the tag's latest object. */
static pg_atomic_uint64 *
take_place_in_list(Team *team, const char *tag)
{
	ListCell *cell;

	foreach(cell, team->latest_objects)
	{
		ObjectHeader *latest = lfirst(cell);

		if (strcmp(latest->tag, tag) == 0)
		{
			team->latest_objects = list_delete_cell(team->latest_objects, cell);
			return &latest->next;
		}
	}
	return &team->shared->objects;
}

void *
team_object(Team *team, const char *tag, Size size, void (*init)(void *object, Size size))
{
	pg_atomic_uint64 *link = take_place_in_list(team, tag);
	SharedPointer proposal = 0;
	MemoryContext caller;
	ObjectHeader *header;

	Assert(strlen(tag) < TAG_SIZE);
	do
	{
		SharedPointer next = pg_atomic_read_u64(link);

		if (next == 0)
		{
			if (proposal == 0)
				proposal = create_object(team, tag, size, init);
			if (pg_atomic_compare_exchange_u64(link, &next, proposal))
				next = proposal;
		}
		pg_read_barrier();
		header = team_address(team, next);
		link = &header->next;
	} while (strcmp(header->tag, tag) != 0);

	if (header->size != size)
		elog(ERROR, "participants disagree on the size of \"%s\": %zu and %zu bytes", tag,
			 header->size, size);

	caller = MemoryContextSwitchTo(team->context);
	team->latest_objects = lappend(team->latest_objects, header);
	MemoryContextSwitchTo(caller);
	return header + 1;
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
	Assert(!team->entered);
	team->entered = true;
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

	Assert(team->entered && team->phase == BarrierPhase(&team->shared->barrier));
	meter_note_memory(team->meter);
	INSTR_TIME_SET_CURRENT(arrived);
	BarrierArriveAndWait(&team->shared->barrier,
						 team->area ? named_wait_event("SkewsaltPhase") : 0);
	team_discount_wait(team, arrived);
	team->phase++;
}

void
team_leave(Team *team)
{
	Assert(team->entered);
	team->entered = false;
	BarrierDetach(&team->shared->barrier);
}

bool
team_elect(Team *team)
{
	uint32 election = team->phase + 1;

	Assert(team->entered);
	return pg_atomic_exchange_u32(&team->shared->elections, election) != election;
}
