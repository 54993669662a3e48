/*
 * sieve.c
 *	  Applies a scan's conditions and key filters to a batch, in the order that costs least.
 *
 * The order follows the share of rows that each test has lately removed, and what it costs with
 * the columns that it makes the deformer reach.  Only a test that can neither fail nor reveal a
 * value moves ahead of others.  Any other sees no row that core would have kept from it, which is
 * what row security and guards such as "x <> 0 AND 1 / x > 2" rely on.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "batch/sieve.h"

/* The order is first reviewed after so many rows, and then ever more rarely. */
#define FIRST_REVIEW_ROWS 2048
#define MAX_REVIEW_ROWS 65536

/*
 * A key filter that passes more than this share rests.  It still sees a sample after each review,
 * because rows that it would remove may come later in the table.
 */
#define USELESS_SHARE 0.85

/*
 * Where fewer rows survive, a second walk over theirs is cheaper than storing everybody's columns.
 */
#define SURVIVING_SHARE 0.2

/* In nanoseconds a row, like the costs of expressions and of the deformer. */
#define INTEGER_FILTER_COST 1.5
#define HASHED_FILTER_COST 6

typedef struct Test
{
	BatchExpr *condition; /* or else */
	KeyFilter *filter;
	Bitmapset *columns;
	double cost;
	bool runs_subplan; /* which may be volatile, so no later test takes rows from it */

	Bitmapset *welcome_columns; /* of later tests and of the output, to be filled on the way */
	double rows_seen;
	double rows_passed;
	bool resting;
} Test;

struct Sieve
{
	Deformer *deformer;
	Bitmapset *output_columns;
	List *tests; /* as they were added */
	List *order;
	int rows_since_review;
	int review_rows;
};

Sieve *
sieve_create(Deformer *deformer, Bitmapset *output_columns)
{
	Sieve *sieve = palloc0(sizeof(Sieve));

	sieve->deformer = deformer;
	sieve->output_columns = output_columns;
	sieve->review_rows = FIRST_REVIEW_ROWS;
	return sieve;
}

static Test *
add_test(Sieve *sieve, Bitmapset *columns)
{
	Test *test = palloc0(sizeof(Test));

	test->columns = columns;
	sieve->tests = lappend(sieve->tests, test);
	sieve->order = lappend(sieve->order, test);
	return test;
}

void
sieve_add_condition(Sieve *sieve, Evaluator *evaluator, Expr *condition)
{
	Test *test = add_test(sieve, referenced_columns((Node *) condition));

	test->condition = batch_expr_compile(evaluator, condition);
	test->cost = batch_expr_cost(test->condition);
	test->runs_subplan = contain_subplans((Node *) condition);
}

void
sieve_add_key_filter(Sieve *sieve, int column, KeyFilter *filter)
{
	Test *test;
	ListCell *cell;

	foreach(cell, sieve->tests)
	{
		test = lfirst(cell);
		if (test->filter == filter && bms_is_member(column, test->columns))
			return;
	}

	test = add_test(sieve, bms_make_singleton(column));
	test->filter = filter;
	test->cost = filter->probe_key->kind == KEY_WORD ? INTEGER_FILTER_COST : HASHED_FILTER_COST;
}

static bool
may_go_early(const Test *test)
{
	return test->condition ? batch_expr_is_harmless(test->condition) : test->filter->is_leakproof;
}

bool
sieve_can_fail(const Sieve *sieve)
{
	ListCell *cell;

	foreach(cell, sieve->tests)
	{
		if (!may_go_early(lfirst(cell)))
			return true;
	}
	return false;
}

void
sieve_rescan(Sieve *sieve)
{
	ListCell *cell;

	foreach(cell, sieve->tests)
	{
		Test *test = lfirst(cell);

		lfirst(list_nth_cell(sieve->order, foreach_current_index(cell))) = test;
		test->resting = false;
		if (test->condition)
			batch_expr_rescan(test->condition);
	}
	sieve->rows_since_review = 0;
	sieve->review_rows = FIRST_REVIEW_ROWS;
}

static bool
is_active(const Test *test)
{
	return test->condition || (test->filter->ready && !test->resting);
}

/* Starts from a half, and never reaches 0 or 1. */
static double
measured_share(const Test *test)
{
	return (test->rows_passed + 1) / (test->rows_seen + 2);
}

static double
passing_share(const Test *test)
{
	return is_active(test) ? measured_share(test) : 1;
}

static int
columns_to_reach(const Test *test)
{
	return Max(bms_prev_member(test->columns, -1) + 1, 0);
}

/* Of the tests that may come next, the one that removes a row most cheaply. */
static Test *
best_next_test(const Sieve *sieve, List *waiting, int columns_reached)
{
	Test *best = NULL;
	double best_yield = -1;
	ListCell *cell;

	foreach(cell, waiting)
	{
		Test *test = lfirst(cell);
		double cost = test->cost;
		double yield;

		if (sieve->deformer)
			cost += deformer_cost(sieve->deformer, columns_reached, columns_to_reach(test));
		yield = (1 - passing_share(test)) / (cost + 1);

		if (best == NULL || (may_go_early(test) && yield > best_yield))
		{
			best = test;
			best_yield = yield;
		}
		if (test->runs_subplan)
			break;
	}
	return best;
}

static void
reorder_tests(Sieve *sieve)
{
	List *waiting = list_copy(sieve->tests);
	int columns_reached = 0;
	ListCell *cell;

	foreach(cell, sieve->order)
	{
		Test *test = best_next_test(sieve, waiting, columns_reached);

		lfirst(cell) = test;
		waiting = list_delete_ptr(waiting, test);
		if (is_active(test))
			columns_reached = Max(columns_reached, columns_to_reach(test));
	}
}

static void
choose_welcome_columns(Sieve *sieve, int position)
{
	Test *test = list_nth(sieve->order, position);
	Bitmapset *columns = NULL;
	double surviving = 1;

	for (int i = position; i < list_length(sieve->order) && surviving > SURVIVING_SHARE; i++)
	{
		Test *later = list_nth(sieve->order, i);

		columns = bms_add_members(columns, later->columns);
		surviving *= passing_share(later);
	}
	if (surviving > SURVIVING_SHARE)
		columns = bms_add_members(columns, sieve->output_columns);
	bms_free(test->welcome_columns);
	test->welcome_columns = columns;
}

static void
review(Sieve *sieve)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(sieve));
	ListCell *cell;

	foreach(cell, sieve->tests)
	{
		Test *test = lfirst(cell);

		test->resting = test->filter && measured_share(test) > USELESS_SHARE;
		test->rows_seen *= test->resting ? 0 : 0.5;
		test->rows_passed *= test->resting ? 0 : 0.5;
	}
	reorder_tests(sieve);
	for (int i = 0; i < list_length(sieve->order); i++)
		choose_welcome_columns(sieve, i);

	sieve->rows_since_review = 0;
	sieve->review_rows = Min(sieve->review_rows * 2, MAX_REVIEW_ROWS);
	MemoryContextSwitchTo(caller);
}

/* Returns the number of rows that it removed. */
static int
apply_test(Sieve *sieve, Test *test, const Batch *batch, Selection *passed)
{
	int count = passed->count;

	if (sieve->deformer)
		deformer_fill(sieve->deformer, passed, test->columns, test->welcome_columns);
	if (test->condition)
		batch_expr_select(test->condition, batch, passed);
	else
		key_filter_select(test->filter, batch->columns[bms_next_member(test->columns, -1)], passed);

	test->rows_seen += count;
	test->rows_passed += passed->count;
	return count - passed->count;
}

int
sieve_apply(Sieve *sieve, const Batch *batch, Selection *passed)
{
	int removed_by_conditions = 0;
	ListCell *cell;

	if (sieve->rows_since_review >= sieve->review_rows)
		review(sieve);

	select_all(passed, batch->nrows);
	foreach(cell, sieve->order)
	{
		Test *test = lfirst(cell);
		bool sampled = test->resting && test->filter->ready && test->rows_seen < BATCH_ROWS / 2.0;

		if (passed->count > 0 && (is_active(test) || sampled))
		{
			int removed = apply_test(sieve, test, batch, passed);

			removed_by_conditions += test->condition ? removed : 0;
		}
	}
	sieve->rows_since_review += batch->nrows;

	if (sieve->deformer && passed->count > 0)
		deformer_fill(sieve->deformer, passed, sieve->output_columns, NULL);
	return removed_by_conditions;
}
