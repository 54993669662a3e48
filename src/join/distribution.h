/*
 * distribution.h
 *	  Whether a join broadcasts its build side or shuffles both sides.
 *
 * The planner prices this decision from its estimates, and the executor takes it once it has
 * counted the build rows.  Both call the function below.
 */
#ifndef SKEWSALT_JOIN_DISTRIBUTION_H
#define SKEWSALT_JOIN_DISTRIBUTION_H

/* Storing a probe row and reading it back takes about as long as loading this many build rows. */
#define STORING_WORK 2

typedef enum JoinDistribution
{
	DISTRIBUTION_AUTO,		/* chosen at run time from the build side's size */
	DISTRIBUTION_BROADCAST, /* every participant probes all that fits of the build side */
	DISTRIBUTION_SHUFFLE,	/* both sides are partitioned */
} JoinDistribution;

typedef struct JoinSizes
{
	double build_rows;
	double build_load; /* how many times over those would fill one hash table */
	double probe_rows; /* for each participant that reads them */
	bool is_shared;	   /* several participants run the join */
	bool has_one_prober;
} JoinSizes;

/*
 * Under a broadcast, every participant loads the whole build side and stores no probe row.  That
 * pays unless loading is more work than storing, or only one participant would get probe rows.
 */
static inline bool
should_broadcast(JoinDistribution asked, JoinSizes sizes)
{
	if (asked != DISTRIBUTION_AUTO)
		return asked == DISTRIBUTION_BROADCAST;
	if (sizes.build_load > 1)
		return false;
	return !sizes.is_shared ||
		   (!sizes.has_one_prober && sizes.build_rows <= STORING_WORK * sizes.probe_rows);
}

#endif
