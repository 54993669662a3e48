/*
 * cte_store.h
 *	  The rows of a shared CTE, which outlast the Gather that made them.
 */
#ifndef SKEWSALT_CTE_CTE_STORE_H
#define SKEWSALT_CTE_CTE_STORE_H

#include "runtime/exchange.h"
#include "scan/input.h"

/* The member number of a worker that only reads. */
#define CTE_READER (-1)

/* All that a worker needs to find the rows. */
typedef struct CteHandle
{
	dsm_handle segment;	  /* DSM_HANDLE_INVALID if they are in the leader's own memory */
	SharedPointer chunks; /* once it is complete: a Run for each, in the order of writing */
	uint64 nchunks;
} CteHandle;

/* One process's view. */
typedef struct CteStore
{
	CteHandle handle;
	Store *store;
	Exchange *exchange; /* of one partition */
	MemoryContext context;
} CteStore;

/* With no participants, or if the server has no segment to spare, only this process can use it. */
extern CteStore *cte_store_create(const EState *estate, RowLayout *layout, int participants);
extern CteStore *cte_store_attach(CteHandle handle, RowLayout *layout, int member);

/* Adds all of the input's rows. */
extern void cte_store_write(CteStore *rows, BatchInput *input);

/* The leader calls this when all have written.  It returns the totals. */
extern Partition cte_store_complete(CteStore *rows);

extern void cte_store_close(CteStore *rows);

static inline Run
cte_store_chunk(const CteStore *rows, uint64 number)
{
	return ((const Run *) team_address(rows->store->team, rows->handle.chunks))[number];
}

#endif
