/*
 * exchange.c
 *	  A partitioned row store: every participant writes to it, and later any may read it.
 *
 * A writer fills a private chunk for each partition, and hands it to the store when it is full.
 * Each chunk names the one before it, so the directory stays the same size however much is spilled.
 */
#include "postgres.h"

#include "utils/memdebug.h"
#include "utils/memutils.h"

#include "runtime/exchange.h"
#include "settings.h"

#define MIN_CHUNK_SIZE ((Size) 256)
#define MAX_CHUNK_SIZE ((Size) 16 * 1024)

/* Fewer partitions are better than chunks smaller than this. */
#define WORTHWHILE_CHUNK_SIZE ((Size) 2048)

/* Until a store holds so much, larger chunks cost more in page faults than they save. */
#define SMALL_STORE_BYTES ((Size) 4 * 1024 * 1024)

/* A partition of this many rows has a hash table that fits in the cache. */
#define PARTITION_ROWS 32768

#define MIN_PARTITIONS 8

typedef struct SharedPartition
{
	slock_t mutex;
	Partition contents;
} SharedPartition;

typedef struct StagedChunk
{
	char *start;
	uint32 used;
	uint32 capacity; /* zero until first needed */
	uint32 nrows;
} StagedChunk;

int
choose_partition_count(Budget budget, double nrows, int nexchanges)
{
	int count = USUAL_PARTITIONS;

	while (count < MAX_PARTITIONS && (double) count * PARTITION_ROWS * 2 < nrows)
		count *= 2;
	while (count > MIN_PARTITIONS && WORTHWHILE_CHUNK_SIZE * count * nexchanges > budget.staging)
		count /= 2;
	return count;
}

static void
init_partitions(void *object, Size size)
{
	SharedPartition *partitions = object;

	for (Size i = 0; i < size / sizeof(SharedPartition); i++)
		SpinLockInit(&partitions[i].mutex);
}

Exchange *
exchange_create(Store *store, RowLayout *layout, int npartitions, int nexchanges)
{
	Exchange *exchange = palloc0(sizeof(Exchange));

	exchange->store = store;
	exchange->layout = layout;
	exchange->npartitions = npartitions;
	exchange_set_open_partitions(exchange, nexchanges * npartitions);
	exchange->partitions = team_object(store->team, "exchange",
									   npartitions * sizeof(SharedPartition), init_partitions);
	exchange->staged = palloc0(npartitions * sizeof(StagedChunk));

	/* Small blocks make each chunk an allocation of its own, which is not rounded up. */
	exchange->staging =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt staging", ALLOCSET_SMALL_SIZES);
	return exchange;
}

void
exchange_set_open_partitions(Exchange *exchange, int count)
{
	Size share = exchange->store->team->shared->budget.staging / count;

	exchange->chunk_size = MAXALIGN_DOWN(Min(Max(share, MIN_CHUNK_SIZE), MAX_CHUNK_SIZE));
}

static void
publish_chunk(Exchange *exchange, int index)
{
	StagedChunk *staged = &exchange->staged[index];
	SharedPartition *partition = &exchange->partitions[index];
	ChunkHeader *header = (ChunkHeader *) staged->start;
	ChunkRef chunk;

	if (staged->nrows == 0)
		return;
	chunk = store_reserve(exchange->store, MAXALIGN(staged->used));
	header->nrows = staged->nrows;

	SpinLockAcquire(&partition->mutex);
	header->next = partition->contents.rows.chunk;
	partition->contents.rows.chunk = chunk;
	partition->contents.rows.nrows += staged->nrows;
	partition->contents.nchunks++;
	partition->contents.bytes += chunk.size;
	partition->contents.spilled_bytes += chunk.file == IN_MEMORY ? 0 : chunk.size;
	SpinLockRelease(&partition->mutex);

	/* Slack that was left for alignment is never read. */
	VALGRIND_MAKE_MEM_DEFINED(staged->start, chunk.size);
	store_write(exchange->store, chunk, staged->start);
	staged->used = sizeof(ChunkHeader);
	staged->nrows = 0;
}

static void
allocate_chunk(Exchange *exchange, StagedChunk *staged, Size capacity)
{
	if (staged->start)
		pfree(staged->start);
	*staged = (StagedChunk){.start = MemoryContextAlloc(exchange->staging, capacity),
							.used = sizeof(ChunkHeader),
							.capacity = capacity};
}

static Size
chunk_size_for(const Exchange *exchange, Size row_size)
{
	const Store *store = exchange->store;
	bool is_small = store->memory_used < SMALL_STORE_BYTES && store->file_size == 0 &&
					store->memory_limit >= SMALL_STORE_BYTES &&
					row_size < WORTHWHILE_CHUNK_SIZE / 8;

	return Min(exchange->chunk_size, is_small ? WORTHWHILE_CHUNK_SIZE : MAX_CHUNK_SIZE);
}

/* A row larger than a chunk gets one of its own, which is not kept. */
static void
write_large_row(Exchange *exchange, const Column *columns, RowIndex row, Size size, int partition)
{
	StagedChunk *staged = &exchange->staged[partition];
	char *stored;

	allocate_chunk(exchange, staged, MAXALIGN(sizeof(ChunkHeader) + size));
	stored = staged->start + staged->used;
	rows_encode(exchange->layout, columns, &row, 1, &size, &stored);
	staged->used += size;
	staged->nrows = 1;
	publish_chunk(exchange, partition);

	pfree(staged->start);
	*staged = (StagedChunk){0};
}

void
exchange_write(Exchange *exchange, const Column *columns, const Selection *selection,
			   const PartitionIndex *partitions)
{
	const RowIndex *rows = selection->rows;
	int count = selection->count;
	Size sizes[BATCH_ROWS];
	char *stored[BATCH_ROWS];
	int encoded = 0;

	rows_measure(exchange->layout, columns, rows, count, sizes);

	/* Rows get their places first, and are then written a column at a time. */
	for (int i = 0; i < count; i++)
	{
		int partition = partitions[rows[i]];
		StagedChunk *staged = &exchange->staged[partition];

		if (unlikely(staged->used + sizes[i] > staged->capacity))
		{
			rows_encode(exchange->layout, columns, rows + encoded, i - encoded, sizes + encoded,
						stored + encoded);
			encoded = i;
			publish_chunk(exchange, partition);

			if (sizeof(ChunkHeader) + sizes[i] > exchange->chunk_size)
			{
				write_large_row(exchange, columns, rows[i], sizes[i], partition);
				encoded++;
				continue;
			}
			if (staged->capacity < chunk_size_for(exchange, sizes[i]))
				allocate_chunk(exchange, staged, chunk_size_for(exchange, sizes[i]));
		}
		stored[i] = staged->start + staged->used;
		staged->used += sizes[i];
		staged->nrows++;
		prefetch(stored[i] + PG_CACHE_LINE_SIZE);
	}
	rows_encode(exchange->layout, columns, rows + encoded, count - encoded, sizes + encoded,
				stored + encoded);
}

void
exchange_seal(Exchange *exchange)
{
	for (int i = 0; i < exchange->npartitions; i++)
		publish_chunk(exchange, i);
	store_flush(exchange->store);

	meter_note_memory(exchange->store->team->meter);
	MemoryContextReset(exchange->staging);
	memset(exchange->staged, 0, exchange->npartitions * sizeof(StagedChunk));
}

Partition
exchange_partition(const Exchange *exchange, int partition)
{
	return exchange->partitions[partition].contents;
}

Partition
exchange_take(Exchange *exchange, int partition)
{
	Partition taken = exchange_partition(exchange, partition);

	exchange->partitions[partition].contents = (Partition){0};
	return taken;
}

Size
partition_value_size(const Exchange *exchange, Partition partition)
{
	if (!exchange->layout->varies || partition.rows.nrows == 0)
		return 0;
	return partition.bytes / partition.rows.nrows + 1 - exchange->layout->fixed_size;
}

static int
compare_by_size(const void *a, const void *b, void *sizes)
{
	PartitionIndex left = *(const PartitionIndex *) a;
	PartitionIndex right = *(const PartitionIndex *) b;
	uint64 left_size = ((const uint64 *) sizes)[left];
	uint64 right_size = ((const uint64 *) sizes)[right];

	if (left_size != right_size)
		return left_size > right_size ? -1 : 1;
	return left - right;
}

int
order_by_size(const uint64 *sizes, int npartitions, PartitionIndex *order)
{
	int count = 0;

	for (int i = 0; i < npartitions; i++)
	{
		if (sizes[i] > 0)
			order[count++] = i;
	}
	qsort_arg(order, count, sizeof(PartitionIndex), compare_by_size, unconstify(uint64 *, sizes));
	return count;
}

uint64
oversize_limit(const uint64 *bytes, int npartitions)
{
	PartitionIndex *order;
	uint64 median = 0;

	if (!skewsalt_adaptive || skewsalt_salt_buckets == 1)
		return PG_UINT64_MAX;

	order = palloc(npartitions * sizeof(PartitionIndex));
	if (order_by_size(bytes, npartitions, order) > npartitions / 2)
		median = bytes[order[npartitions / 2]];
	pfree(order);
	return (uint64) Max(skewsalt_split_factor * (double) median, skewsalt_split_min_size * 1024.0);
}
