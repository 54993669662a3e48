/*
 * write_joins.c
 *	  What is particular to the joins of an UPDATE, a DELETE or a MERGE.
 *
 * join/recheck.c has the executor's part.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/eligibility.h"
#include "planner/join/write_joins.h"

/* Such a trigger may decline the change, and is then fired again for the row's next pair. */
static bool
has_trigger_before_row(PlannerInfo *root)
{
	bool found = false;

	for (int leaf = -1; !found && (leaf = bms_next_member(root->leaf_result_relids, leaf)) >= 0;)
	{
		Relation table = table_open(planner_rt_fetch(leaf, root)->relid, NoLock);

		found = table->trigdesc && (table->trigdesc->trig_update_before_row ||
									table->trigdesc->trig_delete_before_row);
		table_close(table, NoLock);
	}
	return found;
}

/* The identities of the source rows are carried only for rechecks, which any one pair serves. */
static bool
changes_depend_on(PlannerInfo *root, const RelOptInfo *source)
{
	List *read = list_make1(root->parse->returningList);

	foreach_node(TargetEntry, entry, root->processed_tlist)
	{
		if (!entry->resjunk || !IsA(entry->expr, Var))
			read = lappend(read, entry->expr);
	}
	return bms_overlap(pull_varnos(root, (Node *) read), source->relids);
}

void
join_targets_once(PlannerInfo *root, JoinSpec *spec)
{
	Query *write = root->parse;

	if ((write->commandType != CMD_UPDATE && write->commandType != CMD_DELETE) ||
		spec->type != JOIN_INNER || !bms_is_subset(root->all_baserels, spec->rel->relids) ||
		!bms_is_member(write->resultRelation, spec->rels[PROBE]->relids) ||
		changes_depend_on(root, spec->rels[BUILD]) || has_trigger_before_row(root))
		return;

	/* The join may have to run again, and must then meet the same rows. */
	if (block_is_volatile(root) ||
		has_effects_in_plan(root, (Node *) list_make2(write->rtable, write->jointree),
							EFFECT_VOLATILE | EFFECT_PLAN_DEPENDENT))
		return;

	foreach_node(TargetEntry, entry, root->processed_tlist)
	{
		if (entry->resjunk && entry->resname && strcmp(entry->resname, "ctid") == 0)
			spec->target_tid = castNode(Var, entry->expr);
	}
	if (spec->target_tid == NULL)
		return;
	spec->type = JOIN_SEMI;
	choose_search(root, spec);
	spec->rows = Min(spec->rows, spec->input_rows[PROBE]);
}

List *
without_marked_rows(const PlannerInfo *root, List *columns)
{
	ListCell *cell;

	foreach(cell, root->rowMarks != NIL ? columns : NIL)
	{
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varattno == InvalidAttrNumber)
			columns = foreach_delete_current(columns, cell);
	}
	return columns;
}

static bool
is_row_identity(const void *expr)
{
	return IsA(expr, Var) && ((const Var *) expr)->varno == ROWID_VAR;
}

/* That is so where a partition with partitions of its own is joined by itself. */
bool
has_copied_identity(const JoinSpec *spec)
{
	foreach_ptr(Expr, column, IS_OTHER_REL(spec->rel) ? spec->columns : NIL)
	{
		if (is_row_identity(column))
			return true;
	}
	return false;
}

static void
name_row_identity(PlannerInfo *root, Expr *expr)
{
	Var *var = (Var *) expr;

	if (!is_row_identity(expr))
		return;
	var->varattno = list_nth_node(RowIdentityVarInfo, root->row_identity_vars, var->varattno - 1)
						->rowidvar->varattno;
	var->varno = root->parse->resultRelation;
}

/*
 * Above the partitions of a target, a ROWID_VAR stands for each one's ctid or tableoid.  setrefs.c
 * allows none in a CustomScan.  Now that the paths are complete, they can become the parent's own
 * system columns.  All the paths share the Vars of these two lists.
 */
void
name_row_identities(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *final_rel, void *extra)
{
	bool is_needed = false;

	foreach_ptr(Path, path, root->row_identity_vars != NIL ? final_rel->pathlist : NIL)
		is_needed |= has_salted_join(path);
	if (!is_needed)
		return;

	foreach_node(TargetEntry, entry, root->processed_tlist)
		name_row_identity(root, entry->expr);
	foreach_ptr(Expr, column, root->simple_rel_array[root->parse->resultRelation]->reltarget->exprs)
		name_row_identity(root, column);
}
