/*
 * pass.h
 *	  The state of one pass of a salted join over its two inputs.
 *
 * The first pass reads the node's children, and is shared by the team.  A partition that is far too
 * large for memory gets a private pass, which reads the partition and divides it again.
 *
 * A pass numbers its partitions in this order: those chosen by hash, one for each hot build key,
 * and one for the preserved build rows that have a NULL key.
 */
#ifndef SKEWSALT_JOIN_PASS_H
#define SKEWSALT_JOIN_PASS_H

#include "storage/lwlock.h"

#include "join/handover.h"
#include "join/matcher.h"
#include "join/portions.h"
#include "stats/hot_set.h"

/* What the passes of one scan share.  Only the innermost pass is using it. */
typedef struct Joiner
{
	const JoinPlan *plan;
	JoinRules rules;
	JoinInput *const *inputs;
	List *filters;	 /* KeyFilter, sent to the probe input */
	KeySource *keys; /* that they lead to, or NULL */
	Portions *portions;
	JoinTable *table;
	Matcher *matcher;
} Joiner;

/* salted_join.c describes these. */
typedef enum PassStage
{
	STAGE_BUILD,
	STAGE_PROBE,
	STAGE_HANDOVER,
	STAGE_TILES,
	STAGE_DONE,
} PassStage;

/* Reading fewer build rows again takes less time than waiting for the others. */
#define MIN_ROWS_TO_SHARE 16384

/* What the team knows of one key of the build side. */
typedef struct SharedKey
{
	LWLock lock;
	KeyRange range;		  /* if they are integers */
	bool was_offered;	  /* a part of its filter */
	SharedPointer filter; /* its words, if the team has filled one */
} SharedKey;

/* The build rows that a participant holds in its table while it reads the probe side. */
typedef struct Residents
{
	bool *has_partition;
	bool has_all;
	uint64 nrows; /* of the whole partitions */
	double load;  /* as join_table_load() */
	Marks marks;

	/* The rows that match a hot probe key may be resident without the rest of their partition. */
	int keys_placed;
	bool
		has_key[1 + MAX_HOT_KEYS]; /* by the key's index plus one, so that cold keys have a place */
	uint64 key_matches[MAX_HOT_KEYS];
} Residents;

typedef struct JoinPass
{
	Joiner *joiner;
	PassStage stage;

	/* A private pass reads one partition of its parent. */
	struct JoinPass *parent;
	Run source[NSIDES];
	int depth;

	int hash_partitions;
	int npartitions;
	HotSet *hot[NSIDES];
	Exchange *exchanges[NSIDES];
	uint64 build_rows; /* that have a key, once the build stage is over */
	uint64 probe_rows; /* that this participant has read */
	Residents residents;
	bool has_filled_filters;
	SharedKey *keys;
	SharedPointer *shared_table; /* set if the team is to fill one, and zero if it could not */

	/* The probe side.  After pass_renew_probe_side(), it has a team and a store of its own. */
	Team *team;
	Handover *handover;
	pg_atomic_uint64 *hot_pairs; /* by partition: the pairs that its stored hot probe keys make */
	struct TileCursor *tiles;
} JoinPass;

extern JoinPass *create_first_pass(Joiner *joiner, Store *store, const HotSetOptions *hot);
extern JoinPass *create_private_pass(JoinPass *parent, const Run *source);

/* Frees the pass's own files and memory, and returns its parent.  It touches no shared memory. */
extern JoinPass *end_pass(JoinPass *pass);

/* For a rescan without workers: keeps the stored build side, and empties the probe side. */
extern void pass_renew_probe_side(JoinPass *pass);

/* These make a side's JoinInput read what the pass divides, or rows that the pass has stored. */
extern void pass_open_source(JoinPass *pass, Side side);
extern void pass_open_run(JoinPass *pass, Side side, Run run);

/* Adds stored build rows to the table. */
extern void pass_load_run(JoinPass *pass, Run run);

/* build_stage.c.  It returns when the whole build side is stored. */
extern void run_build_stage(JoinPass *pass);

/* probe_stage.c.  Starting returns false if no probe rows are left for this participant. */
extern bool start_probe_stage(JoinPass *pass);

/* For a rescan without workers, of a first pass whose build stage is over. */
extern void restart_probe_stage(JoinPass *pass);

/* Gives the matcher the next probe rows.  After the last, it ends the stage and returns false. */
extern bool advance_probe_stage(JoinPass *pass);

/* tile_stage.c.  Starting waits for the probers, and returns false if it has no tiles to run. */
extern bool start_tile_stage(JoinPass *pass);

/*
 * Takes a step, which may give the matcher more rows.  Returns false when no tile is left.  If it
 * sets *inner, that private pass must be run to its end before the next step.
 */
extern bool advance_tile_stage(JoinPass *pass, JoinPass **inner);

static inline bool
pass_is_shared(const JoinPass *pass)
{
	return pass->team->area != NULL;
}

/* Whether the others can help only with the probe rows that one participant has stored. */
static inline bool
has_one_prober(const JoinPass *pass)
{
	return pass_is_shared(pass) && !pass->joiner->plan->is_partial[PROBE];
}

/* If not, the pass ends with its probe stage, and its table stays as it was loaded. */
static inline bool
may_have_tiles(const JoinPass *pass)
{
	return !pass->residents.has_all || pass->joiner->rules.sides[BUILD].preserved;
}

static inline int
null_partition(const JoinPass *pass)
{
	return pass->npartitions - 1;
}

/* Those that can have rows with a key.  It is final once the build side has been read. */
static inline int
keyed_partitions(const JoinPass *pass)
{
	return pass->hash_partitions + pass->hot[BUILD]->count;
}

/* Where a key's rows go unless it is a hot build key. */
static inline PartitionIndex
hash_partition(const JoinPass *pass, uint32 hash)
{
	return partition_of(hash_at_depth(hash, pass->depth), 0, pass->hash_partitions);
}

static inline PartitionIndex
key_partition(const JoinPass *pass, uint32 hash)
{
	int hot = hot_set_find(pass->hot[BUILD], hash);
	int home = hash_partition(pass, hash);

	return hot >= 0 ? pass->hash_partitions + hot : home;
}

static inline bool
holds_one_key(const JoinPass *pass, int partition)
{
	return partition >= pass->hash_partitions;
}

static inline Partition
stored_rows(const JoinPass *pass, Side side, int partition)
{
	return exchange_partition(pass->exchanges[side], partition);
}

#endif
