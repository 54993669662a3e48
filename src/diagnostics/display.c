/*
 * display.c
 *	  The rows and text that the diagnostic functions return.
 */
#include "postgres.h"

#include <math.h>

#include "common/string.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "diagnostics/display.h"
#include "planner/analysis/plan_walk.h"

#define BAR_WIDTH 30
#define MAX_FIELDS 16

void
return_row(ReturnSetInfo *result, const NullableDatum *fields, int count)
{
	Datum values[MAX_FIELDS];
	bool nulls[MAX_FIELDS];

	if (count != result->setDesc->natts || count > MAX_FIELDS)
		elog(ERROR, "the skewsalt library does not match the extension's SQL definitions");
	for (int i = 0; i < count; i++)
	{
		values[i] = fields[i].value;
		nulls[i] = fields[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

NullableDatum
text_field(const char *string)
{
	return (NullableDatum){string ? CStringGetTextDatum(string) : (Datum) 0, .isnull = !string};
}

static char *
value_text(const Const *value)
{
	Oid output_function;
	bool is_varlena;

	if (value->constisnull)
		return NULL;
	getTypeOutputInfo(value->consttype, &output_function, &is_varlena);
	return OidOutputFunctionCall(output_function, value->constvalue);
}

char *
key_text(List *values)
{
	StringInfo text = makeStringInfo();

	if (list_length(values) == 1)
		return value_text(linitial(values));

	foreach_ptr(Const, column, values)
	{
		const char *value = value_text(column);

		appendStringInfo(text, "%s%s", text->len ? ", " : "(", value ? value : "NULL");
	}
	appendStringInfoChar(text, ')');
	return text->data;
}

List *
key_columns(List *keys)
{
	return pull_var_clause((Node *) keys, PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
											  PVC_RECURSE_PLACEHOLDERS);
}

char *
draw_bar(double amount, double largest)
{
	int length = largest > 0 ? (int) rint(BAR_WIDTH * amount / largest) : 0;

	return memset(palloc0(length + 1), '#', length);
}

Datum
rounded_numeric(double number, int decimals)
{
	return DirectFunctionCall2(numeric_round,
							   DirectFunctionCall1(float8_numeric, Float8GetDatum(number)),
							   Int32GetDatum(decimals));
}

const char *
core_node_name(NodeTag plan_type)
{
	static const char *const names[] = {
		[T_SeqScan] = "Seq Scan",
		[T_SampleScan] = "Sample Scan",
		[T_IndexScan] = "Index Scan",
		[T_IndexOnlyScan] = "Index Only Scan",
		[T_BitmapIndexScan] = "Bitmap Index Scan",
		[T_BitmapHeapScan] = "Bitmap Heap Scan",
		[T_TidScan] = "Tid Scan",
		[T_TidRangeScan] = "Tid Range Scan",
		[T_SubqueryScan] = "Subquery Scan",
		[T_FunctionScan] = "Function Scan",
		[T_TableFuncScan] = "Table Function Scan",
		[T_ValuesScan] = "Values Scan",
		[T_CteScan] = "CTE Scan",
		[T_WorkTableScan] = "WorkTable Scan",
		[T_ForeignScan] = "Foreign Scan",
		[T_NestLoop] = "Nested Loop",
		[T_MergeJoin] = "Merge Join",
		[T_HashJoin] = "Hash Join",
		[T_Sort] = "Sort",
		[T_IncrementalSort] = "Incremental Sort",
		[T_Group] = "Group",
		[T_WindowAgg] = "WindowAgg",
		[T_Unique] = "Unique",
		[T_SetOp] = "SetOp",
	};

	return plan_type < lengthof(names) ? names[plan_type] : NULL;
}

const char *
agg_node_name(AggStrategy strategy)
{
	static const char *const names[] = {
		[AGG_PLAIN] = "Aggregate",
		[AGG_SORTED] = "GroupAggregate",
		[AGG_HASHED] = "HashAggregate",
		[AGG_MIXED] = "MixedAggregate",
	};

	return names[strategy];
}

bool
is_core_scan(const Plan *plan)
{
	const char *name = core_node_name(nodeTag(plan));

	return name && pg_str_endswith(name, " Scan");
}

static Plan *
note_scan(Plan *plan, void *scanned)
{
	if ((is_core_scan(plan) || IsA(plan, CustomScan)) && ((Scan *) plan)->scanrelid > 0)
		*(Bitmapset **) scanned =
			bms_add_member(*(Bitmapset **) scanned, (int) ((Scan *) plan)->scanrelid);
	return plan;
}

Bitmapset *
scanned_relids(Plan *plan)
{
	Bitmapset *scanned = NULL;

	walk_plan(plan, note_scan, &scanned);
	return scanned;
}
