/*
 * table_arguments.c
 *	  Checks the table and the column that a user names.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "diagnostics/table_arguments.h"

bool
is_analyzable(char relkind)
{
	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
		   relkind == RELKIND_MATVIEW || relkind == RELKIND_FOREIGN_TABLE;
}

bool
is_hashable(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC)->hash_proc);
}

static bool
may_read_all_columns(Oid relid)
{
	bool dropped = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &dropped) == ACLCHECK_OK;
}

bool
may_read_table(Oid relid)
{
	return may_read_all_columns(relid) ||
		   pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

Relation
open_table_argument(Oid relid)
{
	char relkind = get_rel_relkind(relid);

	if (!relkind)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (!is_analyzable(relkind))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or materialized view", get_rel_name(relid)),
				errdetail_relkind_not_supported(relkind));
	if (!may_read_table(relid))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(relkind), get_rel_name(relid));
	return relation_open(relid, AccessShareLock);
}

Form_pg_attribute
find_column_argument(Relation table, const char *name)
{
	Oid relid = RelationGetRelid(table);
	int attnum = attnameAttNum(table, name, false);
	Form_pg_attribute column;

	if (attnum == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(table)));
	if (!may_read_all_columns(relid) &&
		pg_attribute_aclcheck(relid, attnum, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN, RelationGetRelationName(table), name);

	column = TupleDescAttr(RelationGetDescr(table), attnum - 1);
	if (!is_hashable(column->atttypid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("could not identify a hash function for type %s",
					   format_type_be(column->atttypid)),
				errdetail("Column \"%s\" cannot be the key of a salted node.", name));
	return column;
}
