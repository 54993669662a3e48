/*
 * executor_hooks.h
 *	  Owns core's executor hooks.
 */
#ifndef SKEWSALT_EXECUTOR_HOOKS_H
#define SKEWSALT_EXECUTOR_HOOKS_H

extern void install_executor_hooks(void);

#endif
