/*
 * rank_limit.h
 *	  Drops rows that cannot be among the first of their partition.
 *
 * Neither step need be exact, as the node's filter has the last word.  Both keep every row that is
 * within the limit, and so every row that precedes one.  That keeps the ranks of those rows right,
 * and those of the other rows above the limit.
 */
#ifndef SKEWSALT_WINDOW_RANK_LIMIT_H
#define SKEWSALT_WINDOW_RANK_LIMIT_H

#include "batch/group_table.h"
#include "stats/hot_set.h"
#include "window/window_plan.h"

/* Keeps the table in the cache. */
#define MAX_PARTITIONS_TRACKED 32768

typedef struct Cutoffs Cutoffs;

extern bool cutoffs_apply(const WindowPlan *plan);

/* The shape is that of the partition's keys. */
extern Cutoffs *cutoffs_create(const WindowPlan *plan, SortKeys *keys, GroupShape shape,
							   Size memory);
extern void cutoffs_release(Cutoffs *cutoffs);

/* Before the rows are stored. */
extern void cutoffs_filter_input(Cutoffs *cutoffs, const Column *columns, const uint32 *hashes,
								 const HotSet *hot, Selection *selection);

/* Before they are sorted.  The first returns false once the second has proved not to pay. */
extern bool cutoffs_begin_piece(Cutoffs *cutoffs);
extern void cutoffs_filter_piece(Cutoffs *cutoffs, const Column *columns, Selection *selection);

#endif
