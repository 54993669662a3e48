/*
 * other_extensions.h
 *	  Recognises what Citus, TimescaleDB and pg_hint_plan plan in ways of their own.
 */
#ifndef SKEWSALT_PLANNER_ANALYSIS_OTHER_EXTENSIONS_H
#define SKEWSALT_PLANNER_ANALYSIS_OTHER_EXTENSIONS_H

/* Whether Citus keeps the table's rows in shards.  InvalidOid stands for any table. */
extern bool is_distributed(Oid relid);

extern bool may_be_hypertable(Oid relid);

/*
 * Whether pg_hint_plan may choose the current statement's scans.  It frees the paths it replaces.
 */
extern bool scans_are_pinned(void);

#endif
