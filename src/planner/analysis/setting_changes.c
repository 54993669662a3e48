/*
 * setting_changes.c
 *	  Finds the statements whose rows depend on settings that may change from one row to the next.
 *
 *		SELECT set_config('app.tenant', t.name, true), count_own_orders() FROM tenants t
 *
 * A stable function gives one result for as long as the settings and the role stay the same.  Our
 * nodes count on that wherever they read ahead, reorder or remember.  Core's plan may well call it
 * again for each row, and applications rely on that to act for one tenant after another.
 *
 * Any statement may also be paused while its caller changes a setting, which the planner cannot
 * foresee.  runtime/settings_watch.c deals with that.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "expr/call_effects.h"
#include "planner/analysis/eligibility.h"

typedef struct SettingUse
{
	bool changes;
	bool reads;			   /* any setting, such as the time zone */
	bool reads_identity;   /* the role, or a setting that may name a tenant */
	Oid volatile_function; /* the last that was met, of those that may do both */
	bool has_parameters;
	List *parents; /* the targets that have partitions or children */
	List *blocks;

	const List *projection; /* see final_projection() */
	bool in_projection;
} SettingUse;

static void
note_read(SettingUse *use, bool is_identity)
{
	use->reads |= !use->in_projection;
	use->reads_identity |= !use->in_projection && is_identity;
}

static bool
note_function(Oid function, void *context)
{
	SettingUse *use = context;
	char volatility = volatility_of(function);

	if (volatility == PROVOLATILE_STABLE && function != F_NOW)
		note_read(use, function >= FirstGenbkiObjectId || function == F_CURRENT_SETTING_TEXT ||
						   function == F_CURRENT_SETTING_TEXT_BOOL);
	else if (volatility == PROVOLATILE_VOLATILE && may_change_setting(function, NULL))
	{
		/* One may read what another sets, and be no longer volatile once core has inlined it. */
		use->reads |= use->changes && function != use->volatile_function;
		use->changes = true;
		use->volatile_function = function;
	}
	return false;
}

/* Extensions leave an aggregate's C functions volatile for want of a reason to mark them. */
static void
note_aggregate_function(Oid function, SettingUse *use)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (form->prolang != ClanguageId || form->provolatile != PROVOLATILE_VOLATILE)
		note_function(function, use);
	ReleaseSysCache(tuple);
}

/* A user's aggregate is marked immutable whatever its functions are. */
static void
note_aggregate(Oid aggregate, SettingUse *use)
{
	HeapTuple tuple = aggregate >= FirstGenbkiObjectId ?
						  SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate)) :
						  NULL;
	Form_pg_aggregate form;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	note_aggregate_function(form->aggtransfn, use);
	note_aggregate_function(form->aggfinalfn, use);
	ReleaseSysCache(tuple);
}

/* Other triggers run before the first row or after the last. */
static bool
fires_between_rows(const TriggerDesc *triggers)
{
	return triggers && (triggers->trig_insert_before_row || triggers->trig_insert_instead_row ||
						triggers->trig_update_before_row || triggers->trig_update_instead_row ||
						triggers->trig_delete_before_row || triggers->trig_delete_instead_row);
}

static void
note_block(Query *block, SettingUse *use)
{
	Relation table;

	use->blocks = lappend(use->blocks, block);
	use->reads_identity |= block->hasRowSecurity;
	if (block->resultRelation == 0)
		return;

	table = table_open(rt_fetch(block->resultRelation, block->rtable)->relid, NoLock);
	use->changes |= fires_between_rows(table->trigdesc);
	if (table->rd_rel->relhassubclass)
		use->parents = lappend_oid(use->parents, RelationGetRelid(table));
	table_close(table, NoLock);
}

static bool
note_node(Node *node, SettingUse *use)
{
	if (node && IsA(node, TargetEntry))
		node = (Node *) ((TargetEntry *) node)->expr;
	if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, RangeTblRef))
		return false;
	if (IsA(node, Query) || node == (const Node *) use->projection)
	{
		bool was_in_projection = use->in_projection;

		use->in_projection = !IsA(node, Query);
		if (use->in_projection)
			expression_tree_walker(node, note_node, use);
		else
		{
			note_block((Query *) node, use);
			query_tree_walker((Query *) node, note_node, use, QTW_IGNORE_JOINALIASES);
		}
		use->in_projection = was_in_projection;
		return false;
	}

	if (IsA(node, Param))
		use->has_parameters |= ((Param *) node)->paramkind == PARAM_EXTERN;
	else if (IsA(node, SQLValueFunction))
		note_read(use, ((SQLValueFunction *) node)->type == NAMEOID);
	else if (IsA(node, Aggref))
		note_aggregate(((Aggref *) node)->aggfnoid, use);
	else if (IsA(node, WindowFunc))
		note_aggregate(((WindowFunc *) node)->winfnoid, use);
	check_functions_in_node(node, note_function, use);
	return expression_tree_walker(node, note_node, use);
}

/* The outputs that core computes as it returns each row, whatever the plan below them is. */
static const List *
final_projection(const Query *query)
{
	if (query->commandType != CMD_SELECT || query->hasAggs || query->hasWindowFuncs ||
		query->groupClause || query->groupingSets || query->distinctClause || query->sortClause)
		return NIL;
	return query->targetList;
}

static bool
sees_changes(const SettingUse *use, int cursor_options)
{
	/* A cursor must not give one tenant the rows that were read ahead for another. */
	if ((cursor_options & CURSOR_OPT_FAST_PLAN) && use->reads && use->reads_identity)
		return true;
	return use->reads && use->changes;
}

Dependence
find_dependence(const Query *query, int cursor_options)
{
	SettingUse use = {.projection = final_projection(query)};

	note_node((Node *) query, &use);
	return (Dependence){sees_changes(&use, cursor_options), use.reads_identity, use.has_parameters,
						use.reads ? use.parents : NIL, use.blocks};
}

/* To open the table would lock it, though the statement may never touch it. */
static bool
has_trigger_before_rows(Oid table)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (!found && (tuple = systable_getnext(scan)) != NULL)
	{
		int16 type = ((Form_pg_trigger) GETSTRUCT(tuple))->tgtype;

		found = TRIGGER_FOR_ROW(type) && TRIGGER_FOR_BEFORE(type);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* The plan comes to depend on the children, any of which may get a trigger later. */
bool
children_may_change_settings(const List *parents, PlannedStmt *plan)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, parents)
		tables = list_concat(tables, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	foreach(cell, tables)
	{
		if (has_trigger_before_rows(lfirst_oid(cell)))
			return true;
	}
	plan->relationOids = list_concat(plan->relationOids, tables);
	return false;
}
