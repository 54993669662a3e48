/*
 * findings.c
 *	  The rows of skewsalt.advise().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "diagnostics/findings.h"
#include "planner/rewrite/rewrites.h"

/* Core's name for a branch of a set operation, which it follows with a number. */
#define BRANCH_ALIAS "*SELECT*"

static bool
is_part_of_set_operation(const RangeTblEntry *relation)
{
	return is_set_operation_input(relation) ||
		   (relation->rtekind == RTE_SUBQUERY &&
			strncmp(relation->eref->aliasname, BRANCH_ALIAS, strlen(BRANCH_ALIAS)) == 0);
}

/*
 * The parts of a set operation have no names of their own, so they go by those of what they read.
 */
static List *
names_of_relation(PlannerInfo *root, int relid)
{
	RangeTblEntry *relation = planner_rt_fetch(relid, root);
	RelOptInfo *rel = root->simple_rel_array[relid];
	PlannerInfo *block = relation->inh ? root : rel ? rel->subroot : NULL;
	List *names = NIL;

	check_stack_depth();
	if (relation->rtekind == RTE_JOIN)
		return NIL;
	if (!is_part_of_set_operation(relation))
		return list_make1(makeString(relation->eref->aliasname));

	for (int i = 1; block && i < block->simple_rel_array_size; i++)
	{
		const RelOptInfo *member = block->simple_rel_array[i];
		const AppendRelInfo *link = block->append_rel_array ? block->append_rel_array[i] : NULL;

		if (member && (relation->inh ? link && link->parent_relid == relid :
									   member->reloptkind == RELOPT_BASEREL))
			names = list_concat_unique(names, names_of_relation(block, i));
	}
	return names;
}

List *
relation_names(PlannerInfo *root, Relids relids)
{
	List *names = NIL;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
		names = list_concat(names, names_of_relation(root, relid));
	return names;
}

static List *
column_names(const Finding *finding)
{
	List *columns = key_columns(finding->hot_keys);
	List *names = NIL;

	foreach_ptr(Var, column, columns)
	{
		RangeTblEntry *relation = planner_rt_fetch(column->varno, finding->root);

		names = list_append_unique(
			names, makeString(quote_qualified_identifier(
					   is_part_of_set_operation(relation) ? NULL : relation->eref->aliasname,
					   get_rte_attribute_name(relation, column->varattno))));
	}
	return names;
}

static bool
same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool
same_names(List *a, List *b)
{
	return list_difference(a, b) == NIL && list_difference(b, a) == NIL;
}

/*
 * Partitions may differ in their nodes and their hot keys, and still call for one piece of advice.
 */
static bool
says_the_same(const Finding *a, const Finding *b)
{
	return a->root == b->root && a->salted == b->salted && same_text(a->operation, b->operation) &&
		   same_text(a->reason.name, b->reason.name) && same_names(a->relations, b->relations) &&
		   (!a->hottest || !b->hottest || same_names(column_names(a), column_names(b)));
}

List *
add_finding(List *findings, const Finding *finding)
{
	foreach_ptr(Finding, known, findings)
	{
		if (!says_the_same(known, finding))
			continue;
		if (finding->hottest &&
			(!known->hottest || finding->hottest->share > known->hottest->share))
			*known = *finding;
		return findings;
	}
	return lappend(findings, memcpy(palloc(sizeof(Finding)), finding, sizeof(Finding)));
}

static Datum
text_array(List *strings)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, strings)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static void
return_finding(ReturnSetInfo *result, const Finding *finding)
{
	/* pg_stats hides a frequency along with its value. */
	HotKey *shown = finding->hottest && finding->hottest->values ? finding->hottest : NULL;
	NullableDatum row[] = {
		text_field(finding->operation),
		{text_array(finding->relations)},
		text_field(finding->node),
		{BoolGetDatum(finding->salted)},
		{text_array(column_names(finding))},
		text_field(shown ? key_text(shown->values) : NULL),
		{Float4GetDatum(shown ? (float4) shown->share : 0), .isnull = !shown},
		text_field(finding->reason.name),
		text_field(finding->reason.advice),
	};

	return_row(result, row, lengthof(row));
}

void
return_findings(ReturnSetInfo *result, List *findings)
{
	ListCell *cell;

	foreach(cell, findings)
		return_finding(result, lfirst(cell));
}
