/*
 * margins.h
 *	  How far the planner departs from comparing costs, each time with a query that needs it.
 */
#ifndef SKEWSALT_PLANNER_COST_MARGINS_H
#define SKEWSALT_PLANNER_COST_MARGINS_H

/*
 * SELECT k, count(DISTINCT v) FROM just_loaded GROUP BY k: without statistics a hot key may lurk,
 * and only our memory is bounded whatever it holds.  So this share of our work is overlooked.
 */
#define STALE_CREDIT 0.5
#define MIN_STALE_ROWS 100000

/*
 * WHERE EXISTS (SELECT FROM b WHERE b.k = a.k AND b.t BETWEEN a.t AND a.t + 5): core prices this as
 * if few pairs were tried, though the range may fail on all those of a hot key.
 */
#define HOT_PRODUCT_CREDIT 0.75

/*
 * SELECT k, count(*) FROM a JOIN b USING (k) GROUP BY k: if the join is most of the cost, the
 * groupings tie, and core would take the sorted one.  This share of the whole cost is overlooked.
 */
#define TIE_CREDIT 0.02

#endif
