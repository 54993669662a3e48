/*
 * expr_step.h
 *	  The compiled form of expressions, which expr_compile.c makes and steps.c runs.
 */
#ifndef SKEWSALT_EXPR_EXPR_STEP_H
#define SKEWSALT_EXPR_EXPR_STEP_H

#include "expr/expr.h"
#include "kernels/kernels.h"

typedef struct CoreExpr CoreExpr;
typedef struct InList InList;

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

/* One evaluation of some of a batch's rows. */
typedef struct Pass
{
	BatchExpr *expr;
	const Batch *batch;
	uint64 call;	  /* the first scope of this batch */
	int ntemporaries; /* that are in use */
	bool may_stop;
} Pass;

/*
 * The rows that reach some part of an expression.  They are among those of the enclosing scope, so
 * a shared step that ran there need not run again.
 */
typedef struct Scope
{
	const Selection *rows;
	int count; /* of the rows, which a CASE brings up to date only after each branch */
	uint64 id;
	const struct Scope *enclosing;
} Scope;

/* The scope must have some row.  False if the scratch arena is full, or the work too much. */
extern bool eval_step(Pass *pass, Step *step, const Scope *scope, Operand *result);

/* For a step that has the same value in every row.  Returns NULL for any other. */
extern NullableDatum *uniform_value(Pass *pass, Step *step);

static inline Scope
enter_scope(Pass *pass, const Selection *rows, const Scope *enclosing)
{
	return (Scope){rows, rows->count, ++pass->expr->last_scope, enclosing};
}

static inline void
copy_rows(Column to, Operand from, const Selection *rows)
{
	foreach_selected(row, rows)
	{
		to.values[row] = operand_value(from, row);
		to.nulls[row] = operand_is_null(from, row);
	}
}

static inline Step *
step_argument(const Step *step, int position)
{
	return list_nth(step->arguments, position);
}

/* core_expr.c: has core evaluate an expression for the rows of a batch, one at a time. */

/* For an expression of the plan, whose inputs are its referenced_columns(). */
extern CoreExpr *core_expr_over_columns(Evaluator *evaluator, Expr *expr);

/*
 * For one whose inputs are computed.  core_input() appends to a list the Var that stands for
 * another input, of the same type as the given expression.  An input of type numeric may hold
 * decimals.
 */
extern Var *core_input(List **inputs, Node *replaced);
extern CoreExpr *core_expr_over_inputs(Evaluator *evaluator, Expr *expr, List *inputs);

/* For a function or operator, whose inputs are its arguments. */
extern CoreExpr *core_expr_over_arguments(Evaluator *evaluator, Expr *call);

/* Puts values in the scratch arena.  Returns false if it may stop, and did because that is full. */
extern bool core_expr_eval(CoreExpr *self, const Operand *inputs, const Selection *selection,
						   Column result, bool may_stop);

/*
 * For one without inputs.  The value starts as NULL, and is kept.  Returns whether it may have
 * changed.  The caller says if parameters may have, unless the evaluator's node was rescanned.
 *
 * A large value that the expression only passes on, such as a parameter's, is borrowed: it is
 * neither copied nor compared, and lasts until the parameters change.
 */
extern bool core_expr_refresh(CoreExpr *self, NullableDatum *value, bool new_parameters);
extern bool core_expr_borrows_value(const CoreExpr *self);

/* in_list.c: IN and NOT IN, or = ANY and <> ALL, where every row has the same list. */

/*
 * Returns NULL unless the test is one of these, on a type whose keys have a kernel.  It also does
 * for a constant list that core would hash, if that is too long for the memory budget.
 */
extern InList *in_list_create(const ScalarArrayOpExpr *test);

/* The array must last until one with another version is loaded. */
extern void in_list_load(InList *list, NullableDatum array, uint64 version);

/* The most work that testing so many rows can now take, apart from reading them. */
extern double in_list_cost(const InList *list, int nrows);
extern void in_list_test(InList *list, Column values, const Selection *selection, Column result);

#endif
