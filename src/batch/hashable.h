/*
 * hashable.h
 *	  Whether hashing finds the same equal values as sorting does.
 *
 * Every node that hashes a key must ask here first.
 */
#ifndef SKEWSALT_BATCH_HASHABLE_H
#define SKEWSALT_BATCH_HASHABLE_H

#include "nodes/primnodes.h"

/* For an expression whose equality operator claims to be hashable. */
extern bool hash_agrees_with_equality(const Node *expr);

/* As grouping_is_hashable(), with that check too.  The clauses refer to the target list. */
extern bool clauses_hash_exactly(List *clauses, List *tlist);

/* Whether the clause is an equality that is never true for NULL, and can be hashed. */
extern bool is_hashable_equality(const Node *clause);

/* False if equal values can differ, as 1.0 and 1.00 do. */
extern bool equal_values_are_identical(Oid type, int32 typmod, Oid collation);

#endif
