/*
 * work.h
 *	  Prices for the work that is counted while a batch is evaluated.
 *
 * They are nanoseconds, very roughly.  Counting instead of timing gives the same rows the same
 * treatment in every run.
 */
#ifndef SKEWSALT_EXPR_WORK_H
#define SKEWSALT_EXPR_WORK_H

#include "kernels/kernels.h"

/* For each row. */
#define STEP_COST 2
#define HASH_COST 6
#define CORE_COST 50

/*
 * What it costs at most to read the selected rows' varlenas, which may be decimals.  This detoasts
 * none.  A sample of the rows is enough for an estimate, but misses a rare large value.
 */
extern double reading_cost(Operand values, const Selection *rows, bool sample);

#endif
