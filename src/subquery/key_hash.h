/*
 * key_hash.h
 *	  Evaluates either side of some equalities for one row, and hashes it as batch/keys.c does.
 */
#ifndef SKEWSALT_SUBQUERY_KEY_HASH_H
#define SKEWSALT_SUBQUERY_KEY_HASH_H

#include "nodes/execnodes.h"

#include "batch/keys.h"

/* A value that stands on that side of the equality, in a form that a plan can hold. */
extern List *make_key_part(const OpExpr *equality, KeySide side, Expr *value);

/* The parts' Vars read ecxt_scantuple, whatever kind of slot that is. */
extern List *compile_key(List *parts);

/* Returns false if a value is NULL, and so equals nothing. */
extern bool hash_key(List *compiled, ExprContext *context, uint32 *hash);

#endif
