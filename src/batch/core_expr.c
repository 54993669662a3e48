/*
 * core_expr.c
 *	  Has core evaluate an expression for the rows of a batch, one at a time.
 *
 * An expression over a skewed column gets the same argument again and again.  So one that reads a
 * single column is evaluated once for each value that it meets in a batch, as far as a small memo
 * can tell.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "batch/keys.h"
#include "batch/core_expr.h"

#define MEMO_SIZE 256

/* When fewer than one row in this many is a repeat, the memo rests for some batches. */
#define WORTHWHILE_REPEATS 4
#define MEMO_REST_BATCHES 64

struct CoreExpr
{
	Evaluator *evaluator;
	ExprState *state;
	ColumnType type;
	int *inputs; /* the scan tuple's columns that it reads */
	int ninputs;

	bool is_inner;
	bool runs_subplan;
	ColumnType input_type; /* if it reads one column */
	int memo_rest;
};

CoreExpr *
core_expr_compile(Evaluator *evaluator, Expr *expr, bool is_inner)
{
	CoreExpr *self = palloc0(sizeof(CoreExpr));
	TupleDesc row_type = evaluator->econtext->ecxt_scantuple->tts_tupleDescriptor;
	Bitmapset *columns = referenced_columns((Node *) expr);
	int column = -1;

	self->evaluator = evaluator;
	self->is_inner = is_inner;
	self->state = ExecInitExpr(expr, evaluator->node);
	self->type = column_type(exprType((Node *) expr));
	self->runs_subplan = contain_subplans((Node *) expr);
	self->inputs = palloc(bms_num_members(columns) * sizeof(int));
	while ((column = bms_next_member(columns, column)) >= 0)
		self->inputs[self->ninputs++] = column;
	if (self->ninputs == 1)
		self->input_type = column_type(TupleDescAttr(row_type, self->inputs[0])->atttypid);
	return self;
}

static inline Column
input_column(const CoreExpr *self, const Batch *batch, int input)
{
	return batch->columns[self->inputs[input] + 1 - self->evaluator->first_attno];
}

static inline bool
must_stop(const CoreExpr *self)
{
	Arena *values = self->evaluator->values;

	return !self->type.by_value &&
		   (self->is_inner ? arena_is_full(values) : arena_overflows(values));
}

static void
eval_row(CoreExpr *self, const Batch *batch, RowIndex row, Column result)
{
	ExprContext *econtext = self->evaluator->econtext;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < self->ninputs; i++)
	{
		Column column = input_column(self, batch, i);

		econtext->ecxt_scantuple->tts_values[self->inputs[i]] = column.values[row];
		econtext->ecxt_scantuple->tts_isnull[self->inputs[i]] = column.nulls[row];
	}

	value = ExecEvalExprSwitchContext(self->state, econtext, &result.nulls[row]);
	result.values[row] =
		result.nulls[row] ? 0 : arena_copy(self->evaluator->values, value, self->type);
	reset_if_used(econtext->ecxt_per_tuple_memory);
}

static inline uint32
memo_position(Datum value, ColumnType type)
{
	uint64 word = value;

	if (!type.by_value)
	{
		Size size = value_size(value, type.length);
		Size tail = Min(size, sizeof(word));

		word = 0;
		copy_bytes((char *) &word, DatumGetPointer(value) + size - tail, tail);
	}
	return murmurhash32((uint32) (word ^ word >> 31)) % MEMO_SIZE;
}

static inline bool
same_bytes(Datum left, Datum right, ColumnType type)
{
	if (type.by_value)
		return left == right;
	return value_size(left, type.length) == value_size(right, type.length) &&
		   bytes_equal(DatumGetPointer(left), DatumGetPointer(right),
					   value_size(left, type.length));
}

static bool
eval_with_memo(CoreExpr *self, const Batch *batch, const Selection *selection, Column result)
{
	Column input = input_column(self, batch, 0);
	int16 memo[MEMO_SIZE]; /* rows that have been evaluated, or -1 */
	int repeats = 0;

	memset(memo, -1, sizeof(memo));
	for (int i = 0; i < selection->count; i++)
	{
		RowIndex row = selection->rows[i];
		int16 *earlier =
			input.nulls[row] ? NULL : &memo[memo_position(input.values[row], self->input_type)];

		if (earlier && *earlier >= 0 &&
			same_bytes(input.values[*earlier], input.values[row], self->input_type))
		{
			result.values[row] = result.values[*earlier];
			result.nulls[row] = result.nulls[*earlier];
			repeats++;
			continue;
		}
		if (must_stop(self))
			return false;
		eval_row(self, batch, row, result);
		if (earlier)
			*earlier = (int16) row;
	}
	if (repeats * WORTHWHILE_REPEATS < selection->count)
		self->memo_rest = MEMO_REST_BATCHES;
	return true;
}

bool
core_expr_eval(CoreExpr *self, const Batch *batch, const Selection *selection, Column result)
{
	if (selection->count > 0 && self->ninputs == 0 && !self->runs_subplan)
	{
		eval_row(self, batch, 0, result);
		column_fill(result, batch->nrows, result.values[0], result.nulls[0]);
		return true;
	}

	/* A kernel above reads every row, so the unselected ones must not hold stale pointers. */
	if (selection->count < batch->nrows || !self->type.by_value)
		column_fill(result, batch->nrows, 0, true);

	self->memo_rest -= self->memo_rest > 0;
	if (self->ninputs == 1 && !self->runs_subplan && self->memo_rest == 0 &&
		selection->count >= MEMO_SIZE / 2)
		return eval_with_memo(self, batch, selection, result);
	for (int i = 0; i < selection->count; i++)
	{
		if (must_stop(self))
			return false;
		eval_row(self, batch, selection->rows[i], result);
	}
	return true;
}
