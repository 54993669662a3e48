/*
 * citus.c
 *	  Recognises the tables and plans whose work Citus does on other servers.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "nodes/extensible.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "diagnostics/citus.h"
#include "planner/analysis/plan_walk.h"

#define NODE_PREFIX "Citus "

List *
distributed_tables(void)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	List *relids = NIL;
	AttrNumber column;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	if (!OidIsValid(catalog_id))
		return NIL;
	column = get_attnum(catalog_id, "logicalrelid");
	catalog = table_open(catalog_id, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while ((tuple = systable_getnext(scan)))
		relids = lappend_oid(relids, DatumGetObjectId(heap_getattr(
										 tuple, column, RelationGetDescr(catalog), &isnull)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}

static Plan *
note_citus_node(Plan *plan, void *found)
{
	const char *name = IsA(plan, CustomScan) ? ((CustomScan *) plan)->methods->CustomName : "";

	if (strncmp(name, NODE_PREFIX, strlen(NODE_PREFIX)) == 0)
		*(const char **) found = name;
	return plan;
}

const char *
find_citus_node(PlannedStmt *plan)
{
	const char *name = NULL;

	walk_statement(plan, note_citus_node, &name);
	return name;
}
