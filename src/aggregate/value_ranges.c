/*
 * value_ranges.c
 *	  Cuts the values of hot groups into ranges of about equal size, the same for the whole team.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "aggregate/value_ranges.h"

#define MIN_SAMPLES_PER_RANGE 4

typedef struct SharedRanges
{
	int count;
	char bounds[FLEXIBLE_ARRAY_MEMBER]; /* from datumSerialize() */
} SharedRanges;

ValueRanges *
value_ranges_create(Team *team, SortSupport order, ColumnType type)
{
	ValueRanges *ranges = palloc0(sizeof(ValueRanges));

	ranges->team = team;
	ranges->order = order;
	ranges->type = type;
	ranges->published = team_object(team, "value ranges", sizeof(pg_atomic_uint64), clear_atomics);
	return ranges;
}

static int
compare_samples(const void *a, const void *b, void *order)
{
	return compare_values(order, *(const Datum *) a, *(const Datum *) b);
}

static SharedPointer
propose_ranges(ValueRanges *ranges, Datum *sample, int nsampled, int count)
{
	ColumnType type = ranges->type;
	Size size = sizeof(SharedRanges);
	SharedPointer proposal;
	SharedRanges *shared;
	char *next;

	qsort_arg(sample, nsampled, sizeof(Datum), compare_samples, ranges->order);
	for (int i = 1; i < count; i++)
		size += datumEstimateSpace(sample[i * nsampled / count], false, type.by_value, type.length);

	proposal = team_alloc(ranges->team, size);
	shared = team_address(ranges->team, proposal);
	shared->count = count;
	next = shared->bounds;
	for (int i = 1; i < count; i++)
		datumSerialize(sample[i * nsampled / count], false, type.by_value, type.length, &next);
	return proposal;
}

void
value_ranges_agree(ValueRanges *ranges, Datum *sample, int nsampled, int max_ranges)
{
	int count = Max(Min(nsampled / MIN_SAMPLES_PER_RANGE, max_ranges), 1);
	SharedPointer agreed = pg_atomic_read_u64(ranges->published);
	SharedRanges *shared;
	char *next;
	bool isnull;

	if (agreed == 0)
	{
		SharedPointer proposal = propose_ranges(ranges, sample, nsampled, count);

		if (pg_atomic_compare_exchange_u64(ranges->published, &agreed, proposal))
			agreed = proposal;
	}
	pg_read_barrier();

	shared = team_address(ranges->team, agreed);
	ranges->count = shared->count;
	ranges->bounds = palloc(ranges->count * sizeof(Datum));
	next = shared->bounds;
	for (int i = 1; i < ranges->count; i++)
		ranges->bounds[i - 1] = datumRestore(&next, &isnull);
}
