/*
 * visibility.c
 *	  Who may see a key's values.
 *
 * The current user's own rights decide, never a view owner's: a view may join or group on a column
 * that it does not show.  A value of unknown origin is shown only to superusers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/rls.h"

#include "stats/visibility.h"

typedef struct SourceSearch
{
	PlannerInfo *root;
	List *sources; /* each is an OidList of a table and a column number */
} SourceSearch;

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
	ListCell *cell;

	foreach(cell, sources)
	{
		List *source = lfirst(cell);
		Oid relid = linitial_oid(source);

		if (OidIsValid(relid) ? !may_see_column(relid, (AttrNumber) lsecond_oid(source)) :
								!superuser())
			return false;
	}
	return true;
}

List *
column_as_sources(Oid relid, AttrNumber attnum)
{
	return list_make1(list_make2_oid(relid, (Oid) Max(attnum, 0)));
}

/* Rights on a partition's rows come from the table that the query named. */
static List *
table_sources(PlannerInfo *root, Index relid, AttrNumber attnum)
{
	while (attnum > 0 && root->append_rel_array && root->append_rel_array[relid] &&
		   OidIsValid(root->append_rel_array[relid]->parent_reloid))
	{
		AppendRelInfo *link = root->append_rel_array[relid];

		relid = link->parent_relid;
		attnum = link->parent_colnos[attnum - 1];
	}
	return column_as_sources(planner_rt_fetch(relid, root)->relid, attnum);
}

static List *
var_sources(PlannerInfo *root, Var *var)
{
	RangeTblEntry *entry;
	PlannerInfo *subroot;

	if (var->varlevelsup > 0 || var->varno <= 0 || var->varno >= root->simple_rel_array_size ||
		root->simple_rel_array[var->varno] == NULL)
		return column_as_sources(InvalidOid, 0);

	entry = planner_rt_fetch(var->varno, root);
	if (entry->rtekind == RTE_RELATION)
		return table_sources(root, var->varno, var->varattno);

	subroot = root->simple_rel_array[var->varno]->subroot;
	if (entry->rtekind == RTE_SUBQUERY && subroot && !subroot->parse->setOperations &&
		var->varattno > 0)
	{
		TargetEntry *output = get_tle_by_resno(subroot->parse->targetList, var->varattno);

		if (output)
			return find_sources(subroot, (Node *) output->expr);
	}
	return column_as_sources(InvalidOid, 0);
}

static bool
search_sources(Node *node, SourceSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		search->sources =
			list_concat_unique(search->sources, var_sources(search->root, (Var *) node));
	else if (IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, Param) || IsA(node, Aggref) ||
			 IsA(node, WindowFunc))
		search->sources = list_concat_unique(search->sources, column_as_sources(InvalidOid, 0));
	else
		return expression_tree_walker(node, search_sources, search);
	return false;
}

List *
find_sources(PlannerInfo *root, Node *exprs)
{
	SourceSearch search = {.root = root};

	search_sources(exprs, &search);
	return search.sources;
}
