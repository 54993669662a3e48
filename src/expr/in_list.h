/*
 * in_list.h
 *	  IN and NOT IN, or = ANY and <> ALL, where every row has the same list.
 */
#ifndef SKEWSALT_EXPR_IN_LIST_H
#define SKEWSALT_EXPR_IN_LIST_H

#include "nodes/primnodes.h"

#include "batch/batch.h"

typedef struct InList InList;

/*
 * Returns NULL unless the test is one of these, on a type whose keys have a kernel.  It also does
 * for a constant list that core would hash, if that is too long for the memory budget.
 */
extern InList *in_list_create(const ScalarArrayOpExpr *test);

/* The array must last until one with another version is loaded. */
extern void in_list_load(InList *list, NullableDatum array, uint64 version);

/* The most work that testing so many rows can now take, apart from reading them: see work.h. */
extern double in_list_cost(const InList *list, int nrows);
extern void in_list_test(InList *list, Column values, const Selection *selection, Column result);

#endif
