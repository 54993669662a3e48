/*
 * fingerprints.h
 *	  Finds, among the many build rows of one key, those whose fingerprints suit a probe row's.
 */
#ifndef SKEWSALT_JOIN_FINGERPRINTS_H
#define SKEWSALT_JOIN_FINGERPRINTS_H

#include "join/join_table.h"
#include "join/marks.h"

typedef struct Fingerprints Fingerprints;

/* Returns NULL if the plan has no search_cond. */
extern Fingerprints *fingerprints_create(const JoinPlan *plan, JoinInput *const *inputs);

/* These are like range_search_start() and range_search_next(). */
extern void fingerprints_start(Fingerprints *prints, JoinTable *table, const Selection *rows,
							   uint32 *links);
extern int fingerprints_next(Fingerprints *prints, const JoinTable *table, RowIndex probe_row,
							 uint32 *link, Marks skipped, BuildRow *rows, int max_rows);

#endif
