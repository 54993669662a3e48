/*
 * salted_reduce.c
 *	  The SaltedReduce node, which keeps the rows of a join's input from multiplying.
 *
 * Rows with the same keys will meet the same partners and end in the same groups.  So the first
 * becomes their delegate, and takes the sum of their counts.  The others are dropped, unless an
 * aggregate still needs their values.  Then they go on as followers, with a count of zero, and the
 * joins above pair a follower only with delegates.  docs/internals/reduction.md has the arithmetic.
 *
 * Nothing relies on a key having only one delegate.  So each participant has a table of its own,
 * a full table is emitted and not spilled, and rows that have no duplicates can pass it by.
 */
#include "postgres.h"

#include "common/int.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "aggregate/salted_reduce.h"
#include "batch/group_table.h"
#include "runtime/plan_fields.h"
#include "runtime/salted_node.h"

/* A table is emitted at this size unless it has had that many rows for each of its delegates. */
#define CACHED_DELEGATES 65536
#define GOOD_REDUCTION 1.25

/*
 * Even a key with few of the rows can make most of the pairs.  So only if there is less than one
 * duplicate to a batch do we skip batches, and one in this many is still looked at.
 */
#define SAMPLING_INTERVAL 16

typedef struct Delegate
{
	int64 rows;
	int64 weights[FLEXIBLE_ARRAY_MEMBER];
} Delegate;

typedef struct SaltedReduce
{
	SaltedNode node;
	ReducePlan plan;
	List *keys;					   /* BatchExpr */
	BatchExpr *factors;			   /* those of each weight in turn */
	Column *results;			   /* theirs */
	bool is_undecided[BATCH_ROWS]; /* a key might fail for the row, which therefore passes by */
	List *carried; /* the numbers of the child's columns that are wanted, and are not keys */
	GroupShape shape;
	Column *row;		/* an input batch, in that shape */
	Column *output_row; /* the output, likewise */
	Batch *output;
	Column *weights; /* its columns, which the pairing key follows */
	Batch *slice;

	/* The rest lasts for one scan. */
	GroupTable *table;
	uint64 table_rows; /* that it has had */
	uint32 emitted;	   /* of its delegates */
	bool is_emitting;
	bool is_sampling;
	int skips_left;
	int next_row;	  /* of the output */
	bool owes_copies; /* of the output's delegates, for the other side's followers */
} SaltedReduce;

static BatchInput *
input_of(const SaltedReduce *self)
{
	return linitial(self->node.inputs);
}

static KeyKind
identity_kind(ColumnType type)
{
	if (type.by_value)
		return KEY_WORD;
	return type.length == -1 ? KEY_BYTES : type.length == UUID_LEN ? KEY_UUID : KEY_GENERAL;
}

bool
can_reduce_by(Oid type)
{
	return identity_kind(column_type(type)) != KEY_GENERAL;
}

/* The position among the keys of one of the child's columns, or -1. */
static int
find_key(const SaltedReduce *self, int column)
{
	foreach_ptr(Node, key, self->plan.keys)
	{
		if (IsA(key, Var) && ((Var *) key)->varattno == column + 1)
			return foreach_current_index(key);
	}
	return -1;
}

static void
accept_filter(BatchNode *node, int column, KeyFilter *filter)
{
	if (find_key((SaltedReduce *) node, column) >= 0)
		batch_input_add_filter(input_of((SaltedReduce *) node), column, filter);
}

static void
shape_delegates(SaltedReduce *self)
{
	const BatchInput *input = input_of(self);
	GroupShape *shape = &self->shape;
	int most = list_length(self->plan.keys) + input->ncolumns;

	shape->keys = palloc0(most * sizeof(KeyColumn));
	shape->types = palloc(most * sizeof(ColumnType));
	self->row = palloc(most * sizeof(Column));
	self->output_row = palloc(most * sizeof(Column));
	foreach_ptr(Node, expr, self->plan.keys)
	{
		KeyColumn *key = &shape->keys[shape->nkeys++];

		shape->types[shape->ncolumns] = column_type(exprType(expr));
		key->kind = identity_kind(shape->types[shape->ncolumns]);
		key->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "skewsalt key", ALLOCSET_SMALL_SIZES);
		fmgr_info(F_BYTEAEQ, &key->equal);
		self->output_row[shape->ncolumns++] = column_create();
	}
	for (int column = 0; column < input->ncolumns; column++)
	{
		int position = find_key(self, column);

		if (!bms_is_member(column, self->node.base.output_columns))
			continue;
		if (position < 0)
		{
			position = shape->ncolumns++;
			shape->types[position] = input->types[column];
			self->output_row[position] = column_create();
			self->carried = lappend_int(self->carried, column);
		}
		self->output->columns[column] = self->output_row[position];
	}
}

static void
begin(SaltedNode *node, int eflags)
{
	SaltedReduce *self = (SaltedReduce *) node;
	ScanState *scan = &node->base.css.ss;
	TupleDesc row_type = scan->ss_ScanTupleSlot->tts_tupleDescriptor;
	Evaluator *evaluator = evaluator_create(&scan->ps, row_type, 1, input_of(self)->values);
	List *exprs = NIL;

	self->plan = load_plan(ReducePlan, scan->ps.plan);
	self->keys = batch_exprs_compile(evaluator, self->plan.keys);
	foreach_ptr(List, factors, self->plan.weights)
		exprs = list_concat(exprs, factors);
	self->factors = batch_expr_compile_all(evaluator, exprs, NULL);
	self->results = palloc(list_length(exprs) * sizeof(Column));

	self->slice = batch_create_view(row_type->natts);
	self->output = batch_create_view(row_type->natts);
	self->weights = self->output->columns + input_of(self)->ncolumns;
	for (int i = 0; i <= list_length(self->plan.weights); i++)
		self->weights[i] = column_create();
	shape_delegates(self);
	node->base.accept_filter = accept_filter;
}

static void
start(SaltedNode *node)
{
	SaltedReduce *self = (SaltedReduce *) node;

	self->table = group_table_create(
		self->shape, sizeof(Delegate) + list_length(self->plan.weights) * sizeof(int64),
		node->team->shared->budget.tables);
	self->table_rows = self->emitted = 0;
	self->skips_left = self->next_row = self->output->nrows = 0;
	self->is_emitting = self->is_sampling = self->owes_copies = false;
}

/* Fills the row and the weights from the batch. */
static void
evaluate(SaltedReduce *self, const Batch *batch, const Selection *all)
{
	const Column *factor = self->results;

	memset(self->is_undecided, false, all->count);
	foreach_ptr(BatchExpr, key, self->keys)
		self->row[foreach_current_index(key)] =
			batch_expr_eval_safely(key, batch, all, self->is_undecided);
	batch_expr_eval_all(self->factors, batch, all, self->results);
	for (int c = self->shape.nkeys; c < self->shape.ncolumns; c++)
		self->row[c] = batch->columns[list_nth_int(self->carried, c - self->shape.nkeys)];

	foreach_ptr(List, factors, self->plan.weights)
	{
		Column weight = self->weights[foreach_current_index(factors)];
		int64 *products = (int64 *) weight.values;

		column_fill(weight, all->count, Int64GetDatum(1), false);
		for (int i = 0; i < list_length(factors); i++, factor++)
		{
			for (int row = 0; row < all->count; row++)
			{
				if (pg_mul_s64_overflow(products[row], (int64) factor->values[row], &products[row]))
					products[row] = TOO_HEAVY;
			}
		}
	}
}

static inline void
add_weight(int64 *sum, Datum weight)
{
	if (unlikely(pg_add_s64_overflow(*sum, (int64) weight, sum)))
		*sum = TOO_HEAVY;
}

/* Gives the rows' counts to their delegates, and narrows the selection to those that go on. */
static void
delegate_rows(SaltedReduce *self, Selection *rows)
{
	GroupTable *table = self->table;
	int nweights = list_length(self->plan.weights);
	int nrows = rows->count;
	uint64 duplicates;

	if (memchr(self->is_undecided, true, nrows))
		select_not_null(rows, rows, (Column){.nulls = self->is_undecided});
	duplicates = (uint64) rows->count + table->count;
	group_table_insert(table, self->row, rows, NULL);
	duplicates -= table->count;

	rows->count = 0;
	for (int row = 0; row < nrows; row++)
	{
		Delegate *delegate = (Delegate *) table->states[row];

		if (self->is_undecided[row])
		{
			rows->rows[rows->count++] = (RowIndex) row;
			continue;
		}
		add_weight(&delegate->weights[0], self->weights[0].values[row]);
		if (self->plan.keeps_rows && delegate->rows++ > 0)
		{
			self->weights[0].values[row] = Int64GetDatum(0);
			rows->rows[rows->count++] = (RowIndex) row;
			continue;
		}
		for (int i = 1; i < nweights; i++)
			add_weight(&delegate->weights[i], self->weights[i].values[row]);
	}

	self->node.team->meter->own->rows_saved += duplicates;
	self->table_rows += nrows;
	self->is_sampling &= duplicates == 0;
	self->skips_left = self->is_sampling ? SAMPLING_INTERVAL - 1 : 0;
	self->is_emitting = !group_table_has_room(table, BATCH_ROWS) ||
						(table->count >= CACHED_DELEGATES &&
						 (double) self->table_rows < GOOD_REDUCTION * table->count);
}

static void
output_rows(SaltedReduce *self, const Column *row, const Selection *rows, bool pairing_key)
{
	int nweights = list_length(self->plan.weights);

	for (int c = 0; c < self->shape.ncolumns; c++)
		column_gather(self->output_row[c], row[c], rows->rows, rows->count);
	for (int i = 0; i < nweights; i++)
		column_gather(self->weights[i], self->weights[i], rows->rows, rows->count);
	column_fill(self->weights[nweights], rows->count, BoolGetDatum(pairing_key), false);
	self->output->nrows = rows->count;
}

static void
reduce_batch(SaltedReduce *self, const Batch *batch)
{
	Selection rows;

	select_all(&rows, batch->nrows);
	evaluate(self, batch, &rows);
	if (self->skips_left > 0)
		self->skips_left--;
	else
		delegate_rows(self, &rows);
	output_rows(self, self->row, &rows, true);
	meter_add_work(self->node.team->meter, batch->nrows);
}

/* The last batch points into the table, which is therefore emptied by the call after it. */
static void
output_delegates(SaltedReduce *self)
{
	GroupTable *table = self->table;
	int nweights = list_length(self->plan.weights);
	int count = group_table_list(table, self->emitted, BATCH_ROWS);

	group_table_read(table, count, self->output_row);
	for (int i = 0; i < nweights; i++)
	{
		for (int row = 0; row < count; row++)
			self->weights[i].values[row] = ((const Delegate *) table->states[row])->weights[i];
	}
	column_fill(self->weights[nweights], count, BoolGetDatum(true), false);
	self->output->nrows = count;
	self->emitted += count;
	if (count > 0)
		return;

	meter_note_memory(self->node.team->meter);
	self->is_sampling = (self->table_rows - table->count) * BATCH_ROWS < self->table_rows;
	self->is_emitting = false;
	self->table_rows = self->emitted = 0;
	group_table_reset(table);
}

static void
output_copies(SaltedReduce *self)
{
	Selection delegates;

	delegates.count = 0;
	for (int row = 0; row < self->output->nrows; row++)
	{
		delegates.rows[delegates.count] = (RowIndex) row;
		delegates.count += self->weights[0].values[row] != 0;
	}
	output_rows(self, self->output_row, &delegates, false);
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedReduce *self = (SaltedReduce *) node;
	Batch *batch;

	while (self->next_row == self->output->nrows)
	{
		if (self->owes_copies)
			output_copies(self);
		else if (!self->is_emitting && (batch = batch_input_next(input_of(self))) != NULL)
			reduce_batch(self, batch);
		else if (self->table->count > 0)
		{
			self->is_emitting = true;
			output_delegates(self);
		}
		else
			return NULL;
		self->owes_copies = self->plan.pairs_followers && !self->owes_copies;
		self->next_row = 0;
	}
	batch = batch_slice(self->slice, self->output, self->next_row, max_rows);
	self->next_row += batch->nrows;
	return batch;
}

static void
explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	SaltedReduce *self = (SaltedReduce *) state;
	NodeCounters *counters = self->node.counters;
	uint64 saved = 0;

	salted_node_explain_list(&self->node, "Reduce Key", self->plan.keys, ancestors, es);
	ExplainPropertyText("Duplicates", self->plan.keeps_rows ? "unpaired" : "dropped", es);
	for (int i = 0; counters && i < counters->nparticipants; i++)
		saved += counters->participants[i].rows_saved;
	if (counters && es->analyze)
		ExplainPropertyUInteger("Rows Saved", NULL, saved, es);
	counters_explain(counters, es);
}

static Node *
create_state(CustomScan *scan)
{
	static const ScanMethods methods = {begin, start, next_batch, explain};

	return salted_node_create(scan, sizeof(SaltedReduce), &methods);
}

const CustomScanMethods salted_reduce_scan_methods = {"SaltedReduce", create_state};
