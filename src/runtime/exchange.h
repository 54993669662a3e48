/*
 * exchange.h
 *	  A partitioned row store: every participant writes to it, and later any may read it.
 */
#ifndef SKEWSALT_RUNTIME_EXCHANGE_H
#define SKEWSALT_RUNTIME_EXCHANGE_H

#include "common/hashfn.h"

#include "runtime/rows.h"
#include "runtime/store.h"

/* Enough to share the work evenly, and to survive an estimate that is far too low. */
#define USUAL_PARTITIONS 128
#define MAX_PARTITIONS 1024

typedef uint16 PartitionIndex;

/* Chunks of a partition are chained from the newest to the oldest. */
typedef struct ChunkHeader
{
	ChunkRef next;
	uint64 nrows;
} ChunkHeader;

/* Consecutive rows of one partition.  It means the same to every participant. */
typedef struct Run
{
	ChunkRef chunk;
	uint64 skip; /* rows of that chunk that precede the run */
	uint64 nrows;
} Run;

typedef struct Partition
{
	Run rows;
	uint64 nchunks;
	uint64 bytes;
	uint64 spilled_bytes;
} Partition;

typedef struct Exchange
{
	Store *store;
	RowLayout *layout;
	int npartitions;
	Size chunk_size;
	struct SharedPartition *partitions;
	struct StagedChunk *staged;
	MemoryContext staging;
} Exchange;

/* How finely to partition this many rows, if the staging budget serves nexchanges at once. */
extern int choose_partition_count(Budget budget, double nrows, int nexchanges);

/* Calls team_object(), so every participant must create the same exchanges in the same order. */
extern Exchange *exchange_create(Store *store, RowLayout *layout, int npartitions, int nexchanges);

/* Promises that only so many partitions are written until the next seal, which allows larger
 * chunks. */
extern void exchange_set_open_partitions(Exchange *exchange, int count);

/* Writes the selected rows, each to partitions[row]. */
extern void exchange_write(Exchange *exchange, const Column *columns, const Selection *selection,
						   const PartitionIndex *partitions);

/* Publishes what this participant wrote.  It may write more afterwards. */
extern void exchange_seal(Exchange *exchange);

/* Valid once every writer has sealed.  exchange_take() also empties the partition. */
extern Partition exchange_partition(const Exchange *exchange, int partition);
extern Partition exchange_take(Exchange *exchange, int partition);

/* The mean bytes of by-reference values in a row of the partition, rounded up. */
extern Size partition_value_size(const Exchange *exchange, Partition partition);

/* The size above which one of these partitions is split; PG_UINT64_MAX if none is to be. */
extern uint64 oversize_limit(const uint64 *bytes, int npartitions);

/* The partitions that are not empty, largest first; the same list in every participant. */
extern int order_by_size(const uint64 *sizes, int npartitions, PartitionIndex *order);

/* runs.c */
typedef struct RunReader
{
	Store *store;
	const RowLayout *layout;
	Run rest;		/* what lies past the current chunk */
	char *next_row; /* of the current chunk */
	uint64 chunk_rows_left;

	char *buffer;
	Size buffer_size;
	Size batch_bytes;
	Size opened_bytes;	/* of the chunks that the current rows are in */
	bool has_read_file; /* if not, the current rows' values last as long as the store */

	char *stored[BATCH_ROWS]; /* the rows last read */
	Batch *batch;
} RunReader;

extern RunReader *run_reader_create(const RowLayout *layout);
extern void run_reader_start(RunReader *reader, Store *store, Run run);

/* Returns the next rows, whose addresses are in stored[], or NULL at the end. */
extern Batch *run_reader_next(RunReader *reader);

/*
 * Removes and returns the first rows of a run: at most max_rows, from at most max_bytes of chunks.
 * It returns at least one row.
 */
extern Run run_cut(Store *store, Run *run, uint64 max_rows, Size max_bytes);

/*
 * Unlike an exchange, this keeps the rows in order.  The columns may be of any
 * length. Others may read them after a store_flush() and a barrier.
 */
extern Run run_write(Store *store, const RowLayout *layout, const Column *columns, uint32 nrows);

/* Where a key's rows go.  Each salt value moves them on by one partition. */
static inline PartitionIndex
partition_of(uint32 hash, uint32 salt, int npartitions)
{
	uint32 partition = (((uint64) hash * npartitions) >> 32) + salt;

	Assert(npartitions > 0);
	return partition < (uint32) npartitions ? partition : partition % npartitions;
}

/* Spreads the keys that shared a partition at the depths above. */
static inline uint32
hash_at_depth(uint32 hash, int depth)
{
	return depth == 0 ? hash : murmurhash32(hash + depth * 0x9E3779B9U);
}

#endif
