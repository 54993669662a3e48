/*
 * visibility.c
 *	  Who may see a key's values.
 *
 * The current user's own rights decide, never a view owner's: a view may join or group on a column
 * that it does not show.  A value that cannot be traced to columns is shown to those who may read
 * all that could have gone into it.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/rls.h"

#include "compat.h"
#include "stats/visibility.h"

typedef struct SourceSearch
{
	PlannerInfo *root;
	List *columns;
	List *functions;
	bool untraced; /* some value does not come straight from columns */
} SourceSearch;

/* A source is an OidList of its kind, an object and a column number, so that a plan can hold it. */
typedef enum SourceKind
{
	SOURCE_COLUMN, /* column number 0 is the whole table */
	SOURCE_FUNCTION,
	SOURCE_UNKNOWN /* only a superuser may see it */
} SourceKind;

static List *
single_source(SourceKind kind, Oid object, AttrNumber attnum)
{
	return list_make1(list_make3_oid(kind, object, (Oid) Max(attnum, 0)));
}

bool
may_see_column(Oid relid, AttrNumber attnum)
{
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		return false;
	return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
		   (attnum > 0 &&
			pg_attribute_aclcheck(relid, attnum, GetUserId(), ACL_SELECT) == ACLCHECK_OK);
}

bool
may_see_sources(List *sources)
{
	foreach_ptr(List, source, sources)
	{
		SourceKind kind = linitial_oid(source);
		Oid object = lsecond_oid(source);

		if ((kind == SOURCE_COLUMN && !may_see_column(object, (AttrNumber) lthird_oid(source))) ||
			(kind == SOURCE_FUNCTION &&
			 function_aclcheck(object, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK) ||
			(kind == SOURCE_UNKNOWN && !superuser()))
			return false;
	}
	return true;
}

List *
column_as_sources(Oid relid, AttrNumber attnum)
{
	return single_source(SOURCE_COLUMN, relid, attnum);
}

/* A partition's or child table's link to its parent, or NULL. */
static AppendRelInfo *
parent_link(PlannerInfo *root, Index relid)
{
	AppendRelInfo *link = root->append_rel_array ? root->append_rel_array[relid] : NULL;

	return link && OidIsValid(link->parent_reloid) ? link : NULL;
}

/* Rights on a partition's rows come from the table that the query named. */
static List *
table_sources(PlannerInfo *root, Index relid, AttrNumber attnum)
{
	for (AppendRelInfo *link; (link = parent_link(root, relid)) != NULL; relid = link->parent_relid)
	{
		CHECK_FOR_INTERRUPTS();
		if (attnum > 0)
			attnum = link->parent_colnos[attnum - 1];
	}
	return column_as_sources(planner_rt_fetch(relid, root)->relid, attnum);
}

/* Adds the OID of every table in a query block's FROM, at any depth. */
static List *
add_block_tables(List *tables, PlannerInfo *root)
{
	check_stack_depth();
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		CHECK_FOR_INTERRUPTS();
		if (rel && rel->rtekind == RTE_RELATION && !parent_link(root, relid))
			tables = list_append_unique_oid(tables, planner_rt_fetch(relid, root)->relid);
		else if (rel && rel->subroot)
			tables = add_block_tables(tables, rel->subroot);
	}
	return tables;
}

List *
find_all_sources(PlannerInfo *root)
{
	List *tables = add_block_tables(NIL, root);
	List *sources = NIL;

	/* What outer blocks pass in may come from parts of them that are not planned yet. */
	for (PlannerInfo *outer = root->parent_root; outer; outer = outer->parent_root)
	{
		if (outer->plan_params != NIL || outer->hasRecursion)
			return single_source(SOURCE_UNKNOWN, InvalidOid, 0);
	}
	foreach_ptr(PlannerInfo, subroot, root->glob->subroots)
		tables = add_block_tables(tables, subroot);
	foreach_oid(table, tables)
		sources = list_concat(sources, column_as_sources(table, 0));
	return sources;
}

static bool search_sources(Node *node, SourceSearch *search);

/* Returns false if the Var is neither a table's column nor a plain subquery's output. */
static bool
trace_var(Var *var, SourceSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = NULL;
	TargetEntry *output;

	if (var->varlevelsup == 0 && var->varno > 0 && var->varno < root->simple_rel_array_size)
		rel = root->simple_rel_array[var->varno];
	if (rel && rel->rtekind == RTE_RELATION)
	{
		search->columns =
			list_concat_unique(search->columns, table_sources(root, var->varno, var->varattno));
		return true;
	}

	if (!rel || !rel->subroot || rel->subroot->parse->setOperations ||
		!(output = get_tle_by_resno(rel->subroot->parse->targetList, var->varattno)))
		return false;
	search->root = rel->subroot;
	search_sources((Node *) output->expr, search);
	search->root = root;
	return true;
}

static bool
note_function(Oid function, void *context)
{
	SourceSearch *search = context;

	search->functions =
		list_concat_unique(search->functions, single_source(SOURCE_FUNCTION, function, 0));
	return false;
}

static bool
search_sources(Node *node, SourceSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		search->untraced |= !trace_var((Var *) node, search);
	else if (IsA(node, Param))
		search->untraced |= castNode(Param, node)->paramkind != PARAM_EXTERN;
	else if (IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc))
		search->untraced = true;

	/* Statistics on an expression hold the results of its functions. */
	check_functions_in_node(node, note_function, search);
	return expression_tree_walker(node, search_sources, search);
}

List *
find_sources(PlannerInfo *root, Node *exprs)
{
	SourceSearch search = {.root = root};

	search_sources(exprs, &search);
	return list_concat(search.untraced ? find_all_sources(root) : search.columns, search.functions);
}
