/*
 * grouping.h
 *	  Two-stage aggregation by one set of keys, shared among a team.
 *
 * In the first stage each participant aggregates what it can in a table of its own, hot groups
 * always, and writes the other rows to an exchange.  In the end the table follows, as partial
 * states.  In the second stage each partition is claimed by one participant, which finishes its
 * groups.
 */
#ifndef SKEWSALT_AGGREGATE_GROUPING_H
#define SKEWSALT_AGGREGATE_GROUPING_H

#include "aggregate/accumulator.h"
#include "runtime/run_reader.h"
#include "stats/hot_set.h"

typedef struct Grouping Grouping;

/* One kind of row that a grouping takes.  Its leading columns are those of the GroupShape. */
typedef struct Feed
{
	Grouping *grouping;
	RowLayout *layout;
	List *accumulators;
	bool preaggregates; /* false if only a group's owner can use its rows */

	Exchange *exchange;
	RunReader *reader;
	uint64 split_above; /* partitions of more bytes were turned into partial states */
} Feed;

typedef struct GroupingOptions
{
	Store *store;
	int npartitions;
	int nexchanges; /* in the whole node */
	Size table_limit;
	double expected_groups; /* or zero */
	double expected_rows;	/* for this participant */
	HotSet *hot;
	bool leaves_hot_whole; /* hot rows all go to their group's owner */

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

struct Grouping
{
	GroupShape shape;
	List *feeds;		/* the first is that of partial states */
	List *accumulators; /* of the feeds that preaggregate */
	Size state_size;
	bool always_has_group; /* as an aggregate without GROUP BY does */

	/* The rest lasts for one scan. */
	GroupingOptions options;
	GroupTable *table;
	bool wrote_rows;

	/* The first stage. */
	TableMode mode;
	uint32 group_limit;
	uint64 rows_seen; /* in this mode, or in this window of it */
	uint64 rows_found;
	uint64 pause_rows; /* how long TABLE_HOT lasts */
	bool reduced_well; /* when the table was last open */
	Batch *exported;
	Arena *payloads;

	/* The second stage. */
	bool table_is_final; /* a lone participant's table took every row */
	PartitionIndex *units;
	int open_unit; /* a partition not yet read, or -1 */
	struct Overflow *overflow;
};

extern Grouping *grouping_create(GroupShape shape);
extern Feed *grouping_add_feed(Grouping *grouping, const ColumnType *types, int ncolumns,
							   List *accumulators, bool preaggregates);

/* Calls team_object(). */
extern void grouping_start(Grouping *grouping, GroupingOptions options);
extern void grouping_stop(Grouping *grouping);

/* Send rows, or the table's groups, to their owners.  The latter empties the table. */
extern void feed_write(Feed *feed, const Column *columns, const Selection *selection,
					   const uint32 *hashes);
extern void grouping_flush(Grouping *grouping);

/* Applies rows to the groups in the table's states[]. */
extern void feed_apply(Feed *feed, const Column *columns, const Selection *selection);

/* first_stage.c */
extern void first_stage_start(Grouping *grouping);
extern void feed_add_rows(Feed *feed, const Column *columns, const Selection *selection,
						  const uint32 *hashes);
extern void first_stage_finish(Grouping *grouping);

/* second_stage.c */
extern void split_oversized_partitions(Grouping *grouping, bool take_part);
extern int second_stage_plan_units(Grouping *grouping, Size table_limit);
extern void second_stage_open_unit(Grouping *grouping, int unit);
extern bool second_stage_fill_table(Grouping *grouping);
extern void second_stage_stop(Grouping *grouping);

#endif
