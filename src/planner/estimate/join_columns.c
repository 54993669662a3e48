/*
 * join_columns.c
 *	  The columns that a query block joins on, grouped by equality, with their statistics.
 *
 * Only frequencies are read here, never values, so no privilege is needed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "expr/expr.h"
#include "planner/cost/margins.h"
#include "planner/estimate/join_columns.h"
#include "stats/hot_keys.h"

bool
share_misleads(double share, double distinct)
{
	return share * distinct >= (share_is_hot(share) ? HOT_EXCESS : ANY_EXCESS);
}

static void
read_frequencies(PlannerInfo *root, Node *expr, JoinColumn *column)
{
	VariableStatData variable;
	AttStatsSlot common;
	bool is_default;
	double unlisted = 1;
	int listed = 0;

	examine_variable(root, expr, 0, &variable);
	column->distinct = get_variable_numdistinct(&variable, &is_default);
	if (HeapTupleIsValid(variable.statsTuple))
	{
		unlisted -= ((Form_pg_statistic) GETSTRUCT(variable.statsTuple))->stanullfrac;
		if (get_attstatsslot(&common, variable.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
							 ATTSTATSSLOT_NUMBERS))
		{
			if (share_misleads(common.numbers[0], column->distinct))
				column->hottest_share = common.numbers[0];
			for (; listed < common.nnumbers; listed++)
				unlisted -= common.numbers[listed];
			free_attstatsslot(&common);
		}
	}
	ReleaseVariableStats(variable);
	column->cold_share = Max(unlisted, 0) / Max(column->distinct - listed, 1);
}

void
examine_join_column(PlannerInfo *root, JoinColumn *column)
{
	if (!column->examined)
		read_frequencies(root, (Node *) column->var, column);
	column->examined = true;
}

/* The slot is never freed, as values point into it. */
const AttStatsSlot *
common_values_of(PlannerInfo *root, JoinColumn *column)
{
	VariableStatData variable;

	if (column->common_values)
		return column->common_values;

	column->common_values = palloc0(sizeof(AttStatsSlot));
	if (column->is_unique || !may_see_sources(find_sources(root, (Node *) column->var)))
		return column->common_values;
	examine_variable(root, (Node *) column->var, 0, &variable);
	if (HeapTupleIsValid(variable.statsTuple))
		get_attstatsslot(column->common_values, variable.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
						 ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
	ReleaseVariableStats(variable);
	return column->common_values;
}

double
hottest_key_rows(PlannerInfo *root, Node *expr)
{
	JoinColumn column = {0};
	int relid;

	if (!bms_get_singleton_member(bms_intersect(pull_varnos(root, expr), root->all_baserels),
								  &relid))
		return 0;
	read_frequencies(root, expr, &column);
	return column.hottest_share * root->simple_rel_array[relid]->rows;
}

/* Equal values of types with the same result are the same Datum. */
static Oid
comparable_type(Oid type)
{
	type = getBaseType(type);
	if (type == INT2OID || type == INT4OID)
		return INT8OID;
	return type == VARCHAROID ? TEXTOID : type;
}

static Var *
as_base_column(PlannerInfo *root, Node *expr)
{
	Var *var = as_column(expr);

	return var && var->varattno > 0 && var->varno > 0 && root->simple_rel_array[var->varno] &&
				   root->simple_rel_array[var->varno]->reloptkind == RELOPT_BASEREL ?
			   var :
			   NULL;
}

JoinClass *
class_of_column(List *classes, const Var *var)
{
	foreach_ptr(JoinClass, class, classes)
	{
		foreach_ptr(JoinColumn, column, class->columns)
		{
			if (column->var->varno == var->varno && column->var->varattno == var->varattno)
				return column->class;
		}
	}
	return NULL;
}

static JoinClass *
ensure_class(PlannerInfo *root, List **classes, Var *var)
{
	JoinClass *class = class_of_column(*classes, var);
	JoinColumn *column;

	if (class)
		return class;
	class = palloc0(sizeof(JoinClass));
	column = palloc_copy(
		(JoinColumn){.var = var, .rel = root->simple_rel_array[var->varno], .class = class});
	class->type = comparable_type(var->vartype);
	get_typlenbyval(class->type, &class->length, &class->by_value);
	column->is_unique = has_unique_index(column->rel, var->varattno);
	class->columns = list_make1(column);
	*classes = lappend(*classes, class);
	return class;
}

static void
link_columns(PlannerInfo *root, List **classes, Var *left, Var *right)
{
	JoinClass *kept;
	JoinClass *merged;

	CHECK_FOR_INTERRUPTS();
	if (!left || !right || left->varno == right->varno)
		return;
	kept = ensure_class(root, classes, left);
	merged = ensure_class(root, classes, right);
	if (kept == merged || kept->type != merged->type)
		return;

	foreach_ptr(JoinColumn, column, merged->columns)
		column->class = kept;
	kept->columns = list_concat(kept->columns, merged->columns);
	*classes = list_delete_ptr(*classes, merged);
}

/* With a constant among its members, each rel has a filter and no join clause is left. */
static void
link_equivalents(PlannerInfo *root, List **classes, const EquivalenceClass *equivalents)
{
	Var *first = NULL;
	ListCell *cell;

	foreach(cell, equivalents->ec_has_const ? NIL : equivalents->ec_members)
	{
		Var *var = as_base_column(root, (Node *) lfirst_node(EquivalenceMember, cell)->em_expr);

		link_columns(root, classes, first, var);
		first = first ? first : var;
	}
}

static bool
is_join_equality(const RestrictInfo *clause)
{
	return clause->can_join && (clause->mergeopfamilies || OidIsValid(clause->hashjoinoperator));
}

/* Outer and anti joins keep their clauses out of the equivalence classes. */
static void
link_join_clauses(PlannerInfo *root, List **classes, const RelOptInfo *rel)
{
	foreach_ptr(RestrictInfo, clause, rel->joininfo)
	{
		if (is_join_equality(clause))
			link_columns(root, classes, as_base_column(root, get_leftop(clause->clause)),
						 as_base_column(root, get_rightop(clause->clause)));
	}
}

List *
find_join_classes(PlannerInfo *root)
{
	List *classes = NIL;

	foreach_ptr(EquivalenceClass, equivalents, root->eq_classes)
		link_equivalents(root, &classes, equivalents);
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
		link_join_clauses(root, &classes, root->simple_rel_array[relid]);

	foreach_ptr(JoinClass, class, classes)
	{
		class->id = foreach_current_index(class);
		foreach_ptr(JoinColumn, column, class->columns)
		{
			column->position = foreach_current_index(column);
			class->relids = bms_add_member(class->relids, column->var->varno);
			if (column->rel->rows >= MIN_SKEWED_ROWS && !column->is_unique)
				examine_join_column(root, column);
		}
	}
	return classes;
}

JoinColumn *
class_column_in(const JoinClass *class, Relids relids)
{
	foreach_ptr(JoinColumn, column, bms_overlap(class->relids, relids) ? class->columns : NIL)
	{
		if (bms_is_member(column->var->varno, relids))
			return column;
	}
	return NULL;
}

JoinClass *
class_of_clause(List *classes, const RestrictInfo *clause)
{
	Var *left = is_join_equality(clause) ? as_column(get_leftop(clause->clause)) : NULL;
	Var *right = left ? as_column(get_rightop(clause->clause)) : NULL;
	JoinClass *class = right ? class_of_column(classes, left) : NULL;

	return class && class == class_of_column(classes, right) ? class : NULL;
}
