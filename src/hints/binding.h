/*
 * binding.h
 *	  Finds the query block and the relations that each of a statement's hints speaks of.
 */
#ifndef SKEWSALT_HINTS_BINDING_H
#define SKEWSALT_HINTS_BINDING_H

#include "hints/statement_hints.h"

/* Changes the query, as statement_hints.c tells.  Returns NULL if there is no usable hint. */
extern StatementHints *bind_hints(Query *query, const char *source);

#endif
