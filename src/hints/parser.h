/*
 * parser.h
 *	  Turns the inside of a hint comment into hints.
 */
#ifndef SKEWSALT_HINTS_PARSER_H
#define SKEWSALT_HINTS_PARSER_H

#include "hints/hint.h"

/* Returns a list of Hint for the comments of a query block, and warns of everything else in them.
 */
extern List *parse_hints(List *comments);

/* Warns of our hints in a comment that does not follow SELECT.  The rest may be pg_hint_plan's. */
extern void warn_of_misplaced_hints(const char *comment);

#endif
