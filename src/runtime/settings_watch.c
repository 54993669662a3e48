/*
 * settings_watch.c
 *	  Tells a node that what it remembers was computed under other settings, or for another role.
 *
 * A statement that changes the settings that it reads is left to core.  So for a node they change
 * only while its query is paused, as between two fetches from a portal.  Core keeps no count of
 * changes, so after a pause we compare what it would send to a parallel worker.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "expr/expr.h"
#include "runtime/settings_watch.h"

/* Numbers the stretches between one pause, of any query in this process, and the next. */
static uint64 current_stretch = 1;

static uint64
fingerprint_settings(void)
{
	Size size = EstimateGUCStateSpace();
	char *state = palloc0(size);
	uint64 fingerprint;

	SerializeGUCState(size, state);
	fingerprint = hash_bytes_extended((unsigned char *) state, (int) size, GetUserId());
	pfree(state);
	return fingerprint;
}

bool
settings_changed(SettingsWatch *watch)
{
	SettingsWatch previous = *watch;

	if (likely(previous.stretch == current_stretch))
		return false;
	*watch = (SettingsWatch){current_stretch, fingerprint_settings()};
	return previous.stretch != 0 && previous.fingerprint != watch->fingerprint;
}

void
note_resumed_query(void)
{
	current_stretch++;
	batch_exprs_expire();
}
