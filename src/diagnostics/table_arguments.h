/*
 * table_arguments.h
 *	  Checks the table and the column that a user names.
 */
#ifndef SKEWSALT_DIAGNOSTICS_TABLE_ARGUMENTS_H
#define SKEWSALT_DIAGNOSTICS_TABLE_ARGUMENTS_H

#include "utils/relcache.h"

/* Whether ANALYZE gathers statistics for this kind of relation. */
extern bool is_analyzable(char relkind);

extern bool is_hashable(Oid type);

/* Whether the user may select at least one column. */
extern bool may_read_table(Oid relid);

/* Opens, with AccessShareLock, an analyzable relation that the user may read. */
extern Relation open_table_argument(Oid relid);

/* Finds a hashable column that the user may read. */
extern Form_pg_attribute find_column_argument(Relation table, const char *name);

#endif
