/*
 * late_keys.h
 *	  Keys that are known only when a statement starts: parameters and settings.
 */
#ifndef SKEWSALT_PLANNER_ESTIMATE_LATE_KEYS_H
#define SKEWSALT_PLANNER_ESTIMATE_LATE_KEYS_H

#include "nodes/params.h"
#include "utils/selfuncs.h"

#define MAX_LATE_VALUES 64

typedef struct LateValue
{
	uint32 hash;
	bool is_planned_for; /* the plan was made while the setting had this value */

	/* For second_plan.c. */
	int misses;
	int skips;
} LateValue;

/* It holds no pointer, so that a plan can carry it. */
typedef struct LateKey
{
	int parameter; /* 0 for a setting */
	char setting[2 * NAMEDATALEN];
	Oid type;
	int16 length;
	bool by_value;
	int nvalues;
	LateValue values[MAX_LATE_VALUES]; /* the hot ones */
} LateKey;

/* Adds to the statement's late_keys those whose hot values could make this block slow. */
extern void note_late_keys(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);

/* The key's value now, if it is a hot one.  Raises no error. */
extern LateValue *find_hot_value(LateKey *key, ParamListInfo params);

/* The most rows that one of these tables gives if a value that no plan will see is hot.  Or 0. */
extern double unknown_key_rows(PlannerInfo *root, Relids relids);

/* Core's get_relation_stats_hook.  Lets the estimate of "column = (SELECT ...)" see a hot key. */
extern bool describe_late_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
								 VariableStatData *variable);

#endif
