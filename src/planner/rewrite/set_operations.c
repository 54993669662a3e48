/*
 * set_operations.c
 *	  Rewrites UNION, INTERSECT and EXCEPT as a grouping over UNION ALL.
 *
 * Core runs these in one process.  As a grouping they get SaltedAggregate, which treats NULLs as
 * equal, as set operations do.  A UNION needs only DISTINCT.  For the others, each row is marked
 * with its side, 1 for left and -1 for right:
 *
 *		SELECT columns FROM (SELECT columns, 1 AS side FROM (left)
 *							 UNION ALL
 *							 SELECT columns, -1 FROM (right))
 *		GROUP BY columns
 *
 *						keeps a group if		and repeats it
 *		EXCEPT			0 < min(side)
 *		EXCEPT ALL		0 < sum(side)			sum(side) times
 *		INTERSECT		min(side) < max(side)
 *		INTERSECT ALL	min(side) < max(side)	(count(*) - abs(sum(side))) / 2 times
 *
 * A side may have many branches, so a chain of UNIONs or of EXCEPTs is one grouping.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"

#include "batch/hashable.h"
#include "compat.h"
#include "expr/effects.h"
#include "planner/rewrite/query_builder.h"
#include "planner/rewrite/rewrites.h"

#define INPUT_ALIAS "*SET OPERATION*"

/* Core copies a query once for each block that it lies within. */
#define MAX_NESTED_OPERATIONS 8

/* An input of the UNION ALL. */
typedef struct Branch
{
	Node *tree;
	int side;
} Branch;

static Query *build_tree(const Query *block, Node *tree, int depth);

bool
is_set_operation_input(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_SUBQUERY && strcmp(entry->eref->aliasname, INPUT_ALIAS) == 0;
}

static bool
is_union_all(const SetOperationStmt *operation)
{
	return operation->op == SETOP_UNION && operation->all;
}

/* A column of the operation's result, as the first entry of a range table gives it. */
static Var *
result_column(const SetOperationStmt *operation, int index)
{
	return makeVar(1, (AttrNumber) (index + 1), list_nth_oid(operation->colTypes, index),
				   list_nth_int(operation->colTypmods, index),
				   list_nth_oid(operation->colCollations, index), 0);
}

static char *
column_name(const Query *block, int index)
{
	return list_nth_node(TargetEntry, block->targetList, index)->resname;
}

/* Core converts each input to the operation's types and collations only when it plans it. */
static Node *
convert_column(Var *input, const Var *wanted)
{
	Node *column =
		coerce_to_common_type(NULL, (Node *) input, wanted->vartype, "UNION/INTERSECT/EXCEPT");

	if (exprCollation(column) == wanted->varcollid)
		return column;
	return applyRelabelType(column, wanted->vartype, exprTypmod(column), wanted->varcollid,
							COERCE_IMPLICIT_CAST, -1, false);
}

/* Whether the inputs of the parent's input can be branches of the operation itself. */
static bool
is_absorbed(const SetOperationStmt *operation, const SetOperationStmt *parent, const Node *input)
{
	const SetOperationStmt *inner = (const SetOperationStmt *) input;

	if (!IsA(input, SetOperationStmt) || !equal(inner->colTypes, operation->colTypes) ||
		!equal(inner->colCollations, operation->colCollations))
		return false;

	/* Duplicates need not be removed for an operation that does not count them. */
	if (inner->op == SETOP_UNION)
		return inner->all || !operation->all;

	/* (a EXCEPT b) EXCEPT c is a EXCEPT (b UNION ALL c). */
	return inner->op == SETOP_EXCEPT && parent->op == SETOP_EXCEPT && input == parent->larg &&
		   inner->all == parent->all;
}

/* The parent is the operation, or one that it absorbs on the given side. */
static List *
add_branches(List *branches, const SetOperationStmt *operation, const SetOperationStmt *parent,
			 int side)
{
	Branch inputs[] = {{parent->larg, side}, {parent->rarg, parent->op == SETOP_UNION ? side : -1}};

	check_stack_depth();
	for (size_t i = 0; i < lengthof(inputs); i++)
	{
		if (is_absorbed(operation, parent, inputs[i].tree))
			branches = add_branches(branches, operation, (SetOperationStmt *) inputs[i].tree,
									inputs[i].side);
		else
			branches =
				lappend(branches, memcpy(palloc(sizeof(Branch)), &inputs[i], sizeof(Branch)));
	}
	return branches;
}

static List *
branches_of(const SetOperationStmt *operation)
{
	return add_branches(NIL, operation, operation, 1);
}

/* Adds an input to the UNION ALL, which lies depth levels below the block. */
static Node *
build_branch(const Query *block, const SetOperationStmt *operation, const Branch *input,
			 Query *all_rows, int depth)
{
	Query *branch = make_select_from(build_tree(block, input->tree, depth + 2), "*SELECT*");

	for (int i = 0; i < list_length(operation->colTypes); i++)
		add_output(branch,
				   convert_column(first_entry_column(branch, i + 1), result_column(operation, i)),
				   column_name(block, i));
	if (operation->op != SETOP_UNION)
		add_output(branch, make_integer(INT2OID, input->side), "side");

	all_rows->rtable = lappend(all_rows->rtable, make_subquery_entry(branch, "*SELECT*"));
	return (Node *) make_reference(list_length(all_rows->rtable));
}

static Node *
make_union_all(Node *left, Node *right, List *outputs)
{
	SetOperationStmt *append = makeNode(SetOperationStmt);

	append->op = SETOP_UNION;
	append->all = true;
	append->larg = left;
	append->rarg = right;
	foreach_node(TargetEntry, entry, outputs)
	{
		const Var *column = (Var *) entry->expr;

		append->colTypes = lappend_oid(append->colTypes, column->vartype);
		append->colTypmods = lappend_int(append->colTypmods, column->vartypmod);
		append->colCollations = lappend_oid(append->colCollations, column->varcollid);
	}
	return (Node *) append;
}

static Query *
build_union_all(const Query *block, const SetOperationStmt *operation, int depth)
{
	Query *query = makeNode(Query);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	for (int i = 0; i < list_length(operation->colTypes); i++)
		add_output(query, result_column(operation, i), column_name(block, i));
	if (operation->op != SETOP_UNION)
		add_output(query,
				   makeVar(1, (AttrNumber) (list_length(query->targetList) + 1), INT2OID, -1,
						   InvalidOid, 0),
				   "side");

	foreach(cell, branches_of(operation))
	{
		Node *branch = build_branch(block, operation, lfirst(cell), query, depth);

		query->setOperations = query->setOperations ?
								   make_union_all(query->setOperations, branch, query->targetList) :
								   branch;
	}
	return query;
}

static FuncExpr *
call_bigint_function(Oid function, List *args)
{
	return makeFuncExpr(function, INT8OID, args, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Expr *
group_survives(const SetOperationStmt *operation, const Var *side)
{
	Expr *lowest = make_aggregate(F_MIN_INT2, INT2OID, side);

	if (operation->op == SETOP_INTERSECT)
		return make_less_than(lowest, make_aggregate(F_MAX_INT2, INT2OID, side));
	if (operation->all)
		return make_less_than(make_integer(INT8OID, 0), make_aggregate(F_SUM_INT2, INT8OID, side));
	return make_less_than(make_integer(INT2OID, 0), lowest);
}

/* A set-returning function in the target list repeats the rest of its row. */
static FuncExpr *
repeat_group(const SetOperationStmt *operation, const Var *side)
{
	void *copies = make_aggregate(F_SUM_INT2, INT8OID, side);
	FuncExpr *series;

	if (operation->op == SETOP_INTERSECT)
	{
		FuncExpr *paired = call_bigint_function(
			F_INT8MI, list_make2(make_aggregate(F_COUNT_, INT8OID, NULL),
								 call_bigint_function(F_INT8ABS, list_make1(copies))));

		copies = call_bigint_function(F_INT8DIV, list_make2(paired, make_integer(INT8OID, 2)));
	}
	series = call_bigint_function(F_GENERATE_SERIES_INT8_INT8,
								  list_make2(make_integer(INT8OID, 1), copies));
	series->funcretset = true;
	return series;
}

static Query *
build_grouping(const Query *block, const SetOperationStmt *operation, int depth)
{
	Query *query = make_select_from(build_union_all(block, operation, depth + 1), INPUT_ALIAS);
	List *keys = copyObject(operation->groupClauses);
	Var *side;

	foreach_node(SortGroupClause, clause, keys)
	{
		int i = foreach_current_index(clause);

		add_output(query, result_column(operation, i), column_name(block, i))->ressortgroupref =
			i + 1;
		clause->tleSortGroupRef = i + 1;
	}

	if (operation->op == SETOP_UNION)
	{
		query->distinctClause = keys;
		return query;
	}

	query->groupClause = keys;
	side = first_entry_column(query, list_length(operation->colTypes) + 1);
	query->hasAggs = true;
	query->havingQual = (Node *) group_survives(operation, side);
	query->hasTargetSRFs = operation->all;
	if (operation->all)
		add_output(query, repeat_group(operation, side), "copy");
	return query;
}

/* Returns a query for a part of the block's tree, which will lie depth levels below the block. */
static Query *
build_tree(const Query *block, Node *tree, int depth)
{
	const SetOperationStmt *operation = (SetOperationStmt *) tree;
	Query *leaf;

	check_stack_depth();
	if (IsA(tree, SetOperationStmt))
		return is_union_all(operation) ? build_union_all(block, operation, depth) :
										 build_grouping(block, operation, depth);

	leaf = rt_fetch(castNode(RangeTblRef, tree)->rtindex, block->rtable)->subquery;
	IncrementVarSublevelsUp((Node *) leaf, depth - 1, 1);
	return leaf;
}

/*
 * A group shows the values of any of its rows, so it matters if equal values can differ, as 1.0 and
 * 1.00 do.  After EXCEPT ALL they must be the left side's.  And a condition that tells them apart
 * may go below our grouping where it would not go below core's operation.
 */
static bool
can_group(const SetOperationStmt *operation, bool has_conditions)
{
	foreach_ptr(const SortGroupClause, key, operation->groupClauses)
	{
		Var *column = result_column(operation, foreach_current_index(key));

		if (!key->hashable || !hash_agrees_with_equality((Node *) column) ||
			((has_conditions || (operation->op == SETOP_EXCEPT && operation->all)) &&
			 !equal_values_are_identical(column->vartype, column->vartypmod, column->varcollid)))
			return false;
	}
	return operation->colTypes != NIL;
}

static bool
needs_grouping(const Node *tree)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) tree;

	check_stack_depth();
	return tree && IsA(tree, SetOperationStmt) &&
		   (!is_union_all(operation) || needs_grouping(operation->rarg) ||
			needs_grouping(operation->larg));
}

static bool
leaf_may_fail(const NestedBlock *block, const RangeTblRef *reference)
{
	Query *leaf = rt_fetch(reference->rtindex, block->query->rtable)->subquery;

	if (has_effects((Node *) leaf, EFFECTS_ANY_ERROR))
		return true;
	for (block = any_block(leaf, reads_cte) ? block : NULL; block; block = block->outer)
	{
		if (has_effects((Node *) block->query->cteList, EFFECTS_ANY_ERROR))
			return true;
	}
	return false;
}

/*
 * A grouping reads every branch.  When one side is empty, core may skip the right side of an EXCEPT
 * and the other side of an INTERSECT.
 */
static bool
can_build(const NestedBlock *block, const Node *tree, int nesting, bool may_be_skipped)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) tree;

	if (IsA(tree, RangeTblRef))
		return !may_be_skipped || !leaf_may_fail(block, (const RangeTblRef *) tree);
	if (nesting >= MAX_NESTED_OPERATIONS || !can_group(operation, is_under_conditions(block)))
		return false;
	foreach_ptr(const Branch, branch, branches_of(operation))
	{
		if (!can_build(block, branch->tree, nesting + 1,
					   may_be_skipped || branch->side < 0 || operation->op == SETOP_INTERSECT))
			return false;
	}
	return true;
}

/* Core would push an outer block's conditions into other branches of the grouping than its own. */
static bool
can_rewrite(const NestedBlock *block)
{
	int nesting = 0;

	if (!needs_grouping(block->query->setOperations))
		return false;
	for (const NestedBlock *outer = block->outer; outer != NULL; outer = outer->outer)
		nesting += needs_grouping(outer->query->setOperations);
	return can_build(block, block->query->setOperations, nesting, false) &&
		   !contain_volatile_functions((Node *) block->query) && !outer_blocks_may_fail(block);
}

/* The block keeps its CTEs, ORDER BY and LIMIT, and selects from the rewritten tree. */
static void
rewrite_block(const NestedBlock *nested)
{
	Query *block = nested->query;
	Query *wrapper = make_select_from(build_tree(block, block->setOperations, 1), "*SELECT*");

	foreach_node(TargetEntry, entry, block->targetList)
		entry->expr = (Expr *) result_column((SetOperationStmt *) block->setOperations,
											 foreach_current_index(entry));
	block->rtable = wrapper->rtable;
	block->jointree = wrapper->jointree;
	block->setOperations = NULL;
}

Query *
group_set_operations(const Query *query)
{
	return rewrite_blocks(query, can_rewrite, rewrite_block);
}
