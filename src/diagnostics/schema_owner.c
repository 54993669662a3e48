/*
 * schema_owner.c
 *	  Lets the extension's scripts refuse a schema that an ordinary role owns.
 *
 * That role could add an overload of any of our functions, and a superuser's call would find it.
 * A DO block could ask the same, but a database need not have PL/pgSQL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/syscache.h"

PG_FUNCTION_INFO_V1(skewsalt_check_schema_owner);

Datum
skewsalt_check_schema_owner(PG_FUNCTION_ARGS)
{
	HeapTuple schema = SearchSysCache1(NAMESPACENAME, CStringGetDatum("skewsalt"));
	Oid owner;

	if (!HeapTupleIsValid(schema))
		elog(ERROR, "cache lookup failed for schema \"skewsalt\"");
	owner = ((Form_pg_namespace) GETSTRUCT(schema))->nspowner;
	ReleaseSysCache(schema);

	if (!superuser_arg(owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("schema \"skewsalt\" is owned by \"%s\", which is not a superuser",
					   GetUserNameFromId(owner, false)),
				errhint("Remove that role's objects and grants from the schema, and give it to a "
						"superuser."));
	PG_RETURN_VOID();
}
