/*
 * infallible.h
 *	  Tells whether evaluating something on rows that nobody asked about is harmless.
 */
#ifndef SKEWSALT_BATCH_INFALLIBLE_H
#define SKEWSALT_BATCH_INFALLIBLE_H

#include "nodes/pg_list.h"

/*
 * For an expression or a Query, before or after planning: false only if no row can make it raise an
 * error, and the same rows always give the same result.
 */
extern bool may_fail(Node *node);

/* Whether the operator itself cannot fail on these operands' values. */
extern bool is_total_operator(Oid opno, List *args);

/* Whether the node is a call that fails on any text, because of its collation. */
extern bool has_unusable_collation(const Node *node);

#endif
