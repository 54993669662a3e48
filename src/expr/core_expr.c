/*
 * core_expr.c
 *	  Has core evaluate an expression for the rows of a batch, one at a time.
 *
 * An expression over a skewed column gets the same argument again and again.  So one with a single
 * varying input is evaluated once for each value that it meets in a batch, as far as a small memo
 * can tell.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/datum.h"

#include "batch/decimal.h"
#include "expr/expr_step.h"

#define MEMO_SIZE 256

/* When fewer than one row in this many is a repeat, the memo rests for some batches. */
#define WORTHWHILE_REPEATS 4
#define MEMO_REST_BATCHES 64

typedef struct Input
{
	int position; /* in the slot */
	ColumnType type;
	bool may_be_packed; /* as a numeric, a domain over it or a type cast from it may */
} Input;

struct CoreExpr
{
	Evaluator *evaluator;
	ExprState *state;
	ColumnType type;
	TupleTableSlot *slot; /* from which the state reads its inputs */
	bool runs_subplan;
	int memo_rest;
	bool borrows_value;
	bool *same_scan; /* of the node, as when the value was borrowed */
	int ninputs;
	Input inputs[FLEXIBLE_ARRAY_MEMBER];
};

static CoreExpr *
create(Evaluator *evaluator, Expr *expr, PlanState *parent, TupleTableSlot *slot,
	   const Bitmapset *positions)
{
	CoreExpr *self =
		palloc0(offsetof(CoreExpr, inputs) + bms_num_members(positions) * sizeof(Input));

	self->evaluator = evaluator;
	self->state = ExecInitExpr(expr, parent);
	self->type = column_type(exprType((Node *) expr));
	self->slot = slot;
	self->runs_subplan = contain_subplans((Node *) expr);
	for (int position = -1; (position = bms_next_member(positions, position)) >= 0;)
	{
		ColumnType type = column_type(TupleDescAttr(slot->tts_tupleDescriptor, position)->atttypid);

		self->inputs[self->ninputs++] = (Input){position, type, type.length == -1};
	}
	return self;
}

CoreExpr *
core_expr_over_columns(Evaluator *evaluator, Expr *expr)
{
	return create(evaluator, expr, evaluator->node, evaluator->econtext->ecxt_scantuple,
				  referenced_columns((Node *) expr));
}

Var *
core_input(List **inputs, Node *replaced)
{
	Var *input = makeVar(OUTER_VAR, (AttrNumber) (list_length(*inputs) + 1), exprType(replaced),
						 exprTypmod(replaced), exprCollation(replaced), 0);

	*inputs = lappend(*inputs, input);
	return input;
}

/* It has no parent, from whose outer plan core would take the slot's type. */
CoreExpr *
core_expr_over_inputs(Evaluator *evaluator, Expr *expr, List *inputs)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(inputs), &TTSOpsVirtual);

	return create(evaluator, expr, NULL, ExecStoreAllNullTuple(slot),
				  bms_add_range(NULL, 0, list_length(inputs) - 1));
}

static Node *
replace_argument(Node *node, List **inputs)
{
	if (IsA(node, List))
		return expression_tree_mutator(node, replace_argument, inputs);
	return (Node *) core_input(inputs, node);
}

CoreExpr *
core_expr_over_arguments(Evaluator *evaluator, Expr *call)
{
	List *inputs = NIL;

	call = (Expr *) expression_tree_mutator((Node *) call, replace_argument, &inputs);
	return core_expr_over_inputs(evaluator, call, inputs);
}

static void
eval_row(CoreExpr *self, const Operand *inputs, RowIndex row, Column result)
{
	ExprContext *econtext = self->evaluator->econtext;
	Arena *scratch = self->evaluator->scratch;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < self->ninputs; i++)
	{
		bool isnull = operand_is_null(inputs[i], row);

		value = operand_value(inputs[i], row);
		if (self->inputs[i].may_be_packed && !isnull)
			value = decimal_to_numeric(value, scratch);
		self->slot->tts_values[self->inputs[i].position] = value;
		self->slot->tts_isnull[self->inputs[i].position] = isnull;
	}

	value = ExecEvalExprSwitchContext(self->state, econtext, &result.nulls[row]);
	result.values[row] = result.nulls[row] ? 0 : arena_copy(scratch, value, self->type);
	reset_if_used(econtext->ecxt_per_tuple_memory);
}

static inline bool
is_word(Datum value, const Input *input)
{
	return input->type.by_value || (input->may_be_packed && decimal_is_packed(value));
}

static inline uint32
memo_position(Datum value, const Input *input)
{
	uint64 word = value;

	if (!is_word(value, input))
	{
		Size size = value_size(value, input->type.length);
		Size tail = Min(size, sizeof(word));

		word = 0;
		copy_bytes((char *) &word, DatumGetPointer(value) + size - tail, tail);
	}
	return murmurhash32((uint32) (word ^ word >> 31)) % MEMO_SIZE;
}

static inline bool
same_bytes(Datum left, Datum right, const Input *input)
{
	int length = input->type.length;

	if (is_word(left, input) || is_word(right, input))
		return left == right;
	return value_size(left, length) == value_size(right, length) &&
		   bytes_equal(DatumGetPointer(left), DatumGetPointer(right), value_size(left, length));
}

/* The input by which to remember results, or -1. */
static int
choose_memo_input(CoreExpr *self, const Operand *inputs, int nrows)
{
	int chosen = -1;

	self->memo_rest -= self->memo_rest > 0;
	if (self->runs_subplan || self->memo_rest > 0 || nrows < MEMO_SIZE / 2)
		return -1;
	for (int i = 0; i < self->ninputs; i++)
	{
		if (operand_is_uniform(inputs[i]))
			continue;
		if (chosen >= 0)
			return -1;
		chosen = i;
	}
	return chosen;
}

bool
core_expr_eval(CoreExpr *self, const Operand *inputs, const Selection *selection, Column result,
			   bool may_stop)
{
	int key = choose_memo_input(self, inputs, selection->count);
	int16 memo[MEMO_SIZE]; /* rows that have been evaluated, or -1 */
	int repeats = 0;

	may_stop &= !self->type.by_value;
	memset(memo, -1, sizeof(memo));
	foreach_selected(row, selection)
	{
		if (key >= 0 && !inputs[key].column.nulls[row])
		{
			const Datum *values = inputs[key].column.values;
			int16 *earlier = &memo[memo_position(values[row], &self->inputs[key])];

			if (*earlier >= 0 && same_bytes(values[*earlier], values[row], &self->inputs[key]))
			{
				result.values[row] = result.values[*earlier];
				result.nulls[row] = result.nulls[*earlier];
				repeats++;
				continue;
			}
			*earlier = (int16) row;
		}
		if (may_stop && arena_is_full(self->evaluator->scratch))
			return false;
		self->evaluator->econtext->ecxt_outertuple = self->slot;
		eval_row(self, inputs, row, result);
	}
	if (key >= 0 && repeats * WORTHWHILE_REPEATS < selection->count)
		self->memo_rest = MEMO_REST_BATCHES;
	return true;
}

static void
end_scan(Datum same_scan)
{
	*(bool *) DatumGetPointer(same_scan) = false;
}

/*
 * Whether the node has been rescanned since the last call, after which an address may hold another
 * value.  Core tells by a callback, which may come after the node has freed its own memory.
 */
static bool
node_was_rescanned(CoreExpr *self)
{
	ExprContext *econtext = self->evaluator->node->ps_ExprContext;

	if (self->same_scan == NULL)
		self->same_scan = MemoryContextAllocZero(econtext->ecxt_per_query_memory, sizeof(bool));
	if (*self->same_scan)
		return false;
	*self->same_scan = true;
	RegisterExprContextCallback(econtext, end_scan, PointerGetDatum(self->same_scan));
	return true;
}

bool
core_expr_refresh(CoreExpr *self, NullableDatum *value, bool new_parameters)
{
	ExprContext *econtext = self->evaluator->econtext;
	MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
	ColumnType type = self->type;
	bool isnull;
	Datum fresh = ExecEvalExpr(self->state, econtext, &isnull);
	bool borrows;
	bool changed;

	if (type.by_value)
		fresh = sign_extend(fresh, type.length);
	else if (!isnull && type.length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(fresh)) &&
			 !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(fresh)))
		fresh = PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(fresh)));

	/* A value that is larger than all the memory that computing it took was there before. */
	borrows = !isnull && type.length == -1 &&
			  VARSIZE_ANY(DatumGetPointer(fresh)) >
				  MemoryContextMemAllocated(econtext->ecxt_per_tuple_memory, true);
	if (borrows)
		changed = node_was_rescanned(self) || new_parameters || fresh != value->value;
	else
		changed = self->borrows_value || isnull != value->isnull ||
				  (!isnull && !datumIsEqual(fresh, value->value, type.by_value, type.length));

	if (changed)
	{
		if (!type.by_value && !value->isnull && !self->borrows_value)
			pfree(DatumGetPointer(value->value));
		MemoryContextSwitchTo(self->evaluator->memory);
		if (!isnull && !borrows)
			fresh = datumCopy(fresh, type.by_value, type.length);
		*value = (NullableDatum){isnull ? 0 : fresh, isnull};
		self->borrows_value = borrows;
	}
	MemoryContextSwitchTo(caller);
	reset_if_used(econtext->ecxt_per_tuple_memory);
	return changed;
}

bool
core_expr_borrows_value(const CoreExpr *self)
{
	return self->borrows_value;
}
