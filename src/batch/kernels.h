/*
 * kernels.h
 *	  Builtin functions that run over a whole column at a time.
 */
#ifndef SKEWSALT_BATCH_KERNELS_H
#define SKEWSALT_BATCH_KERNELS_H

#include "batch/batch.h"

/*
 * Computes a strict function for the first nrows rows, whose nulls are already set in result.
 * Kernels never raise an error.  They return false where the function might, or where the result
 * does not fit in result_length bytes, and the caller lets core evaluate that batch.
 */
typedef bool (*Kernel)(Column result, const Datum *left, const Datum *right, int nrows,
					   int result_length);

/* Returns NULL if the function has no kernel. */
extern Kernel find_kernel(Oid function, Oid collation);

#endif
