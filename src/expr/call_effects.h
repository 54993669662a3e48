/*
 * call_effects.h
 *	  What one node of an expression can do.
 */
#ifndef SKEWSALT_EXPR_CALL_EFFECTS_H
#define SKEWSALT_EXPR_CALL_EFFECTS_H

#include "expr/effects.h"

/* Apart from evaluating its arguments, and as if those came from a row. */
extern Effects call_effects(Node *node);

/* As core's func_volatile(), but faster. */
extern char volatility_of(Oid function);

/* Whether a call of it has EFFECT_CHANGES_SETTING.  It suits check_functions_in_node(). */
extern bool may_change_setting(Oid function, void *unused);

/* Times and intervals are in seconds.  NaN for a type that is neither those nor a number. */
extern double as_number(Oid type, Datum value);

/* Whether it is a number that is written in the query, and is at least the given one. */
extern bool is_constant_at_least(Node *node, double least);

#endif
