/*
 * pass.h
 *	  The state of one pass of a salted join over its two inputs.
 *
 * The first pass reads the node's children, and is shared by the team.  A partition that is far too
 * large for memory gets a private pass, which reads the partition and divides it again.
 *
 * A pass numbers its partitions in this order: those chosen by hash, one for each hot build key,
 * and one for the preserved build rows that have a NULL key.  Without workers, a first pass starts
 * undivided, with one partition for all keys, and stays so if its build rows are few.
 */
#ifndef SKEWSALT_JOIN_PASS_H
#define SKEWSALT_JOIN_PASS_H

#include "storage/lwlock.h"

#include "join/matcher.h"
#include "stats/hot_set.h"

typedef struct Handover Handover;

/* portions.c describes these. */
typedef struct Portions
{
	bool continues; /* the next portion is not the first of a scan */

	int number;
	Cost spent; /* on the probe side, for the earlier ones */
	double max_rows;
	double nrows;
} Portions;

/* What the passes share.  Only the innermost pass is using it. */
typedef struct Joiner
{
	const JoinPlan *plan;
	JoinRules rules;
	JoinInput *inputs[NSIDES];
	List *filters;	 /* KeyFilter, sent to the probe input */
	KeySource *keys; /* that they lead to, or NULL */
	Portions portions;

	/* These last for one scan. */
	JoinTable *table;
	Matcher *matcher;
} Joiner;

/* salted_join.c describes these. */
typedef enum PassStage
{
	STAGE_BUILD,
	STAGE_PROBE,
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
	bool has_partition[MAX_PARTITIONS + MAX_HOT_KEYS + 1];
	bool has_all;
	uint64 nrows; /* of the whole partitions */
	double load;  /* as join_table_load() */
	Marks marks;

	/* The rows that match a hot probe key may be resident without the rest of their partition. */
	int keys_placed;
	bool has_key[1 + MAX_HOT_KEYS]; /* by the key's index plus one, which is zero if cold */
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
	const HotSet *set_apart; /* the hot build keys, or none while it is undivided */
	Store *stores[NSIDES];
	HotSetOptions hot_options[NSIDES];
	HotSet *hot[NSIDES];		 /* NULL if neither the routing of rows nor EXPLAIN needs it */
	Exchange *exchanges[NSIDES]; /* the probe side has none unless there may be tiles */
	uint64 build_rows;			 /* that have a key, once the build stage is over */
	uint64 probe_rows;			 /* that this participant has read */
	Residents residents;
	SharedKey *keys;
	SharedPointer *shared_table; /* its pieces, if the team is to fill one */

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

/* Gives the build side an empty exchange, of as many partitions as its expected rows need. */
extern void pass_divide(JoinPass *pass);

/* Makes what the probe side needs, once the resident partitions are chosen. */
extern void pass_create_probe_side(JoinPass *pass);

/* For a rescan without workers: keeps the stored build side, and empties the probe side. */
extern void pass_renew_probe_side(JoinPass *pass);

/* These make a side's JoinInput read what the pass divides, or rows that the pass has stored. */
extern JoinInput *pass_open_source(JoinPass *pass, Side side);
extern JoinInput *pass_open_run(JoinPass *pass, Side side, Run run);
extern JoinInput *pass_open_build_partition(JoinPass *pass, int partition);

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

/*
 * tile_stage.c.  Takes a step, which may give the matcher more rows.  The first waits for the
 * probers.  Returns false when no tile is left.  If it sets *inner, that private pass must be run
 * to its end before the next step.
 */
extern bool advance_tile_stage(JoinPass *pass, JoinPass **inner);

/* residents.c.  Lets the store hold a build side that core would expect to keep in memory. */
extern void make_room_in_store(const Joiner *joiner, Store *store, double expected_rows);

/* Every participant makes the same choice, even one that comes only for tiles. */
extern void choose_resident_partitions(JoinPass *pass);
extern void load_resident_partitions(JoinPass *pass);

/* The number of a resident partition's first row, in any table and among the marks. */
extern uint64 first_resident_row(const JoinPass *pass, int partition);

/* In the build stage, a team may fill one table for all. */
extern bool table_is_worth_sharing(const JoinPass *pass);
extern void allocate_part_of_shared_table(JoinPass *pass);
extern void load_part_of_shared_table(JoinPass *pass);

/* Decides, for each probe key that has just turned out hot, whether its matches become resident. */
extern void place_hot_probe_keys(JoinPass *pass);

static inline bool
is_resident_key(const Residents *residents, int hot_key)
{
	return residents->has_key[hot_key + 1];
}

/* handover.c.  Creating calls team_object(). */
extern Handover *handover_create(Team *team);

/* Asks to be a prober.  False if probing is over, or if it is exclusive and another has it. */
extern bool handover_begin_probing(Handover *handover, bool exclusive);

/* A prober calls these as control leaves and re-enters its node. */
extern void handover_step_out(Handover *handover);
extern void handover_step_in(Handover *handover);

/* True for the last prober, which must go on to handover_publish(). */
extern bool handover_end_probing(Handover *handover);
extern void handover_publish(Handover *handover, SharedPointer tiles);

/* Tells those who wait that a prober may never come back. */
extern void handover_abandon(Handover *handover);

/* Returns the published tiles, or zero if the caller must leave them to the others. */
extern SharedPointer handover_await(Handover *handover, Team *team);

/* portions.c.  Returns how many rows to expect in it, given those of the whole build side. */
extern double portion_begin(Joiner *joiner, double expected_rows);

/* Returns whether another follows. */
extern bool portion_end(Joiner *joiner);

static inline Plan *
child_plan(const Joiner *joiner, Side side)
{
	return joiner->inputs[side]->child->child->plan;
}

static inline bool
is_divided(const JoinPass *pass)
{
	return pass->hash_partitions > 1;
}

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
	return pass->hash_partitions + pass->set_apart->count;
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
	int hot = hot_set_find(pass->set_apart, hash);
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
