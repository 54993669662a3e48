/*
 * join_filters.h
 *	  The key filters that a join sends to its probe side, and those that it passes on.
 */
#ifndef SKEWSALT_JOIN_JOIN_FILTERS_H
#define SKEWSALT_JOIN_JOIN_FILTERS_H

#include "join/pass.h"

/* Hands the probe input an empty KeyFilter for each key that can have one. */
extern void send_key_filters(Joiner *joiner, bool is_parallel);

/* A team fills large filters together, in a phase of the build stage. */
extern bool team_fills_filters(const JoinPass *pass);
extern void fill_part_of_filters(JoinPass *pass);

/*
 * To be called before each probe batch.  It fills the filters from the build side, once that pays.
 */
extern void fill_key_filters(JoinPass *pass);

/* Frees the filters' memory, so that every row passes.  It touches no shared memory. */
extern void clear_key_filters(JoinPass *pass);

/* Adds the rows that they have removed to the counters. */
extern void count_filtered_rows(JoinPass *pass);

/* Passes a parent's filter on a column of the scan tuple to the inputs that may apply it. */
extern void forward_key_filter(const Joiner *joiner, int column, KeyFilter *filter);

/* To be called between the build stage and the first probe row. */
extern void offer_keys(JoinPass *pass);

extern ScanChoices sum_choices(const NodeCounters *counters);
extern void explain_offered_keys(KeySource *source, const NodeCounters *counters, ExplainState *es);

#endif
