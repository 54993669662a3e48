/*
 * budget.h
 *	  How one participant of one node divides its memory.
 */
#ifndef SKEWSALT_EXCHANGE_BUDGET_H
#define SKEWSALT_EXCHANGE_BUDGET_H

#include "miscadmin.h"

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

	/* The shares leave a twentieth for the file buffer and the bookkeeping. */
	return (Budget){.total = total,
					.store = total / 20 * 7,
					.staging = total / 20 * 3,
					.tables = total / 20 * 9};
}

#endif
