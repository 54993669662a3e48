/*
 * visibility.c
 *	  Who may see a key's values.
 *
 * The current user's own rights decide, never a view owner's: a view may join or group on a column
 * that it does not show.  A value that cannot be traced to columns is shown to those who may read
 * all that could have gone into it.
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
	List *sources; /* OidLists of a table and a column number; no table means superusers only */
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

/* Every table in a query block's FROM, at any depth, as a whole. */
static List *
block_sources(PlannerInfo *root)
{
	List *sources = NIL;

	check_stack_depth();
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel && rel->rtekind == RTE_RELATION && !parent_link(root, relid))
			sources = list_concat_unique(sources, table_sources(root, relid, 0));
		else if (rel && rel->subroot)
			sources = list_concat_unique(sources, block_sources(rel->subroot));
	}
	return sources;
}

/* All that a query block can read: its own tables, and those of the CTEs and subplans. */
static List *
untraced_sources(PlannerInfo *root)
{
	List *sources = block_sources(root);
	ListCell *cell;

	/* What outer blocks pass in may come from parts of them that are not planned yet. */
	for (PlannerInfo *outer = root->parent_root; outer; outer = outer->parent_root)
	{
		if (outer->plan_params != NIL || outer->hasRecursion)
			return column_as_sources(InvalidOid, 0);
	}
	foreach(cell, root->glob->subroots)
		sources = list_concat_unique(sources, block_sources(lfirst(cell)));
	return sources;
}

static bool search_sources(Node *node, SourceSearch *search);

/* Returns true if the Var cannot be traced. */
static bool
search_var(Var *var, SourceSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = NULL;
	TargetEntry *output;
	bool untraced;

	if (var->varlevelsup == 0 && var->varno > 0 && var->varno < root->simple_rel_array_size)
		rel = root->simple_rel_array[var->varno];
	if (rel && rel->rtekind == RTE_RELATION)
	{
		search->sources =
			list_concat_unique(search->sources, table_sources(root, var->varno, var->varattno));
		return false;
	}

	if (!rel || !rel->subroot || rel->subroot->parse->setOperations ||
		!(output = get_tle_by_resno(rel->subroot->parse->targetList, var->varattno)))
		return true;
	search->root = rel->subroot;
	untraced = search_sources((Node *) output->expr, search);
	search->root = root;
	return untraced;
}

/* Returns true at a value that cannot be traced. */
static bool
search_sources(Node *node, SourceSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return search_var((Var *) node, search);
	if (IsA(node, Param))
		return castNode(Param, node)->paramkind != PARAM_EXTERN;
	if (IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc))
		return true;
	return expression_tree_walker(node, search_sources, search);
}

List *
find_sources(PlannerInfo *root, Node *exprs)
{
	SourceSearch search = {.root = root};

	return search_sources(exprs, &search) ? untraced_sources(root) : search.sources;
}
