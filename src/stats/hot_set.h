/*
 * hot_set.h
 *	  The hot keys of a running input: those that were planned, and those that a sketch finds.
 *
 * Keys are known by their hash alone.  That is enough to route rows, and routing never decides
 * whether two keys are equal.
 */
#ifndef SKEWSALT_STATS_HOT_SET_H
#define SKEWSALT_STATS_HOT_SET_H

#include "batch/keys.h"
#include "runtime/team.h"
#include "stats/hot_keys.h"

#define HOT_SLOT_BITS 11
#define SKETCH_SIZE 1024

typedef struct HotSetOptions
{
	KeyColumn *keys;
	int nkeys;
	List *planned;		  /* HotKey; may be NIL */
	double threshold;	  /* the share that makes a key hot: 0 for the settings', -1 for none */
	double expected_rows; /* for this participant */

	ObservedKeys *report; /* may be NULL */
	const Oid *types;	  /* of the key columns, if the report should hold their values */
} HotSetOptions;

typedef struct SketchCounter
{
	uint32 hash;
	int64 lead; /* over the other keys that map here */
} SketchCounter;

typedef struct HotSet
{
	HotSetOptions options;
	struct SharedHotSet *shared;

	/* A prefix of the shared list.  A key's index is the same in every participant. */
	int count;
	int planned_count; /* these were hot before the first row */
	uint32 hashes[MAX_HOT_KEYS];
	uint32 multiplier; /* chosen so that no two of them share a place in slots[] */
	uint8 slots[1 << HOT_SLOT_BITS];

	/* Estimated from the sample. */
	uint64 rows;
	uint64 hot_rows;
	uint64 key_rows[MAX_HOT_KEYS];
	char *labels[MAX_HOT_KEYS];
	uint32 next_sample;
	SketchCounter sketch[SKETCH_SIZE];
} HotSet;

/* Calls team_object(). */
extern HotSet *hot_set_create(Team *team, HotSetOptions options);

/* Samples the selected rows, and learns what the other participants have found. */
extern void hot_set_observe(HotSet *set, const Column *keys, const Selection *selection,
							const uint32 *hashes);
extern void hot_set_refresh(HotSet *set);

/* Divides a selection, which may be the same as cold. */
extern void hot_set_separate(const HotSet *set, const Selection *selection, const uint32 *hashes,
							 Selection *hot, Selection *cold);

/* Adds this participant's counts to the report. */
extern void hot_set_report(HotSet *set);
extern void hot_set_report_salts(HotSet *set, int index, int salts);

/* The key's index, or -1.  There is no branch, since hot and cold rows come in no pattern. */
static inline int
hot_set_find(const HotSet *set, uint32 hash)
{
	int index = set->slots[(hash * set->multiplier) >> (32 - HOT_SLOT_BITS)];

	return index | -(int) ((set->hashes[index] != hash) | (set->count == 0));
}

#endif
