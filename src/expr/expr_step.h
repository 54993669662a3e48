/*
 * expr_step.h
 *	  The compiled form of expressions, which expr_compile.c makes and expr.c runs.
 */
#ifndef SKEWSALT_EXPR_EXPR_STEP_H
#define SKEWSALT_EXPR_EXPR_STEP_H

#include "expr/core_expr.h"
#include "expr/in_list.h"

typedef enum StepKind
{
	STEP_COLUMN,
	STEP_CONSTANT,
	STEP_INVARIANT, /* an expression that reads no column */
	STEP_PACK,		/* packs the decimals that fit */
	STEP_KERNEL,
	STEP_CORE,	  /* its arguments are the inputs of an expression that core evaluates */
	STEP_IN_LIST, /* its arguments are the value and an array that reads no column */
	STEP_IS_NULL,
	STEP_NOT,
	STEP_AND,
	STEP_OR,
	STEP_CASE, /* its arguments are each condition and its result, then the default */
	STEP_COALESCE,
} StepKind;

/* A step can be an argument of several others. */
typedef struct Step
{
	StepKind kind;
	ColumnType type;
	bool may_be_packed;
	List *arguments;	 /* Step */
	struct Step *packed; /* the STEP_PACK of this one, if there is one */

	/* Only a step that is shared or is an output has a column of its own. */
	int uses;
	Column result;
	uint64 known_for; /* the scope whose rows it last evaluated */

	int column; /* STEP_COLUMN */

	/* STEP_CONSTANT, STEP_INVARIANT, and a STEP_PACK of either. */
	NullableDatum value;
	bool has_value;
	bool reads_parameter; /* which a rescan may change */
	uint64 version;		  /* counts the value's changes */
	uint64 rescans;		  /* that there had been when it was computed */

	/* A kernel's core expression, for the rows that it declines, is made when first needed. */
	const Kernel *kernel;
	Expr *call;
	void *kernel_cache;
	CoreExpr *core;

	InList *list;
} Step;

typedef struct Output
{
	Step *step;
	bool as_decimals;
	Column copy; /* unless the step's own column can be the result */
} Output;

struct BatchExpr
{
	Evaluator *evaluator;
	Output *outputs;
	int noutputs;

	List *invariants; /* Step */
	bool is_harmless; /* apart from those */

	/* Of the latest call, which gives up rather than pass the limit. */
	double work;
	double work_limit;

	int chunk_rows; /* how many to evaluate at a time, which large values reduce */
	uint64 last_scope;
};

static inline Step *
step_argument(const Step *step, int position)
{
	return list_nth(step->arguments, position);
}

#endif
