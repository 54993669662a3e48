/*
 * index_way.h
 *	  Finds the ways in which a table's indexes can look up a join's keys.
 */
#ifndef SKEWSALT_SCAN_INDEX_WAY_H
#define SKEWSALT_SCAN_INDEX_WAY_H

#include "access/skey.h"
#include "nodes/execnodes.h"

#include "batch/key_filter.h"
#include "scan/key_source.h"

/* A filter on one entry of a scan's target list. */
typedef struct SentFilter
{
	int column;
	KeyFilter *filter;
} SentFilter;

/* A scan, in terms of its table's columns. */
typedef struct TableScan
{
	PlanState *node;
	Relation table;
	List *filters; /* SentFilter */
	List *outputs;
	List *conditions;
	int nindexed; /* so many of the first are those of the planned scan's own index */
} TableScan;

/* One way to look keys up in a table. */
typedef struct IndexWay
{
	Relation table;
	Relation index;
	bool covers;	   /* the index gives the rows, in its own row type */
	bool one_row_each; /* that passes the scan's conditions */
	bool has_conditions;

	KeySource *source;
	ListedColumn columns[INDEX_MAX_KEYS];
	int ncolumns;
	int nsearched;
	KeyList *list;
	bool *wanted; /* from key_list_prune() */

	/* Of each scan key: the expression for its argument, or NULL for the next searched column. */
	ScanKeyData scan_keys[2 * INDEX_MAX_KEYS];
	Expr *arguments[2 * INDEX_MAX_KEYS];
	int nscan_keys;
} IndexWay;

/* Returns false if no index can stand in for the node. */
extern bool describe_scan(PlanState *node, List *filters, TableScan *scan);

/* Returns NULL for an index that the planner would not use either, or that we would wait for. */
extern Relation open_index(const TableScan *scan, Oid id);

/* Returns NULL unless the index starts with keys, apart from columns that a condition fixes. */
extern IndexWay *match_index(const TableScan *scan, Relation index, KeySource *source);

/* The scan's outputs and conditions over the index's columns, or NIL if it lacks one. */
extern List *over_index_columns(const TableScan *scan, Relation index);
extern double all_visible_share(Relation table);

/* Whether a value to search for can be computed without an error, or running a subquery. */
extern bool is_known_value(Node *value);

#endif
