/*
 * settings_watch.h
 *	  Tells a node that what it remembers was computed under other settings, or for another role.
 */
#ifndef SKEWSALT_RUNTIME_SETTINGS_WATCH_H
#define SKEWSALT_RUNTIME_SETTINGS_WATCH_H

/* It starts as zeroes. */
typedef struct SettingsWatch
{
	uint64 stretch; /* in which it last looked */
	uint64 fingerprint;
} SettingsWatch;

/* Whether they differ from those at the previous call.  The first call returns false. */
extern bool settings_changed(SettingsWatch *watch);

/* Some query goes on after a pause. */
extern void note_resumed_query(void);

#endif
