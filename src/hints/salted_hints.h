/*
 * salted_hints.h
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#ifndef SKEWSALT_HINTS_SALTED_HINTS_H
#define SKEWSALT_HINTS_SALTED_HINTS_H

extern void install_salted_hints(void);

#endif
