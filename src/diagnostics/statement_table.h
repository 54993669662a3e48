/*
 * statement_table.h
 *	  The shared totals behind the view skewsalt.statements.
 */
#ifndef SKEWSALT_DIAGNOSTICS_STATEMENT_TABLE_H
#define SKEWSALT_DIAGNOSTICS_STATEMENT_TABLE_H

/* Hashed as bytes, so it must have no padding. */
typedef struct StatementKey
{
	Oid userid;
	Oid dbid;
	int64 queryid;
} StatementKey;

typedef struct Calls
{
	int64 count;
	double total_ms;
} Calls;

typedef struct StatementTotals
{
	Calls salted;
	Calls core;
	Calls control; /* those of core's calls that skewsalt.control_rate took from us */
	int64 spills;
	int64 method_changes;
} StatementTotals;

typedef struct StatementRow
{
	StatementKey key;
	StatementTotals totals;
} StatementRow;

/* Does nothing unless the server is preloading the library. */
extern void request_statement_table(void);
extern bool statement_table_exists(void);

extern void add_statement_totals(const StatementKey *key, const StatementTotals *totals);

/* Returns a copy of every row. */
extern StatementRow *copy_statement_rows(int *count);

/* A field of zero matches any value. */
extern void remove_statement_rows(const StatementKey *pattern);

#endif
