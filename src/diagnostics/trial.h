/*
 * trial.h
 *	  Compares the times of a statement's salted calls with those of its controls.
 */
#ifndef SKEWSALT_DIAGNOSTICS_TRIAL_H
#define SKEWSALT_DIAGNOSTICS_TRIAL_H

#define TIME_BANDS 24

typedef struct Calls
{
	int64 count;
	double total_ms;
} Calls;

/* One side of a trial.  Each band holds calls that take up to twice as long as the one before. */
typedef struct TrialGroup
{
	Calls all;
	double squares;
	Calls bands[TIME_BANDS];
} TrialGroup;

static inline void
add_call(Calls *calls, double ms)
{
	calls->count++;
	calls->total_ms += ms;
}

static inline double
mean_ms(Calls calls)
{
	return calls.total_ms / (double) Max(calls.count, 1);
}

extern void add_trial_call(TrialGroup *group, double ms);

/* About the time that this share of the calls stayed under. */
extern double percentile_ms(const TrialGroup *group, double share);

/* Whether chance cannot explain the difference of the means, or could change it only a little. */
extern bool has_enough_calls(const TrialGroup *salted, const TrialGroup *control);

#endif
