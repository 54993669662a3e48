/*
 * shared_area.c
 *	  The memory that the nodes under one Gather share with their workers.
 *
 * A DSA raises an error, with its locks held, when the server has no slot or no space for another
 * segment.  We must go on then, and free nothing before a scan ends, so we carve up segments of our
 * own.  Rows that get no memory are spilled by the caller.  What the participants cannot do without
 * goes to a temporary file that they all map.
 *
 * Each parallel node of a statement has an equal share of skewsalt.max_shared_memory.  The nodes
 * under one Gather pool theirs, so a join that stores little leaves more for the aggregate above
 * it.  What takes the place of a private copy in each participant may lie outside that allowance.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/lwlock.h"
#include "storage/sharedfileset.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "runtime/shared_area.h"
#include "settings.h"

/* Core's keys in a Gather's segment are plan node numbers, or start with 0xE or 0xF. */
#define AREA_KEY UINT64CONST(0x5A17000000000001)

/* A pointer is an extent's index plus one, and then an offset. */
#define OFFSET_BITS 48

/* Steps grow with the area, since a server has only a few segments for each connection. */
#define GROWTH_DIVISOR 3
#define FIRST_STEP ((Size) 1024 * 1024)
#define MAX_STEP ((Size) 512 * 1024 * 1024)
#define FIRST_OVERDRAFT ((Size) 128 * 1024)

/* Half of them are kept for overdrafts. */
#define MAX_EXTENTS 128

/* Core's parallel plans fail without space in /dev/shm, so we leave them this part of it. */
#define RESERVED_SPACE 0.25

typedef struct Extent
{
	dsm_handle handle; /* DSM_HANDLE_INVALID for a file */
	Size size;
	Size left;
	bool is_overdraft;
} Extent;

typedef struct AreaControl
{
	pg_atomic_uint32 nattached;
	SharedFileSet files;
	Size allowance;
	Size max_common;

	/* Making a segment takes milliseconds, in which the others may use what is left. */
	LWLock growth;
	bool is_exhausted; /* only what is required gets another extent */
	Size overdraft;	   /* the part of the total that was added since then */

	LWLock lock; /* protects the rest */
	Size total;
	Size left;
	int nextents;
	Extent extents[MAX_EXTENTS];
} AreaControl;

struct SharedArea
{
	AreaControl *control;
	char *addresses[MAX_EXTENTS]; /* NULL until mapped */
};

/* Those that this process is attached to. */
static List *areas = NIL;

/* How much of /dev/shm we may take, if that is where segments come from. */
static Size
spare_space(void)
{
	struct statvfs space;
	double blocks;

	if (dynamic_shared_memory_type != DSM_IMPL_POSIX || statvfs("/dev/shm", &space) != 0 ||
		space.f_blocks == 0)
		return MAX_STEP;
	blocks = (double) space.f_bavail - (double) space.f_blocks * RESERVED_SPACE;
	return (Size) Max(blocks, 0) * space.f_frsize;
}

static void
unmap_extents(SharedArea *area)
{
	for (int i = 0; i < MAX_EXTENTS; i++)
	{
		const Extent *extent = &area->control->extents[i];
		dsm_segment *segment;

		if (area->addresses[i] == NULL)
			continue;

		/* A process that is exiting detaches from its segments in any order. */
		if (extent->handle == DSM_HANDLE_INVALID)
			munmap(area->addresses[i], extent->size);
		else if ((segment = dsm_find_mapping(extent->handle)) != NULL)
			dsm_detach(segment);
		area->addresses[i] = NULL;
	}
}

static void
free_segments(AreaControl *control)
{
	/* A worker that comes after all have left is the last to leave too. */
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	while (control->nextents > 0)
	{
		dsm_handle handle = control->extents[--control->nextents].handle;

		if (handle != DSM_HANDLE_INVALID)
			dsm_unpin_segment(handle);
	}
	LWLockRelease(&control->lock);
}

static void
detach(dsm_segment *segment, Datum argument)
{
	SharedArea *area = (SharedArea *) DatumGetPointer(argument);

	unmap_extents(area);
	if (pg_atomic_sub_fetch_u32(&area->control->nattached, 1) == 0)
		free_segments(area->control);
	areas = list_delete_ptr(areas, area);
	pfree(area);
}

static SharedArea *
find_area(const AreaControl *control)
{
	foreach_ptr(SharedArea, area, areas)
	{
		if (area->control == control)
			return area;
	}
	return NULL;
}

static SharedArea *
attach(AreaControl *control, dsm_segment *segment)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	SharedArea *area = palloc0(sizeof(SharedArea));

	area->control = control;
	on_dsm_detach(segment, detach, PointerGetDatum(area));
	pg_atomic_fetch_add_u32(&control->nattached, 1);
	areas = lappend(areas, area);
	MemoryContextSwitchTo(caller);
	return area;
}

void
shared_area_estimate(ParallelContext *context)
{
	shm_toc_estimate_chunk(&context->estimator, sizeof(AreaControl));
	shm_toc_estimate_keys(&context->estimator, 1);
}

SharedArea *
shared_area_contribute(ParallelContext *context, Size allowance)
{
	AreaControl *control = shm_toc_lookup(context->toc, AREA_KEY, true);

	if (control == NULL)
	{
		control = shm_toc_allocate(context->toc, sizeof(AreaControl));
		memset(control, 0, sizeof(AreaControl));
		control->max_common =
			Min((Size) skewsalt_max_shared_memory * 1024 * context->nworkers, spare_space() / 2);
		pg_atomic_init_u32(&control->nattached, 0);
		LWLockInitialize(&control->growth, LWTRANCHE_PARALLEL_QUERY_DSA);
		LWLockInitialize(&control->lock, LWTRANCHE_PARALLEL_QUERY_DSA);
		shm_toc_insert(context->toc, AREA_KEY, control);
		attach(control, context->seg);
		SharedFileSetInit(&control->files, context->seg);
	}
	control->allowance += allowance;
	return find_area(control);
}

SharedArea *
shared_area_attach(shm_toc *toc, dsm_segment *segment)
{
	AreaControl *control = shm_toc_lookup(toc, AREA_KEY, false);
	SharedArea *area = find_area(control);

	if (area == NULL)
	{
		/*
		 * This raises an error once all the others have left.  They leave the files first, so it
		 * also keeps us from segments that are being freed.
		 */
		area = attach(control, segment);
		SharedFileSetAttach(&control->files, segment);
	}
	return area;
}

void
shared_area_reset(SharedArea *area)
{
	AreaControl *control = area->control;

	unmap_extents(area);
	free_segments(control);
	SharedFileSetDeleteAll(&control->files);
	control->is_exhausted = false;
	control->total = control->overdraft = control->left = 0;
}

/*
 * Returns NULL for want of a slot or of space.  Core reports the latter only by an error.  It holds
 * nothing then but a descriptor, which the resource owner frees.
 */
dsm_segment *
try_create_segment(Size size)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(caller, "skewsalt segment");
	uint32 holdoffs = InterruptHoldoffCount;
	dsm_segment *volatile segment = NULL;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		/* Core reports a short write by whatever errno was left, unless that is zero. */
		errno = 0;
		segment = dsm_create(size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = caller;
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_INSUFFICIENT_RESOURCES)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;
	}
	PG_END_TRY();
	CurrentResourceOwner = caller;

	if (segment != NULL)
		dsm_pin_mapping(segment);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerDelete(owner);
	return segment;
}

/* Its first bytes may be taken already, and do not count toward the allowance. */
static void
add_extent(AreaControl *control, dsm_handle handle, Size size, Size taken)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	control->extents[control->nextents++] =
		(Extent){handle, size, size - taken, control->is_exhausted};
	control->total += size - taken;
	control->left += size - taken;
	LWLockRelease(&control->lock);
}

/* Returns false if there is no segment. */
static bool
add_segment(SharedArea *area, dsm_segment *segment, Size size, Size taken)
{
	if (segment == NULL)
		return false;

	/* It must outlast a worker that exits before the others have mapped it. */
	dsm_pin_segment(segment);
	area->addresses[area->control->nextents] = dsm_segment_address(segment);
	add_extent(area->control, dsm_segment_handle(segment), size, taken);
	return true;
}

/* The file is filled, since a full disk would otherwise show as a signal. */
static void
add_file(AreaControl *control, Size size)
{
	char *zeros = palloc0(BLCKSZ);
	char name[16];
	File file;

	pg_ltoa(control->nextents, name);
	file = FileSetCreate(&control->files.fs, name);
	for (Size offset = 0; offset < size; offset += BLCKSZ)
	{
		errno = 0;
		if (FileWrite(file, zeros, BLCKSZ, (off_t) offset, WAIT_EVENT_BUFFILE_WRITE) != BLCKSZ)
		{
			errno = errno == 0 ? ENOSPC : errno;
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(file)));
		}
	}
	FileClose(file);
	pfree(zeros);
	add_extent(control, DSM_HANDLE_INVALID, size, 0);
}

static void
grow(SharedArea *area, Size needed)
{
	AreaControl *control = area->control;
	Size step = CACHELINEALIGN(Min(control->total / GROWTH_DIVISOR + FIRST_STEP, MAX_STEP));
	Size size = Min(Max(step, needed), Min(spare_space(), control->allowance - control->total));

	control->is_exhausted = size < needed || control->nextents >= MAX_EXTENTS / 2 ||
							!add_segment(area, try_create_segment(size), size, 0);
}

static void
overdraw(SharedArea *area, Size needed)
{
	AreaControl *control = area->control;
	Size size = Max(control->overdraft + FIRST_OVERDRAFT, needed);

	if (size > spare_space() || !add_segment(area, try_create_segment(size), size, 0))
		add_file(control, size);
	control->overdraft += size;
}

/* Returns zero if no extent has room.  Says whether the next one will soon be needed. */
static SharedPointer
carve(AreaControl *control, Size size, bool required, bool *runs_low)
{
	SharedPointer pointer = 0;

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	for (int i = 0; i < control->nextents && pointer == 0; i++)
	{
		Extent *extent = &control->extents[i];

		if (size > extent->left || (extent->is_overdraft && !required))
			continue;
		pointer = ((uint64) (i + 1) << OFFSET_BITS) + (extent->size - extent->left);
		extent->left -= size;
		control->left -= size;
	}
	*runs_low = control->left < control->total / GROWTH_DIVISOR / 2;
	LWLockRelease(&control->lock);
	return pointer;
}

SharedPointer
shared_area_alloc(SharedArea *area, Size size, bool required)
{
	AreaControl *control = area->control;
	SharedPointer pointer;
	bool runs_low;

	size = CACHELINEALIGN(Max(size, 1));
	pointer = carve(control, size, required, &runs_low);
	if (pointer != 0 && !(runs_low && LWLockConditionalAcquire(&control->growth, LW_EXCLUSIVE)))
		return pointer;

	if (pointer == 0)
		LWLockAcquire(&control->growth, LW_EXCLUSIVE);
	else if (!control->is_exhausted)
		grow(area, size);
	while (pointer == 0 && (pointer = carve(control, size, required, &runs_low)) == 0 &&
		   (required || !control->is_exhausted))
	{
		if (control->is_exhausted)
			overdraw(area, size);
		else
			grow(area, size);
	}
	LWLockRelease(&control->growth);
	return pointer;
}

Size
shared_area_max_common(const SharedArea *area)
{
	return area->control->max_common;
}

SharedPointer
shared_area_alloc_common(SharedArea *area, Size size)
{
	AreaControl *control = area->control;
	SharedPointer pointer = size < FIRST_STEP ? shared_area_alloc(area, size, false) : 0;
	dsm_segment *segment;

	/* Several may make their segments at once.  None can be empty. */
	size = Max(size, 1);
	if (pointer != 0 || size > spare_space() / 2 || (segment = try_create_segment(size)) == NULL)
		return pointer;

	LWLockAcquire(&control->growth, LW_EXCLUSIVE);
	if (control->nextents < MAX_EXTENTS / 2 && add_segment(area, segment, size, size))
		pointer = (uint64) control->nextents << OFFSET_BITS;
	else
		dsm_detach(segment);
	LWLockRelease(&control->growth);
	return pointer;
}

static char *
map_file(AreaControl *control, int index)
{
	char name[16];
	File file;
	char *address = MAP_FAILED;

	pg_ltoa(index, name);
	file = FileSetOpen(&control->files.fs, name, O_RDWR);
	if (file > 0)
		address = mmap(NULL, control->extents[index].size, PROT_READ | PROT_WRITE, MAP_SHARED,
					   FileGetRawDesc(file), 0);
	if (address == MAP_FAILED)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not map temporary file: %m"));
	FileClose(file);
	return address;
}

static char *
map_segment(dsm_handle handle)
{
	dsm_segment *segment = dsm_attach(handle);

	if (segment == NULL)
		elog(ERROR, "could not attach to a segment of the shared area");
	dsm_pin_mapping(segment);
	return dsm_segment_address(segment);
}

void *
shared_area_address(SharedArea *area, SharedPointer pointer)
{
	int index = (int) (pointer >> OFFSET_BITS) - 1;

	if (pointer == 0)
		return NULL;
	if (unlikely(area->addresses[index] == NULL))
	{
		dsm_handle handle = area->control->extents[index].handle;

		area->addresses[index] =
			handle == DSM_HANDLE_INVALID ? map_file(area->control, index) : map_segment(handle);
	}
	return area->addresses[index] + (pointer & ((UINT64CONST(1) << OFFSET_BITS) - 1));
}

SharedPointer
shared_area_pointer(const SharedArea *area, const char *address)
{
	for (int i = 0; address != NULL && i < MAX_EXTENTS; i++)
	{
		Size offset = (uintptr_t) address - (uintptr_t) area->addresses[i];

		if (area->addresses[i] && offset < area->control->extents[i].size)
			return ((uint64) (i + 1) << OFFSET_BITS) + offset;
	}
	Assert(address == NULL);
	return 0;
}

/* A callback that does nothing is a mark on the statement, which goes when the statement does. */
static void
enrollment(void *unused)
{
}

void
allowance_enroll(const EState *estate)
{
	MemoryContextCallback *mark = MemoryContextAlloc(estate->es_query_cxt, sizeof(*mark));

	*mark = (MemoryContextCallback){.func = enrollment};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, mark);
}

Size
allowance_of_one_node(const EState *estate)
{
	int nnodes = 0;

	for (MemoryContextCallback *mark = estate->es_query_cxt->reset_cbs; mark; mark = mark->next)
		nnodes += mark->func == enrollment;
	return (Size) skewsalt_max_shared_memory * 1024 / Max(nnodes, 1);
}
