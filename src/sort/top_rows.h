/*
 * top_rows.h
 *	  Keeps the first N of any number of rows.
 */
#ifndef SKEWSALT_SORT_TOP_ROWS_H
#define SKEWSALT_SORT_TOP_ROWS_H

#include "batch/key_filter.h"
#include "runtime/exchange.h"
#include "sort/sort_keys.h"

typedef struct TopRows TopRows;

/* Else all rows are stored.  As their estimate may be low, a top that work_mem holds is kept. */
static inline bool
keeps_top_rows(double wanted, double rows)
{
	return wanted <= Max(rows / 16, Min(work_mem, 4096) * 4);
}

/*
 * The keys are the rows' first columns.  With ties, it also keeps the rows that equal the Nth.  The
 * filter drops values of the first key that sort after the Nth row's so far.
 */
extern TopRows *top_rows_create(const RowLayout *layout, SortKeys *keys, bool with_ties,
								KeyFilter **filter);

/* Begins a scan, which may also use the memory of the store, as that is still empty. */
extern void top_rows_start(TopRows *top, uint64 count, Team *team);
extern void top_rows_add(TopRows *top, const Column *columns, Selection *rows);

/* Writes the first rows to the exchange's only partition, and ends the scan. */
extern void top_rows_finish(TopRows *top, Exchange *exchange);

#endif
