/*
 * column_skew.h
 *	  Checks the table and the column that a user names.
 */
#ifndef SKEWSALT_DIAGNOSTICS_COLUMN_SKEW_H
#define SKEWSALT_DIAGNOSTICS_COLUMN_SKEW_H

#include "utils/relcache.h"

/* Opens, with AccessShareLock, an analyzable relation that the user may read. */
extern Relation open_table_argument(Oid relid);

/* Finds a hashable column that the user may read. */
extern Form_pg_attribute find_column_argument(Relation table, const char *name);

#endif
