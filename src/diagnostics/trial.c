/*
 * trial.c
 *	  Compares the times of a statement's salted calls with those of its controls.
 */
#include "postgres.h"

#include <math.h>

#include "diagnostics/trial.h"

#define FIRST_BAND_MS 0.01

/* With fewer calls, a group may have missed the giant altogether. */
#define MIN_CALLS 30

/* A speed-up that is known to within this share is known well enough. */
#define TOLERANCE 0.1

void
add_trial_call(TrialGroup *group, double ms)
{
	int band = ms < FIRST_BAND_MS ? 0 : ilogb(ms / FIRST_BAND_MS) + 1;

	add_call(&group->all, ms);
	add_call(&group->bands[Min(band, TIME_BANDS - 1)], ms);
	group->squares += ms * ms;
}

double
percentile_ms(const TrialGroup *group, double share)
{
	double rest = share * (double) group->all.count;
	int band = 0;

	while (band < TIME_BANDS - 1 && (rest -= (double) group->bands[band].count) > 0)
		band++;
	return mean_ms(group->bands[band]);
}

/* The square of the mean's standard error, as a share of the mean. */
static double
relative_variance(const TrialGroup *group)
{
	double count = (double) group->all.count;

	return Max(group->squares / count / pow(mean_ms(group->all), 2) - 1, 0) / (count - 1);
}

bool
has_enough_calls(const TrialGroup *salted, const TrialGroup *control)
{
	return Min(salted->all.count, control->all.count) >= MIN_CALLS &&
		   2 * sqrt(relative_variance(salted) + relative_variance(control)) <
			   Max(TOLERANCE, fabs(log(mean_ms(control->all) / mean_ms(salted->all))));
}
