/*
 * cutoff.h
 *	  Drops rows that have N rows before them in the order of one key.
 */
#ifndef SKEWSALT_SORT_CUTOFF_H
#define SKEWSALT_SORT_CUTOFF_H

#include "sort/sort_keys.h"

typedef struct CutoffRule
{
	int rank;		 /* N */
	SortKey *key;	 /* NULL if all rows tie */
	bool dense;		 /* equal rows count as one */
	bool drops_ties; /* one of them is as good as another */
} CutoffRule;

/* A cutoff is that many bytes, which start as zeros. */
extern Size cutoff_size(const CutoffRule *rule);

/*
 * Notes the selected rows, each in cutoffs[row], and appends to the kept ones those that may still
 * be among the first N there.
 */
extern void cutoff_filter(const CutoffRule *rule, char *const *cutoffs, const Column *columns,
						  const Selection *rows, Selection *kept);

#endif
