/*
 * hashable.h
 *	  Whether hashing finds the same equal values as sorting does.
 */
#ifndef SKEWSALT_BATCH_HASHABLE_H
#define SKEWSALT_BATCH_HASHABLE_H

#include "nodes/pg_list.h"

/* For an expression whose equality operator claims to be hashable. */
extern bool hash_agrees_with_equality(const Node *expr);

/* As grouping_is_hashable(), with that check too.  The clauses refer to the target list. */
extern bool clauses_hash_exactly(List *clauses, List *tlist);

#endif
