/*
 * counters.h
 *	  What a node records about its execution, for EXPLAIN ANALYZE.
 *
 * Work is counted in rows handled: read from an input or from the exchange, or paired by a join.
 */
#ifndef SKEWSALT_RUNTIME_COUNTERS_H
#define SKEWSALT_RUNTIME_COUNTERS_H

#include "commands/explain.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "compat.h"
#include "scan/key_source.h"

#define MAX_HOT_KEYS 128
#define MAX_RECORDED_UNITS 4096
#define KEY_LABEL_SIZE 64

typedef struct ObservedKey
{
	uint32 hash;
	int salts; /* the units that it was cut into; 0 if it was consumed as it was read */
	uint64 rows;
	char label[KEY_LABEL_SIZE];
} ObservedKey;

/* The hot keys of one input. */
typedef struct ObservedKeys
{
	slock_t mutex;
	uint64 input_rows;
	int count;
	ObservedKey keys[MAX_HOT_KEYS];
} ObservedKeys;

typedef struct ParticipantCounters
{
	bool took_part;
	uint64 work;
	uint64 streamed_work; /* the part that lay outside any unit */
	uint64 largest_unit;
	uint64 splits;
	uint64 key_filtered; /* rows that its key filters removed */
	uint64 rows_saved;	 /* by a reduction */
	double busy_ms;		 /* its inputs' time included, and waits left out */
	double waited_ms;
	Size peak_memory;
	uint64 spilled_bytes;
	ScanChoices choices; /* of the scans that it handed keys */
} ParticipantCounters;

/* Holds no pointer, so that it can live in shared memory and be copied out of it. */
typedef struct NodeCounters
{
	Size budget;
	ObservedKeys observed[2];
	pg_atomic_uint32 nunits;
	uint64 unit_sizes[MAX_RECORDED_UNITS];
	int nparticipants; /* the leader, then each planned worker */
	ParticipantCounters participants[FLEXIBLE_ARRAY_MEMBER];
} NodeCounters;

/* One participant's handle on the counters. */
typedef struct Meter
{
	NodeCounters *node;
	ParticipantCounters *own;
	MemoryContext context; /* holds its private memory */
	Size shared_bytes;	   /* that it allocated */
	bool in_unit;
	uint64 unit_work;
	uint64 unmetered_work; /* since its memory was last noted */
} Meter;

extern Size counters_size(int nparticipants);
extern void counters_init(NodeCounters *counters, int nparticipants, Size budget);
extern int counters_participants(const NodeCounters *counters);
extern void counters_explain(NodeCounters *counters, ExplainState *es);
extern void counters_explain_units(const char *label, NodeCounters *counters, ExplainState *es);

/* Work between begin and end is one unit.  Outside them, each call's work is a unit by itself. */
extern void meter_begin_unit(Meter *meter);
extern void meter_add_work(Meter *meter, uint64 rows);
extern void meter_end_unit(Meter *meter);

/* To be called wherever memory use may be at its peak.  meter_add_work() does so now and then. */
extern void meter_note_memory(Meter *meter);

#endif
