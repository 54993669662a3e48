/*
 * statements.h
 *	  The times and totals behind the views skewsalt.statements and skewsalt.trial.
 */
#ifndef SKEWSALT_DIAGNOSTICS_STATEMENTS_H
#define SKEWSALT_DIAGNOSTICS_STATEMENTS_H

#include "executor/execdesc.h"

#define TIME_BANDS 24

typedef struct Calls
{
	int64 count;
	double total_ms;
} Calls;

/* One side of a trial.  Each band holds calls that take up to twice as long as the one before. */
typedef struct TrialGroup
{
	Calls all;
	double squares;
	Calls bands[TIME_BANDS];
} TrialGroup;

/* Hashed as bytes, so it must have no padding. */
typedef struct StatementKey
{
	Oid userid;
	Oid dbid;
	int64 queryid;
} StatementKey;

typedef struct Execution
{
	double ms;
	bool is_salted;
	bool is_on_trial; /* and so a control, unless it is salted */
	bool has_spilled;
	int64 method_changes;
} Execution;

typedef struct StatementTotals
{
	Calls salted;
	Calls core;
	int64 spills;
	int64 method_changes;
	TrialGroup on_trial; /* those of the salted calls that could have been controls */
	TrialGroup control;	 /* those of core's calls that skewsalt.control_rate took from us */
} StatementTotals;

typedef struct StatementRow
{
	StatementKey key;
	StatementTotals totals;
} StatementRow;

/* statements.c.  To be called after the executor has started, and before it ends. */
extern void watch_execution(QueryDesc *query);
extern void record_execution(QueryDesc *query);

/* statement_table.c.  Does nothing unless the server is preloading the library. */
extern void request_statement_table(void);
extern bool statement_table_exists(void);

extern void add_execution(const StatementKey *key, const Execution *execution);

/* Returns a copy of every row. */
extern StatementRow *copy_statement_rows(int *count);

/* A field of zero matches any value. */
extern void remove_statement_rows(const StatementKey *pattern);

#endif
