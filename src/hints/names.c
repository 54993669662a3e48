/*
 * names.c
 *	  Looks up the relations, columns and values that a hint names in its query block.
 *
 * Spark ignores letter case in names.  So each search runs twice: for the name as PostgreSQL reads
 * it, and then, unless it was double-quoted, in any case.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "hints/hint.h"
#include "planner/context/subtransaction.h"
#include "stats/hot_keys.h"

/* Returns the things in the scope that answer to the name. */
typedef List *(*Search)(void *scope, const HintName *name, bool any_case);

static List *
search_in_both_cases(Search search, void *scope, const HintName *name)
{
	List *matches = search(scope, name, false);

	return matches != NIL || name->exact ? matches : search(scope, name, true);
}

static bool
names_match(const char *wanted, const char *actual, bool any_case)
{
	return actual != NULL &&
		   (any_case ? pg_strcasecmp(wanted, actual) : strcmp(wanted, actual)) == 0;
}

static void
warn_of_name(const Hint *hint, const char *noun, const HintName *name, const char *problem)
{
	const char *full_name =
		name->qualifier ? psprintf("%s.%s", name->qualifier, name->name) : name->name;

	warn_hint_ignored(hint->text, psprintf("%s \"%s\" %s", noun, full_name, problem));
}

/* The table that a block changes can be hinted like those of its FROM. */
static bool
is_joined_in(const Query *block, const RangeTblEntry *rte)
{
	return rte->inFromCl ||
		   (block->resultRelation > 0 && rte == rt_fetch(block->resultRelation, block->rtable));
}

static bool
has_table_name(const RangeTblEntry *rte, const HintName *name, bool any_case)
{
	Oid relid = table_or_view_of(rte);

	if (rte->rtekind == RTE_CTE)
		return !name->qualifier && names_match(name->name, rte->ctename, any_case);
	return OidIsValid(relid) && names_match(name->name, get_rel_name(relid), any_case) &&
		   (!name->qualifier ||
			names_match(name->qualifier, get_namespace_name(get_rel_namespace(relid)), any_case));
}

/* An alias hides a table's name. */
static List *
search_relations(void *scope, const HintName *name, bool any_case)
{
	List *by_alias = NIL;
	List *by_name = NIL;

	foreach_ptr(RangeTblEntry, rte, ((Query *) scope)->rtable)
	{
		if (!is_joined_in(scope, rte))
			continue;
		if (!name->qualifier && names_match(name->name, rte->eref->aliasname, any_case))
			by_alias = lappend(by_alias, rte);
		else if (has_table_name(rte, name, any_case))
			by_name = lappend(by_name, rte);
	}
	return by_alias ? by_alias : by_name;
}

RangeTblEntry *
find_hinted_relation(Query *block, const Hint *hint, const HintName *name)
{
	List *matches = search_in_both_cases(search_relations, block, name);

	if (matches == NIL)
		warn_of_name(hint, "relation", name, "is not in this query block's FROM clause");
	else if (list_length(matches) > 1)
		warn_of_name(hint, "relation", name, "is ambiguous; use an alias");
	else if (linitial_node(RangeTblEntry, matches)->rtekind == RTE_JOIN)
		warn_of_name(hint, "relation", name, "is a join; name one of its tables");
	else
		return linitial(matches);
	return NULL;
}

/* Returns attribute numbers. */
static List *
search_columns(void *scope, const HintName *name, bool any_case)
{
	const RangeTblEntry *rte = scope;
	List *matches = NIL;

	if (name->qualifier && !names_match(name->qualifier, rte->eref->aliasname, any_case) &&
		!has_table_name(rte, &(HintName){.name = name->qualifier}, any_case))
		return NIL;

	/* A dropped column has an empty name. */
	foreach_ptr(String, column, rte->eref->colnames)
	{
		if (name->name[0] != '\0' && names_match(name->name, strVal(column), any_case))
			matches = lappend_int(matches, foreach_current_index(column) + 1);
	}
	return matches;
}

/* A Var for a column of FROM, as a clause beneath every outer join would have it. */
static Var *
make_column_var(Query *block, RangeTblEntry *rte, AttrNumber attnum)
{
	int rtindex = 1;
	List *vars;

	while (rt_fetch(rtindex, block->rtable) != rte)
		rtindex++;
	expand_rte_columns(rte, rtindex, &vars);
	return list_nth_node(Var, vars, attnum - 1);
}

/* Returns target entries, one for each distinct expression. */
static List *
search_outputs(void *scope, const HintName *name, bool any_case)
{
	List *matches = NIL;

	foreach_ptr(TargetEntry, entry, ((Query *) scope)->targetList)
	{
		if (!name->qualifier && names_match(name->name, entry->resname, any_case) &&
			(matches == NIL || !equal(entry->expr, linitial_node(TargetEntry, matches)->expr)))
			matches = lappend(matches, entry);
	}
	return matches;
}

/* Returns Vars. */
static List *
search_inputs(void *scope, const HintName *name, bool any_case)
{
	Query *block = scope;
	List *matches = NIL;

	foreach_ptr(RangeTblEntry, rte, block->rtable)
	{
		ListCell *column;

		foreach(column, rte->inFromCl ? search_columns(rte, name, any_case) : NIL)
		{
			int attnum = lfirst_int(column);

			/* A join comes after its inputs, and USING makes one column of theirs. */
			if (rte->rtekind != RTE_JOIN)
				matches = lappend(matches, make_column_var(block, rte, (AttrNumber) attnum));
			else if (attnum <= rte->joinmergedcols &&
					 IsA(list_nth(rte->joinaliasvars, attnum - 1), Var))
				matches = list_make1(copyObjectImpl(list_nth(rte->joinaliasvars, attnum - 1)));
		}
	}
	return matches;
}

static TargetEntry *
find_entry_for_column(Query *block, const Var *column)
{
	foreach_ptr(TargetEntry, entry, block->targetList)
	{
		Var *var = (Var *) ungrouped_expr(block, entry->expr);

		if (IsA(var, Var) && var->varlevelsup == 0 && var->varno == column->varno &&
			var->varattno == column->varattno)
			return entry;
	}
	return NULL;
}

/* Whether the column can join the select list as it is, with no effect on the block's rows. */
static bool
can_add_column(const Query *block, const RangeTblEntry *rte)
{
	if (block->hasAggs || block->groupClause || block->groupingSets || block->havingQual ||
		block->distinctClause || rte->rtekind != RTE_RELATION)
		return false;
	foreach_ptr(const RangeTblEntry, join, block->rtable)
	{
		if (join->rtekind == RTE_JOIN && IS_OUTER_JOIN(join->jointype))
			return false;
	}
	return true;
}

/* The order of the rows tells of their keys, so a key takes the privilege to read it. */
static bool
may_select(Oid relid, AttrNumber attnum)
{
	return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(relid, attnum, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

TargetEntry *
find_hinted_output(Query *block, const Hint *hint, const HintName *name, bool *depends_on_role)
{
	List *matches = search_in_both_cases(search_outputs, block, name);
	TargetEntry *entry;
	RangeTblEntry *rte;
	Var *column;

	if (list_length(matches) == 1)
		return linitial(matches);
	if (matches == NIL)
		matches = search_in_both_cases(search_inputs, block, name);
	if (list_length(matches) != 1)
	{
		warn_of_name(hint, "column", name, matches ? "is ambiguous" : "is not in this query block");
		return NULL;
	}

	column = linitial_node(Var, matches);
	entry = find_entry_for_column(block, column);
	if (entry)
		return entry;

	rte = rt_fetch(column->varno, block->rtable);
	if (!can_add_column(block, rte))
	{
		warn_of_name(hint, "column", name, "must be in the select list");
		return NULL;
	}
	*depends_on_role = true;
	if (!may_select(rte->relid, column->varattno))
	{
		warn_of_name(hint, "column", name, "may not be read by this role");
		return NULL;
	}
	entry = makeTargetEntry((Expr *) column, (AttrNumber) (list_length(block->targetList) + 1),
							NULL, true);
	block->targetList = lappend(block->targetList, entry);
	return entry;
}

typedef struct Conversion
{
	List *keys; /* of the hint */
	int position;
	const Var *column;
	List *values; /* Const */
} Conversion;

/* A hot value is only compared, never stored, so it need not meet a domain's constraints. */
static void
convert_values(void *argument)
{
	Conversion *conversion = argument;
	const Var *column = conversion->column;
	Type type = typeidType(getBaseType(column->vartype));

	foreach_ptr(List, key, conversion->keys)
	{
		char *text = list_nth(key, conversion->position);
		Datum value = text ? stringTypeDatum(type, text, -1) : (Datum) 0;

		conversion->values = lappend(
			conversion->values, makeConst(column->vartype, -1, column->varcollid, typeLen(type),
										  value, text == NULL, typeByVal(type)));
	}
	ReleaseSysCache(type);
}

/* Any input function may raise an error, which only a subtransaction can clean up after. */
static List *
read_values(const Hint *hint, int position, const Var *column)
{
	Conversion conversion = {hint->keys, position, column};
	ErrorData *error = NULL;

	if (!IsInParallelMode() && !(error = call_in_subtransaction(convert_values, &conversion, true)))
		return conversion.values;
	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	warn_hint_ignored(hint->text,
					  error ? error->message : "its values cannot be read inside a parallel query");
	return NIL;
}

List *
read_declared_skew(Query *block, RangeTblEntry *rte, const Hint *hint)
{
	List *declared = NIL;

	foreach_ptr(const HintName, name, hint->columns)
	{
		List *matches = search_in_both_cases(search_columns, rte, name);
		DeclaredSkew *skew = palloc0(sizeof(DeclaredSkew));

		if (list_length(matches) != 1)
		{
			warn_of_name(
				hint, "column", name,
				psprintf("is %s in \"%s\"", matches ? "ambiguous" : "not", rte->eref->aliasname));
			return NIL;
		}
		skew->attnum = (AttrNumber) linitial_int(matches);
		if (hint->keys != NIL &&
			!(skew->values = read_values(hint, foreach_current_index(name),
										 make_column_var(block, rte, skew->attnum))))
			return NIL;
		declared = lappend(declared, skew);
	}
	return declared ? declared : list_make1(palloc0(sizeof(DeclaredSkew)));
}
