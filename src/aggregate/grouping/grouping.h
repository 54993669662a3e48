/*
 * grouping.h
 *	  Two-stage aggregation by one set of keys, shared among a team.
 *
 * In the first stage each participant aggregates what it can in a table of its own, hot groups
 * always, and writes the other rows to an exchange.  In the end the table follows, as partial
 * states.  In the second stage each partition is claimed by one participant, the owner of its
 * groups, which finishes them.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_GROUPING_H
#define SKEWSALT_AGGREGATE_GROUPING_GROUPING_H

#include "aggregate/accumulators/accumulator.h"
#include "runtime/exchange.h"
#include "sort/sorter.h"
#include "stats/hot_set.h"

typedef struct Grouping Grouping;
typedef struct Feed Feed;

/* Takes rows in their group's owner.  The table's states[] has the group of each. */
typedef void (*Collector)(void *argument, const Column *columns, const Selection *selection);

/* Takes the rows that leave an upstream grouping, with the feed that they are meant for. */
typedef void (*Outlet)(void *argument, Feed *feed, const Column *columns,
					   const Selection *selection);

/* Takes rows of a feed, and the hashes of all their keys. */
typedef void (*RowSink)(Feed *feed, const Column *columns, const Selection *selection,
						const uint32 *hashes);

/* Gives rows to the sink once for each grouping set. */
typedef void (*Repeater)(void *argument, Feed *feed, const Column *columns,
						 const Selection *selection, RowSink sink);

typedef enum FeedKind
{
	FEED_PARTIAL_STATES, /* its rows are merged into states, in any table */
	FEED_ACCUMULATED,	 /* its rows update states, in any table */
	FEED_COLLECTED,		 /* only a group's owner can use its rows */
	FEED_UNREPEATED,	 /* its owner repeats them for each grouping set, as another feed's rows */
} FeedKind;

/* One kind of row that a grouping takes.  Its leading columns are those of the GroupShape. */
struct Feed
{
	Grouping *grouping;
	int number; /* its position among the grouping's */
	FeedKind kind;
	RowLayout *layout;
	List *accumulators;

	Collector collect;
	Repeater repeat;
	void *argument; /* of those */
	Feed *repeats_into;
	Size offset; /* of the collector's state within a group's entry */

	/* The rest lasts for one scan. */
	Feed *downstream; /* if its grouping is upstream; then it uses no exchange */
	Exchange *exchange;
	RunReader *reader;	/* NULL until there is a row to read */
	bool *was_split;	/* by partition, if its rows went through the first stage again; or NULL */
	uint64 *rows_taken; /* by partition, how many were taken out to be presorted; or NULL */
};

typedef struct GroupingOptions
{
	Team *team;
	Store *store;
	int npartitions;
	int nexchanges; /* in the whole node */
	Size table_limit;
	double expected_groups; /* or zero */
	double expected_rows;	/* for this participant */
	HotSet *hot;			/* or NULL */
	bool leaves_hot_whole;	/* hot rows all go to their group's owner */

	/* If salts is not zero, rows that agree in the first few keys go to that many partitions. */
	int salts;
	int unsalted_keys;
} GroupingOptions;

typedef enum TableMode
{
	TABLE_OPEN,	  /* takes any group */
	TABLE_FROZEN, /* takes no new group, unless it is hot */
	TABLE_HOT,	  /* is not even asked about cold rows */
} TableMode;

typedef struct FirstStage
{
	TableMode mode;
	int growths;	  /* how often the table's limit on groups has doubled */
	int pauses;		  /* how often it has been in TABLE_HOT */
	uint64 rows_seen; /* in this mode, or in this window of it */
	uint64 rows_found;
	bool reduced_well; /* when the table was last open */
} FirstStage;

typedef struct SecondStage
{
	WorkQueue *queue;
	PartitionIndex *units; /* largest first */
	uint32 nunits;
	uint64 pass_rows; /* that the table is being filled from */
	bool overflowing; /* it is full, and the rows of other groups go to the overflow */
	struct Overflow *overflow;
} SecondStage;

struct Grouping
{
	GroupShape shape;
	List *feeds;		/* the first is that of partial states */
	List *accumulators; /* of all the feeds */
	Size state_size;
	bool always_has_group; /* as an aggregate without GROUP BY does */

	/* The rest lasts for one scan. */
	GroupingOptions options;
	GroupTable *table;
	Outlet outlet; /* if it is upstream */
	void *outlet_argument;
	bool wrote_rows;
	bool table_is_final; /* a lone participant's table took every row */
	FirstStage first;
	SecondStage second;
};

/* A feed's row is a list of Argument. */
extern Grouping *grouping_create(GroupShape shape);
extern Feed *grouping_add_feed(Grouping *grouping, List *row, List *accumulators);
extern Feed *grouping_add_collector(Grouping *grouping, List *row, Size state_size,
									Collector collect, void *argument);

/* Rows that could meet in some set must be written with the same hash, whatever their keys. */
extern Feed *grouping_add_unrepeated(Feed *repeats_into, Repeater repeat, void *argument);

extern void grouping_start(Grouping *grouping, GroupingOptions options);

/*
 * Makes, for this scan, a private copy of a started grouping that has only a first stage.  What
 * would go to an exchange goes to the outlet.  Returns the copy of the feed.
 */
extern Feed *grouping_start_upstream(Feed *feed, Outlet outlet, void *argument);

/* Send rows, or the table's groups, to their owners.  The latter empties the table. */
extern void feed_write(Feed *feed, const Column *columns, const Selection *selection,
					   const uint32 *hashes);
extern void grouping_flush(Grouping *grouping);

/* Apply rows to the groups in the table's states[], or to those that they find or add. */
extern void feed_apply(Feed *feed, const Column *columns, const Selection *selection);
extern void feed_insert(Feed *feed, const Column *columns, const Selection *selection,
						const uint32 *hashes);

/* first_stage.c */

/* Not for a feed that collects.  Each row updates the table, or goes to its group's owner. */
extern void first_stage_add(Feed *feed, const Column *columns, const Selection *selection,
							const uint32 *hashes);

/* Publishes all that this participant holds.  More rows may follow, and then another call. */
extern void first_stage_finish(Grouping *grouping);

/* second_stage.c */

/* Gives the sink a run of rows that have the feed's layout. */
extern void feed_read(Feed *feed, Store *store, Run run, RowSink sink);

/*
 * An oversized partition of these feeds holds a hot key that was noticed late.  Its slices are
 * reduced to partial states in parallel.  Every participant must call this between the stages, even
 * if it is too late to take part, to learn which partitions those are.
 */
extern void split_oversized_partitions(Grouping *grouping, FeedKind kind, bool take_part);

/* Follows the end of every participant's first stage. */
extern void second_stage_start(Grouping *grouping, Size table_limit);

/* Fills the table with more complete groups, claiming units as needed.  False if none is left. */
extern bool second_stage_fill_table(Grouping *grouping);

/* Ends the grouping's scan, in whichever stage it is.  Touches no shared memory. */
extern void second_stage_stop(Grouping *grouping);

/* group_rows.c: sorts a collector's rows, and reads them by the groups of the table. */

typedef struct GroupRows
{
	const Grouping *grouping;
	int group_column;
	RowLayout *layout;
	SortKeys *keys;
	Column *input;
	Batch *output;

	/* One scan. */
	Sorter *sorter;
	bool sorted;
	int next_row;
} GroupRows;

/* The inputs are the Arguments that follow a group's columns.  The keys order each group's rows. */
extern GroupRows *group_rows_create(const Grouping *grouping, List *inputs, const SortKeySpec *keys,
									int nkeys);
extern void group_rows_start(GroupRows *rows, Size memory);

/* A Collector. */
extern void group_rows_put(void *rows, const Column *columns, const Selection *selection);

/*
 * The position in the output of the group's next row, or -1.  The row lasts until the next call.
 * Groups must be asked for in order, and rows that were not asked for are skipped.
 */
extern int group_rows_next(GroupRows *rows, GroupId group);

/* Touches no shared memory. */
extern void group_rows_reset(GroupRows *rows);

#endif
