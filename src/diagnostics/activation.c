/*
 * activation.c
 *	  skewsalt.activate() and skewsalt.deactivate(), and the checks as the extension comes and goes.
 *
 * The two edit the database's session_preload_libraries.  That setting replaces the server's
 * list rather than adding to it, so it starts as a copy.  A name in it that does not load refuses
 * every login, so each list is loaded here before it is put in effect.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "compat.h"
#include "diagnostics/activation.h"

#define LIBRARY "skewsalt"
#define PRELOAD_SETTING "session_preload_libraries"
#define PATH_SETTING "dynamic_library_path"
#define ENABLED_SETTING "skewsalt.enabled"

/* The values that ALTER DATABASE and ALTER ROLE have stored for the setting $1. */
#define STORED_VALUES "pg_db_role_setting JOIN pg_options_to_table(setconfig) ON option_name = $1"
#define THIS_DATABASE "(SELECT oid FROM pg_database WHERE datname = current_database())"

PG_FUNCTION_INFO_V1(skewsalt_activate);
PG_FUNCTION_INFO_V1(skewsalt_deactivate);
PG_FUNCTION_INFO_V1(skewsalt_check_schema_owner);

static object_access_hook_type previous_object_access_hook;

static void
set_until_restored(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* Runs a query with a name as $1, and returns its one column as strings. */
static List *
look_up(const char *query, const char *name)
{
	MemoryContext caller_context = CurrentMemoryContext;
	int nest_level = NewGUCNestLevel();
	Oid type = TEXTOID;
	Datum argument = CStringGetTextDatum(name);
	List *values = NIL;

	set_until_restored("search_path", "pg_catalog, pg_temp");
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &type, &argument, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not look up \"%s\"", name);
	MemoryContextSwitchTo(caller_context);
	for (uint64 row = 0; row < SPI_processed; row++)
		values = lappend(values, SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	AtEOXact_GUC(true, nest_level);
	return values;
}

/* The database's own value, or NULL. */
static char *
database_value(const char *name)
{
	List *values = look_up("SELECT option_value FROM " STORED_VALUES
						   " WHERE setrole = 0 AND setdatabase = " THIS_DATABASE,
						   name);

	return values ? linitial(values) : NULL;
}

/* The value of a database that has none.  This connection's may come from its role or a SET. */
static char *
inherited_value(const char *name)
{
	return linitial(look_up(
		"SELECT coalesce("
		" (SELECT option_value FROM " STORED_VALUES " WHERE setrole = 0 AND setdatabase = 0),"
		" (SELECT setting FROM pg_settings WHERE name = $1 AND source = 'command line'),"
		" (SELECT setting FROM pg_file_settings WHERE lower(name) = $1 ORDER BY seqno DESC LIMIT 1),"
		" (SELECT boot_val FROM pg_settings WHERE name = $1))",
		name));
}

static char *
effective_value(const char *name)
{
	char *value = database_value(name);

	return value ? value : inherited_value(name);
}

/* Sets the database's own value to a list of strings, or removes it if the list is empty. */
static void
store_database_value(const char *name, List *items)
{
	VariableSetStmt *statement = makeNode(VariableSetStmt);

	statement->kind = items ? VAR_SET_VALUE : VAR_RESET;
	statement->name = pstrdup(name);
	foreach_ptr(char, text, items)
	{
		A_Const *item = makeNode(A_Const);

		item->val.sval = *makeString(text);
		statement->args = lappend(statement->args, item);
	}
	AlterSetting(MyDatabaseId, InvalidOid, statement);
	CommandCounterIncrement();
}

/* The server ignores a list that it cannot parse, and so does this. */
static List *
split_libraries(const char *value)
{
	List *libraries;

	return value && SplitDirectoriesString(pstrdup(value), ',', &libraries) ? libraries : NIL;
}

static List *
other_libraries(const char *value)
{
	List *others = NIL;

	foreach_ptr(char, path, split_libraries(value))
	{
		const char *file = last_dir_separator(path) ? last_dir_separator(path) + 1 : path;

		if (strcmp(file, LIBRARY) != 0 && strcmp(file, LIBRARY DLSUFFIX) != 0)
			others = lappend(others, path);
	}
	return others;
}

static bool
lists_our_library(const char *value)
{
	return list_length(other_libraries(value)) < list_length(split_libraries(value));
}

/* The values that roles have of their own in this database. */
static List *
role_values(const char *name)
{
	return look_up("SELECT option_value FROM " STORED_VALUES
				   " WHERE setrole <> 0 AND setdatabase IN (0, " THIS_DATABASE ")",
				   name);
}

static bool
some_role_lists_our_library(bool listed)
{
	foreach_ptr(char, value, role_values(PRELOAD_SETTING))
	{
		if (lists_our_library(value) == listed)
			return true;
	}
	return false;
}

static void
explain_load_failure(void *search_path)
{
	errcontext("checking that new connections can load their libraries from \"%s\"",
			   (const char *) search_path);
}

/* Raises the error that a new connection of any role would get from its libraries. */
static void
check_logins(void)
{
	List *libraries = split_libraries(effective_value(PRELOAD_SETTING));

	foreach_ptr(char, path, lcons(effective_value(PATH_SETTING), role_values(PATH_SETTING)))
	{
		ErrorContextCallback callback = {error_context_stack, explain_load_failure, path};
		int nest_level = NewGUCNestLevel();

		error_context_stack = &callback;
		set_until_restored(PATH_SETTING, path);
		foreach_ptr(char, library, libraries)
			load_file(library, false);
		AtEOXact_GUC(true, nest_level);
		error_context_stack = callback.previous;
	}
}

static void
begin_change(const char *function)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to call %s", function));
	PreventCommandIfReadOnly(function);

	/* Excludes another change, but not a login. */
	LockSharedObject(DatabaseRelationId, MyDatabaseId, 0, ShareUpdateExclusiveLock);
}

static void
remove_from_database_list(void)
{
	char *value = database_value(PRELOAD_SETTING);
	List *others = other_libraries(value);
	List *inherited;
	bool is_copy;

	if (!lists_our_library(value))
		return;

	/* A mere copy of the server's list would hide later changes to it. */
	inherited = split_libraries(inherited_value(PRELOAD_SETTING));
	is_copy = list_length(others) == list_length(inherited);
	for (int i = 0; is_copy && i < list_length(others); i++)
		is_copy = strcmp(list_nth(others, i), list_nth(inherited, i)) == 0;
	store_database_value(PRELOAD_SETTING, is_copy ? NIL : others);
	check_logins();
}

static bool
database_loads_our_library(void)
{
	return lists_our_library(shared_preload_libraries_string) ||
		   lists_our_library(effective_value(PRELOAD_SETTING));
}

Datum
skewsalt_activate(PG_FUNCTION_ARGS)
{
	bool enabled = true;

	begin_change("skewsalt.activate()");
	if (!database_loads_our_library())
	{
		store_database_value(PRELOAD_SETTING,
							 lappend(split_libraries(effective_value(PRELOAD_SETTING)), LIBRARY));
		check_logins();
	}

	parse_bool(inherited_value(ENABLED_SETTING), &enabled);
	store_database_value(ENABLED_SETTING, enabled ? NIL : list_make1("on"));

	if (!lists_our_library(shared_preload_libraries_string) && some_role_lists_our_library(false))
		ereport(WARNING, errmsg("some roles will not load skewsalt"),
				errdetail("Their own %s overrides the database's.", PRELOAD_SETTING),
				errhint("Find them with \\drds in psql, and add skewsalt with ALTER ROLE."));
	PG_RETURN_VOID();
}

Datum
skewsalt_deactivate(PG_FUNCTION_ARGS)
{
	bool still_loaded;

	begin_change("skewsalt.deactivate()");
	remove_from_database_list();

	/* The server's and the roles' lists serve other databases too, so they stay as they are. */
	still_loaded = database_loads_our_library() || some_role_lists_our_library(true);
	store_database_value(ENABLED_SETTING, still_loaded ? list_make1("off") : NIL);
	PG_RETURN_VOID();
}

/* Any role may ask, so this cannot read the server's files. */
bool
is_activated(void)
{
	return lists_our_library(shared_preload_libraries_string) ||
		   lists_our_library(session_preload_libraries_string) ||
		   lists_our_library(database_value(PRELOAD_SETTING));
}

/* Left in the list, the library would refuse every login once its package is removed. */
static void
deactivate_on_drop(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *argument)
{
	if (previous_object_access_hook)
		previous_object_access_hook(access, class_id, object_id, sub_id, argument);

	if (access != OAT_DROP || class_id != ExtensionRelationId ||
		object_id != get_extension_oid(LIBRARY, true) ||
		!lists_our_library(database_value(PRELOAD_SETTING)))
		return;

	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to drop skewsalt while it is activated"),
				errhint("Have a superuser call skewsalt.deactivate() first."));
	begin_change("DROP EXTENSION");
	remove_from_database_list();
	store_database_value(ENABLED_SETTING, NIL);
	ereport(NOTICE, errmsg("removed skewsalt from this database's %s", PRELOAD_SETTING));
}

void
install_drop_hook(void)
{
	previous_object_access_hook = object_access_hook;
	object_access_hook = deactivate_on_drop;
}

/*
 * For the extension's scripts.  An ordinary role that owned the schema could add an overload of any
 * of our functions, and a superuser's call would find it.  A database need not have PL/pgSQL to
 * ask.
 */
Datum
skewsalt_check_schema_owner(PG_FUNCTION_ARGS)
{
	char *owner = linitial(
		look_up("SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = $1", LIBRARY));

	if (!superuser_arg(get_role_oid(owner, false)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("schema \"skewsalt\" is owned by \"%s\", which is not a superuser", owner),
				errhint("Remove that role's objects and grants from the schema, and give it to a "
						"superuser."));
	PG_RETURN_VOID();
}
