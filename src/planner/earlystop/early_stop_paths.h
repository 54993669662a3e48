/*
 * early_stop_paths.h
 *	  Gives a block that wants only its first rows a second way to get them.
 */
#ifndef SKEWSALT_PLANNER_EARLYSTOP_EARLY_STOP_PATHS_H
#define SKEWSALT_PLANNER_EARLYSTOP_EARLY_STOP_PATHS_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* A walk that keeps this share of its rows cannot take much longer than to fetch them would. */
#define DENSE_SHARE 0.4

/* Marks a block that stands for a min() or max() over a join.  Core has no use for this source. */
#define QSRC_EXTREME QSRC_PARSER

/* The passes. */
extern void note_table_fetch(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
extern void note_join_fetch(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
extern void keep_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
							void *extra);
extern void add_early_stop(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel,
						   void *extra);
extern void finish_early_stops(PlannedStmt *statement);

/* Of the form's second ways that read a whole table, and are dear to repeat.  No path shows it. */
extern Cost *cost_of_fallback_scans(void);

/* fetch_paths.c.  A block's ways, if any, to all the rows that it could want, in no order. */
typedef struct Fetches
{
	Path *whole;
	Path *feed;
} Fetches;

extern Fetches *fetches_of(PlannerInfo *root);

/* Whether the block has a LIMIT or is an EXISTS, and only scans, joins, groups and sorts. */
extern bool wants_first_rows(const PlannerInfo *root);

static inline bool
is_grouped(const Query *query)
{
	return query->groupClause != NIL || query->distinctClause != NIL;
}

/* The paths that core would make for a table if it had only these indexes. */
extern List *paths_by_indexes(PlannerInfo *root, RelOptInfo *rel, List *indexes);

/* The scan of one btree that the path is, or could be if it made no bitmap.  May be NULL. */
extern IndexPath *as_btree_scan(Path *path);
extern bool scan_has_filter(const IndexPath *scan);

/* Applies a function to a table, or to each of its partitions.  NULL if that gives one NULL. */
typedef Path *(*TableScanner)(PlannerInfo *root, RelOptInfo *table, Relids outer);
extern Path *scan_partitions(PlannerInfo *root, RelOptInfo *rel, Relids outer, TableScanner scan);

/* feed_paths.c.  These give NULL if no index suits. */
extern Path *make_list_feed(PlannerInfo *root, RelOptInfo *rel);
extern Path *make_join_feed(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
							RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

/* extremes.c.  The second is a form pass, for the blocks that the first accepts. */
extern bool wants_extremes_of_join(const Query *block);
extern Query *order_extremes(const Query *query);

/* A node of either kind, for PlanCustomPath. */
extern Plan *make_bounded_scan(PlannerInfo *root, const CustomScanMethods *methods,
							   CustomPath *path, List *tlist, List *children);

#endif
