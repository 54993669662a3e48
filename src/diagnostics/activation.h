/*
 * activation.h
 *	  Whether new connections to this database load the library.
 */
#ifndef SKEWSALT_DIAGNOSTICS_ACTIVATION_H
#define SKEWSALT_DIAGNOSTICS_ACTIVATION_H

extern bool is_activated(void);

/* Makes DROP EXTENSION undo activate(). */
extern void install_drop_hook(void);

#endif
