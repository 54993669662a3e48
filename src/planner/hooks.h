/*
 * hooks.h
 *	  Brings the salted paths into the planner.
 */
#ifndef SKEWSALT_PLANNER_HOOKS_H
#define SKEWSALT_PLANNER_HOOKS_H

extern void install_path_hooks(void);

#endif
