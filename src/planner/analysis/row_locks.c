/*
 * row_locks.c
 *	  Tells what a statement that locks or changes rows leaves us free to do.
 *
 *		SELECT * FROM jobs j JOIN queues q ON q.id = j.queue LIMIT 1 FOR UPDATE OF j
 *
 * Such a statement differs from others in two ways.  To read a row may lock it, so no row may be
 * read sooner, or less often, than core would.  And if another transaction has changed the row,
 * core rechecks it, by running the block's plan again on that row alone.
 *
 * Groupings and windows need not ask: SQL allows none in a block whose rows are rechecked.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "planner/analysis/other_extensions.h"
#include "planner/analysis/row_locks.h"
#include "planner/context/statement.h"

enum
{
	LOCKS = 1 << 0,			  /* some block has FOR UPDATE or the like */
	SUBQUERY_LOCKS = 1 << 1,  /* and core plans that block apart from the outermost */
	CHANGES = 1 << 2,		  /* some block is an UPDATE, a DELETE or a MERGE */
	NO_PLAIN_TARGET = 1 << 3, /* the block in question changes what is not a plain table */
	OWN_ROW_MARKS = 1 << 4,	  /* the rows of the block in question are locked or rechecked */
	DISTRIBUTED = 1 << 5,	  /* Citus plans it, and refuses what it has not seen */
};

static const int obstacles[] = {
	/*
	 * It would lock rows that a LIMIT then leaves out, or that the scan of a foreign target locks.
	 * For a recheck it gives way to a join of core's: see join/recheck.c.
	 */
	[USE_JOIN] = LOCKS | NO_PLAIN_TARGET,

	/* A recheck covers whichever blocks core has merged, and a rewrite changes those. */
	[USE_OTHER_FORM] = LOCKS | CHANGES | DISTRIBUTED,

	/* A subquery that locks rows can give other rows each time. */
	[USE_KEPT_RESULTS] = SUBQUERY_LOCKS | DISTRIBUTED,

	/* It reads ahead.  In a recheck, it only passes on the row of core's scan. */
	[USE_SALTED_SCAN] = LOCKS,

	/* LockRows may skip any row, and then asks for another. */
	[USE_BOUND] = OWN_ROW_MARKS,
};

static int
actions_of(const Query *block)
{
	int locks = block->rowMarks != NIL ? LOCKS : 0;

	return locks |
		   (block->commandType == CMD_SELECT || block->commandType == CMD_INSERT ? 0 : CHANGES);
}

/* TimescaleDB knows only core's joins.  Under any other it deletes whole compressed batches. */
static bool
changes_only_tables(const PlannerInfo *root)
{
	for (int leaf = -1; (leaf = bms_next_member(root->leaf_result_relids, leaf)) >= 0;)
	{
		if (planner_rt_fetch(leaf, root)->relkind != RELKIND_RELATION)
			return false;
	}
	return root->parse->resultRelation == 0 ||
		   !may_be_hypertable(planner_rt_fetch(root->parse->resultRelation, root)->relid);
}

int
find_row_locks(const List *blocks, bool has_inner_tables)
{
	bool may_be_distributed = has_inner_tables && is_distributed(InvalidOid);
	int facts = 0;

	foreach_node(Query, block, blocks)
	{
		facts |= actions_of(block);
		foreach_node(RangeTblEntry, entry, may_be_distributed ? block->rtable : NIL)
			facts |=
				entry->rtekind == RTE_RELATION && is_distributed(entry->relid) ? DISTRIBUTED : 0;
	}
	return facts;
}

/* The block may be the body of a function that core has inlined since we searched the query. */
void
note_row_locks(const PlannerInfo *root)
{
	if (root->parse->rowMarks != NIL)
		current_statement->row_locks |= root->parent_root ? LOCKS | SUBQUERY_LOCKS : LOCKS;
}

bool
row_locks_allow(Technique technique, const PlannerInfo *root)
{
	int facts = current_statement->row_locks;

	if (root && (actions_of(root->parse) & (LOCKS | CHANGES)))
		facts |= changes_only_tables(root) ? 0 : NO_PLAIN_TARGET;
	if (root && (root->rowMarks != NIL || root->parse->rowMarks != NIL))
		facts |= OWN_ROW_MARKS;
	return (facts & obstacles[technique]) == 0;
}
