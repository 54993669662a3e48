/*
 * limb_sum.h
 *	  An exact sum of numerics of any size.
 */
#ifndef SKEWSALT_BATCH_LIMB_SUM_H
#define SKEWSALT_BATCH_LIMB_SUM_H

#include "batch/decimal.h"

/* A varlena, so that it can travel as a partial state.  NULL is an empty sum. */
typedef struct LimbSum LimbSum;

/* These may move the sum, within that context.  All the weights together must fit in an int64. */
extern void limb_sum_add(LimbSum **sum, Datum numeric, int64 weight, MemoryContext context);
extern void limb_sum_add_units(LimbSum **sum, int128 units, int places, MemoryContext context);
extern void limb_sum_merge(LimbSum **sum, Datum other, MemoryContext context);

/* Adds the part's value times sign, and leaves it only its scale and whether it is finite. */
extern void limb_sum_take_digits(LimbSum **sum, LimbSum **part, int sign, MemoryContext context);

extern Datum limb_sum_result(const LimbSum *sum);

#endif
