/*
 * other_extensions.c
 *	  Recognises what Citus, TimescaleDB and pg_hint_plan plan in ways of their own.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "planner/analysis/other_extensions.h"
#include "planner/context/statement.h"

bool
is_distributed(Oid relid)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Oid index;
	Relation catalog;
	SysScanDesc scan;
	ScanKeyData key;
	bool found;

	if (!OidIsValid(catalog_id))
		return false;
	index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
	ScanKeyInit(&key, get_attnum(catalog_id, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
				relid);
	catalog = table_open(catalog_id, AccessShareLock);
	scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, OidIsValid(relid), &key);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Its chunks inherit from it, and may be named themselves. */
bool
may_be_hypertable(Oid relid)
{
	return GetConfigOption("timescaledb.enable_optimizations", true, false) &&
		   get_rel_relkind(relid) == RELKIND_RELATION &&
		   (has_subclass(relid) || has_superclass(relid));
}

bool
scans_are_pinned(void)
{
	const char *source = current_statement->source;
	const char *has_table;

	if (!current_statement->may_be_pinned)
		return false;
	has_table = GetConfigOption("pg_hint_plan.enable_hint_table", true, false);
	current_statement->may_be_pinned =
		has_table && (strcmp(has_table, "on") == 0 || (source && strstr(source, "/*+")));
	return current_statement->may_be_pinned;
}
