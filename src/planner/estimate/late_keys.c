/*
 * late_keys.c
 *	  Keys that are known only when a statement starts: parameters and settings.
 *
 *		SELECT count(DISTINCT buyer) FROM events WHERE seller = $1
 *		CREATE POLICY own ON events USING (seller = (SELECT current_setting('app.seller')::int))
 *
 * The plan is for an average key.  It carries hashes of the hot ones, so that its start can tell
 * when another plan is called for.  A setting is compared as text, since a cast could fail.
 *
 * No value is shown, but EXPLAIN tells whether the user's own is hot.  So the statistics are read
 * only where core would read them to estimate "column = constant".
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "expr/expr.h"
#include "planner/context/statement.h"
#include "planner/cost/margins.h"
#include "planner/estimate/join_columns.h"
#include "planner/estimate/late_keys.h"

/* The expression of "(SELECT expression)", if that is what sets the Param. */
static Node *
subselect_behind(PlannerInfo *root, const Param *param)
{
	for (; root != NULL; root = root->parent_root)
	{
		foreach_node(SubPlan, subplan, root->init_plans)
		{
			const Plan *plan = planner_subplan_get_plan(root, subplan);

			if (subplan->subLinkType == EXPR_SUBLINK && IsA(plan, Result) && !outerPlan(plan) &&
				list_member_int(subplan->setParam, param->paramid))
				return (Node *) linitial_node(TargetEntry, plan->targetlist)->expr;
		}
	}
	return NULL;
}

/* The argument that a cast, a NULLIF or a COALESCE passes on, or NULL. */
static Node *
value_within(PlannerInfo *root, Node *value)
{
	switch (nodeTag(value))
	{
		case T_RelabelType:
			return (Node *) ((RelabelType *) value)->arg;
		case T_CoerceViaIO:
			return (Node *) ((CoerceViaIO *) value)->arg;
		case T_NullIfExpr:
			return linitial(((NullIfExpr *) value)->args);
		case T_CoalesceExpr:
			return linitial(((CoalesceExpr *) value)->args);
		case T_FuncExpr:
			return ((FuncExpr *) value)->funcformat == COERCE_IMPLICIT_CAST ||
						   ((FuncExpr *) value)->funcformat == COERCE_EXPLICIT_CAST ?
					   linitial(((FuncExpr *) value)->args) :
					   NULL;
		case T_Param:
			return ((Param *) value)->paramkind == PARAM_EXEC ?
					   subselect_behind(root, (Param *) value) :
					   NULL;
		default:
			return NULL;
	}
}

/* Finds the parameter or setting that the value stands for, if there is one. */
static bool
describe_late_key(PlannerInfo *root, Node *value, LateKey *key)
{
	memset(key, 0, offsetof(LateKey, values));
	for (; value != NULL; value = value_within(root, value))
	{
		const FuncExpr *call = (FuncExpr *) value;

		if (IsA(value, Param) && ((Param *) value)->paramkind == PARAM_EXTERN)
		{
			key->parameter = ((Param *) value)->paramid;
			key->type = exprType(value);
			get_typlenbyval(key->type, &key->length, &key->by_value);
			return key->length > 0 || !type_is_array(key->type);
		}
		if (IsA(value, FuncExpr) &&
			(call->funcid == F_CURRENT_SETTING_TEXT || call->funcid == F_CURRENT_SETTING_TEXT_BOOL))
		{
			const Const *name = linitial(call->args);

			if (!IsA(name, Const) || name->constisnull)
				return false;
			text_to_cstring_buffer(DatumGetTextPP(name->constvalue), key->setting,
								   sizeof(key->setting));
			return strchr(key->setting, '.') != NULL; /* core's own may be secret */
		}
	}
	return false;
}

/* Integers of all widths hash alike.  A collision costs only some needless planning. */
static uint32
hash_datum(Datum value, bool by_value, int length)
{
	return by_value ? (uint32) (value ^ (value >> 32)) : datum_image_hash(value, false, length);
}

static uint32
hash_text(const char *text)
{
	return hash_bytes((const unsigned char *) text, (int) strlen(text));
}

static uint32
hash_common_value(const LateKey *key, const AttStatsSlot *common, int index)
{
	Oid output;
	int16 length;
	bool flag;

	if (key->parameter > 0)
	{
		get_typlenbyval(common->valuetype, &length, &flag);
		return hash_datum(common->values[index], flag, length);
	}
	getTypeOutputInfo(common->valuetype, &output, &flag);
	return hash_text(OidOutputFunctionCall(output, common->values[index]));
}

/* Returns false if the key has no value. */
static bool
hash_present_value(const LateKey *key, ParamListInfo params, uint32 *hash)
{
	const ParamExternData *param;
	ParamExternData workspace;

	if (key->parameter == 0)
	{
		const char *text = GetConfigOption(key->setting, true, false);

		*hash = text ? hash_text(text) : 0;
		return text != NULL;
	}
	if (params == NULL || key->parameter > params->numParams)
		return false;
	param = params->paramFetch ? params->paramFetch(params, key->parameter, true, &workspace) :
								 &params->params[key->parameter - 1];

	/* A record's field may have changed its type since the plan was made. */
	if (param->isnull || param->ptype != key->type)
		return false;
	*hash = hash_datum(param->value, key->by_value, key->length);
	return true;
}

static LateValue *
value_with_hash(LateKey *key, uint32 hash)
{
	for (LateValue *value = key->values; value < key->values + key->nvalues; value++)
	{
		if (value->hash == hash)
			return value;
	}
	return NULL;
}

LateValue *
find_hot_value(LateKey *key, ParamListInfo params)
{
	uint32 hash;

	return hash_present_value(key, params, &hash) ? value_with_hash(key, hash) : NULL;
}

/* A partition's copy of a filter lacks the mergeopfamilies that would tell. */
static bool
is_equality(const RestrictInfo *filter)
{
	const OpExpr *test = (OpExpr *) filter->clause;

	return is_opclause(test) && list_length(test->args) == 2 &&
		   (filter->mergeopfamilies != NIL || get_oprrest(test->opno) == F_EQSEL);
}

/* The values of "column = value" or "column IN (values)", or its array.  NIL for most constants. */
static List *
compared_values(const RestrictInfo *filter, Var **column, Oid *equality)
{
	const ScalarArrayOpExpr *in = (ScalarArrayOpExpr *) filter->clause;
	const OpExpr *test = (OpExpr *) filter->clause;
	int side;

	if (IsA(in, ScalarArrayOpExpr) && in->useOr && !IsA(lsecond(in->args), Const))
	{
		*equality = in->opno;
		*column = as_column(linitial(in->args));
		if (*column == NULL)
			return NIL;
		return IsA(lsecond(in->args), ArrayExpr) ? lsecond_node(ArrayExpr, in->args)->elements :
												   list_make1(lsecond(in->args));
	}
	if (!is_opclause(test) || IsA(llast(test->args), Const) || !is_equality(filter))
		return NIL;
	side = as_column(linitial(test->args)) ? 0 : 1;
	*equality = test->opno;
	*column = as_column(list_nth(test->args, side));
	return *column ? list_make1(list_nth(test->args, 1 - side)) : NIL;
}

/* The rel's rows without the filter.  Core's guess at a range of parameters is no bound. */
static double
rows_without(PlannerInfo *root, const RelOptInfo *rel, const RestrictInfo *left_out)
{
	double rows = rel->tuples;

	foreach_node(RestrictInfo, filter, rel->baserestrictinfo)
	{
		if (filter != left_out && is_equality(filter))
			rows *= clause_selectivity(root, (Node *) filter, 0, JOIN_INNER, NULL);
	}
	return rows;
}

/* The statement's entry for the key, which partitions and forms share. */
static LateKey *
statement_key(const LateKey *key)
{
	MemoryContext caller;
	LateKey *entry;

	foreach_ptr(LateKey, known, current_statement->late_keys)
	{
		if (known->parameter == key->parameter && strcmp(known->setting, key->setting) == 0)
			return known;
	}
	caller = MemoryContextSwitchTo(current_statement->context);
	entry = palloc_copy(*key);
	current_statement->late_keys = lappend(current_statement->late_keys, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* How many of the column's most common values are hot, and have at least this share. */
static int
count_hot_values(VariableStatData *variable, double least_share)
{
	double distinct = get_variable_numdistinct(variable, &(bool){false});
	AttStatsSlot common = {0};
	int count = 0;

	if (HeapTupleIsValid(variable->statsTuple))
		get_attstatsslot(&common, variable->statsTuple, STATISTIC_KIND_MCV, InvalidOid,
						 ATTSTATSSLOT_NUMBERS);
	while (count < common.nnumbers && common.numbers[count] >= least_share &&
		   share_misleads(common.numbers[count], distinct))
		count++;
	free_attstatsslot(&common);
	return count;
}

static void
note_hot_values(PlannerInfo *root, const LateKey *key, Var *column, Oid equality, Node *value,
				double least_share)
{
	VariableStatData variable;
	AttStatsSlot common;
	int count;

	examine_variable(root, (Node *) column, 0, &variable);
	count = count_hot_values(&variable, least_share);
	if (count > 0 && statistic_proc_security_check(&variable, get_opcode(equality)) &&
		get_attstatsslot(&common, variable.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
						 ATTSTATSSLOT_VALUES))
	{
		LateKey *entry = statement_key(key);
		uint32 present = 0;
		bool is_estimated = IsA(estimate_expression_value(root, value), Const) &&
							hash_present_value(key, NULL, &present);

		for (int i = 0; i < count && entry->nvalues < MAX_LATE_VALUES; i++)
		{
			uint32 hash = hash_common_value(key, &common, i);

			if (!value_with_hash(entry, hash))
				entry->values[entry->nvalues++] =
					(LateValue){hash, .is_planned_for = is_estimated && hash == present};
		}
		free_attstatsslot(&common);
	}
	ReleaseVariableStats(variable);
}

/* A bare scan leaves our nodes nothing to do, and a first page is short for any key. */
static bool
may_gain_from_plan(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->limit_tuples <= 0 &&
		   (query->hasAggs || query->hasWindowFuncs || query->groupClause ||
			query->distinctClause || query->sortClause || root->parent_root ||
			bms_membership(root->all_baserels) == BMS_MULTIPLE);
}

/* In some releases pull_paramids() passes over a statement's own parameters. */
static bool
has_param(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_param, context));
}

/* Whether it depends on a subquery's result, or on a parameter that gets no second plan. */
static bool
stays_unknown(PlannerInfo *root, Node *value)
{
	bool may_plan_again = current_statement->seeks_late_keys || current_statement->is_second_plan;
	LateKey key;

	return has_param(value, NULL) &&
		   !(may_plan_again && may_gain_from_plan(root) && describe_late_key(root, value, &key));
}

double
unknown_key_rows(PlannerInfo *root, Relids relids)
{
	double most = 0;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		/* An outer join has a number among the relids, but no rel. */
		foreach_ptr(Node, filter, rel ? rel->baserestrictinfo : NIL)
		{
			Var *column;
			Oid equality;
			List *values = compared_values((RestrictInfo *) filter, &column, &equality);

			if (values != NIL && stays_unknown(root, llast(values)))
				most = fmax(most,
							hottest_key_rows(root, (Node *) column) /
								fmax(clause_selectivity(root, filter, 0, JOIN_INNER, NULL), 1e-10));
		}
	}
	return most;
}

void
note_late_keys(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte)
{
	double least_rows = MIN_SKEWED_ROWS;

	if (!current_statement->seeks_late_keys || rte->rtekind != RTE_RELATION ||
		!may_gain_from_plan(root))
		return;

	/* With nothing to join them to, fewer rows would get no node. */
	if (rel->reloptkind == RELOPT_BASEREL && root->parent_root == NULL &&
		!current_statement->has_inner_tables && bms_membership(root->all_baserels) == BMS_SINGLETON)
		least_rows = MIN_NODE_ROWS;
	foreach_node(RestrictInfo, filter, rel->baserestrictinfo)
	{
		Var *column;
		Oid equality = InvalidOid;

		foreach_ptr(Node, value, compared_values(filter, &column, &equality))
		{
			LateKey key;
			double rows;

			if (describe_late_key(root, value, &key) &&
				(rows = rows_without(root, rel, filter)) >= least_rows)
				note_hot_values(root, &key, column, equality, value, least_rows / rows);
		}
	}
}

/* The share of the hot value that a subselect will give for this column, or 0. */
static double
share_of_subselect(PlannerInfo *root, const RestrictInfo *filter, HeapTuple statistics)
{
	Var *column;
	Oid equality;
	List *values = compared_values(filter, &column, &equality);
	AttStatsSlot common;
	LateKey key;
	uint32 hash;
	double share = 0;

	if (values == NIL ||
		column->varattno != ((Form_pg_statistic) GETSTRUCT(statistics))->staattnum ||
		!describe_late_key(root, linitial(values), &key) ||
		!hash_present_value(&key, root->glob->boundParams, &hash) ||
		!statistic_proc_security_check(&(VariableStatData){0}, get_opcode(equality)) ||
		!get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid,
						  ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS))
		return 0;
	for (int i = 0; i < common.nvalues && share == 0; i++)
		share = hash_common_value(&key, &common, i) == hash ? common.numbers[i] : 0;
	free_attstatsslot(&common);
	return share;
}

/*
 * Core gives an unknown value the share of an average key, so it is told of fewer keys.  The query
 * is not changed, and its plan stays right for any value.
 */
bool
describe_late_column(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
					 VariableStatData *variable)
{
	HeapTuple statistics;

	if (!current_statement->knows_late_keys || variable->rel == NULL ||
		rte->rtekind != RTE_RELATION || variable->rel->rtekind != RTE_RELATION)
		return false;
	statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(rte->relid), Int16GetDatum(column),
								 BoolGetDatum(rte->inh));
	if (statistics == NULL)
		return false;

	/* btcostestimate() passes a struct again with the tuple that it has released. */
	variable->statsTuple = NULL;
	foreach_node(RestrictInfo, filter, variable->rel->baserestrictinfo)
	{
		double share = variable->statsTuple ? 0 : share_of_subselect(root, filter, statistics);
		Form_pg_statistic changed;

		if (share == 0)
			continue;
		variable->statsTuple = heap_copytuple(statistics);
		variable->freefunc = heap_freetuple;
		variable->acl_ok = false;
		changed = (Form_pg_statistic) GETSTRUCT(variable->statsTuple);
		changed->stadistinct = (float4) ((1 - changed->stanullfrac) / share);
	}
	ReleaseSysCache(statistics);
	return variable->statsTuple != NULL;
}
