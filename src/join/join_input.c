/*
 * join_input.c
 *	  One side of a join: reads its rows from the child or from an exchange, and hashes their keys.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "join/join_input.h"
#include "join/recheck.h"

JoinInput *
join_input_create(PlanState *node, BatchInput *child, int first_column, List *key_clauses,
				  Side side)
{
	JoinInput *input = palloc0(sizeof(JoinInput));
	TupleDesc scan_type = ((ScanState *) node)->ss_ScanTupleSlot->tts_tupleDescriptor;
	List *keys = join_keys(key_clauses, side);
	int nkeys = list_length(keys);
	int nstored = child->ncolumns;
	ColumnType *types = palloc((nstored + nkeys) * sizeof(ColumnType));

	input->child = child;
	input->first_column = first_column;
	input->ncolumns = nstored;
	memcpy(types, child->types, nstored * sizeof(ColumnType));

	input->nkeys = nkeys;
	input->keys = palloc(nkeys * sizeof(KeyColumn));
	input->key_types = palloc(nkeys * sizeof(Oid));
	input->key_positions = palloc(nkeys * sizeof(int));
	input->key_columns = palloc(nkeys * sizeof(Column));
	input->padded_keys = palloc0(nkeys * sizeof(Column));
	input->key_exprs = batch_exprs_compile(
		evaluator_create(node, scan_type, first_column + 1, child->values), keys);
	for (int i = 0; i < nkeys; i++)
	{
		OpExpr *clause = list_nth(key_clauses, i);
		Var *column = as_column(list_nth(keys, i));

		key_column_init(&input->keys[i], clause->opno, clause->inputcollid,
						side == BUILD ? KEY_LEFT : KEY_RIGHT);
		input->key_types[i] = exprType(list_nth(keys, i));
		input->key_positions[i] = column ? column->varattno - 1 - first_column : nstored++;
		if (i > 0 && column == NULL)
			input->padded_keys[i] = column_create();
		types[input->key_positions[i]] = column_type(input->key_types[i]);
	}

	input->layout = row_layout_create(types, nstored);
	input->child_rows = batch_create_view(nstored);
	return input;
}

void
join_input_open_run(JoinInput *input, Store *store, Run run)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(input));

	if (input->reader == NULL)
		input->reader = run_reader_create(input->layout);
	MemoryContextSwitchTo(caller);
	input->child_meter = NULL;
	run_reader_start(input->reader, store, run);
}

/* The rows that are left out get a NULL, because they are still hashed and may be stored. */
static Column
compute_key(JoinInput *input, int key)
{
	const Selection *keyed = &input->keyed;
	Column computed = batch_expr_eval(list_nth(input->key_exprs, key), input->rows, keyed);
	Column padded = input->padded_keys[key];

	if (keyed->count == input->rows->nrows)
		return computed;
	column_fill(padded, input->rows->nrows, 0, true);
	foreach_selected(row, keyed)
	{
		padded.values[row] = computed.values[row];
		padded.nulls[row] = computed.nulls[row];
	}
	return padded;
}

/* Finds the keys' columns, computing them for the child's rows, and the rows with no NULL key. */
static void
find_keys(JoinInput *input)
{
	select_all(&input->all, input->rows->nrows);
	select_all(&input->keyed, input->rows->nrows);
	for (int i = 0; i < input->nkeys; i++)
	{
		int position = input->key_positions[i];

		/* As in core's hash join, a NULL spares the later keys from being computed. */
		if (input->child_meter && position >= input->ncolumns)
			input->child_rows->columns[position] = compute_key(input, i);
		input->key_columns[i] = input->rows->columns[position];
		if (memchr(input->key_columns[i].nulls, true, input->rows->nrows))
			select_not_null(&input->keyed, &input->keyed, input->key_columns[i]);
	}
	if (input->retries)
		select_retried_rows(input->retries, input->rows, &input->keyed);
}

static bool
read_child(JoinInput *input)
{
	Batch *batch;

	do
	{
		batch = batch_input_next(input->child);
		if (batch == NULL)
			return false;
		memcpy(input->child_rows->columns, batch->columns, batch->ncolumns * sizeof(Column));
		input->child_rows->nrows = batch->nrows;
		input->rows = input->child_rows;

		slicer_begin_computing(input->child->slicer);
		find_keys(input);
	} while (!slicer_end_computing(input->child->slicer));

	meter_add_work(input->child_meter, batch->nrows);
	return true;
}

bool
join_input_next(JoinInput *input)
{
	input->is_hashed = false;
	if (input->child_meter)
		return read_child(input);

	input->rows = run_reader_next(input->reader);
	if (input->rows != NULL)
		find_keys(input);
	return input->rows != NULL;
}

void
join_input_hash(JoinInput *input)
{
	if (!input->is_hashed)
		keys_hash(input->keys, input->nkeys, input->key_columns, &input->all, input->hashes);
	input->is_hashed = true;
}
