/*
 * pass.h
 *	  One pass of a salted join over its two inputs.
 *
 * The first pass reads the children, and is shared by the team.  It divides the rows into pieces:
 * hash partitions, one piece for each hot build key, and one for preserved build rows with a NULL
 * key.  A partition far too large for memory gets a private pass of its own.
 */
#ifndef SKEWSALT_JOIN_PASS_H
#define SKEWSALT_JOIN_PASS_H

#include "join/handover.h"
#include "join/matcher.h"
#include "stats/hot_set.h"

/* What the passes of one scan share.  Only the innermost pass is using it. */
typedef struct Joiner
{
	const JoinPlan *plan;
	JoinRules rules;
	JoinInput *const *inputs;
	JoinTable *table;
	Matcher *matcher;
} Joiner;

typedef enum PassStage
{
	STAGE_PROBE,
	STAGE_TILES,
	STAGE_DONE,
} PassStage;

typedef struct JoinPass
{
	Joiner *joiner;
	Team *team;
	Store *store;
	PassStage stage;

	/* A private pass reads one piece of its parent, and lives in its team's context. */
	struct JoinPass *parent;
	Run source[NSIDES];
	int depth;

	int npartitions;
	int npieces;
	HotSet *hot[NSIDES];
	Exchange *exchanges[NSIDES];
	Handover *handover;

	/* The probe stage.  Resident rows are in everyone's table, so their probes are not stored. */
	bool *resident; /* by piece */
	bool all_resident;
	double table_load;
	Marks resident_marks;
	pg_atomic_uint64 *hot_work; /* by piece: the pairs of the hot probe keys that it stores */
	int hot_keys_placed;
	bool key_is_resident[1 + MAX_HOT_KEYS]; /* by the hot probe key's index plus one */
	uint64 key_matches[MAX_HOT_KEYS];

	struct TileRunner *tiles;
} JoinPass;

/* build_stage.c */
extern void run_build_stage(JoinPass *pass);

/* probe_stage.c.  Advancing gives the matcher more to do, or moves on to the next stage. */
extern void start_probe_stage(JoinPass *pass);
extern void advance_probe_stage(JoinPass *pass);

/* tile_stage.c.  Advancing may instead return a private pass, to be run to its end first. */
extern void start_tile_stage(JoinPass *pass, SharedPointer tiles);
extern JoinPass *advance_tile_stage(JoinPass *pass);

/* These run the build stage, and start the probe stage. */
extern JoinPass *start_first_pass(Joiner *joiner, Store *store, const HotSetOptions *hot);
extern JoinPass *start_private_pass(JoinPass *parent, const Run *source);

/* Frees a private pass and returns its parent.  It touches no shared memory. */
extern JoinPass *end_private_pass(JoinPass *pass);

extern void pass_open_source(JoinPass *pass, Side side);

static inline int
null_piece(const JoinPass *pass)
{
	return pass->npieces - 1;
}

static inline PartitionIndex
home_partition(const JoinPass *pass, uint32 hash)
{
	return partition_of(hash_at_depth(hash, pass->depth), 0, pass->npartitions);
}

static inline PartitionIndex
piece_of(const JoinPass *pass, uint32 hash)
{
	int hot = hot_set_find(pass->hot[BUILD], hash);
	int home = home_partition(pass, hash);

	return hot >= 0 ? pass->npartitions + hot : home;
}

static inline bool
is_hot_piece(const JoinPass *pass, int piece)
{
	return piece >= pass->npartitions;
}

static inline Partition
piece_rows(const JoinPass *pass, Side side, int piece)
{
	return exchange_partition(pass->exchanges[side], piece);
}

#endif
