/*
 * statements.h
 *	  The times and totals behind the views skewsalt.statements and skewsalt.trial.
 */
#ifndef SKEWSALT_DIAGNOSTICS_STATEMENTS_H
#define SKEWSALT_DIAGNOSTICS_STATEMENTS_H

#include "executor/execdesc.h"

/* Does nothing unless the server is preloading the library. */
extern void request_statement_table(void);

/* To be called after the executor has started, and before it ends. */
extern void watch_execution(QueryDesc *query);
extern void record_execution(QueryDesc *query);

#endif
