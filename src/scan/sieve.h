/*
 * sieve.h
 *	  Applies a scan's conditions and key filters to a batch, in the order that costs least.
 */
#ifndef SKEWSALT_SCAN_SIEVE_H
#define SKEWSALT_SCAN_SIEVE_H

#include "batch/key_filter.h"
#include "expr/expr.h"
#include "scan/deformer.h"

typedef struct Sieve Sieve;

/*
 * With a deformer, the sieve fills each column when it is first needed, and in the end the output
 * columns.  Without one, its batches must come with their columns filled.
 */
extern Sieve *sieve_create(Deformer *deformer, Bitmapset *output_columns);

/*
 * Conditions are added in core's order, and before any filter.  Adding a filter again does nothing.
 */
extern void sieve_add_condition(Sieve *sieve, Evaluator *evaluator, Expr *condition);
extern void sieve_add_key_filter(Sieve *sieve, int column, KeyFilter *filter);

/* Whether a condition might raise an error on some row. */
extern bool sieve_can_fail(const Sieve *sieve);

/* Goes back to core's order, since new parameters may make a condition fail. */
extern void sieve_rescan(Sieve *sieve);

/* Selects the rows that pass.  Returns how many the conditions removed. */
extern int sieve_apply(Sieve *sieve, const Batch *batch, Selection *passed);

#endif
