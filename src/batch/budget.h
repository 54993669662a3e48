/*
 * budget.h
 *	  How one participant of one node divides its memory.
 */
#ifndef SKEWSALT_BATCH_BUDGET_H
#define SKEWSALT_BATCH_BUDGET_H

#include "miscadmin.h"

/* For batches, readers and sketches, whose size does not depend on the budget. */
#define FIXED_MEMORY ((Size) 1024 * 1024)

typedef struct Budget
{
	Size total;
	Size store;	  /* rows kept in memory; the rest go to a file */
	Size staging; /* chunks being filled, one for each partition */
	Size tables;  /* hash tables, aggregate states and sorts */
} Budget;

static inline Budget
memory_budget(void)
{
	Size total = get_hash_memory_limit();
	Size shared_out = total - total / 32 - Min(total / 5 * 2, FIXED_MEMORY);

	/* Besides the fixed memory, 1/32 of the total is held back for the file buffer. */
	return (Budget){.total = total,
					.store = shared_out / 20 * 7,
					.staging = shared_out / 20 * 3,
					.tables = shared_out / 20 * 10};
}

#endif
