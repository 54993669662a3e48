/*
 * hooks.h
 *	  Brings hints into the planner.
 */
#ifndef SKEWSALT_HINTS_HOOKS_H
#define SKEWSALT_HINTS_HOOKS_H

/* Must follow the hooks that add salted paths, since hints have the last word. */
extern void install_hint_hooks(void);

#endif
