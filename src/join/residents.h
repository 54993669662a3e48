/*
 * residents.h
 *	  Chooses the build rows that a participant holds while it reads the probe side.
 */
#ifndef SKEWSALT_JOIN_RESIDENTS_H
#define SKEWSALT_JOIN_RESIDENTS_H

#include "join/pass.h"

/* For the planner too.  bytes are those of the rows' values, and needed those of our table. */
extern bool fits_core_table(Budget budget, double nrows, double bytes, int participants);
extern bool table_may_outgrow_share(Budget budget, JoinDistribution distribution, int participants,
									double nrows, double bytes, double needed);

/* Lets the store hold a build side that core would expect to keep in memory. */
extern void make_room_in_store(const Joiner *joiner, Store *store, double expected_rows);

/* Every participant makes the same choice, even one that comes only for tiles. */
extern void choose_resident_partitions(JoinPass *pass);
extern void load_resident_partitions(JoinPass *pass);

/* Before that, in the build stage, a team may fill one table for all. */
extern bool table_is_worth_sharing(const JoinPass *pass);
extern void load_part_of_shared_table(JoinPass *pass);

/* Decides, for each probe key that has just turned out hot, whether its matches become resident. */
extern void place_hot_probe_keys(JoinPass *pass);

static inline bool
is_resident_key(const Residents *residents, int hot_key)
{
	return residents->has_key[hot_key + 1];
}

#endif
