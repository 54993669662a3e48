/*
 * statements.h
 *	  Times each statement's executions for the view skewsalt.statements.
 */
#ifndef SKEWSALT_DIAGNOSTICS_STATEMENTS_H
#define SKEWSALT_DIAGNOSTICS_STATEMENTS_H

#include "executor/execdesc.h"

/* To be called after the executor has started, and before it ends. */
extern void watch_execution(QueryDesc *query);
extern void record_execution(QueryDesc *query);

#endif
