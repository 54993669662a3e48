/*
 * margins.h
 *	  How far the planner departs from comparing costs, each time with a query that needs it.
 */
#ifndef SKEWSALT_PLANNER_COST_MARGINS_H
#define SKEWSALT_PLANNER_COST_MARGINS_H

/*
 * SELECT * FROM orders WHERE id = 1: a plan that costs less runs in about the time that it would
 * take to look for a better one.
 */
#define TRIVIAL_COST 1000.0

/* SELECT k, count(*) FROM small GROUP BY k: on fewer rows, a node cannot repay its start. */
#define MIN_NODE_ROWS 10000

/* SELECT * FROM t WHERE id = 1: a plan that costs less for each of min_scan_rows reads fewer. */
#define MIN_COST_PER_ROW 0.001

/*
 * SELECT ... FROM twelve tables, of which filters leave little: planning may outlast the run.  It
 * is repeated only if that adds about a fifth at most, so if the plan costs this much for each scan
 * that was planned, and to search the join orders again, for each pair of inputs that was tried.
 */
#define REPLANNED_SCAN_COST 250.0
#define REPLANNED_PAIR_COST 50.0

/* The same, under count(*): the search for reductions takes a tenth of this for each pair. */
#define MIN_COST_PER_PAIR 4

/*
 * FROM orders JOIN items USING (id) WHERE id = 7: a chain of lookups within these bounds ends in
 * about the time that a worker takes to start.  Core prices each lookup as a read from disk.
 */
#define MAX_SHORT_ROWS 5000
#define MAX_CHAIN_COST (10 * TRIVIAL_COST)

/*
 * FROM sales JOIN stores USING (store) WHERE kind = 'web': a smaller correction than this leaves
 * core's estimate, and so its plan, as it is.
 */
#define MIN_CORRECTION 1.25

/*
 * WHERE customer = (SELECT max(id) FROM customers): an estimate is in doubt if a hot key could
 * bring this many times the rows.  A key that is not hot misleads only at the second factor.
 */
#define HOT_EXCESS 2
#define ANY_EXCESS 100

/*
 * SELECT (SELECT sum(x) FROM big WHERE k = few.k) FROM few: core prices each call for an average
 * key, so a cheap plan may be slow.  Keeping answers needs no second plan, and so starts sooner.
 */
#define MIN_COST_TO_KEEP_ANSWERS 200.0

/*
 * SELECT (SELECT t.x + 1), (SELECT name FROM tiny WHERE id = t.x) FROM t: the first reads no table
 * and the second a page or two, so neither a cache nor an index would be faster.
 */
#define MIN_SUBQUERY_COST 1.0
#define MIN_SCAN_COST 5.0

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

/*
 * SELECT * FROM a JOIN b USING (k) ORDER BY a.id LIMIT 10: core's plan ends far sooner if matches
 * are more common than expected.  If the LIMIT saves it this share of its cost, ours must be this
 * many times cheaper.  The second pair holds where a hot key may make matches common.
 */
#define EARLY_STOP_SAVING 0.5
#define EARLY_STOP_MARGIN 2
#define DOUBTFUL_SAVING 0.25
#define DOUBTFUL_MARGIN 8

/*
 * WHERE tenant = $1 ORDER BY id LIMIT 10: a bitmap of a hot key's rows is made before another way
 * can have a turn, so a plain index scan is taken at up to this many times its cost.
 */
#define BITMAP_MARGIN 1.5

/*
 * WHERE community IN (SELECT ...) ORDER BY score LIMIT 10: a feed is as fast for a hot key as for
 * any other, so it is taken at up to this many times the cost of reading all the keys' rows.
 */
#define FEED_MARGIN 1.2

/*
 * SELECT (SELECT count(*) FROM a JOIN b USING (k) WHERE a.owner = o.id) FROM o: core may keep a
 * table between executions, so ours may cost only this many times the least that core's could.  An
 * index loop counts as core's choice at up to PLAUSIBLE_LOOP times a scan of both sides.
 */
#define RESCAN_MARGIN 2
#define PLAUSIBLE_LOOP 4

/*
 * SELECT * FROM orders o JOIN items USING (id) WHERE o.id < 9: a loop that cannot cost this much is
 * over in a millisecond or two, so it stays core's.
 */
#define RISKY_LOOP_COST 2000.0

/*
 * SELECT * FROM sales JOIN stores USING (store): a loop's inner side is hashed whole if it costs no
 * more than this, or than this share of what the loop spends on it.  The outer rows may be far more
 * than expected, so that share of their cost will do too if a few lookups cost as much.
 */
#define SMALL_INNER_COST 100.0
#define SMALL_INNER_SHARE 0.5
#define FEW_LOOKUPS 8

/*
 * FROM sales JOIN days USING (day) JOIN items USING (item) WHERE brand = 7: if a filter keeps under
 * this share of the items, their keys are likely to spare the scan of the sales more than it takes
 * to read them all, up to this share of the outer side's cost.  But the outer rows are seldom more
 * than so many times those expected.
 */
#define NARROWING_SHARE 0.3
#define NARROWING_INNER_SHARE (1.0 / 6)
#define WORST_UNDERESTIMATE 200

/*
 * FROM users JOIN votes USING (id): a unit of cost lasts three to five times as long in a merge of
 * two indexes as in our scans and joins, since core spreads a whole scan's page reads over the part
 * of an index that the merge needs.  So ours takes its place at up to this many times the cost.
 */
#define MERGE_MARGIN 3

/*
 * FROM customers JOIN orders USING (id) WHERE city = 'Marion': a worker takes about 10 ms to start,
 * to map the buffers that it reads and to end, which is far longer than core's price for it lasts
 * in our nodes.  So workers must save this many times parallel_setup_cost.  They start side by
 * side, but are forked in turn, so each further one must save the second.
 */
#define WORKER_MARGIN 10
#define FURTHER_WORKER_MARGIN 0.25

/*
 * WHERE EXISTS (SELECT FROM lines l WHERE l.id = o.id AND l.day > o.day): for so few rows of a key,
 * reading them all in batches is as fast as stopping at the first match.  If there may be more, a
 * scan of all lines may cost only so many times what the loop does.
 */
#define FEW_MATCHES 16
#define WHOLE_SCAN_MARGIN 4

/*
 * FROM few f JOIN events_by_day e ON e.at BETWEEN f.at - 5 AND f.at: we price core's pruned loop
 * roughly, so core may choose it even at this many times the best cost.
 */
#define PRICING_ERROR 2

/*
 * SELECT * FROM alerts a JOIN readings r ON r.at BETWEEN a.at - 5 AND a.at: core expects a ninth of
 * all pairs, however narrow the range.  If it has an index, it may pay only this for each alert.
 */
#define SHORT_LOOKUP (150 * cpu_operator_cost)

/*
 * WHERE x > (SELECT avg(x) FROM t i WHERE i.k = t.k): the estimates of two forms do not err alike,
 * so another form must cost less than this share of the best.
 */
#define FORM_MARGIN 0.9

#endif
