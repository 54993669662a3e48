/*
 * key_hash.h
 *	  Hashes either side of some equalities, a row at a time.
 */
#ifndef SKEWSALT_SUBQUERY_KEY_HASH_H
#define SKEWSALT_SUBQUERY_KEY_HASH_H

#include "nodes/execnodes.h"

/* Whether the clause is an equality that is never true for NULL, and can be hashed. */
extern bool is_hashable_equality(const Node *clause);

/* An expression for the hash of a value that stands on that side of the equality: 0 or 1. */
extern Expr *make_hash_call(const OpExpr *equality, int side, Expr *value);

/* Compiles expressions whose Vars read ecxt_scantuple, whatever kind of slot that is. */
extern List *compile_unbound(List *exprs);

/* Combines compiled hash calls.  Returns false if a value is NULL, and so equals nothing. */
extern bool hash_key(List *hash_calls, ExprContext *context, uint32 *hash);

#endif
