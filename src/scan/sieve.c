/*
 * sieve.c
 *	  Applies a scan's conditions and key filters to a batch, in the order that costs least.
 *
 * The order follows the share of rows that each test has lately removed, and the work that it has
 * lately counted, with the columns that it makes the deformer reach.  Only a test that can neither
 * fail nor reveal a value moves ahead of others.  Any other sees no row that core would have kept
 * from it, which is what row security and guards such as "x <> 0 AND 1 / x > 2" rely on.
 *
 * The rows that a test has seen say little about the size of those that it has not.  So a test that
 * core would not have run here has a limit on its work in each batch.
 */
#include "postgres.h"

#include "optimizer/clauses.h"

#include "scan/sieve.h"

/* The order is first reviewed after so many rows, and then ever more rarely. */
#define FIRST_REVIEW_ROWS 2048
#define MAX_REVIEW_ROWS 65536

/*
 * A key filter that passes more than this share rests.  It still sees a sample after each review,
 * because rows that it would remove may come later in the table.
 */
#define USELESS_SHARE 0.85

/* For each row: what it costs to store a column, and to go back to the tuple for it. */
#define STORING_COST 1
#define RETURNING_COST 3

/* For each row: the most that a key filter may cost, or a condition ahead of its place. */
#define MAX_EXTRA_COST (2.0 * CORE_COST)

typedef struct Test
{
	BatchExpr *condition; /* or else */
	KeyFilter *filter;
	Bitmapset *columns;
	bool runs_subplan; /* which may be volatile, so no later test takes rows from it */

	Bitmapset *filled_columns; /* its own, and those that are best filled with them */
	double rows_seen;
	double rows_passed;
	bool resting;
	bool is_ahead; /* of some test that was added before it */
	bool applied;  /* to the present batch */

	double cost;		/* for each row */
	double work;		/* since the cost was set */
	double rows_worked; /* in that time */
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
	test->filled_columns = bms_copy(columns);
	test->cost = HASH_COST; /* until it has seen a row */
	sieve->tests = lappend(sieve->tests, test);
	sieve->order = lappend(sieve->order, test);
	return test;
}

void
sieve_add_condition(Sieve *sieve, Evaluator *evaluator, Expr *condition)
{
	Test *test = add_test(sieve, referenced_columns((Node *) condition));

	test->condition = batch_expr_compile(evaluator, condition);
	test->runs_subplan = contain_subplans((Node *) condition);
}

void
sieve_add_key_filter(Sieve *sieve, int column, KeyFilter *filter)
{
	foreach_ptr(Test, test, sieve->tests)
	{
		if (test->filter == filter && bms_is_member(column, test->columns))
			return;
	}
	add_test(sieve, bms_make_singleton(column))->filter = filter;
}

static bool
is_harmless(const Test *test)
{
	return test->condition ? batch_expr_is_harmless(test->condition) : test->filter->is_leakproof;
}

bool
sieve_can_fail(const Sieve *sieve)
{
	foreach_ptr(Test, test, sieve->tests)
	{
		if (!is_harmless(test))
			return true;
	}
	return false;
}

void
sieve_rescan(Sieve *sieve)
{
	foreach_ptr(Test, test, sieve->tests)
	{
		lfirst(list_nth_cell(sieve->order, foreach_current_index(test))) = test;
		test->resting = test->is_ahead = false;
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
columns_to_reach(const Bitmapset *columns)
{
	return Max(bms_prev_member(columns, -1) + 1, 0);
}

/* Of the tests that may come next, the one that removes a row most cheaply. */
static Test *
best_next_test(const Sieve *sieve, List *waiting, int columns_reached)
{
	Test *best = NULL;
	double best_yield = -1;

	foreach_ptr(Test, test, waiting)
	{
		double cost = test->cost;
		double yield;

		if (sieve->deformer)
			cost +=
				deformer_cost(sieve->deformer, columns_reached, columns_to_reach(test->columns));
		yield = (1 - passing_share(test)) / (cost + 1);

		if (best == NULL ||
			(is_harmless(test) && test->cost <= MAX_EXTRA_COST && yield > best_yield))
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
		test->is_ahead = test != linitial(waiting);
		waiting = list_delete_ptr(waiting, test);
		if (is_active(test))
			columns_reached = Max(columns_reached, columns_to_reach(test->columns));
	}
}

/* Adds the columns if it costs less to fill them now than later, for the rows that survive. */
static void
fill_early(const Sieve *sieve, Test *test, const Bitmapset *columns, double surviving)
{
	Bitmapset *added = bms_difference(columns, test->filled_columns);
	int reached = columns_to_reach(test->filled_columns);
	int from = bms_next_member(added, -1) < reached ? 0 : reached;
	double storing = STORING_COST * bms_num_members(added);

	if (storing + deformer_cost(sieve->deformer, reached, columns_to_reach(added)) <
		surviving * (RETURNING_COST + storing +
					 deformer_cost(sieve->deformer, from, columns_to_reach(added))))
		test->filled_columns = bms_add_members(test->filled_columns, added);
	bms_free(added);
}

static void
choose_filled_columns(Sieve *sieve, int position)
{
	Test *test = list_nth(sieve->order, position);
	double surviving = 1;

	bms_free(test->filled_columns);
	test->filled_columns = bms_copy(test->columns);
	for (int i = position; i < list_length(sieve->order); i++)
	{
		Test *later = list_nth(sieve->order, i);

		if (is_active(later))
			fill_early(sieve, test, later->columns, surviving);
		surviving *= passing_share(later);
	}
	fill_early(sieve, test, sieve->output_columns, surviving);
}

static void
arrange_tests(Sieve *sieve)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(sieve));

	reorder_tests(sieve);
	for (int i = 0; i < list_length(sieve->order) && sieve->deformer; i++)
		choose_filled_columns(sieve, i);
	MemoryContextSwitchTo(caller);
}

static void
review(Sieve *sieve)
{
	foreach_ptr(Test, test, sieve->tests)
	{
		test->resting = test->filter && measured_share(test) > USELESS_SHARE;
		test->rows_seen *= test->resting ? 0 : 0.5;
		test->rows_passed *= test->resting ? 0 : 0.5;
		if (test->rows_worked > 0)
			test->cost = test->work / test->rows_worked;
		test->work = test->rows_worked = 0;
	}
	arrange_tests(sieve);

	sieve->rows_since_review = 0;
	sieve->review_rows = Min(sieve->review_rows * 2, MAX_REVIEW_ROWS);
}

/* Returns the work that it takes.  Keys that cost too much to hash all pass. */
static double
apply_filter(const Test *test, const Batch *batch, Selection *passed)
{
	Column keys = batch->columns[bms_next_member(test->columns, -1)];
	KeyKind kind = test->filter->probe_key->kind;
	double work = (kind == KEY_WORD ? STEP_COST : HASH_COST) * passed->count;

	if (kind == KEY_BYTES || kind == KEY_PADDED || kind == KEY_NUMERIC)
		work += reading_cost(keys, passed, false);
	if (work <= MAX_EXTRA_COST * passed->count)
		key_filter_select(test->filter, keys, passed);
	return work;
}

/* Returns false if the test costs too much to be ahead of its place, and has done nothing. */
static bool
apply_test(Sieve *sieve, Test *test, const Batch *batch, Selection *passed)
{
	int count = passed->count;
	double work_limit = test->is_ahead ? MAX_EXTRA_COST * count : NO_WORK_LIMIT;
	double work;

	if (sieve->deformer)
		deformer_fill(sieve->deformer, passed, test->filled_columns);
	test->applied = true;
	if (test->condition)
		test->applied = batch_expr_try_select(test->condition, batch, passed, work_limit, &work);
	else
		work = apply_filter(test, batch, passed);

	test->work += work;
	test->rows_worked += count;
	if (!test->applied)
	{
		test->cost = Max(work / count, MAX_EXTRA_COST + 1);
		return false;
	}
	test->rows_seen += count;
	test->rows_passed += passed->count;
	return true;
}

/* Applies those that the batch has not yet met.  Returns false if they need another order first. */
static bool
apply_tests(Sieve *sieve, const Batch *batch, Selection *passed, int *removed_by_conditions)
{
	foreach_ptr(Test, test, sieve->order)
	{
		bool sampled = test->resting && test->filter->ready && test->rows_seen < BATCH_ROWS / 2.0;
		int count = passed->count;

		if (count == 0 || test->applied || !(is_active(test) || sampled))
			continue;
		if (!apply_test(sieve, test, batch, passed))
			return false;
		*removed_by_conditions += test->condition ? count - passed->count : 0;
	}
	return true;
}

int
sieve_apply(Sieve *sieve, const Batch *batch, Selection *passed)
{
	int removed_by_conditions = 0;

	if (sieve->rows_since_review >= sieve->review_rows)
		review(sieve);

	select_all(passed, batch->nrows);
	foreach_ptr(Test, test, sieve->tests)
		test->applied = false;
	while (!apply_tests(sieve, batch, passed, &removed_by_conditions))
		arrange_tests(sieve);
	sieve->rows_since_review += batch->nrows;

	if (sieve->deformer && passed->count > 0)
		deformer_fill(sieve->deformer, passed, sieve->output_columns);
	return removed_by_conditions;
}
