/*
 * call_effects.c
 *	  What one node of an expression can do.
 *
 * The catalogs have no mark for a function that cannot fail.  LEAKPROOF implies it, and for the
 * rest we know core's commonest ones.  Whatever is not known may raise any error.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "expr/call_effects.h"

/* LIKE recurses for each wildcard, so a very long pattern can exhaust the stack. */
#define MAX_PATTERN_BYTES 1000

#define DAYS_PER_CENTURY 36525

/* A row of the table of functions. */
typedef struct FunctionClass
{
	const Oid *functions; /* ends with InvalidOid */
	Effects effects;
	Effects (*by_arguments)(List *args); /* further effects, which some arguments rule out */
	bool searches_text;					 /* which takes a deterministic collation */
} FunctionClass;

static bool
is_among(const char *name, const char *const *names)
{
	while (*names && pg_strcasecmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool
is_listed(Oid function, const Oid *functions)
{
	while (OidIsValid(*functions) && *functions != function)
		functions++;
	return OidIsValid(*functions);
}

#define FUNCTIONS(...) ((const Oid[]){__VA_ARGS__, InvalidOid})

static Const *
as_constant(Node *node)
{
	return IsA(node, Const) && !((Const *) node)->constisnull ? (Const *) node : NULL;
}

/* Such a cast keeps a number's sign, and before planning even a literal may be under one. */
static Node *
without_widening(Node *node)
{
	if (IsA(node, FuncExpr) && is_listed(((FuncExpr *) node)->funcid,
										 FUNCTIONS(F_INT8_INT4, F_NUMERIC_INT4, F_NUMERIC_INT8,
												   F_FLOAT8_INT4, F_FLOAT8_INT8)))
		return linitial(((FuncExpr *) node)->args);
	return node;
}

double
as_number(Oid type, Datum value)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return (double) DatumGetInt64(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case FLOAT8OID:
			return DatumGetFloat8(value);
		case NUMERICOID:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
		case DATEOID:
			return (double) DatumGetDateADT(value) * SECS_PER_DAY;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return (double) DatumGetTimestamp(value) / USECS_PER_SEC;
		case INTERVALOID:
			return (double) DatumGetIntervalP(value)->time / USECS_PER_SEC +
				   (double) DatumGetIntervalP(value)->day * SECS_PER_DAY;
		default:
			return NAN;
	}
}

/* NaN unless it is a constant number, so that any comparison with it is false. */
static double
constant_number(Node *node)
{
	const Const *constant = as_constant(without_widening(node));

	return constant && constant->consttype != INTERVALOID ?
			   as_number(constant->consttype, constant->constvalue) :
			   NAN;
}

bool
is_constant_at_least(Node *node, double least)
{
	return constant_number(node) >= least;
}

static Effects
by_divisor(List *args)
{
	Node *divisor = without_widening(lsecond(args));

	if (constant_number(divisor) > 0)
		return 0;
	if (!IsA(divisor, NullIfExpr) || ((NullIfExpr *) divisor)->opno >= FirstGenbkiObjectId ||
		constant_number(lsecond(((NullIfExpr *) divisor)->args)) != 0)
		return EFFECT_ERROR;

	/* The least integer cannot be divided by -1. */
	return exprType(lsecond(args)) == NUMERICOID ? 0 : EFFECT_OVERFLOW;
}

/* The length of a substring, or the number of a field. */
static Effects
by_last_count(List *args)
{
	return is_constant_at_least(llast(args), 1) ? 0 : EFFECT_ERROR;
}

static bool
ends_plainly(Datum pattern)
{
	const text *value = DatumGetTextPP(pattern);
	size_t length = VARSIZE_ANY_EXHDR(value);

	return length > 0 && length <= MAX_PATTERN_BYTES && VARDATA_ANY(value)[length - 1] != '\\';
}

/* A literal that is passed as "any" has no type. */
static bool
ends_in_plain_literal(Node *node)
{
	const Const *literal = as_constant(node);

	return literal && literal->consttype == UNKNOWNOID &&
		   ends_plainly(CStringGetTextDatum(DatumGetCString(literal->constvalue)));
}

static bool
all_end_plainly(ArrayType *patterns)
{
	ArrayIterator iterator = array_create_iterator(patterns, 0, NULL);
	Datum pattern;
	bool is_null;

	while (array_iterate(iterator, &pattern, &is_null))
	{
		if (!is_null && !ends_plainly(pattern))
			return false;
	}
	return true;
}

/*
 * A LIKE pattern that ends in a backslash fails only for the texts that match up to there.  So the
 * end of the pattern, or of each in an array, must be written in the query.
 */
static bool
is_safe_pattern(Node *pattern)
{
	check_stack_depth();
	switch (nodeTag(pattern))
	{
		case T_Const:
			if (((Const *) pattern)->constisnull)
				return false;
			if (type_is_array_domain(exprType(pattern)))
				return all_end_plainly(DatumGetArrayTypeP(((Const *) pattern)->constvalue));
			return ends_plainly(((Const *) pattern)->constvalue);
		case T_RelabelType:
			return is_safe_pattern((Node *) ((RelabelType *) pattern)->arg);
		case T_ArrayExpr:
			foreach_ptr(Node, element, ((ArrayExpr *) pattern)->elements)
			{
				if (!is_safe_pattern(element))
					return false;
			}
			return true;
		case T_OpExpr:
			return get_opcode(((OpExpr *) pattern)->opno) == F_TEXTCAT &&
				   is_safe_pattern(lsecond(((OpExpr *) pattern)->args));
		case T_FuncExpr:
			/* concat() skips a NULL, so its last argument must be the constant itself. */
			return ((FuncExpr *) pattern)->funcid == F_CONCAT &&
				   ends_in_plain_literal(llast(((FuncExpr *) pattern)->args));
		default:
			return false;
	}
}

static Effects
by_pattern(List *args)
{
	if (!is_safe_pattern(lsecond(args)))
		return EFFECT_ERROR;
	return IsA(lsecond(args), Const) ? 0 : EFFECT_OVERSIZE;
}

static const char *
unit_of(List *args)
{
	const Const *unit = as_constant(linitial(args));

	return unit ? TextDatumGetCString(unit->constvalue) : "";
}

static bool
is_time_unit(const char *unit)
{
	return is_among(unit, NAMES("hour", "minute", "second", "milliseconds", "microseconds"));
}

static bool
is_date_unit(const char *unit)
{
	return is_among(unit, NAMES("day", "month", "quarter", "year", "decade", "century"));
}

static Effects
by_extracted_unit(List *args)
{
	const char *unit = unit_of(args);
	Oid type = exprType(lsecond(args));

	if (is_date_unit(unit) || is_among(unit, NAMES("epoch")) ||
		(type != DATEOID && is_time_unit(unit)) ||
		(type != INTERVALOID && is_among(unit, NAMES("week", "dow", "doy", "isodow", "isoyear"))))
		return 0;
	return EFFECT_ERROR;
}

static bool
is_within_a_century(Node *shift)
{
	const Const *constant = as_constant(shift);
	const Interval *span;

	if (constant == NULL || constant->consttype != INTERVALOID)
		return fabs(constant_number(shift)) <= DAYS_PER_CENTURY;
	span = DatumGetIntervalP(constant->constvalue);
	return fabs((double) span->month * DAYS_PER_MONTH) + fabs((double) span->day) +
			   fabs((double) span->time / (double) USECS_PER_DAY) <=
		   DAYS_PER_CENTURY;
}

static Effects by_truncated_unit(List *args);
static Effects by_time_shifted(List *args);
static const FunctionClass *search_classes(Oid function);

/* Whether it is the present or a time within 2,000 years of it, or a few steps from there. */
static bool
is_ordinary_time(Node *time)
{
	for (int steps = 0; steps < 8 && !IsA(time, SQLValueFunction); steps++)
	{
		const FunctionClass *class;
		Oid function;
		List *args;

		if (as_constant(time))
			return fabs(constant_number(time)) <= 2000.0 * SECS_PER_YEAR;
		if (!IsA(time, FuncExpr) && !IsA(time, OpExpr))
			return false;
		function =
			IsA(time, OpExpr) ? get_opcode(((OpExpr *) time)->opno) : ((FuncExpr *) time)->funcid;
		args = IsA(time, OpExpr) ? ((OpExpr *) time)->args : ((FuncExpr *) time)->args;
		class = search_classes(function);
		if (function == F_NOW)
			return true;
		if (class && class->by_arguments == by_truncated_unit)
			time = lsecond(args);
		else if (class && class->by_arguments == by_time_shifted &&
				 (list_length(args) == 1 || is_within_a_century(lsecond(args))))
			time = linitial(args);
		else
			return false;
	}
	return IsA(time, SQLValueFunction);
}

static Effects
by_time_shifted(List *args)
{
	return (list_length(args) == 1 || is_within_a_century(lsecond(args))) &&
				   is_ordinary_time(linitial(args)) ?
			   0 :
			   EFFECT_OVERFLOW;
}

/* The earliest timestamp is a midnight in UTC, but its month began before. */
static Effects
by_truncated_unit(List *args)
{
	const char *unit = unit_of(args);
	bool stays_in_day = is_time_unit(unit) || is_among(unit, NAMES("day"));

	if (!is_time_unit(unit) && !is_date_unit(unit) && !is_among(unit, NAMES("week")))
		return EFFECT_ERROR;
	if ((stays_in_day && exprType(lsecond(args)) == TIMESTAMPOID) ||
		is_ordinary_time(lsecond(args)))
		return 0;
	return EFFECT_OVERFLOW;
}

#define COMPARISONS(prefix, suffix)                                                                \
	prefix##EQ##suffix, prefix##NE##suffix, prefix##LT##suffix, prefix##LE##suffix,                \
		prefix##GT##suffix, prefix##GE##suffix
#define ARITHMETIC(type) F_##type##PL, F_##type##MI, F_##type##MUL
#define BITWISE(type) F_##type##AND, F_##type##OR, F_##type##XOR, F_##type##NOT

/* clang-format off */
static const FunctionClass function_classes[] = {
	/* Comparisons that are not marked LEAKPROOF. */
	{FUNCTIONS(COMPARISONS(F_NUMERIC_, ), COMPARISONS(F_ENUM_, ),
			   COMPARISONS(F_DATE_, _TIMESTAMP), COMPARISONS(F_DATE_, _TIMESTAMPTZ),
			   COMPARISONS(F_TIMESTAMP_, _DATE), COMPARISONS(F_TIMESTAMP_, _TIMESTAMPTZ),
			   COMPARISONS(F_TIMESTAMPTZ_, _DATE), COMPARISONS(F_TIMESTAMPTZ_, _TIMESTAMP),
			   F_NETWORK_SUB, F_NETWORK_SUBEQ, F_NETWORK_SUP, F_NETWORK_SUPEQ, F_NETWORK_OVERLAP)},

	/* Numbers. */
	{FUNCTIONS(BITWISE(INT2), BITWISE(INT4), BITWISE(INT8), F_INT4SHL, F_INT4SHR, F_INT8SHL,
			   F_INT8SHR, F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8, F_NUMERIC_UMINUS,
			   F_ABS_NUMERIC, F_SIGN_NUMERIC, F_FLOAT4UM, F_FLOAT8UM, F_ABS_FLOAT4, F_ABS_FLOAT8,
			   F_ROUND_FLOAT8, F_FLOOR_FLOAT8, F_CEIL_FLOAT8, F_TRUNC_FLOAT8, F_SIGN_FLOAT8)},
	{FUNCTIONS(F_NUMERIC_ADD, F_NUMERIC_SUB, F_NUMERIC_MUL, F_ROUND_NUMERIC, F_ROUND_NUMERIC_INT4,
			   F_TRUNC_NUMERIC, F_TRUNC_NUMERIC_INT4, F_FLOOR_NUMERIC, F_CEIL_NUMERIC),
	 EFFECT_OVERSIZE},
	{FUNCTIONS(ARITHMETIC(INT2), ARITHMETIC(INT4), ARITHMETIC(INT8), ARITHMETIC(INT24),
			   ARITHMETIC(INT42), ARITHMETIC(INT28), ARITHMETIC(INT82), ARITHMETIC(INT48),
			   ARITHMETIC(INT84), ARITHMETIC(FLOAT4), ARITHMETIC(FLOAT8), ARITHMETIC(FLOAT48),
			   ARITHMETIC(FLOAT84), F_INT2UM, F_INT4UM, F_INT8UM, F_ABS_INT2, F_ABS_INT4,
			   F_ABS_INT8, F_INT2_INT4, F_INT2_INT8, F_INT4_INT8, F_FLOAT8_NUMERIC),
	 EFFECT_OVERFLOW},
	{FUNCTIONS(F_INT2DIV, F_INT4DIV, F_INT8DIV, F_INT24DIV, F_INT42DIV, F_INT28DIV, F_INT82DIV,
			   F_INT48DIV, F_INT84DIV, F_INT2MOD, F_INT4MOD, F_INT8MOD, F_MOD_INT4_INT4,
			   F_MOD_INT8_INT8),
	 0, by_divisor},
	{FUNCTIONS(F_NUMERIC_DIV, F_NUMERIC_MOD), EFFECT_OVERSIZE, by_divisor},
	{FUNCTIONS(F_FLOAT4DIV, F_FLOAT8DIV, F_FLOAT48DIV, F_FLOAT84DIV), EFFECT_OVERFLOW, by_divisor},

	/* Texts. */
	{FUNCTIONS(F_LOWER_TEXT, F_UPPER_TEXT, F_INITCAP, F_LENGTH_TEXT, F_LENGTH_BPCHAR,
			   F_LENGTH_BYTEA, F_CHAR_LENGTH_TEXT, F_CHAR_LENGTH_BPCHAR, F_OCTET_LENGTH_TEXT,
			   F_TEXT_BPCHAR, F_TEXT_BOOL, F_BTRIM_TEXT, F_LTRIM_TEXT, F_RTRIM_TEXT,
			   F_BTRIM_TEXT_TEXT, F_LTRIM_TEXT_TEXT, F_RTRIM_TEXT_TEXT, F_LEFT, F_RIGHT,
			   F_SUBSTR_TEXT_INT4, F_SUBSTRING_TEXT_INT4, F_MD5_TEXT)},
	{FUNCTIONS(F_TEXTCAT, F_TEXTANYCAT, F_ANYTEXTCAT, F_CONCAT), EFFECT_OVERSIZE},
	{FUNCTIONS(F_SUBSTR_TEXT_INT4_INT4, F_SUBSTRING_TEXT_INT4_INT4), 0, by_last_count},
	{FUNCTIONS(F_STARTS_WITH, F_STRPOS, F_POSITION_TEXT_TEXT), .searches_text = true},
	{FUNCTIONS(F_REPLACE, F_STRING_TO_ARRAY_TEXT_TEXT), EFFECT_OVERSIZE, .searches_text = true},
	{FUNCTIONS(F_SPLIT_PART), 0, by_last_count, .searches_text = true},
	{FUNCTIONS(F_TEXTLIKE, F_TEXTNLIKE, F_TEXTICLIKE, F_TEXTICNLIKE, F_BPCHARLIKE, F_BPCHARNLIKE,
			   F_BPCHARICLIKE, F_BPCHARICNLIKE, F_NAMELIKE, F_NAMENLIKE),
	 0, by_pattern, .searches_text = true},

	/* Dates and times. */
	{FUNCTIONS(F_NOW, F_STATEMENT_TIMESTAMP, F_TRANSACTION_TIMESTAMP, F_DATE_TIMESTAMP,
			   F_DATE_TIMESTAMPTZ, F_ISFINITE_DATE, F_ISFINITE_TIMESTAMP, F_ISFINITE_TIMESTAMPTZ)},
	{FUNCTIONS(F_DATE_PLI, F_DATE_MII, F_DATE_PL_INTERVAL, F_DATE_MI_INTERVAL,
			   F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMP_MI_INTERVAL, F_TIMESTAMPTZ_PL_INTERVAL,
			   F_TIMESTAMPTZ_MI_INTERVAL, F_TIMESTAMP_DATE, F_TIMESTAMPTZ_DATE,
			   F_TIMESTAMP_TIMESTAMPTZ, F_TIMESTAMPTZ_TIMESTAMP),
	 0, by_time_shifted},
	{FUNCTIONS(F_DATE_MI, F_TIMESTAMP_MI, F_TIMESTAMPTZ_MI, F_INTERVAL_PL, F_INTERVAL_MI,
			   F_INTERVAL_MUL, F_MUL_D_INTERVAL),
	 EFFECT_OVERFLOW},
	{FUNCTIONS(F_EXTRACT_TEXT_DATE, F_EXTRACT_TEXT_TIMESTAMP, F_EXTRACT_TEXT_TIMESTAMPTZ,
			   F_EXTRACT_TEXT_INTERVAL, F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ,
			   F_DATE_PART_TEXT_INTERVAL),
	 0, by_extracted_unit},
	{FUNCTIONS(F_DATE_TRUNC_TEXT_TIMESTAMP, F_DATE_TRUNC_TEXT_TIMESTAMPTZ), 0, by_truncated_unit},

	/* JSON, arrays and the rest. */
	{FUNCTIONS(F_JSONB_OBJECT_FIELD, F_JSONB_OBJECT_FIELD_TEXT, F_JSONB_ARRAY_ELEMENT,
			   F_JSONB_ARRAY_ELEMENT_TEXT, F_JSONB_EXTRACT_PATH, F_JSONB_EXTRACT_PATH_TEXT,
			   F_JSONB_CONTAINS, F_JSONB_CONTAINED, F_JSONB_EXISTS, F_JSONB_EXISTS_ANY,
			   F_JSONB_EXISTS_ALL, F_JSONB_TYPEOF, F_CARDINALITY, F_ARRAY_LENGTH,
			   F_UNNEST_ANYARRAY, F_GENERATE_SERIES_INT4_INT4, F_GENERATE_SERIES_INT8_INT8,
			   F_NUM_NULLS, F_NUM_NONNULLS, F_CURRENT_USER, F_SESSION_USER)},
};
/* clang-format on */

static const FunctionClass *
search_classes(Oid function)
{
	for (size_t i = 0; i < lengthof(function_classes); i++)
	{
		if (is_listed(function, function_classes[i].functions))
			return &function_classes[i];
	}
	return NULL;
}

typedef struct FunctionFacts
{
	Oid function;
	char volatility;
	bool is_leakproof;
	const FunctionClass *class;
} FunctionFacts;

/* Short queries ask about the same few functions, and each search would add a percent to them. */
static FunctionFacts known_functions[256];

static void
forget_functions(Datum argument, int cache, uint32 hash)
{
	memset(known_functions, 0, sizeof(known_functions));
}

static FunctionFacts
facts_of(Oid function)
{
	static bool is_watching = false;
	FunctionFacts *known = &known_functions[function % lengthof(known_functions)];
	FunctionFacts facts = {function};

	if (known->function == function && OidIsValid(function))
		return *known;
	if (!is_watching)
		CacheRegisterSyscacheCallback(PROCOID, forget_functions, 0);
	is_watching = true;

	/* Only the first lookup can take in an invalidation, as it leaves the row in core's cache. */
	facts.volatility = func_volatile(function);
	facts.is_leakproof = get_func_leakproof(function);
	facts.class = search_classes(function);
	return *known = facts;
}

char
volatility_of(Oid function)
{
	return facts_of(function).volatility;
}

/* Comparing a container fails if its elements cannot be compared. */
static bool
is_container(Oid type)
{
	return type_is_array_domain(type) || type_is_rowtype(type);
}

/*
 * A call on texts whose collations conflict has none, and a search needs a deterministic one.  Core
 * reports either only when it meets a text that is not NULL.
 */
static Effects
collation_effects(Oid collation, const List *args, bool searches_text)
{
	if (args == NIL || !type_is_collatable(exprType(linitial(args))))
		return 0;
	return OidIsValid(collation) && (!searches_text || get_collation_isdeterministic(collation)) ?
			   0 :
			   EFFECT_ERROR;
}

static bool
is_volatile(Oid function, void *unused)
{
	return volatility_of(function) == PROVOLATILE_VOLATILE;
}

bool
may_change_setting(Oid function, void *unused)
{
	return is_volatile(function, NULL) &&
		   (function >= FirstGenbkiObjectId ||
			!is_among(get_func_name(function),
					  NAMES("random", "nextval", "clock_timestamp", "gen_random_uuid")));
}

static Effects
unknown_effects(Node *node)
{
	Effects effects = EFFECT_ERROR | EFFECT_LEAK;

	if (IsA(node, NextValueExpr) || check_functions_in_node(node, is_volatile, NULL))
		effects |= EFFECT_VOLATILE;
	if (check_functions_in_node(node, may_change_setting, NULL))
		effects |= EFFECT_CHANGES_SETTING;
	return effects;
}

static Effects
function_effects(Node *call, Oid function, List *args)
{
	FunctionFacts facts = facts_of(function);
	const FunctionClass *class = facts.class;
	Effects effects =
		collation_effects(exprInputCollation(call), args, class && class->searches_text);

	if (!facts.is_leakproof)
		effects |= class ? EFFECT_LEAK : unknown_effects(call);
	else if (function >= FirstGenbkiObjectId)
		effects |= unknown_effects(call) & ~(EFFECT_ERROR | EFFECT_LEAK);
	if (class)
		effects |= class->effects | (class->by_arguments ? class->by_arguments(args) : 0);
	return effects;
}

/* Core's other orderings cannot fail either, such as those of ranges and jsonb. */
static Effects
operator_effects(Node *call, Oid opno, Oid function, List *args)
{
	Effects effects = function_effects(call, function ? function : get_opcode(opno), args);

	if ((effects & EFFECT_ERROR) && opno < FirstGenbkiObjectId &&
		!is_container(exprType(linitial(args))) && btree_meanings(opno) != NIL)
		return EFFECT_LEAK | collation_effects(exprInputCollation(call), args, false);
	return effects;
}

static bool
takes_valid_fraction(const Aggref *aggregate)
{
	const Const *fraction = linitial(aggregate->aggdirectargs);

	return IsA(fraction, Const) && fraction->consttype == FLOAT8OID && !fraction->constisnull &&
		   DatumGetFloat8(fraction->constvalue) >= 0 && DatumGetFloat8(fraction->constvalue) <= 1;
}

/* For an aggregate or a window function.  These go by name, since each has many overloads. */
static Effects
aggregate_effects(Node *call, Oid function, List *args)
{
	Oid type = args ? exprType(linitial(args)) : InvalidOid;
	Effects effects = collation_effects(exprInputCollation(call), args, false);
	const char *name;

	if (function >= FirstGenbkiObjectId || (args && is_container(type)))
		return unknown_effects(call);
	name = get_func_name(function);
	if (is_among(name, NAMES("count", "min", "max", "bool_and", "bool_or", "every")))
		return effects;
	if (is_among(name, NAMES("sum", "avg", "stddev", "stddev_pop", "stddev_samp", "variance",
							 "var_pop", "var_samp")))
		return type == INT2OID || type == INT4OID || type == INT8OID ? 0 :
			   type == NUMERICOID									 ? EFFECT_OVERSIZE :
																	   EFFECT_OVERFLOW;
	if (is_among(name, NAMES("percentile_disc", "percentile_cont")) && type != INTERVALOID &&
		takes_valid_fraction((Aggref *) call))
		return effects;
	if (is_among(name, NAMES("array_agg", "string_agg")))
		return effects | EFFECT_PLAN_DEPENDENT | EFFECT_OVERSIZE;
	if (IsA(call, WindowFunc) &&
		is_among(name, NAMES("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "lag",
							 "lead", "first_value", "last_value")))
		return effects;
	return unknown_effects(call);
}

Effects
call_effects(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return function_effects(node, ((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return operator_effects(node, ((OpExpr *) node)->opno, ((OpExpr *) node)->opfuncid,
									((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return operator_effects(node, ((ScalarArrayOpExpr *) node)->opno,
									((ScalarArrayOpExpr *) node)->opfuncid,
									((ScalarArrayOpExpr *) node)->args);
		case T_Aggref:
			/* An outer block's aggregate is not a function of this block's rows. */
			return aggregate_effects(node, ((Aggref *) node)->aggfnoid,
									 get_tlist_exprs(((Aggref *) node)->args, false)) |
				   (((Aggref *) node)->agglevelsup > 0 ? EFFECT_PLAN_DEPENDENT : 0);
		case T_WindowFunc:
			return EFFECT_PLAN_DEPENDENT | aggregate_effects(node, ((WindowFunc *) node)->winfnoid,
															 ((WindowFunc *) node)->args);
		case T_GroupingFunc:
			return EFFECT_PLAN_DEPENDENT;
		case T_MinMaxExpr:
			if (is_container(exprType(node)))
				return unknown_effects(node);
			return EFFECT_LEAK |
				   collation_effects(exprInputCollation(node), ((MinMaxExpr *) node)->args, false);
		case T_CoerceViaIO:
			if (exprType(node) != TEXTOID && exprType(node) != VARCHAROID)
				return unknown_effects(node);
			return EFFECT_LEAK | EFFECT_OVERSIZE;
		case T_ArrayExpr:
			return ((ArrayExpr *) node)->multidims ? unknown_effects(node) : EFFECT_OVERSIZE;
		case T_SubscriptingRef:
			if (((SubscriptingRef *) node)->refassgnexpr ||
				!type_is_array(((SubscriptingRef *) node)->refcontainertype))
				return unknown_effects(node);
			return 0;
		case T_ArrayCoerceExpr:
		case T_RowExpr:
			return EFFECT_OVERSIZE;
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CollateExpr:
		case T_Const:
		case T_FieldSelect:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_Param:
		case T_PlaceHolderVar:
		case T_RelabelType:
		case T_SQLValueFunction:
		case T_Var:
			return 0;
		default:
			return is_run_condition_note(node) ? 0 : unknown_effects(node);
	}
}
