/*
 * ranking.h
 *	  Selects by rank among the distinct values of each group, for percentiles in one order.
 */
#ifndef SKEWSALT_AGGREGATE_RANKING_H
#define SKEWSALT_AGGREGATE_RANKING_H

#include "aggregate/grouping.h"

/* The exchanges that a ranking uses beside its feed. */
#define RANKING_EXCHANGES 1

typedef struct Ranking Ranking;

extern Ranking *ranking_create(Grouping *groups, const Aggref *aggregate, Evaluator *evaluator);
extern bool ranking_has_order(const Ranking *ranking, const Aggref *aggregate);
extern void ranking_add_percentile(Ranking *ranking, const Aggref *aggregate, int output_column);

/* Follows grouping_start(), and calls team_object(). */
extern void ranking_start(Ranking *ranking, Size memory);

/*
 * Before its first rows, a participant offers a fair sample of the hot groups' values.  A row is
 * the group's columns, then a value and its count.  The hot set must no longer be growing.
 */
extern void ranking_offer_sample(Ranking *ranking, Datum *sample, int nsampled);
extern void ranking_add_rows(Ranking *ranking, const Column *columns, const Selection *selection,
							 const uint32 *hashes);
extern void ranking_seal(Ranking *ranking);

/* For each table of complete groups: prepare, finish its groups in order, and reset. */
extern void ranking_prepare(Ranking *ranking);
extern void ranking_finish(Ranking *ranking, int count, Batch *output, Arena *arena);
extern void ranking_reset(Ranking *ranking);

#endif
